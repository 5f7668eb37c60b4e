package sim

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"
)

var deviceNamePattern = regexp.MustCompile(`^/dev/((sd|xvd)[b-z]|xvd[a-c][a-z]|xvdd[a-x]|sda2)$`)

func (c *Cloud) attachVolume(r *request) (reply, *refusal) {
	v, volumeRefused := c.volumeIn(r.region, r.form.Get("VolumeId"))
	instance, instanceRefused := c.instanceIn(r.region, r.form.Get("InstanceId"))
	device := r.form.Get("Device")
	switch refused := cmp.Or(r.require("VolumeId", "InstanceId", "Device"), volumeRefused, instanceRefused, r.dryRun()); {
	case refused != nil:
		return nil, refused
	case v.Zone != instance.Zone:
		return nil, refuse("InvalidVolume.ZoneMismatch",
			"The volume '%s' is not in the same availability zone as instance '%s'", v.ID, instance.ID)
	case v.Attachment != nil:
		return nil, refuse("VolumeInUse", "%s is already attached to an instance", v.ID)
	case v.State != stateAvailable:
		return nil, incorrectState(v.ID, v.State)
	case !deviceNamePattern.MatchString(device):
		return nil, refuse("InvalidParameterValue", "Value (%s) for parameter device is invalid. It is not a valid EBS device name.", device)
	}

	neighbours := c.attachedTo(instance.ID)
	taken := slices.Concat(instance.bootDevices(), instance.HiddenDevices)
	for _, neighbour := range neighbours {
		taken = append(taken, neighbour.Attachment.Device)
	}
	if slices.ContainsFunc(taken, func(name string) bool { return xenName(name) == xenName(device) }) {
		return nil, refuse("InvalidParameterValue",
			"Invalid value '%s' for unixDevice. Attachment point %s is already in use", device, device)
	}
	room, enforced := instance.room()
	full := len(neighbours) >= room
	if full && enforced {
		return nil, refuse("AttachmentLimitExceeded", "Instance %s has reached its limit of attached volumes.", instance.ID)
	}

	v.State = stateInUse
	v.Attachment = &Attachment{
		Instance: instance.ID, Device: device, State: stateAttaching, Since: time.Now(),
		Next: c.step(r, c.config.Timing.Attach, v), NoSlot: full,
	}
	body := attachmentXMLOf(v)
	c.change(v)
	return body, nil
}

func (c *Cloud) detachVolume(r *request) (reply, *refusal) {
	v, refused := c.volumeIn(r.region, r.form.Get("VolumeId"))
	instanceID := r.form.Get("InstanceId")
	if refused == nil && instanceID != "" {
		_, refused = c.instanceIn(r.region, instanceID)
	}
	switch refused = cmp.Or(r.require("VolumeId"), refused, r.dryRun()); {
	case refused != nil:
		return nil, refused
	case v.Attachment == nil:
		return nil, incorrectState(v.ID, v.State)
	case instanceID != "" && instanceID != v.Attachment.Instance:
		return nil, refuse("InvalidAttachment.NotFound", "The volume %s is not attached to instance %s", v.ID, instanceID)
	}

	a := v.Attachment
	if a.State == stateAttaching || a.State == stateAttached || r.flag("Force") {
		a.State, a.Next, a.Forced = stateDetaching, c.step(r, c.config.Timing.Detach, v), r.flag("Force")
		if a.Next.Fault == Stall {
			a.State = stateBusy
		}
	}
	body := attachmentXMLOf(v)
	c.change(v)
	return body, nil
}

func (c *Cloud) instanceIn(region, id string) (Instance, *refusal) {
	if !instanceIDPattern.MatchString(id) {
		return Instance{}, refuse("InvalidInstanceID.Malformed", "Invalid id: %q", id)
	}
	instance, exists := c.instances[id]
	if !exists || c.regionOf(instance.Zone) != region {
		return Instance{}, instanceNotFound(id)
	}
	return instance, nil
}

func instanceNotFound(id string) *refusal {
	return refuse("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", id)
}

// xenName folds sdf and xvdf, which are one attachment point.
func xenName(device string) string { return strings.Replace(device, "/dev/sd", "/dev/xvd", 1) }
