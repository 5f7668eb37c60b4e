package driver

import (
	"context"

	"github.com/container-storage-interface/spec/lib/go/csi"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

func (c *controller) DeleteVolume(ctx context.Context, request *csi.DeleteVolumeRequest) (*csi.DeleteVolumeResponse, error) {
	if err := require("volume_id", request.GetVolumeId()); err != nil {
		return nil, err
	}
	err := c.withVolume(ctx, request.GetVolumeId(), func(client cloud.Volumes, id cloud.VolumeID) error {
		err := c.takeFinalSnapshot(ctx, request.GetVolumeId())
		if err == nil {
			err = client.DeleteVolume(ctx, id)
		}
		if err == nil {
			c.attached.Delete(id)
		}
		return err
	})
	return &csi.DeleteVolumeResponse{}, ignoreNotFound(err)
}
