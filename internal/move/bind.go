package move

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

// bind binds the workload's PVC to the PV named volume, which is reserved for the PVC's name. It deletes the PVC only
// if it asks for the PV named other, or for a placeholder.
func (v *mover) bind(ctx context.Context, volume, other string) (err error) {
	// The replacement follows the deletion at once, to come before any other program's.
	for range 5 {
		if err = v.bindOnce(ctx, volume, other); !errors.Is(err, errReplacing) {
			return err
		}
	}
	return waitFor("PVC %s to be replaced", v.name)
}

var errReplacing = errors.New("the PVC is being replaced")

func (v *mover) bindOnce(ctx context.Context, volume, other string) error {
	if _, err := v.oldVolume(ctx); err != nil {
		return err
	}
	pvc, err := v.pvc(ctx, v.name)
	if err != nil {
		return err
	}
	pv, err := v.editVolume(ctx, volume, func(pv *corev1.PersistentVolume) error {
		if !v.hasClaimRef(pv, v.name) {
			return permanent("the PersistentVolume %s is no longer reserved for PVC %s", volume, v.name)
		}
		v.reserveFor(pv, pvc)
		return nil
	})
	switch {
	case err != nil:
		return err
	case pvc == nil:
		return cmp.Or(v.createReplacement(ctx, pv), errReplacing)
	case pvc.DeletionTimestamp != nil:
		return v.awaitDeletion(ctx, pvc, pv)
	case pvc.UID == pv.Spec.ClaimRef.UID && pvc.Status.Phase == corev1.ClaimBound:
		return v.adoptPVC(ctx)
	case pvc.UID == pv.Spec.ClaimRef.UID:
		err = resync(ctx, v.pvcs(), pvc)
	case pvc.Spec.VolumeName == "" && v.isExclusive(volume):
		err = v.preBindPVC(ctx, cmp.Or(other, volume)) // Deleting it now could leave a placeholder bound to it.
	case pvc.Spec.VolumeName == "":
		err = v.preBindPVC(ctx, volume)
	case pvc.Spec.VolumeName == other || pvc.Spec.VolumeName == volume || v.record.isPlaceholder(pvc.Spec.VolumeName):
		return cmp.Or(v.deletePVC(ctx, pvc, pv), errReplacing)
	default:
		return v.replacedError(pvc)
	}
	return cmp.Or[error](err, waitFor("Kubernetes to bind PVC %s", v.name))
}

// isExclusive is true of a volume that is only for the PVC that the move creates. Kubernetes would give it to a PVC of any
// class and of any smaller size, which would undo a change of class, and escape a quota. The command adopts a PVC that
// somebody else creates first, since it may not be running to replace it.
func (v *mover) isExclusive(volume string) bool { return v.move.Unattended || v.changesClass(volume) }

// reserveFor binds a volume to the PVC if that asks for it, and otherwise reserves it for the PVC's name. An exclusive
// one is left Released meanwhile.
func (v *mover) reserveFor(pv *corev1.PersistentVolume, pvc *corev1.PersistentVolumeClaim) {
	uid := uidIfRequests(pvc, pv.Name)
	if bound := pv.Spec.ClaimRef != nil && uid != "" && pv.Spec.ClaimRef.UID == uid; !bound && v.isExclusive(pv.Name) &&
		(uid == "" || uid != v.record.Claim.UID && pvc.Spec.Resources.Requests.Storage().Cmp(*v.record.Claim.Spec.Resources.Requests.Storage()) < 0) {
		uid = v.record.releasedUID()
	}
	v.setClaimRef(pv, v.name, uid)
}

// deletePVC first records the PVC's last edits, and makes sure that its replacement can be created.
func (v *mover) deletePVC(ctx context.Context, pvc *corev1.PersistentVolumeClaim, next *corev1.PersistentVolume) error {
	if pvc.UID == v.record.Claim.UID {
		v.record.Claim = reusableFields(pvc)
	}
	// A deletion cannot be undone, and no pod starts until it has ended.
	if held := blockingFinalizers(pvc); len(held) > 0 && v.move.Unattended {
		return waitFor("the finalizer %s to be removed from PVC %s", held[0], v.name)
	}
	if err := v.checkAdmission(ctx, next); err != nil {
		return err
	}
	if err := v.reservePlaceholders(ctx); err != nil {
		return err
	}
	if err := v.save(ctx, nil); err != nil {
		return err
	}
	holders, err := v.holders(ctx)
	if err != nil {
		return err
	}
	// Whoever binds the PVC meanwhile, to a volume that is not empty or to one that is, changes its version.
	err = v.pvcs().Delete(ctx, v.name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pvc.UID, ResourceVersion: &pvc.ResourceVersion}})
	if apierrors.IsConflict(err) {
		return nil // The next run looks again.
	} else if ignoreNotFound(err) != nil || len(holders) > 0 {
		return ignoreNotFound(err)
	}
	return v.replaceDeleted(ctx, pvc, next)
}

const (
	inUseFinalizer    = "kubernetes.io/pvc-protection"
	snapshotFinalizer = "snapshot.storage.kubernetes.io/pvc-as-source-protection"
	cloneFinalizer    = "provisioner.storage.kubernetes.io/cloning-protection"
)

// blockingFinalizers are those that a move cannot bring to an end.
func blockingFinalizers(pvc *corev1.PersistentVolumeClaim) []string {
	return slices.DeleteFunc(slices.Clone(pvc.Finalizers), func(name string) bool { return name == inUseFinalizer || name == snapshotFinalizer })
}

// holders are the pods that keep the workload's PVC from being deleted.
func (v *mover) holders(ctx context.Context) ([]corev1.Pod, error) {
	pods, err := v.move.users(ctx)
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !uses(pod, v.name) }), err
}

func (v *mover) awaitDeletion(ctx context.Context, pvc *corev1.PersistentVolumeClaim, next *corev1.PersistentVolume) error {
	switch pods, err := v.holders(ctx); {
	case err != nil:
		return err
	case len(pods) > 0 && v.move.Unattended && !slices.ContainsFunc(pods, isReady):
		return v.move.evictAll(ctx, pods)
	case len(pods) > 0:
		return waitFor("you to delete pod %s, which holds the former PVC %s", pods[0].Name, v.name)
	}
	return cmp.Or(v.replaceDeleted(ctx, pvc, next), errReplacing)
}

// replaceDeleted sends as few requests as it can. A StatefulSet creates a missing PVC within a few of them, and that
// PVC would have to be replaced again.
func (v *mover) replaceDeleted(ctx context.Context, pvc *corev1.PersistentVolumeClaim, next *corev1.PersistentVolume) error {
	// No pod has it, and its volume is kept. The snapshot controller's finalizer would stay for as long as somebody's
	// snapshot is pending, and for ever if that was asked for while the PVC was Lost.
	if err := v.editPVC(ctx, func(current *corev1.PersistentVolumeClaim) {
		if current.UID == pvc.UID {
			current.Finalizers = blockingFinalizers(current)
		}
	}); err != nil {
		return err
	}
	if held := blockingFinalizers(pvc); len(held) > 0 {
		return waitFor("the former PVC %s to be deleted, which has the finalizers %s", v.name, strings.Join(held, ", "))
	}
	return v.createReplacement(ctx, next)
}

// createReplacement retries for under a second while a quota still counts the deleted PVC.
func (v *mover) createReplacement(ctx context.Context, next *corev1.PersistentVolume) error {
	err := retry.OnError(wait.Backoff{Duration: 10 * time.Millisecond, Factor: 1.2, Steps: 15}, exceedsQuota, func() error { return v.createPVC(ctx, next) })
	if exceedsQuota(err) {
		return waitFor("room for PVC %s: %v", v.name, err)
	}
	return err
}
