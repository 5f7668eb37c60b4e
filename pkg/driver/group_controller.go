package driver

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// maxGroupMembers is how many volumes EC2 snapshots together.
const maxGroupMembers = 128

// groupController is the GroupController service. It shares the controller's locks.
type groupController struct {
	csi.UnimplementedGroupControllerServer
	c *controller
}

func (*groupController) GroupControllerGetCapabilities(
	context.Context, *csi.GroupControllerGetCapabilitiesRequest,
) (*csi.GroupControllerGetCapabilitiesResponse, error) {
	rpc := &csi.GroupControllerServiceCapability_RPC{Type: csi.GroupControllerServiceCapability_RPC_CREATE_DELETE_GET_VOLUME_GROUP_SNAPSHOT}
	return &csi.GroupControllerGetCapabilitiesResponse{Capabilities: []*csi.GroupControllerServiceCapability{
		{Type: &csi.GroupControllerServiceCapability_Rpc{Rpc: rpc}},
	}}, nil
}

// CreateVolumeGroupSnapshot returns once EC2 has started the snapshots. It is idempotent, and the caller polls
// by calling it again.
func (g *groupController) CreateVolumeGroupSnapshot(
	ctx context.Context, request *csi.CreateVolumeGroupSnapshotRequest,
) (*csi.CreateVolumeGroupSnapshotResponse, error) {
	if err := checkName(request.GetName()); err != nil {
		return nil, err
	}
	each, class, err := g.c.memberSpec(request.GetName(), request.GetParameters())
	if err != nil {
		return nil, err
	}
	client, at, sources, err := g.sourcesOwner(ctx, request.GetSourceVolumeIds())
	if err != nil {
		return nil, err
	}
	release, err := g.c.locks.take(ctx, fmt.Sprintf("group snapshot name %q", each.Name))
	if err != nil {
		return nil, err
	}
	defer release()

	each.MoreTags = g.c.recoveryTags(at, sources, true, class.copies)
	group, err := client.CreateGroup(ctx, cloud.GroupSpec{Each: each, Sources: sources})
	g.c.handover.noteSnapshot()
	if err != nil {
		return nil, err
	}
	if !slices.Equal(group.Sources, sources) {
		return nil, cause.Errorf(errNameTaken, "group snapshot %s already has the name %q, but it is of the volumes %v, not %v: "+adviceNameTaken,
			group.Handle, each.Name, group.Sources, sources)
	}
	if err := g.c.copySnapshots(ctx, class.snapshotClass, group.Members...); err != nil {
		return nil, err
	}
	return &csi.CreateVolumeGroupSnapshotResponse{GroupSnapshot: g.reply(group)}, nil
}

// sourcesOwner finds the one backend that owns the volumes, and sorts their ids.
func (g *groupController) sourcesOwner(ctx context.Context, volumeIDs []string) (owner cloud.Snapshots, at cloud.Location, sources []cloud.VolumeID, err error) {
	if len(volumeIDs) > maxGroupMembers {
		return nil, at, nil, cause.Errorf(cloud.ErrPrecondition, "the group has %d volumes, and EC2 snapshots up to %d together: split it", len(volumeIDs), maxGroupMembers)
	}
	if len(volumeIDs) == 0 {
		return nil, at, nil, missing("source_volume_ids")
	}
	for _, text := range volumeIDs {
		handle, err := cloud.ParseHandle(text)
		if err := cmp.Or(require("each of source_volume_ids", text), err); err != nil {
			return nil, at, nil, err
		}
		// Clients are compared, not locations: a handle may include the controller's own region.
		client, err := g.c.Backends.Snapshots(ctx, handle.Location())
		switch {
		case err != nil:
			return nil, at, nil, err
		case owner != nil && client != owner:
			return nil, at, nil, cause.Errorf(cloud.ErrPrecondition, "volumes %s and %s are in different regions or accounts, "+
				"and EC2 can snapshot volumes together only while one instance has them all: make a group for each", volumeIDs[0], handle)
		case slices.Contains(sources, handle.ID):
			return nil, at, nil, invalid("source_volume_ids has %s twice: name each volume once", handle)
		}
		owner, at, sources = client, handle.Location(), append(sources, handle.ID)
	}
	slices.Sort(sources)
	return owner, at, sources, nil
}

func (g *groupController) GetVolumeGroupSnapshot(ctx context.Context, request *csi.GetVolumeGroupSnapshotRequest) (*csi.GetVolumeGroupSnapshotResponse, error) {
	client, id, err := g.groupOwner(ctx, request.GetGroupSnapshotId())
	if err != nil {
		return nil, err
	}
	group, err := client.GetGroup(ctx, id)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(checkMembers(group, request.GetSnapshotIds()), checkRestorable(group)); err != nil {
		return nil, err
	}
	return &csi.GetVolumeGroupSnapshotResponse{GroupSnapshot: g.reply(group)}, nil
}

func (g *groupController) DeleteVolumeGroupSnapshot(
	ctx context.Context, request *csi.DeleteVolumeGroupSnapshotRequest,
) (*csi.DeleteVolumeGroupSnapshotResponse, error) {
	client, id, err := g.groupOwner(ctx, request.GetGroupSnapshotId())
	if err != nil {
		return &csi.DeleteVolumeGroupSnapshotResponse{}, ignoreNotFound(err)
	}
	release, err := g.c.locks.take(ctx, "group snapshot "+string(id))
	if err != nil {
		return nil, err
	}
	defer release()

	group, err := client.GetGroup(ctx, id)
	if err == nil {
		err = checkMembers(group, request.GetSnapshotIds())
	}
	if err := ignoreNotFound(err); err != nil {
		return nil, err
	}
	members, keys := make([]cloud.SnapshotHandle, len(group.Members)), make([]string, len(group.Members))
	for i, member := range group.Members {
		members[i], keys[i] = member.Handle, snapshotLock(member.Handle.ID)
	}
	releaseMembers, err := g.c.locks.take(ctx, keys...)
	if err != nil {
		return nil, err
	}
	defer releaseMembers()
	if err := g.c.deleteCopies(ctx, members...); err != nil {
		return nil, err
	}
	return &csi.DeleteVolumeGroupSnapshotResponse{}, client.DeleteGroup(ctx, id)
}

func (g *groupController) groupOwner(ctx context.Context, groupID string) (cloud.Snapshots, cloud.GroupID, error) {
	handle, err := cloud.ParseGroupHandle(groupID)
	if err := cmp.Or(require("group_snapshot_id", groupID), err); err != nil {
		return nil, "", err
	}
	client, err := g.c.Backends.Snapshots(ctx, handle.Location())
	return client, handle.ID, err
}

// checkMembers compares a caller's list with the group. The list may name members that are gone,
// as it does when a deletion is retried.
func checkMembers(group cloud.Group, snapshotIDs []string) error {
	listed := map[cloud.SnapshotID]bool{}
	for _, text := range snapshotIDs {
		handle, err := cloud.ParseSnapshotHandle(text)
		if err != nil {
			return invalid("snapshot_ids: %v", err)
		}
		listed[handle.ID] = true
	}
	for _, member := range group.Members {
		if !listed[member.Handle.ID] {
			return invalid("snapshot_ids lacks %s, which belongs to group snapshot %s: list all of its snapshots", member.Handle, group.Handle)
		}
	}
	if len(listed) > len(group.Sources) {
		return invalid("snapshot_ids has %d snapshots, and group snapshot %s was taken of %d volumes: list only its own", len(listed), group.Handle, len(group.Sources))
	}
	return nil
}

// checkRestorable fails for a group that can never be restored in full.
func checkRestorable(group cloud.Group) error {
	if len(group.Members) < len(group.Sources) {
		return cause.Errorf(cloud.ErrPrecondition, "group snapshot %s has only %d of its %d snapshots left: delete it, and take another",
			group.Handle, len(group.Members), len(group.Sources))
	}
	for _, member := range group.Members {
		if member.Failed {
			return cause.Errorf(cloud.ErrPrecondition, "snapshot %s "+cause.InErrorState+" (%s): delete group snapshot %s, and take another",
				member.Handle, cmp.Or(member.Failure, "no reason given"), group.Handle)
		}
	}
	return nil
}

// checkNotGroupMember prevents DeleteSnapshot from breaking up a group. Without the GroupController service,
// DeleteSnapshot is the only way to delete a member, so it is allowed.
func (c *controller) checkNotGroupMember(ctx context.Context, client cloud.Snapshots, id cloud.SnapshotID) error {
	if !c.GroupSnapshots {
		return nil
	}
	group, err := client.GroupOf(ctx, id)
	if err == nil && group.ID != "" {
		return invalid("snapshot %s belongs to group snapshot %s, and cannot be deleted alone: delete the group", id, group)
	}
	return err
}

func (g *groupController) reply(group cloud.Group) *csi.VolumeGroupSnapshot {
	reply := &csi.VolumeGroupSnapshot{GroupSnapshotId: group.Handle.String(), CreationTime: timestamppb.New(group.Members[0].Started), ReadyToUse: true}
	for _, member := range group.Members {
		snapshot := g.c.snapshotReply(member)
		reply.Snapshots, reply.ReadyToUse = append(reply.Snapshots, snapshot), reply.GetReadyToUse() && snapshot.GetReadyToUse()
	}
	return reply
}
