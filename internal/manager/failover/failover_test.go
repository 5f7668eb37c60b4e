package failover

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clienttesting "k8s.io/client-go/testing"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/testutil"
)

// confirmed is enough for a stopped instance's node to be tainted.
const confirmed = window + 2*passInterval

var (
	running    = inventory.Instance{State: "running"}
	terminated = inventory.Instance{State: inventory.InstanceTerminated}
	unlisted   = inventory.Instance{Error: "EC2 lists no such instance"}
)

func TestAStoppedNodeIsTaintedAfterTheWindowAndUntilItIsReady(t *testing.T) {
	h, other := newHarness(t, 3), corev1.Taint{Key: "dedicated", Value: "db", Effect: corev1.TaintEffectNoSchedule}
	h.add("i-1", stopped, other)
	h.runFor(window)
	h.expectTainted()
	h.runFor(confirmed - window + passInterval)
	h.expectTainted("i-1")
	h.expectMetrics(1, 0, 0, 1)

	h.start(3)
	h.instances["i-1"] = running
	h.report("i-1", corev1.ConditionFalse)
	h.runFor(time.Minute)
	h.expectTainted("i-1")
	h.report("i-1", corev1.ConditionTrue)
	h.runFor(time.Second)
	if got := h.nodes["i-1"].Spec.Taints; !reflect.DeepEqual(got, []corev1.Taint{other}) {
		t.Errorf("the taints are %v", got)
	}
	h.expectEvents("OutOfService", "BackInService")
	h.expectMetrics(0, 0, 0, 0)
}

func TestATerminatedNodeIsTaintedAtOnce(t *testing.T) {
	h := newHarness(t, 3)
	h.add("i-1", terminated)
	h.runFor(2 * passInterval)
	h.expectTainted("i-1")
}

func TestANodeThatMayStillWriteIsNeverTainted(t *testing.T) {
	for name, test := range map[string]struct {
		instance inventory.Instance
		event    string
	}{
		"running":       {running, "InstanceNotStopped"},
		"pending":       {inventory.Instance{State: "pending"}, "InstanceNotStopped"},
		"stopping":      {inventory.Instance{State: "stopping"}, "InstanceNotStopped"},
		"shutting-down": {inventory.Instance{State: "shutting-down"}, "InstanceNotStopped"},
		"hibernated":    {inventory.Instance{State: inventory.InstanceStopped, Hibernated: true}, "InstanceHibernated"},
		"not listed":    {unlisted, "InstanceUnknown"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, 3)
			h.add("i-1", test.instance)
			h.runFor(time.Hour)
			if len(h.kube.Actions()) > 0 || h.reads < 100 || h.reads > 160 {
				t.Errorf("%d reads of EC2, and the requests %v", h.reads, h.kube.Actions())
			}
			h.expectEvents(test.event)
			h.expectMetrics(0, 0, 1, 0)
		})
	}
}

func TestAHungNodeIsTaintedOnceItsInstanceIsStopped(t *testing.T) {
	h := newHarness(t, 3)
	h.add("i-1", running)
	h.runFor(time.Hour)
	h.instances["i-1"] = stopped
	h.runFor(window)
	h.expectTainted()
	h.runFor(maxPollInterval + confirmed - window + passInterval)
	h.expectTainted("i-1")
	h.expectEvents("InstanceNotStopped", "OutOfService")
}

func TestARemovedTaintComesBackOnNewEvidence(t *testing.T) {
	h := newHarness(t, 3)
	h.add("i-1", stopped)
	h.runFor(time.Minute)
	h.change("i-1", func(n *corev1.Node) { n.Spec.Taints = nil })
	h.runFor(window)
	h.expectTainted()
	h.runFor(window)
	h.expectTainted("i-1")
}

func TestNothingIsTaintedWithoutTheDriversAnswer(t *testing.T) {
	for _, err := range []error{errors.New("connection refused"), nil} { // An older driver ignores the question.
		h := newHarness(t, 3)
		h.controller.Inventory = func(context.Context, inventory.Request) (inventory.Report, error) { return inventory.Report{}, err }
		h.add("i-1", stopped)
		h.runFor(time.Minute)
		h.expectTainted()
		h.expectEvents("InstanceUnknown")
	}
}

func TestAReadyNodeIsNeverLookedUp(t *testing.T) {
	h := newHarness(t, 3)
	h.add("i-1", stopped)
	h.report("i-1", corev1.ConditionTrue)
	h.runFor(time.Minute)
	if h.reads > 0 || len(h.kube.Actions()) > 0 {
		t.Errorf("%d reads of EC2, and the requests %v", h.reads, h.kube.Actions())
	}
}

func TestAStaleReadIsNeverEnough(t *testing.T) {
	for name, interrupt := range map[string]func(*harness){
		"a read shows it running": func(h *harness) {
			h.instances["i-1"] = running
			h.runFor(2 * time.Second)
			h.instances["i-1"] = stopped
		},
		"kubelet reports":       func(h *harness) { h.report("i-1", corev1.ConditionFalse) },
		"the manager is killed": func(h *harness) { h.start(3) },
		"the Node is replaced":  func(h *harness) { h.add("i-1", stopped) },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, 3)
			h.add("i-1", stopped)
			h.runFor(window)
			interrupt(h)
			h.runFor(window)
			h.expectTainted()
			h.runFor(window)
			h.expectTainted("i-1")
		})
	}
}

func TestAnInstanceThatHasStartedAgainIsNotTaintedByItsOldState(t *testing.T) {
	h := newHarness(t, 3)
	h.add("i-1", stopped)
	h.add("i-2", running) // Its polls read i-1 again and again.
	h.runFor(window + passInterval)
	h.instances["i-1"] = running
	h.runFor(time.Hour)
	h.expectTainted()
}

func TestTheWindowRunsFromTheFirstAnswerToTheNextQuestion(t *testing.T) {
	var e evidence
	at := func(seconds int64) time.Time { return time.Unix(1e9+seconds, 0) }
	instance := inventory.Instance{State: inventory.InstanceStopped, ConsistencyWindow: time.Minute}
	e.observe(instance, at(0), at(20))
	if e.observe(instance, at(80), at(100)); e.down {
		t.Error("a slow read within the window was enough")
	}
	if e.observe(instance, at(81), at(100)); !e.down {
		t.Error("a read after the window was not enough")
	}
	if e.observe(unlisted, at(101), at(102)); e.down {
		t.Error("a failed read was enough")
	}
}

func TestAStaleCacheNeverChangesANode(t *testing.T) {
	h := newHarness(t, 3)
	h.add("i-1", stopped)
	h.cached = h.cache()
	h.report("i-1", corev1.ConditionTrue)
	h.runFor(time.Minute)
	h.expectTainted()

	h.cached = nil
	h.report("i-1", corev1.ConditionUnknown)
	h.runFor(time.Minute)
	h.report("i-1", corev1.ConditionTrue)
	h.cached = h.cache()
	h.report("i-1", corev1.ConditionUnknown)
	h.runFor(time.Minute)
	h.expectTainted("i-1")
	if patches := len(h.requests("patch")); patches != 3 {
		t.Errorf("%d patches, want a taint and two conflicts", patches)
	}
	h.expectEvents("OutOfService")
}

func TestSomebodyElsesTaintIsNeverChanged(t *testing.T) {
	for _, foreign := range []corev1.Taint{
		{Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: corev1.TaintEffectNoExecute},
		{Key: corev1.TaintNodeOutOfService, Effect: corev1.TaintEffectNoExecute},
		{Key: corev1.TaintNodeOutOfService, Value: taintValue, Effect: corev1.TaintEffectNoSchedule},
	} {
		h := newHarness(t, 3)
		h.add("i-1", stopped, foreign)
		h.runFor(time.Minute)
		h.report("i-1", corev1.ConditionTrue)
		h.runFor(time.Minute)
		if actions := h.kube.Actions(); len(actions) > 0 {
			t.Errorf("with %s: %v", foreign.ToString(), actions)
		}
	}

	h, foreign := newHarness(t, 3), corev1.Taint{Key: corev1.TaintNodeOutOfService, Effect: corev1.TaintEffectNoSchedule}
	h.add("i-1", terminated)
	h.runFor(time.Second)
	h.change("i-1", func(n *corev1.Node) { n.Spec.Taints = append(n.Spec.Taints, foreign) })
	h.report("i-1", corev1.ConditionTrue)
	h.runFor(time.Second)
	if got := h.nodes["i-1"].Spec.Taints; !reflect.DeepEqual(got, []corev1.Taint{foreign}) {
		t.Errorf("beside ours, it leaves the taints %v", got)
	}
}

func TestOnlySoManyNodesFailOverAtOnce(t *testing.T) {
	h := newHarness(t, 2)
	for i, volumes := range []int{0, 1, 1, 1} {
		name := fmt.Sprint("i-", i+1)
		h.add(name, stopped)
		h.setVolumes(name, volumes)
	}
	h.runFor(time.Minute)
	h.expectTainted("i-2", "i-3")
	h.expectMetrics(2, 2, 0, 2)
	h.expectEvents("OutOfService", "OutOfService", "FailoverWaiting", "FailoverWaiting")

	h.start(2)
	h.runFor(time.Minute)
	h.expectTainted("i-2", "i-3")
	h.setVolumes("i-2", 0)
	h.runFor(time.Minute)
	h.expectTainted("i-2", "i-3", "i-4")
	// The volumes of i-3 never leave.
	h.runFor(maxFailoverTime - 2*time.Minute)
	h.expectTainted("i-1", "i-2", "i-3", "i-4")

	h.runFor(time.Minute)
	h.kube.ClearActions()
	reads := h.reads
	if h.runFor(time.Hour); h.reads > reads || len(h.kube.Actions()) > 0 {
		t.Errorf("with every node tainted, %d reads of EC2 and the requests %v", h.reads-reads, h.kube.Actions())
	}
}

func TestATaintCountsBeforeTheCacheShowsIt(t *testing.T) {
	for _, patchErr := range []error{nil, errors.New("timeout")} {
		h := newHarness(t, 1)
		h.add("i-1", terminated)
		h.add("i-2", terminated)
		h.cached, h.patchErr, h.loseReply = h.cache(), patchErr, true
		h.runFor(minFailoverTime)
		h.expectTainted("i-1")
	}
}

func TestAFailedTaintIsRetried(t *testing.T) {
	h := newHarness(t, 1)
	h.add("i-1", stopped)
	h.patchErr = errors.New("forbidden")
	h.runFor(confirmed + 4*retryInterval)
	if patches := len(h.requests("patch")); patches < 4 || patches > 5 {
		t.Errorf("%d patches, want one in %s", patches, retryInterval)
	}
	h.patchErr = nil
	h.runFor(retryInterval + passInterval)
	h.expectTainted("i-1")
	h.expectEvents("FailoverError", "OutOfService")
}

func TestAWaitingNodeIsReadAgainBeforeItsTaint(t *testing.T) {
	h := newHarness(t, 1)
	h.add("i-1", terminated)
	h.setVolumes("i-1", 1)
	h.add("i-2", stopped)
	h.add("i-3", terminated)
	h.runFor(5 * time.Minute)
	h.instances["i-2"], h.instances["i-3"] = running, unlisted
	delete(h.nodes, "i-1")
	h.runFor(passInterval)
	h.expectTainted("i-3")
	h.expectMetrics(1, 0, 1, 2)
}

func TestManyNodesShareTheirReads(t *testing.T) {
	h := newHarness(t, 3)
	for i := range 100 {
		h.add(fmt.Sprint("i-", i), running)
		h.runFor(time.Second)
	}
	h.reads = 0
	if h.runFor(time.Minute); h.reads > 30 {
		t.Errorf("%d reads in a minute", h.reads)
	}
}

func (h *harness) addPod(name string, gracePeriod *int64) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "db", Name: name, UID: "uid", DeletionGracePeriodSeconds: gracePeriod}}
	if gracePeriod != nil {
		pod.DeletionTimestamp = &metav1.Time{Time: h.now}
	}
	testutil.NoError(h, h.kube.Tracker().Add(pod))
}

func TestOnlyTheTerminatingPodsOfATaintedNodeAreDeleted(t *testing.T) {
	h := newHarness(t, 3)
	h.add("i-1", stopped)
	h.addPod("evicted", new(int64(30)))
	h.addPod("tolerant", nil)
	h.addPod("finalizing", new(int64(0)))
	if h.runFor(window); len(h.kube.Actions()) > 0 {
		t.Fatalf("before the taint: %v", h.kube.Actions())
	}
	h.runFor(time.Minute)
	if selector := h.requests("list")[0].(clienttesting.ListAction).GetListRestrictions().Fields.String(); selector != "spec.nodeName=i-1" {
		t.Errorf("it listed the pods with %q", selector)
	}
	deletes := h.requests("delete")
	want := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions("uid")}
	if len(deletes) != 1 || deletes[0].(clienttesting.DeleteAction).GetName() != "evicted" || !reflect.DeepEqual(deletes[0].(clienttesting.DeleteAction).GetDeleteOptions(), want) {
		t.Errorf("the deletes are %+v", deletes)
	}
}

func TestNoPodIsDeletedFromANodeThatIsBack(t *testing.T) {
	h := newHarness(t, 3)
	h.add("i-1", terminated)
	h.runFor(time.Second)
	h.cached = h.cache()
	h.report("i-1", corev1.ConditionTrue)
	h.addPod("evicted", new(int64(30)))
	if h.runFor(time.Minute); len(h.requests("get")) == 0 || len(h.requests("delete")) > 0 {
		t.Errorf("the requests are %v", h.kube.Actions())
	}
}

func TestANodesInstanceIsNeverGuessed(t *testing.T) {
	for _, test := range []struct{ providerID, registered, want string }{
		{"aws:///us-east-1a/i-0a", "", "{i-0a us-east-1a}"},
		{"aws:///us-east-1a/i-0a", "i-0a", "{i-0a us-east-1a}"},
		{"aws:////i-0a", "", "{i-0a eu-west-1b}"},
		{"", "i-0b", "{i-0b eu-west-1b}"},
		{"k3s://i-0a", "i-0b", "{i-0b eu-west-1b}"},
		{"aws:///us-east-1a/i-0a", "i-0b", "names instance i-0a, but its node plugin runs on i-0b"},
		{"aws:///us-east-1a/0123/fargate-ip-10-0-0-1", "", "neither"},
		{"aws:///use1-az1/sagemaker/cluster/hyperpod-abc-i-0123456789abcdef0", "", "neither"},
		{"", "", "neither"},
	} {
		n := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: test.providerID}}
		n.Labels = map[string]string{corev1.LabelTopologyZone: "eu-west-1b"}
		n.Annotations = map[string]string{nodeIDAnnotation: fmt.Sprintf(`{"efs.csi.aws.com": "i-0c", %q: %q}`, driverName, test.registered)}
		if ref, err := instanceOf(n, driverName); !strings.Contains(fmt.Sprint(ref, err), test.want) || (err == nil) == (ref.ID == "") {
			t.Errorf("%+v: got %v, %v", test, ref, err)
		}
	}

	h := newHarness(t, 3)
	h.add("i-1", stopped)
	h.runFor(window)
	h.change("i-1", func(n *corev1.Node) {
		n.Annotations = map[string]string{nodeIDAnnotation: `{"ebs.csi.aws.com": "i-2"}`}
	})
	h.runFor(time.Minute)
	h.expectTainted()
	h.expectEvents("InstanceUnknown")
}
