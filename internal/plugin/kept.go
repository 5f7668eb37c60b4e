package plugin

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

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
	if records.ByPVC[types.NamespacedName{Namespace: r.Claim.Namespace, Name: r.Claim.Name}] != nil {
		return MovingAgain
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
		if r.Mounted || r.Reached == move.Abandoned || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return move.HasRunOn(*pod, pvc) }) {
			return ""
		}
		return NotMounted
	}
	return OtherVolume
}
