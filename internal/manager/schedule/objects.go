package schedule

import (
	"slices"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/volumepolicy"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

type pvc struct {
	namespace, name string
	uid             types.UID
	// created is in Unix seconds.
	created  int64
	settings unique.Handle[pvcSettings]
	// isEligible is false for a PVC that gets no snapshots whatever its policy.
	isEligible bool
}

// pvcSettings are the same for most PVCs, which share them to save memory.
type pvcSettings struct {
	class  string
	choice volumepolicy.Choice
	// group is the value of groupLabel.
	group string
	// volume is the PV, if only that can tell whether it is this driver's.
	volume string
	// source is the VolumeSnapshot that a pending PVC is being restored from.
	source types.NamespacedName
}

func (p *pvc) String() string { return p.namespace + "/" + p.name }

func pvcOf(p *corev1.PersistentVolumeClaim, driver string) pvc {
	settings := pvcSettings{class: storagehelpers.GetPersistentVolumeClaimClass(p), choice: volumepolicy.ChoiceOf(p.Annotations), group: p.Labels[groupLabel]}
	if p.Annotations[storagehelpers.AnnStorageProvisioner] != driver || p.Annotations[storagehelpers.AnnMigratedTo] != "" {
		settings.volume = p.Spec.VolumeName
	}
	if p.Status.Phase != corev1.ClaimBound {
		settings.source = sourceOf(p)
	}
	// Snapshots outlive their PVC, so a StorageClass's policy would leave some behind for every pod with an ephemeral volume.
	isEphemeral := slices.ContainsFunc(p.OwnerReferences, func(o metav1.OwnerReference) bool { return o.Kind == "Pod" && ptr.Deref(o.Controller, false) })
	return pvc{
		namespace: p.Namespace, name: p.Name, uid: p.UID, created: p.CreationTimestamp.Unix(), settings: unique.Make(settings),
		isEligible: p.Status.Phase == corev1.ClaimBound && p.DeletionTimestamp == nil && !metav1.HasLabel(p.ObjectMeta, move.Key) &&
			(!isEphemeral || settings.choice != ""),
	}
}

func sourceOf(p *corev1.PersistentVolumeClaim) types.NamespacedName {
	if ref := p.Spec.DataSourceRef; ref != nil && ref.Kind == snapshotKind {
		if namespace := ptr.Deref(ref.Namespace, ""); namespace != "" {
			return types.NamespacedName{Namespace: namespace, Name: ref.Name}
		}
		return types.NamespacedName{Namespace: p.Namespace, Name: ref.Name}
	}
	if ref := p.Spec.DataSource; ref != nil && ref.Kind == snapshotKind {
		return types.NamespacedName{Namespace: p.Namespace, Name: ref.Name}
	}
	return types.NamespacedName{}
}

// policy is a VolumePolicy that has snapshots, at the time of a pass.
type policy struct {
	*v1alpha1.SnapshotSchedule

	name    string
	created time.Time
	// If invalid has a reason, the rest is unset.
	invalid          problem
	schedule         *cronSchedule
	lastRun, nextRun time.Time
}

func policyOf(object *v1alpha1.VolumePolicy, now time.Time) *policy {
	if object.Spec.Snapshots == nil {
		return nil
	}
	p := &policy{SnapshotSchedule: object.Spec.Snapshots, name: object.Name, created: object.CreationTimestamp.Time}
	if zone, err := parseTimeZone(p.TimeZone); err != nil {
		p.invalid = problem{invalidTimeZone, err.Error()}
	} else if p.schedule, err = parseSchedule(p.Schedule, zone); err != nil {
		p.invalid = problem{invalidSchedule, err.Error()}
	} else {
		p.lastRun, p.nextRun = p.schedule.last(now), p.schedule.next(now)
	}
	return p
}

func (p *policy) classFor(isGroup bool) string {
	if isGroup {
		return p.VolumeGroupSnapshotClassName
	}
	return p.VolumeSnapshotClassName
}

// givesUp is true of a snapshot to replace: it has failed, or cannot be taken with a class that the policy no longer names.
func (p *policy) givesUp(s *snapshot) bool {
	return s.hasFailed() || s.err != nil && s.taken == 0 && s.origin.Value().class != p.classFor(s.isGroup())
}

// cluster is the state of Kubernetes at the start of a pass.
type cluster struct {
	pvcs      []*pvc
	snapshots []*snapshot
	policies  []v1alpha1.VolumePolicy
	// choices are by StorageClass.
	choices map[string]volumepolicy.Choice
	// groupAPI is empty if the cluster serves no VolumeGroupSnapshots.
	groupAPI schema.GroupVersion
}

func (c *cluster) resource(isGroup bool) schema.GroupVersionResource {
	if isGroup {
		return c.groupAPI.WithResource(groupResource)
	}
	return snapshotResource
}
