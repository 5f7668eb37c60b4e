package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

// errGivenUp ends an operation that the orchestrator no longer wants, as when a PVC or pod is deleted.
var errGivenUp = errors.New("given up")

// An operation is one CSI call, which the orchestrator retries until it succeeds.
type operation struct {
	name     string
	category category
	// replicas are the plugins that may be called.
	replicas []*replica
	// call works on a copy of the PVC, which replaces the lifecycle's own after a success.
	call func(context.Context, testbed.Client, *testbed.PVC) error
	// verify checks a success against the actual state.
	verify func(*testbed.PVC) error
	// givesUp, if set, is asked after each failure. alone is true if no other call ran beside it,
	// and no other process was ever called.
	givesUp func(failure error, alone bool) bool
	// handOverAt is the earliest time at which a retry may go to a different process.
	handOverAt time.Time
	// handOverDelay is the wait before each retry that goes to a different process.
	handOverDelay time.Duration
}

// A lifecycle takes one volume from creation to deletion, as an orchestrator would.
type lifecycle struct {
	*campaign
	cluster *cluster
	rng     *rng
	backend *backend
	pvc     testbed.PVC
	// original is the id of the volume whose snapshot this one is restored from, if it is.
	original string
	// busy holds the processes whose last call was interrupted, and that may still be working on it.
	busy map[*process]bool
	// created, attached and detached are when the last such operation ended.
	created, attached, detached time.Time

	mu      sync.Mutex
	journal []string
}

func (c *campaign) newLifecycle(name string) *lifecycle {
	return &lifecycle{campaign: c, cluster: &c.fleet.first, rng: newRNG(c.seed, name), pvc: *testbed.NewPVC(name), busy: map[*process]bool{}}
}

func (l *lifecycle) note(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.journal = append(l.journal, time.Now().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

func (l *lifecycle) history() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.journal[max(0, len(l.journal)-40):], "\n")
}

// An answer is the outcome of one call.
type answer struct {
	from        *process
	pvc         testbed.PVC
	failure     error
	interrupted bool
	mismatch    error
}

// judge returns the promise that the answer breaks, if any.
func (a answer) judge(op operation, conclusive bool) error {
	switch {
	case status.Code(a.failure) == codes.Internal:
		return noBug.broken("%s: %v", op.name, a.failure)
	case conclusive:
		return a.mismatch
	default:
		return nil
	}
}

// perform retries an operation until it has succeeded, and no other process is working on the volume.
// No driver could keep an earlier call on one controller from undoing a later one on another.
func (l *lifecycle) perform(ctx context.Context, op operation) error {
	called, done, lastFault := map[*process]bool{}, false, time.Now()
	earlier := maps.Clone(l.busy)
	for attempt := 1; ; attempt++ {
		chosen, calledBefore := l.choose(op, earlier, done), len(called)
		for _, p := range chosen {
			called[p] = true
		}
		if len(called) > max(calledBefore, 1) {
			pause(ctx, op.handOverDelay)
		}
		if len(called) > 1 {
			pause(ctx, time.Until(op.handOverAt))
		}
		// Each process waits for its own earlier request, but another process's can take effect at any moment.
		conclusive := len(earlier) <= 1
		answers := l.callAll(ctx, op, chosen)
		l.noteBusy(answers)
		for _, a := range answers {
			if a.failure == nil {
				l.pvc, done = a.pvc, conclusive
			}
			if err := cmp.Or(ctx.Err(), a.judge(op, conclusive)); err != nil {
				return err
			}
			if a.failure != nil && op.givesUp != nil && op.givesUp(a.failure, len(called) == 1 && len(chosen) == 1) {
				done = false
				op.call = nil
			}
		}
		maps.DeleteFunc(earlier, func(p *process, _ bool) bool { return !l.busy[p] })
		if op.call == nil {
			return errGivenUp
		}
		if done && len(l.busy) == 0 && !l.callsAgain() {
			l.counters.add(op.category, op.name)
			return nil
		}
		if l.faultsOn.Load() {
			lastFault = time.Now()
		} else if time.Since(lastFault) > operationTimeout {
			return finishes.broken("%s has not finished %s after the last fault", op.name, operationTimeout)
		}
		pause(ctx, l.rng.upTo(min(time.Duration(attempt)*50*time.Millisecond, time.Second)))
	}
}

// noteBusy records which processes may still be working on the volume. A success shows that a process has finished
// its earlier calls, but not one that ran beside it, which may have been waiting for the volume's lock.
func (l *lifecycle) noteBusy(answers []answer) {
	for _, a := range answers {
		if a.failure == nil {
			delete(l.busy, a.from)
		}
	}
	for _, a := range answers {
		if a.interrupted {
			l.busy[a.from] = true
		}
	}
	maps.DeleteFunc(l.busy, func(p *process, _ bool) bool { return p.terminated.Load() })
}

// callsAgain simulates an orchestrator that has lost the record of a success, which tests idempotency.
func (l *lifecycle) callsAgain() bool { return l.faultsOn.Load() && l.rng.oneIn(10) }

// choose picks a process, or at times two at once. One that is busy with an earlier operation comes first.
func (l *lifecycle) choose(op operation, earlier map[*process]bool, done bool) []*process {
	if done {
		earlier = l.busy
	}
	if len(earlier) > 0 {
		return slices.Collect(maps.Keys(earlier))
	}
	chosen := []*process{pick(l.rng, op.replicas...).current.Load()}
	if l.faultsOn.Load() && l.rng.oneIn(8) {
		chosen = append(chosen, pick(l.rng, op.replicas...).current.Load())
	}
	return chosen
}

func (l *lifecycle) callAll(ctx context.Context, op operation, processes []*process) []answer {
	answers := make([]answer, len(processes))
	var calling sync.WaitGroup
	for i, p := range processes {
		limit, byDeadline := time.Minute, true
		if l.faultsOn.Load() && l.rng.oneIn(8) {
			limit, byDeadline = l.rng.upTo(consistencyWindow), l.rng.oneIn(2)
		}
		calling.Go(func() { answers[i] = l.callOne(ctx, op, p, limit, byDeadline) })
	}
	calling.Wait()
	return answers
}

// callOne ends a call by a deadline, which the driver knows of, or else by cancelling it.
func (l *lifecycle) callOne(ctx context.Context, op operation, p *process, limit time.Duration, byDeadline bool) answer {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if byDeadline {
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	} else {
		defer time.AfterFunc(limit, cancel).Stop()
	}
	a, began := answer{from: p, pvc: l.pvc}, time.Now()
	if a.failure = op.call(ctx, p.Client, &a.pvc); a.failure == nil {
		a.mismatch = op.verify(&a.pvc)
	}
	a.interrupted = a.failure != nil && !isFromDriver(a.failure)
	l.counters.add(calls, status.Code(a.failure).String())
	l.note("%s on %s, after %s: %v", op.name, p.name, time.Since(began).Round(time.Millisecond), a.failure)
	return a
}

// isFromDriver is false for the codes that gRPC itself can also return.
func isFromDriver(failure error) bool {
	return !slices.Contains([]codes.Code{codes.Canceled, codes.DeadlineExceeded, codes.Unavailable}, status.Code(failure))
}

// isFinal reports whether external-provisioner would conclude from the code that no volume exists.
func isFinal(failure error) bool {
	return isFromDriver(failure) && status.Code(failure) != codes.Aborted
}
