package monitoring

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/zonal-csi/zonal/internal/testutil"
)

const (
	alertsFile  = "../../deploy/monitoring/alerts.yaml"
	samplesFile = "testdata/samples.yaml"
	// samplesEnd is when each sample is judged.
	samplesEnd = "70m"
)

// samples are one alert's, by what they show.
type samples struct {
	Firing map[string]struct {
		Series  series
		Labels  labels
		Summary string
	}
	Silent map[string]series
}

// series has values in promtool's notation, a minute apart, by selector.
type series map[string]string

func (s series) unitTest(t *testing.T, name string, served served) unitTest {
	t.Helper()
	test := unitTest{Name: name, Interval: "1m"}
	for selector, values := range s {
		served.expect(t, selector)
		if !strings.Contains(values, "x") {
			t.Errorf("%s has one value, %s: YAML reads 0x70 as a number, so write 0+0x70", selector, values)
		}
		test.Series = append(test.Series, inputSeries{selector, values})
	}
	return test
}

func readAlerts(t *testing.T) (alerts []rule) {
	t.Helper()
	var file ruleFile
	if err := yaml.UnmarshalStrict([]byte(testutil.ReadFile(t, alertsFile)), &file); err != nil || len(file.Groups) == 0 {
		t.Fatalf("got %v, %v", file, err)
	}
	for _, group := range file.Groups {
		alerts = append(alerts, group.Rules...)
	}
	return alerts
}

func TestPrometheusAcceptsTheAlerts(t *testing.T) {
	promtool(t, "check", "rules", "--lint-fatal", alertsFile)
}

func TestAlertsNameOnlyWhatIsServed(t *testing.T) {
	served := readServed(t)
	for _, alert := range readAlerts(t) {
		served.expect(t, alert.Expr, alert.Annotations.Summary, alert.Annotations.Description)
	}
}

func TestGuideListsEveryAlert(t *testing.T) {
	page, alerts := testutil.ReadFile(t, "../../docs/guides/monitor.md"), readAlerts(t)
	for _, alert := range alerts {
		row := fmt.Sprintf("\n| `%s` | %s | %s |", alert.Alert, alert.Labels.Severity, alert.For)
		if !strings.Contains(page, strings.ReplaceAll(row, "  ", " ")) {
			t.Errorf("no row starts with %s", row)
		}
	}
	if rows := strings.Count(page, "\n| `Zonal"); rows != len(alerts) {
		t.Errorf("%d rows for %d alerts", rows, len(alerts))
	}
}

func TestEachAlertFiresAndStaysSilent(t *testing.T) {
	var all map[string]samples
	testutil.NoError(t, yaml.UnmarshalStrict([]byte(testutil.ReadFile(t, samplesFile)), &all))
	served, alerts := readServed(t), readAlerts(t)
	if len(all) != len(alerts) {
		t.Errorf("%s covers %d alerts, and there are %d", samplesFile, len(all), len(alerts))
	}
	for _, alert := range alerts {
		t.Run(alert.Alert, func(t *testing.T) {
			own := all[alert.Alert]
			if len(own.Firing) == 0 || len(own.Silent) == 0 {
				t.Fatalf("%s needs a firing and a silent sample", samplesFile)
			}
			file := unitTestFile{RuleFiles: []string{writeRules(t, alert)}}
			for name, sample := range own.Firing {
				want := expectedAlert{labels{"severity": alert.Labels.Severity}, annotations{sample.Summary, alert.Annotations.Description}}
				maps.Copy(want.Labels, sample.Labels)
				test := sample.Series.unitTest(t, name, served)
				test.Alerts = []alertTest{{alert.Alert, samplesEnd, []expectedAlert{want}}}
				file.Tests = append(file.Tests, test)
			}
			for name, sample := range own.Silent {
				test := sample.unitTest(t, name, served)
				// promtool prints a failed query, and not its test's name.
				test.Empty = []emptyTest{{`count_over_time(ALERTS{alertstate="firing"}[1d]) # ` + name, samplesEnd}}
				file.Tests = append(file.Tests, test)
			}
			promtool(t, "test", "rules", writeYAML(t, file))
		})
	}
}
