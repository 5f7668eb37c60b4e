package recovery

import (
	"context"
	"time"

	"github.com/zonal-csi/zonal/internal/ownership"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// Backends is what a cloud.Backends also has if it can copy snapshots and take final ones.
type Backends interface {
	// Recovery returns a client of the backend that owns a location's handles.
	Recovery(ctx context.Context, at cloud.Location) (Client, error)
	// LocationOf looks up a name of the backends file. It does not call EC2.
	LocationOf(ctx context.Context, backend string) (cloud.Location, error)
}

// Client acts on the snapshots of one backend. Each call is idempotent. Callers run one change at a time for a
// snapshot, and one Copy at a time for a volume.
type Client interface {
	// Get returns nil if there is no such snapshot.
	Get(ctx context.Context, id cloud.SnapshotID) (*Snapshot, error)
	// List returns the driver's snapshots and copies, of any cluster.
	List(ctx context.Context, query Query) ([]Snapshot, error)
	// Delete is DeleteSnapshot, except that a lock is no error.
	Delete(ctx context.Context, id cloud.SnapshotID) (locked bool, err error)
	// GetBeforeDelete waits for a volume that may be too new to show, whichever controller created it. The result is
	// empty if reads show it deleted, or lack it for the whole consistency window. After cloud.ErrNotFound the volume
	// counts as deleted, and the caller must not ask EC2 to delete it, since its tags have not been read.
	GetBeforeDelete(ctx context.Context, id cloud.VolumeID) (cloud.Volume, error)
	// TakeFinal returns once a detached volume has a complete, recent snapshot of spec's name that started after lastAttached.
	TakeFinal(ctx context.Context, spec cloud.SnapshotSpec, retention time.Duration, lastAttached time.Time) error

	// Offer makes a complete snapshot ready to be copied. If account is set, it shares it with that account.
	Offer(ctx context.Context, id cloud.SnapshotID, account string) error
	// Withdraw ends that share.
	Withdraw(ctx context.Context, id cloud.SnapshotID, account string) error

	// CheckDestination fails if this backend cannot take a copy: with cloud.ErrUnavailable if it is only down.
	CheckDestination(ctx context.Context) error
	// Copy makes this backend's copy of another's snapshot, and does not wait for it. It calls offer just before a request.
	Copy(ctx context.Context, source *Snapshot, spec CopySpec, offer func() error) (complete bool, err error)
	// FindCopy returns this backend's best copy of a snapshot, or nil if none is complete or pending.
	FindCopy(ctx context.Context, source cloud.SnapshotID) (*Snapshot, error)
	// DeleteCopies deletes all that the driver made. One that is locked is marked as expired instead.
	DeleteCopies(ctx context.Context, source cloud.SnapshotID) error
}

// Query narrows a list.
type Query struct {
	Namespace string
	// Expired leaves only the expired snapshots, and those whose CopyTo leads to other backends that may have some.
	Expired bool
	// CopiesOf, if set, narrows it to the copies of that volume's snapshots, in place of Expired.
	CopiesOf cloud.VolumeID
}

// CopySpec describes a copy. It is encrypted if its source is, whatever Encrypted says.
type CopySpec struct {
	Encrypted bool
	KMSKeyID  string
	Lock      cloud.SnapshotLock
}

// Snapshot is an EBS snapshot, and what its tags say.
type Snapshot struct {
	cloud.Snapshot
	Record

	// Owner is its account and region, both always set.
	Owner   cloud.Location
	Cluster ownership.Owner
	// GroupID and GroupSize are set for a group's member, and for its copy too.
	GroupID   cloud.GroupID
	GroupSize int
	Final     bool
	// Expires is by EC2's clock. It is zero for a snapshot that is pending, or does not expire.
	Expires time.Time
	// Expired is set only in a list.
	Expired bool
	// Tags is empty in a list.
	Tags []cloud.Tag
}

// FinalName returns the start of the CSI name of a volume's final snapshots.
func FinalName(volume cloud.VolumeID) string { return "final-" + string(volume) }
