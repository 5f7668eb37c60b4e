package ec2call

import (
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// smallestBucket is the least that one of AWS's default token buckets holds.
const smallestBucket = 50

// category is the actions that have one default rate limit. AWS has documented both a token bucket for each
// action, and one for a whole category.
type category struct {
	defaultRate rate.Limit
	limiters    []*limiter
	account     *account
	// ownUse is the smallest default bucket as this client's accepted requests alone would leave it.
	ownUse *rate.Limiter
}

func (c *Client) newCategory(defaultRate rate.Limit) *category {
	return &category{defaultRate: defaultRate, account: &c.account, ownUse: rate.NewLimiter(defaultRate, smallestBucket)}
}

func (c *category) newLimiter() *limiter {
	l := &limiter{queue: make(chan struct{}, 1), front: make(chan struct{}, 1), category: c, bucket: rate.NewLimiter(maxRate*c.defaultRate, burst)}
	c.limiters = append(c.limiters, l)
	return l
}

// shareOfDefault divides the default rate among the actions that have requests waiting. If they share a
// bucket, they would otherwise take each other for other programs.
func (c *category) shareOfDefault() rate.Limit {
	waiting := 0
	for _, l := range c.limiters {
		if time.Since(l.lastHeld.get()) < time.Second {
			waiting++
		}
	}
	return c.defaultRate / rate.Limit(max(waiting, 1))
}

// sentFew reports whether this client's own requests are far too few to have emptied EC2's bucket.
func (c *category) sentFew() bool { return c.ownUse.Tokens() > smallestBucket/2 }

// account is what a client's limiters tell each other, since a program that competes for one action usually
// competes for the next, and an outage usually ends for all at once.
type account struct{ contended, outageEnded moment }

// isRecent reports whether contention was found within a period, and has not turned out to be an outage.
func (a *account) isRecent(found time.Time, period time.Duration) bool {
	return found.After(a.outageEnded.get()) && time.Since(found) < period
}

// moment is a time that limiters read without each other's locks.
type moment struct{ value atomic.Value }

func (m *moment) set(t time.Time) { m.value.Store(t) }

func (m *moment) get() time.Time {
	t, _ := m.value.Load().(time.Time)
	return t
}
