package monitoring

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zonal-csi/zonal/internal/testutil"
)

var (
	metricRow = regexp.MustCompile("(?m)^\\| `(\\w+)` \\| (counter|gauge|histogram) \\|([^|]*)\\|")
	// selector matches a metric and its matchers, once notMetric has been removed from a query.
	selector  = regexp.MustCompile(`\b([a-zA-Z_]\w*)(\{[^}]*\})?`)
	notMetric = regexp.MustCompile(`"[^"]*"|\[[^]]*\]|\b(\w+ by|on) \([^)]*\)|\w+\(|\b(and|or|unless|group_left)\b`)
	// labelUse finds the labels of a grouping, a join, a legend and an annotation.
	labelUse = regexp.MustCompile(`\b(?:by|on) \(([^)]*)\)|\{\{(\w+)\}\}|\$labels\.(\w+)`)
	word     = regexp.MustCompile(`\w+`)
)

// served has the labels of each series.
type served map[string][]string

// readServed goes by the reference, which tests in internal/telemetry and internal/manager compare with the code.
func readServed(t *testing.T) served {
	t.Helper()
	s := served{"up": {"job", "instance", "service"}}
	for _, row := range metricRow.FindAllStringSubmatch(testutil.ReadFile(t, "../../docs/reference/metrics.md"), -1) {
		name, names := row[1], word.FindAllString(row[3]+" job instance", -1) // Prometheus adds these two.
		if row[2] == "histogram" {
			s[name+"_sum"], s[name+"_count"], s[name+"_bucket"] = names, names, append([]string{"le"}, names...)
		} else {
			s[name] = names
		}
	}
	return s
}

// unknown returns the series and labels that a query and its texts use, and that are not served.
func (s served) unknown(query string, texts ...string) (unknown []string) {
	selectors := selector.FindAllStringSubmatch(notMetric.ReplaceAllString(query, " "), -1)
	if len(selectors) == 0 {
		return []string{"any metric"}
	}
	var resultLabels []string
	for _, use := range labelUse.FindAllStringSubmatch(query+" "+strings.Join(texts, " "), -1) {
		resultLabels = append(resultLabels, word.FindAllString(strings.Join(use[1:], " "), -1)...)
	}
	for i, found := range selectors {
		name, used := found[1], word.FindAllString(found[2], -1)
		if s[name] == nil {
			unknown = append(unknown, name)
			continue
		}
		if i == 0 || !strings.Contains(query, " on (") { // A join takes its labels from the left.
			used = append(used, resultLabels...)
		}
		for _, label := range used {
			if !slices.Contains(s[name], label) {
				unknown = append(unknown, name+"{"+label+"}")
			}
		}
	}
	return unknown
}

func (s served) expect(t *testing.T, query string, texts ...string) {
	t.Helper()
	if unknown := s.unknown(query, texts...); len(unknown) > 0 {
		t.Errorf("%q are not served, for %s", unknown, query)
	}
}

func TestWhatIsNotServedIsFound(t *testing.T) {
	s := served{"a": {"x"}, "b": {"y"}}
	for query, want := range map[string]string{
		`sum by (x) (rate(a{x=~"c|d"}[5m])) > 0.5`: "",
		`a or rate(c[5m])`:                         "c",
		`a{y!="1"}`:                                "a{y}",
		`max by (x) (a / b)`:                       "b{x}",
		`sum by (y) (a and on (x) b{x="1"})`:       "a{y} b{x}",
		`vector(1)`:                                "any metric",
	} {
		if got := strings.Join(s.unknown(query), " "); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
	if got := s.unknown("a", "{{y}}", "{{ $labels.z }}"); len(got) != 2 {
		t.Errorf("got %q, want both labels", got)
	}
}
