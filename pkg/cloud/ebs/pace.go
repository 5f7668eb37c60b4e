package ebs

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// action is the name of an EC2 action.
type action string

const (
	createVolume          action = "CreateVolume"
	deleteVolume          action = "DeleteVolume"
	attachVolume          action = "AttachVolume"
	detachVolume          action = "DetachVolume"
	modifyVolume          action = "ModifyVolume"
	copyVolumes           action = "CopyVolumes"
	createSnapshot        action = "CreateSnapshot"
	deleteSnapshot        action = "DeleteSnapshot"
	lockSnapshot          action = "LockSnapshot"
	enableFastRestores    action = "EnableFastSnapshotRestores"
	createTags            action = "CreateTags"
	deleteTags            action = "DeleteTags"
	describeSnapshots     action = "DescribeSnapshots"
	describeVolumeStatus  action = "DescribeVolumeStatus"
	describeVolumes       action = "DescribeVolumes"
	describeInstances     action = "DescribeInstances"
	describeModifications action = "DescribeVolumesModifications"
	describeZones         action = "DescribeAvailabilityZones"
)

// Actions lists the EC2 actions that a connection can call.
func Actions() []string {
	var names []string
	for act := range newPacers() {
		names = append(names, string(act))
	}
	return names
}

// newPacers starts each action at EC2's default quota.
func newPacers() map[action]*pacer {
	return map[action]*pacer{
		createVolume:          newPacer(100, 5),
		deleteVolume:          newPacer(100, 5),
		attachVolume:          newPacer(50, 5),
		detachVolume:          newPacer(50, 5),
		modifyVolume:          newPacer(50, 5),
		copyVolumes:           newPacer(50, 5),
		createSnapshot:        newPacer(100, 5),
		deleteSnapshot:        newPacer(100, 5),
		lockSnapshot:          newPacer(50, 5),
		enableFastRestores:    newPacer(50, 5),
		createTags:            newPacer(100, 10),
		deleteTags:            newPacer(100, 10),
		describeSnapshots:     newPacer(100, 20),
		describeVolumeStatus:  newPacer(100, 20),
		describeVolumes:       newPacer(100, 20),
		describeInstances:     newPacer(100, 20),
		describeModifications: newPacer(100, 20),
		describeZones:         newPacer(100, 20),
	}
}

const (
	slowestRate = 0.5
	fastestRate = 1000
	// backOff is what a throttle leaves of the rate.
	backOff = 0.7
	// Each accepted call that had to wait raises the rate by a share: a large one until EC2 has
	// throttled, then a small one until it has been calm for a while.
	boldGain     = 0.05
	cautiousGain = 0.005
	calmAfter    = 30 * time.Second
)

// pacer spaces out the calls of one action. It speeds up while EC2 accepts and backs off when EC2
// throttles, since quotas may be raised, pooled or shared with other programs.
type pacer struct {
	// turn queues callers. Only the first holds a reservation, so a new rate applies to the rest.
	turn  chan struct{}
	guess rate.Limit

	mu      sync.Mutex
	limiter *rate.Limiter
	slowed  time.Time
}

// ticket is one call's leave to go.
type ticket struct {
	issued time.Time
	waited bool
}

func newPacer(burst int, perSecond rate.Limit) *pacer {
	return &pacer{turn: make(chan struct{}, 1), guess: perSecond, limiter: rate.NewLimiter(perSecond, burst)}
}

func (p *pacer) wait(ctx context.Context) (ticket, error) {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return ticket{}, ctx.Err()
	}
	reservation := p.limiter.Reserve()
	delay := reservation.Delay()
	if err := sleep(ctx, delay); err != nil {
		reservation.Cancel()
		return ticket{}, err
	}
	return ticket{issued: time.Now(), waited: delay > 0}, nil
}

func (p *pacer) accepted(t ticket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	current := p.limiter.Limit()
	switch {
	case time.Since(p.slowed) <= calmAfter:
		if t.waited {
			p.limiter.SetLimit(min(current+cautiousGain*max(current, p.guess), fastestRate))
		}
	case t.waited:
		p.limiter.SetLimit(min(max(current*(1+boldGain), p.guess), fastestRate))
	case current < p.guess:
		p.limiter.SetLimit(p.guess)
	}
}

func (p *pacer) throttled(t ticket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !t.issued.After(p.slowed) {
		return // It left before the last slowdown, and says nothing about the present rate.
	}
	p.slowed = time.Now()
	p.limiter.SetLimit(max(p.limiter.Limit()*backOff, slowestRate))
	// EC2's bucket is empty, whatever ours says.
	p.limiter.AllowN(p.slowed, max(int(p.limiter.Tokens()), 0))
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
