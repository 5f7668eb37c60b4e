package sim

import (
	"time"

	"k8s.io/klog/v2"
)

const (
	// tokenMemory is how long a deleted volume's client token stays unusable.
	tokenMemory = 12 * time.Hour
	// busyRecheck is how often a busy attachment looks whether the instance has let go.
	busyRecheck = 50 * time.Millisecond
)

// change records a change to v, and carries out whatever is due at once.
func (c *Cloud) change(v *Volume) {
	c.commit(v)
	c.settle(v)
}

func (c *Cloud) commit(v *Volume) {
	c.remember(v)
	if err := c.store.saveVolume(v); err != nil {
		klog.ErrorS(err, "The volume's state was not saved and will not survive a restart", "volume", v.ID)
	}
}

// settle ends each of v's transitional states that is due, and sets a timer for the next.
func (c *Cloud) settle(v *Volume) {
	if timer := c.timers[v.ID]; timer != nil {
		timer.Stop()
		delete(c.timers, v.ID)
	}
	for c.volumes[v.ID] == v && !c.closed {
		due, finish := c.nextStep(v)
		if finish == nil {
			return
		}
		if wait := time.Until(due); wait > 0 {
			c.timers[v.ID] = time.AfterFunc(wait, func() {
				c.mu.Lock()
				defer c.mu.Unlock()
				c.settle(v)
			})
			return
		}
		if finish(v) {
			c.commit(v)
		}
	}
}

// nextStep returns v's earliest pending step. Its function reports whether there is news to record.
func (c *Cloud) nextStep(v *Volume) (due time.Time, finish func(*Volume) bool) {
	consider := func(step Step, f func(*Volume) bool) {
		if step.Fault != Stall && (finish == nil || step.Due.Before(due)) {
			due, finish = step.Due, f
		}
	}
	switch v.State {
	case stateCreating:
		consider(v.Next, c.finishCreating)
	case stateDeleting:
		consider(v.Next, c.finishDeleting)
	case stateDeleted:
		return v.Next.Due, c.forget
	}
	if a := v.Attachment; a != nil {
		switch {
		case a.State == stateAttaching && !a.NoSlot:
			consider(a.Next, c.finishAttaching)
		case a.State == stateDetaching || a.State == stateBusy:
			consider(a.Next, c.finishDetaching)
		}
	}
	if m := v.Modification; m != nil && (m.State == stateModifying || m.State == stateOptimizing) {
		consider(m.Next, c.advanceModification)
	}
	return due, finish
}

func (c *Cloud) finishCreating(v *Volume) bool {
	switch v.Next.Fault {
	case Fail:
		return c.finishDeleting(v)
	case Break:
		v.State = stateError
	default:
		v.State = stateAvailable
	}
	v.Next = Step{}
	return true
}

func (c *Cloud) finishDeleting(v *Volume) bool {
	if err := c.disks.remove(v); err != nil {
		klog.ErrorS(err, "The volume's file was not removed", "volume", v.ID)
	}
	v.State, v.Next = stateDeleted, Step{Due: time.Now().Add(tokenMemory)}
	return true
}

func (c *Cloud) forget(v *Volume) bool {
	delete(c.volumes, v.ID)
	delete(c.versions, v.ID)
	delete(c.tokens, c.tokenKey(v.Zone, v.Token))
	if err := c.store.removeVolume(v.ID); err != nil {
		klog.ErrorS(err, "The volume's record was not removed", "volume", v.ID)
	}
	return false
}

func (c *Cloud) finishAttaching(v *Volume) bool {
	a := v.Attachment
	if a.Next.Fault != Fail {
		err := c.disks.plug(v)
		if err == nil {
			a.State, a.Plugged, a.Next = stateAttached, true, Step{}
			return true
		}
		klog.ErrorS(err, "The attachment failed", "volume", v.ID, "instance", a.Instance)
	}
	v.State, v.Attachment = stateAvailable, nil
	return true
}

func (c *Cloud) finishDetaching(v *Volume) bool {
	a := v.Attachment
	if !a.Forced && c.disks.inUse(v) {
		news := a.State != stateBusy
		a.State, a.Next.Due = stateBusy, time.Now().Add(busyRecheck)
		return news
	}
	if err := c.disks.unplug(v); err != nil {
		klog.ErrorS(err, "The volume's device was not removed", "volume", v.ID)
	}
	v.State, v.Attachment = stateAvailable, nil
	return true
}

func (c *Cloud) advanceModification(v *Volume) bool {
	m := v.Modification
	if m.State == stateOptimizing {
		m.State, m.Next = stateCompleted, Step{}
		return true
	}
	if m.Next.Fault != Fail {
		m.State, m.Next = stateOptimizing, Step{Due: c.after(c.config.Timing.Optimize, "Optimize", v)}
		err := c.disks.grow(v)
		if err == nil {
			return true
		}
		klog.ErrorS(err, "The modification failed", "volume", v.ID)
	}
	m.State, m.Next, v.Shape = stateFailed, Step{}, m.Original
	return true
}
