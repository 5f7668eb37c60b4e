package cloud

import (
	"context"
	"time"
)

// Modifications reads the modifications of one backend's volumes.
type Modifications interface {
	// LatestModification returns nil for a volume that has never been modified. The answer may be stale.
	LatestModification(ctx context.Context, id VolumeID) (*Modification, error)
}

// Modification is a change of a volume's type, size or performance. Its times are by EC2's clock.
type Modification struct {
	// InProgress is set in the states modifying and optimizing.
	InProgress bool
	// Size is the one that was asked for.
	Size           GiB
	Started, Ended time.Time
	Percent        int32
}

// InstanceStatus is what one read shows of an instance.
type InstanceStatus struct {
	// State is EC2's name for it, such as running or shutting-down.
	State string
	// Hibernated is set for a stopped instance that may have kept its memory, and so its processes and mounts.
	Hibernated bool
	// ConsistencyWindow is how much older than the read that state may be.
	ConsistencyWindow time.Duration
}

// InstanceAttachments is what takes up an instance's attachment slots.
type InstanceAttachments struct {
	Interfaces int
	// Volumes leaves out the root volume, and those that are detaching.
	Volumes []VolumeID
}
