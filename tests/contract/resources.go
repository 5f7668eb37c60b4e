package main

import (
	"crypto/rand"
	"encoding/base64"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

const (
	instanceType = types.InstanceTypeT3Micro
	image        = "resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64"
	// selfDestruct ends an instance even if this program is killed.
	selfDestruct = "#!/bin/sh\nshutdown -h +45\n"
)

// These ids are well formed, and belong to nothing.
const (
	missingVolume   = "vol-0ffffffffffffffff"
	missingSnapshot = "snap-0ffffffffffffffff"
	missingInstance = "i-0ffffffffffffffff"
	missingImage    = "ami-0ffffffffffffffff"
	// wrongLength makes the only kind of malformed id that the driver sends, since it rejects what is not hexadecimal.
	wrongLength = "ffffffffffff"
)

// volumeRequest asks for the cheapest volume, with the run's tag.
func (p *probe) volumeRequest(tags ...types.Tag) *ec2.CreateVolumeInput {
	return &ec2.CreateVolumeInput{
		AvailabilityZone: p.home.ZoneName, VolumeType: types.VolumeTypeGp3, Size: aws.Int32(1),
		ClientToken: new(rand.Text()), TagSpecifications: p.tags(types.ResourceTypeVolume, tags...),
	}
}

func (p *probe) createVolume(in *ec2.CreateVolumeInput, options ...func(*ec2.Options)) (string, error) {
	ctx, cancel := p.uninterrupted()
	defer cancel()
	out, err := p.ec2.CreateVolume(ctx, in, options...)
	if err != nil {
		return "", err
	}
	p.record(out.VolumeId)
	return aws.ToString(out.VolumeId), nil
}

// readVolume returns the zero value for a volume that reads do not show.
func (p *probe) readVolume(id string) types.Volume {
	for _, v := range must(p.listVolumes(p.ctx, &ec2.DescribeVolumesInput{Filters: filter("volume-id", id)})) {
		if aws.ToString(v.VolumeId) == id {
			return v
		}
	}
	return types.Volume{}
}

func (p *probe) available(id string) (v types.Volume) {
	p.await("a volume to be available", func() bool {
		v = p.readVolume(id)
		return v.State == types.VolumeStateAvailable
	})
	return v
}

func (p *probe) volumeFrom(in *ec2.CreateVolumeInput) string {
	return *p.available(must(p.createVolume(in))).VolumeId
}

func (p *probe) volume(tags ...types.Tag) string { return p.volumeFrom(p.volumeRequest(tags...)) }

func (p *probe) deleteVolume(id string, options ...func(*ec2.Options)) error {
	return errorOf(p.ec2.DeleteVolume(p.ctx, &ec2.DeleteVolumeInput{VolumeId: &id}, options...))
}

// deleted deletes a volume and waits until it has gone. Its id is then a missing one that is sure to be nobody else's.
func (p *probe) deleted(id string) string {
	must(0, p.deleteVolume(id))
	p.await("a volume to go", func() bool { return p.readVolume(id).VolumeId == nil })
	p.sleep(p.readLagBound)
	return id
}

func (p *probe) createSnapshot(volume string, tags ...types.Tag) (string, error) {
	ctx, cancel := p.uninterrupted()
	defer cancel()
	out, err := p.ec2.CreateSnapshot(ctx, &ec2.CreateSnapshotInput{VolumeId: &volume, TagSpecifications: p.tags(types.ResourceTypeSnapshot, tags...)})
	if err != nil {
		return "", err
	}
	p.record(out.SnapshotId)
	return aws.ToString(out.SnapshotId), nil
}

func (p *probe) readSnapshot(id string) types.Snapshot {
	for _, s := range must(p.listSnapshots(p.ctx, filter("snapshot-id", id))) {
		if aws.ToString(s.SnapshotId) == id {
			return s
		}
	}
	return types.Snapshot{}
}

// snapshot waits out the rate limit of the volume, and returns a completed snapshot.
func (p *probe) snapshot(volume string) (id string) {
	var err error
	p.await("a volume's next snapshot to be allowed", func() bool {
		id, err = p.createSnapshot(volume)
		return codeOf(err) != "SnapshotCreationPerVolumeRateExceeded"
	})
	must(0, err)
	p.shownAs(id, types.SnapshotStateCompleted)
	return id
}

func (p *probe) deleteSnapshot(id string) error {
	return errorOf(p.ec2.DeleteSnapshot(p.ctx, &ec2.DeleteSnapshotInput{SnapshotId: &id}))
}

func (p *probe) deletedSnapshot() string {
	id := p.snapshot(p.volume())
	must(0, p.deleteSnapshot(id))
	p.await("a snapshot to go", func() bool { return p.readSnapshot(id).SnapshotId == nil })
	p.sleep(p.readLagBound)
	return id
}

func (p *probe) readInstance(id string) types.Instance {
	for _, instance := range must(p.listInstances(p.ctx, filter("instance-id", id))) {
		if aws.ToString(instance.InstanceId) == id {
			return instance
		}
	}
	return types.Instance{}
}

// instance returns one of the run's own instances, and launches them at first use.
func (p *probe) instance(n int) string {
	for len(p.instances) < maxInstances {
		p.instances = append(p.instances, p.launch())
	}
	p.await("an instance to run", func() bool {
		state := p.readInstance(p.instances[n]).State
		return state != nil && state.Name == types.InstanceStateNameRunning
	})
	return p.instances[n]
}

func (p *probe) launch() string {
	network := types.InstanceNetworkInterfaceSpecification{DeviceIndex: aws.Int32(0), AssociatePublicIpAddress: new(false), DeleteOnTermination: new(true)}
	if p.subnet != "" {
		network.SubnetId = &p.subnet
	}
	ctx, cancel := p.uninterrupted()
	defer cancel()
	out, err := p.ec2.RunInstances(ctx, &ec2.RunInstancesInput{
		ImageId: new(image), InstanceType: instanceType, MinCount: aws.Int32(1), MaxCount: aws.Int32(1),
		Placement:                         &types.Placement{AvailabilityZone: p.home.ZoneName},
		NetworkInterfaces:                 []types.InstanceNetworkInterfaceSpecification{network},
		CreditSpecification:               &types.CreditSpecificationRequest{CpuCredits: new("standard")},
		InstanceInitiatedShutdownBehavior: types.ShutdownBehaviorTerminate,
		UserData:                          new(base64.StdEncoding.EncodeToString([]byte(selfDestruct))),
		TagSpecifications: slices.Concat(
			p.tags(types.ResourceTypeInstance), p.tags(types.ResourceTypeVolume), p.tags(types.ResourceTypeNetworkInterface)),
	})
	switch codeOf(err) {
	case "VPCIdNotSpecified":
		giveUp("the region has no default VPC: give --subnet and --zone")
	case "Unsupported", "InsufficientInstanceCapacity":
		giveUp("the zone has no %s to give: choose another with --zone", instanceType)
	}
	id := must(out, err).Instances[0].InstanceId
	p.record(id)
	return *id
}
