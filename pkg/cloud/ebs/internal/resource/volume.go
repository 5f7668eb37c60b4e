// Package resource holds the structs parsed from Describe responses. The callers of a batched read share
// these values, so none of them changes one.
//
// Timestamps here are by EC2's clock, and are compared only with one another.
package resource

import (
	"regexp"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/internal/ownership"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// Volume is an EBS volume.
type Volume struct {
	cloud.Volume
	Name  string
	State types.VolumeState
	// Attachments hides the embedded field, which only Export fills.
	Attachments []Attachment
}

// Attachment is one volume's attachment to one instance. Instance is empty if an AWS service other than
// HyperPod holds the volume.
type Attachment struct {
	cloud.Attachment
	State types.VolumeAttachmentState
	// AttachTime tells this attachment from an earlier one with the same device name.
	AttachTime time.Time
}

// Modification is a volume's latest modification.
type Modification struct {
	State     types.VolumeModificationState
	Target    cloud.Shape
	StartTime time.Time
	EndTime   time.Time
	Percent   int32
	Message   string
}

// VolumeOf converts a description. Its handle starts with prefix.
func VolumeOf(prefix cloud.Location, from *types.Volume) *Volume {
	v := &Volume{State: from.State, Volume: cloud.Volume{
		Handle:      cloud.Handle{Account: prefix.Account, Region: prefix.Region, ID: cloud.VolumeID(aws.ToString(from.VolumeId))},
		Zone:        aws.ToString(from.AvailabilityZone),
		Type:        cloud.VolumeType(from.VolumeType),
		Size:        cloud.GiB(aws.ToInt32(from.Size)),
		IOPS:        aws.ToInt32(from.Iops),
		Throughput:  aws.ToInt32(from.Throughput),
		Encrypted:   aws.ToBool(from.Encrypted),
		KMSKeyID:    aws.ToString(from.KmsKeyId),
		Restored:    aws.ToString(from.SnapshotId) != "" || aws.ToString(from.SourceVolumeId) != "",
		Snapshot:    cloud.SnapshotID(aws.ToString(from.SnapshotId)),
		CloneOf:     cloud.VolumeID(aws.ToString(from.SourceVolumeId)),
		MultiAttach: aws.ToBool(from.MultiAttachEnabled),
	}}
	if from.OutpostArn != nil {
		v.Outpost, _ = cloud.ParseOutpost(*from.OutpostArn) // An empty ARN means no Outpost.
	}
	v.Tags, v.Name = tagsOf(from.Tags, ec2tag.VolumeName)
	for _, a := range from.Attachments {
		if a.State != types.VolumeAttachmentStateDetached {
			where := cloud.Attachment{Instance: nodeOf(&a), Device: aws.ToString(a.Device)}
			v.Attachments = append(v.Attachments, Attachment{Attachment: where, State: a.State, AttachTime: aws.ToTime(a.AttachTime)})
		}
	}
	return v
}

// hyperPodResource matches the end of a HyperPod node's ARN.
var hyperPodResource = regexp.MustCompile(`[a-z0-9]+-i-[0-9a-f]+$`)

// nodeOf returns the node id of an attachment's instance.
func nodeOf(a *types.VolumeAttachment) cloud.InstanceID {
	if node := hyperPodResource.FindString(aws.ToString(a.AssociatedResource)); node != "" {
		return cloud.InstanceID("hyperpod-" + node)
	}
	return cloud.InstanceID(aws.ToString(a.InstanceId))
}

// tagsOf converts tags, and picks out the CSI name.
func tagsOf(from []types.Tag, nameTag string) (tags []cloud.Tag, name string) {
	tags = slices.Grow(tags, len(from))
	for _, tag := range from {
		tags = append(tags, cloud.Tag{Key: aws.ToString(tag.Key), Value: aws.ToString(tag.Value)})
		if aws.ToString(tag.Key) == nameTag {
			name = aws.ToString(tag.Value)
		}
	}
	return tags, name
}

// Gone is true for no volume, and for one that is being deleted.
func (v *Volume) Gone() bool {
	return v == nil || v.State == types.VolumeStateDeleting || v.State == types.VolumeStateDeleted
}

// Usable is true for a volume that EC2 has finished creating.
func (v *Volume) Usable() bool {
	return v.State == types.VolumeStateAvailable || v.State == types.VolumeStateInUse
}

// Owner is the cluster that the volume's tags name.
func (v *Volume) Owner() ownership.Owner { return ownership.Of(v.Tags) }

// AttachmentTo returns the attachment to an instance or, for "", to any. Its State is empty if there is none.
func (v *Volume) AttachmentTo(id cloud.InstanceID) Attachment {
	if v != nil {
		for _, a := range v.Attachments {
			if id == "" || a.Instance == id {
				return a
			}
		}
	}
	return Attachment{}
}

// Export returns the volume as package cloud has it, which the caller may change.
func (v *Volume) Export() cloud.Volume {
	exported := v.Volume
	exported.Tags = slices.Clone(v.Tags)
	for _, a := range v.Attachments {
		exported.Attachments = append(exported.Attachments, a.Attachment)
	}
	return exported
}

// ModificationOf converts a description.
func ModificationOf(from *types.VolumeModification) *Modification {
	target := cloud.Shape{Type: cloud.VolumeType(from.TargetVolumeType), Size: cloud.GiB(aws.ToInt32(from.TargetSize))}
	// EC2 gives these figures for other types too, where they only follow from the size.
	if target.Type.Limits().MaxIOPS > 0 {
		target.IOPS = aws.ToInt32(from.TargetIops)
	}
	if target.Type.Limits().MaxThroughput > 0 {
		target.Throughput = aws.ToInt32(from.TargetThroughput)
	}
	return &Modification{
		State: from.ModificationState, Target: target, StartTime: aws.ToTime(from.StartTime), EndTime: aws.ToTime(from.EndTime),
		Percent: int32(min(max(aws.ToInt64(from.Progress), 0), 100)), Message: aws.ToString(from.StatusMessage),
	}
}

// Export returns the modification as package cloud has it, or nil for none.
func (m *Modification) Export() *cloud.Modification {
	if m == nil {
		return nil
	}
	return &cloud.Modification{
		InProgress: m.Is(types.VolumeModificationStateModifying) || m.Is(types.VolumeModificationStateOptimizing),
		Size:       m.Target.Size, Started: m.StartTime, Ended: m.EndTime, Percent: m.Percent,
	}
}

// Is is false for no modification.
func (m *Modification) Is(state types.VolumeModificationState) bool {
	return m != nil && m.State == state
}
