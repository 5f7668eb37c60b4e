package collect

import (
	"cmp"
	"context"
	"errors"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/backend"
)

// snapshotRead is the answer for one handle of a request.
type snapshotRead struct {
	snapshots []inventory.Snapshot
	err       error
}

// snapshot returns none if the snapshot is missing or archived.
func snapshot(ctx context.Context, registry *backend.Registry, text string) ([]inventory.Snapshot, error) {
	handle, err := cloud.ParseSnapshotHandle(text)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	client, err := registry.Snapshots(ctx, handle.Location())
	if err != nil {
		return nil, err
	}
	switch found, err := client.GetSnapshot(ctx, handle.ID); {
	case found.Archived || errors.Is(err, cloud.ErrNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	default:
		found.Handle = handle // The connection may spell it otherwise.
		return []inventory.Snapshot{snapshotOf(found, found.Source.String())}, nil
	}
}

func snapshotsOf(ctx context.Context, registry *backend.Registry, volume string) (snapshots []inventory.Snapshot, err error) {
	handle, err := cloud.ParseHandle(volume)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	client, err := registry.Snapshots(ctx, handle.Location())
	if err != nil {
		return nil, err
	}
	listed, err := client.ListSnapshots(ctx, handle.ID)
	for _, found := range listed {
		if !found.Archived {
			snapshots = append(snapshots, snapshotOf(found, volume))
		}
	}
	return snapshots, err
}

func snapshotOf(s cloud.Snapshot, source string) inventory.Snapshot {
	described := inventory.Snapshot{
		Handle: s.Handle.String(), Source: source, Group: s.Group.String(), SizeGiB: int32(s.Size), Started: s.Started, Percent: s.Percent, Ready: s.Ready,
	}
	if s.Failed {
		described.Failure = cmp.Or(s.Failure, "EC2 gives no reason")
	}
	return described
}

// merge keeps the first read of each snapshot, and the first error.
func merge(reads []snapshotRead) (snapshots []inventory.Snapshot, firstError string) {
	seen := map[string]bool{}
	for _, read := range reads {
		if read.err != nil && firstError == "" {
			firstError = withReason(read.err)
		}
		for _, s := range read.snapshots {
			if !seen[s.Handle] {
				seen[s.Handle], snapshots = true, append(snapshots, s)
			}
		}
	}
	return snapshots, firstError
}
