package ebs

import "testing"

func TestAttachTransitions(t *testing.T) {
	for _, row := range []struct {
		name  string
		state attachState
		read  attachRead
		next  attachState
		step  attachStep
	}{
		{"a new attach", attachUnverified, attachRead{}, attachUnverified, attachSend},
		{"attached, by a read that may be stale", attachUnverified, attachRead{attachment: stateAttached}, attachUnverifiable, attachVerify},
		{"attached, by a current read", attachUnverified, attachRead{attachment: stateAttached, current: true}, attachUnverified, attachDone},
		{"the request to verify failed", attachUnverifiable, attachRead{attachment: stateAttached}, attachUnverifiable, attachWait},
		{"the window has passed since", attachUnverifiable, attachRead{attachment: stateAttached, current: true}, attachUnverifiable, attachDone},
		{"EC2 confirmed the read", attachInUse, attachRead{attachment: stateAttached}, attachInUse, attachDone},
		{"the attach completed", attachInProgress, attachRead{attachment: stateAttached}, attachInProgress, attachDone},
		{"another call's attach is joined", attachUnverified, attachRead{attachment: stateAttaching, current: true}, attachInProgress, attachCancelIfStuck},
		{"attaching, by a read that may be stale", attachUnverified, attachRead{attachment: stateAttaching}, attachUnverified, attachCancelIfStuck},
		{"the same after a failed request", attachUnverifiable, attachRead{attachment: stateAttaching}, attachUnverifiable, attachCancelIfStuck},
		{"VolumeInUse was about an attach", attachInUse, attachRead{attachment: stateAttaching}, attachInProgress, attachCancelIfStuck},
		{"a detach began during the attach", attachInProgress, attachRead{attachment: stateDetaching}, attachUnverified, attachWait},
		{"VolumeInUse was about a detach", attachInUse, attachRead{attachment: stateDetaching}, attachUnverified, attachWait},
		{"a busy detach", attachInProgress, attachRead{attachment: stateBusy, current: true}, attachInProgress, attachFailBusy},
		{"another instance has it", attachInProgress, attachRead{elsewhere: true, accepted: true}, attachInProgress, attachFailElsewhere},
		{"EC2 dropped our attach", attachInProgress, attachRead{accepted: true}, attachInProgress, attachFailDropped},
		{"EC2 dropped an attach that we joined", attachInProgress, attachRead{}, attachInProgress, attachSend},
		{"an earlier call's attach was dropped", attachUnverified, attachRead{accepted: true}, attachUnverified, attachSend},
		{"reads may yet show the attachment", attachInUse, attachRead{justAsked: true}, attachInUse, attachWait},
		{"a second later they do not", attachInUse, attachRead{}, attachInUse, attachSend},
		{"they never do", attachInUse, attachRead{inUseForWindow: true, justAsked: true}, attachInUse, attachFailInUse},
	} {
		if next, step := row.state.afterRead(row.read); next != row.next || step != row.step {
			t.Errorf("%s: got %q and %q, want %q and %q", row.name, next, step, row.next, row.step)
		}
	}
}
