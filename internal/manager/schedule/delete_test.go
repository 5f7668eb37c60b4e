package schedule

import (
	"context"
	"errors"
	"path"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

func TestRetentionTouchesNothingThatItDidNotMake(t *testing.T) {
	for name, change := range map[string]func(*harness, *object){
		"created again from its manifest": func(h *harness, o *object) { h.add(o) },
		"without its label":               func(_ *harness, o *object) { o.SetLabels(nil) },
		"with the label alone":            func(_ *harness, o *object) { o.SetAnnotations(nil) },
		"in another namespace":            func(_ *harness, o *object) { o.SetNamespace("staging") },
		"under another name":              func(_ *harness, o *object) { o.SetName("before-upgrade") },
		"restored by a backup tool": func(h *harness, o *object) {
			h.set(o, map[string]any{"volumeSnapshotContentName": "restored"}, "spec", "source")
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.runHours(1)
			change(h, h.nth(0))
			h.ready(h.nth(0))
			h.intercept = func(verb, name string) error {
				if verb != "create" && (name == h.created[0] || name == "before-upgrade") {
					t.Errorf("it got a %s", verb)
				}
				return nil
			}
			h.runHours(4)
			if len(h.objects) != 3 || h.nth(0) == nil {
				t.Errorf("there are %v", h.objects)
			}
		})
	}
}

func TestSnapshotThatHasChangedSinceItWasCachedIsNotDeleted(t *testing.T) {
	h := newHarness(t)
	h.runHours(2)
	h.spec().Keep.Last = 1
	stale := h.cache()
	h.set(h.nth(0), map[string]any{}, "metadata", "labels")
	h.passOver(stale)
	h.expect("data 4 01:00", "data 4 02:00")
	h.expectCondition("False")
}

func TestSnapshotThatIsBeingDeletedDoesNotCount(t *testing.T) {
	h := newHarness(t)
	h.runHours(2)
	h.spec().Keep.Last = 1
	h.set(h.nth(1), h.now.Format(time.RFC3339), "metadata", "deletionTimestamp")
	h.settle()
	h.expect("data 4 01:00", "data 4 02:00")
	h.expectMetric("zonal_snapshot_age_seconds", map[string]float64{"db data hourly": 90 * 60})
}

func TestAPIServerWhoseClockIsBehindLosesNoDay(t *testing.T) {
	h := newHarness(t)
	h.spec().Schedule, h.spec().Keep = "@daily", v1alpha1.SnapshotRetention{Daily: 5}
	h.onCreate = func(o *object) {
		o.SetCreationTimestamp(metav1.NewTime(h.now.Add(-time.Duration(h.now.Day()%2) * time.Second)))
		h.ready(o)
	}
	h.runHours(72)
	h.expect("data 4 23:59", "data 6 00:00", "data 6 23:59")
}

func (h *harness) addOther(kind, name string, fields map[string]any) *object {
	o := &object{Object: fields}
	o.SetKind(kind)
	o.SetName(name)
	return h.add(o)
}

// importHandle returns the name of a pre-provisioned VolumeSnapshot.
func (h *harness) importHandle(handle string, original ...string) string {
	content := h.addOther("VolumeSnapshotContent", "imported-content", map[string]any{"spec": map[string]any{"driver": driverName, "source": map[string]any{"snapshotHandle": handle}}})
	for _, id := range original {
		content.SetAnnotations(map[string]string{inventory.RestoredFromKey: id})
	}
	return h.addOther(snapshotKind, "imported", map[string]any{"spec": map[string]any{"source": map[string]any{"volumeSnapshotContentName": "imported-content"}}}).GetName()
}

func TestSourceOfAPendingPVCIsKeptUntilThatIsBound(t *testing.T) {
	withContent := func(h *harness, o *object) {
		h.addOther("VolumeSnapshotContent", "snapcontent-"+string(o.GetUID()), map[string]any{"status": map[string]any{"snapshotHandle": "snap-1"}})
	}
	for name, c := range map[string]struct {
		harness func(*testing.T) *harness
		source  func(*harness, *object) string
	}{
		"by its name": {newHarness, func(_ *harness, o *object) string { return o.GetName() }},
		"by its handle": {newHarness, func(h *harness, o *object) string {
			withContent(h, o)
			return h.importHandle("us-west-2/snap-1")
		}},
		"by its copy's handle": {newHarness, func(h *harness, o *object) string {
			withContent(h, o)
			return h.importHandle("us-east-1/snap-copy")
		}},
		"by a restore's annotation, while EC2 cannot trace the copy": {newHarness, func(h *harness, o *object) string {
			withContent(h, o)
			return h.importHandle("us-east-1/snap-untraced", "snap-1")
		}},
		"by a member's name": {newGroupHarness, func(h *harness, o *object) string {
			h.addOther(snapshotKind, "member", map[string]any{}).SetOwnerReferences([]metav1.OwnerReference{{UID: o.GetUID()}})
			return "member"
		}},
		"by a member's handle": {newGroupHarness, func(h *harness, o *object) string {
			h.addOther("VolumeGroupSnapshotContent", "groupsnapcontent-"+string(o.GetUID()), map[string]any{"status": map[string]any{
				"volumeSnapshotInfoList": []any{map[string]any{"snapshotHandle": "snap-2"}, map[string]any{"snapshotHandle": "snap-1"}},
			}})
			return h.importHandle("snap-1")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			h, reads := c.harness(t), 0
			h.controller.Inventory = func(_ context.Context, request inventory.Request) (inventory.Report, error) {
				reads++
				id := strings.Replace(path.Base(request.Recovery.Handle), "snap-copy", "snap-1", 1)
				return inventory.Report{Recovery: &inventory.Recovery{Snapshots: []inventory.RecoverySnapshot{{Original: id}}}}, nil
			}
			h.runHours(1)
			for name, source := range map[string]string{"restored": c.source(h, h.nth(0)), "from-nothing": "gone", "from-nonsense": "a/b"} {
				h.addPVC(name).Spec.DataSource, h.pvcs[name].Status.Phase = &corev1.TypedLocalObjectReference{Kind: snapshotKind, Name: source}, corev1.ClaimPending
			}
			if h.runHours(3); h.nth(0) == nil || h.nth(1) != nil || reads > 1 {
				t.Fatalf("the source is %v, and the next is %v, after %d reads of EC2", h.nth(0), h.nth(1), reads)
			}
			h.pvcs["restored"].Status.Phase = corev1.ClaimBound
			if h.settle(); h.nth(0) != nil {
				t.Error("the source is still there")
			}
		})
	}
}

func TestNothingIsDeletedWhileTheSourceOfAPendingPVCIsUnknown(t *testing.T) {
	h := newHarness(t)
	h.addPVC("restored").Spec.DataSourceRef, h.pvcs["restored"].Status.Phase = &corev1.TypedObjectReference{Kind: snapshotKind, Name: "any"}, corev1.ClaimPending
	h.intercept = func(verb, _ string) error { return map[string]error{"get": errors.New("timeout")}[verb] }
	h.runHours(3)
	h.expect("data 4 01:00", "data 4 02:00", "data 4 03:00")
	h.expectCondition("True RetentionFailed")
}

func TestImportedHandleThatEC2CannotLookUpKeepsOnlyItsOwnSnapshot(t *testing.T) {
	h := newHarness(t)
	h.controller.Inventory = func(context.Context, inventory.Request) (inventory.Report, error) {
		return inventory.Report{}, errors.New("timeout")
	}
	h.runHours(1)
	h.addOther("VolumeSnapshotContent", "snapcontent-"+string(h.nth(0).GetUID()), map[string]any{"status": map[string]any{"snapshotHandle": "snap-1"}})
	h.addPVC("restored").Spec.DataSource, h.pvcs["restored"].Status.Phase = &corev1.TypedLocalObjectReference{Kind: snapshotKind, Name: h.importHandle("snap-1")}, corev1.ClaimPending
	h.runHours(3)
	h.expect("data 4 01:00", "data 4 03:00", "data 4 04:00")
}

func TestSnapshotsOutliveTheirPVCAndTheirPolicy(t *testing.T) {
	for name, end := range map[string]func(*harness){
		"the PVC is deleted":    func(h *harness) { delete(h.pvcs, "data") },
		"the PVC opts out":      func(h *harness) { h.pvcs["data"].Annotations[v1alpha1.VolumePolicyAnnotation] = "none" },
		"the policy is deleted": func(h *harness) { h.policies = nil },
		"its field is removed":  func(h *harness) { h.policies[0].Spec.Snapshots = nil },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.runHours(2)
			h.onCreate = h.taken
			h.runHours(2)
			h.fail(h.nth(3), failedInEC2)
			end(h)
			h.run(400*day, 10*day)
			h.expect("data 4 01:00", "data 4 02:00", "data 4 03:00")
			h.expectMetric("zonal_snapshot_age_seconds", nil)
		})
	}
}

func TestNewPVCOrPolicyLeavesTheEarlierSnapshotsForAMonthAndTheLastForEver(t *testing.T) {
	for name, replace := range map[string]func(*harness){
		"PVC": func(h *harness) { h.addPVC("data") },
		"policy": func(h *harness) {
			h.addPolicy("other")
			h.pvcs["data"].Annotations[v1alpha1.VolumePolicyAnnotation] = "other"
		},
		"PVC, much later": func(h *harness) {
			h.now = h.now.Add(100 * day)
			h.addPVC("data")
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.runHours(2)
			replace(h)
			if h.run(29*day, day); h.nth(0) == nil || h.nth(1) == nil || len(h.objects) != 4 {
				t.Fatalf("after 29 days there are %v", h.objects)
			}
			if h.run(400*day, 2*day); h.nth(0) != nil || h.nth(1) == nil || len(h.objects) != 3 {
				t.Fatalf("in the end there are %v", h.objects)
			}
		})
	}
}

func TestSnapshotThatEC2BeganAfterThePVCWasReplacedIsNotTheOldOnesLast(t *testing.T) {
	h := newHarness(t)
	h.runHours(1)
	h.onCreate = func(*object) {}
	h.runHours(1)
	h.addPVC("data")
	h.ready(h.nth(1))
	h.onCreate = h.ready
	if h.run(60*day, 2*day); h.nth(0) == nil {
		t.Error("the last snapshot of the old data is gone")
	}
}

func TestSnapshotsOfAnEarlierPVCSayNothingOfTheNewOnesAge(t *testing.T) {
	h := newHarness(t)
	h.runHours(2)
	h.addPVC("data")
	h.onCreate = h.taken
	h.run(60*day, day)
	h.expectMetric("zonal_snapshot_age_seconds", map[string]float64{"db data hourly": (60 * day).Seconds()})
	if h.nth(0) == nil || h.nth(1) == nil {
		t.Error("they were deleted, although the new PVC has no ready snapshot")
	}
}

func TestGroupSnapshotStaysWhileAnyOfItsPVCsNeedsIt(t *testing.T) {
	h := newGroupHarness(t)
	h.runHours(2)
	delete(h.pvcs, "wal")
	h.runHours(5)
	h.expect("data 4 06:00", "data 4 07:00", "group 4 01:00", "group 4 02:00")
}

func TestPruneCountsWhatWasDeletedAndWhatFailed(t *testing.T) {
	expired := func(snapshots ...inventory.RecoverySnapshot) *inventory.Recovery {
		return &inventory.Recovery{Snapshots: snapshots}
	}
	for name, c := range map[string]struct {
		report           inventory.Report
		err              error
		pruned, failures map[string]float64
	}{
		"two, and a lock": {report: inventory.Report{Recovery: expired(inventory.RecoverySnapshot{}, inventory.RecoverySnapshot{}, inventory.RecoverySnapshot{Locked: true, PruneError: "locked"})}, pruned: map[string]float64{"": 2}},
		"a denial":        {report: inventory.Report{Recovery: expired(inventory.RecoverySnapshot{PruneError: "denied"})}, failures: map[string]float64{"": 1}},
		"a backend down":  {report: inventory.Report{Recovery: expired(), Backends: []inventory.Backend{{Error: "down"}}}, failures: map[string]float64{"": 1}},
		"an old driver":   {failures: map[string]float64{"": 1}},
		"no answer":       {err: errors.New("timeout"), failures: map[string]float64{"": 1}},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.controller.Inventory = func(_ context.Context, request inventory.Request) (inventory.Report, error) {
				if *request.Recovery.Prune != (inventory.Prune{}) {
					t.Errorf("got %+v", request.Recovery.Prune)
				}
				return c.report, c.err
			}
			h.controller.prune(t.Context())
			h.expectMetric("zonal_snapshot_pruned_total", c.pruned)
			h.expectMetric("zonal_snapshot_prune_failures_total", c.failures)
		})
	}
}
