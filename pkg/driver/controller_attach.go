package driver

import (
	"cmp"
	"context"

	"github.com/container-storage-interface/spec/lib/go/csi"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

// ControllerPublishVolume ignores readonly: EBS has no read-only attachment, and the node enforces it.
func (c *controller) ControllerPublishVolume(ctx context.Context, request *csi.ControllerPublishVolumeRequest) (*csi.ControllerPublishVolumeResponse, error) {
	_, badCapability := parseCapability(request.GetVolumeCapability())
	instance, badNode := cloud.ParseInstanceID(request.GetNodeId())
	if err := cmp.Or(require("volume_id", request.GetVolumeId()), require("node_id", request.GetNodeId()), badCapability, badNode); err != nil {
		return nil, err
	}
	reply := &csi.ControllerPublishVolumeResponse{}
	return reply, c.withVolume(ctx, request.GetVolumeId(), func(client cloud.Volumes, id cloud.VolumeID) error {
		volume, err := client.AttachVolume(ctx, id, instance)
		reply.PublishContext = publishContext(volume, instance)
		return err
	})
}

// ControllerUnpublishVolume detaches from every node if it is given none.
func (c *controller) ControllerUnpublishVolume(ctx context.Context, request *csi.ControllerUnpublishVolumeRequest) (*csi.ControllerUnpublishVolumeResponse, error) {
	err := require("volume_id", request.GetVolumeId())
	var instance cloud.InstanceID
	if err == nil && request.GetNodeId() != "" {
		instance, err = cloud.ParseInstanceID(request.GetNodeId())
	}
	if err == nil {
		err = c.withVolume(ctx, request.GetVolumeId(), func(client cloud.Volumes, id cloud.VolumeID) error {
			return client.DetachVolume(ctx, id, instance)
		})
	}
	return &csi.ControllerUnpublishVolumeResponse{}, absenceIsSuccess(err)
}
