package deploy

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// checkSound checks what must hold of every installation, however it was rendered.
func checkSound(t *testing.T, o objects) {
	t.Helper()
	for _, key := range o.keys() {
		switch kind, _, _ := strings.Cut(key, "/"); kind {
		case "Deployment":
			checkPod(t, o, get[appsv1.Deployment](t, o, key).Spec.Template.Spec)
		case "DaemonSet":
			checkPod(t, o, get[appsv1.DaemonSet](t, o, key).Spec.Template.Spec)
		case "ClusterRole", "Role":
			if rules := fmt.Sprint(get[rbacv1.Role](t, o, key).Rules); strings.Contains(rules, "*") || strings.Contains(rules, "secrets") {
				t.Errorf("%s has %s", key, rules)
			}
		case "ClusterRoleBinding", "RoleBinding":
			checkBinding(t, o, get[rbacv1.RoleBinding](t, o, key))
		case "ServiceAccount":
			get[corev1.ServiceAccount](t, o, key)
		case "Service":
			get[corev1.Service](t, o, key)
		case "ConfigMap":
			get[corev1.ConfigMap](t, o, key)
		case "Secret":
			get[corev1.Secret](t, o, key)
		case "PodDisruptionBudget":
			get[policyv1.PodDisruptionBudget](t, o, key)
		case "CSIDriver":
			get[storagev1.CSIDriver](t, o, key)
		case "StorageClass":
			get[storagev1.StorageClass](t, o, key)
		case "CustomResourceDefinition":
			get[apiextensionsv1.CustomResourceDefinition](t, o, key)
		case "VolumeSnapshotClass":
			equal[any](t, o[key]["driver"], "ebs.csi.aws.com")
			container(t, o.controller(t), "csi-snapshotter")
		default:
			t.Errorf("%s is of a kind that is not checked", key)
		}
	}
}

func checkBinding(t *testing.T, o objects, binding rbacv1.RoleBinding) {
	t.Helper()
	role := get[rbacv1.Role](t, o, binding.RoleRef.Kind+"/"+binding.RoleRef.Name)
	for _, subject := range binding.Subjects {
		equal(t, subject.Namespace, get[corev1.ServiceAccount](t, o, subject.Kind+"/"+subject.Name).Namespace)
		if subject.Name == "ebs-csi-node-sa" {
			for _, rule := range role.Rules {
				checkNodeRule(t, rule)
			}
		}
	}
}

// checkNodeRule limits the node plugin, which is root on every node, to what the taint and the hook need.
func checkNodeRule(t *testing.T, rule rbacv1.PolicyRule) {
	t.Helper()
	allowed := map[string][]string{
		"nodes": {"get", "list", "watch", "patch"}, "csinodes": {"get"}, "volumeattachments": {"get", "list", "watch"},
		"securitycontextconstraints": {"use"},
	}
	for _, resource := range rule.Resources {
		for _, verb := range rule.Verbs {
			if !slices.Contains(allowed[resource], verb) {
				t.Errorf("the node may %s %s", verb, resource)
			}
		}
	}
}

func checkPod(t *testing.T, o objects, pod corev1.PodSpec) {
	t.Helper()
	get[corev1.ServiceAccount](t, o, "ServiceAccount/"+pod.ServiceAccountName)
	plugin := container(t, pod, "ebs-plugin")
	// --version checks every other argument, and exits before any AWS setting is read.
	if output, err := runDriver(t, nil, append(expandedArgs(plugin), "--version")...); err != nil {
		t.Errorf("the driver rejects %q: %s", plugin.Args, output)
	}

	socket := inVolume(t, plugin, flagValue(plugin, "--endpoint=unix://"))
	for _, c := range pod.Containers {
		for _, mount := range c.VolumeMounts {
			volume(t, pod, mount.Name)
		}
		if c.Resources.Requests.Cpu().IsZero() || c.Resources.Requests.Memory().IsZero() {
			t.Errorf("%s requests %v", c.Name, c.Resources.Requests)
		}
		if c.Name == "manager" {
			if output, err := runProgram(t, path.Base(c.Command[0]), nil, append(expandedArgs(c), "--version")...); err != nil {
				t.Errorf("the manager rejects %q: %s", c.Args, output)
			}
		}
		if c.Name == "metadata-labeler" {
			if output, err := runDriver(t, nil, append(expandedArgs(c), "--version")...); err != nil {
				t.Errorf("the labeler rejects %q: %s", c.Args, output)
			}
			equal(t, []any{c.Image, c.Env, c.EnvFrom, c.VolumeMounts}, []any{plugin.Image, plugin.Env, plugin.EnvFrom, plugin.VolumeMounts})
		} else if c.Name != plugin.Name {
			equal(t, inVolume(t, c, flagValue(c, "--csi-address=")), socket)
		}
	}

	if plugin.Args[0] == "node" {
		checkKubeletPaths(t, pod)
	} else if slices.Contains(plugin.Args, "--zone-fallback") {
		// Without it, the fallback splits a pod's volumes over zones.
		hasArgs(t, container(t, pod, "csi-provisioner"), "--strict-topology")
	}
}

func checkKubeletPaths(t *testing.T, pod corev1.PodSpec) {
	t.Helper()
	kubelet, plugin := volume(t, pod, "kubelet-dir").HostPath.Path, container(t, pod, "ebs-plugin")
	mount := find(t, plugin.VolumeMounts, "kubelet-dir", func(m corev1.VolumeMount) string { return m.Name })
	equal(t, mount.MountPath, kubelet)
	equal(t, *mount.MountPropagation, corev1.MountPropagationBidirectional)
	hasArgs(t, plugin, "--require-shared-mounts")
	equal(t, volume(t, pod, "registration-dir").HostPath.Path, kubelet+"/plugins_registry/")
	equal(t, volume(t, pod, "plugin-dir").HostPath.Path, kubelet+"/plugins/ebs.csi.aws.com/")
	equal(t, variable(t, container(t, pod, "node-driver-registrar"), "DRIVER_REG_SOCK_PATH").Value, kubelet+"/plugins/ebs.csi.aws.com/csi.sock")
}

// expandedArgs replaces each $(NAME), as kubelet does.
func expandedArgs(c corev1.Container) []string {
	args := slices.Clone(c.Args)
	for i := range args {
		for _, v := range c.Env {
			args[i] = strings.ReplaceAll(args[i], "$("+v.Name+")", v.Value)
		}
	}
	return args
}

func flagValue(c corev1.Container, prefix string) string {
	for _, arg := range slices.Backward(c.Args) {
		if value, ok := strings.CutPrefix(arg, prefix); ok {
			return value
		}
	}
	return ""
}

// inVolume names a container's file as VOLUME/FILE, which is the same in every container.
func inVolume(t *testing.T, c corev1.Container, file string) string {
	t.Helper()
	mount := find(t, c.VolumeMounts, path.Dir(file), func(m corev1.VolumeMount) string { return path.Clean(m.MountPath) })
	return path.Join(mount.Name, path.Base(file))
}

func runDriver(t *testing.T, env []string, args ...string) (string, error) {
	t.Helper()
	return runProgram(t, "zonal-driver", env, args...)
}

// runProgram runs one of Zonal's programs to its end, where it can reach neither AWS nor instance metadata.
func runProgram(t *testing.T, name string, env []string, args ...string) (string, error) {
	t.Helper()
	aws := httptest.NewServer(http.NotFoundHandler())
	defer aws.Close()
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"run", "./cmd/" + name}, args...)...)
	if bin := os.Getenv("ZONAL_BIN"); bin != "" {
		cmd = exec.CommandContext(t.Context(), filepath.Join(bin, name), args...)
	}
	cmd.Dir = "../.."
	cmd.Env = slices.Concat(os.Environ(), env, []string{
		"AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy", "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ENDPOINT_URL=" + aws.URL, "AWS_EC2_ENDPOINT=" + aws.URL,
	})
	output, err := cmd.CombinedOutput()
	return string(output), err
}
