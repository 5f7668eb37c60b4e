package ebs

import (
	"context"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// InspectInstance makes a read that begins after the call. ErrNotFound does not mean that the instance is
// terminated: it may be too new to show, or in another account.
func (c *Connection) InspectInstance(ctx context.Context, id cloud.InstanceID) (cloud.InstanceStatus, error) {
	read, err := c.read.instanceStatus.Get(ctx, id)
	switch {
	case err != nil:
		return cloud.InstanceStatus{}, lookupError(err, "instance "+string(id))
	case read.Value.State == "":
		return cloud.InstanceStatus{}, cause.Errorf(cloud.ErrNotFound, "EC2 lists no instance %s in %s", id, c.region)
	}
	status := read.Value
	status.ConsistencyWindow = c.recent.WindowLength()
	return status, nil
}
