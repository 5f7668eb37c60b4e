package move

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"
)

func (v *mover) pvcs() typedcorev1.PersistentVolumeClaimInterface {
	return v.Kube.CoreV1().PersistentVolumeClaims(v.namespace)
}

func (v *mover) workPVCs() typedcorev1.PersistentVolumeClaimInterface {
	return v.Kube.CoreV1().PersistentVolumeClaims(v.record.workNamespace())
}

// pvc, workPVC and storageClass return nil if the object does not exist.
func (v *mover) pvc(ctx context.Context, name string) (*corev1.PersistentVolumeClaim, error) {
	return ifFound(v.pvcs().Get(ctx, name, metav1.GetOptions{}))
}

func (v *mover) workPVC(ctx context.Context, name string) (*corev1.PersistentVolumeClaim, error) {
	return ifFound(v.workPVCs().Get(ctx, name, metav1.GetOptions{}))
}

func (e *Engine) storageClass(ctx context.Context, name string) (*storagev1.StorageClass, error) {
	if name == "" {
		return nil, nil
	}
	return ifFound(e.Kube.StorageV1().StorageClasses().Get(ctx, name, metav1.GetOptions{}))
}

func ifFound[T any](object *T, err error) (*T, error) {
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	return object, nil
}

func (e *Engine) volume(ctx context.Context, name string) (*corev1.PersistentVolume, error) {
	return e.Kube.CoreV1().PersistentVolumes().Get(ctx, name, metav1.GetOptions{})
}

// editVolume writes only to the version that change saw, and only if it changed something.
func (e *Engine) editVolume(ctx context.Context, name string, change func(*corev1.PersistentVolume) error) (pv *corev1.PersistentVolume, err error) {
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if pv, err = e.volume(ctx, name); err != nil {
			return err
		}
		before := pv.DeepCopy()
		if err := change(pv); err != nil || equality.Semantic.DeepEqual(before, pv) {
			return err
		}
		pv, err = e.Kube.CoreV1().PersistentVolumes().Update(ctx, pv, metav1.UpdateOptions{})
		return err
	})
	return pv, err
}

// editPVC does the same for the workload's PVC, if there is one.
func (v *mover) editPVC(ctx context.Context, change func(*corev1.PersistentVolumeClaim)) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		pvc, err := v.pvc(ctx, v.name)
		if pvc == nil {
			return err
		}
		before := pvc.DeepCopy()
		if change(pvc); !equality.Semantic.DeepEqual(before, pvc) {
			_, err = v.pvcs().Update(ctx, pvc, metav1.UpdateOptions{})
		}
		return ignoreNotFound(err)
	})
}

// resync makes Kubernetes look at an unbound PVC again. It does so by itself only every 15 s, and not when the
// PVC's volume changes. The value changes once a second, which bounds the writes.
func resync(ctx context.Context, pvcs typedcorev1.PersistentVolumeClaimInterface, pvc *corev1.PersistentVolumeClaim) error {
	now := time.Now().UTC().Format(time.RFC3339)
	if pvc.Annotations[resyncKey] == now {
		return nil
	}
	metav1.SetMetaDataAnnotation(&pvc.ObjectMeta, resyncKey, now)
	if _, err := pvcs.Update(ctx, pvc, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
		return ignoreNotFound(err)
	}
	return nil
}

// setClaimRef binds a volume to a PVC. With no UID it reserves the volume for any PVC of that name.
func (v *mover) setClaimRef(pv *corev1.PersistentVolume, pvc string, uid types.UID) {
	if !v.hasClaimRef(pv, pvc) || pv.Spec.ClaimRef.UID != uid {
		pv.Spec.ClaimRef = claimRef(v.namespace, pvc, uid)
	}
}

func claimRef(namespace, pvc string, uid types.UID) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: namespace, Name: pvc, UID: uid}
}

func (v *mover) hasClaimRef(pv *corev1.PersistentVolume, pvc string) bool {
	ref := pv.Spec.ClaimRef
	return ref != nil && ref.Namespace == v.namespace && ref.Name == pvc
}

// uidIfRequests gives the UID of a PVC that asks for the volume, and none for any other.
func uidIfRequests(pvc *corev1.PersistentVolumeClaim, volume string) types.UID {
	if pvc == nil || pvc.Spec.VolumeName != volume {
		return ""
	}
	return pvc.UID
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func ignoreAlreadyExists[T any](_ T, err error) error {
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
