package doctor

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

func (s *state) down(name string) bool {
	node := s.nodes.get("", name)
	return node != nil && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
}

func (s *state) adviceDeadNode(name string) string {
	if slices.ContainsFunc(s.nodes.get("", name).Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService }) {
		return "The node is tainted out-of-service, so Kubernetes moves its pods and volumes. If they stay, check that its instance is stopped."
	}
	taint := "`kubectl taint node " + name + " " + corev1.TaintNodeOutOfService + "=nodeshutdown:NoExecute`"
	if driver := s.registration(name); driver != nil && cloud.InstanceID(driver.NodeID).IsHyperPod() {
		return "If the node will not recover, have SageMaker replace it. The manager never taints a HyperPod node. Run " + taint + " only once its instance is gone."
	}
	if s.managerArgs(failover) != nil {
		return "If the node will not recover, stop its instance. The manager taints the node out-of-service once EC2 says that it is stopped or terminated, " +
			"and never while it runs. If it is stopped and no taint comes, see " + s.managerLogs() + ", or run " + taint + "."
	}
	return "If the node will not recover, stop its instance, and only then run " + taint +
		". To have the manager taint a stopped node by itself, " + failover.howToEnable() + "."
}

// allDown is false for no nodes.
func (s *state) allDown(nodes []*corev1.Node) bool {
	return len(nodes) > 0 && !slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return !s.down(node.Name) })
}

func (s *state) registration(node string) *storagev1.CSINodeDriver {
	if csiNode := s.csiNodes.get("", node); csiNode != nil {
		for i, driver := range csiNode.Spec.Drivers {
			if driver.Name == s.driver {
				return &csiNode.Spec.Drivers[i]
			}
		}
	}
	return nil
}

func (s *state) pluginOn(node string) *corev1.Pod {
	for _, pod := range s.nodePlugins {
		if pod.Spec.NodeName == node && !ended(pod) {
			return pod
		}
	}
	return nil
}

// lacksPlugin also looks at the plugin's pod, since the CSINode still lists a driver that has crashed.
func (s *state) lacksPlugin(node string) bool {
	if s.csiNodes.known && s.registration(node) == nil {
		return true
	}
	plugin := s.pluginOn(node)
	return plugin != nil && stalledContainer(plugin) != ""
}

func stalledContainer(pod *corev1.Pod) string {
	for _, c := range pod.Status.ContainerStatuses {
		if waiting := c.State.Waiting; waiting != nil && waiting.Reason != "ContainerCreating" {
			return fmt.Sprintf("container %s is in %s", c.Name, waiting.Reason)
		}
	}
	return ""
}

func (s *state) noPlugin(object Object, severity Severity, node string) Finding {
	f := Finding{
		Severity: severity, Code: NoNodePlugin, Object: object,
		Problem: fmt.Sprintf("Node %s has no working node plugin, so it cannot mount volumes.", node),
		Advice:  "Make the DaemonSet ebs-csi-node run there: compare its nodeSelector, affinity and tolerations with the node.",
	}
	if plugin := s.pluginOn(node); plugin != nil {
		f.Evidence = stalledContainer(plugin)
		f.Advice = fmt.Sprintf("See why the plugin's pod is failing: `kubectl logs -n %s %s --all-containers`.", plugin.Namespace, plugin.Name)
	}
	return f
}

// supportsEBS leaves out the nodes that the driver's manifests avoid on purpose.
func supportsEBS(node *corev1.Node) bool {
	return node.Labels[corev1.LabelOSStable] != "windows" &&
		!slices.Contains([]string{"fargate", "auto", "hybrid"}, node.Labels["eks.amazonaws.com/compute-type"])
}

func (s *state) checkNodes() (findings []Finding) {
	used := map[string]int32{}
	for _, va := range s.attachments.items {
		if va.Spec.Attacher == s.driver {
			used[va.Spec.NodeName]++
		}
	}
	for _, node := range s.nodes.items {
		object, registered := about("node", node), s.registration(node.Name)
		switch lacks := s.lacksPlugin(node.Name); {
		case s.down(node.Name): // That is reported for each volume attached to it.
		case lacks && s.pluginOn(node.Name) != nil:
			findings = append(findings, s.noPlugin(object, Fault, node.Name))
		case lacks && supportsEBS(node):
			findings = append(findings, s.noPlugin(object, Warning, node.Name))
		case registered != nil && registered.Allocatable != nil && registered.Allocatable.Count != nil && used[node.Name] >= *registered.Allocatable.Count:
			findings = append(findings, Finding{
				Severity: Warning, Code: NodeFull, Object: object, Advice: adviceFullNode,
				Problem: fmt.Sprintf("The node has %s, and a limit of %d.", counted(int(used[node.Name]), "volume"), *registered.Allocatable.Count),
			})
		}
	}
	return findings
}
