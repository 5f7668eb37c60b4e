package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

// reusableFields keeps the fields of a PVC that its replacement should have, and its UID.
func reusableFields(pvc *corev1.PersistentVolumeClaim) corev1.PersistentVolumeClaim {
	c := pvc.DeepCopy()
	for _, key := range []string{"pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller", "volume.kubernetes.io/selected-node"} {
		delete(c.Annotations, key)
	}
	removeMoveAnnotations(c)
	return corev1.PersistentVolumeClaim{Spec: c.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: c.Namespace, Name: c.Name, UID: c.UID, Labels: c.Labels, Annotations: c.Annotations, OwnerReferences: c.OwnerReferences,
	}}
}

func removeMoveAnnotations(pvc *corev1.PersistentVolumeClaim) {
	delete(pvc.Annotations, movingKey)
	delete(pvc.Annotations, resyncKey)
}

// existingOwners leaves out a deleted pod or StatefulSet, or the garbage collector would delete the new PVC at once.
func (v *mover) existingOwners(ctx context.Context) (owners []metav1.OwnerReference, err error) {
	for _, owner := range v.record.Claim.OwnerReferences {
		var found metav1.Object
		switch owner.APIVersion + " " + owner.Kind {
		case "v1 Pod":
			found, err = v.Kube.CoreV1().Pods(v.namespace).Get(ctx, owner.Name, metav1.GetOptions{})
		case "apps/v1 StatefulSet":
			found, err = v.Kube.AppsV1().StatefulSets(v.namespace).Get(ctx, owner.Name, metav1.GetOptions{})
		default:
			owners = append(owners, owner)
			continue
		}
		if ignoreNotFound(err) != nil {
			return nil, err
		}
		if err == nil && found.GetUID() == owner.UID && found.GetDeletionTimestamp() == nil {
			owners = append(owners, owner)
		}
	}
	return owners, nil
}

// createPVC recreates the workload's PVC, with pv as its volume.
func (v *mover) createPVC(ctx context.Context, pv *corev1.PersistentVolume, dryRun ...string) (err error) {
	pvc := v.record.Claim.DeepCopy()
	pvc.UID, pvc.Spec.VolumeName = "", pv.Name
	// With no class it would be given the default one.
	if pvc.Spec.StorageClassName == nil || v.changesClass(pv.Name) {
		pvc.Spec.StorageClassName = &pv.Spec.StorageClassName
		delete(pvc.Annotations, corev1.BetaStorageClassAnnotation)
	}
	if pvc.OwnerReferences, err = v.existingOwners(ctx); err != nil {
		return err
	}
	err = ignoreAlreadyExists(v.pvcs().Create(ctx, pvc, metav1.CreateOptions{DryRun: dryRun}))
	// OpenShift admits this field only from those who may update the owner's finalizers. Only the text says so.
	if apierrors.IsForbidden(err) && strings.Contains(err.Error(), "blockOwnerDeletion") {
		for i := range pvc.OwnerReferences {
			pvc.OwnerReferences[i].BlockOwnerDeletion = nil
		}
		v.move.warn("PVC %s keeps its owners, but will no longer block their deletion", v.name)
		err = ignoreAlreadyExists(v.pvcs().Create(ctx, pvc, metav1.CreateOptions{DryRun: dryRun}))
	}
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return permanentError{err}
	}
	return err
}

// preBindPVC keeps a PVC that a StatefulSet has just created from being given an empty volume.
func (v *mover) preBindPVC(ctx context.Context, volume string) error {
	return v.editPVC(ctx, func(pvc *corev1.PersistentVolumeClaim) {
		if pvc.Spec.VolumeName == "" {
			pvc.Spec.VolumeName = volume
		}
	})
}

func (v *mover) replacedError(pvc *corev1.PersistentVolumeClaim) error {
	return permanent("PVC %s was recreated, and has the unrelated volume %s. Your data is kept in PersistentVolume %s. "+
		"Stop the PVC's pods, save anything that they wrote, delete the PVC, and run the command again", v.name, pvc.Spec.VolumeName, v.record.Volume)
}

// changesClass is true of the new volume of a move to another StorageClass.
func (v *mover) changesClass(volume string) bool {
	return v.record.Class != "" && volume != v.record.Volume
}

// checkAdmission checks with a dry run that the API server accepts the PVC's replacement.
func (v *mover) checkAdmission(ctx context.Context, next *corev1.PersistentVolume) error {
	// A quota is checked last, and still counts the PVC that is to be replaced.
	if err := v.createPVC(ctx, next, metav1.DryRunAll); err != nil && !exceedsQuota(err) {
		return refusal(err, "the API server would reject the replacement of PVC %s", v.name)
	}
	return nil
}

// exceedsQuota goes by the text, since nothing else tells this refusal from others.
func exceedsQuota(err error) bool {
	return err != nil && strings.Contains(err.Error(), "exceeded quota")
}

// refusal is permanent if the API server has judged the request, and not merely failed to.
func refusal(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	explained := fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err)
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return permanentError{explained}
	}
	return explained
}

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

// adoptPVC gives a PVC that was created from a template the original's labels, annotations, owners and VolumeAttributesClass.
func (v *mover) adoptPVC(ctx context.Context) error {
	owners, err := v.existingOwners(ctx)
	if err != nil {
		return err
	}
	original := v.record.Claim
	return v.editPVC(ctx, func(pvc *corev1.PersistentVolumeClaim) {
		if removeMoveAnnotations(pvc); pvc.UID == original.UID || v.record.reached(Bound) {
			return
		}
		if pvc.Spec.VolumeAttributesClassName == nil {
			pvc.Spec.VolumeAttributesClassName = original.Spec.VolumeAttributesClassName
		}
		pvc.Labels, pvc.Annotations = overlay(pvc.Labels, original.Labels), overlay(pvc.Annotations, original.Annotations)
		if v.changesClass(pvc.Spec.VolumeName) {
			delete(pvc.Annotations, corev1.BetaStorageClassAnnotation)
		}
		for _, owner := range owners {
			known := slices.ContainsFunc(pvc.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == owner.UID })
			secondController := owner.Controller != nil && *owner.Controller && metav1.GetControllerOf(pvc) != nil
			if !known && !secondController {
				pvc.OwnerReferences = append(pvc.OwnerReferences, owner)
			}
		}
	})
}

// overlay joins two maps. The second wins.
func overlay(under, over map[string]string) map[string]string {
	joined := map[string]string{}
	maps.Copy(joined, under)
	maps.Copy(joined, over)
	return joined
}
