package ebs

import (
	"context"
	"errors"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

// VolumeAt implements cloud.Volumes.
func (c *Connection) VolumeAt(context.Context, cloud.InstanceID, string) (cloud.Volume, error) {
	return cloud.Volume{}, errors.ErrUnsupported
}
