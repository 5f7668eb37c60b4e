// Package inventory defines the request that kubectl-zonal and zonal-manager send to a controller, and the reply. The
// programs can be of different releases, so fields are only ever added.
package inventory

import "time"

// Request says which volumes to describe.
type Request struct {
	// Handles are CSI volume ids.
	Handles []string `json:"handles,omitempty"`
	// Tagged adds every other volume that carries this cluster's tags.
	Tagged bool `json:"tagged,omitempty"`
	// Modifications adds each volume's latest modification.
	Modifications bool `json:"modifications,omitempty"`
	// Snapshots are CSI snapshot ids.
	Snapshots []string `json:"snapshots,omitempty"`
	// SnapshotsOf are CSI volume ids. The volumes need not exist any longer.
	SnapshotsOf []string `json:"snapshotsOf,omitempty"`
	// Instances are read after the request arrives, and never from a cache.
	Instances []InstanceRef `json:"instances,omitempty"`
	// Destination and Copies are each asked for alone. The report then has only Destination, or only the snapshots.
	Destination *DestinationRequest `json:"destination,omitempty"`
	Copies      *CopiesRequest      `json:"copies,omitempty"`
	// Recovery lists snapshots by their tags alone.
	Recovery *RecoveryRequest `json:"recovery,omitempty"`
}

// InstanceRef says where to look for an EC2 instance: in every backend of its zone's region.
type InstanceRef struct {
	ID string `json:"id"`
	// Zone may be empty for the controller's own region.
	Zone string `json:"zone,omitempty"`
}

// Report is EC2's view, through the controller's credentials.
type Report struct {
	// ClusterID is empty if the controller has none. Its volumes then look like those of any other cluster without an id.
	ClusterID string    `json:"clusterID,omitempty"`
	Backends  []Backend `json:"backends"`
	// Volumes starts with one for each of the request's handles, in their order.
	Volumes []Volume `json:"volumes"`
	// Snapshots are those of the request that EC2 shows, in no order. SnapshotsError is set if some could not be read.
	Snapshots      []Snapshot `json:"snapshots,omitempty"`
	SnapshotsError string     `json:"snapshotsError,omitempty"`
	// Instances has one for each of the request's, in their order. An older controller gives none.
	Instances []Instance `json:"instances,omitempty"`
	// Destination is nil unless it was asked for, or if the controller is too old to answer.
	Destination *Destination `json:"destination,omitempty"`
	// Recovery is nil unless it was asked for, or if the controller is too old to answer.
	Recovery *Recovery `json:"recovery,omitempty"`
}

// InstanceState is EC2's name for a state.
type InstanceState string

// The states in which an instance runs nothing. One that is stopping or shutting-down may still write.
const (
	InstanceStopped    InstanceState = "stopped"
	InstanceTerminated InstanceState = "terminated"
)

// Instance is an EC2 instance.
type Instance struct {
	ID string `json:"id"`
	// State is empty, and Error says why, if the instance could not be read or no backend lists it.
	State InstanceState `json:"state,omitempty"`
	Error string        `json:"error,omitempty"`
	// Hibernated is set for a stopped instance that may have kept its memory, and so its processes and mounts.
	Hibernated bool `json:"hibernated,omitempty"`
	// ConsistencyWindow is how much older than the request the state may be.
	ConsistencyWindow time.Duration `json:"consistencyWindow,omitempty"`
}

// Snapshot is an EBS snapshot.
type Snapshot struct {
	Handle string `json:"handle"`
	// Source is the volume's handle. For a snapshot of Request.SnapshotsOf it is spelled as it is there.
	Source string `json:"source"`
	// Group is the handle of its group snapshot, if it has one.
	Group   string    `json:"group,omitempty"`
	SizeGiB int32     `json:"sizeGiB"`
	Started time.Time `json:"started"`
	// Percent is EC2's progress.
	Percent int32 `json:"percent"`
	Ready   bool  `json:"ready,omitempty"`
	// Failure is set, to EC2's reason if it gives one, for a snapshot in the error state.
	Failure string `json:"failure,omitempty"`
	// CopyOf is set for one of Request.Copies, to its source's id. Source, Group and Started are then the source's.
	CopyOf string `json:"copyOf,omitempty"`
}

// Backend is one region under one identity.
type Backend struct {
	// Name is that of the backends file, or else the region.
	Name   string `json:"name"`
	Region string `json:"region"`
	// Account is as in the backend's handles: empty under the controller's own credentials.
	Account string   `json:"account,omitempty"`
	Zones   []string `json:"zones,omitempty"`
	// Error is set if the backend could not be read.
	Error string `json:"error,omitempty"`
}

// Health is a volume's state in a word.
type Health string

// Missing means that the backend has no such volume, and Unknown that it or its status checks could not be read.
const (
	Healthy   Health = "Healthy"
	Unhealthy Health = "Unhealthy"
	Missing   Health = "Missing"
	Unknown   Health = "Unknown"
)

// Volume is an EBS volume. Zone is empty if it could not be read.
type Volume struct {
	Handle      string            `json:"handle"`
	Backend     string            `json:"backend,omitempty"`
	Zone        string            `json:"zone,omitempty"`
	Type        string            `json:"type,omitempty"`
	SizeGiB     int32             `json:"sizeGiB,omitempty"`
	IOPS        int32             `json:"iops,omitempty"`
	Throughput  int32             `json:"throughput,omitempty"`
	Encrypted   bool              `json:"encrypted"`
	KMSKeyID    string            `json:"kmsKeyID,omitempty"`
	MultiAttach bool              `json:"multiAttach,omitempty"`
	Tags        map[string]string `json:"tags,omitempty"`
	Attachments []Attachment      `json:"attachments,omitempty"`
	Health      Health            `json:"health"`
	// Problem explains any health but Healthy.
	Problem string `json:"problem,omitempty"`
	// Modification is nil if the volume has never been modified, or if ModificationError is set.
	Modification      *Modification `json:"modification,omitempty"`
	ModificationError string        `json:"modificationError,omitempty"`
}

// Modification is a volume's latest, which is the only one that EC2 lists. Its times are by EC2's clock.
type Modification struct {
	// InProgress is set in the states modifying and optimizing, in which EC2 allows no other.
	InProgress bool      `json:"inProgress,omitempty"`
	SizeGiB    int32     `json:"sizeGiB"`
	Started    time.Time `json:"started"`
	Ended      time.Time `json:"ended,omitzero"`
	// Percent is EC2's progress.
	Percent int32 `json:"percent"`
}

// Attachment ties a volume to an instance. It may still be attaching or detaching.
type Attachment struct {
	Instance string `json:"instance"`
	Device   string `json:"device"`
}
