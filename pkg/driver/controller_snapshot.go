package driver

import (
	"cmp"
	"context"
	"fmt"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// CreateSnapshot returns once EC2 has started the snapshot. It is idempotent, and the caller polls by calling
// it again.
func (c *controller) CreateSnapshot(ctx context.Context, request *csi.CreateSnapshotRequest) (*csi.CreateSnapshotResponse, error) {
	spec, class, source, err := c.parseSnapshotRequest(request)
	if err != nil {
		return nil, err
	}
	client, err := c.Backends.Snapshots(ctx, source.Location())
	if err != nil {
		return nil, err
	}
	release, err := c.locks.take(ctx, fmt.Sprintf("snapshot name %q", spec.Name))
	if err != nil {
		return nil, err
	}
	defer release()

	snapshot, err := client.CreateSnapshot(ctx, spec)
	c.handover.noteSnapshot()
	if err != nil {
		return nil, err
	}
	if snapshot.Source.ID != source.ID {
		return nil, cause.Errorf(errNameTaken, "snapshot %s already has the name %q, but it is of volume %s, not %s: "+adviceNameTaken,
			snapshot.Handle, spec.Name, snapshot.Source, source)
	}
	if err := c.copySnapshots(ctx, class, snapshot); err != nil {
		return nil, err
	}
	return &csi.CreateSnapshotResponse{Snapshot: c.snapshotReply(snapshot)}, nil
}

func (c *controller) parseSnapshotRequest(request *csi.CreateSnapshotRequest) (spec cloud.SnapshotSpec, class snapshotClass, source cloud.Handle, err error) {
	class, badClass := parseSnapshotClass(request.GetParameters())
	tags, badTags := c.snapshotTags(request.GetName(), class.tagging)
	source, badSource := cloud.ParseHandle(request.GetSourceVolumeId())
	spec = cloud.SnapshotSpec{
		Name: request.GetName(), Source: source.ID, Tags: tags, MoreTags: c.recoveryTags(source.Location(), []cloud.VolumeID{source.ID}, false, class.copies),
		Outpost: class.outpost, FastRestoreZones: class.fastRestoreZones, Lock: class.lock,
	}
	return spec, class, source, cmp.Or(
		checkName(request.GetName()), require("source_volume_id", request.GetSourceVolumeId()), badClass, c.checkCanCopy(class.copies), badTags, badSource)
}

func snapshotLock(id cloud.SnapshotID) string { return "snapshot " + string(id) }

func (c *controller) DeleteSnapshot(ctx context.Context, request *csi.DeleteSnapshotRequest) (*csi.DeleteSnapshotResponse, error) {
	if err := require("snapshot_id", request.GetSnapshotId()); err != nil {
		return nil, err
	}
	handle, err := cloud.ParseSnapshotHandle(request.GetSnapshotId())
	if err != nil {
		return &csi.DeleteSnapshotResponse{}, ignoreNotFound(err)
	}
	client, err := c.Backends.Snapshots(ctx, handle.Location())
	if err != nil {
		return &csi.DeleteSnapshotResponse{}, ignoreNotFound(err)
	}
	release, err := c.locks.take(ctx, snapshotLock(handle.ID))
	if err != nil {
		return nil, err
	}
	defer release()
	if err := c.checkNotGroupMember(ctx, client, handle.ID); err != nil {
		return nil, err
	}
	if err := c.deleteCopies(ctx, handle); err != nil {
		return nil, err
	}
	return &csi.DeleteSnapshotResponse{}, client.DeleteSnapshot(ctx, handle.ID)
}

func (c *controller) GetSnapshot(ctx context.Context, request *csi.GetSnapshotRequest) (*csi.GetSnapshotResponse, error) {
	if err := require("snapshot_id", request.GetSnapshotId()); err != nil {
		return nil, err
	}
	snapshot, err := c.usableSnapshot(ctx, request.GetSnapshotId())
	if err != nil {
		return nil, err
	}
	return &csi.GetSnapshotResponse{Snapshot: c.snapshotReply(snapshot)}, nil
}

// usableSnapshot fails for a snapshot in EC2's error state, which would otherwise look "not ready yet" forever.
func (c *controller) usableSnapshot(ctx context.Context, snapshotID string) (cloud.Snapshot, error) {
	handle, err := cloud.ParseSnapshotHandle(snapshotID)
	if err != nil {
		return cloud.Snapshot{}, err
	}
	snapshot, err := c.snapshotOrCopy(ctx, handle)
	if err == nil && snapshot.Failed {
		err = cause.Errorf(cloud.ErrPrecondition, "snapshot %s "+cause.InErrorState+" (%s): delete it, and take another",
			snapshot.Handle, cmp.Or(snapshot.Failure, "no reason given"))
	}
	return snapshot, err
}

func (c *controller) getSnapshot(ctx context.Context, handle cloud.SnapshotHandle) (cloud.Snapshot, error) {
	client, err := c.Backends.Snapshots(ctx, handle.Location())
	if err != nil {
		return cloud.Snapshot{}, err
	}
	return client.GetSnapshot(ctx, handle.ID)
}

// snapshotReply names the group only if group snapshots are enabled: a caller never deletes a group's member
// on its own.
func (c *controller) snapshotReply(snapshot cloud.Snapshot) *csi.Snapshot {
	if !c.GroupSnapshots {
		snapshot.Group = cloud.GroupHandle{}
	}
	return &csi.Snapshot{
		SnapshotId:      snapshot.Handle.String(),
		SourceVolumeId:  snapshot.Source.String(),
		SizeBytes:       snapshot.Size.Bytes(),
		CreationTime:    timestamppb.New(snapshot.Started),
		ReadyToUse:      snapshot.Ready && !c.copying.has(snapshot.Handle.ID),
		GroupSnapshotId: snapshot.Group.String(),
	}
}
