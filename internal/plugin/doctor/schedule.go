package doctor

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// A constraint is the limit that one PVC puts on where its pod can run.
type constraint struct {
	pvc   *corev1.PersistentVolumeClaim
	place place
	bound bool
}

func (t constraint) String() string {
	if t.bound {
		return fmt.Sprintf("PVC %s is in %s", t.pvc.Name, t.place)
	}
	return fmt.Sprintf("the class of PVC %s allows only %s", t.pvc.Name, t.place)
}

func (s *state) constraintsOf(pvcs []*corev1.PersistentVolumeClaim) (constraints []constraint) {
	for _, pvc := range pvcs {
		if pv := s.volumeOf(pvc); pv != nil {
			constraints = append(constraints, constraint{pvc, placeOfVolume(pv), true})
		} else if class := s.classOf(pvc); class != nil && pvc.Spec.VolumeName == "" {
			constraints = append(constraints, constraint{pvc, placeOfClass(class), false})
		}
	}
	return filter(constraints, func(t constraint) bool { return t.place.selector != nil })
}

func describeConstraints(constraints []constraint) string {
	var parts []string
	for _, t := range constraints {
		parts = append(parts, t.String())
	}
	return inWords(parts)
}

// checkScheduling narrows the nodes as the scheduler does, and names the step that leaves no node.
func (s *state) checkScheduling(pod *corev1.Pod, pvcs []*corev1.PersistentVolumeClaim) []Finding {
	constraints := s.constraintsOf(pvcs)
	if slices.ContainsFunc(constraints, func(t constraint) bool {
		return s.hasNoNodeIn(t.place) || (t.bound && s.allDown(t.place.among(s.nodes.items)))
	}) {
		return nil // The PVC's finding covers it.
	}
	reachable := s.nodes.items
	for _, t := range constraints {
		reachable = t.place.among(reachable)
	}
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	matchesPod := func(node *corev1.Node) bool {
		matches, err := affinity.Match(node)
		return matches && err == nil
	}
	wanted, candidates := filter(s.nodes.items, matchesPod), filter(reachable, matchesPod)

	object := about("pod", pod)
	switch {
	case len(s.nodes.items) == 0:
	case len(reachable) == 0:
		return []Finding{{
			Severity: Fault, Code: VolumesInTwoZones, Object: object,
			Problem: fmt.Sprintf("No node can attach all of the pod's volumes: %s.", describeConstraints(constraints)),
			Advice:  fmt.Sprintf("Bring them into one zone: `kubectl zonal move PVC -n %s --to-zone ZONE`.", pod.Namespace),
		}}
	case len(wanted) == 0:
		return []Finding{s.noNodeMatches(pod)}
	case len(candidates) == 0:
		return []Finding{s.zoneConflict(pod, constraints, wanted)}
	case s.allDown(candidates):
		return []Finding{{
			Severity: Fault, Code: NoReadyNode, Object: object,
			Problem: fmt.Sprintf("No node that the pod can use is ready: there is only %s.", named("node", candidates)),
			Advice:  "Bring a node back, or add one that the pod can use.",
		}}
	case !slices.ContainsFunc(candidates, func(node *corev1.Node) bool { return !s.lacksPlugin(node.Name) }):
		return []Finding{s.noPlugin(object, Fault, candidates[0].Name)}
	}
	return s.checkSchedulerMessage(pod, constraints, candidates)
}

func (s *state) noNodeMatches(pod *corev1.Pod) Finding {
	f := Finding{
		Severity: Fault, Code: Unschedulable, Object: about("pod", pod),
		Problem: "No node matches the pod's nodeSelector and node affinity.", Advice: "Add such a node, or loosen them.",
	}
	zones := zonesOf(s.nodes.items)
	if zone := zonesOf([]*corev1.Node{asNode(pod.Spec.NodeSelector)}); len(zone) == 1 && !slices.Contains(zones, zone[0]) {
		f.Code, f.Problem = NoNodeInZone, fmt.Sprintf("The pod asks for %s, where the cluster has no node. Its nodes are in %s.", zone[0], inWords(zones))
		f.Advice = "Add a node there, or ask for another zone."
	}
	return f
}

// asNode returns a node that has only the labels of a nodeSelector.
func asNode(selector map[string]string) *corev1.Node {
	node := &corev1.Node{}
	node.Labels = selector
	return node
}

func (s *state) zoneConflict(pod *corev1.Pod, constraints []constraint, wanted []*corev1.Node) Finding {
	zones, target := zonesOf(wanted), "ZONE"
	if len(zones) > 0 {
		target = zones[0]
	}
	f := Finding{
		Severity: Fault, Code: ZoneConflict, Object: about("pod", pod),
		Problem: fmt.Sprintf("The pod may run only on nodes in %s, but %s.", inWords(zones), describeConstraints(constraints)),
		Advice:  "Loosen the pod's nodeSelector or affinity, or use a class that allows its zone.",
	}
	i := slices.IndexFunc(constraints, func(t constraint) bool { return t.bound && len(t.place.among(wanted)) == 0 })
	if i < 0 {
		return f
	}
	pvc := constraints[i].pvc
	f.Advice = "Let the pod run in the volume's zone, or " + s.adviceToMove(pvc, target) + "."
	if class := s.classOf(pvc); class != nil && bindsImmediately(class) {
		f.Code = ImmediateBinding
		f.Problem += fmt.Sprintf(" StorageClass %s uses Immediate binding, so the zone was chosen without regard to the pod.", class.Name)
		f.Advice += " For new PVCs, use a class with volumeBindingMode: WaitForFirstConsumer."
	}
	return f
}

// checkSchedulerMessage covers the limits that only the scheduler knows. The PodScheduled condition is
// current, because the scheduler rewrites it at each attempt.
func (s *state) checkSchedulerMessage(pod *corev1.Pod, constraints []constraint, candidates []*corev1.Node) []Finding {
	verdict := podCondition(pod, corev1.PodScheduled)
	if verdict.Reason != corev1.PodReasonUnschedulable || strings.Contains(verdict.Message, "unbound immediate PersistentVolumeClaims") {
		return nil
	}
	f := Finding{
		Severity: Fault, Code: Unschedulable, Object: about("pod", pod), Evidence: verdict.Message,
		Problem: "The scheduler finds no node for the pod.", Advice: "Make room on a node that the pod can use, or add such a node.",
	}
	switch {
	case strings.Contains(verdict.Message, "exceed max volume count"):
		f.Code, f.Problem, f.Advice = NodeFull, "The nodes that could take the pod have no free attachment slot.", adviceFullNode
	case len(candidates) == 0 && (strings.Contains(verdict.Message, "PersistentVolume's node affinity") || strings.Contains(verdict.Message, "volume node affinity conflict")):
		// The nodes could not be read. The scheduler's words vary by version.
		f.Code, f.Problem = ZoneConflict, "No node in the zone of the pod's volumes can run the pod."
		f.Advice = "Let the pod run in that zone, or move the volumes with `kubectl zonal move`."
	case strings.Contains(verdict.Message, string(corev1.ReadWriteOncePod)):
		f.Code, f.Problem, f.Advice = AttachedElsewhere, "Another pod uses one of the pod's PVCs, which is ReadWriteOncePod.", "Stop that pod."
		return []Finding{f}
	}
	if len(constraints) > 0 && len(candidates) > 0 {
		f.Problem += fmt.Sprintf(" It can use only %s, since %s.", named("node", candidates), describeConstraints(constraints))
	}
	return []Finding{f}
}
