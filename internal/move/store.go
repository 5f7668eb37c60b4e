package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// recorded is a PersistentVolume with its record.
type recorded struct {
	*Record
	pv *corev1.PersistentVolume
}

// records lists the records of a namespace's PVCs.
func (e *Engine) records(ctx context.Context, namespace, selector string) (found []recorded, err error) {
	volumes, err := e.Kube.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	for _, pv := range volumes.Items {
		r, err := RecordOf(&pv)
		if ref := pv.Spec.ClaimRef; err != nil && (ref == nil || ref.Namespace == namespace) {
			return nil, err
		}
		if r != nil && r.Claim.Namespace == namespace {
			found = append(found, recorded{r, &pv})
		}
	}
	return found, nil
}

// Resume returns the move that is under way for a PVC, or nil.
func (e *Engine) Resume(ctx context.Context, namespace, pvc string) (*Move, error) {
	all, err := e.records(ctx, namespace, Key)
	return e.resume(all, func(r *Record) bool { return r.UnderWay() && r.Claim.Name == pvc }), err
}

// ResumeOwned returns the move that is under way for a VolumeMove, or nil.
func (e *Engine) ResumeOwned(ctx context.Context, namespace string, owner types.UID) (*Move, error) {
	all, err := e.records(ctx, namespace, ownerKey+"="+string(owner))
	return e.resume(all, (*Record).UnderWay), err
}

// resume returns the move of the first record that matches, with the rest of its group.
func (e *Engine) resume(all []recorded, match func(*Record) bool) *Move {
	i := slices.IndexFunc(all, func(r recorded) bool { return match(r.Record) })
	if i < 0 {
		return nil
	}
	first := all[i]
	m := &Move{engine: e, namespace: first.Claim.Namespace}
	for _, r := range all {
		if r.Record == first.Record || r.Reached != Abandoned && slices.Contains(first.Group, Member{r.ID, r.Claim.Name}) {
			m.add(r.Record, r.pv)
		}
	}
	slices.SortFunc(m.movers, func(a, b *mover) int { return cmp.Compare(a.name, b.name) })
	return m
}

// save stores the record, in one write with any other change to the old volume.
func (v *mover) save(ctx context.Context, change func(*corev1.PersistentVolume) error) error {
	r := v.record
	pv, err := v.editVolume(ctx, r.Volume, func(pv *corev1.PersistentVolume) error {
		if err := r.checkUnchanged(pv); err != nil {
			return err
		}
		if change != nil {
			if err := change(pv); err != nil {
				return err
			}
		}
		return r.WriteTo(pv)
	})
	if err == nil {
		r.stored = pv.Annotations[Key]
	}
	return err
}

// ErrConcurrent is the error of a step that finds the record changed since it was read.
var ErrConcurrent = errors.New("the manager or another run of this command is working")

// checkUnchanged fails if the manager, or another run of the command, has changed the record.
func (r *Record) checkUnchanged(old *corev1.PersistentVolume) error {
	if old.Annotations[Key] != r.stored {
		return fmt.Errorf("%w on PersistentVolume %s: let it finish", ErrConcurrent, old.Name)
	}
	return nil
}

// oldVolume reads the old volume, and fails unless it still protects the data.
func (v *mover) oldVolume(ctx context.Context) (*corev1.PersistentVolume, error) {
	pv, err := v.volume(ctx, v.record.Volume)
	switch {
	case err != nil:
		return nil, err
	case pv.DeletionTimestamp != nil:
		return nil, permanent("the old PersistentVolume %s is being deleted", pv.Name)
	case v.move.undoing && v.hasClaimRef(pv, v.name) && v.record.NewVolume == "":
	case pv.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain:
		return nil, permanent("the old PersistentVolume %s no longer has the reclaim policy Retain: set it again", pv.Name)
	}
	return pv, v.record.checkUnchanged(pv)
}
