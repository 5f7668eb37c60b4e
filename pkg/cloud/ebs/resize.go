package ebs

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// resize is the last ModifyVolume that this process sent and that may have taken effect.
type resize struct {
	target cloud.GiB
	at     time.Time
	// replaces is the start, by EC2's clock, of the modification before it.
	replaces time.Time
	// doubt is the error that came in place of an answer, if one did.
	doubt *callError
	// failed is when EC2 was seen to give a modification up. Older reads still show its size.
	failed time.Time
}

// ResizeVolume implements cloud.Volumes. DescribeVolumes shows a new size before it is usable, so
// success needs both that size and a modification that has reached optimizing.
func (c *Connection) ResizeVolume(ctx context.Context, id cloud.VolumeID, size cloud.GiB) (cloud.GiB, error) {
	nextVolume, nextModification := c.volumes.watch(ctx, id), c.modifications.watch(ctx, id)
	started := time.Now()
	var underWay bool
	for {
		v, seen, err := c.readBoth(id, nextVolume, nextModification)
		switch {
		case err != nil && underWay:
			return 0, interrupted(err, "volume %s is growing to %d GiB", id, size)
		case err != nil:
			return 0, err
		}

		m, ours := seen.value, c.resizes.get(id)
		showsOurs := m != nil && m.target == ours.target && m.started.After(ours.replaces)
		switch {
		case !showsOurs && c.lag.mayHide(ours.at, seen.began):
			// Our request is not visible yet.
		case m.is(types.VolumeModificationStateModifying), v.Size >= size && c.lag.mayHide(ours.failed, seen.began):
		case m.is(types.VolumeModificationStateFailed) && showsOurs:
			c.resizes.put(id, resize{failed: time.Now()})
			return 0, cause.Errorf(cloud.ErrUnavailable, "EC2 failed to grow volume %s to %d GiB (status %q); retry", id, m.target, m.message)
		case disagree(v, m) && c.lag.mayHide(started, seen.began):
			// One of the two reads is behind the other.
		case v.Size >= size:
			return v.Size, nil
		case !showsOurs && ours.at.After(started):
			c.resizes.forget(id)
			return 0, ours.lostError(id)
		default:
			if err := c.requestResize(ctx, id, size, m); err != nil {
				return 0, err
			}
		}
		underWay = true
	}
}

func (c *Connection) readBoth(
	id cloud.VolumeID, nextVolume func() (reading[*volume], error), nextModification func() (reading[*modification], error),
) (v *volume, seen reading[*modification], err error) {
	if v, err = c.existing(id, nextVolume); err != nil {
		return nil, seen, err
	}
	if seen, err = nextModification(); err != nil {
		return nil, seen, unread(err, "the modifications of volume "+string(id))
	}
	return v, seen, nil
}

// disagree reports whether a volume's size is not the one that its latest modification leads to.
func disagree(v *volume, m *modification) bool {
	return m != nil && (v.Size == m.target) == m.is(types.VolumeModificationStateFailed)
}

func (m *modification) is(state types.VolumeModificationState) bool {
	return m != nil && m.state == state
}

func (r resize) lostError(id cloud.VolumeID) error {
	if r.doubt != nil {
		return fmt.Errorf("cannot grow volume %s to %d GiB: %w", id, r.target, r.doubt)
	}
	return cause.Errorf(cloud.ErrUnavailable, "EC2 accepted the growth of volume %s to %d GiB, but does not show it; retry", id, r.target)
}

func (c *Connection) requestResize(ctx context.Context, id cloud.VolumeID, size cloud.GiB, previous *modification) error {
	_, refusal := mutate(ctx, c, modifyVolume, c.api.ModifyVolume, &ec2.ModifyVolumeInput{
		VolumeId: aws.String(string(id)), Size: aws.Int32(int32(size)),
	})
	if refusal != nil && !refusal.uncertain {
		return fmt.Errorf("cannot grow volume %s to %d GiB: %w", id, size, refusal)
	}
	sent := resize{target: size, at: time.Now(), doubt: refusal}
	if previous != nil && previous.target == size {
		sent.replaces = previous.started // A failed attempt at the same size is not this one.
	}
	c.resizes.put(id, sent)
	return nil
}
