package ebs

import (
	"context"
	"errors"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

// initialization is what DescribeVolumeStatus shows of a volume.
type initialization struct{}

func (c *Connection) fetchInitializations(context.Context, []cloud.VolumeID) (map[cloud.VolumeID]*initialization, *callError) {
	return nil, nil
}

// AwaitInitialized implements cloud.Volumes.
func (c *Connection) AwaitInitialized(context.Context, cloud.VolumeID) error {
	return errors.ErrUnsupported
}
