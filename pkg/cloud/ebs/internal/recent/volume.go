package recent

import (
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/batch"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/resource"
)

type volumeRecord struct {
	created     Window
	createdSize cloud.GiB
	deleted     Window
	// onlyMissing is set if deleted rests on EC2 not having found the volume.
	onlyMissing  bool
	deleteWaits  wait
	modification *modificationRecord
	attachments  []*attachmentRecord
}

func (r volumeRecord) retention() time.Duration {
	longest := forReads
	if !r.deleted.IsZero() && !r.deleteWaits.isLive() {
		return longest // Its attachments and modifications have ended with it.
	}
	if r.deleteWaits.isLive() || (r.modification != nil && r.modification.polled.isLive()) {
		longest = forRetries
	}
	for _, a := range r.attachments {
		longest = max(longest, a.retention())
	}
	return longest
}

func (c *Changes) updateVolume(id cloud.VolumeID, change func(*volumeRecord)) {
	defer c.lock()()
	c.volumes.update(c, id, func(r *volumeRecord) {
		if !c.isRecent(r.deleted) {
			r.deleted = Window{} // It may be back from the Recycle Bin.
		}
		change(r)
	})
}

// VolumeCreated records a volume that CreateVolume is about to return. One that was only found may be just as new.
func (c *Changes) VolumeCreated(v *resource.Volume) {
	c.updateVolume(v.Handle.ID, func(r *volumeRecord) { r.created, r.createdSize = c.StartWindow(), v.Size })
}

// VolumeDeleted records that EC2 has accepted a DeleteVolume, or that the volume is known to be gone.
func (c *Changes) VolumeDeleted(id cloud.VolumeID) {
	c.updateVolume(id, func(r *volumeRecord) { r.deleted, r.onlyMissing, r.deleteWaits = c.StartWindow(), false, wait{} })
}

// VolumeMissing is VolumeDeleted for a volume that a delete did not find, and whose tags it may never have read.
func (c *Changes) VolumeMissing(id cloud.VolumeID) {
	c.updateVolume(id, func(r *volumeRecord) { r.deleted, r.onlyMissing, r.deleteWaits = c.StartWindow(), true, wait{} })
}

// ForgetVolumeMissing undoes VolumeMissing: the volume may only have been too new, or be back from the Recycle Bin.
func (c *Changes) ForgetVolumeMissing(id cloud.VolumeID) {
	c.updateVolume(id, func(r *volumeRecord) {
		if r.onlyMissing {
			r.deleted, r.onlyMissing = Window{}, false
		}
	})
}

// VolumeDeleteWaits records that only later reads can tell a delete whether the volume exists, as after a denial by
// IAM. It returns the window of the first such wait.
func (c *Changes) VolumeDeleteWaits(id cloud.VolumeID) (first Window) {
	c.updateVolume(id, func(r *volumeRecord) { first = c.windowFrom(r.deleteWaits.renew()) })
	return first
}

// IsVolumeDeleted reports whether this process has recently deleted a volume.
func (c *Changes) IsVolumeDeleted(id cloud.VolumeID) bool {
	defer c.lock()()
	return c.isRecent(c.volumes.get(c, id).deleted)
}

// IsVolumeTooNew reports whether a read or a request that began at t may miss a volume that exists.
func (c *Changes) IsVolumeTooNew(id cloud.VolumeID, t time.Time) bool {
	defer c.lock()()
	r := c.volumes.get(c, id)
	return r.created.Contains(t) && !c.isRecent(r.deleted)
}

// VolumesMissedBy returns the volumes that were created or attached too recently for a read that began at t to be sure to list them.
func (c *Changes) VolumesMissedBy(t time.Time) (ids []cloud.VolumeID) {
	defer c.lock()()
	for id, r := range c.volumes.all(c) {
		attached := slices.ContainsFunc(r.attachments, func(a *attachmentRecord) bool { return a.reported.Contains(t) })
		if (r.created.Contains(t) || attached) && !c.isRecent(r.deleted) {
			ids = append(ids, id)
		}
	}
	return ids
}

// Volume is a read of a volume, with this process's changes laid over it.
type Volume struct {
	// Volume is nil if the volume does not exist.
	*resource.Volume
	ReadBegan time.Time
	// Reported has the attachments that AttachVolume has reported as done, and that the read is too old to
	// show. They are for lists only: another controller may have detached them since.
	Reported []cloud.Attachment
}

// Volume is the overlay for DescribeVolumes. It can take the state "attached" away but never adds it, so it
// cannot make an attach succeed.
func (c *Changes) Volume(read batch.Read[*resource.Volume]) Volume {
	result := Volume{ReadBegan: read.Began}
	if read.Value.Gone() {
		return result
	}
	defer c.lock()()
	r := c.volumes.get(c, read.Value.Handle.ID)
	if c.isRecent(r.deleted) {
		return result
	}
	v := *read.Value
	v.Attachments = nil
	for _, shown := range read.Value.Attachments {
		if last := r.lastChange(shown.Instance); last.changed.Contains(read.Began) {
			shown.State = last.correct(shown, c.window)
		}
		if shown.Device == "" {
			if own := r.attachment(shown.Instance); own.isOwn(shown) {
				shown.Device = own.request.Device
			}
		}
		if shown.State != "" {
			v.Attachments = append(v.Attachments, shown)
		}
	}
	for _, a := range r.attachments {
		switch {
		case v.AttachmentTo(a.instance).State != "":
		case a.change == attachAccepted && a.changed.Contains(read.Began):
			v.Attachments = append(v.Attachments, resource.Attachment{
				Attachment: cloud.Attachment{Instance: a.instance, Device: a.request.Device}, State: types.VolumeAttachmentStateAttaching,
			})
		case a.reported.Contains(read.Began):
			result.Reported = append(result.Reported, cloud.Attachment{Instance: a.instance, Device: a.reportedDevice})
		}
	}
	if result.Volume = read.Value; !slices.Equal(v.Attachments, read.Value.Attachments) { // Most polls need no copy.
		result.Volume = new(v)
	}
	return result
}
