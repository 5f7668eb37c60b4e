package e2e

import (
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/testutil"
)

// Each part adds a node or takes one out of use, so they run beside each other but beside no other test.
func TestNodeLifecycle(t *testing.T) {
	s := begin(t)
	drained := s.zoneWithoutController(2)
	others := slices.DeleteFunc(s.zones(2), func(zone string) bool { return zone == drained })
	nodes := s.nodesByZone()
	joining := nodes[others[len(others)-1]][0]
	testutil.NoError(s, s.captureLogs(s.ctx()))
	s.afterwards(s.awaitDriver)

	t.Run("StartUpTaintIsLifted", func(t *testing.T) {
		t.Parallel()
		begin(t).joinWithTaint(joining)
	})
	t.Run("PluginOutlastsADrain", func(t *testing.T) {
		t.Parallel()
		need(t, suite.simulator != "", "-simulator")
		begin(t).drainIn(drained)
	})
	t.Run("HyperPodNodeGetsItsVolumeThroughSageMaker", func(t *testing.T) {
		t.Parallel()
		need(t, suite.simulator != "" && suite.nodeCommand != "", "-simulator and -node-command, on the local cluster")
		begin(t).moveFromHyperPodTo(nodes[hyperPodZone][0])
	})
}

func (s *scenario) joinWithTaint(node string) {
	const (
		// A plugin that is already running would lift the taint at once. The DaemonSet avoids this label.
		noPlugin = "eks.amazonaws.com/compute-type"
		startUp  = driverName + "/agent-not-ready"
		other    = "zonal-e2e/other"
	)
	plugin := s.pluginOn(node)
	s.afterwards(func() {
		s.mustKubectl("label", "node", node, noPlugin+"-")
		s.setTaint(node, corev1.Taint{Key: startUp}, false)
		s.setTaint(node, corev1.Taint{Key: other}, false)
	})
	s.mustKubectl("label", "node", node, noPlugin+"=hybrid")
	s.awaitDeleted(plugin)
	// NoExecute would evict the cluster's other pods.
	s.setTaint(node, corev1.Taint{Key: startUp, Effect: corev1.TaintEffectNoSchedule}, true)
	s.setTaint(node, corev1.Taint{Key: other, Effect: corev1.TaintEffectPreferNoSchedule}, true)
	s.createPVC("data", shippedClass)
	s.start(newPod("app", "data", s.onNode(node)))
	s.awaitUnschedulable("app", "untolerated taint")
	s.awaitFinding("pod/app", "fault", "NoNodePlugin", node)

	s.mustKubectl("label", "node", node, noPlugin+"-")
	s.awaitRunning("app")
	s.expectNoFindings("pod/app")
	taints := s.node(node).Spec.Taints
	has := func(key string) bool {
		return slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.Key == key })
	}
	if has(startUp) || !has(other) {
		s.Errorf("the node has the taints %v, want %s and not %s", taints, other, startUp)
	}
}

func (s *scenario) drainIn(zone string) {
	s.apply("failover", "us-west-2a", zone)
	pod := s.awaitFailoverPod("")
	node, written := pod.Spec.NodeName, s.writeProof(pod.Name)
	plugin := s.pluginOn(node)

	s.afterwards(func() { s.mustKubectl("uncordon", node) })
	s.stallVolume("DetachVolume", s.volumeID("data"))
	s.mustKubectl("drain", node, "--pod-selector=app=failover")
	s.awaitAttachment(node, types.VolumeAttachmentStateBusy)

	// With so long a grace, only the hook's own return can end the pod.
	testutil.NoError(s, s.kube.CoreV1().Pods(plugin.Namespace).Delete(s.ctx(), plugin.Name, *metav1.NewDeleteOptions(3600)))
	s.awaitRegistrarStopped(plugin)
	s.awaitBusyDetach(node, metav1.Now())
	if _, err := s.kubectl("", "exec", "--namespace="+plugin.Namespace, plugin.Name, "--container="+driverContainer, "--", "mount"); err != nil {
		s.Fatal("the driver stopped while its node had an attachment:", err)
	}

	s.clearFaults()
	s.awaitDeleted(plugin)
	s.expectFailover(node, written)
	if failed := s.mustKubectl("get", "events", "--namespace="+plugin.Namespace, "--output=jsonpath={.items[*].message}",
		"--field-selector=reason=FailedPreStopHook,involvedObject.uid="+string(plugin.UID)); failed != "" {
		s.Error("the hook failed:", failed)
	}
}

// awaitRegistrarStopped shows that kubelet has begun to stop the plugin's containers. It follows the container's
// log to its end, since kubelet does not update a terminating pod's status, and may leave the driver in the CSINode.
func (s *scenario) awaitRegistrarStopped(plugin *corev1.Pod) {
	s.Helper()
	s.await("the registrar to stop", func() error {
		_, err := s.kubectl("", "logs", "--follow", "--namespace="+plugin.Namespace, plugin.Name, "--container=node-driver-registrar")
		return err
	})
}
