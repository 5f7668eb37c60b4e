package operator

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// Names that the components manager and volume-moves define.
const (
	managerName = "manager"
	movesRole   = "zonal-volume-moves"
)

const movesUnderWay = "MovesUnderWay"

func volumeMoves() schema.GroupVersionKind { return v1alpha1.GroupVersion().WithKind("VolumeMove") }

func volumePolicies() schema.GroupVersionKind {
	return v1alpha1.GroupVersion().WithKind("VolumePolicy")
}

// withoutCRDs drops those of the manager's features. They are installed with the operator, which may not write CRDs.
func withoutCRDs(all objects) objects {
	return slices.DeleteFunc(all, func(o *object) bool {
		group, _, _ := unstructured.NestedString(o.Object, "spec", "group")
		return o.GetKind() == "CustomResourceDefinition" && group == v1alpha1.GroupVersion().Group
	})
}

// movesThatKeepTheManager returns the VolumeMoves that would be stranded, perhaps with a pod down, if the feature
// were turned off now. They never turn it on.
func (r *reconciler) movesThatKeepTheManager(ctx context.Context, spec v1alpha1.ManagerSpec) ([]string, error) {
	if spec.VolumeMoves.Enabled {
		return nil, nil
	}
	names, err := r.unfinishedVolumeMoves(ctx)
	if err != nil || len(names) == 0 {
		return nil, err
	}
	if err := r.client.Get(ctx, client.ObjectKey{Name: movesRole}, &rbacv1.ClusterRole{}); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return names, nil
}

// unfinishedVolumeMoves goes by the status, which only the manager writes.
func (r *reconciler) unfinishedVolumeMoves(ctx context.Context) (names []string, err error) {
	unfinished := []v1alpha1.MovePhase{v1alpha1.MovePending, v1alpha1.MoveRunning, v1alpha1.MovePaused}
	err = r.eachCustom(ctx, volumeMoves().GroupKind(), func(o *object) {
		if phase, _, _ := unstructured.NestedString(o.Object, "status", "phase"); slices.Contains(unfinished, v1alpha1.MovePhase(phase)) {
			names = append(names, fmt.Sprintf("VolumeMove %s (%s)", client.ObjectKeyFromObject(o), phase))
		}
	})
	return names, err
}

// pendingMoves also finds the moves that kubectl zonal runs by itself, since they need the driver too.
func (r *reconciler) pendingMoves(ctx context.Context) ([]string, error) {
	names, err := r.unfinishedVolumeMoves(ctx)
	if err != nil {
		return nil, err
	}
	err = each(ctx, r.client, &corev1.PersistentVolumeList{}, func(pv *corev1.PersistentVolume) {
		if record, err := move.RecordOf(pv); err != nil {
			names = append(names, "PV "+pv.Name+" (its move's record cannot be read)")
		} else if record != nil && record.UnderWay() {
			names = append(names, fmt.Sprintf("PVC %s (on PV %s)", client.ObjectKeyFromObject(&record.Claim), pv.Name))
		}
	})
	return names, err
}
