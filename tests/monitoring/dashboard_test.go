package monitoring

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/zonal-csi/zonal/internal/testutil"
)

var labelValues = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)

func TestDashboardQueriesParseAndNameOnlyWhatIsServed(t *testing.T) {
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	if err := json.Unmarshal([]byte(testutil.ReadFile(t, "../../deploy/monitoring/dashboard.json")), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("got %v, %v", dashboard, err)
	}
	served := readServed(t)
	var queries []rule
	add := func(title, query, legend string) {
		served.expect(t, query, legend)
		queries = append(queries, rule{Alert: "Query", Expr: strings.ReplaceAll(query, "$__rate_interval", "1m"), Annotations: annotations{Summary: title}})
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			add("A variable", labelValues.ReplaceAllString(variable.Query, "count by ($2) ($1)"), "")
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			add(panel.Title, target.Expr, target.LegendFormat)
		}
	}
	promtool(t, "check", "rules", "--lint=none", writeRules(t, queries...))
}
