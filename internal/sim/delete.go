package sim

import "cmp"

func (c *Cloud) deleteVolume(r *request) (reply, *refusal) {
	v, refused := c.volumeIn(r.region, r.form.Get("VolumeId"))
	switch refused = cmp.Or(r.require("VolumeId"), refused, r.dryRun()); {
	case refused != nil:
		return nil, refused
	case v.Attachment != nil:
		return nil, refuse("VolumeInUse", "Volume %s is currently attached to %s", v.ID, v.Attachment.Instance)
	case v.State != stateAvailable && v.State != stateError:
		return nil, incorrectState(v.ID, v.State)
	}
	v.State, v.Next, v.Modification = stateDeleting, c.step(r, c.config.Timing.Delete, v.name()), nil
	v.Initialization = nil
	c.change(v)
	return doneXML{true}, nil
}
