package ebs

import (
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"
)

func TestPacerFindsAQuotaAboveOrBelowItsGuess(t *testing.T) {
	for _, quota := range []float64{2.5, 5, 50} {
		synctest.Test(t, func(t *testing.T) {
			const span = 5 * time.Minute
			p, ec2 := newPacer(50, 5), rate.NewLimiter(rate.Limit(quota), 50)
			accepted, throttled := 0.0, 0.0
			for started := time.Now(); time.Since(started) < span; {
				ticket, err := p.wait(t.Context())
				if err != nil {
					t.Fatal(err)
				}
				if ec2.Allow() {
					accepted++
					p.accepted(ticket)
				} else {
					throttled++
					p.throttled(ticket)
				}
			}
			if accepted < 0.85*quota*span.Seconds() || throttled > 0.05*accepted {
				t.Errorf("at %v a second: %v accepted and %v throttled", quota, accepted, throttled)
			}
		})
	}
}
