package sim

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var deviceNamePattern = regexp.MustCompile(`^/dev/((sd|xvd)[b-z]|xvd[a-c][a-z]|xvdd[a-x]|sda2)$`)

// maxAttachments is how many instances can share a Multi-Attach volume.
const maxAttachments = 16

func (c *Cloud) attachVolume(r *request) (reply, *apiError) {
	v, volumeErr := c.volumeIn(r.region, r.form.Get("VolumeId"))
	instance, instanceErr := c.instanceIn(r.region, r.form.Get("InstanceId"))
	if apiErr := cmp.Or(r.require("VolumeId", "InstanceId", "Device"), volumeErr, instanceErr, r.dryRun()); apiErr != nil {
		return nil, apiErr
	}
	device := r.form.Get("Device")
	card, cardErr := requestedCard(r, instance)
	if apiErr := cmp.Or(mayAttach(v, instance), cardErr); apiErr != nil {
		return nil, apiErr
	}
	if !deviceNamePattern.MatchString(device) {
		return nil, apiErrorf("InvalidParameterValue", "Value (%s) for parameter device is invalid. It is not a valid EBS device name.", device)
	}

	a, apiErr := c.attach(r, v, instance, Attachment{Device: device, Card: card})
	if apiErr != nil {
		return nil, apiErr
	}
	body := attachmentXMLOf(v, &a)
	body.Since = c.timestamp(a.Since) // Only this reply has the milliseconds.
	return body, nil
}

// attach completes a, and returns it as it is at first.
func (c *Cloud) attach(r *request, v *Volume, instance Instance, a Attachment) (Attachment, *apiError) {
	if slices.ContainsFunc(c.devicesOf(instance), func(name string) bool { return xenName(name) == xenName(a.Device) }) {
		return a, apiErrorf("InvalidParameterValue",
			"Invalid value '%s' for unixDevice. Attachment point %s is already in use", a.Device, a.Device)
	}
	limit, enforced := instance.volumeLimit()
	full := len(c.attachedTo(instance.ID)) >= limit
	if full && enforced {
		return a, apiErrorf("AttachmentLimitExceeded", "Instance %s has reached its limit of attached volumes.", instance.ID)
	}

	a.Instance, a.State, a.Since, a.Next, a.NoSlot = instance.ID, stateAttaching, c.now(), c.step(r, c.config.Timing.Attach, v.name()), full
	v.setAttachments(append(v.attachments(), new(a)))
	c.change(v)
	return a, nil
}

// devicesOf returns the device names that are taken.
func (c *Cloud) devicesOf(instance Instance) []string {
	taken := slices.Concat(instance.bootDevices(), instance.HiddenDevices)
	for _, neighbour := range c.attachedTo(instance.ID) {
		taken = append(taken, neighbour.attachmentTo(instance.ID).Device)
	}
	return taken
}

func mayAttach(v *Volume, instance Instance) *apiError {
	switch {
	case v.Zone != instance.Zone:
		return apiErrorf("InvalidVolume.ZoneMismatch", "The volume '%s' is not in the same availability zone as instance '%s'", v.ID, instance.ID)
	case v.Outpost != instance.Outpost:
		return apiErrorf("InvalidVolume.ZoneMismatch", "The volume '%s' is not on the same Outpost as instance '%s'", v.ID, instance.ID)
	case v.attachmentTo(instance.ID) != nil || (v.Attachment != nil && !v.MultiAttach):
		return apiErrorf("VolumeInUse", "%s is already attached to an instance", v.ID)
	case !v.usable():
		return incorrectState(v.ID, v.State)
	case v.MultiAttach && slotsOf(instance.Type).xen:
		return apiErrorf("UnsupportedOperation", "Multi-Attach volumes attach only to Nitro instances, and %s is not one.", instance.ID)
	case len(v.attachments()) >= maxAttachments:
		return apiErrorf("AttachmentLimitExceeded", "Volume %s has reached its limit of %d attachments.", v.ID, maxAttachments)
	}
	return nil
}

func requestedCard(r *request, instance Instance) (int, *apiError) {
	text := cmp.Or(r.form.Get("EbsCardIndex"), "0")
	card, err := strconv.Atoi(text)
	if cards := max(instance.Cards, 1); err != nil || card < 0 || card >= cards {
		return 0, apiErrorf("InvalidParameterValue", "Value (%s) for parameter EbsCardIndex is invalid. The highest index on %s is %d.", text, instance.ID, cards-1)
	}
	return card, nil
}

func (c *Cloud) detachVolume(r *request) (reply, *apiError) {
	v, apiErr := c.volumeIn(r.region, r.form.Get("VolumeId"))
	instanceID := r.form.Get("InstanceId")
	if apiErr == nil && instanceID != "" {
		_, apiErr = c.instanceIn(r.region, instanceID)
	}
	switch apiErr = cmp.Or(r.require("VolumeId"), apiErr, r.dryRun()); {
	case apiErr != nil:
		return nil, apiErr
	case v.Attachment == nil || instanceID != "":
	case v.MultiAttach:
		return nil, r.require("InstanceId")
	case v.Attachment.AssociatedResource != "":
		return nil, apiErrorf("OperationNotPermitted", "The volume %s is attached to a resource that another service manages.", v.ID)
	}
	a, apiErr := c.detach(r, v, instanceID)
	if apiErr != nil {
		return nil, apiErr
	}
	return attachmentXMLOf(v, &a), nil
}

// detach returns the attachment as it is once the request is accepted. An empty instanceID means the first.
func (c *Cloud) detach(r *request, v *Volume, instanceID string) (Attachment, *apiError) {
	if v.Attachment == nil {
		return Attachment{}, incorrectState(v.ID, v.State)
	}
	a := v.attachmentTo(cmp.Or(instanceID, v.Attachment.Instance))
	if a == nil {
		return Attachment{}, apiErrorf("InvalidAttachment.NotFound", "The volume %s is not attached to instance %s", v.ID, instanceID)
	}

	if a.State == stateAttaching || a.State == stateAttached || r.flag("Force") {
		a.State, a.Next, a.Forced = stateDetaching, c.step(r, c.config.Timing.Detach, v.name()), r.flag("Force")
		if a.Next.Fault == Stall {
			a.State = stateBusy
		}
	}
	accepted := *a
	c.change(v)
	return accepted, nil
}

func (c *Cloud) instanceIn(region region, id string) (Instance, *apiError) {
	if !instanceIDPattern.MatchString(id) {
		return Instance{}, apiErrorf("InvalidInstanceID.Malformed", "Invalid id: %q", id)
	}
	instance, exists := c.instances[id]
	if !exists || !c.shows(instance, region) {
		return Instance{}, instanceNotFound(id)
	}
	return instance, nil
}

func instanceNotFound(id string) *apiError {
	return apiErrorf("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", id)
}

// xenName gives one name for sdf and xvdf, which are one attachment point.
func xenName(device string) string { return strings.Replace(device, "/dev/sd", "/dev/xvd", 1) }
