package failover

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/events"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/testutil"
)

const (
	driverName = "ebs.csi.aws.com"
	window     = 10 * time.Second
)

var stopped = inventory.Instance{State: inventory.InstanceStopped}

// harness runs passes on virtual time. A node's name is its instance's id.
type harness struct {
	*testing.T
	controller *controller
	kube       *fake.Clientset
	events     *events.FakeRecorder
	now        time.Time
	nodes      map[string]*corev1.Node
	version    int
	// cached, if set, is what the passes see instead of nodes.
	cached []*node
	// instances are as EC2 shows them, and reads counts the requests for them.
	instances map[string]inventory.Instance
	reads     int
	// patchErr fails every patch, after applying it if loseReply is set.
	patchErr  error
	loseReply bool
}

func newHarness(t *testing.T, maxNodes int) *harness {
	h := &harness{
		T: t, kube: fake.NewSimpleClientset(), events: events.NewFakeRecorder(1000), now: time.Unix(1e9, 0),
		nodes: map[string]*corev1.Node{}, instances: map[string]inventory.Instance{},
	}
	h.kube.PrependReactor("patch", "nodes", h.patch)
	h.kube.PrependReactor("get", "nodes", func(action clienttesting.Action) (bool, runtime.Object, error) {
		return true, h.nodes[action.(clienttesting.GetAction).GetName()], nil
	})
	h.start(maxNodes)
	return h
}

// start replaces the controller, as a kill does.
func (h *harness) start(maxNodes int) {
	h.controller = newController(Dependencies{Kube: h.kube, Events: h.events, Inventory: h.inventory, Driver: driverName}, Options{MaxNodes: maxNodes})
	h.controller.now = func() time.Time { return h.now }
}

func (h *harness) inventory(_ context.Context, request inventory.Request) (report inventory.Report, _ error) {
	h.reads++
	for _, ref := range request.Instances {
		instance := h.instances[ref.ID]
		instance.ID, instance.ConsistencyWindow = ref.ID, window
		report.Instances = append(report.Instances, instance)
	}
	return report, nil
}

// patch applies a resourceVersion as the API server does, and the fake clientset does not.
func (h *harness) patch(action clienttesting.Action) (bool, runtime.Object, error) {
	request := action.(clienttesting.PatchAction)
	var change corev1.Node
	testutil.NoError(h, json.Unmarshal(request.GetPatch(), &change))
	switch current := h.nodes[request.GetName()]; {
	case current == nil:
		return true, nil, apierrors.NewNotFound(corev1.Resource("nodes"), request.GetName())
	case change.ResourceVersion != "" && change.ResourceVersion != current.ResourceVersion:
		return true, nil, apierrors.NewConflict(corev1.Resource("nodes"), current.Name, errors.New("it has been modified"))
	case h.patchErr == nil || h.loseReply:
		h.change(current.Name, func(n *corev1.Node) { n.Spec.Taints = change.Spec.Taints })
	}
	return true, h.nodes[request.GetName()], h.patchErr
}

func (h *harness) change(name string, edit func(*corev1.Node)) {
	n := h.nodes[name].DeepCopy()
	edit(n)
	h.version++
	n.ResourceVersion, h.nodes[name] = strconv.Itoa(h.version), n
}

// add makes a node that has just gone silent.
func (h *harness) add(name string, instance inventory.Instance, taints ...corev1.Taint) {
	h.instances[name], h.nodes[name] = instance, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(fmt.Sprint(name, "-", h.version))},
		Spec:       corev1.NodeSpec{ProviderID: "aws:///us-west-2a/" + name, Taints: taints},
	}
	h.report(name, corev1.ConditionUnknown)
}

// report writes a node's status, with a new heartbeat.
func (h *harness) report(name string, ready corev1.ConditionStatus) {
	h.change(name, func(n *corev1.Node) {
		n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, LastHeartbeatTime: metav1.NewTime(h.now)}}
	})
}

func (h *harness) setVolumes(name string, count int) {
	h.change(name, func(n *corev1.Node) { n.Status.VolumesAttached = make([]corev1.AttachedVolume, count) })
}

func (h *harness) cache() []*node {
	nodes := []*node{}
	for _, whole := range h.nodes {
		if n := nodeOf(whole, driverName); n != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func (h *harness) runFor(d time.Duration) {
	for end := h.now.Add(d); h.now.Before(end); h.now = h.now.Add(passInterval) {
		nodes := h.cached
		if nodes == nil {
			nodes = h.cache()
		}
		h.controller.pass(h.Context(), nodes)
	}
}

func (h *harness) expectTainted(want ...string) {
	h.Helper()
	var got []string
	for name, n := range h.nodes {
		if slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool {
			return t.ToString() == "node.kubernetes.io/out-of-service=zonal-manager:NoExecute"
		}) {
			got = append(got, name)
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		h.Fatalf("the tainted nodes are %q, want %q", got, want)
	}
}

// expectEvents compares the reasons of the events since its last call.
func (h *harness) expectEvents(want ...string) {
	h.Helper()
	var got []string
	for len(h.events.Events) > 0 {
		got = append(got, strings.Fields(<-h.events.Events)[1])
	}
	if !slices.Equal(got, want) {
		h.Errorf("the events are %q, want %q", got, want)
	}
}

func (h *harness) expectMetrics(tainted, waiting, unreachable, total float64) {
	h.Helper()
	registry := prometheus.NewRegistry()
	registry.MustRegister(h.controller.nodesMetric, h.controller.taintsTotal)
	families, err := registry.Gather()
	testutil.NoError(h, err)
	var got []float64
	for _, m := range families[0].GetMetric() { // They are in the order of their labels.
		got = append(got, m.GetGauge().GetValue())
	}
	got = append(got, families[1].GetMetric()[0].GetCounter().GetValue())
	if want := []float64{tainted, unreachable, waiting, total}; !slices.Equal(got, want) {
		h.Errorf("tainted, unreachable, waiting and the total are %v, want %v", got, want)
	}
}

func (h *harness) requests(verb string) []clienttesting.Action {
	return slices.DeleteFunc(h.kube.Actions(), func(a clienttesting.Action) bool { return a.GetVerb() != verb })
}
