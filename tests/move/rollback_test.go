//go:build move

package move

import (
	"cmp"
	"maps"
	"net/url"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// expectBackOnOldVolumes is for a pod that was stopped once.
func (w *world) expectBackOnOldVolumes(pod string) {
	w.t.Helper()
	w.expectRuns(pod, zoneA, zoneA)
	if runs := w.runs(pod); !maps.Equal(runs[0].volumes, runs[len(runs)-1].volumes) {
		w.t.Errorf("pod %s ran on %v", pod, runs)
	}
}

func TestCancelRollsBackFromEachStage(t *testing.T) {
	t.Parallel()
	for _, stage := range []move.Stage{move.Protected, move.Fenced, move.Snapshotted, move.Restored, move.Reserved} {
		t.Run(string(stage), func(t *testing.T) {
			w := newWorld(t)
			w.startStatefulSet(1)
			reached, release := w.holdAt(w.managerAPI, stage)
			w.startMove(statefulSet + toZoneB)
			reached()
			w.cancelMove()
			release()
			w.awaitPhase(v1alpha1.MoveCancelled)
			if stage == move.Protected {
				w.expectRuns("db-0", zoneA)
			} else {
				w.expectBackOnOldVolumes("db-0")
			}
			w.expectOnly(0)
		})
	}
}

func TestDeletingTheMoveRollsItBack(t *testing.T) {
	w := newWorld(t)
	w.startStatefulSet(1)
	reached, release := w.holdAt(w.managerAPI, move.Snapshotted)
	w.startMove(statefulSet + toZoneB)
	reached()
	testutil.NoError(t, w.Delete(w.ctx, get[v1alpha1.VolumeMove](w, moveName)))
	release()
	w.awaitMoveGone()
	w.expectBackOnOldVolumes("db-0")
	w.expectOnly(0)
}

func TestFailureWhileTheReplicaIsDownRollsItBack(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault func(url.Values) sim.Fault
		words string
	}{
		"no capacity":          {failing("CreateVolume", noCapacity()), "InsufficientVolumeCapacity"},
		"every snapshot fails": {failing("CreateSnapshot", sim.Fault{Kind: sim.Break}), "no snapshot of PVC"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.startStatefulSet(2)
			reached, release := w.holdAt(w.managerAPI, move.Fenced)
			w.startMove(statefulSet + toZoneB)
			reached()
			w.inject(c.fault)
			release()
			status := w.awaitPhase(v1alpha1.MoveFailed)
			if w.expectContains(status.Message, c.words); status.Replicas[0].Phase != v1alpha1.ReplicaRolledBack {
				t.Errorf("the status is %+v", status)
			}
			w.expectBackOnOldVolumes(status.Replicas[0].Name)
			w.expectRuns(status.Replicas[1].Name, zoneA)
			w.expectOnly(0)
		})
	}
}

func TestEditBeforeAFailureDoesNotStopTheReplicaASecondTime(t *testing.T) {
	w := newWorld(t)
	w.startDeployment()
	w.inject(func(request url.Values) sim.Fault {
		if volume, _ := w.ec2.Volume(request.Get("VolumeId")); request.Get("Action") == "CreateSnapshot" && volume.Attachment == nil {
			return sim.Fault{Kind: sim.Break}
		}
		return sim.Fault{}
	})
	reached, release := w.holdAt(w.managerAPI, move.Fenced)
	w.startMove(deployment + toZoneB)
	reached()
	w.editMove(func(spec *v1alpha1.VolumeMoveSpec) { spec.KeepOldVolumesFor = "1d" })
	release()
	w.awaitPhase(v1alpha1.MoveFailed)
	w.expectBackOnOldVolumes("web")
}

func TestEditDuringARollbackRetriesTheReplica(t *testing.T) {
	w := newWorld(t)
	w.startDeployment()
	w.inject(failing("CreateSnapshot", sim.Fault{Kind: sim.Break}))
	reached, release := w.holdAt(w.managerAPI, move.RollingBack)
	w.startMove(deployment + toZoneB)
	reached()
	w.inject(nil)
	w.editMove(func(spec *v1alpha1.VolumeMoveSpec) { spec.Zone = zoneC })
	release()
	w.awaitPhase(v1alpha1.MoveSucceeded)
	w.expectRuns("web", zoneA, zoneC)
	w.expectOnly(1)
}

func TestSnapshotThatStallsShowsItsPercentageAndIsRolledBackAtTheDeadline(t *testing.T) {
	w := newWorld(t)
	w.startDeployment()
	reached, release := w.holdAt(w.managerAPI, move.Fenced)
	w.startMove(deployment + toZoneB)
	reached()
	w.inject(failing("CreateSnapshot", sim.Fault{Kind: sim.Stall}))
	release()
	w.awaitStatus("EC2's percentage", func(s v1alpha1.VolumeMoveStatus) bool {
		return len(s.Replicas) > 0 && s.Replicas[0].Phase == v1alpha1.ReplicaMoving && *cmp.Or(s.Replicas[0].SnapshotPercent, new(int32)) == 99
	})
	w.editMove(func(spec *v1alpha1.VolumeMoveSpec) { spec.ProgressDeadlineSeconds = 2 })
	w.expectContains(w.awaitPhase(v1alpha1.MoveFailed).Message, "no progress")
	w.expectBackOnOldVolumes("web")
}

func TestPodThatCannotBeScheduledInTheNewZoneIsRolledBack(t *testing.T) {
	w := newWorld(t)
	w.startStatefulSet(1)
	reached, release := w.holdAt(w.managerAPI, move.Fenced)
	w.startMove(statefulSet + toZoneB)
	reached()
	edit(w, w.nodeIn(zoneB), func(n *corev1.Node) { n.Spec.Unschedulable = true })
	release()
	w.awaitStarting()
	w.editMove(func(spec *v1alpha1.VolumeMoveSpec) { spec.ProgressDeadlineSeconds = 2 })
	w.awaitPhase(v1alpha1.MoveFailed)
	w.expectBackOnOldVolumes("db-0")
	w.expectOnly(2)
}

// rebindByHand lifts the fence, as an administrator who finds the PVC Lost might.
func (w *world) rebindByHand(name string) {
	w.t.Helper()
	pvc := w.pvc(name)
	edit(w, pvc.Spec.VolumeName, func(pv *corev1.PersistentVolume) {
		pv.Spec.ClaimRef = &corev1.ObjectReference{Kind: "PersistentVolumeClaim", APIVersion: "v1", Namespace: w.namespace, Name: name, UID: pvc.UID}
		delete(pv.Labels, corev1.LabelTopologyZone)
	})
	edit(w, name, func(pvc *corev1.PersistentVolumeClaim) { pvc.Labels["touched"] = "yes" })
}

func TestWritesAfterThePVCWasReboundByHandAreNotLost(t *testing.T) {
	t.Parallel()
	for _, stage := range []move.Stage{move.Snapshotted, move.Restored, move.Reserved} {
		t.Run(string(stage), func(t *testing.T) {
			w := newWorld(t)
			w.startDeployment()
			reached, release := w.holdAt(w.managerAPI, stage)
			w.startMove(deployment + toZoneB)
			reached()
			w.rebindByHand("data")
			w.expectRuns("web", zoneA, zoneA)
			w.scaleDeployment(0)
			release()
			w.expectContains(w.awaitPhase(v1alpha1.MoveFailed).Message, "rebound")
			w.scaleDeployment(1)
			w.expectRuns("web", zoneA, zoneA, zoneA)
		})
	}
}

func TestPVCThatIsDeletedBeforeTheFenceIsNotBroughtBack(t *testing.T) {
	w := newWorld(t)
	w.startDeployment()
	old := w.pvOf("data").Name
	reached, release := w.holdAt(w.managerAPI, move.Protected)
	w.startMove(deployment + toZoneB)
	reached()
	w.scaleDeployment(0)
	testutil.NoError(t, w.Delete(w.ctx, w.pvc("data")))
	release()
	w.expectContains(w.awaitPhase(v1alpha1.MoveFailed).Message, "PVC data has been deleted")
	if pv := get[corev1.PersistentVolume](w, old); find[corev1.PersistentVolumeClaim](w, "data") != nil || pv.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain {
		t.Errorf("the PVC is back, or its PV is not retained: %+v", pv)
	}
}

func TestOldVolumeOutlastsTheDeletionOfItsPVInMidMove(t *testing.T) {
	w := newWorld(t)
	w.startDeployment()
	old := w.pvOf("data")
	reached, release := w.holdAt(w.managerAPI, move.Snapshotted)
	w.startMove(deployment + toZoneB)
	reached()
	testutil.NoError(t, w.Delete(w.ctx, old))
	release()
	w.awaitMessage("is being deleted")
	w.deleteMove()
	if _, found := w.ec2.Volume(volumeOf(old)); !found || len(w.snapshotsOfMoves()) == 0 {
		t.Errorf("the old volume exists: %t; the snapshots are %v", found, w.snapshotsOfMoves())
	}
}
