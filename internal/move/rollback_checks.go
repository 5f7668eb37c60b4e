package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// CheckRollback fails if a rollback could lose data. If the error is permanent, the move can only go forward.
func (m *Move) CheckRollback(ctx context.Context) (err error) {
	m.undoing = true
	defer func() { m.undoing = err == nil }()
	if m.incomplete() && !m.RollingBack() && m.Reached(Bound) {
		return permanent("PVC %s moved together with another whose old volume has been deleted, so its own old volume is no longer of the same time", m.movers[0].name)
	}
	err = m.each(ctx, (*mover).checkRollback)
	if errors.Is(err, errWritten) && m.Unattended && m.RollingBack() {
		return cmp.Or(m.each(ctx, (*mover).resumeForward), err)
	}
	return err
}

func (v *mover) checkRollback(ctx context.Context) error {
	r := v.record
	if _, err := v.oldVolume(ctx); err != nil || r.NewVolume == "" && r.Reached != Snapshotted {
		return err
	}
	if r.FromSnapshot != nil { // The old volume is known to be out of reach, and the snapshot is kept.
		return v.checkWithdrawal(ctx)
	}
	// No copy may be deleted if the old volume has failed. If its health is only unknown, the rollback
	// can restore the workload, since the steps that delete check again.
	switch err := v.checkOldVolume(ctx); {
	case errors.Is(err, errImpaired) && r.UnderWay() && r.Reached != RollingBack:
		return permanent("the old %w, so nothing is rolled back. Finish the move with `%s`", err, v.commandLine(r.Destination()))
	case errors.Is(err, errImpaired):
		return permanent("the old %w, so nothing is rolled back", err)
	case r.NewVolume == "":
		return nil
	case errors.Is(err, errMissing):
		return permanent("%w. Nothing is rolled back", err)
	case err != nil && !errors.Is(err, errUnchecked):
		return err
	}
	return v.checkWithdrawal(ctx)
}

// checkWithdrawal fails unless the new volume can be taken from the PVC.
func (v *mover) checkWithdrawal(ctx context.Context) error {
	r := v.record
	pvc, err := v.pvc(ctx, v.name)
	if err != nil || r.NewVolume == "" {
		return err
	}
	if r.Reached == Finished && pvc != nil && pvc.Spec.VolumeName != r.NewVolume {
		return permanent("PVC %s has been given another volume since this move", v.name)
	}
	pv, err := v.volume(ctx, r.NewVolume)
	if err != nil || !v.handedOver(pv) {
		return ignoreNotFound(err)
	}
	if err := v.checkDiscardWrites(ctx, pv); err != nil || v.move.Unattended || v.move.DryRun {
		return err
	}
	pods, err := v.move.users(ctx)
	if err != nil || uidIfRequests(pvc, r.Volume) != "" {
		return err
	}
	return v.move.awaitStopped(ctx, pods)
}

// handedOver is true of a new volume that a PVC may have been bound to.
func (v *mover) handedOver(pv *corev1.PersistentVolume) bool {
	return v.hasClaimRef(pv, v.name) && (v.record.Offered || !slices.Contains([]types.UID{"", v.record.releasedUID()}, pv.Spec.ClaimRef.UID))
}

var errWritten = errors.New("the old volume lacks anything written since")

func (v *mover) checkDiscardWrites(ctx context.Context, pv *corev1.PersistentVolume) error {
	if !v.handedOver(pv) || v.move.DiscardWrites {
		return nil
	}
	if !v.move.Unattended {
		return permanent("PVC %s has been bound to its new volume, and %w: add --discard-writes to go back to it, or keep the writes by moving the PVC to %s",
			v.name, errWritten, v.record.From)
	}
	if written, err := v.mayBeWritten(ctx); err != nil || !written {
		return err
	}
	return permanent("a pod may have run on the new volume of PVC %s, and %w. To go back anyway, stop the pod and run `%s`",
		v.name, errWritten, v.commandLine("--rollback --discard-writes"))
}

// checkCopies keeps the move's copies of the data unless the old volume is known to be healthy.
func (v *mover) checkCopies(ctx context.Context) error {
	r := v.record
	t, err := v.temporaries(ctx, r.ID, r.workNamespace())
	if err != nil {
		return err
	}
	copies, snapshots := r.copies(t)
	if len(copies) == 0 {
		return nil
	}
	health := v.checkOldVolume(ctx)
	if health == nil {
		return nil
	}
	lasting := errors.Is(health, errImpaired) || errors.Is(health, errMissing) || errors.Is(health, errUnchecked) || r.FromSnapshot != nil
	if !v.move.Unattended || !lasting {
		return fmt.Errorf("PVC %s is on its old volume, but the move's copies of the data are kept: %w. Run the command again once EC2 shows it healthy, "+
			"or after deleting the copies with: kubectl -n %s delete %s", v.name, health, r.workNamespace(), strings.Join(copies, " "))
	}
	// The rollback has to end, so that another move can start from these snapshots.
	for _, name := range snapshots {
		patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:null}}}`, Key)
		if _, err := v.snapshots().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return err
		}
		v.move.warn("VolumeSnapshot %s/%s is kept until it is deleted by hand, since %v", r.workNamespace(), name, health)
	}
	return nil
}

// copies returns the KIND/NAME of each object that may hold the data, and the names of the snapshots among them.
func (r *Record) copies(t temporaries) (copies, snapshots []string) {
	for _, pvc := range t.pvcs {
		if pvc.Name == r.targetPVC() && pvc.DeletionTimestamp == nil && r.FromSnapshot == nil {
			copies = append(copies, "pvc/"+pvc.Name)
		}
	}
	for _, s := range t.snapshots {
		// An earlier snapshot is retained without its VolumeSnapshot, but may be one of the move's own first ones.
		if last := s.GetName() == r.lastSnapshot(); last && r.FromSnapshot == nil && s.GetDeletionTimestamp() == nil || !last && isReadyToUse(&s) {
			copies, snapshots = append(copies, "volumesnapshot/"+s.GetName()), append(snapshots, s.GetName())
		}
	}
	return copies, snapshots
}
