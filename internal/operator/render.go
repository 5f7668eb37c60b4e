package operator

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/zonal-csi/zonal/internal/backendsfile"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

const (
	roleAnnotation        = "eks.amazonaws.com/role-arn"
	credentialsAnnotation = ownPrefix + "credentials-hash"
	nodeConfigDir         = "/etc/zonal-node"
)

// facts are what rendering needs to know about the cluster.
type facts struct {
	snapshots, groupSnapshots, volumeMoves, volumePolicies, openShift bool
	// credentials is a digest of the keys that the controller reads only when it starts.
	credentials string
	backends    []backendsfile.Backend
}

// renderer turns a spec into objects.
type renderer struct {
	manifests   manifests
	getenv      func(string) string
	driverImage string
}

// Render returns what the operator would apply, with the manifests' images and an empty Secret, to a cluster
// that serves the given optional kinds. It lets the operator be compared with the other ways to install.
func Render(spec v1alpha1.ZonalDriverSpec, kinds ...string) ([]*unstructured.Unstructured, error) {
	cluster, err := discover(func(kind schema.GroupVersionKind) (bool, error) { return slices.Contains(kinds, kind.Kind), nil })
	if err := cmp.Or(err, checkCRDs(spec, cluster)); err != nil {
		return nil, err
	}
	return (&renderer{getenv: func(string) string { return "" }}).render(spec, cluster)
}

// render returns the objects in the order to apply them.
func (r *renderer) render(spec v1alpha1.ZonalDriverSpec, cluster facts) (objects, error) {
	components, _ := componentsFor(spec, cluster) // checkCRDs reports what is left out.
	all, err := r.manifests.build(components, path.Clean(spec.Node.KubeletDir))
	if err != nil {
		return nil, err
	}
	flags, badFlags := controllerFlags(spec)
	nodeConfig, badConfig := nodeConfigMap(spec.Config, cluster.backends)
	if err := cmp.Or(badFlags, badConfig, checkTopologyLabels(spec.Topology.Labels)); err != nil {
		return nil, err
	}
	controller, node, account := all.find(deploymentKind, controllerName), all.find(daemonSetKind, nodeName), all.find("ServiceAccount", controllerName+"-sa")
	if controller == nil || node == nil || account == nil {
		return nil, errors.New("--component-dir removes or renames the controller, the node plugin or the controller's service account")
	}
	if err := errors.Join(putPluginFirst(controller), putPluginFirst(node)); err != nil {
		return nil, err
	}
	var controllerPod, nodePod *corev1.PodSpec
	if err := errors.Join(
		edit(controller, func(d *appsv1.Deployment) {
			r.configureController(d, spec, flags, cluster)
			controllerPod = &d.Spec.Template.Spec
		}),
		edit(node, func(d *appsv1.DaemonSet) {
			r.configureNode(d, spec)
			nodePod = &d.Spec.Template.Spec
		}),
	); err != nil {
		return nil, err
	}
	if err := cmp.Or(checkImages(controllerPod), checkImages(nodePod)); err != nil {
		return nil, err
	}
	if spec.RoleARN != "" {
		account.SetAnnotations(with(account.GetAnnotations(), map[string]string{roleAnnotation: spec.RoleARN}))
	}
	if all, err = withClasses(append(withoutCRDs(all), nodeConfig), spec); err != nil {
		return nil, err
	}
	return ordered(all)
}

// putPluginFirst undoes a component's strategic merge, which moves the containers that it names to the front.
func putPluginFirst(workload *object) error {
	field, _, _ := unstructured.NestedFieldNoCopy(workload.Object, "spec", "template", "spec", "containers")
	containers, _ := field.([]any)
	for i, container := range containers {
		if fields, _ := container.(map[string]any); fields["name"] == pluginName {
			containers[0], containers[i] = containers[i], containers[0]
			return nil
		}
	}
	return fmt.Errorf("--component-dir removes or renames the container %s of %s", pluginName, keyOf(workload))
}

func ordered(all objects) (objects, error) {
	rank := func(o *object) int { return slices.Index(managedKinds(), o.GroupVersionKind()) }
	for _, o := range all {
		if rank(o) < 0 || (o.GetNamespace() != "" && o.GetNamespace() != namespace) {
			return nil, fmt.Errorf("--component-dir adds %s, and the operator manages no such kind there", keyOf(o))
		}
		o.SetLabels(with(o.GetLabels(), managedLabels()))
		delete(o.Object, "status")
	}
	slices.SortStableFunc(all, func(a, b *object) int { return rank(a) - rank(b) })
	return all, nil
}

func with(base, more map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, base)
	maps.Copy(merged, more)
	return merged
}

func (r *renderer) configureController(d *appsv1.Deployment, spec v1alpha1.ZonalDriverSpec, flags []string, cluster facts) {
	d.Spec.Replicas = cmp.Or(spec.Controller.Replicas, d.Spec.Replicas)
	d.Spec.Template.Annotations = with(d.Spec.Template.Annotations, map[string]string{credentialsAnnotation: cluster.credentials})
	plugin := &d.Spec.Template.Spec.Containers[0]
	plugin.Args = append(plugin.Args, flags...)
	// OLM gives an operator the cluster's proxy, to pass on. The spec's proxy replaces it.
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"} {
		if value := r.getenv(name); value != "" && !spec.Proxy {
			setEnv(plugin, corev1.EnvVar{Name: name, Value: value})
		}
	}
	if spec.Region != "" {
		setEnv(plugin, corev1.EnvVar{Name: "AWS_REGION", Value: spec.Region})
	}
	if spec.RoleARN != "" { // The webhook reads the service account only when a pod is created.
		d.Spec.Template.Annotations[ownPrefix+"role"] = spec.RoleARN
	}
	r.configurePod(&d.Spec.Template.Spec, spec, spec.Controller.Pods)
	configureLabeler(&d.Spec.Template.Spec)
}

// configureLabeler has the labeler reach AWS as the driver does, after the spec and --component-dir have changed the driver.
func configureLabeler(pod *corev1.PodSpec) {
	i := slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == labelerName })
	if i < 0 {
		return
	}
	plugin, labeler := &pod.Containers[0], &pod.Containers[i]
	labeler.Env = union(plugin.Env, labeler.Env, func(v corev1.EnvVar) string { return v.Name })
	labeler.EnvFrom = union(plugin.EnvFrom, labeler.EnvFrom, digest)
	labeler.VolumeMounts = union(plugin.VolumeMounts, labeler.VolumeMounts, func(m corev1.VolumeMount) string { return m.MountPath })
}

// union returns first, and then those of second whose keys it lacks.
func union[T any](first, second []T, key func(T) string) []T {
	return slices.Concat(first, slices.DeleteFunc(second, func(b T) bool {
		return slices.ContainsFunc(first, func(a T) bool { return key(a) == key(b) })
	}))
}

func (r *renderer) configureNode(d *appsv1.DaemonSet, spec v1alpha1.ZonalDriverSpec) {
	pod := &d.Spec.Template.Spec
	plugin := &pod.Containers[0]
	plugin.Args = append(plugin.Args, "--node-config-file="+path.Join(nodeConfigDir, nodeConfigKey))
	plugin.VolumeMounts = append(plugin.VolumeMounts, corev1.VolumeMount{Name: "node-config", MountPath: nodeConfigDir, ReadOnly: true})
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: "node-config", VolumeSource: corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: nodeConfigName}},
	}})
	r.configurePod(pod, spec, spec.Node.Pods)
}

func (r *renderer) configurePod(pod *corev1.PodSpec, spec v1alpha1.ZonalDriverSpec, own v1alpha1.Pods) {
	pod.ImagePullSecrets = append(pod.ImagePullSecrets, spec.Images.PullSecrets...)
	if own.NodeAffinity != nil {
		pod.Affinity = cmp.Or(pod.Affinity, &corev1.Affinity{})
		pod.Affinity.NodeAffinity = own.NodeAffinity
	}
	if own.Tolerations != nil {
		pod.Tolerations = own.Tolerations
	}
	for i := range pod.Containers {
		container, resources := &pod.Containers[i], own.SidecarResources
		container.Image = r.imageOf(container, spec.Images)
		container.ImagePullPolicy = cmp.Or(spec.Images.PullPolicy, container.ImagePullPolicy)
		replaceFlag(container, "--v=", spec.LogLevel)
		switch container.Name {
		case managerName:
			resources = spec.Manager.Resources
			replaceFlag(container, "--failover-max-nodes=", spec.Manager.Failover.MaxNodes)
		case pluginName:
			resources = own.Resources
			container.Args = append(container.Args, topologyFlags(spec.Topology)...)
			for _, variable := range own.Env {
				setEnv(container, variable)
			}
		}
		container.Resources = *cmp.Or(resources, &container.Resources)
	}
}

// replaceFlag does nothing if the value is nil, or the container has no such argument.
func replaceFlag(container *corev1.Container, prefix string, value *int32) {
	if i := slices.IndexFunc(container.Args, func(arg string) bool { return strings.HasPrefix(arg, prefix) }); i >= 0 && value != nil {
		container.Args[i] = fmt.Sprintf("%s%d", prefix, *value)
	}
}

func setEnv(container *corev1.Container, variable corev1.EnvVar) {
	if i := slices.IndexFunc(container.Env, func(e corev1.EnvVar) bool { return e.Name == variable.Name }); i >= 0 {
		container.Env[i] = variable
	} else {
		container.Env = append(container.Env, variable)
	}
}
