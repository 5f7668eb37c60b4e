package operator

import (
	"context"
	"errors"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/zonal-csi/zonal/internal/kube"
)

// uninstall keeps the driver running while it has work left, since nothing else detaches or deletes a volume.
// It checks on every reconcile, so a volume that is attached during the uninstall brings the driver back.
func (r *reconciler) uninstall(ctx context.Context, p *pass) error {
	if !controllerutil.ContainsFinalizer(p.resource, finalizer) {
		return nil
	}
	if err := r.readLive(ctx, p, nil); err != nil {
		return err
	}
	// With --cascade=orphan the driver must stay. The garbage collector may have orphaned all of it already.
	// If only a part is orphaned, that is drift, and the rest would be collected along with the resource.
	running := slices.ContainsFunc(p.live, func(o *object) bool { return keyOf(o).isWorkload() })
	if orphaning(p.resource) || (running && !slices.ContainsFunc(p.live, owned)) {
		return r.setFinalizer(ctx, p.resource, controllerutil.RemoveFinalizer)
	}
	reason, message, err := r.pendingWork(ctx)
	if err != nil {
		return err
	}
	if reason != "" {
		err := r.install(ctx, p)
		p.waitingReason, p.waiting = reason, message
		return err
	}

	p.waitingReason, p.waiting = "Removing", "The driver is being removed."
	ours := slices.DeleteFunc(slices.Clone(p.live), func(o *object) bool {
		key := keyOf(o)
		return !owned(o) && key != objectKey{deploymentKind, controllerName} && key != objectKey{daemonSetKind, nodeName}
	})
	// The pods need their roles until they have terminated.
	workloads := slices.DeleteFunc(slices.Clone(ours), func(o *object) bool { return !keyOf(o).isWorkload() })
	if len(workloads) > 0 {
		return r.removeAll(ctx, workloads)
	}
	if err := errors.Join(r.removeAll(ctx, ours), r.removeLeases(ctx), r.dropUnusedSecret(ctx)); err != nil {
		return err
	}
	return r.setFinalizer(ctx, p.resource, controllerutil.RemoveFinalizer)
}

func orphaning(resource client.Object) bool {
	return controllerutil.ContainsFinalizer(resource, metav1.FinalizerOrphanDependents)
}

func (r *reconciler) removeAll(ctx context.Context, all objects) (err error) {
	for _, o := range all {
		err = errors.Join(err, r.remove(ctx, o))
	}
	return err
}

// removeLeases deletes the Leases that the sidecars, the labeler and the manager create, which have no owner.
func (r *reconciler) removeLeases(ctx context.Context) (err error) {
	names := []string{kube.ManagerLease, kube.Labeler.Lease(driverName)}
	for _, sidecar := range kube.Sidecars() {
		names = append(names, sidecar.Lease(driverName))
	}
	for _, name := range names {
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
		err = errors.Join(err, client.IgnoreNotFound(r.client.Delete(ctx, lease)))
	}
	return err
}
