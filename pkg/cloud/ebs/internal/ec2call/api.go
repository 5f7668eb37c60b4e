package ec2call

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ebs"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/smithy-go/middleware"
)

// api is the part of the SDK that we call. In a program with text/template, which a plain go build of the
// driver has, a field of the SDK client's own type would make the linker keep every EC2 action. That doubles
// the binary, and costs each process over 10 MiB of memory.
type api struct {
	AttachVolume                 *Action[ec2.AttachVolumeInput, ec2.AttachVolumeOutput]
	CopySnapshot                 *Action[ec2.CopySnapshotInput, ec2.CopySnapshotOutput]
	CopyVolumes                  *Action[ec2.CopyVolumesInput, ec2.CopyVolumesOutput]
	CreateSnapshot               *Action[ec2.CreateSnapshotInput, ec2.CreateSnapshotOutput]
	CreateSnapshots              *Action[ec2.CreateSnapshotsInput, ec2.CreateSnapshotsOutput]
	CreateTags                   *Action[ec2.CreateTagsInput, ec2.CreateTagsOutput]
	CreateVolume                 *Action[ec2.CreateVolumeInput, ec2.CreateVolumeOutput]
	DeleteSnapshot               *Action[ec2.DeleteSnapshotInput, ec2.DeleteSnapshotOutput]
	DeleteTags                   *Action[ec2.DeleteTagsInput, ec2.DeleteTagsOutput]
	DeleteVolume                 *Action[ec2.DeleteVolumeInput, ec2.DeleteVolumeOutput]
	DescribeAvailabilityZones    *Action[ec2.DescribeAvailabilityZonesInput, ec2.DescribeAvailabilityZonesOutput]
	DescribeInstanceTypes        *Action[ec2.DescribeInstanceTypesInput, ec2.DescribeInstanceTypesOutput]
	DescribeInstances            *Action[ec2.DescribeInstancesInput, ec2.DescribeInstancesOutput]
	DescribeSnapshots            *Action[ec2.DescribeSnapshotsInput, ec2.DescribeSnapshotsOutput]
	DescribeVolumeStatus         *Action[ec2.DescribeVolumeStatusInput, ec2.DescribeVolumeStatusOutput]
	DescribeVolumes              *Action[ec2.DescribeVolumesInput, ec2.DescribeVolumesOutput]
	DescribeVolumesModifications *Action[ec2.DescribeVolumesModificationsInput, ec2.DescribeVolumesModificationsOutput]
	DetachVolume                 *Action[ec2.DetachVolumeInput, ec2.DetachVolumeOutput]
	EnableFastSnapshotRestores   *Action[ec2.EnableFastSnapshotRestoresInput, ec2.EnableFastSnapshotRestoresOutput]
	LockSnapshot                 *Action[ec2.LockSnapshotInput, ec2.LockSnapshotOutput]
	ModifySnapshotAttribute      *Action[ec2.ModifySnapshotAttributeInput, ec2.ModifySnapshotAttributeOutput]
	ModifyVolume                 *Action[ec2.ModifyVolumeInput, ec2.ModifyVolumeOutput]

	ListChangedBlocks  *Action[ebs.ListChangedBlocksInput, ebs.ListChangedBlocksOutput]
	ListSnapshotBlocks *Action[ebs.ListSnapshotBlocksInput, ebs.ListSnapshotBlocksOutput]

	AttachClusterNodeVolume, DetachClusterNodeVolume *Action[NodeVolumeInput, NodeVolumeOutput]
}

// newAPI puts each action in a category, which has AWS's default refill rate in requests per second.
func newAPI(c *Client, sdk *ec2.Client, direct *ebs.Client, sageMaker SageMaker) api {
	reads, tags, resources, mutations := c.newCategory(20), c.newCategory(10), c.newCategory(5), c.newCategory(5)
	return api{
		AttachVolume:                 ec2Action(c, "AttachVolume", sdk.AttachVolume, mutations),
		CopySnapshot:                 ec2Action(c, "CopySnapshot", asCopySnapshot(sdk.CreateSnapshot), mutations),
		CopyVolumes:                  ec2Action(c, "CopyVolumes", sdk.CopyVolumes, mutations),
		CreateSnapshot:               ec2Action(c, "CreateSnapshot", sdk.CreateSnapshot, resources),
		CreateSnapshots:              ec2Action(c, "CreateSnapshots", sdk.CreateSnapshots, resources),
		CreateTags:                   ec2Action(c, "CreateTags", sdk.CreateTags, tags),
		CreateVolume:                 ec2Action(c, "CreateVolume", sdk.CreateVolume, resources),
		DeleteSnapshot:               ec2Action(c, "DeleteSnapshot", sdk.DeleteSnapshot, resources),
		DeleteTags:                   ec2Action(c, "DeleteTags", sdk.DeleteTags, tags),
		DeleteVolume:                 ec2Action(c, "DeleteVolume", sdk.DeleteVolume, resources),
		DescribeAvailabilityZones:    ec2Action(c, "DescribeAvailabilityZones", sdk.DescribeAvailabilityZones, reads),
		DescribeInstanceTypes:        ec2Action(c, "DescribeInstanceTypes", sdk.DescribeInstanceTypes, reads),
		DescribeInstances:            ec2Action(c, "DescribeInstances", sdk.DescribeInstances, reads),
		DescribeSnapshots:            ec2Action(c, "DescribeSnapshots", sdk.DescribeSnapshots, reads),
		DescribeVolumeStatus:         ec2Action(c, "DescribeVolumeStatus", sdk.DescribeVolumeStatus, reads),
		DescribeVolumes:              ec2Action(c, "DescribeVolumes", sdk.DescribeVolumes, reads),
		DescribeVolumesModifications: ec2Action(c, "DescribeVolumesModifications", sdk.DescribeVolumesModifications, reads),
		DetachVolume:                 ec2Action(c, "DetachVolume", sdk.DetachVolume, mutations),
		EnableFastSnapshotRestores:   ec2Action(c, "EnableFastSnapshotRestores", sdk.EnableFastSnapshotRestores, mutations),
		LockSnapshot:                 ec2Action(c, "LockSnapshot", sdk.LockSnapshot, mutations),
		ModifySnapshotAttribute:      ec2Action(c, "ModifySnapshotAttribute", sdk.ModifySnapshotAttribute, mutations),
		ModifyVolume:                 ec2Action(c, "ModifyVolume", sdk.ModifyVolume, mutations),

		ListChangedBlocks:  directAction(c, "ListChangedBlocks", direct.ListChangedBlocks, c.newCategory(50)),
		ListSnapshotBlocks: directAction(c, "ListSnapshotBlocks", direct.ListSnapshotBlocks, c.newCategory(50)),

		// SageMaker's own rates are not known, so these have that of the EC2 calls behind them.
		AttachClusterNodeVolume: sageMakerAction(c, "AttachClusterNodeVolume", sageMaker, c.newCategory(5)),
		DetachClusterNodeVolume: sageMakerAction(c, "DetachClusterNodeVolume", sageMaker, c.newCategory(5)),
	}
}

// operation is a method of an SDK client.
type operation[In, Out, Options any] = func(context.Context, *In, ...func(*Options)) (*Out, error)

func ec2Action[In, Out any](c *Client, name string, send operation[In, Out, ec2.Options], category *category) *Action[In, Out] {
	c.limiters[name] = category.newLimiter()
	return &Action[In, Out]{client: c, name: name, send: func(ctx context.Context, in *In, via *Access, record func(*middleware.Stack) error) (*Out, error) {
		return onOwnStack(ctx, send, in, func(o *ec2.Options) {
			o.Credentials, o.APIOptions = via.Credentials, append(o.APIOptions, record)
			if strings.HasPrefix(name, "Describe") {
				o.APIOptions = append(o.APIOptions, prepareBody)
			}
			if via.EC2Endpoint != "" {
				o.BaseEndpoint = &via.EC2Endpoint
			}
		})
	}}
}

func directAction[In, Out any](c *Client, name string, send operation[In, Out, ebs.Options], category *category) *Action[In, Out] {
	c.limiters[name] = category.newLimiter()
	return &Action[In, Out]{client: c, name: name, send: func(ctx context.Context, in *In, via *Access, record func(*middleware.Stack) error) (*Out, error) {
		return send(ctx, in, func(o *ebs.Options) {
			o.Credentials, o.APIOptions = via.Credentials, append(o.APIOptions, record)
			if via.EBSEndpoint != "" {
				o.BaseEndpoint = &via.EBSEndpoint
			}
		})
	}}
}
