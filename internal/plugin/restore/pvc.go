package restore

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/component-helpers/storage/volume"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/internal/recovery"
	"github.com/zonal-csi/zonal/internal/volumepolicy"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

const restoredFromKey = inventory.RestoredFromKey

func recordOf(s *plugin.Snapshot) *recovery.PVC { return cmp.Or(s.PVC, &recovery.PVC{}) }

func (r *restoration) modeOf(s *plugin.Snapshot) corev1.PersistentVolumeMode {
	return cmp.Or(corev1.PersistentVolumeMode(recordOf(s).VolumeMode), r.volumeMode, corev1.PersistentVolumeFilesystem)
}

// newPVC also sets the item's location.
func (r *restoration) newPVC(ctx context.Context, it *item) (*corev1.PersistentVolumeClaim, error) {
	s, record, mode := it.snapshot, recordOf(it.snapshot), r.modeOf(it.snapshot)
	if r.volumeMode != "" && r.volumeMode != mode {
		return nil, fmt.Errorf("its snapshot is of a volume in the mode %s, and --volume-mode is only for one that records none", mode)
	}
	class, err := r.classFor(s)
	if err != nil {
		return nil, err
	}
	var backends []string
	it.location, backends = r.locate(s)
	if err := r.checkEncryption(class, it.location, backends); err != nil {
		return nil, err
	}
	r.warnOfPlacement(class, backends)
	if expires := it.location.Expires; !expires.IsZero() && expires.Sub(r.now) < day {
		r.warn("snapshot %s can be pruned from %s, even while PVC %s waits for it. Start a pod that uses the PVC now.",
			it.location.Handle, plugin.Timestamp(expires), r.target(it.name))
	}
	if record.VolumeMode == "" && mode == corev1.PersistentVolumeFilesystem {
		r.warn("snapshot %s records no filesystem, so check that StorageClass %s names the right one. For a raw block volume, give --volume-mode Block.",
			it.location.Handle, class.Name)
	}
	size := *resource.NewQuantity(int64(s.SizeGiB)<<30, resource.BinarySI)
	if recorded, err := resource.ParseQuantity(record.Size); err == nil && recorded.Cmp(size) > 0 {
		size = recorded
	}
	pvc := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.cluster.Namespace, Name: r.target(it.name), Annotations: map[string]string{restoredFromKey: s.ID}},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: &class.Name, VolumeMode: &mode,
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: size}},
			// A name of its own keeps the PVC from what an earlier restore imported.
			DataSource: &corev1.TypedLocalObjectReference{APIGroup: new(snapshotGroup), Kind: "VolumeSnapshot", Name: importPrefix + rand.String(10)},
		},
	}
	for _, mode := range record.AccessModes {
		pvc.Spec.AccessModes = append(pvc.Spec.AccessModes, corev1.PersistentVolumeAccessMode(mode))
	}
	if len(pvc.Spec.AccessModes) == 0 {
		pvc.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	}
	r.addSettings(ctx, pvc, record)
	return pvc, r.checkBinding(pvc)
}

// addSettings adds what can also be set later, and so need not hold up a restore.
func (r *restoration) addSettings(ctx context.Context, pvc *corev1.PersistentVolumeClaim, record *recovery.PVC) {
	isMissing := func(version schema.GroupVersion, resource, name string) bool {
		_, err := r.cluster.Dynamic.Resource(version.WithResource(resource)).Get(ctx, name, metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	}
	if name := record.AttributesClass; name != "" {
		beta := schema.GroupVersion{Group: storagev1.GroupName, Version: "v1beta1"}
		if isMissing(storagev1.SchemeGroupVersion, "volumeattributesclasses", name) && isMissing(beta, "volumeattributesclasses", name) {
			r.warn("PVC %s had the VolumeAttributesClass %s, which does not exist, and so gets the settings of its StorageClass. "+
				"Once it is bound, create that class and set its volumeAttributesClassName.", pvc.Name, name)
		} else {
			pvc.Spec.VolumeAttributesClassName = &name
		}
	}
	if record.Policy != "" {
		pvc.Annotations[v1alpha1.VolumePolicyAnnotation] = record.Policy
	}
	if name := volumepolicy.Name(volumepolicy.ChoiceOf(pvc.Annotations), ""); name != "" && isMissing(v1alpha1.GroupVersion(), "volumepolicies", name) {
		r.warn("VolumePolicy %s does not exist, so it takes no snapshots of the restored PVCs until you create it.", name)
	}
}

// checkBinding fails if the PVC would get another volume: Kubernetes binds a PV that fits, whatever the dataSource.
func (r *restoration) checkBinding(pvc *corev1.PersistentVolumeClaim) error {
	if r.moves.ByPVC[types.NamespacedName{Namespace: pvc.Namespace, Name: pvc.Name}] != nil {
		return fmt.Errorf("a move is replacing it: see `kubectl zonal doctor pvc/%s -n %s`", pvc.Name, pvc.Namespace)
	}
	// A PV that was bound to an earlier PVC of this name has that one's UID.
	free := slices.DeleteFunc(slices.Clone(r.volumes), func(pv *corev1.PersistentVolume) bool { return pv.Spec.ClaimRef != nil && pv.Spec.ClaimRef.UID != "" })
	free = slices.DeleteFunc(free, func(pv *corev1.PersistentVolume) bool { return !volume.CheckAccessModes(pvc, pv) })
	pv, err := volume.FindMatchingVolume(pvc, free, nil, nil, false, true)
	if pv != nil {
		return fmt.Errorf("it would be bound to the existing PersistentVolume %s instead. Reserve that for another PVC with a claimRef, or use it instead of a snapshot", pv.Name)
	}
	return err
}
