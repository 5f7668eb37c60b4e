package plugin

import corev1 "k8s.io/api/core/v1"

// ClassName returns the name of a PVC's StorageClass, or "" if it has none.
func ClassName(pvc *corev1.PersistentVolumeClaim) string {
	if name := pvc.Spec.StorageClassName; name != nil {
		return *name
	}
	return pvc.Annotations[corev1.BetaStorageClassAnnotation]
}

// IsBlock tells whether a PVC is a raw block volume, which has no usage.
func IsBlock(pvc *corev1.PersistentVolumeClaim) bool {
	return pvc.Spec.VolumeMode != nil && *pvc.Spec.VolumeMode == corev1.PersistentVolumeBlock
}
