package driver

import (
	"cmp"
	"context"

	"github.com/container-storage-interface/spec/lib/go/csi"

	"github.com/zonal-csi/zonal/internal/modifygrpc"
)

// modifyByAnnotations applies a PVC's annotations as if they were a VolumeAttributesClass's parameters.
func (c *controller) modifyByAnnotations(ctx context.Context, request *modifygrpc.Request) error {
	a, badAttributes := parseAttributes(request.Parameters)
	if err := cmp.Or(require("name", request.Name), badAttributes); err != nil {
		return err
	}
	// Only an administrator can write a class, but whoever may edit a PVC can annotate it.
	if a.finalRetention != nil {
		return invalid("finalSnapshotRetention cannot be set by an annotation: remove the annotation, and set it in a VolumeAttributesClass")
	}
	_, err := c.ControllerModifyVolume(ctx, &csi.ControllerModifyVolumeRequest{VolumeId: request.Name, MutableParameters: request.Parameters})
	return err
}
