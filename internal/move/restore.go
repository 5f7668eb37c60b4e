package move

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (v *mover) restore(ctx context.Context) error {
	r := v.record
	old, err := v.checkFence(ctx)
	if err != nil {
		return err
	}
	created, err := v.provision(ctx, old, r.targetPVC(), r.className(), r.lastSnapshot())
	if err == nil {
		r.NewVolume = created.Name
	}
	return err
}

// provision has the provisioner restore a snapshot, for a temporary PVC and StorageClass, and checks the result. Until
// the volume is reserved its reclaim policy is Delete, so that it is deleted with that PVC.
func (v *mover) provision(ctx context.Context, old *corev1.PersistentVolume, name, class, snapshot string) (*corev1.PersistentVolume, error) {
	waiting := waitFor("the new volume of PVC %s", v.name)
	pvc, err := v.workPVC(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case pvc == nil:
		return nil, cmp.Or[error](v.requestVolume(ctx, old, name, class, snapshot), waiting)
	case pvc.Status.Phase != corev1.ClaimBound:
		if warning := v.lastWarning(ctx, pvc); grpcCode(warning) == "InvalidArgument" && v.move.Unattended {
			return nil, permanent("the new volume of PVC %s is refused: %s", v.name, warning)
		} else if warning != "" {
			if waiting.For += ", which is being retried: " + warning; isFinal(warning) {
				waiting.FailingSince = pvc.CreationTimestamp.Time
			}
		}
		return nil, waiting
	}
	pv, err := v.volume(ctx, pvc.Spec.VolumeName)
	if err != nil {
		return nil, err
	}
	return pv, v.verify(ctx, old, pv)
}

func (v *mover) requestVolume(ctx context.Context, old *corev1.PersistentVolume, name, class, snapshot string, dryRun ...string) error {
	r := v.record
	spec, err := v.volumeSpec(ctx, old)
	if err != nil {
		return err
	}
	where, _, err := v.placement(ctx, old, r.To)
	if err != nil {
		return err
	}
	if err := ignoreAlreadyExists(v.Kube.StorageV1().StorageClasses().Create(ctx, &storagev1.StorageClass{
		ObjectMeta: r.meta(class), Provisioner: v.Driver, Parameters: spec.parameters,
		ReclaimPolicy: new(corev1.PersistentVolumeReclaimDelete), VolumeBindingMode: new(storagev1.VolumeBindingImmediate),
		AllowedTopologies: []corev1.TopologySelectorTerm{where},
	}, metav1.CreateOptions{DryRun: dryRun})); err != nil {
		return err
	}
	pvc := &corev1.PersistentVolumeClaim{
		ObjectMeta: r.meta(name),
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: &class, VolumeAttributesClassName: spec.attributesClass, AccessModes: old.Spec.AccessModes, VolumeMode: old.Spec.VolumeMode,
			DataSource: &corev1.TypedLocalObjectReference{APIGroup: new(snapshotGroup), Kind: "VolumeSnapshot", Name: snapshot},
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{
				corev1.ResourceStorage: *resource.NewQuantity(int64(spec.sizeGiB)<<30, resource.BinarySI),
			}},
		},
	}
	// Kubernetes would add this, but 15 s late if it sees the PVC before the class.
	metav1.SetMetaDataAnnotation(&pvc.ObjectMeta, "volume.kubernetes.io/storage-provisioner", v.Driver)
	return ignoreAlreadyExists(v.workPVCs().Create(ctx, pvc, metav1.CreateOptions{DryRun: dryRun}))
}

// lastWarning only adds to a line of progress, so it returns "" if the events cannot be read.
func (e *Engine) lastWarning(ctx context.Context, pvc *corev1.PersistentVolumeClaim) string {
	events, err := e.Kube.CoreV1().Events(pvc.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.uid=" + string(pvc.UID)})
	if err != nil || len(events.Items) == 0 {
		return ""
	}
	return slices.MaxFunc(events.Items, func(a, b corev1.Event) int {
		return cmp.Or(a.LastTimestamp.Compare(b.LastTimestamp.Time), cmp.Compare(a.Name, b.Name)) // A name ends with the time.
	}).Message
}

func (v *mover) verify(ctx context.Context, old, pv *corev1.PersistentVolume) error {
	created, _, err := v.describe(ctx, pv)
	if err != nil {
		return waitFor("EC2, which is eventually consistent: %v", err)
	}
	if err := v.stopsMove(healthOf(pv, created)); err != nil {
		return err
	}
	spec, err := v.volumeSpec(ctx, old)
	if err != nil {
		return err
	}
	like := created
	if spec.like != nil {
		like = *spec.like
	}
	if to := v.record.Elsewhere; to != nil {
		if !to.hasKey(created) {
			return permanent("the new volume has the key %q, and should have %s: undo the move with `%s`", created.KMSKeyID, to.KMSKey, v.commandLine("--rollback"))
		}
		like.KMSKeyID = created.KMSKeyID
	}
	changedTags, err := compare(like, created, v.record.To)
	if err != nil {
		return permanent("%w: undo the move with `%s`", err, v.commandLine("--rollback"))
	}
	for _, key := range changedTags {
		v.move.warn("the driver gave the tag %q of PVC %s another value, or none", key, v.name)
	}
	return nil
}

// reserve comes before the workload's PVC is deleted, so that whoever creates the next PVC of that
// name gets the data.
func (v *mover) reserve(ctx context.Context) error {
	r := v.record
	pv, err := v.volume(ctx, r.NewVolume)
	if err != nil || v.hasClaimRef(pv, v.name) {
		return err
	}
	old, err := v.checkFence(ctx)
	if err != nil {
		return err
	}
	if attached, err := v.attachment(ctx, old); err != nil {
		return err
	} else if attached != "" {
		return permanent("the old volume is attached to %s, so it may hold writes that the snapshot lacks: run `%s`, and start again",
			attached, v.commandLine("--rollback"))
	}
	if err := v.checkNewVolume(ctx); err != nil {
		return err
	}
	class, err := v.storageClass(ctx, r.Class)
	if err != nil {
		return err
	}
	_, err = v.editVolume(ctx, r.NewVolume, func(pv *corev1.PersistentVolume) error {
		if ref := pv.Spec.ClaimRef; ref == nil || ref.Name != r.targetPVC() || pv.Status.Phase != corev1.VolumeBound {
			return permanent("the new PersistentVolume %s has lost its PVC: run `%s`, and start again", pv.Name, v.commandLine("--rollback"))
		}
		if v.inherit(pv, old); class != nil && v.sameFilesystem(class, old) {
			pv.Spec.MountOptions = class.MountOptions
		}
		v.reserveFor(pv, nil)
		return nil
	})
	return err
}

func (v *mover) inherit(pv, old *corev1.PersistentVolume) {
	r, old := v.record, old.DeepCopy()
	r.restoreZoneLabel(old)
	pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
	pv.Spec.StorageClassName, pv.Spec.VolumeAttributesClassName = cmp.Or(r.Class, old.Spec.StorageClassName), old.Spec.VolumeAttributesClassName
	pv.Spec.MountOptions = old.Spec.MountOptions
	static := isStatic(old)
	for _, metadata := range []map[string]string{old.Labels, old.Annotations} {
		maps.DeleteFunc(metadata, func(key, _ string) bool { return !isInherited(key) || static && !isZoneKey(key) })
	}
	// volume-modifier-for-k8s records there what it has applied, which a volume with a class's settings lacks.
	if r.Class != "" || r.FromSnapshot != nil {
		maps.DeleteFunc(old.Annotations, func(key, _ string) bool { return hasPrefix(key, v.Driver+"/") })
	}
	pv.Labels, pv.Annotations = overlay(old.Labels, pv.Labels), overlay(old.Annotations, pv.Annotations)
	for key := range pv.Labels {
		if isZoneKey(key) { // The scheduler obeys these too.
			pv.Labels[key] = r.To
		}
	}
	if r.Elsewhere != nil {
		r.Elsewhere.relabel(pv.Labels)
	}
}
