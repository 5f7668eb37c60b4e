package ec2call

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"
)

const defaultRefill = 5

func newTestLimiter() *limiter { return new(Client).newCategory(defaultRefill).newLimiter() }

// saturate sends as fast as l allows for a period, and counts EC2's answers.
func saturate(t *testing.T, l *limiter, period time.Duration, accepts func() bool) (accepted, throttled float64) {
	for started := time.Now(); time.Since(started) < period; {
		token, err := l.wait(t.Context(), false)
		switch {
		case err != nil:
			t.Error(err)
			return accepted, throttled
		case accepts():
			accepted++
			l.answered(token, nil)
		default:
			throttled++
			l.answered(token, &Error{Transient: true, Throttled: true})
		}
	}
	return accepted, throttled
}

func TestLimiterFindsAQuotaAboveOrBelowTheDefault(t *testing.T) {
	for _, quota := range []float64{1, 2.5, 5, 50} {
		synctest.Test(t, func(t *testing.T) {
			const period = 5 * time.Minute
			accepted, throttled := saturate(t, newTestLimiter(), period, rate.NewLimiter(rate.Limit(quota), 50).Allow)
			if accepted < 0.9*quota*period.Seconds() || throttled > 0.1*accepted {
				t.Errorf("at %v a second: %v accepted and %v throttled", quota, accepted, throttled)
			}
		})
	}
}

func TestRandomThrottlingDoesNotSlowTheLimiterBelowTheQuota(t *testing.T) {
	for _, share := range []float64{0.05, 0.1} {
		synctest.Test(t, func(t *testing.T) {
			const period = 2 * time.Minute
			random, ec2 := rand.New(rand.NewPCG(1, 0)), rate.NewLimiter(defaultRefill, 50)
			accepted, _ := saturate(t, newTestLimiter(), period, func() bool { return random.Float64() >= share && ec2.Allow() })
			if accepted < 0.8*defaultRefill*period.Seconds() {
				t.Errorf("with a share of %v throttled, %v were accepted", share, accepted)
			}
		})
	}
}

func TestLimitersShareOneQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const clients, period = 10, 10 * time.Minute
		ec2 := rate.NewLimiter(defaultRefill, 50)
		accepted := make([]float64, clients)
		var wasted atomic.Int64
		var running sync.WaitGroup
		for i := range clients {
			running.Go(func() {
				time.Sleep(time.Duration(i) * 1001 * time.Millisecond)
				var throttled float64
				accepted[i], throttled = saturate(t, newTestLimiter(), period, ec2.Allow)
				wasted.Add(int64(throttled))
			})
		}
		running.Wait()
		share := defaultRefill * period.Seconds() / clients
		if slices.Min(accepted) < share/3 || float64(wasted.Load()) > clients*share*0.4 {
			t.Errorf("an equal share is %v: accepted %v, throttled %v", share, accepted, wasted.Load())
		}
	})
}

// replay sends a request for each of EC2's answers, in which + is accepted and - is throttled.
func replay(t *testing.T, l *limiter, gap time.Duration, answers string) {
	t.Helper()
	for _, answer := range answers {
		time.Sleep(gap)
		token, err := l.wait(t.Context(), false)
		if err != nil {
			t.Fatal(err)
		}
		l.answered(token, map[rune]*Error{'-': {Transient: true, Throttled: true}}[answer])
	}
}

func TestWhatPassesForContention(t *testing.T) {
	const afterOwnBucket, afterFewRequests = "---+-------+--", "---+--+--"
	ownBucket := strings.Repeat("+", smallestBucket)
	for name, c := range map[string]struct {
		// sinceContention is how long ago another action found contention, if it did.
		sinceContention, gap time.Duration
		answers              string
		want                 bool
	}{
		"many throttled after its own burst":     {answers: ownBucket + afterOwnBucket, want: true},
		"fewer throttled after its own burst":    {answers: ownBucket + afterFewRequests},
		"fewer throttled after its steady load":  {gap: 100 * time.Millisecond, answers: ownBucket + ownBucket + afterFewRequests},
		"fewer throttled after a few requests":   {answers: "++" + afterFewRequests, want: true},
		"fewer throttled in a trickle":           {gap: time.Second, answers: ownBucket + afterFewRequests, want: true},
		"a short outage":                         {answers: "------+"},
		"a short outage and a random throttle":   {answers: "------+-"},
		"a long outage and a random throttle":    {answers: ownBucket + "---------------+-"},
		"more throttled after an outage":         {answers: "------+--", want: true},
		"one throttled just after a warning":     {sinceContention: time.Second, answers: "-", want: true},
		"one throttled later":                    {sinceContention: time.Minute, answers: "-"},
		"several throttled later":                {sinceContention: time.Minute, answers: "---", want: true},
		"several throttled much later":           {sinceContention: contentionPeriod, answers: "---"},
		"its own burst after others have ceased": {sinceContention: time.Minute, answers: ownBucket + "---"},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := newTestLimiter()
			if c.sinceContention > 0 {
				l.account.contended.set(time.Now().Add(-c.sinceContention))
			}
			if replay(t, l, c.gap, c.answers); l.contended() != c.want {
				t.Errorf("%s: contended is %t", name, !c.want)
			}
		})
	}
}

func TestActionHasAPooledQuotaToItselfAsSoonAsTheOtherHasFinished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mutations, ec2 := new(Client).newCategory(defaultRefill), rate.NewLimiter(defaultRefill, 50)
		attach, detach := mutations.newLimiter(), mutations.newLimiter()
		var running sync.WaitGroup
		running.Go(func() { saturate(t, attach, time.Minute, ec2.Allow) })
		saturate(t, detach, time.Minute, ec2.Allow)
		running.Wait()
		if accepted, _ := saturate(t, detach, 10*time.Second, ec2.Allow); accepted < 7*defaultRefill {
			t.Errorf("%v were accepted in the next 10 s", accepted)
		}
	})
}

func TestLimiterBacksOffInAnOutageAndRecoversAtOnce(t *testing.T) {
	for _, outage := range []time.Duration{time.Second, 3 * time.Second, 6 * time.Second, 90 * time.Second} {
		for _, busyBefore := range []time.Duration{0, time.Minute} {
			synctest.Test(t, func(t *testing.T) {
				l := newTestLimiter()
				saturate(t, l, busyBefore, rate.NewLimiter(defaultRefill, 50).Allow)
				if _, throttled := saturate(t, l, outage, func() bool { return false }); throttled > 55 {
					t.Errorf("%v requests were sent in an outage of %s", throttled, outage)
				}
				if accepted, _ := saturate(t, l, 10*time.Second, func() bool { return true }); accepted < 6*defaultRefill {
					t.Errorf("%v requests were sent in the 10 s after an outage of %s", accepted, outage)
				}
			})
		}
	}
}

func TestLimiterUsesTheWholeBucketOnceItHasRefilled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, ec2 := newTestLimiter(), rate.NewLimiter(defaultRefill, 50)
		for range 2 {
			if accepted, _ := saturate(t, l, time.Second, ec2.Allow); accepted < 50 {
				t.Errorf("%v were accepted in a burst's first second", accepted)
			}
			saturate(t, l, time.Minute, ec2.Allow)
			time.Sleep(refillPeriod)
		}
	})
}

func TestSlowAnswersDoNotMultiplyTheWastedRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newTestLimiter()
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		sent := 0
		for _, err := l.wait(ctx, false); err == nil; _, err = l.wait(ctx, false) {
			sent++
		}
		if want := burst + 2*defaultRefill; sent < want-1 || sent > want {
			t.Errorf("%d requests were sent before the first answer, want %d", sent, want)
		}
	})
}

func TestRetryDoesNotQueueAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newTestLimiter()
		var (
			queued sync.WaitGroup
			gone   atomic.Int32
		)
		for range 100 {
			queued.Go(func() {
				_, _ = l.wait(t.Context(), false)
				gone.Add(1)
			})
		}
		synctest.Wait()
		if _, err := l.wait(t.Context(), true); err != nil || gone.Load() > burst+1 {
			t.Errorf("%d calls went before the retry: %v", gone.Load(), err)
		}
		queued.Wait()
	})
}
