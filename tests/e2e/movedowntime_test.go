//go:build move

package e2e

import (
	"testing"
	"time"
)

// expectOverhead compares a move with a restart. The simulator's time is taken out of both, or it would count twice.
func (s *scenario) expectOverhead(restart, moved downtime) {
	s.Helper()
	own := restart.length() - restart.simulated
	overhead := moved.length() - moved.simulated - own
	s.Logf("a restart on another node of the zone was down for %s", restart)
	s.Logf("the move was down from %s for %s", moved.from.Format(tenths), moved)
	s.Logf("downtime: %.1f s = %.1f s of its own stop and start + %.1f s of the simulator + %.1f s of overhead",
		moved.length().Seconds(), own.Seconds(), moved.simulated.Seconds(), overhead.Seconds())
	if *maxOverhead > 0 && overhead > *maxOverhead {
		s.Errorf("the move added %.1f s to the downtime, want at most %s", overhead.Seconds(), *maxOverhead)
	}
}

func TestVolumeMoveCountsOverlappingWaitsOnce(t *testing.T) {
	t.Parallel()
	span := func(from, to int64) interval { return interval{time.Unix(from, 0), time.Unix(to, 0)} }
	waits := []interval{span(28, 40), span(15, 19), span(0, 5), span(8, 11), span(14, 18), span(16, 17), span(45, 50)}
	if got := span(10, 30).covered(waits); got != 8*time.Second {
		t.Errorf("got %s, want 8s", got)
	}
}

// downtimeDuring returns the longest time between two commits, while f ran.
func (c *client) downtimeDuring(f func()) (longest interval) {
	c.Helper()
	last := c.awaitCommit()
	f()
	c.awaitCommit()
	for _, next := range c.acknowledged() {
		if next.at.After(last) {
			if gap := (interval{last, next.at}); gap.length() > longest.length() {
				longest = gap
			}
			last = next.at
		}
	}
	return longest
}
