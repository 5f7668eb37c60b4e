package move

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/zonal-csi/zonal/internal/topology"
)

// checkPlacement fails, or warns, if a pod of the PVCs could not run in the zone.
func (m *Move) checkPlacement(ctx context.Context, request Request, zone string) error {
	w, err := m.engine.workloads(ctx, m.namespace)
	if err != nil {
		return err
	}
	nodes, err := m.engine.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	csiNodes, err := m.engine.Kube.StorageV1().CSINodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var pods []corev1.Pod
	for _, v := range m.movers {
		pods = append(pods, slices.DeleteFunc(w.podsOf(v.name), func(pod corev1.Pod) bool { return named(pods, pod.Name) != nil || hasEnded(pod) })...)
	}
	s := scheduler{nodes: nodes.Items, csiNodes: csiNodes.Items, driver: m.engine.Driver, zone: zone, keys: map[string]string{}}
	for _, r := range m.Records() {
		if r.Elsewhere != nil {
			maps.Copy(s.keys, r.Elsewhere.Topology)
		}
	}
	s.others = slices.DeleteFunc(w.pods, func(pod corev1.Pod) bool {
		return named(pods, pod.Name) != nil || pod.Spec.NodeName == "" || hasEnded(pod) || isTerminating(pod)
	})
	if len(pods) == 0 && !slices.ContainsFunc(s.nodes, s.isInZone) {
		m.warn("no node is in %s, so the PVC's pods will wait for one", zone)
	}
	for _, pod := range pods {
		staying, err := m.otherVolumes(ctx, pod, zone)
		if err != nil {
			return err
		}
		switch problem := s.whyUnschedulable(pod, staying); {
		case problem == "":
		case request.Unattended && !request.IgnoreNodes:
			return permanent("pod %s cannot run in %s: %s. If a node will be added for it, set ignoreNodes (--ignore-nodes)", pod.Name, zone, problem)
		default:
			m.warn("pod %s cannot run in %s yet: %s", pod.Name, zone, problem)
		}
	}
	return nil
}

// otherVolumes returns those of a pod's volumes that do not move, and fails, or warns, if one is in another zone.
func (m *Move) otherVolumes(ctx context.Context, pod corev1.Pod, zone string) (volumes []*corev1.PersistentVolume, err error) {
	for _, name := range pvcsOf(pod) {
		if slices.ContainsFunc(m.movers, func(v *mover) bool { return v.name == name }) {
			continue
		}
		pvc, err := m.movers[0].pvc(ctx, name)
		if err != nil {
			return nil, err
		}
		if pvc == nil || pvc.Spec.VolumeName == "" {
			continue
		}
		switch pv, err := ifFound(m.engine.volume(ctx, pvc.Spec.VolumeName)); {
		case err != nil:
			return nil, err
		case pv == nil:
		case ZoneOf(pv) == "" || ZoneOf(pv) == zone:
			volumes = append(volumes, pv)
		case m.Unattended:
			return nil, permanent("pod %s also has PVC %s, which would stay in %s", pod.Name, name, ZoneOf(pv))
		default:
			m.warn("pod %s also has PVC %s, in %s, and cannot start until both are in one zone", pod.Name, name, ZoneOf(pv))
		}
	}
	return volumes, nil
}

// scheduler applies those of kube-scheduler's filters that no wait would satisfy. It leaves out free CPU and
// memory, which preemption or an autoscaler may provide, and pods of other namespaces.
type scheduler struct {
	nodes        []corev1.Node
	csiNodes     []storagev1.CSINode
	others       []corev1.Pod
	driver, zone string
	// keys tell the nodes of another backend from the rest of their zone.
	keys map[string]string
}

func (s scheduler) isInZone(node corev1.Node) bool {
	return node.Labels[topology.Zone] == s.zone || node.Labels[topology.DriverZone] == s.zone
}

// whyUnschedulable is empty if a node of the zone can run the pod.
func (s scheduler) whyUnschedulable(pod corev1.Pod, volumes []*corev1.PersistentVolume) string {
	counts := map[string]int{}
	for _, node := range s.nodes {
		if !s.isInZone(node) {
			continue
		}
		reason := s.whyNot(pod, node, volumes)
		if counts[reason]++; reason == "" {
			return ""
		}
	}
	if len(counts) == 0 {
		return "the zone has no node"
	}
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		reasons = append(reasons, fmt.Sprintf("%d node(s) %s", counts[reason], reason))
	}
	return strings.Join(reasons, ", ")
}

func (s scheduler) whyNot(pod corev1.Pod, node corev1.Node, volumes []*corev1.PersistentVolume) string {
	csiNode, taint := named(s.csiNodes, node.Name), untolerated(pod, node)
	switch {
	case !matchesNode(pod, node):
		return "do not match its nodeSelector or node affinity"
	case !labels.SelectorFromValidatedSet(s.keys).Matches(labels.Set(node.Labels)):
		return "lack the new volume's " + labels.Set(s.keys).String()
	case !isNodeReady(node):
		return "are not Ready"
	case node.Spec.Unschedulable:
		return "are cordoned"
	case taint != "":
		return "have the taint " + taint
	case csiNode == nil || !slices.ContainsFunc(csiNode.Spec.Drivers, func(d storagev1.CSINodeDriver) bool { return d.Name == s.driver }):
		return "do not run the driver"
	case slices.ContainsFunc(volumes, func(pv *corev1.PersistentVolume) bool { return volume.CheckNodeAffinity(pv, node.Labels) != nil }):
		return "do not match the node affinity of another of its volumes"
	}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.PodAntiAffinity != nil {
		for _, term := range affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			ownNamespace := len(term.Namespaces) == 0 && term.NamespaceSelector == nil || slices.Contains(term.Namespaces, pod.Namespace)
			if value, has := node.Labels[term.TopologyKey]; has && ownNamespace && s.count(term.LabelSelector, term.TopologyKey, s.nodes)[value] > 0 {
				return "are excluded by its pod anti-affinity on " + term.TopologyKey
			}
		}
	}
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule && !s.keepsSpread(pod, node, constraint) {
			return "would break its topology spread constraint on " + constraint.TopologyKey
		}
	}
	return ""
}

// count returns how many of the other pods match, for each value that the nodes have for a key.
func (s scheduler) count(selector *metav1.LabelSelector, key string, nodes []corev1.Node) map[string]int32 {
	counts := map[string]int32{}
	for _, node := range nodes {
		if value, has := node.Labels[key]; has {
			counts[value] += 0
		}
	}
	for _, pod := range s.others {
		if !selects(selector, pod) {
			continue
		}
		if node := named(nodes, pod.Spec.NodeName); node != nil && metav1.HasLabel(node.ObjectMeta, key) {
			counts[node.Labels[key]]++
		}
	}
	return counts
}

// keepsSpread counts the zone that the pod leaves for as long as that has a node, as the scheduler does.
func (s scheduler) keepsSpread(pod corev1.Pod, node corev1.Node, constraint corev1.TopologySpreadConstraint) bool {
	eligible := slices.DeleteFunc(slices.Clone(s.nodes), func(other corev1.Node) bool {
		return ptr.Deref(constraint.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) == corev1.NodeInclusionPolicyHonor && !matchesNode(pod, other) ||
			ptr.Deref(constraint.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) == corev1.NodeInclusionPolicyHonor && untolerated(pod, other) != ""
	})
	selector := constraint.LabelSelector.DeepCopy()
	for _, key := range constraint.MatchLabelKeys {
		if value, has := pod.Labels[key]; has && selector != nil {
			selector = metav1.AddLabelToSelector(selector, key, value)
		}
	}
	counts := s.count(selector, constraint.TopologyKey, eligible)
	here, has := counts[node.Labels[constraint.TopologyKey]]
	if selects(selector, pod) {
		here++
	}
	fewest := int32(math.MaxInt32)
	for _, count := range counts {
		fewest = min(fewest, count)
	}
	if int32(len(counts)) < ptr.Deref(constraint.MinDomains, 1) {
		fewest = 0
	}
	return has && here-fewest <= constraint.MaxSkew
}

func selects(selector *metav1.LabelSelector, pod corev1.Pod) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(pod.Labels))
}

func matchesNode(pod corev1.Pod, node corev1.Node) bool {
	matches, err := nodeaffinity.GetRequiredNodeAffinity(&pod).Match(&node)
	return err == nil && matches
}

// untolerated returns the key of a taint that keeps the pod off the node, or "".
func untolerated(pod corev1.Pod, node corev1.Node) string {
	taint, _ := scheduling.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations, func(t *corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule
	}, true)
	return taint.Key
}

func isNodeReady(node corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
