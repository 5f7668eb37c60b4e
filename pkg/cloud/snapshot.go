package cloud

import (
	"context"
	"time"
)

//go:generate mockgen -source=snapshot.go -destination=mock/snapshot.go -package=mock

// Snapshots acts on the snapshots of one backend.
type Snapshots interface {
	// GetSnapshot returns a snapshot in any state, another account's too, or ErrNotFound.
	GetSnapshot(ctx context.Context, id SnapshotID) (Snapshot, error)
}

// Snapshot is an EBS snapshot.
type Snapshot struct {
	Handle SnapshotHandle
	Source Handle
	// Size is that of the volume that it was taken of.
	Size    GiB
	Started time.Time
	// Ready is set once it is complete, and Failed if it is in EC2's error state.
	Ready, Failed bool
	Encrypted     bool
}
