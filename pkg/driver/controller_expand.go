package driver

import (
	"cmp"
	"context"

	"github.com/container-storage-interface/spec/lib/go/csi"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/mounter"
)

func (c *controller) ControllerExpandVolume(ctx context.Context, request *csi.ControllerExpandVolumeRequest) (*csi.ControllerExpandVolumeResponse, error) {
	sizes, badRange := parseCapacity(request.GetCapacityRange())
	if badRange == nil && sizes.least == 0 {
		badRange = missing("capacity_range.required_bytes")
	}
	if err := cmp.Or(require("volume_id", request.GetVolumeId()), badRange, checkOptionalCapability(request.GetVolumeCapability())); err != nil {
		return nil, err
	}
	reply := &csi.ControllerExpandVolumeResponse{NodeExpansionRequired: request.GetVolumeCapability().GetBlock() == nil}
	return reply, c.withVolume(ctx, request.GetVolumeId(), func(client cloud.Volumes, id cloud.VolumeID) error {
		volume, err := client.GetVolume(ctx, id)
		if err == nil {
			err = c.checkGrowth(volume, sizes.least)
		}
		if err != nil {
			return err
		}
		// Even a volume that shows the size goes on: EC2 shows it before it is usable.
		size, err := client.ResizeVolume(ctx, id, sizes.least)
		reply.CapacityBytes = size.Bytes()
		return err
	})
}

func (c *controller) checkGrowth(volume cloud.Volume, size cloud.GiB) error {
	if size <= volume.Size {
		return nil
	}
	if err := checkSize(size, volume.Type); err != nil {
		return err
	}
	if c.expansion == mounter.Offline && len(volume.Attachments) > 0 {
		return cause.Errorf(mounter.ErrVolumeInUse,
			"volume in use: %s is attached to %s and the expansion mode is offline; stop its workload, and it grows once it has detached",
			volume.Handle, volume.Attachments[0].Instance)
	}
	return nil
}
