package manager

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

const (
	// finalizer keeps a VolumeMove until the replica that is moving is up again.
	finalizer = "zonal-csi.github.io/volumemove"
	// moveWorkers bounds the steps that run at once, and not the moves: no step blocks.
	moveWorkers = 10
)

// moveReconciler serves VolumeMoves.
type moveReconciler struct {
	client client.Client
	engine *move.Engine
	events events.EventRecorder

	// leading is when this process first reconciled. No deadline counts the time in which no manager ran.
	leading func() time.Time
}

func (r *moveReconciler) watch(m ctrl.Manager) error {
	r.leading = sync.OnceValue(time.Now)
	// A deletion changes the generation too.
	return ctrl.NewControllerManagedBy(m).For(&v1alpha1.VolumeMove{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WithOptions(controller.Options{MaxConcurrentReconciles: moveWorkers}).Complete(r)
}

func (r *moveReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	after, err := r.reconcile(ctx, request.NamespacedName)
	if apierrors.IsConflict(err) {
		return ctrl.Result{RequeueAfter: move.PollInterval(0)}, nil
	}
	if err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	return ctrl.Result{RequeueAfter: after}, nil
}

func (r *moveReconciler) reconcile(ctx context.Context, key client.ObjectKey) (after time.Duration, err error) {
	vm := &v1alpha1.VolumeMove{}
	if err := r.client.Get(ctx, key, vm); err != nil {
		return 0, err
	}
	if !hasEnded(vm) {
		if vm.DeletionTimestamp == nil && controllerutil.AddFinalizer(vm, finalizer) {
			if err := r.client.Update(ctx, vm); err != nil {
				return 0, err
			}
		}
		before := vm.Status.DeepCopy()
		after = (&pass{VolumeMove: vm, engine: r.engine, leading: r.leading()}).run(ctx)
		if !equality.Semantic.DeepEqual(before, &vm.Status) {
			if err := r.client.Status().Update(ctx, vm); err != nil {
				return 0, err
			}
			r.report(vm, before)
		}
	}
	if hasEnded(vm) && controllerutil.RemoveFinalizer(vm, finalizer) {
		return 0, r.client.Update(ctx, vm)
	}
	return after, nil
}

func hasEnded(vm *v1alpha1.VolumeMove) bool {
	switch vm.Status.Phase { //nolint:exhaustive // The others are under way.
	case v1alpha1.MoveSucceeded, v1alpha1.MoveCancelled:
		return true
	case v1alpha1.MoveFailed:
		return vm.Status.ObservedGeneration == vm.Generation || vm.DeletionTimestamp != nil
	}
	return false
}
