package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// kept is the volumes that a PVC's moves have kept.
type kept struct {
	*mover
	pvc *corev1.PersistentVolumeClaim
	// superseded are those of the records that lead to the PVC's volume, oldest first.
	records, superseded []*Record
	assumeMounted       bool
}

func (e *Engine) kept(ctx context.Context, namespace, name string) (*kept, error) {
	all, err := e.records(ctx, namespace, Key)
	if err != nil {
		return nil, err
	}
	m := &Move{engine: e, namespace: namespace}
	k := &kept{mover: &mover{Engine: e, move: m, namespace: namespace, name: name}}
	m.movers = []*mover{k.mover}
	for _, r := range all {
		if r.UnderWay() && (r.Claim.Name == name || slices.ContainsFunc(r.Group, func(member Member) bool { return member.PVC == name })) {
			return nil, fmt.Errorf("the move of PVC %s to %s is under way: finish it or roll it back first", r.Claim.Name, r.To)
		} else if r.Claim.Name == name {
			k.records = append(k.records, r.Record)
		}
	}
	if k.pvc, err = k.mover.pvc(ctx, name); k.pvc != nil && k.pvc.Status.Phase == corev1.ClaimBound && k.pvc.DeletionTimestamp == nil {
		k.superseded = predecessors(k.records, k.pvc.Spec.VolumeName)
	}
	return k, err
}

func (k *kept) unprovenError(r *Record) error {
	return fmt.Errorf("PVC %s is not bound to the volume that PersistentVolume %s was moved to, so that PersistentVolume may hold the only copy. "+
		"To delete it anyway, set its reclaim policy to Delete", k.name, r.Volume)
}

// DropSteps returns a step for each volume that the PVC's moves have kept and that can be deleted. If there is also
// one that cannot, it returns an error with the steps.
func (e *Engine) DropSteps(ctx context.Context, namespace, name string, assumeMounted bool) (steps []Step, err error) {
	k, err := e.kept(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	if k.assumeMounted = assumeMounted; len(k.superseded) > 0 {
		if err := k.checkSuccessor(ctx); err != nil {
			return nil, err
		}
	}
	for _, r := range k.superseded {
		steps = append(steps, Step{
			Title: fmt.Sprintf("Delete PersistentVolume %s and its volume in %s", r.Volume, r.From),
			Run:   func(ctx context.Context) error { return k.drop(ctx, r) },
		})
	}
	if i := slices.IndexFunc(k.records, func(r *Record) bool { return !slices.Contains(k.superseded, r) }); i >= 0 {
		err = k.unprovenError(k.records[i])
	}
	return steps, err
}

// DropExpired deletes a kept volume if its time has passed, and the PVC's volume can take its place.
func (e *Engine) DropExpired(ctx context.Context, r *Record) error {
	k, err := e.kept(ctx, r.Claim.Namespace, r.Claim.Name)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(k.records, func(current *Record) bool { return current.Volume == r.Volume })
	if i < 0 || k.records[i].KeepUntil == nil || k.records[i].KeepUntil.After(time.Now()) {
		return nil
	}
	if r = k.records[i]; !slices.Contains(k.superseded, r) {
		return k.unprovenError(r)
	}
	return k.drop(ctx, r)
}

// checkSuccessor proves that the PVC's volume can take the place of those that are to be deleted.
func (k *kept) checkSuccessor(ctx context.Context) error {
	pvc := k.pvc
	now, err := k.mover.pvc(ctx, k.name)
	if err != nil {
		return err
	}
	live, err := ifFound(k.volume(ctx, pvc.Spec.VolumeName))
	if err != nil {
		return err
	}
	if live == nil || now == nil || now.UID != pvc.UID || now.DeletionTimestamp != nil || live.DeletionTimestamp != nil || !k.hasClaimRef(live, k.name) {
		return fmt.Errorf("PVC %s or its PersistentVolume %s has been deleted or rebound, so the old volume may be the only copy, and is kept", k.name, pvc.Spec.VolumeName)
	}
	if err := k.checkHealth(ctx, live); err != nil {
		return fmt.Errorf("%w, so the old volume is kept. %s", err, k.adviceOnSuccessor(err, k.superseded[len(k.superseded)-1]))
	}
	// After a rollback the PVC is on its original volume, and not on a copy that no pod has mounted yet.
	isCopy := slices.ContainsFunc(k.superseded, func(r *Record) bool { return r.Reached == Finished })
	if seen := slices.ContainsFunc(k.superseded, func(r *Record) bool { return r.Mounted && r.NewVolume == live.Name }); !isCopy || seen || k.assumeMounted {
		return nil
	}
	if pods, err := k.move.users(ctx); err != nil || anyHasRunOn(pods, pvc) {
		return err
	}
	return fmt.Errorf("no pod shows that PersistentVolume %s has been mounted, so the old volume is kept. Start a pod that mounts PVC %s, and run the command again. "+
		"If a pod ran after the move and has been deleted, and you have seen the data, add --assume-mounted", pvc.Spec.VolumeName, pvc.Name)
}

func (v *mover) adviceOnSuccessor(health error, last *Record) string {
	switch {
	case errors.Is(health, errDegraded):
		return "That is usual while a restored volume initializes: run the command again later"
	case errors.Is(health, errUnchecked):
		return "The controller needs ec2:DescribeVolumeStatus: run the command again once it can call that"
	case !errors.Is(health, errImpaired) && !errors.Is(health, errMissing): // The volume may be healthy, and hold writes.
		return "Run the command again once the controller can read the volume from EC2"
	case last.Reached == Finished:
		return fmt.Sprintf("Run the command again once EC2 shows it healthy, or go back to the old volume with `%s`", v.commandLine("--rollback --discard-writes"))
	}
	return "Run the command again once EC2 shows it healthy"
}

// predecessors lists the records that lead to a volume. A PVC's name proves nothing, since a
// StatefulSet may have recreated the PVC with an empty volume. The oldest come first, so that an interrupted drop
// leaves the chain whole.
func predecessors(records []*Record, volume string) (found []*Record) {
	for _, r := range records {
		if r.NewVolume == volume {
			others := slices.DeleteFunc(slices.Clone(records), func(other *Record) bool { return other == r })
			found = append(append(found, predecessors(others, r.Volume)...), r)
		}
	}
	return found
}

// drop has the driver delete a volume, and waits for that.
func (k *kept) drop(ctx context.Context, r *Record) error {
	if _, err := k.editVolume(ctx, r.Volume, func(pv *corev1.PersistentVolume) error {
		if !r.isFenced(pv) {
			return fmt.Errorf("the old PersistentVolume %s has been rebound, and is left alone", pv.Name)
		}
		// Check again, since a prompt or the previous deletion can take any length of time.
		if pv.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
			if err := k.checkSuccessor(ctx); err != nil {
				return err
			}
		}
		pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimDelete
		// The provisioner deletes an in-tree PV only if that names it.
		metav1.SetMetaDataAnnotation(&pv.ObjectMeta, provisionedByKey, k.Driver)
		return r.checkUnchanged(pv)
	}); err != nil {
		return ignoreNotFound(err)
	}
	return cmp.Or[error](k.bypass(ctx, r), waitFor("the driver to delete it"))
}

// bypass keeps the chain whole for the volumes that are kept longer than their successor.
func (k *kept) bypass(ctx context.Context, dropped *Record) error {
	for _, r := range k.records {
		if r.NewVolume == dropped.Volume {
			r.NewVolume, r.Mounted = dropped.NewVolume, dropped.Mounted
			if err := ignoreNotFound((&mover{Engine: k.Engine, record: r}).save(ctx, nil)); err != nil {
				return err
			}
		}
	}
	return nil
}
