package schedule

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	storagehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

func TestEachRunGivesOneSnapshotAndNothingElseIsWritten(t *testing.T) {
	h := newHarness(t)
	h.run(20*time.Minute, 10*time.Minute)
	h.expect()
	h.expectMetric("zonal_snapshot_age_seconds", map[string]float64{"db data hourly": 20 * 60})
	h.expectMetric("zonal_snapshot_allowed_age_seconds", nil)

	h.run(2*time.Hour+20*time.Minute, 10*time.Minute)
	h.expect("data 4 02:00", "data 4 03:00")
	h.expectCondition("False AsExpected")
	h.expectMetric("zonal_snapshot_age_seconds", map[string]float64{"db data hourly": 10 * 60})
	h.expectMetric("zonal_snapshot_allowed_age_seconds", map[string]float64{"hourly": 70 * 60})
	h.expectMetric("zonal_snapshot_created_total", map[string]float64{"hourly": 3})
	h.expectMetric("zonal_snapshot_deleted_total", map[string]float64{"hourly": 1})
	if status := h.policies[0].Status.Snapshots; status.PVCs != 1 || status.NextScheduleTime.UTC().Hour() != 4 {
		t.Errorf("the status is %+v", status)
	}
	if o := h.nth(2); len(o.GetOwnerReferences()) > 0 || field(o, "spec", "volumeSnapshotClassName") != "zonal" {
		t.Errorf("got %v", o)
	}

	before := h.writes
	h.restart()
	if h.run(40*time.Minute, time.Minute); h.writes != before {
		t.Errorf("there were %d writes between two runs", h.writes-before)
	}
	h.expectEvents()
}

// Stored snapshots are recognised by their name and record, so neither may change.
func TestNameAndRecordAreStable(t *testing.T) {
	h := newHarness(t)
	h.runHours(1)
	const want = `{"policy":"hourly","pvcs":[{"name":"data","uid":"pvc-1"}],"run":"2027-01-04T01:00:00Z","class":"zonal","uid":"uid-2"}`
	if o := h.nth(0); o.GetName() != "data-20270104-010000-99c9527663" || o.GetAnnotations()[recordAnnotation] != want {
		t.Errorf("got %v", o)
	}
	long := strings.Repeat("a", 35) + "." + strings.Repeat("b", 26) + "-" + strings.Repeat("c", 190)
	r := record{Policy: long, PVCs: []pvcRef{{Name: long}}}
	if problems := slices.Concat(validation.IsDNS1123Label(r.name(namespace)), validation.IsValidLabelValue(r.labels()[policyLabel])); len(problems) > 0 {
		t.Error(problems)
	}
}

func TestStaleCacheAndKillMakeNoDuplicate(t *testing.T) {
	h := newHarness(t)
	h.settle()
	h.now = h.now.Add(30 * time.Minute)
	stale := h.cache()
	h.passOver(stale)
	h.intercept = func(verb, _ string) error { return errors.New("it is sent again: " + verb) }
	h.passOver(stale)
	h.expectMetric("zonal_snapshot_failures_total", nil)

	h.intercept = func(string, string) error { return nil }
	h.restart()
	h.now = h.now.Add(time.Minute)
	h.passOver(stale)
	h.expect("data 4 01:00")
	h.expectMetric("zonal_snapshot_failures_total", nil)
}

func TestMissedRunsGiveOneSnapshot(t *testing.T) {
	h := newHarness(t)
	h.runHours(1)
	h.now = h.now.Add(3 * day)
	h.restart()
	h.run(20*time.Minute, time.Minute)
	h.expect("data 4 01:00", "data 7 01:31")
}

func TestPVCThatIsGivenAnotherPolicyIsTakenAtOnce(t *testing.T) {
	for _, schedule := range []string{"@hourly", "@daily"} {
		t.Run(schedule, func(t *testing.T) {
			h := newHarness(t)
			h.addPolicy("other")
			h.policies[1].Spec.Snapshots.Schedule = schedule
			h.runHours(26)
			h.pvcs["data"].Annotations[v1alpha1.VolumePolicyAnnotation] = "other"
			h.run(time.Minute, time.Minute)
			h.expect("data 5 01:00", "data 5 02:00", "data 5 02:31")
		})
	}
}

func TestWhichPVCsAreTaken(t *testing.T) {
	h := newHarness(t)
	h.addPVC("block").Spec.VolumeMode = new(corev1.PersistentVolumeBlock)
	h.addPVC("opted-out").Annotations[v1alpha1.VolumePolicyAnnotation] = "none"
	h.addPVC("mistyped").Annotations[v1alpha1.VolumePolicyAnnotation] = "huorly"
	h.addPVC("pending").Status.Phase = corev1.ClaimPending
	h.addPVC("deleted").DeletionTimestamp = &metav1.Time{}
	h.addPVC("of-a-move").Labels[move.Key] = "1"
	h.addPVC("ephemeral").OwnerReferences = []metav1.OwnerReference{{Kind: "Pod", Controller: new(true)}}
	h.addPVC("ephemeral-by-choice").OwnerReferences = h.pvcs["ephemeral"].OwnerReferences
	h.pvcs["ephemeral-by-choice"].Annotations[v1alpha1.VolumePolicyAnnotation] = " Hourly"
	for name, source := range map[string]corev1.PersistentVolumeSource{
		"static":  {CSI: &corev1.CSIPersistentVolumeSource{Driver: driverName}},
		"efs":     {CSI: &corev1.CSIPersistentVolumeSource{Driver: "efs.csi.aws.com"}},
		"in-tree": {AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{}},
	} {
		delete(h.addPVC(name).Annotations, storagehelpers.AnnStorageProvisioner)
		testutil.NoError(t, h.kube.Tracker().Add(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pv-" + name}, Spec: corev1.PersistentVolumeSpec{PersistentVolumeSource: source}}))
	}
	h.runHours(1)
	h.expect("block 4 01:00", "data 4 01:00", "ephemeral-by-choice 4 01:00", "static 4 01:00")
	h.expectMetric("zonal_snapshot_problem_pvcs", map[string]float64{"huorly PolicyNotFound": 1, "hourly InTreeVolume": 1})
	h.expectCondition("True InTreeVolume: 1 of 5 PVCs have a problem. db/in-tree: ")
	if reads := len(h.kube.Actions()); reads != 3 {
		t.Errorf("three PVs took %d requests", reads)
	}
}

func TestFailedSnapshotIsRetriedWithBackoffAndDeleted(t *testing.T) {
	h := newHarness(t)
	h.spec().Schedule = "0 1 * * *"
	h.onCreate = func(o *object) { h.taken(o); h.fail(o, failedInEC2) }
	h.run(4*time.Hour, time.Minute)
	h.expect("data 4 04:03") // After 1, 2, 4, 8, 16, 32, 60 and 60 minutes.
	h.expectCondition("True SnapshotFailed: 1 of 1 PVCs have a problem. db/data: VolumeSnapshot data-20270104-010000-")
	h.expectEvents("Warning SnapshotFailed")
	h.expectMetric("zonal_snapshot_failures_total", map[string]float64{"hourly SnapshotFailed": 9})
	h.expectMetric("zonal_snapshot_age_seconds", map[string]float64{"db data hourly": 4 * 3600})

	h.onCreate = h.ready
	h.restart()
	h.run(3*time.Hour, time.Minute)
	h.expect("data 4 05:03")
	h.expectCondition("False")
}

func TestSnapshotOfAMistypedClassIsReplacedOnceThePolicyIsCorrected(t *testing.T) {
	h := newHarness(t)
	h.spec().Schedule, h.onCreate = "0 1 * * *", func(o *object) { h.fail(o, noClass) }
	h.runHours(2)
	h.expect("data 4 01:00")
	h.expectCondition("True SnapshotError")
	h.spec().VolumeSnapshotClassName, h.onCreate = "corrected", h.ready
	h.settle()
	h.expect("data 4 02:30")
}

func TestFailingCopyIsReportedSteadilyAndItsSnapshotIsKept(t *testing.T) {
	h := newHarness(t)
	h.spec().Schedule, h.onCreate = "0 1 * * *", h.taken
	h.runHours(1)
	h.fail(h.nth(0), copyError)
	h.settle()
	before := h.writes
	for range 10 {
		h.taken(h.nth(0))
		h.runHours(1)
		h.fail(h.nth(0), copyError)
		h.runHours(1)
	}
	if h.expect("data 4 01:00"); h.writes != before {
		t.Errorf("there were %d writes", h.writes-before)
	}
	h.expectEvents("Warning SnapshotError")
	h.expectMetric("zonal_snapshot_failures_total", map[string]float64{"hourly SnapshotError": 1})
	h.ready(h.nth(0))
	h.settle()
	h.expectCondition("False")
}

func TestPendingSnapshotsNeitherPileUpNorStopTheSchedule(t *testing.T) {
	h := newHarness(t)
	h.runHours(1)
	h.onCreate = h.taken
	h.runHours(8)
	h.expect("data 4 01:00", "data 4 02:00", "data 4 03:00", "data 4 04:00")
	h.expectCondition("True SnapshotsPending")
	h.runHours(13)
	h.expect("data 4 01:00", "data 4 02:00", "data 4 16:00", "data 4 22:00")

	// Those that EC2 has not begun do not replace the newest that it has.
	h.onCreate = func(*object) {}
	h.runHours(18)
	h.expect("data 4 01:00", "data 4 02:00", "data 4 22:00", "data 5 10:00", "data 5 16:00")

	h.onCreate = h.ready
	h.ready(h.nth(len(h.created) - 1))
	h.runHours(1)
	h.expect("data 5 16:00", "data 5 17:00")
	h.expectCondition("False")
}

func TestRefusedRequestsAreReportedAndRepeatedOnceAMinute(t *testing.T) {
	for verb, reason := range map[string]string{"create": "SnapshotNotCreated", "delete": "RetentionFailed"} {
		h := newHarness(t)
		h.run(2*time.Hour+20*time.Minute, 10*time.Minute)
		h.intercept = func(sent, _ string) error { return map[string]error{verb: errors.New("the webhook is down")}[sent] }
		h.run(15*time.Minute, 10*time.Second)
		h.expectMetric("zonal_snapshot_failures_total", map[string]float64{"hourly " + reason: 6})
		h.expectCondition("True " + reason)
		h.expectEvents("Warning " + reason)
		h.intercept = func(string, string) error { return nil }
		h.run(time.Minute, time.Minute)
		h.expect("data 4 02:00", map[string]string{"create": "data 4 03:06", "delete": "data 4 03:00"}[verb])
		h.expectCondition("False")
	}
}

func newGroupHarness(t *testing.T) *harness {
	h := newHarness(t)
	h.spec().VolumeGroupSnapshotClassName = "groups"
	h.addPVC("wal")
	h.addPod("postgres", "a", "wal", "data")
	return h
}

// selected returns the PVCs that the snapshot controller would take for a group snapshot.
func (h *harness) selected(group *object) string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(h.pvcs)), func(name string) bool {
		return h.pvcs[name].Labels[groupLabel] != field(group, "spec", "source", "selector", "matchLabels", groupLabel)
	})
	return strings.Join(names, " ")
}

func TestPVCsOfAPodAreTakenTogether(t *testing.T) {
	h := newGroupHarness(t)
	h.addPolicy("other")
	h.addPVC("logs")
	h.addPVC("alone")
	h.addPVC("other").Annotations[v1alpha1.VolumePolicyAnnotation] = "other"
	h.addPod("shipper", "a", "wal", "logs", "other")
	h.addPod("web", "b", "alone", "data")
	var groups []string
	h.onCreate = func(o *object) {
		if h.ready(o); o.GetKind() == groupKind && field(o, "spec", "volumeGroupSnapshotClassName") == "groups" {
			groups = append(groups, h.selected(o))
		}
	}
	h.runHours(2)
	h.addPVC("clone").Labels, h.pvcs["clone"].Status.Phase = maps.Clone(h.pvcs["data"].Labels), corev1.ClaimPending
	h.runHours(1)
	h.expect("alone 4 02:00", "alone 4 03:00", "group 4 02:00", "group 4 03:00", "other 4 02:00", "other 4 03:00")
	if want := slices.Repeat([]string{"data logs wal"}, 3); !slices.Equal(groups, want) {
		t.Errorf("the groups were %q", groups)
	}
	h.expectEvents()
}

func TestPVCsWithNoRunningPodAreTakenSinglyAndSaySo(t *testing.T) {
	h := newGroupHarness(t)
	h.runHours(1)
	h.deletePod("postgres")
	h.restart()
	h.settle()
	h.expect("group 4 01:00")
	h.runHours(1)
	h.expect("data 4 02:00", "group 4 01:00", "wal 4 02:00")
	h.runHours(1)
	h.expect("data 4 02:00", "data 4 03:00", "wal 4 02:00", "wal 4 03:00")
	h.expectEvents("Normal SnapshotNotGrouped", "Normal SnapshotNotGrouped")
	if status := h.policies[0].Status.Snapshots; status.UngroupedPVCs != 2 {
		t.Errorf("the status is %+v", status)
	}
}

func TestGroupWhosePodStopsBeforeItIsTakenIsRetriedSingly(t *testing.T) {
	h := newGroupHarness(t)
	h.onCreate = func(o *object) {
		h.fail(o, "rpc error: code = FailedPrecondition desc = the volumes are not on one instance")
	}
	h.run(30*time.Minute, 30*time.Minute)
	h.deletePod("postgres")
	h.onCreate = h.ready
	h.run(time.Minute, time.Minute)
	h.expect("data 4 01:01", "wal 4 01:01")
}

func TestWithoutTheGroupCRDsEachPVCIsTakenSingly(t *testing.T) {
	h := newGroupHarness(t)
	h.groupAPI = schema.GroupVersion{}
	h.runHours(1)
	h.expect("data 4 01:00", "wal 4 01:00")
	h.expectCondition("True GroupSnapshotsUnavailable")
}
