package move

import (
	"context"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/topology"
)

// Undoable returns the move that is under way for a PVC, or else the one that gave the PVC its volume, or nil.
func (e *Engine) Undoable(ctx context.Context, namespace, name string) (*Move, error) {
	all, err := e.records(ctx, namespace, Key)
	if err != nil {
		return nil, err
	}
	if m := e.resume(all, func(r *Record) bool { return r.UnderWay() && r.Claim.Name == name }); m != nil {
		return m, nil
	}
	pvc, err := ifFound(e.Kube.CoreV1().PersistentVolumeClaims(namespace).Get(ctx, name, metav1.GetOptions{}))
	own := slices.DeleteFunc(slices.Clone(all), func(r recorded) bool { return r.Claim.Name != name })
	return e.resume(all, func(r *Record) bool {
		return r.Reached == Finished && r.Claim.Name == name && (uidIfRequests(pvc, r.NewVolume) != "" || pvc == nil && len(own) == 1)
	}), err
}

// RollbackSteps returns the steps that put the PVCs back on their old volumes. CheckRollback comes first. Every new
// volume is withdrawn before any old one is given back, so that no pod can start on some of each.
func (m *Move) RollbackSteps() []Step {
	step := func(title string, do func(*mover, context.Context) error) Step {
		return Step{Title: title, Run: func(ctx context.Context) error { return m.each(ctx, do) }}
	}
	return []Step{
		step("Record the rollback on the old volume", (*mover).beginRollback),
		{Title: "Withdraw the new volume, if there is one", Run: m.withdrawNew},
		step("Bind the PVC to the old volume", (*mover).bindOld),
		step("Remove the snapshots, and give the old volume its reclaim policy", (*mover).finishRollback),
	}
}

// resumeForward ends a rollback because a pod has started before it could be evicted. No volume has been withdrawn then.
func (v *mover) resumeForward(ctx context.Context) error {
	if _, err := v.editVolume(ctx, v.record.NewVolume, func(pv *corev1.PersistentVolume) error {
		v.record.unlabelNew(pv)
		return nil
	}); err != nil {
		return err
	}
	return v.reach(ctx, Reserved)
}

func (r *Record) unlabelNew(pv *corev1.PersistentVolume) {
	if pv.Labels[topology.Zone] == movingZone {
		pv.Labels[topology.Zone] = r.To
	}
}

// withdrawNew first evicts a pod that is waiting to start on the new volumes, and may have mounted them. It would
// otherwise go on to serve from volumes that are no longer its own.
func (m *Move) withdrawNew(ctx context.Context) error {
	var offered atomic.Bool
	if err := m.each(ctx, func(v *mover, ctx context.Context) error {
		if !m.Unattended || !v.record.Offered {
			return nil
		}
		_, err := v.editVolume(ctx, v.record.NewVolume, func(pv *corev1.PersistentVolume) error {
			if v.hasClaimRef(pv, v.name) {
				offered.Store(true)
				metav1.SetMetaDataLabel(&pv.ObjectMeta, topology.Zone, movingZone)
			}
			return nil
		})
		return ignoreNotFound(err)
	}); err != nil {
		return err
	}
	if offered.Load() {
		if pods, err := m.users(ctx); err != nil {
			return err
		} else if len(pods) > 0 {
			return m.evictAll(ctx, pods)
		}
	}
	return m.each(ctx, (*mover).withdrawNew)
}

func (v *mover) beginRollback(ctx context.Context) error {
	r := v.record
	if r.Reached == RollingBack {
		return nil
	}
	pvc, err := v.pvc(ctx, v.name)
	if err != nil {
		return err
	}
	if r.NewVolume != "" && uidIfRequests(pvc, r.NewVolume) != "" {
		// Its spec may no longer fit the old volume, but the rest is newer than the record.
		now := reusableFields(pvc)
		r.Claim.Labels, r.Claim.Annotations = overlay(r.Claim.Labels, now.Labels), overlay(r.Claim.Annotations, now.Annotations)
	}
	if r.NewVolume != "" { // Between the next two steps, no volume is reserved for the PVC's name.
		if err := v.reservePlaceholders(ctx); err != nil {
			return err
		}
	}
	r.KeepUntil = nil
	return v.reach(ctx, RollingBack)
}

// withdrawNew ends the new volume's reservation for the PVC's name. The volume is kept if it may have been
// written to, or if the old volume is not known to be healthy.
func (v *mover) withdrawNew(ctx context.Context) error {
	r := v.record
	if r.NewVolume == "" {
		return nil
	}
	pv, err := v.editVolume(ctx, r.NewVolume, func(pv *corev1.PersistentVolume) error {
		if err := v.checkDiscardWrites(ctx, pv); err != nil || !v.hasClaimRef(pv, v.name) {
			return err
		}
		keep := v.handedOver(pv) || r.FromSnapshot == nil && v.checkOldVolume(ctx) != nil
		v.setClaimRef(pv, r.sourcePVC(), r.releasedUID())
		r.unlabelNew(pv)
		if !keep {
			pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimDelete
			return nil
		}
		pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
		return (&Record{ID: r.ID, From: r.To, To: r.From, Reached: Abandoned, Policy: r.Policy, Claim: r.Claim, NewVolume: r.Volume}).WriteTo(pv)
	})
	if err == nil && metav1.HasLabel(pv.ObjectMeta, Key) {
		v.move.warn("the new volume is kept as PersistentVolume %s, until `%s`", pv.Name, v.commandLine("--drop-old"))
	}
	return ignoreNotFound(err)
}

func (v *mover) bindOld(ctx context.Context) error {
	r := v.record
	if deleted, err := v.wasDeleted(ctx); err != nil || deleted {
		return err
	}
	pvc, err := v.pvc(ctx, v.name)
	if err != nil {
		return err
	}
	if err := v.save(ctx, func(pv *corev1.PersistentVolume) error {
		if pv.Spec.ClaimRef != nil && !v.hasClaimRef(pv, v.name) && !r.isFenced(pv) {
			return permanent("the old PersistentVolume %s has been given to another PVC", pv.Name)
		}
		r.restoreZoneLabel(pv)
		v.reserveFor(pv, pvc)
		return nil
	}); err != nil {
		return err
	}
	return v.bind(ctx, r.Volume, r.NewVolume)
}

// finishRollback removes every trace of the move.
func (v *mover) finishRollback(ctx context.Context) error {
	r := v.record
	if r.stored == "" {
		return nil
	}
	deleted, err := v.wasDeleted(ctx)
	if err == nil && !deleted {
		err = v.bind(ctx, r.Volume, r.NewVolume)
	}
	if err != nil {
		return err
	}
	if err := v.checkCopies(ctx); err != nil {
		return err
	}
	if err := v.cleanUp(ctx); err != nil {
		return err
	}
	_, err = v.editVolume(ctx, r.Volume, func(pv *corev1.PersistentVolume) error {
		if err := r.checkUnchanged(pv); err != nil {
			return err
		}
		delete(pv.Labels, Key)
		delete(pv.Labels, ownerKey)
		delete(pv.Annotations, Key)
		if r.restoreZoneLabel(pv); deleted {
			return nil
		}
		return v.setPolicy(ctx, pv, r.Policy)
	})
	if err == nil {
		r.stored = ""
	}
	return err
}
