package schedule

import (
	"encoding/json"
	"strings"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/zonal-csi/zonal/internal/cause"
)

const (
	snapshotAPIGroup, snapshotKind = "snapshot.storage.k8s.io", "VolumeSnapshot"
	groupAPIGroup, groupKind       = "groupsnapshot.storage.k8s.io", "VolumeGroupSnapshot"
)

var (
	snapshotAPI      = schema.GroupVersion{Group: snapshotAPIGroup, Version: "v1"}
	snapshotResource = snapshotAPI.WithResource("volumesnapshots")
	contentResource  = snapshotAPI.WithResource("volumesnapshotcontents")
)

// snapshot is a VolumeSnapshot or a VolumeGroupSnapshot that the manager made. For any other it is the zero value.
// There are dozens for each PVC, so it is small.
type snapshot struct {
	name, resourceVersion string
	uid                   types.UID
	origin                unique.Handle[origin]
	// run, created and taken are in Unix seconds. taken is when EC2 began the snapshot, or 0 if it has not.
	run, created, taken int64
	// err is the error in the status of one that is not ready. It comes and goes while the sidecar retries.
	err   *string
	retry int32
	// hasUID means that the record has the object's UID.
	isReady, hasStatus, hasUID, isDeleting bool
}

// origin is what the snapshots of one PVC or group have in common.
type origin struct {
	namespace, policy, class string
	// pvcs has a name and a UID for each PVC, with spaces between them all.
	pvcs               string
	isGroup, ungrouped bool
}

func snapshotOf(object *unstructured.Unstructured) snapshot {
	var r record
	if json.Unmarshal([]byte(object.GetAnnotations()[recordAnnotation]), &r) != nil || len(r.PVCs) == 0 ||
		object.GetName() != r.name(object.GetNamespace()) || r.UID != "" && r.UID != object.GetUID() {
		return snapshot{}
	}
	isGroup := object.GetKind() == groupKind
	if isGroup && field(object, "spec", "source", "selector", "matchLabels", groupLabel) != r.group() ||
		!isGroup && field(object, "spec", "source", "persistentVolumeClaimName") != r.PVCs[0].Name {
		return snapshot{}
	}
	var pvcs []string
	for _, p := range r.PVCs {
		pvcs = append(pvcs, p.Name, string(p.UID))
	}
	s := snapshot{
		name: object.GetName(), resourceVersion: object.GetResourceVersion(), uid: object.GetUID(),
		origin: unique.Make(origin{object.GetNamespace(), r.Policy, r.Class, strings.Join(pvcs, " "), isGroup, r.Ungrouped}),
		run:    r.Run.Unix(), created: object.GetCreationTimestamp().Unix(), retry: int32(r.Retry),
		hasStatus: object.Object["status"] != nil,
		hasUID:    r.UID != "", isDeleting: object.GetDeletionTimestamp() != nil,
	}
	if taken, err := time.Parse(time.RFC3339, field(object, "status", "creationTime")); err == nil {
		s.taken = taken.Unix()
	}
	s.isReady, _, _ = unstructured.NestedBool(object.Object, "status", "readyToUse")
	if message := field(object, "status", "error", "message"); message != "" && !s.isReady {
		s.err = &message
	}
	return s
}

func field(object *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(object.Object, path...)
	return value
}

func (o origin) members() (pvcs []pvcRef) {
	for words := strings.Split(o.pvcs, " "); len(words) >= 2; words = words[2:] {
		pvcs = append(pvcs, pvcRef{words[0], types.UID(words[1])})
	}
	return pvcs
}

func (s *snapshot) record() *record {
	o := s.origin.Value()
	return &record{Policy: o.policy, PVCs: o.members(), Run: time.Unix(s.run, 0).UTC(), Retry: int(s.retry), Class: o.class, Ungrouped: o.ungrouped, UID: s.uid}
}

func (s *snapshot) namespace() string { return s.origin.Value().namespace }
func (s *snapshot) isGroup() bool     { return s.origin.Value().isGroup }

func (s *snapshot) String() string {
	if s.isGroup() {
		return groupKind + " " + s.name
	}
	return snapshotKind + " " + s.name
}

// time is how new the data is at least. An API server whose clock is behind must not put midnight's run in the day before.
func (s *snapshot) time() time.Time { return time.Unix(max(s.run, s.created), 0) }

// isGood is true of a snapshot that a PVC can be restored from.
func (s *snapshot) isGood() bool { return s.isReady && !s.isDeleting }

// hasFailed is true of a snapshot that holds no data, and that a new one may do better than. After any other error,
// such as a copy's, the sidecar's own retries can still make it ready. The status has the driver's error only as text.
func (s *snapshot) hasFailed() bool {
	return s.err != nil && strings.Contains(*s.err, "code = FailedPrecondition") && (s.taken == 0 || strings.Contains(*s.err, cause.InErrorState))
}

// object returns the VolumeSnapshot or, if there are several PVCs, the VolumeGroupSnapshot to create. It has no owner,
// so that it outlives its PVC and its policy.
func (r *record) object(namespace string, groupAPI schema.GroupVersion) *unstructured.Unstructured {
	kind, spec := snapshotAPI.WithKind(snapshotKind), map[string]any{"source": map[string]any{"persistentVolumeClaimName": r.PVCs[0].Name}}
	if len(r.PVCs) > 1 {
		kind, spec = groupAPI.WithKind(groupKind), map[string]any{
			"volumeGroupSnapshotClassName": r.Class,
			"source":                       map[string]any{"selector": map[string]any{"matchLabels": map[string]any{groupLabel: r.group()}}},
		}
	} else if r.Class != "" {
		spec["volumeSnapshotClassName"] = r.Class
	}
	object := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	object.SetGroupVersionKind(kind)
	object.SetNamespace(namespace)
	object.SetName(r.name(namespace))
	object.SetLabels(r.labels())
	object.SetAnnotations(r.annotations())
	return object
}
