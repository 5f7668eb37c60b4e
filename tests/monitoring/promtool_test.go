// Package monitoring tests the alert rules and the dashboard in deploy/monitoring.
package monitoring

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
)

type ruleFile struct {
	Groups []ruleGroup `json:"groups"`
}

type ruleGroup struct {
	Name  string `json:"name"`
	Rules []rule `json:"rules"`
}

type rule struct {
	Alert  string `json:"alert"`
	Expr   string `json:"expr"`
	For    string `json:"for,omitempty"`
	Labels struct {
		Severity string `json:"severity"`
	} `json:"labels"`
	Annotations annotations `json:"annotations"`
}

type annotations struct {
	Summary     string `json:"summary"`
	Description string `json:"description"`
}

// unitTestFile is the input of promtool test rules.
type unitTestFile struct {
	RuleFiles []string   `json:"rule_files"`
	Tests     []unitTest `json:"tests"`
}

type unitTest struct {
	Name     string        `json:"name"`
	Interval string        `json:"interval"`
	Series   []inputSeries `json:"input_series"`
	Alerts   []alertTest   `json:"alert_rule_test,omitempty"`
	Empty    []emptyTest   `json:"promql_expr_test,omitempty"`
}

type inputSeries struct {
	Series string `json:"series"`
	Values string `json:"values"`
}

type alertTest struct {
	Name     string          `json:"alertname"`
	At       string          `json:"eval_time"`
	Expected []expectedAlert `json:"exp_alerts"`
}

type expectedAlert struct {
	Labels      labels      `json:"exp_labels"`
	Annotations annotations `json:"exp_annotations"`
}

type labels map[string]string

// emptyTest expects no result of a query.
type emptyTest struct {
	Expr string `json:"expr"`
	At   string `json:"eval_time"`
}

func promtool(t *testing.T, args ...string) {
	t.Helper()
	sandbox.NeedTools(t, "promtool")
	if output, err := exec.CommandContext(t.Context(), "promtool", args...).CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, output)
	}
}

func writeYAML[T ruleFile | unitTestFile](t *testing.T, content T) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "file.yaml")
	testutil.NoError(t, os.WriteFile(path, testutil.Must(yaml.Marshal(content)), 0o600))
	return path
}

func writeRules(t *testing.T, rules ...rule) (path string) {
	t.Helper()
	return writeYAML(t, ruleFile{[]ruleGroup{{"test", rules}}})
}
