package ebs

import (
	"context"
	"slices"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/ownership"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/batch"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/resource"
)

// snapshots implements cloud.Snapshots. It is a type of its own so that Connection has no such methods.
type snapshots struct{ *Connection }

// Snapshots returns the client for the region's snapshots.
func (c *Connection) Snapshots() cloud.Snapshots { return snapshots{c} }

// GetSnapshot implements cloud.Snapshots.
func (s snapshots) GetSnapshot(ctx context.Context, id cloud.SnapshotID) (cloud.Snapshot, error) {
	found, err := s.get(ctx, id)
	switch {
	case err != nil:
		return cloud.Snapshot{}, lookupError(err, "snapshot "+string(id))
	case found == nil:
		return cloud.Snapshot{}, cause.Errorf(cloud.ErrNotFound, "snapshot %s does not exist in %s: check the handle and its region", id, s.region)
	case found.Archived:
		return s.export(found), cause.Errorf(cloud.ErrPrecondition,
			"snapshot %s is archived: bring it back with aws ec2 restore-snapshot-tier, and retry", id)
	}
	return s.export(found), nil
}

// get returns a snapshot, or nil if it does not exist. It waits for one that is too new to show.
func (s snapshots) get(ctx context.Context, id cloud.SnapshotID) (*resource.Snapshot, error) {
	return s.nextRead(id, s.read.snapshot.Poll(ctx, id))
}

func (s snapshots) nextRead(id cloud.SnapshotID, next batch.Next[*resource.Snapshot]) (*resource.Snapshot, error) {
	for {
		read, err := next()
		if found := s.recent.Snapshot(read); err != nil || found != nil || !s.recent.IsSnapshotTooNew(id, read.Began) {
			return found, err
		}
	}
}

// ListSnapshots implements cloud.Snapshots.
func (s snapshots) ListSnapshots(ctx context.Context, source cloud.VolumeID) ([]cloud.Snapshot, error) {
	next := s.read.snapshotsOf.Poll(ctx, source)
	if source == "" {
		next = s.read.allSnapshots.Poll(ctx, struct{}{})
	}
	newest := s.recent.NewestSnapshot(source)
	for {
		read, err := next()
		if err != nil {
			return nil, lookupError(err, "the snapshots in "+s.region)
		}
		if s.recent.IsSnapshotTooNew(newest, read.Began) && !containsSnapshot(read.Value, newest) {
			continue
		}
		listed := make([]cloud.Snapshot, 0, len(read.Value))
		for _, found := range s.recent.Snapshots(read) {
			listed = append(listed, s.export(found))
		}
		return listed, nil
	}
}

func containsSnapshot(list []*resource.Snapshot, id cloud.SnapshotID) bool {
	return slices.ContainsFunc(list, func(other *resource.Snapshot) bool { return other.Handle.ID == id })
}

// ownedBy returns the snapshots that belong to the cluster that spec's tags name.
func ownedBy(spec cloud.SnapshotSpec, list []*resource.Snapshot) []*resource.Snapshot {
	return ownership.Select(ownership.Of(spec.Tags), list, func(other *resource.Snapshot) ownership.Owner { return other.Owner })
}

func (s snapshots) export(found *resource.Snapshot) cloud.Snapshot {
	exported := found.Snapshot
	exported.Ready = exported.Ready && !s.recent.SnapshotOptions(found.Handle.ID).Incomplete
	return exported
}
