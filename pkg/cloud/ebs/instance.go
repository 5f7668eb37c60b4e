package ebs

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// InspectInstance makes a read that begins after the call. ErrNotFound does not mean that the instance is
// terminated: it may be too new to show, or in another account.
func (c *Connection) InspectInstance(ctx context.Context, id cloud.InstanceID) (cloud.InstanceStatus, error) {
	if id.IsHyperPod() {
		return cloud.InstanceStatus{}, hiddenInstanceError(id, "a check of its state")
	}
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

// InstanceAttachments makes a read that begins after the call. Its errors are InspectInstance's.
func (c *Connection) InstanceAttachments(ctx context.Context, id cloud.InstanceID) (cloud.InstanceAttachments, error) {
	read, err := c.read.attachments.Get(ctx, id)
	switch {
	case err != nil:
		return cloud.InstanceAttachments{}, lookupError(err, "instance "+string(id))
	case read.Value == nil:
		return cloud.InstanceAttachments{}, cause.Errorf(cloud.ErrNotFound, "EC2 lists no instance %s in %s, or it is terminated", id, c.region)
	}
	return *read.Value, nil
}

// attachmentsOf is nil for an instance without a network interface, which only a terminated one is.
func attachmentsOf(from *types.Instance) *cloud.InstanceAttachments {
	if len(from.NetworkInterfaces) == 0 {
		return nil
	}
	attachments := &cloud.InstanceAttachments{Interfaces: len(from.NetworkInterfaces)}
	for _, mapping := range from.BlockDeviceMappings {
		// A volume that is detaching is about to free its slot, and its PV may be gone already.
		if mapping.Ebs != nil && mapping.Ebs.Status != types.AttachmentStatusDetaching && aws.ToString(mapping.DeviceName) != aws.ToString(from.RootDeviceName) {
			attachments.Volumes = append(attachments.Volumes, cloud.VolumeID(aws.ToString(mapping.Ebs.VolumeId)))
		}
	}
	return attachments
}
