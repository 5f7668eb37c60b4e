//go:build move

package move

import (
	"slices"
	"testing"
	"time"

	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/recovery"
	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// recordedPVCs returns the PVC that each snapshot of a volume records, and fails unless that is the PVC data.
func (w *world) recordedPVCs(volume string) (pvcs []recovery.PVC) {
	w.t.Helper()
	for _, s := range slices.DeleteFunc(w.ec2.Snapshots(), func(s sim.Snapshot) bool { return s.VolumeID != volume }) {
		var tags []cloud.Tag
		for _, tag := range s.Tags {
			tags = append(tags, cloud.Tag{Key: tag.Key, Value: tag.Value})
		}
		pvc := recovery.RecordOf(tags, cloud.VolumeID(volume)).PVC
		if pvc == nil || pvc.Namespace != w.namespace || pvc.Name != "data" {
			w.t.Fatalf("a snapshot of %s has the tags %v", volume, tags)
		}
		pvcs = append(pvcs, *pvc)
	}
	return pvcs
}

func TestFinalSnapshotsOfAMovedPVCAreInTheOrderOfItsData(t *testing.T) {
	w := newWorld(t)
	w.startDeploymentWith("{finalSnapshotRetention: 7d}")
	old := w.volumeOf("data").ID
	w.addClass(w.namespace+"-other", "parameters: {type: gp2}")
	reached, release := w.holdAt(w.managerAPI, move.Snapshotted)
	w.startMove(deployment + toZoneB + "storageClassName: $NS-other")
	reached()
	if pvcs := w.recordedPVCs(old); len(pvcs) != 2 {
		t.Errorf("the move's snapshots record %+v", pvcs)
	}
	stopped := time.Now()
	time.Sleep(time.Second) // The tags' times are in whole seconds.
	release()
	w.awaitPhase(v1alpha1.MoveSucceeded)
	w.expectOnly(1) // So the trial volume has left no snapshot.

	moved := w.volumeOf("data").ID
	w.plugin("move", "data", "--drop-old")
	w.scaleDeployment(0)
	testutil.NoError(t, w.Delete(w.ctx, w.pvc("data")))
	w.awaitTrue("the volumes to be deleted", func() bool { return len(w.pvs()) == 0 })
	before, after := w.recordedPVCs(old), w.recordedPVCs(moved)
	if len(before) != 1 || before[0].Released.IsZero() || before[0].Released.After(stopped) || before[0].StorageClass != w.namespace {
		t.Errorf("the old volume's pod had stopped by %s, and its snapshots record %+v", stopped, before)
	}
	if len(after) != 1 || !after[0].Released.After(stopped) || after[0].StorageClass != w.namespace+"-other" {
		t.Errorf("the new volume's snapshots record %+v", after)
	}
}

func TestVolumesOfAMoveThatIsRolledBackTakeNoFinalSnapshot(t *testing.T) {
	w := newWorld(t)
	w.startDeploymentWith("{finalSnapshotRetention: 7d}")
	w.scaleDeployment(0)
	for _, stage := range []move.Stage{move.Restored, move.Reserved} {
		reached, release := w.holdAt(w.pluginAPI, stage)
		w.pluginFails("dropped", "move", "data", "--to-zone", zoneB)
		reached()
		release()
		w.plugin("move", "data", "--rollback")
		w.expectOnly(0)
	}
	w.plugin("move", "data", "--to-zone", zoneB)
	if tag := w.volumeOf("data").Tag(recovery.FinalSnapshotTag); tag != "7d" {
		t.Errorf("the new volume has the retention %q", tag)
	}
	w.plugin("move", "data", "--rollback", "--discard-writes")
	w.plugin("move", "data", "--drop-old")
	w.expectOnly(0)
}
