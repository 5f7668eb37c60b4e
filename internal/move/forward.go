package move

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Steps returns the steps of the move. The first two are all that can be done while the pods run, if it is to prepare.
func (m *Move) Steps() []Step {
	r := m.movers[0].record
	prepare := "Take a first snapshot while the volume may be in use, and try a restore of it"
	fence, snapshot := "Fence the old volume, so that no pod can start on it", "Take the snapshot"
	if m.Unattended {
		fence = "Evict the pod, and fence the old volume"
	}
	if r.FromSnapshot != nil {
		prepare, snapshot = "Find the latest snapshot", "Use the latest snapshot"
	}
	steps := []Step{{"Set the old volume to Retain, and record the move on it", m.Reached(Protected), m.protect}}
	if m.Prepare || m.Unattended {
		steps = append(steps, Step{prepare, m.Stopping(), m.prepare})
	}
	steps = append(steps,
		Step{fence, m.Reached(Fenced), m.fence},
		m.step(Snapshotted, snapshot, (*mover).takeLastSnapshot),
		m.step(Restored, "Restore it in "+r.To+", and compare the two volumes", (*mover).restore),
		m.step(Reserved, "Reserve the new volume for the PVC's name", (*mover).reserve),
		m.step(Bound, "Bind the PVC to the new volume", (*mover).handOver),
	)
	if m.Unattended {
		finishing := slices.ContainsFunc(m.Records(), func(r *Record) bool { return r.Reached == Finished })
		if slices.ContainsFunc(m.Records(), func(r *Record) bool { return r.Reached == Finished && r.KeepUntil == nil }) {
			m.KeepFor = nil // An earlier run has decided so for the group.
		}
		steps = append(steps, Step{"Wait until the pod is Ready", finishing, m.awaitReady})
	}
	return append(steps, m.step(Finished, "Remove the snapshots, and give the new volume its reclaim policy", (*mover).finish))
}

// step runs a function for each PVC that has not reached a stage, and records that it has.
func (m *Move) step(reaches Stage, title string, do func(*mover, context.Context) error) Step {
	return Step{title, m.Reached(reaches), func(ctx context.Context) error {
		return m.each(ctx, func(v *mover, ctx context.Context) error {
			if v.record.reached(reaches) {
				return nil
			}
			if err := do(v, ctx); err != nil {
				return err
			}
			return v.reach(ctx, reaches)
		})
	}}
}

func (v *mover) reach(ctx context.Context, stage Stage) error {
	v.record.Reached = stage
	return v.save(ctx, nil)
}

// CheckResumable fails for a move that must not go forward.
func (m *Move) CheckResumable() error {
	for _, v := range m.movers {
		switch r := v.record; {
		case r.Reached == RollingBack:
			return permanent("a rollback is under way: finish it with `%s`", v.commandLine("--rollback"))
		case r.stored != "" && !r.reached(Protected):
			return permanent("the move is at the stage %q, which this version does not know", r.Reached)
		case m.incomplete():
			return permanent("PVC %s moves together with others, whose move has no record: undo it with `%s`", v.name, v.commandLine("--rollback"))
		}
	}
	return nil
}

func (m *Move) protect(ctx context.Context) error {
	for _, v := range m.movers { // In turn, so that of two moves of the same PVCs one fails before it has written.
		r := v.record
		r.Reached = Protected
		if err := v.save(ctx, func(pv *corev1.PersistentVolume) error {
			if !v.hasClaimRef(pv, v.name) || pv.Status.Phase != corev1.VolumeBound || r.stored == "" && pv.Spec.PersistentVolumeReclaimPolicy != r.Policy {
				return errors.New("the PersistentVolume " + pv.Name + " has just changed: try again")
			}
			pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

func (v *mover) handOver(ctx context.Context) error {
	r := v.record
	// Somebody may have given the old volume back to the PVC, and written to it.
	if _, err := v.fencedVolume(ctx); err != nil {
		return err
	}
	if !r.Offered {
		if err := v.checkNewVolume(ctx); err != nil {
			return err
		}
		r.Offered = true
		if err := v.save(ctx, nil); err != nil {
			return err
		}
	}
	return v.bind(ctx, r.NewVolume, r.Volume)
}

func (v *mover) finish(ctx context.Context) error {
	r := v.record
	if err := v.checkNewVolume(ctx); err != nil {
		return err
	}
	if err := v.bind(ctx, r.NewVolume, r.Volume); err != nil {
		return err
	}
	if err := v.cleanUp(ctx); err != nil {
		return err
	}
	policy := r.Policy
	if class, err := v.storageClass(ctx, r.Class); err != nil {
		return err
	} else if class != nil && class.ReclaimPolicy != nil && *class.ReclaimPolicy == corev1.PersistentVolumeReclaimRetain {
		policy = corev1.PersistentVolumeReclaimRetain
	}
	if _, err := v.editVolume(ctx, r.NewVolume, func(pv *corev1.PersistentVolume) error { return v.setPolicy(ctx, pv, policy) }); err != nil {
		return err
	}
	// A volume that was replaced from an earlier snapshot holds the only copy of the later writes.
	if keep := v.move.KeepFor; keep != nil && r.FromSnapshot == nil {
		r.KeepUntil = new(metav1.NewTime(time.Now().Add(*keep)))
	}
	r.Reached = Finished
	return v.save(ctx, func(pv *corev1.PersistentVolume) error {
		if r.restoreZoneLabel(pv); r.isFenced(pv) && pv.Spec.ClaimRef.Name == r.fencePVC() { // Back in the PVC's namespace.
			v.setClaimRef(pv, r.sourcePVC(), r.releasedUID())
		}
		return nil
	})
}

// setPolicy waits if the PVC has been deleted since it was bound. The policy Delete would delete its volume at once.
func (v *mover) setPolicy(ctx context.Context, pv *corev1.PersistentVolume, policy corev1.PersistentVolumeReclaimPolicy) error {
	pvc, err := v.pvc(ctx, v.name)
	if err != nil {
		return err
	}
	if uidIfRequests(pvc, pv.Name) == "" || pvc.DeletionTimestamp != nil {
		return waitFor("PVC %s, which has just been deleted, to be created again", v.name)
	}
	pv.Spec.PersistentVolumeReclaimPolicy = policy
	return nil
}
