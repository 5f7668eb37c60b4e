package move

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

var volumeID = regexp.MustCompile(`vol-[0-9a-f]+`)

// HandleOf returns a PersistentVolume's volume handle, or "" if the driver does not serve it. The driver also serves
// those of the in-tree EBS plugin.
func HandleOf(pv *corev1.PersistentVolume, driver string) string {
	switch {
	case pv.Spec.CSI != nil && pv.Spec.CSI.Driver == driver:
		return pv.Spec.CSI.VolumeHandle
	case pv.Spec.AWSElasticBlockStore != nil:
		return volumeID.FindString(pv.Spec.AWSElasticBlockStore.VolumeID)
	}
	return ""
}

// IsZonal tells whether a handle is that of one EBS volume. A node-local one names another on each node.
func IsZonal(handle string) bool {
	return handle != "" && !strings.HasPrefix(normalKey(handle), cloud.NodeLocalPrefix)
}

// csiSource returns a PersistentVolume's source, translated if it is an in-tree one.
func csiSource(pv *corev1.PersistentVolume, driver string) *corev1.CSIPersistentVolumeSource {
	inTree := pv.Spec.AWSElasticBlockStore
	if inTree == nil {
		return pv.Spec.CSI
	}
	source := &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: HandleOf(pv, driver), FSType: cmp.Or(inTree.FSType, "ext4"), ReadOnly: inTree.ReadOnly}
	if inTree.Partition != 0 {
		source.VolumeAttributes = map[string]string{"partition": "set"}
	}
	return source
}

// ZoneOf returns the one zone that a PersistentVolume's node affinity names, or "".
func ZoneOf(pv *corev1.PersistentVolume) string {
	for _, e := range affinityOf(pv) {
		if isZoneKey(e.Key) && e.Operator == corev1.NodeSelectorOpIn && len(e.Values) == 1 {
			return strings.ToLower(e.Values[0])
		}
	}
	return ""
}

func affinityOf(pv *corev1.PersistentVolume) []corev1.NodeSelectorRequirement {
	if affinity := pv.Spec.NodeAffinity; affinity != nil && affinity.Required != nil && len(affinity.Required.NodeSelectorTerms) > 0 {
		return affinity.Required.NodeSelectorTerms[0].MatchExpressions
	}
	return nil
}

// bindSource binds the PVC that the snapshots are taken of. It has a PersistentVolume of its own, for the same EBS
// volume, since the snapshot controller refuses an in-tree volume and a Lost PVC, and puts a finalizer on its source.
func (v *mover) bindSource(ctx context.Context, old *corev1.PersistentVolume) error {
	r := v.record
	source, err := v.workPVC(ctx, r.sourcePVC())
	if err != nil || source != nil && source.Status.Phase == corev1.ClaimBound {
		return err
	}
	pv, pvc := v.sourceObjects(old)
	// Release 310d242 bound this PVC to the old PersistentVolume itself, which the fence does too.
	if uidIfRequests(source, old.Name) == "" {
		if err := ignoreAlreadyExists(v.Kube.CoreV1().PersistentVolumes().Create(ctx, pv, metav1.CreateOptions{})); err != nil {
			return err
		}
		if _, err := v.editVolume(ctx, pv.Name, func(pv *corev1.PersistentVolume) error {
			if ref := pv.Spec.ClaimRef; ref != nil && ref.UID != uidIfRequests(source, pv.Name) {
				ref.UID = ""
			}
			return nil
		}); err != nil {
			return err
		}
	}
	if source == nil {
		err = ignoreAlreadyExists(v.workPVCs().Create(ctx, pvc, metav1.CreateOptions{}))
	} else {
		err = resync(ctx, v.workPVCs(), source)
	}
	return cmp.Or[error](err, waitFor("Kubernetes to bind PVC %s/%s", r.workNamespace(), r.sourcePVC()))
}

func (v *mover) sourceObjects(old *corev1.PersistentVolume) (*corev1.PersistentVolume, *corev1.PersistentVolumeClaim) {
	r, source := v.record, csiSource(old, v.Driver)
	pv := r.temporaryVolume(r.sourcePVC(), r.workNamespace(), r.sourcePVC())
	pv.Spec.Capacity, pv.Spec.AccessModes, pv.Spec.VolumeMode = old.Spec.Capacity, slices.Clone(old.Spec.AccessModes), old.Spec.VolumeMode
	pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: v.Driver, VolumeHandle: source.VolumeHandle}
	return pv, &corev1.PersistentVolumeClaim{
		ObjectMeta: r.meta(r.sourcePVC()),
		Spec: corev1.PersistentVolumeClaimSpec{
			VolumeName: pv.Name, StorageClassName: new(""), AccessModes: old.Spec.AccessModes, VolumeMode: old.Spec.VolumeMode,
			Resources: corev1.VolumeResourceRequirements{Requests: old.Spec.Capacity},
		},
	}
}

// temporaryVolume is reserved for a PVC's name. No node can mount it, and nothing is deleted with it.
func (r *Record) temporaryVolume(name, namespace, pvc string) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{TemporaryKey: r.ID}},
		Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimRetain,
			ClaimRef:                      claimRef(namespace, pvc, ""),
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: TemporaryKey, Operator: corev1.NodeSelectorOpExists}},
			}}}},
		},
	}
}
