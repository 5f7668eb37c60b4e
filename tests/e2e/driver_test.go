package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/zonal-csi/zonal/internal/testutil"
)

const (
	driverName      = "ebs.csi.aws.com"
	driverContainer = "ebs-plugin"
)

// A workload's name is also its pods' label "app".
type workload string

const (
	controller workload = "ebs-csi-controller"
	nodePlugin workload = "ebs-csi-node"
)

func (c *cluster) findDriver(ctx context.Context) (namespace string, err error) {
	if c.operator != "" {
		return metav1.NamespaceSystem, nil // Where the operator will put it.
	}
	found, err := c.kube.AppsV1().Deployments("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + string(controller)})
	if err != nil {
		return "", err
	}
	if len(found.Items) != 1 {
		return "", fmt.Errorf("the cluster has %d Deployments named %s: install Zonal once", len(found.Items), controller)
	}
	return found.Items[0].Namespace, nil
}

func (c *cluster) listDriverPods(ctx context.Context, w workload) ([]*corev1.Pod, error) {
	list, err := c.kube.CoreV1().Pods(c.driverNamespace).List(ctx, metav1.ListOptions{LabelSelector: "app=" + string(w)})
	if err != nil {
		return nil, err
	}
	var pods []*corev1.Pod
	for i := range list.Items {
		pods = append(pods, &list.Items[i])
	}
	return pods, nil
}

func (s *scenario) driverPods(w workload) []*corev1.Pod {
	s.Helper()
	pods, err := s.listDriverPods(s.ctx(), w)
	testutil.NoError(s, err)
	if len(pods) == 0 {
		s.Fatalf("%s has no pods", w)
	}
	return pods
}

func (s *scenario) pluginOn(node string) *corev1.Pod {
	s.Helper()
	pods := s.driverPods(nodePlugin)
	i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node })
	if i < 0 {
		s.Fatalf("%s has no node plugin", node)
	}
	return pods[i]
}

// kill ends driver pods together, and waits for their successors.
func (s *scenario) kill(pods ...*corev1.Pod) {
	s.Helper()
	testutil.NoError(s, s.captureLogs(s.ctx()))
	for _, pod := range pods {
		s.deletePod(pod)
	}
	for _, pod := range pods {
		s.awaitDeleted(pod)
	}
	s.awaitDriver()
}

// awaitDriver waits for more than `kubectl rollout status` does: an old pod that is still stopping
// could answer with the old settings.
func (s *scenario) awaitDriver() {
	s.Helper()
	apps := s.kube.AppsV1()
	s.await("the controller to roll out", func() error {
		d, err := apps.Deployments(s.driverNamespace).Get(s.ctx(), string(controller), metav1.GetOptions{})
		if err != nil {
			return err
		}
		return s.rolledOut(controller, d.Status.ObservedGeneration == d.Generation, d.Status.UpdatedReplicas, *d.Spec.Replicas)
	})
	s.await("the node plugin to roll out", func() error {
		d, err := apps.DaemonSets(s.driverNamespace).Get(s.ctx(), string(nodePlugin), metav1.GetOptions{})
		if err != nil {
			return err
		}
		return s.rolledOut(nodePlugin, d.Status.ObservedGeneration == d.Generation, d.Status.UpdatedNumberScheduled, d.Status.DesiredNumberScheduled)
	})
}

func (s *scenario) rolledOut(w workload, observed bool, updated, wanted int32) error {
	pods, err := s.listDriverPods(s.ctx(), w)
	if err != nil {
		return err
	}
	if !observed || updated != wanted || len(pods) != int(wanted) {
		return fmt.Errorf("it has %d pods, with %d of %d updated", len(pods), updated, wanted)
	}
	for _, pod := range pods {
		if !running(pod) {
			return fmt.Errorf("%s is %s", pod.Name, describePod(pod))
		}
	}
	return nil
}

type kustomization struct {
	Resources  []string          `json:"resources"`
	Components []string          `json:"components,omitempty"`
	Patches    []kustomizePatch  `json:"patches,omitempty"`
	Images     []kustomizeImage  `json:"images,omitempty"`
	Labels     []kustomizeLabels `json:"labels,omitempty"`
}

type kustomizeLabels struct {
	Pairs            map[string]string `json:"pairs"`
	IncludeSelectors bool              `json:"includeSelectors"`
}

type kustomizeImage struct {
	Name    string `json:"name"`
	NewName string `json:"newName"`
	NewTag  string `json:"newTag,omitempty"`
}

type kustomizePatch struct {
	Target map[string]string `json:"target"`
	Patch  string            `json:"patch"`
}

func componentFolder(name string) string {
	return filepath.Join(repository, "deploy/kubernetes/components", name)
}

// controllerFlag adds a flag to the driver, which the patch checks is the first container.
func controllerFlag(flag string) kustomizePatch {
	return kustomizePatch{
		Target: map[string]string{"kind": "Deployment", "name": string(controller)},
		Patch: fmt.Sprintf(`[{"op": "test", "path": "/spec/template/spec/containers/0/name", "value": %q},
			{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": %q}]`, driverContainer, flag),
	}
}

// write puts a kustomization in a temporary folder, with the relative paths that kustomize insists on.
func (s *scenario) write(k kustomization) (folder string) {
	s.Helper()
	resolve := func(path string) string {
		path, err := filepath.Abs(path)
		testutil.NoError(s, err)
		path, err = filepath.EvalSymlinks(path)
		testutil.NoError(s, err)
		return path
	}
	folder = resolve(s.TempDir())
	relative := func(paths []string) (out []string) {
		for _, path := range paths {
			path, err := filepath.Rel(folder, resolve(path))
			testutil.NoError(s, err)
			out = append(out, path)
		}
		return out
	}
	k.Resources, k.Components = relative(k.Resources), relative(k.Components)
	text, err := yaml.Marshal(k)
	testutil.NoError(s, err)
	testutil.NoError(s, os.WriteFile(filepath.Join(folder, "kustomization.yaml"), text, 0o600))
	return folder
}

func (s *scenario) kustomize(folder string) string {
	s.Helper()
	manifests, err := s.kubectl("", "kustomize", folder)
	testutil.NoError(s, err)
	return manifests
}

// reconfigure applies k's components and patches over the installed overlay for the rest of the test.
func (s *scenario) reconfigure(k kustomization) {
	s.Helper()
	k.Resources = []string{s.overlay}
	folder := s.write(k)
	added := s.additions(s.kustomize(s.overlay), s.kustomize(folder))
	s.afterwards(func() {
		s.install(s.overlay)
		if added != "" {
			_, err := s.kubectl(added, "delete", "--ignore-not-found", "--filename=-")
			testutil.NoError(s, err)
		}
	})
	s.install(folder)
	s.notePermissions()
}

// notePermissions keeps those that the driver has now, for the audits at the end.
func (s *scenario) notePermissions() {
	s.Helper()
	permissions, err := s.permissionsOf(s.ctx(), s.driverAccounts()...)
	testutil.NoError(s, err)
	s.temporaryPermissions = append(s.temporaryPermissions, permissions...)
}

func (s *scenario) install(folder string) {
	s.Helper()
	if err := s.captureLogs(s.ctx()); err != nil {
		s.Error(err) // Not fatal, or the driver would stay reconfigured.
	}
	_, err := s.kubectl("", "apply", "--kustomize="+folder)
	testutil.NoError(s, err)
	s.awaitDriver()
}

// additions returns the objects that only after has, which applying before again would leave behind.
func (s *scenario) additions(before, after string) string {
	s.Helper()
	had := map[[3]string]bool{}
	for _, object := range s.decode(before) {
		had[[3]string{object.GetKind(), object.GetNamespace(), object.GetName()}] = true
	}
	var added []string
	for _, object := range s.decode(after) {
		if !had[[3]string{object.GetKind(), object.GetNamespace(), object.GetName()}] {
			text, err := yaml.Marshal(object.Object)
			testutil.NoError(s, err)
			added = append(added, string(text))
		}
	}
	return strings.Join(added, "---\n")
}
