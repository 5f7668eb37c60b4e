package ebs

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// busyPatience is how long one call waits on a busy detach before it says so, so that people see why.
const busyPatience = 5 * time.Second

// attachedState finds, in an IncorrectState message, a state that does not mean "not attached".
var attachedState = regexp.MustCompile(`'(attaching|attached|detaching|busy|in-use)'`)

// detachAnswer is what EC2 said to one DetachVolume. If neither flag is set, it said "not now".
type detachAnswer struct {
	accepted    bool
	notAttached bool
	// longAttached is set if the attachment is too old for any read to predate it.
	longAttached bool
}

// DetachVolume implements cloud.Volumes. It never forces.
//
// A read that shows no attachment may be older than the attachment. So EC2 is always asked to
// detach, and where a read leaves doubt it is asked again, until it says that there is nothing to do.
func (c *Connection) DetachVolume(ctx context.Context, id cloud.VolumeID, instance cloud.InstanceID) error {
	if instance == "" {
		if err := c.detachFromKnown(ctx, id); err != nil {
			return err
		}
	}
	next := c.volumes.watch(ctx, id)
	for repeat := false; ; repeat = true {
		answer, err := c.requestDetach(ctx, id, instance)
		switch {
		case err != nil && repeat:
			return cause.Errorf(cloud.ErrUnavailable, "the detach is not confirmed yet: %v", err)
		case err != nil:
			return err
		}
		detached, err := c.awaitDetach(id, instance, answer, repeat, next)
		if err != nil {
			return err
		}
		if detached {
			c.finishDetach(id, instance)
			return nil
		}
	}
}

// detachFromKnown names each instance, as EC2 requires of a Multi-Attach volume.
func (c *Connection) detachFromKnown(ctx context.Context, id cloud.VolumeID) error {
	seen, err := c.volumes.lookup(ctx, id)
	if err != nil {
		return unread(err, "volume "+string(id))
	}
	if seen.value == nil {
		return nil
	}
	for _, a := range seen.value.attachments {
		if a.Instance == "" {
			continue // An AWS service holds it; the call for all instances reports that.
		}
		if err := c.DetachVolume(ctx, id, a.Instance); err != nil {
			return err
		}
	}
	return nil
}

func (c *Connection) requestDetach(ctx context.Context, id cloud.VolumeID, instance cloud.InstanceID) (detachAnswer, error) {
	in := &ec2.DetachVolumeInput{VolumeId: aws.String(string(id))}
	if instance != "" {
		in.InstanceId = aws.String(string(instance))
	}
	asked, last := time.Now(), c.moves.get(id)
	out, refusal := mutate(ctx, c, detachVolume, c.api.DetachVolume, in)
	attachMayLand := last.step == attachUnsure && c.lag.mayHide(last.at, asked)
	if refusal == nil || (refusal.uncertain && !attachMayLand) {
		c.recordMove(id, detachAsked, instance, "")
	}
	switch {
	case refusal == nil:
		c.devices.release(cloud.InstanceID(aws.ToString(out.InstanceId)), id, aws.ToString(out.Device), restPeriod)
		since := aws.ToTime(out.AttachTime)
		return detachAnswer{accepted: true, longAttached: !since.IsZero() && !c.lag.mayHide(since, asked)}, nil
	case refusal.hasCode(codeIncorrectState) && attachedState.MatchString(refusal.message):
		return detachAnswer{}, nil
	case refusal.hasCode(codeVolumeNotFound) && last.step == attachAccepted && c.lag.mayHide(last.at, asked):
		return detachAnswer{}, nil
	case refusal.hasCode(codeIncorrectState, codeNoAttachment), refusal.is(cloud.ErrNotFound):
		return detachAnswer{notAttached: !attachMayLand}, nil
	}
	return detachAnswer{}, fmt.Errorf("cannot detach volume %s: %w", id, refusal)
}

// awaitDetach follows the reads after one answer. It returns false when EC2 should be asked again.
func (c *Connection) awaitDetach(
	id cloud.VolumeID, instance cloud.InstanceID, answer detachAnswer, repeat bool, next func() (reading[*volume], error),
) (bool, error) {
	answered := time.Now()
	var last *attachment
	for {
		seen, err := next()
		if err != nil {
			if last != nil && last.state == types.VolumeAttachmentStateBusy {
				return false, c.busyError(id, *last)
			}
			return false, interrupted(err, "volume %s is still detaching", id)
		}
		a := seen.value.attachmentTo(instance)
		if a == nil {
			if last != nil {
				c.pending.forget(transition{volume: id, Attachment: last.Attachment, leaving: true})
			}
			if answer.notAttached || (answer.longAttached && last != nil) {
				return true, nil
			}
			if !repeat || time.Since(answered) >= askAgainAfter {
				return false, nil
			}
			continue
		}

		last = a
		c.age(transition{volume: id, Attachment: a.Attachment, leaving: true}) // Starts its clock.
		switch leaving := a.state == types.VolumeAttachmentStateDetaching || a.state == types.VolumeAttachmentStateBusy; {
		case a.state == types.VolumeAttachmentStateBusy && time.Since(answered) >= busyPatience && !answer.notAttached:
			return false, c.busyError(id, *a)
		case leaving:
		case answer.accepted && !c.lag.mayHide(answered, seen.began), !answer.accepted && time.Since(answered) >= askAgainAfter:
			return false, nil
		}
	}
}

// finishDetach records the detach, unless that would blot out a recent attach to another instance.
func (c *Connection) finishDetach(id cloud.VolumeID, instance cloud.InstanceID) {
	last := c.moves.get(id)
	if instance == "" || last.concerns(instance) || !c.lag.mayHide(last.at, time.Now()) {
		c.recordMove(id, detachDone, instance, "")
	}
}

func (c *Connection) busyError(id cloud.VolumeID, a attachment) error {
	age := c.age(transition{volume: id, Attachment: a.Attachment, leaving: true})
	return cause.Errorf(cloud.ErrUnavailable,
		"the detach of volume %s from instance %s is busy, and has been pending for at least %s: the instance still has it mounted or open; "+
			"unmount it there or stop the instance (Zonal never forces a detach, which can corrupt data)",
		id, a.Instance, age.Round(time.Second))
}
