package e2e

import (
	"os"
	"path/filepath"

	"github.com/zonal-csi/zonal/internal/testutil"
)

// pluginCommand is the command line of kubectl-zonal, from the bin folder of s.pluginFrom, in the scenario's namespace.
func (s *scenario) pluginCommand(args ...string) []string {
	binary := filepath.Join(s.pluginFrom, "bin", "kubectl-zonal")
	_, err := os.Stat(binary)
	need(s.T, err == nil, "bin/kubectl-zonal, which `make build` writes")
	return append([]string{binary, "--kubeconfig=" + s.kubeconfig, "--namespace=" + s.namespace}, args...)
}

// plugin returns what kubectl-zonal prints, and an error with its stderr unless it exits with 0.
func (s *scenario) plugin(args ...string) (string, error) {
	return s.run("", s.pluginCommand(args...)...)
}

func (s *scenario) mustPlugin(args ...string) string {
	s.Helper()
	out, err := s.plugin(args...)
	testutil.NoError(s, err)
	return out
}
