package driver

import (
	"cmp"
	"context"

	"github.com/container-storage-interface/spec/lib/go/csi"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// ControllerPublishVolume passes readonly on to the node, since EBS has no read-only attachment.
func (c *controller) ControllerPublishVolume(ctx context.Context, request *csi.ControllerPublishVolumeRequest) (*csi.ControllerPublishVolumeResponse, error) {
	id, capability := request.GetVolumeId(), request.GetVolumeCapability()
	_, badMode := parseAccessMode(id, capability)
	instance, badNode := cloud.ParseInstanceID(request.GetNodeId())
	if err := cmp.Or(require("volume_id", id), require("node_id", request.GetNodeId()), badMode, badNode); err != nil {
		return nil, err
	}
	awaits, emptySnapshot := awaitsInitialization(request.GetVolumeContext()), request.GetVolumeContext()[emptySnapshotKey]
	dropField(ctx, "volume_context", len(emptySnapshot))
	mode := cloud.ReadWrite
	if request.GetReadonly() {
		mode = cloud.ReadOnly
	}
	obtain := func(ctx context.Context, id string, instance cloud.InstanceID) (cloud.Volumes, cloud.Volume, error) {
		return c.attach(ctx, id, instance, mode)
	}
	if isNodeLocal(id) {
		obtain = c.localVolume
	}
	client, volume, err := obtain(ctx, id, instance)
	if err == nil && volume.Restored && awaits {
		volume, err = client.AwaitInitialized(ctx, volume.Handle.ID, instance) // It can take hours, so the volume is not locked meanwhile.
	}
	if err == nil {
		err = checkExclusive(volume, instance, capability)
	}
	if err != nil {
		return nil, err
	}
	published := publishContext(volume, instance, emptySnapshot)
	if isNodeLocal(id) {
		published[localVolumeKey] = string(volume.Handle.ID)
	}
	if mode == cloud.ReadOnly {
		published[readOnlyKey] = "true"
	}
	return &csi.ControllerPublishVolumeResponse{PublishContext: published}, nil
}

func (c *controller) attach(
	ctx context.Context, volumeID string, instance cloud.InstanceID, mode cloud.AttachMode,
) (client cloud.Volumes, volume cloud.Volume, err error) {
	err = c.withVolume(ctx, volumeID, func(owner cloud.Volumes, handle cloud.Handle) (err error) {
		client = owner
		volume, err = owner.AttachVolume(ctx, handle.ID, instance, mode)
		c.noteAttach(volume)
		return err
	})
	return client, volume, err
}

// checkExclusive prevents a Multi-Attach volume that is used as an ordinary volume from being mounted on two
// nodes, which EC2 would allow. It runs after the attach because of eventual consistency: only a read that
// shows this attachment is sure to show the earlier ones.
func checkExclusive(volume cloud.Volume, instance cloud.InstanceID, capability *csi.VolumeCapability) error {
	if !volume.MultiAttach || (isShared(capability) && capability.GetBlock() != nil) {
		return nil
	}
	for _, other := range volume.Attachments {
		if other.Instance != instance {
			return cause.Errorf(cloud.ErrPrecondition, "volume %s is also on instance %s, so %s may not use it: "+
				"stop the workload there, or share it as a raw block volume with ReadWriteMany", volume.Handle, other.Instance, instance)
		}
	}
	return nil
}

// ControllerUnpublishVolume detaches from every node if the request names none. For a node-local volume it
// succeeds without detaching, even with the feature turned off, so that its pods can always be deleted.
func (c *controller) ControllerUnpublishVolume(ctx context.Context, request *csi.ControllerUnpublishVolumeRequest) (*csi.ControllerUnpublishVolumeResponse, error) {
	err := require("volume_id", request.GetVolumeId())
	var instance cloud.InstanceID
	if err == nil && request.GetNodeId() != "" {
		instance, err = cloud.ParseInstanceID(request.GetNodeId())
	}
	if err == nil && !isNodeLocal(request.GetVolumeId()) {
		err = c.withVolume(ctx, request.GetVolumeId(), func(client cloud.Volumes, handle cloud.Handle) error {
			return client.DetachVolume(ctx, handle.ID, instance)
		})
	}
	return &csi.ControllerUnpublishVolumeResponse{}, ignoreNotFound(err)
}
