package evacuate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/move"
)

// A volume is a PVC of the driver.
type volume struct {
	pvc *corev1.PersistentVolumeClaim
	// zone is empty if neither EC2 nor the PersistentVolume tells it.
	zone string
}

func (v volume) key() types.NamespacedName {
	return types.NamespacedName{Namespace: v.pvc.Namespace, Name: v.pvc.Name}
}

// A survey says where the cluster's volumes are.
type survey struct {
	// volumes are those of every namespace, since all of them load a zone. They are sorted.
	volumes []volume
	// kept and unclaimed count the PersistentVolumes in the zone that have no PVC.
	kept, unclaimed int
	report          inventory.Report
	// moving holds the records of the moves that are under way.
	moving map[types.NamespacedName]*move.Record
}

func (e *evacuation) survey(ctx context.Context) (*survey, error) {
	pvcList, err := e.kube.CoreV1().PersistentVolumeClaims(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	pvList, err := e.kube.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	pvcs := map[string]*corev1.PersistentVolumeClaim{}
	for i, pvc := range pvcList.Items {
		// Any PVC can name a volume, as does a copy of the manifest of the one that has it.
		if pvcs[pvc.Spec.VolumeName] == nil || pvc.Status.Phase == corev1.ClaimBound {
			pvcs[pvc.Spec.VolumeName] = &pvcList.Items[i]
		}
	}
	pvs := slices.DeleteFunc(pvList.Items, func(pv corev1.PersistentVolume) bool {
		return !move.IsZonal(move.HandleOf(&pv, e.driver)) || move.IsTemporary(&pv)
	})
	var request inventory.Request
	for i := range pvs {
		request.Handles = append(request.Handles, move.HandleOf(&pvs[i], e.driver))
	}
	s := &survey{moving: map[types.NamespacedName]*move.Record{}}
	if s.report, err = e.inventory(ctx, request); err != nil {
		return nil, err
	}
	for i := range pvs {
		if err := s.add(&pvs[i], pvcs[pvs[i].Name], cmp.Or(s.report.Volumes[i].Zone, move.ZoneOf(&pvs[i])), e.zone); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(s.volumes, func(a, b volume) int { return cmp.Compare(a.key().String(), b.key().String()) })
	return s, nil
}

func (s *survey) add(pv *corev1.PersistentVolume, pvc *corev1.PersistentVolumeClaim, zone, evacuated string) error {
	record, err := move.RecordOf(pv)
	if record != nil && record.UnderWay() {
		s.moving[volume{pvc: &record.Claim}.key()] = record
	}
	// A move's own PVCs are temporary, but can outlast it for a moment.
	temporary := pvc != nil && metav1.HasLabel(pvc.ObjectMeta, move.Key)
	switch {
	case err != nil:
		return fmt.Errorf("cannot tell whether a volume is in use: %w", err)
	case record != nil && record.UnderWay() && (pvc == nil || pvc.Name != record.Claim.Name):
		// In mid-move the PVC is absent, or bound elsewhere, but can still be rolled back.
		s.volumes = append(s.volumes, volume{&record.Claim, zone})
	case pvc != nil && !temporary:
		s.volumes = append(s.volumes, volume{pvc, zone})
	case zone != evacuated:
	case record != nil:
		s.kept++
	case !temporary:
		s.unclaimed++
	}
	return nil
}

// selects reports whether -n and --selector cover a PVC.
func (e *evacuation) selects(pvc *corev1.PersistentVolumeClaim) bool {
	return (e.namespace == metav1.NamespaceAll || pvc.Namespace == e.namespace) && e.selector.Matches(labels.Set(pvc.Labels))
}

// remaining returns the selected volumes that are in the zone, or may be.
func (e *evacuation) remaining(s *survey) []volume {
	return slices.DeleteFunc(slices.Clone(s.volumes), func(v volume) bool { return v.zone != e.zone && v.zone != "" || !e.selects(v.pvc) })
}
