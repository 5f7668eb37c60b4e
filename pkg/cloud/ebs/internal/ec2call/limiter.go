package ec2call

import (
	"context"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// These are multiples of an action's default refill rate.
const (
	// maxRate applies until EC2's bucket is found empty, since the quota may have been raised.
	maxRate = 60
	// minRate holds while throttling is rare, since slowing down further would not reduce it.
	minRate = 0.9
	// minContendedRate keeps an unlucky client from starving. It leaves room for 16 programs on one default quota.
	minContendedRate = 0.06
)

const (
	// burst is also how many requests may be in flight at first, since all of them are wasted if EC2's bucket is empty.
	// While others wait, each accepted request allows inFlightIncrease more. Beyond that the default rate applies.
	burst            = 10
	inFlightIncrease = 0.5

	// decrease multiplies the rate when EC2 throttles. Each accepted request that had to wait adds increase times
	// the rate's square root, and at least minIncrease. That is relatively more for a slow client, so clients
	// converge on equal shares.
	decrease    = 0.33
	increase    = 0.03
	minIncrease = 0.04

	// A throttled request adds 1 to the score, and an accepted one takes acceptedCredit off. So the score stays low while
	// fewer than about a fifth are throttled. At exhaustedScore EC2's bucket is empty. If the score then reaches
	// contendedScore, although the rate is down to the default, other programs are using the quota.
	acceptedCredit = 0.3
	exhaustedScore = 3
	contendedScore = 8
	// The score restarts from 0 when the bucket is found empty, or from suspectScore if this client cannot have emptied it.
	suspectScore = 5
	// contentionPeriod is how long contention is remembered. If the throttled requests were all in a row, it was an
	// outage instead, which ends with the first accepted request.
	contentionPeriod = 5 * time.Minute
	// For warningPeriod after one action has found contention, one throttled request convinces the others.
	warningPeriod = 10 * time.Second

	// refillPeriod is how long EC2's slowest bucket takes to fill. After that long with no wait, the limiter starts afresh.
	refillPeriod = 20 * time.Second
	// recheckInterval is how soon a new rate applies to a request that is waiting.
	recheckInterval = 100 * time.Millisecond
)

// limiter is the client-side rate limiter of one action. It speeds up while EC2 accepts requests and slows
// down when EC2 throttles, since a quota may be raised, pooled, or shared with other programs.
type limiter struct {
	// A first attempt passes queue and then front, and a retry only front: queueing twice could outlast its caller.
	queue, front chan struct{}
	*category
	// lastHeld is when a request last had to wait, or was throttled.
	lastHeld moment

	mu     sync.Mutex
	bucket *rate.Limiter
	// exhausted is set once EC2's bucket has been found empty.
	exhausted             bool
	inFlight, maxInFlight float64
	score                 float64
	throttledInARow       int
	lastDecrease          time.Time
	// contendedAt is when this action last found contention.
	contendedAt time.Time
}

// token permits one request.
type token struct {
	sent   time.Time
	waited bool
}

func (l *limiter) wait(ctx context.Context, isRetry bool) (token, error) {
	gates := []chan struct{}{l.queue, l.front}
	if isRetry {
		gates = gates[1:]
	}
	for _, gate := range gates {
		select {
		case gate <- struct{}{}:
			defer func() { <-gate }()
		case <-ctx.Done():
			return token{}, ctx.Err()
		}
	}
	for waited := false; ; waited = true {
		delay := l.take()
		if delay == 0 {
			return token{sent: time.Now(), waited: waited}, nil
		}
		if err := Sleep(ctx, min(delay, recheckInterval)); err != nil {
			return token{}, err
		}
	}
}

// take takes a token, or returns how long until there is one.
func (l *limiter) take() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, current := time.Now(), l.bucket.Limit()
	if now.Sub(l.lastHeld.get()) >= refillPeriod {
		l.exhausted, l.score, l.maxInFlight, l.contendedAt = false, 0, burst, time.Time{}
	}
	switch {
	case l.exhausted:
	case l.inFlight < l.maxInFlight:
		current = maxRate * l.defaultRate
	default:
		current = l.defaultRate
	}
	l.setRate(current) // Contention may have begun or ended.
	if l.bucket.Allow() {
		l.inFlight++
		return 0
	}
	if l.lastHeld.set(now); l.exhausted {
		current = l.bucket.Limit()
	} else {
		current = maxRate * l.defaultRate // Any answer can restore it.
	}
	return max(time.Duration((1-l.bucket.Tokens())/float64(current)*float64(time.Second)), time.Millisecond)
}

// answered learns from the outcome of a request that wait has permitted.
func (l *limiter) answered(t token, failure *Error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inFlight--
	switch {
	case failure == nil || !failure.Transient: // An error such as IncorrectState has passed the rate limit too.
		l.accepted(t)
	case failure.Throttled:
		l.throttled(t)
	}
}

func (l *limiter) accepted(t token) {
	l.score = max(l.score-acceptedCredit, 0)
	l.ownUse.Allow()
	current := l.bucket.Limit()
	if t.waited {
		current += rate.Limit(max(increase*math.Sqrt(float64(current)), minIncrease))
	}
	if !l.lastHeld.get().Before(t.sent) {
		l.maxInFlight += inFlightIncrease
	}
	if l.throttledInARow >= contendedScore {
		l.account.outageEnded.set(time.Now())
		l.score-- // Or one request that is throttled at random would now pass for contention.
	}
	if current > l.defaultRate && l.score == 0 {
		l.contendedAt = time.Time{}
	}
	l.throttledInARow = 0
	l.setRate(current)
}

func (l *limiter) throttled(t token) {
	if t.sent.Before(l.lastDecrease) {
		return // It says nothing about the current rate.
	}
	now, current := time.Now(), l.bucket.Limit()
	next, wasExhausted := current*decrease, l.exhausted
	l.lastHeld.set(now)
	l.throttledInARow, l.score = l.throttledInARow+1, min(l.score+1, contendedScore)
	if l.exhausted && l.score >= contendedScore {
		l.account.contended.set(now)
	}
	switch found := l.account.contended.get(); {
	case l.account.isRecent(found, warningPeriod):
		l.contendedAt = now
	case l.score >= exhaustedScore && l.sentFew() && !l.contended():
		l.contendedAt = found // Finding it again would take as many throttled requests as the first time.
	}
	switch {
	case l.exhausted:
	case l.contended():
		l.exhausted, l.score, next = true, 0, l.defaultRate*decrease*decrease
	case l.score >= exhaustedScore:
		l.exhausted, l.score, l.throttledInARow, next = true, 0, 0, l.defaultRate
		if l.sentFew() {
			l.score, l.throttledInARow = suspectScore, suspectScore // Both, or a short outage would pass for contention.
		}
	default:
		return // EC2 also throttles some requests whatever their rate.
	}
	if l.setRate(next); l.bucket.Limit() < current || !wasExhausted {
		l.lastDecrease = now
	}
	// EC2's bucket is empty, whatever ours says.
	l.bucket.AllowN(now, max(int(l.bucket.Tokens()), 0))
}

func (l *limiter) contended() bool { return l.account.isRecent(l.contendedAt, contentionPeriod) }

func (l *limiter) setRate(r rate.Limit) {
	least := minRate * l.shareOfDefault()
	if l.contended() {
		least = minContendedRate * l.defaultRate
	}
	l.bucket.SetLimit(min(max(r, least), maxRate*l.defaultRate))
}
