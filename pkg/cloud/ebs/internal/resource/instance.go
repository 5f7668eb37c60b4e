package resource

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

// Instance is an EC2 instance.
type Instance struct {
	ID                cloud.InstanceID
	Type              string
	Zone              string
	NetworkInterfaces int
	RootDevice        string
	Mappings          []Mapping
}

// Mapping is one block device mapping.
type Mapping struct {
	Device    string
	Volume    cloud.VolumeID
	Card      int
	Detaching bool
	// Uncertain is set for an AttachVolume of this process that got no answer. No read sets it.
	Uncertain bool
}

// InstanceOf converts a description. It returns nil for an instance that is terminated, or about to be.
func InstanceOf(from *types.Instance) *Instance {
	if state := from.State; state != nil &&
		(state.Name == types.InstanceStateNameTerminated || state.Name == types.InstanceStateNameShuttingDown) {
		return nil
	}
	described := &Instance{
		ID:                cloud.InstanceID(aws.ToString(from.InstanceId)),
		Type:              string(from.InstanceType),
		RootDevice:        aws.ToString(from.RootDeviceName),
		NetworkInterfaces: len(from.NetworkInterfaces),
	}
	if from.Placement != nil {
		described.Zone = aws.ToString(from.Placement.AvailabilityZone)
	}
	for _, m := range from.BlockDeviceMappings {
		if m.Ebs != nil && m.Ebs.Status != types.AttachmentStatusDetached {
			described.Mappings = append(described.Mappings, Mapping{
				Device:    aws.ToString(m.DeviceName),
				Volume:    cloud.VolumeID(aws.ToString(m.Ebs.VolumeId)),
				Card:      int(aws.ToInt32(m.Ebs.EbsCardIndex)),
				Detaching: m.Ebs.Status == types.AttachmentStatusDetaching,
			})
		}
	}
	return described
}

// InstanceStatusOf converts a description's state.
func InstanceStatusOf(from *types.Instance) (status cloud.InstanceStatus) {
	if from.State == nil {
		return status
	}
	status.State = string(from.State.Name)
	if from.State.Name != types.InstanceStateNameStopped {
		return status
	}
	var reason string
	if from.StateReason != nil {
		reason = aws.ToString(from.StateReason.Code)
	}
	// EC2 names no reason for the hibernation of a Spot Instance. So one that can hibernate counts as
	// hibernated, unless its reason is a shutdown by a user or by its operating system.
	canHibernate := from.HibernationOptions != nil && aws.ToBool(from.HibernationOptions.Configured)
	shutDown := reason == "Client.UserInitiatedShutdown" || reason == "Client.InstanceInitiatedShutdown"
	status.Hibernated = reason == "Client.UserInitiatedHibernate" || (canHibernate && !shutDown)
	return status
}
