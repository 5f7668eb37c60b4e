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
	err := c.withVolume(ctx, request.GetVolumeId(), func(client cloud.Volumes, handle cloud.Handle) error {
		err := c.takeFinalSnapshot(ctx, handle)
		if err == nil {
			err = client.DeleteVolume(ctx, handle.ID)
		}
		if err == nil {
			c.attached.Delete(handle.ID)
		}
		return err
	})
	return &csi.DeleteVolumeResponse{}, ignoreNotFound(err)
}
