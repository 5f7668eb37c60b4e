package deploy

import (
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestDriverObjectAndClass(t *testing.T) {
	base := kustomized(t, nil)
	driver, class := get[storagev1.CSIDriver](t, base, "CSIDriver/ebs.csi.aws.com"), get[storagev1.StorageClass](t, base, "StorageClass/zonal")
	if !*driver.Spec.AttachRequired || *driver.Spec.FSGroupPolicy != storagev1.FileFSGroupPolicy {
		t.Errorf("got %v", driver)
	}
	if class.Provisioner != driver.Name || *class.VolumeBindingMode != storagev1.VolumeBindingWaitForFirstConsumer || !*class.AllowVolumeExpansion {
		t.Errorf("got %v", class)
	}
}

func TestSelectorsAndAccountsAreThoseThatAnUpgradeInPlaceNeeds(t *testing.T) {
	base := kustomized(t, nil)
	controller, node := get[appsv1.Deployment](t, base, controllerKey).Spec, get[appsv1.DaemonSet](t, base, nodeKey).Spec
	selector := func(app string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app, "app.kubernetes.io/name": "aws-ebs-csi-driver"}}
	}
	equal(t, controller.Selector, selector("ebs-csi-controller"))
	equal(t, node.Selector, selector("ebs-csi-node"))
	equal(t, controller.Template.Spec.ServiceAccountName, "ebs-csi-controller-sa")
	equal(t, node.Template.Spec.ServiceAccountName, "ebs-csi-node-sa")
}

func TestControllerOutlivesAZoneAndADrain(t *testing.T) {
	base := kustomized(t, nil)
	controller := get[appsv1.Deployment](t, base, controllerKey).Spec
	budget := get[policyv1.PodDisruptionBudget](t, base, "PodDisruptionBudget/ebs-csi-controller").Spec
	equal(t, budget.Selector, controller.Selector)
	if *controller.Replicas <= budget.MaxUnavailable.IntVal {
		t.Errorf("a drain may take %s of %d replicas", budget.MaxUnavailable, *controller.Replicas)
	}
	var spread []string
	for _, constraint := range controller.Template.Spec.TopologySpreadConstraints {
		equal(t, constraint.LabelSelector, controller.Selector)
		spread = append(spread, constraint.TopologyKey)
	}
	equal(t, spread, []string{corev1.LabelTopologyZone, corev1.LabelHostname})
	for _, name := range []string{"csi-provisioner", "csi-attacher", "csi-resizer"} {
		hasArgs(t, container(t, controller.Template.Spec, name), "--leader-election=true")
	}
}

func TestControllerIsUnprivileged(t *testing.T) {
	pod := kustomized(t, append(components(t), managerComponents()...)).controller(t)
	if !*pod.SecurityContext.RunAsNonRoot || pod.HostNetwork {
		t.Errorf("got %v", pod.SecurityContext)
	}
	for _, c := range pod.Containers {
		if s := c.SecurityContext; !*s.ReadOnlyRootFilesystem || *s.AllowPrivilegeEscalation || !slices.Contains(s.Capabilities.Drop, "ALL") {
			t.Errorf("%s has %v", c.Name, s)
		}
	}
}

func TestBackendsFileIsOptionalAndFollowsItsSecret(t *testing.T) {
	pod := kustomized(t, components(t)).controller(t)
	plugin := container(t, pod, "ebs-plugin")
	equal(t, inVolume(t, plugin, flagValue(plugin, "--backends-file=")), "backends/topology")
	equal(t, volume(t, pod, "backends").Secret, &corev1.SecretVolumeSource{
		SecretName: "aws-secret", Optional: new(true), Items: []corev1.KeyToPath{{Key: "topology", Path: "topology"}},
	})
	for _, mount := range plugin.VolumeMounts {
		equal(t, mount.SubPath, "")
	}
}

func TestNodePluginOutlivesWorkloads(t *testing.T) {
	node := kustomized(t, nil).node(t)
	equal(t, node.PriorityClassName, "system-node-critical")
	equal(t, node.Tolerations, []corev1.Toleration{{Operator: corev1.TolerationOpExists}})
	equal(t, container(t, node, "ebs-plugin").Lifecycle.PreStop.Exec.Command, []string{"/bin/aws-ebs-csi-driver", "pre-stop-hook"})
}
