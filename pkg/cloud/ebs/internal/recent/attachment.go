package recent

import (
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/resource"
)

// attachTimePrecision is that of every reply but AttachVolume's, which has milliseconds.
const attachTimePrecision = time.Second

// attachmentChange is the last thing that this process did to an attachment.
type attachmentChange int

const (
	// attachUncertain is an AttachVolume that got no answer, and may still take effect.
	attachUncertain attachmentChange = iota + 1
	attachAccepted
	// detachSent is a DetachVolume that was accepted, or got no answer.
	detachSent
	detachDone
)

// attachmentRecord is all that this process knows of one volume on one instance.
type attachmentRecord struct {
	// instance is empty for a detach from all instances.
	instance cloud.InstanceID
	change   attachmentChange
	changed  Window

	// request and mode are those of this process's own AttachVolume, until the detach is done. EC2 keeps no
	// mode, and a device name cannot stand for one, since anybody can choose any name.
	request resource.Mapping
	mode    cloud.AttachMode
	// attachTime is from AttachVolume's reply, and then from the first read that showed the attachment complete.
	attachTime time.Time
	// completed is when that read arrived.
	completed instant

	// reported is the last time that AttachVolume returned success, for an attachment that anybody made.
	reported       Window
	reportedDevice string

	// waits is nil unless an attach or detach is unfinished.
	waits *attachmentWaits
}

func (a *attachmentRecord) retention() time.Duration {
	switch {
	case a.mode != "":
		return forAttachMode
	case a.waits.isLive():
		return forRetries
	}
	return forReads
}

// attachment returns the record for an instance, which is empty if there is none.
func (r volumeRecord) attachment(instance cloud.InstanceID) *attachmentRecord {
	if i := slices.IndexFunc(r.attachments, func(a *attachmentRecord) bool { return a.instance == instance }); i >= 0 {
		return r.attachments[i]
	}
	return &attachmentRecord{instance: instance}
}

// lastChange returns the record with the latest change that affects an instance or, for "", any instance.
func (r volumeRecord) lastChange(instance cloud.InstanceID) (last attachmentRecord) {
	for _, a := range r.attachments {
		if (instance == "" || a.instance == "" || a.instance == instance) && a.changed.end >= last.changed.end {
			last = *a
		}
	}
	return last
}

func (c *Changes) updateAttachment(id cloud.VolumeID, instance cloud.InstanceID, change func(*attachmentRecord)) {
	c.updateVolume(id, func(r *volumeRecord) {
		updated := r.attachment(instance)
		before := updated.changed
		if change(updated); updated.changed != before {
			c.logChange(loggedChange{id, instance, updated.changed})
		}
		r.attachments = append(slices.DeleteFunc(r.attachments, func(a *attachmentRecord) bool {
			return a == updated || (a.retention() == forReads && !c.isRecent(a.changed) && !c.isRecent(a.reported))
		}), updated)
	})
}

// AttachAccepted records an AttachVolume that EC2 has accepted.
func (c *Changes) AttachAccepted(instance cloud.InstanceID, request resource.Mapping, mode cloud.AttachMode, attachTime time.Time) {
	c.updateAttachment(request.Volume, instance, func(a *attachmentRecord) {
		a.change, a.changed = attachAccepted, c.StartWindow()
		a.request, a.mode, a.attachTime, a.completed = request, mode, attachTime, 0
		a.waits.restart(resource.Attachment{}) // An earlier attachment may have had the same device name.
	})
}

// AttachUncertain records an AttachVolume that got no answer.
func (c *Changes) AttachUncertain(instance cloud.InstanceID, request resource.Mapping, mode cloud.AttachMode) {
	c.updateAttachment(request.Volume, instance, func(a *attachmentRecord) {
		a.change, a.changed = attachUncertain, c.StartWindow()
		a.request, a.mode, a.attachTime, a.completed = request, mode, time.Time{}, 0
	})
}

// AttachDone records an attachment that AttachVolume is about to report as complete.
func (c *Changes) AttachDone(id cloud.VolumeID, shown resource.Attachment) {
	c.updateAttachment(id, shown.Instance, func(a *attachmentRecord) {
		if a.isOwn(shown) && a.completed == 0 && !shown.AttachTime.IsZero() {
			a.attachTime, a.completed = shown.AttachTime, instantOf(time.Now())
		}
		a.reported, a.reportedDevice, a.waits = c.StartWindow(), shown.Device, nil
	})
}

// DetachSent records a DetachVolume that was accepted or got no answer. An empty instance means all.
func (c *Changes) DetachSent(id cloud.VolumeID, instance cloud.InstanceID) {
	c.recordDetach(id, instance, func(a *attachmentRecord) { a.change, a.changed = detachSent, c.StartWindow() })
}

// DetachDone records that a volume is known not to be attached to an instance or, for "", to any.
func (c *Changes) DetachDone(id cloud.VolumeID, instance cloud.InstanceID) {
	c.recordDetach(id, instance, func(a *attachmentRecord) {
		a.waits.restart(resource.Attachment{})
		*a = attachmentRecord{instance: a.instance, change: detachDone, changed: c.StartWindow(), waits: a.waits}
	})
}

func (c *Changes) recordDetach(id cloud.VolumeID, instance cloud.InstanceID, change func(*attachmentRecord)) {
	if instance == "" {
		c.updateVolume(id, func(r *volumeRecord) {
			for _, a := range r.attachments {
				change(a)
			}
		})
	}
	c.updateAttachment(id, instance, change)
}

// mayHaveDevice compares a device name with the request's. On HyperPod either may be unknown: only SageMaker's
// reply is sure to have it.
func (a *attachmentRecord) mayHaveDevice(shown string) bool {
	return shown == a.request.Device || (a.instance.IsHyperPod() && (shown == "" || a.request.Device == ""))
}

// isOwn reports whether an attachment is the one that this process asked for.
func (a *attachmentRecord) isOwn(shown resource.Attachment) bool {
	return a.mode != "" && a.mayHaveDevice(shown.Device) &&
		(a.completed == 0 || shown.AttachTime.IsZero() || a.attachTime.Equal(shown.AttachTime))
}

// OwnAttachment returns the mode of an attachment that this process asked for, and "" for any other.
// unreported is set until AttachDone.
func (c *Changes) OwnAttachment(id cloud.VolumeID, shown resource.Attachment) (mode cloud.AttachMode, unreported bool) {
	defer c.lock()()
	if a := c.volumes.get(c, id).attachment(shown.Instance); a.isOwn(shown) {
		return a.mode, a.completed == 0
	}
	return "", false
}

// LastAttach returns the window of a recent AttachVolume that no detach has followed. At most one is set.
// An uncertain attach can take effect until its window ends.
func (c *Changes) LastAttach(id cloud.VolumeID, instance cloud.InstanceID) (accepted, uncertain Window) {
	defer c.lock()()
	switch last := c.volumes.get(c, id).lastChange(instance); {
	case !c.isRecent(last.changed):
	case last.change == attachAccepted:
		accepted = last.changed
	case last.change == attachUncertain:
		uncertain = last.changed
	}
	return accepted, uncertain
}

// AttachmentWindow returns the window in which a read may predate an attachment that EC2 has just described.
func (c *Changes) AttachmentWindow(id cloud.VolumeID, described resource.Attachment) Window {
	defer c.lock()()
	a := c.volumes.get(c, id).attachment(described.Instance)
	// A later attachment can have the same AttachTime, if it was made within that field's precision.
	existed := a.completed.time().Add(attachTimePrecision)
	if a.completed == 0 || a.request.Device != described.Device ||
		a.attachTime.Sub(described.AttachTime).Abs() >= attachTimePrecision || existed.After(time.Now()) {
		return c.StartWindow()
	}
	return c.windowFrom(existed)
}

// correct returns the state of an attachment that a read shows, given that the read may have missed this
// record's change. It is empty for an attachment that has ended.
func (a *attachmentRecord) correct(shown resource.Attachment, window time.Duration) types.VolumeAttachmentState {
	// We do not reuse a device name at once, but another controller may have used it, so AttachTime counts
	// too. Reads round it down.
	isEarlier := !a.mayHaveDevice(shown.Device) ||
		(!shown.AttachTime.IsZero() && shown.AttachTime.Before(a.attachTime.Add(-min(attachTimePrecision, window))))
	switch {
	case a.change == detachSent && shown.State != types.VolumeAttachmentStateBusy:
		return types.VolumeAttachmentStateDetaching
	case a.change == detachSent:
		return shown.State
	case a.change == attachUncertain && shown.State == types.VolumeAttachmentStateAttached:
		return types.VolumeAttachmentStateAttaching // With no reply, nothing tells our attachment from an earlier one.
	case a.change == detachDone, isEarlier:
		return ""
	}
	return shown.State
}
