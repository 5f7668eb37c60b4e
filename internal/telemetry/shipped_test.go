package telemetry

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/zonal-csi/zonal/internal/testutil"
)

var (
	metricName = regexp.MustCompile(`\b(zonal|aws_ebs_csi|cloudprovider)_\w+`)
	// labelUse finds the labels of a grouping, a matcher, a legend and an annotation.
	labelUse = regexp.MustCompile(`by \(([^)]*)\)|(\w+)(?:=~?|!=)"|\{\{(\w+)\}\}|\$labels\.(\w+)`)
)

func everyMetric() []definition {
	m := NewMetrics()
	m.EC2(true)
	m.BackendsFile()
	m.NVMe(nil, nil)
	m.Usage(nil)
	return m.catalogue
}

// expectKnown checks that a query names only series that exist, and with its texts only their labels.
func expectKnown(t *testing.T, query string, texts ...string) {
	t.Helper()
	series := map[string][]string{}
	for _, d := range everyMetric() {
		if d.kind == "histogram" {
			series[d.name+"_sum"], series[d.name+"_count"], series[d.name+"_bucket"] = d.labels, d.labels, append([]string{"le"}, d.labels...)
		} else {
			series[d.name] = d.labels
		}
	}
	names := metricName.FindAllString(query, -1)
	if len(names) == 0 {
		t.Errorf("%q names no metric", query)
	}
	for _, name := range names {
		labels, exists := series[name]
		if !exists {
			t.Errorf("there is no %s", name)
		}
		for _, use := range labelUse.FindAllStringSubmatch(query+" "+strings.Join(texts, " "), -1) {
			for label := range strings.SplitSeq(strings.Join(use[1:], ""), ", ") {
				if label != "instance" && !slices.Contains(labels, label) { // Prometheus adds instance.
					t.Errorf("%s has no label %s", name, label)
				}
			}
		}
	}
}

func TestAlertsNameOnlyWhatIsServed(t *testing.T) {
	var file struct {
		Groups []struct {
			Name  string
			Rules []struct {
				Alert, Expr, For string
				Labels           struct{ Severity string }
				Annotations      struct{ Summary, Description string }
			}
		}
	}
	if err := yaml.UnmarshalStrict([]byte(testutil.ReadFile(t, "../../deploy/monitoring/alerts.yaml")), &file); err != nil || len(file.Groups) == 0 {
		t.Fatalf("got %v, %v", file, err)
	}
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			expectKnown(t, rule.Expr, rule.Annotations.Summary, rule.Annotations.Description)
		}
	}
}

func TestDashboardNamesOnlyWhatIsServed(t *testing.T) {
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	if err := json.Unmarshal([]byte(testutil.ReadFile(t, "../../deploy/monitoring/dashboard.json")), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("got %v, %v", dashboard, err)
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			expectKnown(t, variable.Query)
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			expectKnown(t, target.Expr, target.LegendFormat)
		}
	}
}

func TestDocsListEveryMetricWithItsTypeAndLabels(t *testing.T) {
	page, metrics := testutil.ReadFile(t, "../../docs/reference/metrics.md"), everyMetric()
	for _, d := range metrics {
		row := fmt.Sprintf("\n| `%s` | %s | %s |", d.name, d.kind, strings.Join(d.labels, ", "))
		if !strings.Contains(page, strings.ReplaceAll(row, "  ", " ")) {
			t.Errorf("no row starts with %s", row)
		}
	}
	if rows := regexp.MustCompile("\n\\| `"+metricName.String()).FindAllString(page, -1); len(rows) != len(metrics) {
		t.Errorf("%d rows for %d metrics", len(rows), len(metrics))
	}
}
