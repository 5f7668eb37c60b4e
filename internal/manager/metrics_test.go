package manager

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/zonal-csi/zonal/internal/kube"
	"github.com/zonal-csi/zonal/internal/manager/autoexpand"
	"github.com/zonal-csi/zonal/internal/manager/failover"
	"github.com/zonal-csi/zonal/internal/manager/informer"
	"github.com/zonal-csi/zonal/internal/manager/schedule"
	"github.com/zonal-csi/zonal/internal/testutil"
)

var (
	// A Desc gives its name and labels only as text.
	descText  = regexp.MustCompile(`fqName: "(\w+)".*variableLabels: \{(.*)\}\}`)
	metricRow = regexp.MustCompile("(?m)^\\| `(\\w+)` \\| (counter|gauge|histogram) \\|([^|]*)\\|")
)

// labelsByMetric returns the labels of each metric, since a registry gathers only those that have a sample.
func labelsByMetric(registry prometheus.Collector) map[string]string {
	descs, labels := make(chan *prometheus.Desc), map[string]string{}
	go func() {
		registry.Describe(descs)
		close(descs)
	}()
	for desc := range descs {
		if found := descText.FindStringSubmatch(desc.String()); found != nil {
			labels[found[1]] = found[2]
		}
	}
	return labels
}

// tests/monitoring checks the alerts and the dashboard against the same page.
func TestDocsListEveryMetricWithItsLabels(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	m := testutil.Must(ctrl.NewManager(&rest.Config{Host: server.URL}, ctrl.Options{Metrics: metricsserver.Options{BindAddress: "0"}}))
	builtIn, features := metrics.Registry, prometheus.NewRegistry()
	metrics.Registry = features
	defer func() { metrics.Registry = builtIn }()
	pvcs := &informer.Shared[*corev1.PersistentVolumeClaim]{}
	testutil.NoError(t, autoexpand.Add(m, autoexpand.Dependencies{PVCs: pvcs}, autoexpand.Options{}))
	testutil.NoError(t, failover.Add(m, failover.Dependencies{}, failover.Options{}))
	testutil.NoError(t, schedule.Add(m, schedule.Dependencies{PVCs: pvcs}, schedule.Options{}))
	served, undocumented := labelsByMetric(builtIn.(prometheus.Collector)), labelsByMetric(features)
	maps.Copy(served, undocumented)

	_, section, _ := strings.Cut(testutil.ReadFile(t, "../../docs/reference/metrics.md"), "\n## The manager\n")
	for _, row := range metricRow.FindAllStringSubmatch(section, -1) {
		metric, kind, documented := row[1], row[2], strings.ReplaceAll(row[3], " ", "")
		if labels, exists := served[metric]; !exists || labels != documented || (kind == "counter") != strings.HasSuffix(metric, "_total") {
			t.Errorf("the docs have the %s %s{%s}; served: %t, with {%s}", kind, metric, documented, exists, labels)
		}
		delete(undocumented, metric)
	}
	if len(undocumented) > 0 {
		t.Errorf("the docs lack %v", undocumented)
	}
}

func TestAlertsAndDashboardSelectTheManagersLease(t *testing.T) {
	const metric = "leader_election_master_status"
	for _, file := range []string{"alerts.yaml", "dashboard.json"} {
		text := strings.ReplaceAll(testutil.ReadFile(t, "../../deploy/monitoring/"+file), `\"`, `"`)
		if ours := strings.Count(text, metric+`{name="`+kube.ManagerLease+`"}`); ours == 0 || ours != strings.Count(text, metric) {
			t.Errorf("%s does not always select %s by the name %s", file, metric, kube.ManagerLease)
		}
	}
}
