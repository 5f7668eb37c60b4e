// Package deploy renders the manifests with kustomize, and checks what the driver relies on.
package deploy

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"
)

// rendered returns the base's objects of one kind. A field that the API does not have is an error.
func rendered[T any](t *testing.T, kinds ...string) []T {
	t.Helper()
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), "../../deploy/kubernetes/base")
	if err != nil {
		t.Fatal(err)
	}
	var objects []T
	for _, resource := range resources.Resources() {
		if slices.Contains(kinds, resource.GetKind()) {
			var object T
			if err := yaml.UnmarshalStrict([]byte(resource.MustYaml()), &object); err != nil {
				t.Fatalf("%s: %v", resource.CurId(), err)
			}
			objects = append(objects, object)
		}
	}
	if len(objects) == 0 {
		t.Fatal("the base has no", kinds)
	}
	return objects
}

func pods(t *testing.T) (controller, node corev1.PodSpec) {
	t.Helper()
	return rendered[appsv1.Deployment](t, "Deployment")[0].Spec.Template.Spec, rendered[appsv1.DaemonSet](t, "DaemonSet")[0].Spec.Template.Spec
}

func container(pod corev1.PodSpec, name string) corev1.Container {
	return pod.Containers[slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == name })]
}

func TestDriverObjectAndClass(t *testing.T) {
	driver, class := rendered[storagev1.CSIDriver](t, "CSIDriver")[0], rendered[storagev1.StorageClass](t, "StorageClass")[0]
	if driver.Name != "ebs.csi.aws.com" || !*driver.Spec.AttachRequired || *driver.Spec.FSGroupPolicy != storagev1.FileFSGroupPolicy {
		t.Errorf("got %v", driver)
	}
	if class.Provisioner != driver.Name || *class.VolumeBindingMode != storagev1.VolumeBindingWaitForFirstConsumer || !*class.AllowVolumeExpansion {
		t.Errorf("got %v", class)
	}
}

func TestDriverAcceptsItsArgumentsAndSidecarsFindItsSocket(t *testing.T) {
	controller, node := pods(t)
	for _, pod := range []corev1.PodSpec{controller, node} {
		args := container(pod, "ebs-plugin").Args
		// --version checks every other argument, and exits before any AWS setting is read.
		cmd := exec.CommandContext(t.Context(), "go", "run", "./cmd/zonal-driver")
		if bin := os.Getenv("ZONAL_BIN"); bin != "" {
			cmd = exec.CommandContext(t.Context(), filepath.Join(bin, "zonal-driver"))
		}
		cmd.Dir, cmd.Args = "../..", slices.Concat(cmd.Args, args, []string{"--version"})
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%v: %s", args, output)
		}

		socket := strings.TrimPrefix(args[1], "--endpoint=unix://")
		for _, c := range pod.Containers {
			mounted := slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == filepath.Dir(socket) })
			if !mounted || (c.Name != "ebs-plugin" && !slices.Contains(c.Args, "--csi-address="+socket)) {
				t.Errorf("%s does not reach %s", c.Name, socket)
			}
		}
	}
}

func TestZoneFallbackComesWithStrictTopology(t *testing.T) {
	controller, _ := pods(t)
	if !slices.Contains(container(controller, "ebs-plugin").Args, "--zone-fallback") ||
		!slices.Contains(container(controller, "csi-provisioner").Args, "--strict-topology") {
		t.Fatal("one without the other splits a pod's volumes over zones, or strands them")
	}
}

func TestNodePluginSharesItsMountsAndOutlivesWorkloads(t *testing.T) {
	_, node := pods(t)
	plugin := container(node, "ebs-plugin")
	if kubelet := plugin.VolumeMounts[0]; kubelet.MountPath != "/var/lib/kubelet" || *kubelet.MountPropagation != corev1.MountPropagationBidirectional ||
		!slices.Contains(plugin.Args, "--require-shared-mounts") {
		t.Errorf("got %v", plugin)
	}
	if node.PriorityClassName != "system-node-critical" || !slices.Contains(node.Tolerations, corev1.Toleration{Operator: corev1.TolerationOpExists}) {
		t.Errorf("got priority %s and tolerations %v", node.PriorityClassName, node.Tolerations)
	}
}

func TestOnlyTheControllerHasRightsAndNoneOnSecrets(t *testing.T) {
	var roles []string
	for _, role := range rendered[rbacv1.ClusterRole](t, "ClusterRole", "Role") {
		roles = append(roles, role.Kind+"/"+role.Name)
		if rules := fmt.Sprint(role.Rules); strings.Contains(rules, "*") || strings.Contains(rules, "secrets") {
			t.Errorf("%s has %s", role.Name, rules)
		}
	}
	controller, _ := pods(t)
	subject := rbacv1.Subject{Kind: "ServiceAccount", Name: controller.ServiceAccountName, Namespace: "kube-system"}
	var bound []string
	for _, binding := range rendered[rbacv1.RoleBinding](t, "ClusterRoleBinding", "RoleBinding") {
		bound = append(bound, binding.RoleRef.Kind+"/"+binding.RoleRef.Name)
		if !slices.Equal(binding.Subjects, []rbacv1.Subject{subject}) {
			t.Errorf("%s binds %v", binding.Name, binding.Subjects)
		}
	}
	if !slices.Equal(roles, bound) || len(rendered[corev1.ServiceAccount](t, "ServiceAccount")) != 2 {
		t.Errorf("got roles %v, and bindings to %v", roles, bound)
	}
}
