package move

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
