package cloud

import (
	"context"
	"time"
)

//go:generate mockgen -source=snapshot.go -destination=mock/snapshot.go -package=mock

// Snapshots acts on the snapshots of one backend. Callers run one change at a time for a name or an id.
type Snapshots interface {
	// CreateSnapshot is idempotent. It returns the snapshot named spec.Name, and starts it if there is none. It
	// does not wait for completion. An existing snapshot of another volume is returned unchanged.
	CreateSnapshot(ctx context.Context, spec SnapshotSpec) (Snapshot, error)
	// GetSnapshot returns a snapshot in any state, another account's too, or ErrNotFound. An archived
	// one comes with ErrPrecondition.
	GetSnapshot(ctx context.Context, id SnapshotID) (Snapshot, error)
	// ListSnapshots returns the account's own snapshots of source or, if that is empty, of any volume.
	// They are in the order of their ids.
	ListSnapshots(ctx context.Context, source VolumeID) ([]Snapshot, error)
	// ListExtents passes the answer to emit a page at a time, in order and without overlap. It stops at emit's first error.
	ListExtents(ctx context.Context, query ExtentQuery, emit func([]Extent) error) error
	// DeleteSnapshot succeeds if there is no such snapshot.
	DeleteSnapshot(ctx context.Context, id SnapshotID) error

	// CreateGroup is idempotent. It returns the group snapshot of spec's name, and starts it if there is none. It
	// does not wait for completion. An existing group of other volumes is returned unchanged.
	CreateGroup(ctx context.Context, spec GroupSpec) (Group, error)
	// GetGroup returns a group that has any member left, or ErrNotFound.
	GetGroup(ctx context.Context, id GroupID) (Group, error)
	// GroupOf returns a snapshot's group, or the zero value if it has none or does not exist.
	GroupOf(ctx context.Context, id SnapshotID) (GroupHandle, error)
	// DeleteGroup deletes every member, and succeeds if there is none.
	DeleteGroup(ctx context.Context, id GroupID) error
}

// SnapshotSpec describes a snapshot to take.
type SnapshotSpec struct {
	// Name is the CSI name. The client tags the snapshot with it.
	Name   string
	Source VolumeID
	Tags   []Tag
	// MoreTags, if set, is called only if a snapshot is about to be taken. It returns at most room further tags.
	MoreTags func(ctx context.Context, room int) ([]Tag, error)
	// Outpost, if set, stores the snapshot instead of the region.
	Outpost Outpost
	// FastRestoreZones are the names of the zones in which to enable fast snapshot restore.
	FastRestoreZones []string
	Lock             SnapshotLock
}

// LockMode says who may lift a snapshot's lock.
type LockMode string

// A governance lock can be lifted with the right permission, and a compliance lock by nobody.
const (
	Governance LockMode = "governance"
	Compliance LockMode = "compliance"
)

// SnapshotLock keeps a snapshot from deletion, either for Days or until Until. The zero value is no lock.
type SnapshotLock struct {
	Mode  LockMode
	Days  int32
	Until time.Time
	// CoolOffHours is how long a compliance lock can still be lifted.
	CoolOffHours int32
}

// Snapshot is an EBS snapshot.
type Snapshot struct {
	Handle SnapshotHandle
	Source Handle
	// Group is the zero value for a snapshot that was taken alone.
	Group GroupHandle
	// Size is that of the volume that it was taken of.
	Size    GiB
	Started time.Time
	// Ready is set once it is complete, and Failed if it is in EC2's error state.
	Ready, Failed bool
	// Failure is EC2's reason, where it gives one.
	Failure   string
	Encrypted bool
	// Empty is set where EC2 says that no block of its volume had been written.
	Empty bool
	// Percent is EC2's progress, which can reach 100 before the snapshot is ready.
	Percent int32
	// Archived is set for a snapshot that EC2 calls completed, but that nothing can read.
	Archived bool
}
