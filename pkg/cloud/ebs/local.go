package ebs

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// VolumeAt implements cloud.Volumes.
func (c *Connection) VolumeAt(ctx context.Context, instanceID cloud.InstanceID, device string) (cloud.Volume, error) {
	seen, err := c.instances.lookup(ctx, instanceID)
	if err != nil {
		return cloud.Volume{}, unread(err, "instance "+string(instanceID))
	}
	host, point := seen.value, canonicalName(device)
	switch {
	case host == nil:
		return cloud.Volume{}, cause.Errorf(cloud.ErrNotFound, "instance %s does not exist in %s: check the node id", instanceID, c.region)
	case point == canonicalName(host.rootDevice), point == canonicalName(firstDisk):
		return cloud.Volume{}, cause.Errorf(cloud.ErrInvalid,
			"%s is the root device of instance %s, which cannot be a node-local volume: attach another volume, and name its device", device, instanceID)
	}
	i := slices.IndexFunc(host.mappings, func(m mapping) bool { return canonicalName(m.device) == point })
	if i < 0 {
		return cloud.Volume{}, cause.Errorf(cloud.ErrNotFound,
			"instance %s has no EBS volume attached as %s: attach one to every node that the workload may run on", instanceID, device)
	}

	// The two descriptions can disagree, and the volume's is the one that an attach goes by.
	id := host.mappings[i].volume
	v, err := c.existing(id, c.volumes.watch(ctx, id))
	if err != nil {
		return cloud.Volume{}, err
	}
	if a := v.attachmentTo(instanceID); a == nil || a.state != types.VolumeAttachmentStateAttached || canonicalName(a.Device) != point {
		return cloud.Volume{}, cause.Errorf(cloud.ErrUnavailable, "volume %s is attaching to or leaving %s of instance %s; retry", id, device, instanceID)
	}
	return v.export(), nil
}
