package ebs

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/batch"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/devicename"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/ec2call"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/recent"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/resource"
)

// attachedState finds, in an IncorrectState message, a state that does not mean "not attached".
var attachedState = regexp.MustCompile(`'(attaching|attached|detaching|busy|in-use)'`)

// detachCall is one DetachVolume call.
type detachCall struct {
	*Connection
	volume cloud.VolumeID
	// instance is empty for a detach from all.
	instance cloud.InstanceID
	next     batch.Next[*resource.Volume]

	state  detachState
	forced bool
	// attachmentWindow is the period in which a read may predate the attachment whose detach EC2 accepted.
	attachmentWindow recent.Window
}

// DetachVolume implements cloud.Volumes. It forces a detach only as Options.ForceDetachAfter allows.
//
// A read that shows no attachment may be older than the attachment. So EC2 is always asked to detach and,
// where a read leaves doubt, is asked again until it answers that the volume is not attached.
func (c *Connection) DetachVolume(ctx context.Context, id cloud.VolumeID, instance cloud.InstanceID) error {
	call := &detachCall{Connection: c, volume: id, instance: instance, next: c.read.volume.Poll(ctx, id)}
	if instance == "" {
		if err := call.detachFromEach(ctx); err != nil {
			return err
		}
	}
	if err := call.send(ctx, false); err != nil {
		return err
	}
	for resent := false; ; resent = true {
		step, err := call.poll(resent)
		switch {
		case err != nil:
			return err
		case step == detachVerify:
			err = call.verify(ctx)
			step = call.state.afterVerify()
		case step != detachDone:
			err = call.send(ctx, step == detachForce)
		}
		if err != nil {
			return cause.Errorf(cloud.ErrUnavailable, "the detach is not confirmed yet: %v", err)
		}
		if step == detachDone {
			c.recent.DetachDone(id, instance)
			return nil
		}
	}
}

// detachFromEach names each instance, as EC2 requires for a Multi-Attach volume.
func (call *detachCall) detachFromEach(ctx context.Context) error {
	read, err := call.read.volume.Get(ctx, call.volume)
	if err != nil {
		return lookupError(err, "volume "+string(call.volume))
	}
	v := call.recent.Volume(read)
	if v.Gone() {
		return nil
	}
	for _, a := range v.Attachments {
		if a.Instance == "" {
			continue // An AWS service holds it, which the request for all instances reports.
		}
		if err := call.DetachVolume(ctx, call.volume, a.Instance); err != nil {
			return err
		}
	}
	return nil
}

// poll follows the reads after one answer, until the detach is done or needs another request. It uses no
// overlay, since only unmodified DescribeVolumes results can show that the detach has happened.
func (call *detachCall) poll(resent bool) (step detachStep, _ error) {
	answered, answer := time.Now(), call.recent.StartWindow()
	var (
		shown   resource.Attachment
		pending time.Duration
	)
	for step = detachWait; step == detachWait; {
		read, err := call.next()
		if err != nil && shown.State == stateBusy {
			return step, busyError(call.volume, shown, pending)
		} else if err != nil {
			return step, interrupted(err, "volume %s is still detaching", call.volume)
		}
		if shown = read.Value.AttachmentTo(call.instance); shown.State != "" {
			pending = call.recent.Detaching(call.volume, shown)
		}
		call.state, step = call.state.afterRead(detachRead{
			attachment: shown.State, mayPredateAttachment: call.attachmentWindow.Contains(read.Began),
			mayPredateAnswer: answer.Contains(read.Began), sinceAnswer: time.Since(answered), resent: resent,
			forceDue: call.forceDetachAfter > 0 && pending >= call.forceDetachAfter && !call.forced && !call.instance.IsHyperPod(),
		})
	}
	if step == detachFailBusy {
		return step, busyError(call.volume, shown, pending)
	}
	return step, nil
}

// verify sends the request again, unless the rate limiter holds it back until attachmentWindow ends.
func (call *detachCall) verify(ctx context.Context) error {
	bounded, cancel := context.WithDeadline(ctx, call.attachmentWindow.End())
	defer cancel()
	if err := call.send(bounded, false); err != nil && bounded.Err() == nil {
		return err
	}
	return nil
}

// send makes the request, and sets the state from its answer. An error leaves the state as it was.
func (call *detachCall) send(ctx context.Context, force bool) error {
	if force {
		klog.InfoS("Forcing the detach; what the instance has not written is lost", "volume", call.volume, "instance", call.instance, "after", call.forceDetachAfter)
	}
	accepted, uncertain := call.recent.LastAttach(call.volume, call.instance)
	attachIsNew, unansweredAttach := accepted.Contains(time.Now()), uncertain.Contains(time.Now())
	detaching, failure, err := call.request(ctx, force)
	if err != nil {
		return err
	}
	if failure == nil || (failure.Uncertain && !unansweredAttach) {
		call.recent.DetachSent(call.volume, call.instance)
	}

	state := detachNotAttached
	switch {
	case failure == nil:
		call.devices.Avoid(detaching.Attachment, devicename.Cooldown)
		state, call.attachmentWindow = detachAccepted, call.recent.AttachmentWindow(call.volume, detaching)
	case failure.IsKind(cloud.ErrDenied):
		err = call.unlessDetached(ctx, fmt.Errorf("cannot detach volume %s: %w", call.volume, failure))
	case call.instance.IsHyperPod() && failure.HasCode(ec2call.CodeSageMakerNotFound, ec2call.CodeSageMakerInvalid):
		// The node may be gone, but a wrong account gets the same answer. As "not found" it would count as detached.
		err = call.unlessDetached(ctx, cause.Errorf(cloud.ErrUnavailable, "cannot detach volume %s, which EC2 still shows on node %s: %v", call.volume, call.instance, failure))
	default:
		state, err = call.afterFailure(failure, attachIsNew, unansweredAttach)
	}
	if err == nil {
		call.state, call.forced = state, force && failure == nil
	}
	return err
}

// request returns the attachment that is being detached, or AWS's error. err is set if no request was made.
func (call *detachCall) request(ctx context.Context, force bool) (detaching resource.Attachment, failure *ec2call.Error, err error) {
	if call.instance.IsHyperPod() {
		return call.requestOnHyperPod(ctx)
	}
	out, failure := call.ec2.DetachVolume.Call(ctx, &ec2.DetachVolumeInput{
		VolumeId: aws.String(string(call.volume)), InstanceId: ifGiven(string(call.instance)), Force: ifGiven(force),
	})
	if failure == nil {
		where := cloud.Attachment{Instance: cloud.InstanceID(aws.ToString(out.InstanceId)), Device: aws.ToString(out.Device)}
		detaching = resource.Attachment{Attachment: where, AttachTime: aws.ToTime(out.AttachTime)}
	}
	return detaching, failure, nil
}

// afterFailure tells the errors that mean "not attached" or "not yet" from those that end the call.
func (call *detachCall) afterFailure(failure *ec2call.Error, attachIsNew, unansweredAttach bool) (detachState, error) {
	switch {
	case failure.HasCode(ec2call.CodeIncorrectState) && strings.Contains(failure.Message, "root volume"): // It has the code of "not attached".
		failure.Kind, failure.Advice = cloud.ErrPrecondition, "stop the instance first, or use a volume that it does not boot from"
	case failure.HasCode(ec2call.CodeIncorrectState) && attachedState.MatchString(failure.Message),
		failure.HasCode(ec2call.CodeVolumeNotFound) && attachIsNew:
		return detachDeferred, nil
	case call.instance == "" && failure.IsKind(cloud.ErrInvalid):
		return "", cause.Errorf(cloud.ErrUnavailable,
			"volume %s is still attached to an instance that reads do not show yet, and Multi-Attach needs each one named (%s); retry", call.volume, failure.Code)
	case failure.HasCode(ec2call.CodeIncorrectState, ec2call.CodeNoAttachment), failure.IsKind(cloud.ErrNotFound):
		if unansweredAttach {
			return detachDeferred, nil
		}
		return detachNotAttached, nil
	}
	return "", fmt.Errorf("cannot detach volume %s: %w", call.volume, failure)
}

func busyError(id cloud.VolumeID, a resource.Attachment, pending time.Duration) error {
	return cause.DetachBusy.Errorf(cloud.ErrUnavailable,
		"the detach of volume %s from instance %s is busy, and has been pending for at least %s: the instance still has it mounted or open; "+
			"unmount it there or stop the instance (a forced detach can corrupt data, and needs --force-detach-after)",
		id, a.Instance, pending.Round(time.Second))
}
