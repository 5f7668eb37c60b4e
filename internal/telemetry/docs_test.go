package telemetry

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/zonal-csi/zonal/internal/testutil"
)

func everyMetric() []definition {
	m := NewMetrics()
	m.EC2(true)
	m.BackendsFile()
	m.NVMe(nil, nil)
	m.Usage(nil)
	return m.catalogue
}

// tests/monitoring checks the alerts and the dashboard against the same page.
func TestDocsListEveryMetricWithItsTypeAndLabels(t *testing.T) {
	page, _, _ := strings.Cut(testutil.ReadFile(t, "../../docs/reference/metrics.md"), "\n## The manager\n")
	metrics := everyMetric()
	for _, d := range metrics {
		row := fmt.Sprintf("\n| `%s` | %s | %s |", d.name, d.kind, strings.Join(d.labels, ", "))
		if !strings.Contains(page, strings.ReplaceAll(row, "  ", " ")) {
			t.Errorf("no row starts with %s", row)
		}
	}
	if rows := regexp.MustCompile(`\| (counter|gauge|histogram) \|`).FindAllString(page, -1); len(rows) != len(metrics) {
		t.Errorf("%d rows for %d metrics", len(rows), len(metrics))
	}
}
