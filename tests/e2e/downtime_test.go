//go:build move || manager

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

var maxOverhead = flag.Duration("max-overhead", 0, "What a move or a failover may add to a pod's downtime, besides the simulator's time; 0 is no bound")

// tenths is the layout of the times in the log.
const tenths = "15:04:05.0"

type interval struct{ from, to time.Time }

func (i interval) length() time.Duration { return i.to.Sub(i.from) }

// covered returns how much of i lies within at least one of the others.
func (i interval) covered(others []interval) (total time.Duration) {
	for _, other := range slices.SortedFunc(slices.Values(others), func(a, b interval) int { return a.from.Compare(b.from) }) {
		if other.from.After(i.from) {
			i.from = other.from
		}
		if other.to.After(i.to) {
			other.to = i.to
		}
		if other.to.After(i.from) {
			total += other.to.Sub(i.from)
			i.from = other.to
		}
	}
	return total
}

// A transition is a state of a volume, an attachment or a snapshot that the simulator ends at a set time.
type transition struct {
	id, state string
	due       time.Time
}

// A cloudWatch knows when it first saw each transition. It can only underestimate the simulator's time.
type cloudWatch struct {
	*scenario
	mu   sync.Mutex
	seen map[transition]time.Time
}

func (s *scenario) watchCloud() *cloudWatch {
	w := &cloudWatch{scenario: s, seen: map[transition]time.Time{}}
	s.repeat(100*time.Millisecond, w.look)
	return w
}

func (w *cloudWatch) look() {
	type state struct {
		State string
		Next  struct{ Due time.Time }
	}
	for _, path := range []string{"volumes", "snapshots"} {
		var resources []struct {
			state
			ID         string
			Attachment state
		}
		if err := json.Unmarshal(w.control(http.MethodGet, path, ""), &resources); err != nil {
			w.Error(err)
		}
		w.mu.Lock()
		for _, r := range resources {
			for _, now := range []state{r.state, r.Attachment} {
				t := transition{r.ID, now.State, now.Next.Due}
				if slices.Contains([]string{"detaching", "pending", "creating", "attaching"}, t.state) && w.seen[t].IsZero() {
					w.seen[t] = time.Now()
				}
			}
		}
		w.mu.Unlock()
	}
}

// A downtime is a time in which a replica acknowledged no commit.
type downtime struct {
	interval
	// simulated is the part in which at least one of the replica's volumes or snapshots was in a transition.
	simulated time.Duration
	// timeline lists those transitions.
	timeline string
}

func (d downtime) String() string {
	return fmt.Sprintf("%.1f s, of which the simulator took %.1f s:\n%s", d.length().Seconds(), d.simulated.Seconds(), d.timeline)
}

// explain finds the simulator's part in a downtime, from the ids of the volumes and snapshots that the replica waited for.
func (w *cloudWatch) explain(down interval, ids ...string) downtime {
	w.mu.Lock()
	defer w.mu.Unlock()
	var waits []interval
	var lines []string
	for t, seen := range w.seen {
		if wait := (interval{seen, t.due}); slices.Contains(ids, t.id) && down.covered([]interval{wait}) > 0 {
			waits = append(waits, wait)
			lines = append(lines, fmt.Sprintf("%5.1f s to %5.1f s  %s %s", seen.Sub(down.from).Seconds(), t.due.Sub(down.from).Seconds(), t.id, t.state))
		}
	}
	slices.Sort(lines)
	return downtime{down, down.covered(waits), strings.Join(lines, "\n")}
}
