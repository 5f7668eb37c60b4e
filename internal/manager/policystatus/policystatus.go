// Package policystatus writes the status of a VolumePolicy, of which each feature owns a part.
package policystatus

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// Update writes nothing unless change alters the status. It only logs a failure, since the next pass tries again.
func Update(ctx context.Context, policies client.StatusClient, old *v1alpha1.VolumePolicy, change func(*v1alpha1.VolumePolicy)) {
	updated := old.DeepCopy()
	if change(updated); equality.Semantic.DeepEqual(old.Status, updated.Status) {
		return
	}
	// Other features write other conditions, and a merge patch replaces the whole list.
	err := policies.Status().Patch(ctx, updated, client.MergeFromWithOptions(old, client.MergeFromWithOptimisticLock{}))
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		klog.ErrorS(err, "Cannot update the status of a VolumePolicy", "volumePolicy", old.Name)
	}
}
