package ebs

import (
	"context"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// The requests that make a volume. They have the fields that aws-ebs-csi-driver sends and no others,
// so that either driver's token replays the other's create.

// request creates or copies, and returns what EC2 says of the new volume.
func (p provisioner) request(ctx context.Context, spec cloud.VolumeSpec, token string) (*types.Volume, *callError) {
	c, in := p.connection, p.input(spec, token)
	if spec.CloneOf == "" {
		out, refusal := mutate(ctx, c, createVolume, c.api.CreateVolume, in)
		if refusal != nil {
			return nil, refusal
		}
		return &types.Volume{VolumeId: out.VolumeId, Encrypted: out.Encrypted, KmsKeyId: out.KmsKeyId}, nil
	}
	out, refusal := mutate(ctx, c, copyVolumes, c.api.CopyVolumes, &ec2.CopyVolumesInput{
		SourceVolumeId: aws.String(string(spec.CloneOf)), ClientToken: in.ClientToken, TagSpecifications: in.TagSpecifications,
		VolumeType: in.VolumeType, Size: in.Size, Iops: in.Iops, Throughput: in.Throughput, MultiAttachEnabled: in.MultiAttachEnabled,
		Encrypted: ifGiven(spec.Encrypted), KmsKeyId: in.KmsKeyId,
	})
	switch {
	case refusal != nil:
		return nil, refusal
	case len(out.Volumes) == 0:
		return nil, &callError{action: copyVolumes, message: "the answer names no volume", advice: adviceRetry, uncertain: true}
	}
	return &out.Volumes[0], nil
}

func (p provisioner) input(spec cloud.VolumeSpec, token string) *ec2.CreateVolumeInput {
	tags := tagsOf(slices.Concat([]cloud.Tag{{Key: nameTag, Value: spec.Name}}, spec.Tags))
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

var namedMaximum = regexp.MustCompile(`maximum is (\d{1,9})\b|\b(\d{1,6})K IOPS`)

// MaxIOPS implements cloud.Provisioner. EC2 names a zone's maximum only as it refuses more.
func (p provisioner) MaxIOPS(ctx context.Context, spec cloud.VolumeSpec) (int32, error) {
	c := p.connection
	in := p.input(cloud.VolumeSpec{Name: spec.Name, Tags: spec.Tags, Type: spec.Type, Size: 4, IOPS: math.MaxInt32}, "")
	in.DryRun = aws.Bool(true)
	_, refusal := mutate(ctx, c, createVolume, c.api.CreateVolume, in)
	if refusal == nil {
		return 0, nil
	}
	parts := namedMaximum.FindStringSubmatch(refusal.message)
	switch {
	case refusal.is(cloud.ErrUnavailable):
		return 0, cause.Errorf(cloud.ErrUnavailable, "cannot learn the most IOPS that %s allows: %v", p.zone, refusal)
	case parts == nil:
		return 0, nil
	case parts[1] == "":
		parts[1] = parts[2] + "000"
	}
	most, err := strconv.ParseInt(parts[1], 10, 32)
	return int32(most), err
}
