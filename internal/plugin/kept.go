package plugin

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/zonal-csi/zonal/internal/move"
)

// An Obstacle keeps both the manager and --drop-old from deleting a kept volume.
type Obstacle string

// The obstacles that Kubernetes shows. The new volume's health is another.
const (
	PVCGone     Obstacle = "the PVC is gone"
	OtherVolume Obstacle = "the PVC is on another volume"
	MovingAgain Obstacle = "the PVC is being moved"
	NotMounted  Obstacle = "no pod has mounted the new volume"
)

// ObstacleTo returns "" if it finds none. pvc is the one that has the record's name now, if any, and pods include its own.
func ObstacleTo(r *move.Record, records move.Index, pvc *corev1.PersistentVolumeClaim, pods []*corev1.Pod) Obstacle {
	for key := range records.ByPVC {
		if key.Namespace == r.Claim.Namespace && key.Name == r.Claim.Name {
			return MovingAgain
		}
	}
	if pvc == nil || pvc.DeletionTimestamp != nil {
		return PVCGone
	}
	// Later moves lead on to the PVC's volume. The bound ends a cycle of records.
	for range len(records.ByVolume) {
		if r.NewVolume != pvc.Spec.VolumeName {
			if r = records.ByVolume[r.NewVolume]; r == nil {
				break
			}
			continue
		}
		if r.Mounted || r.Reached == move.Abandoned || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return hasRunWith(pod, pvc) }) {
			return ""
		}
		return NotMounted
	}
	return OtherVolume
}

func hasRunWith(pod *corev1.Pod, pvc *corev1.PersistentVolumeClaim) bool {
	return pod.Namespace == pvc.Namespace && pod.Status.Phase != corev1.PodPending && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == pvc.Name
	})
}
