package ebs

import (
	"context"
	"slices"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/devicename"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/resource"
)

// VolumeAt implements cloud.Volumes.
func (c *Connection) VolumeAt(ctx context.Context, instanceID cloud.InstanceID, device string) (cloud.Volume, error) {
	if instanceID.IsHyperPod() {
		return cloud.Volume{}, hiddenInstanceError(instanceID, "a node-local volume")
	}
	read, err := c.read.instance.Get(ctx, instanceID)
	if err != nil {
		return cloud.Volume{}, lookupError(err, "instance "+string(instanceID))
	}
	host, point := read.Value, devicename.Canonical(device)
	switch {
	case host == nil:
		return cloud.Volume{}, cause.Errorf(cloud.ErrNotFound, "instance %s does not exist in %s: check the node id", instanceID, c.region)
	case point == devicename.Canonical(host.RootDevice), point == devicename.Root:
		return cloud.Volume{}, cause.Errorf(cloud.ErrInvalid,
			"%s is the root device of instance %s, which cannot be a node-local volume: attach another volume, and name its device", device, instanceID)
	}
	i := slices.IndexFunc(host.Mappings, func(m resource.Mapping) bool { return devicename.Canonical(m.Device) == point })
	if i < 0 {
		return cloud.Volume{}, cause.Errorf(cloud.ErrNotFound,
			"instance %s has no EBS volume attached as %s: attach one to every node that the workload may run on", instanceID, device)
	}

	// The two descriptions can disagree, and the volume's is the one that AttachVolume relies on.
	id := host.Mappings[i].Volume
	v, err := c.pollVolume(ctx, id)()
	if err != nil {
		return cloud.Volume{}, err
	}
	if a := v.AttachmentTo(instanceID); a.State != stateAttached || devicename.Canonical(a.Device) != point {
		return cloud.Volume{}, cause.Errorf(cloud.ErrUnavailable, "volume %s is attaching to or leaving %s of instance %s; retry", id, device, instanceID)
	}
	return v.Export(), nil
}
