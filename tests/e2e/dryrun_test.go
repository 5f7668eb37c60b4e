package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zonal-csi/zonal/internal/testutil"
)

func TestOverlaysPassADryRun(t *testing.T) {
	t.Parallel()
	s := begin(t)
	for _, file := range s.glob(filepath.Join(repository, "deploy/kubernetes/overlays/*/kustomization.yaml")) {
		folder := filepath.Dir(file)
		s.dryRun("overlay "+filepath.Base(folder), s.kustomize(folder))
	}
}

func TestComponentsPassADryRun(t *testing.T) {
	t.Parallel()
	s := begin(t)
	base := filepath.Join(repository, "deploy/kubernetes/base")
	for _, file := range s.glob(filepath.Join(componentFolder("*"), "kustomization.yaml")) {
		folder := filepath.Dir(file)
		name, components := filepath.Base(folder), []string{}
		// These change the containers that others add.
		for _, needed := range map[string][]string{
			"volume-group-snapshots": {"snapshots"}, "volume-moves": {"snapshots", "manager"}, "auto-expand": {"manager"}, "failover": {"manager"},
			"snapshot-schedules": {"snapshots", "manager"},
		}[name] {
			components = append(components, componentFolder(needed))
		}
		components = append(components, folder)
		s.dryRun("component "+name, s.kustomize(s.write(kustomization{Resources: []string{base}, Components: components})))
	}
}

func TestChartPassesADryRun(t *testing.T) {
	t.Parallel()
	_, err := exec.LookPath("helm")
	need(t, err == nil, "helm on PATH")
	s := begin(t)
	server, err := s.kube.Discovery().ServerVersion()
	testutil.NoError(s, err)

	for _, values := range append([]string{filepath.Join(zonalChart, "values.yaml")}, s.glob(filepath.Join(zonalChart, "ci/*-values.yaml"))...) {
		// The chart's selectors differ from the installed ones and cannot change, so it gets a namespace of its own.
		manifests, err := s.run("", "helm", "template", "zonal", zonalChart, "--namespace="+s.namespace, "--kube-version="+server.GitVersion, "--values="+values)
		testutil.NoError(s, err)
		s.dryRun("chart with "+filepath.Base(values), manifests)
	}
}

// The API server compiles the CRD's validation rules, and older ones know fewer functions.
func TestCRDPassesADryRun(t *testing.T) {
	t.Parallel()
	s := begin(t)
	for _, file := range s.glob(filepath.Join(filepath.Dir(operatorCRD), "zonal-csi.github.io_*.yaml")) {
		crd, err := os.ReadFile(file)
		testutil.NoError(s, err)
		s.dryRun(filepath.Base(file), string(crd))
	}
}

// Even a dry run needs the CRD installed. Other tests would see it come and go, so this one is not parallel.
func TestVolumePoliciesPassADryRun(t *testing.T) {
	s := begin(t)
	const crd = "crd/volumepolicies.zonal-csi.github.io"
	folder := filepath.Dir(operatorCRD)
	if strings.TrimSpace(s.mustKubectl("get", crd, "--ignore-not-found", "--output=name")) == "" {
		s.mustKubectl("create", "--filename="+filepath.Join(folder, "zonal-csi.github.io_volumepolicies.yaml"))
		s.afterwards(func() { s.mustKubectl("delete", crd) })
	}
	s.await("the kind to be served", func() error {
		_, err := s.kubectl("", "get", "volumepolicies")
		return err
	})
	sample, err := os.ReadFile(filepath.Join(folder, "sample-volumepolicy.yaml"))
	testutil.NoError(s, err)
	s.dryRun("the bundle's sample", string(sample))
	s.dryRun("examples/auto-expand", s.readExample("auto-expand"))
	s.dryRun("examples/snapshot-schedule", s.readExample("snapshot-schedule"))
}

// dryRun has the API server validate manifests. A warning, such as for a deprecated or unknown field, fails.
func (s *scenario) dryRun(name, manifests string) {
	s.Helper()
	out, err := s.kubectl(manifests, "apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--output=name", "--filename=-")
	if err != nil {
		s.Errorf("%s: %v", name, err)
		return
	}
	s.Logf("%s: %d objects accepted", name, len(strings.Fields(out)))
}
