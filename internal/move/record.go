package move

import (
	"cmp"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// Key is the label, with the move's id, of the old PersistentVolume and of the PVCs, snapshots and classes that a
	// move creates. On the old PersistentVolume it is also the annotation that holds the record.
	Key = "zonal-csi.github.io/move"
	// TemporaryKey is the label, with the move's id, of the PersistentVolumes that a move creates and deletes again.
	// None of them owns an EBS volume.
	TemporaryKey = "zonal-csi.github.io/temporary-for-move"
	// Prefix starts the names of the objects that a move creates.
	Prefix = "zonal-move-"
	// ownerKey is the label that holds the UID of the VolumeMove, if there is one.
	ownerKey = "zonal-csi.github.io/volumemove"
	// EndedKey is the label of a VolumeSnapshotClass whose move has left the rest of its clean-up for later.
	EndedKey = "zonal-csi.github.io/move-ended"
	// movingKey tells a reader of the workload's PVC why it is Lost.
	movingKey = "zonal-csi.github.io/moving-to"
	// resyncKey is an annotation that is changed only to make a controller look at an object.
	resyncKey = "zonal-csi.github.io/resync"
)

// A Stage is the last step that a PVC's move has completed.
type Stage string

// The stages, in their order.
const (
	Protected   Stage = "protected"
	Fenced      Stage = "fenced"
	Snapshotted Stage = "snapshotted"
	Restored    Stage = "restored"
	Reserved    Stage = "reserved"
	Bound       Stage = "bound"
	Finished    Stage = "finished"
	RollingBack Stage = "rolling-back"
	// Abandoned marks the new volume of a move that was rolled back after it may have been written to.
	Abandoned Stage = "abandoned"
)

// A Record is all that a later run needs for one PVC. It lives on the old PersistentVolume, where it changes
// together with the reclaim policy, and where the namespace's users cannot forge it. Fields are only ever added.
type Record struct {
	ID      string `json:"id"`
	From    string `json:"from"`
	To      string `json:"to"`
	Reached Stage  `json:"reached"`
	// Policy is the old volume's reclaim policy before the move.
	Policy corev1.PersistentVolumeReclaimPolicy `json:"reclaimPolicy"`
	Claim  corev1.PersistentVolumeClaim         `json:"claim"`
	// NewVolume names the PersistentVolume that takes this one's place.
	NewVolume string `json:"newVolume,omitempty"`
	// Offered is set before a PVC is created for the new volume. The PV's claimRef alone would not
	// show that a PVC was bound to it and then deleted.
	Offered bool `json:"offered,omitempty"`
	// Filesystem is the old volume's, if its PersistentVolume names none.
	Filesystem string `json:"fsType,omitempty"`

	// Class is the new StorageClass, if it changes.
	Class string `json:"storageClass,omitempty"`
	// Elsewhere is set if the new volume is in another region or account.
	Elsewhere *Destination `json:"elsewhere,omitempty"`
	// Namespace holds the temporary PVCs and snapshots, if the PVC's own does not.
	Namespace string `json:"namespace,omitempty"`
	// Group lists, by id and PVC, all the moves that go together with this one, itself included.
	Group []Member `json:"group,omitempty"`
	// Owner is the VolumeMove that began the move, in the PVC's namespace.
	Owner *Owner `json:"owner,omitempty"`
	// Retries give a new name to each attempt, so that none waits for an earlier one to be deleted.
	Retries Retries `json:"retries,omitzero"`
	// Rehearsed is set once a trial restore has succeeded.
	Rehearsed bool `json:"rehearsed,omitempty"`
	// Pods are those that are evicted, and ZoneLabel the value that the PersistentVolume's zone label had before.
	Pods      []types.UID `json:"pods,omitempty"`
	ZoneLabel *string     `json:"zoneLabel,omitempty"`
	// FromSnapshot is set if the new volume comes from an earlier snapshot, and so lacks the later writes.
	FromSnapshot *EarlierSnapshot `json:"fromSnapshot,omitempty"`
	// FencedAt is when the old volume was known to have had its last write. The driver reads it, for a final snapshot.
	FencedAt *metav1.Time `json:"fencedAt,omitempty"`
	// Mounted is set once a pod has been seen to run on the new volume.
	Mounted bool `json:"mounted,omitempty"`
	// KeepUntil is when the manager may delete this volume. Without it, only --drop-old does.
	KeepUntil *metav1.Time `json:"keepUntil,omitempty"`

	// Volume names the PersistentVolume that holds the record.
	Volume string `json:"-"`
	// stored is the record's text there.
	stored string
}

// Member is one of the PVCs that move together.
type Member struct {
	ID  string `json:"id"`
	PVC string `json:"pvc"`
}

// Owner identifies a VolumeMove.
type Owner struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
}

// Retries counts the snapshots and restores that were replaced by another.
type Retries struct {
	FirstSnapshot int `json:"firstSnapshot,omitempty"`
	LastSnapshot  int `json:"lastSnapshot,omitempty"`
	Restore       int `json:"restore,omitempty"`
}

// EarlierSnapshot is a snapshot that the move did not take.
type EarlierSnapshot struct {
	Handle  string      `json:"handle"`
	Started metav1.Time `json:"started"`
}

// RecordOf returns the record that a PersistentVolume holds, or nil if it has none.
func RecordOf(pv *corev1.PersistentVolume) (*Record, error) {
	if !metav1.HasLabel(pv.ObjectMeta, Key) {
		return nil, nil
	}
	r := &Record{Volume: pv.Name, stored: pv.Annotations[Key]}
	if err := json.Unmarshal([]byte(r.stored), r); err != nil {
		return nil, fmt.Errorf("cannot read the annotation %s of PersistentVolume %s: %w", Key, pv.Name, err)
	}
	return r, nil
}

// WriteTo stores the record in a PersistentVolume's metadata.
func (r *Record) WriteTo(pv *corev1.PersistentVolume) error {
	text, err := json.Marshal(r)
	for key, value := range r.meta("").Labels {
		metav1.SetMetaDataLabel(&pv.ObjectMeta, key, value)
	}
	metav1.SetMetaDataAnnotation(&pv.ObjectMeta, Key, string(text))
	return err
}

// Destination returns the flags of `kubectl zonal move` that ask for this move.
func (r *Record) Destination() string {
	if r.Class != "" {
		return "--to-zone " + r.To + " --to-class " + r.Class
	}
	return "--to-zone " + r.To
}

// UnderWay is false for the record of a kept volume.
func (r *Record) UnderWay() bool { return r.Reached != Finished && r.Reached != Abandoned }

// The names of the objects that a move creates. The ID keeps a move from using another move's snapshot.
func (r *Record) prefix() string    { return Prefix + r.ID }
func (r *Record) className() string { return numbered(r.prefix(), r.Retries.Restore) }
func (r *Record) sourcePVC() string { return r.prefix() + "-source" }
func (r *Record) fencePVC() string  { return r.prefix() + "-fence" }
func (r *Record) trialPVC() string  { return numbered(r.prefix()+"-trial", r.Retries.Restore) }
func (r *Record) targetPVC() string { return numbered(r.prefix()+"-target", r.Retries.Restore) }
func (r *Record) firstSnapshot() string {
	return numbered(r.prefix()+"-first", r.Retries.FirstSnapshot)
}
func (r *Record) lastSnapshot() string { return numbered(r.prefix()+"-last", r.Retries.LastSnapshot) }

func numbered(name string, retries int) string {
	if retries == 0 {
		return name
	}
	return fmt.Sprint(name, "-", retries+1)
}

// workNamespace holds the temporary PVCs and snapshots.
func (r *Record) workNamespace() string { return cmp.Or(r.Namespace, r.Claim.Namespace) }

func (r *Record) meta(name string) metav1.ObjectMeta {
	labels := map[string]string{Key: r.ID}
	if r.Owner != nil {
		labels[ownerKey] = string(r.Owner.UID)
	}
	return metav1.ObjectMeta{Name: name, Labels: labels}
}
