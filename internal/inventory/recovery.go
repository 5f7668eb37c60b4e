package inventory

import (
	"time"

	"github.com/zonal-csi/zonal/internal/recovery"
)

// RecoveryRequest asks for the driver's snapshots and copies in every backend, whichever cluster took them.
type RecoveryRequest struct {
	// Namespace, if set, leaves out all but the snapshots of its PVCs.
	Namespace string `json:"namespace,omitempty"`
	// Handle, if set, asks for that snapshot or copy and nothing else. The answer has no backend, and is empty if it cannot be read.
	Handle string `json:"handle,omitempty"`
	// Regions are read too, with the controller's own credentials. So is any backend that a listed snapshot is copied to.
	Regions []string `json:"regions,omitempty"`
	// Prune, if set, narrows the list to the snapshots that have expired, and deletes them.
	Prune *Prune `json:"prune,omitempty"`
}

// Prune is the only request that changes anything.
type Prune struct {
	// Cluster is whose snapshots to delete. The default is the controller's own.
	Cluster string `json:"cluster,omitempty"`
	DryRun  bool   `json:"dryRun,omitempty"`
}

// Recovery is the answer. A backend that could not be listed has an Error in Report.Backends.
type Recovery struct {
	// Snapshots are in no order. Archived ones are among them, and are not ready.
	Snapshots []RecoverySnapshot `json:"snapshots"`
}

// RecoverySnapshot is a snapshot or a copy, as EC2 and its tags describe it.
type RecoverySnapshot struct {
	// Handle is this controller's, and restores in any zone of Backend, which is a name in Report.Backends.
	Handle  string `json:"handle"`
	Backend string `json:"backend"`
	// Cluster is the id of the cluster that took it, if that had one.
	Cluster string `json:"cluster,omitempty"`
	// Original is the snapshot's own id or, for a copy, its source's. Those with the same one hold the same data.
	Original string `json:"original"`
	IsCopy   bool   `json:"isCopy,omitempty"`
	// Volume is the id of the volume that the original was taken of.
	Volume string `json:"volume"`
	// Time is how new the data is: when the original was started or, if that is earlier, when the PVC was deleted.
	Time      time.Time `json:"time"`
	SizeGiB   int32     `json:"sizeGiB"`
	Encrypted bool      `json:"encrypted"`
	Ready     bool      `json:"ready"`
	Archived  bool      `json:"archived,omitempty"`
	Percent   int32     `json:"percent"`
	// Failure is set for one in EC2's error state.
	Failure string `json:"failure,omitempty"`
	// Group is the id of the group snapshot that the original is in, and GroupSize is how many volumes that was taken of.
	Group     string `json:"group,omitempty"`
	GroupSize int    `json:"groupSize,omitempty"`
	// Final is set for one that DeleteVolume took.
	Final bool `json:"final,omitempty"`
	// Expires is set, once it is complete, for a final snapshot and for a locked copy of a deleted snapshot.
	Expires time.Time `json:"expires,omitzero"`
	// PVC is nil if the tags name none, as for a snapshot of an earlier release.
	PVC *recovery.PVC `json:"pvc,omitempty"`
	// PruneError is why an expired snapshot was not deleted, and Locked is set if that is only its lock.
	PruneError string `json:"pruneError,omitempty"`
	Locked     bool   `json:"locked,omitempty"`
}

// RestoredFromKey is the annotation of a restored PVC, and of its imported VolumeSnapshotContent. It has the snapshot's Original.
const RestoredFromKey = "zonal-csi.github.io/restored-from"
