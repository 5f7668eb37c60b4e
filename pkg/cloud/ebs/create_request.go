package ebs

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/ec2call"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/resource"
)

// The requests that create a volume have aws-ebs-csi-driver's client tokens and fields, and no other
// fields, so that either driver can finish the other's create.

func clientToken(name string, used int) string {
	if used > 0 {
		name = fmt.Sprintf("%s-%d", name, used+1)
	}
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:])
}

// request creates or copies a volume, and returns what EC2 says of the new one.
func (call *createCall) request(ctx context.Context, token string) (*resource.Volume, *ec2call.Error) {
	in := call.input(call.spec, token)
	if call.spec.CloneOf == "" {
		out, failure := call.ec2.CreateVolume.Call(ctx, in)
		if failure != nil {
			return nil, failure
		}
		return resource.VolumeOf(call.prefix, &types.Volume{VolumeId: out.VolumeId, Encrypted: out.Encrypted, KmsKeyId: out.KmsKeyId, Tags: out.Tags}), nil
	}
	out, failure := call.ec2.CopyVolumes.Call(ctx, &ec2.CopyVolumesInput{
		SourceVolumeId: aws.String(string(call.spec.CloneOf)), ClientToken: in.ClientToken, TagSpecifications: in.TagSpecifications,
		VolumeType: in.VolumeType, Size: in.Size, Iops: in.Iops, Throughput: in.Throughput, MultiAttachEnabled: in.MultiAttachEnabled,
		Encrypted: ifGiven(call.spec.Encrypted), KmsKeyId: in.KmsKeyId,
	})
	if failure == nil && len(out.Volumes) == 0 {
		failure = ec2call.Unavailable("CopyVolumes", "the answer names no volume")
		failure.Uncertain = true
	}
	if failure != nil {
		return nil, failure
	}
	return resource.VolumeOf(call.prefix, &out.Volumes[0]), nil
}

func (p provisioner) input(spec cloud.VolumeSpec, token string) *ec2.CreateVolumeInput {
	tags := sdkTags(slices.Concat([]cloud.Tag{{Key: ec2tag.VolumeName, Value: spec.Name}}, spec.Tags))
	return &ec2.CreateVolumeInput{
		AvailabilityZone:         aws.String(p.zone),
		OutpostArn:               ifGiven(p.outpost.ARN()),
		ClientToken:              ifGiven(token),
		VolumeType:               types.VolumeType(spec.Type),
		Size:                     aws.Int32(int32(spec.Size)),
		Iops:                     ifGiven(spec.IOPS),
		Throughput:               ifGiven(spec.Throughput),
		Encrypted:                aws.Bool(spec.Encrypted),
		KmsKeyId:                 ifGiven(spec.KMSKeyID),
		MultiAttachEnabled:       aws.Bool(spec.MultiAttach),
		SnapshotId:               ifGiven(string(spec.Snapshot)),
		VolumeInitializationRate: ifGiven(spec.InitializationRate),
		TagSpecifications:        []types.TagSpecification{{ResourceType: types.ResourceTypeVolume, Tags: tags}},
	}
}

// ifGiven leaves a zero value out of a request.
func ifGiven[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
