package autoexpand

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/zonal-csi/zonal/internal/volumepolicy"
)

// Only a PVC with a problem or a recommendation has series of its own. The node plugins serve the usage of all.
var (
	pvcsMetric = prometheus.NewDesc("zonal_auto_expand_pvcs",
		"PVCs that are watched.", []string{"policy"}, nil)
	unwatchedMetric = prometheus.NewDesc("zonal_auto_expand_unwatched_pvcs",
		"PVCs that name a policy, and cannot be watched.", []string{"policy", "reason"}, nil)
	problemMetric = prometheus.NewDesc("zonal_auto_expand_problem",
		"1 while the manager cannot keep a PVC from filling.", []string{"namespace", "persistentvolumeclaim", "policy", "reason"}, nil)
	timeLeftMetric = prometheus.NewDesc("zonal_auto_expand_time_left_seconds",
		"Forecast time until a PVC that has a problem is full.", []string{"namespace", "persistentvolumeclaim"}, nil)
	recommendedMetric = prometheus.NewDesc("zonal_auto_expand_recommended_size_bytes",
		"Size that a policy with recommendOnly would request.", []string{"namespace", "persistentvolumeclaim", "policy"}, nil)
)

type collector struct {
	expansions *prometheus.CounterVec
	// summaries are those of the last pass, by policy.
	summaries atomic.Pointer[map[string]*summary]
}

func newCollector() *collector {
	c := &collector{expansions: prometheus.NewCounterVec(
		prometheus.CounterOpts{Name: "zonal_auto_expand_expansions_total", Help: "Requests that the manager has raised."}, []string{"policy"})}
	c.summaries.Store(&map[string]*summary{})
	return c
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	c.expansions.Describe(out)
	for _, desc := range []*prometheus.Desc{pvcsMetric, unwatchedMetric, problemMetric, timeLeftMetric, recommendedMetric} {
		out <- desc
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	for policy, s := range *c.summaries.Load() {
		if s.policyNotFound > 0 {
			gauge(unwatchedMetric, float64(s.policyNotFound), policy, string(volumepolicy.PolicyNotFound))
			continue
		}
		c.expansions.WithLabelValues(policy) // A counter that first appears as 1 shows no increase.
		gauge(pvcsMetric, float64(s.pvcs), policy)
		gauge(unwatchedMetric, float64(s.usageUnknown), policy, string(volumepolicy.UsageUnknown))
		for _, n := range s.notable {
			if n.status.Problem != "" {
				gauge(problemMetric, 1, n.namespace, n.name, policy, string(n.status.Problem))
			}
			if n.status.Problem != "" && n.timeLeft >= 0 {
				gauge(timeLeftMetric, n.timeLeft, n.namespace, n.name)
			}
			if n.status.Recommended > 0 {
				gauge(recommendedMetric, float64(n.status.Recommended.Bytes()), n.namespace, n.name, policy)
			}
		}
	}
	c.expansions.Collect(out)
}
