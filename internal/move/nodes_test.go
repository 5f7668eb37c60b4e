package move

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/zonal-csi/zonal/internal/testutil"
)

func fromYAML[T any](t *testing.T, text string) (object T) {
	t.Helper()
	testutil.NoError(t, yaml.UnmarshalStrict([]byte(text), &object))
	return object
}

// threeZones has a node in each of a, b and c. The other replicas run in b and c, and the pod is to go to c.
func threeZones() scheduler {
	s := scheduler{driver: "ebs", zone: "c"}
	for _, zone := range []string{"a", "b", "c"} {
		named := metav1.ObjectMeta{Name: "node-" + zone, Labels: map[string]string{corev1.LabelTopologyZone: zone, corev1.LabelHostname: "node-" + zone}}
		s.nodes = append(s.nodes, corev1.Node{ObjectMeta: named, Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}})
		s.csiNodes = append(s.csiNodes, storagev1.CSINode{ObjectMeta: named, Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: "ebs"}}}})
		if zone != "a" {
			s.others = append(s.others, corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "db"}}, Spec: corev1.PodSpec{NodeName: named.Name}})
		}
	}
	return s
}

func TestPodIsCheckedAgainstTheTargetZonesNodes(t *testing.T) {
	const (
		apart  = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: %, labelSelector: {matchLabels: {app: db}}}]}}"
		spread = "topologySpreadConstraints: [{topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: db}}, %}]"
	)
	with := func(spec, value string) string { return strings.Replace(spec, "%", value, 1) }
	taint := func(node int) func(*scheduler) {
		return func(s *scheduler) {
			s.nodes[node].Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
		}
	}
	secondNode := func(s *scheduler) {
		node, csiNode := s.nodes[2].DeepCopy(), s.csiNodes[2]
		node.Name, node.Labels[corev1.LabelHostname], csiNode.Name = "spare", "spare", "spare"
		s.nodes, s.csiNodes = append(s.nodes, *node), append(s.csiNodes, csiNode)
	}
	for name, c := range map[string]struct {
		spec, want string
		change     func(*scheduler)
	}{
		"no constraint":                  {},
		"no node":                        {want: "no node", change: func(s *scheduler) { s.nodes = s.nodes[:2] }},
		"the old zone is selected":       {spec: "nodeSelector: {topology.kubernetes.io/zone: a}", want: "nodeSelector"},
		"not Ready":                      {want: "not Ready", change: func(s *scheduler) { s.nodes[2].Status.Conditions = nil }},
		"cordoned":                       {want: "cordoned", change: func(s *scheduler) { s.nodes[2].Spec.Unschedulable = true }},
		"no driver":                      {want: "driver", change: func(s *scheduler) { s.csiNodes[2].Spec.Drivers = nil }},
		"tainted":                        {want: "taint gpu", change: taint(2)},
		"tolerated":                      {spec: "tolerations: [{key: gpu, operator: Exists}]", change: taint(2)},
		"one a node":                     {spec: with(apart, corev1.LabelHostname), want: "anti-affinity"},
		"one a node, with a spare":       {spec: with(apart, corev1.LabelHostname), change: secondNode},
		"one a zone, with a spare":       {spec: with(apart, corev1.LabelTopologyZone), want: "2 node(s) are excluded", change: secondNode},
		"the empty zone counts":          {spec: with(spread, "maxSkew: 1, whenUnsatisfiable: DoNotSchedule"), want: "spread", change: taint(0)},
		"unless its taints are honoured": {spec: with(spread, "maxSkew: 1, whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Honor"), change: taint(0)},
		"or it has no node":              {spec: with(spread, "maxSkew: 1, whenUnsatisfiable: DoNotSchedule"), change: func(s *scheduler) { s.nodes = s.nodes[1:] }},
		"too few zones":                  {spec: with(spread, "maxSkew: 1, whenUnsatisfiable: DoNotSchedule, minDomains: 3"), want: "spread", change: func(s *scheduler) { s.nodes = s.nodes[1:] }},
		"a larger skew":                  {spec: with(spread, "maxSkew: 2, whenUnsatisfiable: DoNotSchedule")},
		"a preference":                   {spec: with(spread, "maxSkew: 1, whenUnsatisfiable: ScheduleAnyway")},
	} {
		t.Run(name, func(t *testing.T) {
			s := threeZones()
			if c.change != nil {
				c.change(&s)
			}
			pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "db"}}, Spec: fromYAML[corev1.PodSpec](t, c.spec)}
			if got := s.whyUnschedulable(pod, nil); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
