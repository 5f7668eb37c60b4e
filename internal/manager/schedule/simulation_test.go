package schedule

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// named is the oracle: it returns the snapshots that keep names, of all that were ever ready. It shares no code with
// retention, and goes by how the zone's clocks and calendars read.
func named(ready map[string]time.Time, keep v1alpha1.SnapshotRetention, zone *time.Location) (names []string) {
	for _, rule := range []struct {
		count  int32
		period func(time.Time) string
	}{
		{keep.Last, time.Time.String},
		{keep.Hourly, func(t time.Time) string { return t.Format("2006-01-02 15 -0700") }},
		{keep.Daily, func(t time.Time) string { return t.Format(time.DateOnly) }},
		{keep.Weekly, func(t time.Time) string {
			for t.Weekday() != time.Monday {
				t = t.AddDate(0, 0, -1)
			}
			return t.Format(time.DateOnly)
		}},
	} {
		newest := map[string]string{}
		for name, at := range ready {
			if period := rule.period(at.In(zone)); at.After(ready[newest[period]]) {
				newest[period] = name
			}
		}
		latest := slices.SortedFunc(maps.Values(newest), func(a, b string) int { return ready[b].Compare(ready[a]) })
		names = append(names, latest[:min(len(latest), int(rule.count))]...)
	}
	return names
}

// simulation plays EC2 and the sidecars. data and wal have a pod that comes and goes, and solo has none.
type simulation struct {
	*harness

	random *rand.Rand
	// ready has every snapshot that has been ready, by PVC. calm ends the faults.
	ready   map[string]map[string]time.Time
	pending []*pendingSnapshot
	calm    bool
	counts  map[string]int
}

type pendingSnapshot struct {
	*object

	pvcs []string
	ends time.Time
	fate string
}

func (s *simulation) begin(o *object) {
	p := &pendingSnapshot{object: o, pvcs: []string{field(o, "spec", "source", "persistentVolumeClaimName")}, ends: s.now, fate: "ready"}
	if o.GetKind() == groupKind {
		p.pvcs = strings.Fields(s.selected(o))
	}
	switch n := s.random.IntN(100); {
	case s.calm:
	case n < 15:
		p.fate = "failed"
	case n < 25:
		p.fate, p.ends = "slow", s.now.Add(time.Duration(s.random.IntN(9*60))*time.Minute)
	case n < 30:
		p.fate, p.ends = "stuck", s.now.Add(1000*day)
	}
	s.taken(o)
	s.pending = append(s.pending, p)
	s.counts[p.fate]++
	s.counts[o.GetKind()]++
}

func (s *simulation) progress() {
	s.pending = slices.DeleteFunc(s.pending, func(p *pendingSnapshot) bool {
		switch {
		case s.objects[p.GetName()] != p.object:
		case p.ends.After(s.now):
			if s.taken(p.object); s.random.IntN(2) == 0 {
				s.fail(p.object, copyError)
			}
			return false
		case p.fate == "failed":
			s.fail(p.object, failedInEC2)
		default:
			s.harness.ready(p.object)
			for _, pvc := range p.pvcs {
				s.ready[pvc][p.GetName()] = p.GetCreationTimestamp().Time
			}
		}
		return true
	})
}

// disturb loses requests and their answers. It draws by the request, so that their order does not change the run.
func (s *simulation) disturb(seed uint64) func(verb, name string) error {
	return func(verb, name string) error {
		var sum uint64
		for _, c := range verb + name {
			sum = sum*31 + uint64(c)
		}
		if !s.calm && rand.New(rand.NewPCG(seed+sum, uint64(s.now.Unix()))).IntN(15) == 0 {
			s.counts["lost"]++
			return errors.New("connection reset")
		}
		return nil
	}
}

func (s *simulation) wanted(zone *time.Location) []string {
	var names []string
	for _, ready := range s.ready {
		names = append(names, named(ready, s.spec().Keep, zone)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// check holds at any time: nothing that the policy names is gone, and little else is there.
func (s *simulation) check(zone *time.Location) {
	wanted := s.wanted(zone)
	for _, name := range wanted {
		if s.objects[name] == nil {
			s.Fatalf("at %s, %s is gone", s.now, name)
		}
	}
	if extra := len(s.objects) - len(wanted); extra > 8*len(s.ready) {
		s.Fatalf("at %s, %d snapshots have piled up", s.now, extra)
	}
}

func TestRetentionEndsWithExactlyWhatThePolicyNames(t *testing.T) {
	for seed, c := range []struct {
		zone, schedule string
		keep           v1alpha1.SnapshotRetention
		// Each ends on a day when the zone's clocks go back or forward, or in a week that two years share.
		end string
	}{
		{"Europe/Berlin", "0 * * * *", v1alpha1.SnapshotRetention{Hourly: 24, Daily: 7, Weekly: 3}, "2027-10-31"},
		{"America/New_York", "30 */2 * * *", v1alpha1.SnapshotRetention{Last: 3, Daily: 10}, "2027-03-14"},
		{"Asia/Kolkata", "0,30 9-17 * * 1-5", v1alpha1.SnapshotRetention{Last: 1, Hourly: 12, Weekly: 4}, "2028-01-02"},
	} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			zone, end := testutil.Must(time.LoadLocation(c.zone)), testutil.Must(time.Parse(time.DateOnly, c.end))
			s := &simulation{
				harness: newGroupHarness(t), random: rand.New(rand.NewPCG(uint64(seed), 0)), counts: map[string]int{},
				ready: map[string]map[string]time.Time{"data": {}, "wal": {}, "solo": {}},
			}
			s.addPVC("solo")
			s.spec().TimeZone, s.spec().Schedule, s.spec().Keep = c.zone, c.schedule, c.keep
			s.onCreate, s.intercept = s.begin, s.disturb(uint64(seed))
			s.live(end.Add(-28*day), end, zone)

			s.calm = true
			for range 4 * 16 {
				s.now = s.now.Add(15 * time.Minute)
				s.settle()
				s.progress()
				s.settle()
			}
			// Those that no run has followed yet may still be pending.
			left := slices.DeleteFunc(slices.Sorted(maps.Keys(s.objects)), func(name string) bool {
				return slices.ContainsFunc(s.pending, func(p *pendingSnapshot) bool { return p.GetName() == name && s.isAfterNewestReady(p) })
			})
			if want := s.wanted(zone); !slices.Equal(left, want) {
				t.Errorf("there are\n%q\nwant\n%q", left, want)
			}
			for _, what := range []string{"failed", "slow", "stuck", "lost", "restart", "outage", snapshotKind, groupKind} {
				if s.counts[what] == 0 {
					t.Errorf("the run had no %s: %v", what, s.counts)
				}
			}
			if runs := len(s.ready["solo"]); runs < 150 {
				t.Errorf("only %d snapshots of a PVC became ready", runs)
			}
		})
	}
}

func (s *simulation) isAfterNewestReady(p *pendingSnapshot) bool {
	return slices.ContainsFunc(p.pvcs, func(pvc string) bool {
		return p.GetCreationTimestamp().After(slices.MaxFunc(slices.Collect(maps.Values(s.ready[pvc])), time.Time.Compare))
	})
}

func (s *simulation) live(from, until time.Time, zone *time.Location) {
	podRuns, nextCheck := true, from
	for s.now = from; s.now.Before(until); s.now = s.now.Add(15 * time.Minute) {
		switch n := s.random.IntN(1000); {
		case n < 100:
			s.restart()
			s.counts["restart"]++
		case n < 103:
			s.restart()
			s.now = s.now.Add(time.Duration(s.random.IntN(30)) * time.Hour)
			s.counts["outage"]++
		case n < 113:
			if podRuns = !podRuns; podRuns {
				s.addPod("postgres", "a", "data", "wal")
			} else {
				s.deletePod("postgres")
			}
		}
		// The cache can be behind EC2.
		cache := s.cache()
		if s.progress(); s.random.IntN(4) > 0 {
			cache = s.cache()
		}
		if s.passOver(cache); s.now.After(nextCheck) {
			s.check(zone)
			nextCheck = s.now.Add(11 * time.Hour)
		}
	}
}
