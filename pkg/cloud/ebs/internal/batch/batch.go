// Package batch serves all the callers that poll one kind of resource from shared Describe calls.
package batch

import (
	"context"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/telemetry/waits"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/ec2call"
)

const (
	// MaxKeys is the most that one read asks for, which is EC2's limit on a filter's values.
	MaxKeys = 200

	pollInterval = 200 * time.Millisecond
	// minPollGap lets the callers that one read has served join the next.
	minPollGap = 20 * time.Millisecond
	// readGap lets the callers that one read has answered join the next.
	readGap = 2 * time.Millisecond
	// lookupBurst is how many reads may be sent ahead of the poll interval, for callers' first lookups.
	lookupBurst = 20
	// readCost is the tokens that a read takes from the budget, which refills that many in a poll interval.
	// The first lookups in a read share the cost, so reads come more often the more operations begin.
	readCost = 12
	// maxSkip is how long reads may be skipped, which delays a caller's own timeouts by as much.
	maxSkip = time.Second
	// maxFailedReads end a caller's wait. Throttled reads do not count, and end it after ec2call.RetryTimeout.
	maxFailedReads = 6
	// A trace shows a caller's first tracedReads, and then one in that many. Minutes of polls would bury the rest.
	tracedReads = 25
)

// ErrTimeout means that the caller's context ended, and that no read had failed.
var ErrTimeout = cause.Errorf(cloud.ErrUnavailable, "EC2 did not answer in time; retry")

// Read is what one read showed of one key. The value is zero if the read did not show it. Callers share
// the value, and must not change it.
type Read[V any] struct {
	Value V
	Began time.Time
}

// Next waits for a read that begins after it is called.
type Next[V any] = func() (Read[V], error)

// Fetch makes one read of keys.
type Fetch[K comparable, V any] = func(context.Context, []K) (map[K]V, *ec2call.Error)

// Reader makes one read at a time, and none while nobody waits.
type Reader[K comparable, V any] struct {
	fetch  Fetch[K, V]
	budget *rate.Limiter
	wake   chan struct{}

	mu           sync.Mutex
	queue        []*waiter[K, V]
	running      bool
	nextPoll     time.Time
	backoffUntil time.Time
	failures     int
	// last is nil unless Remember was called.
	last    map[K]Read[V]
	isOfUse func(V) bool
	// skips is nil unless Skip was called.
	skips func(previous, latest V) bool
}

type waiter[K comparable, V any] struct {
	key    K
	asked  time.Time
	done   chan struct{}
	urgent bool
	gone   bool
	// previous is what the caller's last read showed, if it has had one.
	previous V

	result   Read[V]
	err      *ec2call.Error
	failures int
	// exchanges are the requests that were made on its behalf.
	exchanges []ec2call.Exchange
}

// New returns an idle reader.
func New[K comparable, V any](fetch Fetch[K, V]) *Reader[K, V] {
	return &Reader[K, V]{fetch: fetch, budget: rate.NewLimiter(rate.Every(pollInterval/readCost), lookupBurst*readCost), wake: make(chan struct{}, 1)}
}

// Skip makes a new reader's polls wait on, for up to a second, through reads that tell the caller nothing new.
// Waking every caller for each read takes more CPU time than the read itself.
func (r *Reader[K, V]) Skip(skips func(previous, latest V) bool) *Reader[K, V] {
	r.skips = skips
	return r
}

// Get reads key once. The read is sent immediately unless another is in flight.
func (r *Reader[K, V]) Get(ctx context.Context, key K) (Read[V], error) {
	return r.read(ctx, &waiter[K, V]{key: key, urgent: true}, true)
}

// Prefetch starts a Get, and returns a function that waits for its result.
func (r *Reader[K, V]) Prefetch(ctx context.Context, key K) func() (Read[V], error) {
	var (
		result Read[V]
		err    error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = r.Get(ctx, key)
	}()
	return func() (Read[V], error) {
		<-done
		return result, err
	}
}

// Poll reads key repeatedly: first as Get does, and then with the shared polls.
func (r *Reader[K, V]) Poll(ctx context.Context, key K) Next[V] { return r.poll(ctx, key, true) }

// PollLater is Poll for a change that has only just begun, whose first read can wait for a shared poll too.
func (r *Reader[K, V]) PollLater(ctx context.Context, key K) Next[V] { return r.poll(ctx, key, false) }

func (r *Reader[K, V]) poll(ctx context.Context, key K, urgent bool) Next[V] {
	var previous V
	reads := 0
	return func() (Read[V], error) {
		reads++
		read, err := r.read(ctx, &waiter[K, V]{key: key, urgent: urgent && reads == 1, previous: previous}, reads <= tracedReads || reads%tracedReads == 0)
		previous = read.Value
		return read, err
	}
}

func (r *Reader[K, V]) read(ctx context.Context, me *waiter[K, V], traced bool) (Read[V], error) {
	if ctx.Err() != nil {
		return Read[V]{}, ErrTimeout
	}
	me.asked, me.done = time.Now(), make(chan struct{})
	r.mu.Lock()
	r.queue = append(r.queue, me)
	if !r.running {
		r.running = true
		go r.run() //nolint:contextcheck // The reads are shared, so no one caller's context may end them.
	} else if me.urgent {
		r.nudge()
	}
	r.mu.Unlock()

	served := waits.On(ctx, waits.EC2)
	select {
	case <-me.done:
	case <-ctx.Done():
	}
	served()
	r.mu.Lock()
	me.gone = true
	result, failure, exchanges := me.result, me.err, me.exchanges
	r.mu.Unlock()

	for _, e := range exchanges {
		if traced || e.Code != "" {
			e.Trace(ctx, true)
		}
	}
	switch {
	case failure != nil:
		return Read[V]{}, failure
	case result.Began.IsZero():
		r.nudge() // The loop may now have nobody left to serve.
		return Read[V]{}, ErrTimeout
	}
	return result, nil
}

func (r *Reader[K, V]) nudge() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (r *Reader[K, V]) run() {
	for {
		batch, keys, wait := r.nextBatch()
		switch {
		case len(batch) > 0:
			began := time.Now()
			var exchanges []ec2call.Exchange
			values, err := r.fetchSafely(ec2call.Collect(context.Background(), &exchanges), keys)
			r.deliver(batch, values, err, began, exchanges)
		case wait > 0:
			timer := time.NewTimer(wait)
			select {
			case <-timer.C:
			case <-r.wake:
				timer.Stop()
			}
		default:
			return
		}
	}
}

// fetchSafely turns a panic into a failed read: no request's panic handler covers this goroutine.
func (r *Reader[K, V]) fetchSafely(ctx context.Context, keys []K) (values map[K]V, err *ec2call.Error) {
	defer func() {
		if value := recover(); value != nil {
			klog.ErrorS(nil, "A read panicked", "cause", value, "stack", string(debug.Stack()))
			err = &ec2call.Error{Action: "read", Message: "the driver panicked"}
			err.Advice = "report this with the controller's log"
		}
	}()
	return r.fetch(ctx, keys)
}

// nextBatch takes the waiters of the next read off the queue, oldest first. If it is too early it
// says how long to wait. If nobody is waiting it returns nothing, and the loop must end.
func (r *Reader[K, V]) nextBatch() (batch []*waiter[K, V], keys []K, wait time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.queue = slices.DeleteFunc(r.queue, func(w *waiter[K, V]) bool { return w.gone }); len(r.queue) == 0 {
		r.queue, r.running = nil, false
		return nil, nil, 0
	}
	if wait = r.reserve(); wait > 0 {
		return nil, nil, wait
	}

	size := min(len(r.queue), MaxKeys)
	taken := make(map[K]bool, size)
	batch, keys = make([]*waiter[K, V], 0, size), make([]K, 0, size)
	r.queue = slices.DeleteFunc(r.queue, func(w *waiter[K, V]) bool {
		if !taken[w.key] && len(keys) < MaxKeys {
			taken[w.key], keys = true, append(keys, w.key)
		}
		if taken[w.key] {
			batch = append(batch, w)
		}
		return taken[w.key]
	})
	return batch, keys, 0
}

// reserve takes the next read's cost from the budget, or says how long to wait.
func (r *Reader[K, V]) reserve() (wait time.Duration) {
	urgent := 0
	for _, w := range r.queue {
		if w.urgent {
			urgent++
		}
	}
	cost := max(readCost/max(urgent, 1), 1)
	wait = max(time.Until(r.backoffUntil), time.Duration((float64(cost)-r.budget.Tokens())*float64(pollInterval/readCost)))
	if urgent == 0 {
		wait = max(wait, time.Until(r.nextPoll))
	}
	if wait <= 0 {
		r.budget.ReserveN(time.Now(), cost)
	}
	return wait
}

// deliver hands a read's result to its waiters. After a transient error they queue again.
func (r *Reader[K, V]) deliver(batch []*waiter[K, V], values map[K]V, err *ec2call.Error, began time.Time, exchanges []ec2call.Exchange) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	r.nextPoll = now.Add(max(pollInterval-now.Sub(began), minPollGap))
	if err != nil && err.Transient && !err.Throttled { // The rate limiter spaces out throttled reads.
		r.failures++
		r.backoffUntil = now.Add(ec2call.Backoff(r.failures))
	} else {
		r.failures, r.backoffUntil = 0, now.Add(readGap)
	}
	r.forgetOld()
	var again []*waiter[K, V]
	for _, waiter := range batch {
		read := Read[V]{Value: values[waiter.key], Began: began}
		if waiter.err = err; err == nil {
			r.remember(waiter.key, read)
			if r.skips != nil && now.Sub(waiter.asked) < maxSkip && r.skips(waiter.previous, read.Value) {
				waiter.failures = 0
				r.queue = append(r.queue, waiter) // At the back, so that other keys have their turn.
				continue
			}
		} else if !err.Throttled {
			waiter.failures++
		}
		waiter.exchanges = append(waiter.exchanges, exchanges...)
		switch {
		case err == nil:
			waiter.result = read
		case err.Transient && waiter.failures < maxFailedReads && now.Sub(waiter.asked) < ec2call.RetryTimeout:
			again = append(again, waiter)
			continue
		}
		close(waiter.done)
	}
	r.queue = slices.Insert(r.queue, 0, again...)
}
