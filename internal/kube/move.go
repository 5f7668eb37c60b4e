package kube

import (
	"encoding/json"
	"strings"
	"time"
)

// These are internal/move's, which the driver does not link.
const (
	moveAnnotation     = "zonal-csi.github.io/move"
	moveTemporaryLabel = "zonal-csi.github.io/temporary-for-move"
	movePrefix         = "zonal-move-"
	moveAbandoned      = "abandoned"
)

// moveRecord holds the fields that the driver reads of a move's record.
type moveRecord struct {
	ID, Reached string
	Claim       struct {
		Metadata struct{ Namespace, Name string }
	}
	FencedAt time.Time
}

// fencedBy returns the record of the move that has taken a volume from its PVC, or nil. The claimRef then names a
// temporary PVC.
func (pv *persistentVolume) fencedBy() *moveRecord {
	var r moveRecord
	if json.Unmarshal([]byte(pv.Metadata.Annotations[moveAnnotation]), &r) != nil || !strings.HasPrefix(pv.Spec.ClaimRef.Name, movePrefix+r.ID+"-") {
		return nil
	}
	return &r
}

// isDiscardedByMove is true of a trial volume, and of a new volume that its move has not handed over or has taken
// back. It goes by nothing that the name of a user's PVC could imitate.
func (pv *persistentVolume) isDiscardedByMove() bool {
	if r := pv.fencedBy(); r != nil {
		return r.Reached == moveAbandoned
	}
	ref := pv.Spec.ClaimRef
	isWithdrawn := ref.Name == movePrefix+ref.UID+"-source"
	return isWithdrawn || strings.HasPrefix(ref.Name, movePrefix) && strings.HasPrefix(pv.Spec.StorageClassName, movePrefix)
}
