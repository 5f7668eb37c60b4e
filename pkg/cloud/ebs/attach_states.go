package ebs

import "github.com/aws/aws-sdk-go-v2/service/ec2/types"

// EC2's states of an attachment. A volume with no attachment has "".
const (
	stateAttaching = types.VolumeAttachmentStateAttaching
	stateAttached  = types.VolumeAttachmentStateAttached
	stateDetaching = types.VolumeAttachmentStateDetaching
	stateBusy      = types.VolumeAttachmentStateBusy
)

// attachState is what one AttachVolume call knows beyond the latest read. doc.go has the table.
type attachState string

const (
	// attachUnverified: nothing. A read that shows an attachment may be older than another controller's detach.
	attachUnverified attachState = "unverified"
	// attachUnverifiable: the request that was to verify such a read failed, so only time can.
	attachUnverifiable attachState = "unverifiable"
	// attachInProgress: EC2 has accepted the request, or a current read has shown "attaching".
	attachInProgress attachState = "in progress"
	// attachInUse: EC2 has answered VolumeInUse.
	attachInUse attachState = "in use"
)

type attachStep string

const (
	attachDone          attachStep = "done"
	attachWait          attachStep = "wait"
	attachSend          attachStep = "send"
	attachVerify        attachStep = "verify"
	attachCancelIfStuck attachStep = "cancel if stuck"
	attachFailBusy      attachStep = "fail: busy"
	attachFailElsewhere attachStep = "fail: attached elsewhere"
	attachFailDropped   attachStep = "fail: dropped"
	attachFailInUse     attachStep = "fail: in use"
)

// attachRead is a read of the volume, and the facts that say how far to trust it.
type attachRead struct {
	// attachment is the state of the attachment to our instance.
	attachment types.VolumeAttachmentState
	// elsewhere is set if another instance has the volume, and it is not a Multi-Attach volume.
	elsewhere bool
	// current is set if the read began a window after this call, or shows an attachment that this process
	// asked for within a window of it, and has not yet reported.
	current bool
	// accepted is set if this process's last change to the attachment is an attach that EC2 accepted.
	accepted bool
	// inUseForWindow is set once EC2 has answered VolumeInUse for a whole window, and justAsked until resendInterval after each such answer.
	inUseForWindow, justAsked bool
}

func (s attachState) afterRead(r attachRead) (attachState, attachStep) {
	switch r.attachment {
	case "":
		return s, s.withoutAttachment(r)
	case stateAttaching:
		if !r.current && (s == attachUnverified || s == attachUnverifiable) {
			return s, attachCancelIfStuck // Stale reads can replay all of an earlier attach.
		}
		return attachInProgress, attachCancelIfStuck
	case stateBusy:
		return s, attachFailBusy
	case stateAttached:
		switch {
		case s == attachInProgress, s == attachInUse, r.current:
			return s, attachDone
		case s == attachUnverified:
			return attachUnverifiable, attachVerify // EC2's answer, if it gives one, sets another state.
		}
		return s, attachWait
	default:
		return attachUnverified, attachWait // The detach must finish first.
	}
}

func (s attachState) withoutAttachment(r attachRead) attachStep {
	switch {
	case r.elsewhere:
		return attachFailElsewhere
	case s == attachInProgress && r.accepted:
		return attachFailDropped
	case r.inUseForWindow:
		return attachFailInUse
	case r.justAsked:
		return attachWait
	}
	return attachSend
}
