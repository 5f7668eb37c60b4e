package sim

import (
	"cmp"
	"slices"
	"time"
)

const (
	stateCreating  = "creating"
	stateAvailable = "available"
	stateInUse     = "in-use"
	stateDeleting  = "deleting"
	stateDeleted   = "deleted"
	stateError     = "error"

	stateAttaching = "attaching"
	stateAttached  = "attached"
	stateDetaching = "detaching"
	stateBusy      = "busy"

	stateModifying  = "modifying"
	stateOptimizing = "optimizing"
	stateCompleted  = "completed"
	stateFailed     = "failed"
)

// Volume is a volume's state, as it is stored.
type Volume struct {
	ID    string `json:"id"`
	Zone  string `json:"zone"`
	State string `json:"state"`
	// Account is empty for DefaultAccount.
	Account string `json:"account,omitempty"`
	Shape
	Encrypted bool      `json:"encrypted"`
	KMSKeyID  string    `json:"kmsKeyId,omitempty"`
	Tags      []Tag     `json:"tags,omitempty"`
	Created   time.Time `json:"created"`
	// Token and Request are the client token and a digest of the parameters that came with it.
	Token   string `json:"token,omitempty"`
	Request string `json:"request,omitempty"`
	Next    Step   `json:"next,omitzero"`

	// Status is what SetStatus last made the status checks say.
	Status Status `json:"status,omitempty"`

	// Outpost is the ARN of the Outpost that holds the volume, if any.
	Outpost     string `json:"outpost,omitempty"`
	MultiAttach bool   `json:"multiAttach,omitempty"`

	// SnapshotID or SourceVolumeID names what the volume was restored or copied from.
	SnapshotID     string `json:"snapshotId,omitempty"`
	SourceVolumeID string `json:"sourceVolumeId,omitempty"`
	FastRestored   bool   `json:"fastRestored,omitempty"`
	// Lineage is that of the snapshot that the volume was restored from, if it kept its key.
	Lineage string `json:"lineage,omitempty"`
	// InitializationRate is in MiB/s.
	InitializationRate int             `json:"initializationRate,omitempty"`
	Initialization     *Initialization `json:"initialization,omitempty"`
	// Snapshotted is the start of the volume's latest snapshot.
	Snapshotted time.Time `json:"snapshotted,omitzero"`

	// Attachment is the first attachment. Only a Multi-Attach volume has later ones.
	Attachment       *Attachment   `json:"attachment,omitempty"`
	LaterAttachments []*Attachment `json:"laterAttachments,omitempty"`
	Modification     *Modification `json:"modification,omitempty"`
	// Modified holds the start of each modification that still counts against the modification limit.
	Modified []time.Time `json:"modified,omitempty"`
}

// Shape is a volume's type, size and performance, which a modification can change.
type Shape struct {
	Type       string `json:"type"`
	SizeGiB    int    `json:"sizeGiB"`
	IOPS       int    `json:"iops,omitempty"`
	Throughput int    `json:"throughput,omitempty"`
}

// Step says when and how a transitional state ends.
type Step struct {
	Due time.Time `json:"due,omitzero"`
	// Fault is the kind of injected fault that applies to the step, if any.
	Fault FaultKind `json:"fault,omitempty"`
}

// Attachment ties a volume to an instance.
type Attachment struct {
	Instance string    `json:"instance"`
	Device   string    `json:"device"`
	Card     int       `json:"card,omitempty"`
	State    string    `json:"state"`
	Since    time.Time `json:"since"`
	Next     Step      `json:"next,omitzero"`
	// Plugged is set while the instance has the block device.
	Plugged bool `json:"plugged,omitempty"`
	// NoSlot is set when the instance was full, so that the attachment never completes.
	NoSlot bool `json:"noSlot,omitempty"`
	Forced bool `json:"forced,omitempty"`
	// AssociatedResource is the ARN of a HyperPod node. DescribeVolumes shows it in place of the instance and the device.
	AssociatedResource string `json:"associatedResource,omitempty"`
}

// Modification is a volume's latest modification.
type Modification struct {
	State    string    `json:"state"`
	Original Shape     `json:"original"`
	Target   Shape     `json:"target"`
	Started  time.Time `json:"started"`
	Next     Step      `json:"next,omitzero"`

	OriginalMultiAttach bool `json:"originalMultiAttach,omitempty"`
	TargetMultiAttach   bool `json:"targetMultiAttach,omitempty"`
}

// Tag returns the value of a tag, or "".
func (v Volume) Tag(key string) string { return tagValue(v.Tags, key) }

// name seeds the volume's random durations.
func (v *Volume) name() string { return cmp.Or(v.Tag("CSIVolumeName"), v.ID) }

func (v *Volume) usable() bool { return v.State == stateAvailable || v.State == stateInUse }

// Attachments returns every attachment, oldest first.
func (v Volume) Attachments() []Attachment {
	var all []Attachment
	for _, a := range v.attachments() {
		all = append(all, *a)
	}
	return all
}

func (v *Volume) attachments() []*Attachment {
	if v.Attachment == nil {
		return nil
	}
	return append([]*Attachment{v.Attachment}, v.LaterAttachments...)
}

func (v *Volume) attachmentTo(instanceID string) *Attachment {
	for _, a := range v.attachments() {
		if a.Instance == instanceID {
			return a
		}
	}
	return nil
}

// setAttachments also keeps the state in step with them.
func (v *Volume) setAttachments(all []*Attachment) {
	v.State, v.Attachment, v.LaterAttachments = stateAvailable, nil, nil
	if len(all) > 0 {
		v.State, v.Attachment = stateInUse, all[0]
		v.LaterAttachments = append(v.LaterAttachments, all[1:]...)
	}
}

func (v *Volume) dropAttachment(a *Attachment) {
	v.setAttachments(slices.DeleteFunc(v.attachments(), func(other *Attachment) bool { return other == a }))
}

// usableGiB is the size of the block device. During a modification, DescribeVolumes already shows the new size.
func (v *Volume) usableGiB() int {
	if m := v.Modification; m != nil && m.State == stateModifying {
		return m.Original.SizeGiB
	}
	return v.SizeGiB
}

func (v *Volume) clone() Volume {
	copied := *v
	copied.Tags = slices.Clone(v.Tags)
	copied.Modified = slices.Clone(v.Modified)
	if v.Attachment != nil {
		copied.Attachment = new(*v.Attachment)
	}
	copied.LaterAttachments = nil
	for _, a := range v.LaterAttachments {
		copied.LaterAttachments = append(copied.LaterAttachments, new(*a))
	}
	if v.Initialization != nil {
		copied.Initialization = new(*v.Initialization)
	}
	if v.Modification != nil {
		copied.Modification = new(*v.Modification)
	}
	return copied
}

func (c *Cloud) volumeIn(region region, id string) (*Volume, *apiError) {
	if !volumeIDPattern.MatchString(id) {
		return nil, apiErrorf("InvalidVolumeID.Malformed", "The volume ID '%s' is malformed", id)
	}
	v := c.volumes[id]
	if v == nil || v.State == stateDeleted || c.regionOf(v.Account, v.Zone) != region {
		return nil, volumeNotFound(id)
	}
	return v, nil
}

func volumeNotFound(id string) *apiError {
	return apiErrorf("InvalidVolume.NotFound", "The volume '%s' does not exist.", id)
}

func incorrectState(id, state string) *apiError {
	return apiErrorf("IncorrectState", "Volume '%s' is in the '%s' state.", id, state)
}
