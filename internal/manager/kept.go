package manager

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/zonal-csi/zonal/internal/move"
)

// keptReconciler deletes the old volumes that VolumeMoves have kept, also once the VolumeMove is gone.
type keptReconciler struct {
	client client.Client
	engine *move.Engine
	events events.EventRecorder
}

func (r *keptReconciler) watch(m ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(m).Named("keptvolume").For(&corev1.PersistentVolume{}).Complete(r)
}

func (r *keptReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	pv := &corev1.PersistentVolume{}
	if err := r.client.Get(ctx, request.NamespacedName, pv); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	record, err := move.RecordOf(pv)
	if err != nil {
		return ctrl.Result{}, reconcile.TerminalError(err)
	}
	if record == nil || record.KeepUntil == nil || pv.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain {
		return ctrl.Result{}, nil
	}
	overdue := time.Since(record.KeepUntil.Time)
	if overdue < 0 {
		return ctrl.Result{RequeueAfter: -overdue}, nil
	}
	switch err := r.engine.DropExpired(ctx, record); {
	case move.AsWaiting(err) != nil:
		r.events.Eventf(pv, nil, corev1.EventTypeNormal, "Expired", "Delete", "Deleting this volume, which PVC %s/%s was moved from", record.Claim.Namespace, record.Claim.Name)
	case err != nil:
		r.events.Eventf(pv, nil, corev1.EventTypeWarning, "StillKept", "Delete", "%.900s", err.Error())
		return ctrl.Result{RequeueAfter: min(max(overdue/4, 2*time.Second), 10*time.Minute)}, nil
	}
	return ctrl.Result{}, nil
}
