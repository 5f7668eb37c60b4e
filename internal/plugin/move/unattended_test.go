package move

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/zonal-csi/zonal/internal/inventory"
	engine "github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/testutil"
)

// unattended edits the move's record, and resumes it as the manager would.
func (c *cluster) unattended(e *engine.Engine, edit func(*engine.Record)) *engine.Move {
	volumes := c.kube.CoreV1().PersistentVolumes()
	pv := testutil.Must(volumes.Get(c.Context(), "old", metav1.GetOptions{}))
	record := testutil.Must(engine.RecordOf(pv))
	edit(record)
	testutil.NoError(c, record.WriteTo(pv))
	testutil.Must(volumes.Update(c.Context(), pv, metav1.UpdateOptions{}))
	m := testutil.Must(e.Resume(c.Context(), "db", "data"))
	m.Unattended = true
	return m
}

func (c *cluster) runAll(steps []engine.Step) {
	c.Helper()
	var err error
	for range 10 {
		if _, err = engine.Run(c.Context(), steps); engine.AsWaiting(err) == nil {
			break
		}
	}
	testutil.NoError(c, err)
}

func TestRollbackKeepsTheMovesOwnSnapshotOfAVolumeThatHasFailedSince(t *testing.T) {
	const first = "zonal-move-abc-first"
	c := newCluster(t, engine.Snapshotted)
	snapshot := &unstructured.Unstructured{Object: map[string]any{"status": map[string]any{"readyToUse": true}}}
	snapshot.SetGroupVersionKind(snapshotResource("").GroupVersion().WithKind("VolumeSnapshot"))
	snapshot.SetName(first)
	snapshot.SetLabels(map[string]string{engine.Key: "abc"})
	testutil.Must(c.snapshots().Create(t.Context(), snapshot, metav1.CreateOptions{}))
	c.ec2["old"] = failed()

	m := c.unattended(c.runner(options{}).engine, func(r *engine.Record) { r.FromSnapshot = &engine.EarlierSnapshot{Handle: "snap-first"} })
	testutil.NoError(t, m.CheckRollback(t.Context()))
	c.runAll(m.RollbackSteps())
	c.expectBoundTo("old")
	if _, err := c.snapshots().Get(t.Context(), first, metav1.GetOptions{}); err != nil {
		t.Errorf("the only good copy is gone: %v", err)
	}
}

func TestOnlyAFailedVolumeAndNotAFailedReadSwitchesToAnEarlierSnapshot(t *testing.T) {
	for switches, volume := range map[bool]inventory.Volume{true: failed(), false: {Health: inventory.Unknown, Problem: "RequestLimitExceeded"}} {
		c := newCluster(t, engine.Snapshotted)
		e := c.runner(options{}).engine
		e.Inventory = func(context.Context, inventory.Request) (inventory.Report, error) {
			return inventory.Report{Volumes: []inventory.Volume{volume}, Snapshots: []inventory.Snapshot{{Handle: "snap-first", Source: "vol-old", Ready: true}}}, nil
		}
		m := c.unattended(e, func(r *engine.Record) { r.Reached, r.ZoneLabel = engine.Protected, new("") })
		testutil.NoError(t, m.Retarget(t.Context(), engine.Request{Zone: "b", Unattended: true, FromLatestSnapshot: true}))
		if got := m.Records()[0].FromSnapshot; (got != nil) != switches {
			t.Errorf("for %+v the move starts from %+v", volume, got)
		}
	}
}

func TestPVCThatAsksForLessDoesNotGetTheNewVolume(t *testing.T) {
	size := func(text string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(text)}
	}
	for _, asksFor := range []string{"", "new"} {
		c := newCluster(t, engine.Reserved)
		testutil.NoError(t, c.kube.CoreV1().PersistentVolumeClaims("db").Delete(t.Context(), "data", metav1.DeleteOptions{}))
		m := c.unattended(c.runner(options{}).engine, func(r *engine.Record) { r.Claim.UID, r.Claim.Spec.Resources.Requests = "original", size("100Gi") })
		testutil.NoError(t, c.kube.Tracker().Update(corev1.SchemeGroupVersion.WithResource("persistentvolumes"), releasedFor("new", "data"), ""))
		small := newPVC("data", asksFor)
		small.Spec.Resources.Requests = size("1Gi")
		c.add(small)

		c.runAll(m.Steps())
		c.expectBoundTo("new")
		if got := testutil.Must(c.pvc()).Spec.Resources.Requests.Storage().String(); got != "100Gi" {
			t.Errorf("the PVC asks for %s", got)
		}
	}
}

// releasedFor is a volume as the manager reserves it.
func releasedFor(name, pvc string) *corev1.PersistentVolume {
	pv := newVolume(name, pvc, corev1.PersistentVolumeReclaimRetain)
	pv.Spec.ClaimRef.UID = "abc"
	return pv
}
