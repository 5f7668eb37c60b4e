package ebs

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/batch"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/ec2call"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/recent"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/resource"
)

// modifyCall is one ModifyVolume call.
type modifyCall struct {
	*Connection
	volume           cloud.VolumeID
	plan             func(cloud.Volume) (cloud.Shape, error)
	nextVolume       func() (recent.Volume, error)
	nextModification batch.Next[*resource.Modification]

	state modifyState
	// target is that of this process's last request, which an earlier call may have sent.
	target cloud.Shape
	// unanswered is the error that came instead of an answer to this call's request.
	unanswered *ec2call.Error
}

// ModifyVolume implements cloud.Volumes. It returns once the volume has the planned shape, and its
// modification has reached optimizing.
func (c *Connection) ModifyVolume(ctx context.Context, id cloud.VolumeID, plan func(cloud.Volume) (cloud.Shape, error)) (cloud.Volume, error) {
	call := &modifyCall{
		Connection: c, volume: id, plan: plan, state: modifyUnsent,
		nextVolume: c.pollVolume(ctx, id), nextModification: c.read.modification.Poll(ctx, id),
	}
	for first := true; ; first = false {
		v, m, err := call.readBoth()
		switch {
		case err != nil && first:
			return cloud.Volume{}, err
		case err != nil && call.target.Size > 0:
			return cloud.Volume{}, interrupted(err, "volume %s is expanding to %d GiB", id, call.target.Size)
		case err != nil:
			return cloud.Volume{}, interrupted(err, "volume %s is being modified", id)
		}
		if done, err := call.step(ctx, v, m); done || err != nil {
			c.recent.ModifyEnded(id)
			return v.Export(), err
		}
	}
}

// LatestModification implements cloud.Modifications.
func (c *Connection) LatestModification(ctx context.Context, id cloud.VolumeID) (*cloud.Modification, error) {
	read, err := c.read.modification.Get(ctx, id)
	if err != nil {
		return nil, lookupError(err, "the modifications of volume "+string(id))
	}
	return read.Value.Export(), nil
}

func (call *modifyCall) readBoth() (v recent.Volume, m recent.Modification, err error) {
	if v, err = call.nextVolume(); err != nil {
		return v, m, err
	}
	read, err := call.nextModification()
	if err != nil {
		return v, m, lookupError(err, "the modifications of volume "+string(call.volume))
	}
	return v, call.recent.Modification(v, read), nil
}

// step acts on one pair of reads.
func (call *modifyCall) step(ctx context.Context, v recent.Volume, m recent.Modification) (done bool, err error) {
	call.target = m.Requested
	step, wanted := afterModifyReads(v.Shape(), m), cloud.Shape{}
	if step == modifyCompare {
		if wanted, err = call.plan(v.Export()); err != nil {
			return false, err
		}
		step = call.state.afterComparing(v.Shape(), wanted, m)
	}
	switch step {
	case modifyDone, modifyWait, modifyCompare:
	case modifySend:
		if wanted.Size <= v.Size {
			wanted.Size = 0
		}
		err = call.send(ctx, wanted, m.Latest)
	case modifyFailInEC2:
		call.recent.ModifyFailed(call.volume)
		err = cause.Errorf(cloud.ErrUnavailable, "EC2 failed to %s (status %q); retry", call.goal(), m.Latest.Message)
	case modifyFailNotShown:
		err = cause.Errorf(cloud.ErrUnavailable, "EC2 agreed to %s, and the volume does not show it; retry", call.goal())
	case modifyFailLost:
		call.recent.ModifyLost(call.volume)
		if err = cause.Errorf(cloud.ErrUnavailable, "EC2 agreed to %s, but does not show it; retry", call.goal()); call.unanswered != nil {
			err = fmt.Errorf("cannot %s: %w", call.goal(), call.unanswered)
		}
	}
	return step == modifyDone, err
}

func (call *modifyCall) send(ctx context.Context, target cloud.Shape, previous *resource.Modification) error {
	call.target = target
	_, failure := call.ec2.ModifyVolume.Call(ctx, &ec2.ModifyVolumeInput{
		VolumeId: aws.String(string(call.volume)), VolumeType: types.VolumeType(target.Type),
		Size: ifGiven(int32(target.Size)), Iops: ifGiven(target.IOPS), Throughput: ifGiven(target.Throughput),
	})
	if failure != nil && !failure.Uncertain {
		return fmt.Errorf("cannot %s: %w", call.goal(), failure)
	}
	call.state, call.unanswered = modifySent, failure
	call.recent.ModifySent(call.volume, target, previous)
	return nil
}

// goal names the request in a message.
func (call *modifyCall) goal() string {
	if call.target.Size > 0 {
		return fmt.Sprintf("expand volume %s to %d GiB", call.volume, call.target.Size)
	}
	return "modify volume " + string(call.volume)
}
