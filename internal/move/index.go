package move

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// An Index holds the records of a list of PersistentVolumes, for the commands that only report on moves.
type Index struct {
	// ByVolume has every record, under the name of the PersistentVolume that holds it.
	ByVolume map[string]*Record
	// ByPVC and ByID have the moves that are under way.
	ByPVC map[types.NamespacedName]*Record
	ByID  map[string]*Record
	// Unreadable has an error for each record that is damaged.
	Unreadable []error
}

// IndexOf reads the records.
func IndexOf(volumes []*corev1.PersistentVolume) Index {
	x := Index{ByVolume: map[string]*Record{}, ByPVC: map[types.NamespacedName]*Record{}, ByID: map[string]*Record{}}
	for _, pv := range volumes {
		if IsTemporary(pv) {
			continue
		}
		switch r, err := RecordOf(pv); {
		case err != nil:
			x.Unreadable = append(x.Unreadable, err)
		case r == nil:
		case r.UnderWay():
			x.ByVolume[pv.Name], x.ByID[r.ID] = r, r
			x.ByPVC[types.NamespacedName{Namespace: r.Claim.Namespace, Name: r.Claim.Name}] = r
		case pv.Status.Phase != corev1.VolumeBound || r.namesClaimOf(pv): // Otherwise somebody has put it to use again.
			x.ByVolume[pv.Name] = r
		}
	}
	return x
}

// Restoring tells whether a move that is under way has created a PersistentVolume, as a trial or as the new volume.
func (x Index) Restoring(pv *corev1.PersistentVolume) bool {
	for _, r := range x.ByID {
		// In a rollback, the new volume may have a record of its own.
		if pv.Name != r.Volume && (pv.Name == r.NewVolume || (x.ByVolume[pv.Name] == nil && r.namesClaimOf(pv))) {
			return true
		}
	}
	return false
}

// namesClaimOf tells whether a PersistentVolume's claimRef is one of the move's temporary PVCs.
func (r *Record) namesClaimOf(pv *corev1.PersistentVolume) bool {
	ref := pv.Spec.ClaimRef
	return ref != nil && strings.HasPrefix(ref.Name, r.prefix()+"-") && (ref.Namespace == r.workNamespace() || ref.Namespace == r.Claim.Namespace)
}

// IsTemporary tells whether a PersistentVolume is one that a move deletes again, and that owns no EBS volume.
func IsTemporary(pv *corev1.PersistentVolume) bool {
	return metav1.HasLabel(pv.ObjectMeta, TemporaryKey)
}

// MovingTo returns the zone that a fenced PVC is moving to, or "". It is for a user who may not read the records.
func MovingTo(pvc *corev1.PersistentVolumeClaim) string { return pvc.Annotations[movingKey] }
