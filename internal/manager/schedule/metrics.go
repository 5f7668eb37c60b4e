package schedule

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	ageMetric = prometheus.NewDesc("zonal_snapshot_age_seconds",
		"Age of a PVC's newest ready scheduled snapshot or, if it has none, of the PVC.", []string{"namespace", "persistentvolumeclaim", "policy"}, nil)
	allowedAgeMetric = prometheus.NewDesc("zonal_snapshot_allowed_age_seconds",
		"Time since a policy's run before last. A PVC whose snapshot is older has none from the last two runs.", []string{"policy"}, nil)
	problemsMetric = prometheus.NewDesc("zonal_snapshot_problem_pvcs",
		"PVCs that do not get the snapshots that their policy asks for.", []string{"policy", "reason"}, nil)
)

type collector struct {
	created, deleted, failures *prometheus.CounterVec
	pruned, pruneFailures      prometheus.Counter
	now                        func() time.Time
	// summaries are those of the last pass, by policy.
	summaries atomic.Pointer[map[string]*summary]
}

func newCollector(now func() time.Time) *collector {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	c := &collector{
		created:       counter("zonal_snapshot_created_total", "Snapshots and group snapshots that the manager has created.", "policy"),
		deleted:       counter("zonal_snapshot_deleted_total", "Snapshots and group snapshots that the manager has deleted.", "policy"),
		failures:      counter("zonal_snapshot_failures_total", "Snapshots with an error, and requests to create or delete one that have failed.", "policy", "reason"),
		pruned:        counter("zonal_snapshot_pruned_total", "Expired snapshots that the manager has had deleted.").WithLabelValues(),
		pruneFailures: counter("zonal_snapshot_prune_failures_total", "Prunes that could not list or delete every expired snapshot.").WithLabelValues(),
		now:           now,
	}
	c.summaries.Store(&map[string]*summary{})
	return c
}

func (c *collector) counters() []prometheus.Collector {
	return []prometheus.Collector{c.created, c.deleted, c.failures, c.pruned, c.pruneFailures}
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, counter := range c.counters() {
		counter.Describe(out)
	}
	for _, desc := range []*prometheus.Desc{ageMetric, allowedAgeMetric, problemsMetric} {
		out <- desc
	}
}

// Collect takes the ages from the clock, so that they rise even if the passes stop.
func (c *collector) Collect(out chan<- prometheus.Metric) {
	now := c.now()
	gauge := func(desc *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(max(value, 0)), labels...)
	}
	for name, s := range *c.summaries.Load() {
		for reason, pvcs := range s.problems {
			gauge(problemsMetric, int64(pvcs), name, string(reason))
		}
		if s.policy == nil {
			continue
		}
		for _, a := range s.ages {
			gauge(ageMetric, now.Unix()-a.since, a.namespace, a.name, name)
		}
		if schedule := s.policy.schedule; schedule != nil {
			if run := schedule.last(schedule.last(now).Add(-time.Second)); !run.Before(s.policy.created) {
				gauge(allowedAgeMetric, now.Unix()-run.Unix(), name)
			}
		}
		// A counter that first appears as 1 shows no increase.
		c.created.WithLabelValues(name)
		c.deleted.WithLabelValues(name)
		for _, reason := range []reason{snapshotNotCreated, snapshotFailed, snapshotError, retentionFailed} {
			c.failures.WithLabelValues(name, string(reason))
		}
	}
	for _, counter := range c.counters() {
		counter.Collect(out)
	}
}
