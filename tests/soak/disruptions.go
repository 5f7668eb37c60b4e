package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

// disrupt takes backends down, throttles them, expires their credentials, sets their clocks and replaces
// instances, while faults are on.
func (a *aws) disrupt(_, faultPhase context.Context, round int) error {
	d := newRNG(a.seed, fmt.Sprint("outsider ", round))
	for pause(faultPhase, d.upTo(2*time.Second)) {
		hold := func(fault *atomic.Bool, longest time.Duration) {
			fault.Store(true)
			pause(faultPhase, d.upTo(longest))
			fault.Store(false)
		}
		b := pick(d, a.sources()...)
		if d.oneIn(2) {
			b = pick(d, b.withDestinations()...)
		}
		switch d.below(20) {
		case 0, 1, 2:
			hold(&b.down, 2*time.Second)
		case 3, 4, 5:
			hold(&b.expired, time.Second)
		case 6: // Rare, because a controller's rate limiter then slows it for half a minute.
			hold(&b.throttling, time.Second)
		case 7, 8, 9:
			a.counters.add(faults, "clock skewed")
			b.cloud().SetClockSkew(clockSkew(d))
		default:
			if err := a.replaceInstance(pick(d, a.primary, a.partner), d); err != nil {
				return err
			}
		}
	}
	return nil
}

// clockSkew is ahead or behind, and from about the consistency window to far beyond it.
func clockSkew(d *rng) time.Duration {
	limit := pick(d, 2*consistencyWindow, 10*time.Second, 5*time.Minute)
	return d.upTo(2*limit) - limit
}

func (a *aws) replaceInstance(b *backend, d *rng) error {
	old := pick(d, b.instancesIn(pick(d, b.zones()...))...)
	if err := b.cloud().PutInstance(a.newInstance(b, old.Zone)); err != nil {
		return err
	}
	a.counters.add(faults, "instance terminated")
	_, err := b.cloud().Terminate(old.ID)
	return err
}

// removeVolume acts as another program in the account, which force-detaches a volume and deletes it.
func (a *aws) removeVolume(ctx context.Context, b *backend, id string) error {
	a.counters.add(faults, "volume removed")
	key := "outsider" + b.account // Backends of two accounts share a simulator.
	if err := b.cloud().PutKey(key, b.account); err != nil {
		return err
	}
	for deadline := time.Now().Add(operationTimeout); time.Now().Before(deadline); {
		v, found := b.cloud().Volume(id)
		if !found || !exists(v) {
			return nil
		}
		form := url.Values{"Action": {"DeleteVolume"}, "VolumeId": {id}}
		if v.Attachment != nil && v.Attachment.State != "detaching" {
			form = url.Values{"Action": {"DetachVolume"}, "VolumeId": {id}, "Force": {"true"}}
		}
		request := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", strings.NewReader(form.Encode()))
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		request.Header.Set("Authorization", fmt.Sprintf("Credential=%s/20260101/%s/ec2/aws4_request", key, b.region))
		b.cloud().handler.ServeHTTP(httptest.NewRecorder(), request)
		if !pause(ctx, 20*time.Millisecond) {
			return ctx.Err()
		}
	}
	return fmt.Errorf("the soak itself could not remove volume %s of backend %s", id, b.name)
}
