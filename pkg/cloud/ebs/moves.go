package ebs

import (
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

// move is the last change that this process made to a volume's attachment.
type move struct {
	cloud.Attachment // Instance is empty for a detach from all; Device is set for attaches
	step             moveStep
	at               time.Time
}

type moveStep int

const (
	attachUnsure moveStep = iota + 1
	attachAccepted
	detachAsked
	detachDone
)

func (c *Connection) recordMove(id cloud.VolumeID, step moveStep, instance cloud.InstanceID, device string) {
	c.moves.put(id, move{Attachment: cloud.Attachment{Instance: instance, Device: device}, step: step, at: time.Now()})
}

func (m move) concerns(instance cloud.InstanceID) bool {
	return m.Instance == "" || m.Instance == instance
}

// corrected lays our last move over a reading that may be older than it. A correction can take
// "attached" away but never adds it, so it cannot make an attach succeed.
func (c *Connection) corrected(seen reading[*volume]) *volume {
	if seen.value == nil {
		return nil
	}
	last := c.moves.get(seen.value.Handle.ID)
	if !c.lag.mayHide(last.at, seen.began) {
		return seen.value
	}
	v := *seen.value
	// Device names are not reused at once, so the name tells our attachment from an earlier one.
	v.attachments = slices.DeleteFunc(slices.Clone(v.attachments), func(a attachment) bool {
		return last.concerns(a.Instance) && last.step != detachAsked && a.Device != last.Device
	})
	for i, a := range v.attachments {
		if last.step == detachAsked && last.concerns(a.Instance) && a.state != types.VolumeAttachmentStateBusy {
			v.attachments[i].state = types.VolumeAttachmentStateDetaching
		}
	}
	if last.step == attachAccepted && v.attachmentTo(last.Instance) == nil {
		v.attachments = append(v.attachments, attachment{Attachment: last.Attachment, state: types.VolumeAttachmentStateAttaching})
	}
	return &v
}

// transition is one attachment on its way in or out.
type transition struct {
	volume cloud.VolumeID
	cloud.Attachment
	leaving bool
	began   int64
}

func departure(id cloud.VolumeID, a attachment) transition {
	return transition{volume: id, Attachment: a.Attachment, leaving: true, began: a.began.Unix()}
}

// age is how long this process has known of a transition. EC2's own time stamps are not used: a
// clock that ran ahead would make every attach look stuck.
func (c *Connection) age(t transition) time.Duration {
	since := c.pending.get(t)
	if since.IsZero() {
		since = time.Now()
	}
	c.pending.put(t, since)
	return time.Since(since)
}
