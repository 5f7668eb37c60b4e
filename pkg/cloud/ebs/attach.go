package ebs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

const (
	// maxMultiAttach is how many instances a Multi-Attach volume can be attached to.
	maxMultiAttach = 16
	// stuckTimeout is how long a first attachment may stay attaching before it is cancelled and tried again.
	// Nothing tells a stuck attachment from a slow one, so each later try gets twice as long as the last.
	stuckTimeout = 90 * time.Second
)

// attachCall is one AttachVolume call.
type attachCall struct {
	*Connection
	volume   cloud.VolumeID
	instance cloud.InstanceID
	mode     cloud.AttachMode
	// host gives the first read of the instance, which runs in parallel with that of the volume. A HyperPod node has none.
	host func() (batch.Read[*resource.Instance], error)

	state attachState
	began recent.Window
	// inUse is EC2's VolumeInUse, until it accepts a request.
	inUse      *ec2call.Error
	firstInUse recent.Window
	lastInUse  time.Time
}

// AttachVolume implements cloud.Volumes. It is idempotent, and joins an attach that is already in progress.
func (c *Connection) AttachVolume(ctx context.Context, id cloud.VolumeID, instance cloud.InstanceID, mode cloud.AttachMode) (cloud.Volume, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	call := &attachCall{
		Connection: c, volume: id, instance: instance, mode: mode, state: attachUnverified, began: c.recent.StartWindow(),
	}
	if !instance.IsHyperPod() {
		call.host = c.read.instance.Prefetch(ctx, instance)
	}
	next := c.pollVolume(ctx, id)
	v, err := call.firstRead(ctx, next)
	for err == nil {
		shown := v.AttachmentTo(instance)
		if done, err := call.step(ctx, v, shown); err != nil {
			return cloud.Volume{}, unlessDeleting(err, next)
		} else if done {
			c.known.add(id)
			c.recent.AttachDone(id, shown)
			return v.Export(), nil
		}
		if v, err = next(); err != nil && !errors.Is(err, cloud.ErrNotFound) {
			err = interrupted(err, "volume %s is still %s on instance %s", id, cmp.Or(shown.State, stateAttaching), instance)
		}
	}
	return cloud.Volume{}, err
}

// firstRead saves a round trip where reads of the last few seconds leave nothing to do but send the request.
// EC2 rejects it if the volume or the device name has been taken since. It may not enforce the attachment
// limit, so an instance that is near that is read again.
func (call *attachCall) firstRead(ctx context.Context, next func() (recent.Volume, error)) (recent.Volume, error) {
	v, host := call.recent.Volume(call.read.volume.Last(call.volume)), call.read.instance.Last(call.instance)
	if v.Gone() || len(v.Attachments)+len(v.Reported) > 0 || host.Value == nil {
		return next()
	}
	limit := call.instanceTypes.limit(ctx, call.read.instanceLimit, host.Value.Type)
	if 2*len(call.recent.Instance(host).Mappings) >= limit.With(host.Value.NetworkInterfaces) {
		return next()
	}
	call.host = func() (batch.Read[*resource.Instance], error) { return host, nil }
	return v, nil
}

// unlessDeleting reads the volume again after IncorrectState, which EC2 also answers for one that is being deleted.
func unlessDeleting(err error, next func() (recent.Volume, error)) error {
	if failure, _ := errors.AsType[*ec2call.Error](err); failure.HasCode(ec2call.CodeIncorrectState) {
		if _, missing := next(); errors.Is(missing, cloud.ErrNotFound) {
			return missing
		}
	}
	return err
}

// step acts on one read.
func (call *attachCall) step(ctx context.Context, v recent.Volume, shown resource.Attachment) (done bool, err error) {
	mode, unreported := call.recent.OwnAttachment(call.volume, shown)
	if mode != "" && mode != call.mode && (shown.State == stateAttached || shown.State == stateAttaching) {
		return false, cause.Errorf(cloud.ErrConflict, "volume %s is attached to instance %s as %s, not %s: stop its workloads there, so that it detaches first",
			call.volume, call.instance, mode, call.mode)
	}
	accepted, uncertain := call.recent.LastAttach(call.volume, call.instance)
	// Another controller may have detached one that an earlier call requested longer ago.
	justRequested := unreported && (accepted.Contains(v.ReadBegan) || uncertain.Contains(v.ReadBegan))
	other := v.AttachmentTo("")

	var step attachStep
	switch call.state, step = call.state.afterRead(attachRead{
		attachment: shown.State, elsewhere: other.State != "" && !v.MultiAttach,
		current: justRequested || !call.began.Contains(v.ReadBegan), accepted: !accepted.IsZero(),
		inUseForWindow: call.inUse != nil && !call.firstInUse.Contains(call.lastInUse), justAsked: time.Since(call.lastInUse) < resendInterval,
	}); step {
	case attachDone, attachWait:
	case attachSend:
		err = call.request(ctx, v)
	case attachVerify:
		call.verify(ctx, v)
	case attachCancelIfStuck:
		err = call.cancelIfStuck(ctx, shown, v.ReadBegan)
	case attachFailBusy:
		err = busyError(call.volume, shown, call.recent.Detaching(call.volume, shown))
	case attachFailElsewhere:
		err = cause.AttachedElsewhere.Errorf(cloud.ErrPrecondition,
			"volume %s cannot attach to %s while it is %s on instance %s, since it was not made for Multi-Attach: "+
				"stop the workload there and let the volume detach", call.volume, call.instance, other.State, other.Instance)
	case attachFailDropped:
		call.recent.DetachDone(call.volume, call.instance)
		err = call.droppedError(v)
	case attachFailInUse:
		err = cause.Errorf(cloud.ErrUnavailable, "volume %s shows no attachment, yet cannot attach: %v", call.volume, call.inUse)
	}
	return step == attachDone, err
}

// verify asks EC2, whose answers are never stale: it says VolumeInUse if the read was right. Throttling
// may hold the request back only until the window ends, since a read then shows as much.
func (call *attachCall) verify(ctx context.Context, v recent.Volume) {
	bounded, cancel := context.WithDeadline(ctx, call.began.End())
	defer cancel()
	if err := call.request(bounded, v); err != nil {
		klog.V(2).InfoS("Waiting for reads to confirm an attachment", "volume", call.volume, "instance", call.instance, "reason", err.Error())
	}
}

func (call *attachCall) droppedError(v recent.Volume) error {
	if !v.Encrypted {
		return cause.Errorf(cloud.ErrUnavailable, "EC2 accepted the attachment of %s to %s and then dropped it; retry", call.volume, call.instance)
	}
	return cause.KMSKeyUnusable.Errorf(cloud.ErrPrecondition, "EC2 accepted the attachment of %s to %s and then dropped it, as it does when it cannot use %s; %s",
		call.volume, call.instance, keyName(v.KMSKeyID), ec2call.AdviceKey)
}

// cancelIfStuck measures up to the start of the read, so that a slow Describe call does not count as attach time.
func (call *attachCall) cancelIfStuck(ctx context.Context, a resource.Attachment, readBegan time.Time) error {
	since, stuckBefore := call.recent.Attaching(call.volume, a)
	timeout := stuckTimeout << stuckBefore
	if readBegan.Sub(since) < timeout {
		return nil
	}
	klog.InfoS("The attachment is stuck; cancelling it to try another device name", "volume", call.volume, "instance", a.Instance, "device", a.Device, "after", timeout)
	call.recent.AttachStuck(call.volume, call.instance)
	call.devices.Avoid(a.Attachment, devicename.Quarantine)
	if err := call.DetachVolume(ctx, call.volume, call.instance); err != nil {
		return cause.Errorf(cloud.ErrUnavailable, "volume %s was stuck attaching as %s, and is being detached: %v", call.volume, a.Device, err)
	}
	call.state = attachUnverified
	return nil
}

// request calls AttachVolume, with another device name each time that EC2 says one is in use.
func (call *attachCall) request(ctx context.Context, v recent.Volume) error {
	if call.instance.IsHyperPod() {
		return call.requestOnHyperPod(ctx)
	}
	host, err := call.readHost(ctx)
	if err != nil {
		return err
	}
	limit := call.instanceTypes.limit(ctx, call.read.instanceLimit, host.Value.Type)
	for rejected := []string(nil); ; {
		mapping, release, err := call.devices.Reserve(call.volume, func() *resource.Instance { return call.recent.Instance(host) }, limit, rejected)
		if err != nil {
			return fmt.Errorf("cannot attach volume %s: %w", call.volume, err)
		}
		failure := call.send(ctx, mapping, limit.Cards > 1)
		release()
		switch {
		case call.advance(failure):
			return nil
		case isDeviceInUse(failure):
			rejected = append(rejected, mapping.Device)
		case failure.IsKind(cloud.ErrLimit) && len(v.Attachments) >= maxMultiAttach:
			// The node is not what is full, and Kubernetes would fail the pod if it were told so.
			return cause.AttachedElsewhere.Errorf(cloud.ErrPrecondition,
				"volume %s is on %d instances, the most that Multi-Attach allows (%s): stop its workload on one of them", call.volume, len(v.Attachments), failure.Code)
		case failure.HasCode(ec2call.CodeZoneMismatch, ec2call.CodeZoneMismatchByID):
			return fmt.Errorf("volume %s is in %s and instance %s is in %s: %w", call.volume, v.Zone, call.instance, host.Value.Zone, failure)
		default:
			return fmt.Errorf("cannot attach volume %s to instance %s: %w", call.volume, call.instance, failure)
		}
	}
}

// advance sets the state from an answer, and reports whether the answer was one that has a state.
func (call *attachCall) advance(failure *ec2call.Error) bool {
	switch {
	case failure == nil:
		call.state, call.inUse = attachInProgress, nil
	case failure.HasCode(ec2call.CodeVolumeInUse):
		if call.state, call.lastInUse = attachInUse, time.Now(); call.inUse == nil {
			call.inUse, call.firstInUse = failure, call.recent.StartWindow()
		}
	default:
		return false
	}
	return true
}

// send makes the request, and records what it may have changed.
func (call *attachCall) send(ctx context.Context, mapping resource.Mapping, hasCards bool) *ec2call.Error {
	in := &ec2.AttachVolumeInput{VolumeId: aws.String(string(call.volume)), InstanceId: aws.String(string(call.instance)), Device: aws.String(mapping.Device)}
	if hasCards {
		in.EbsCardIndex = new(int32(mapping.Card))
	}
	out, failure := call.ec2.AttachVolume.Call(ctx, in)
	switch {
	case failure == nil:
		call.recent.AttachAccepted(call.instance, mapping, call.mode, aws.ToTime(out.AttachTime))
	case failure.Uncertain:
		call.recent.AttachUncertain(call.instance, mapping, call.mode)
	case isDeviceInUse(failure):
		call.devices.Avoid(cloud.Attachment{Instance: call.instance, Device: mapping.Device}, devicename.Quarantine)
	}
	return failure
}

// isDeviceInUse has to read the message, since EC2 has no code for this.
func isDeviceInUse(failure *ec2call.Error) bool {
	return failure.HasCode(ec2call.CodeInvalidValue) && strings.Contains(failure.Message, "already in use")
}

func (call *attachCall) readHost(ctx context.Context) (batch.Read[*resource.Instance], error) {
	read, err := call.host()
	if err == nil && call.recent.IsOutdated(read.Began) {
		read, err = call.read.instance.Get(ctx, call.instance)
	}
	switch {
	case err != nil:
		return read, lookupError(err, "instance "+string(call.instance))
	case read.Value == nil:
		return read, cause.Errorf(cloud.ErrNotFound, "instance %s does not exist in %s, the region of volume %s: check the node id", call.instance, call.region, call.volume)
	}
	return read, nil
}
