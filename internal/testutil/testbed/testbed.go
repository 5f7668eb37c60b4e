// Package testbed is the test harness. It runs the simulator and the driver as real processes, for the demo and for tests.
package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
)

const binVariable = "ZONAL_BIN"

// Build makes the binaries, unless ZONAL_BIN names a folder that has them. It is called before
// sandbox.Enter, after which there is no network.
func Build(ctx context.Context) error {
	if os.Getenv(binVariable) != "" {
		return nil
	}
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/zonal-csi/zonal").Output()
	if err != nil {
		return fmt.Errorf("finding the module: %w", err)
	}
	build := exec.CommandContext(ctx, "go", "build", "-tags", "grpcnotrace", "-o", "bin/", "./cmd/...")
	build.Dir = strings.TrimSpace(string(root))
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // As make builds them.
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building the binaries: %w\n%s", err, output)
	}
	return os.Setenv(binVariable, filepath.Join(build.Dir, "bin"))
}

// Binary returns the path of zonal-driver or zonal-sim.
func Binary(name string) string { return filepath.Join(os.Getenv(binVariable), name) }

// Harness is a simulator, the plugins that run on its instances, and a directory for all that they write.
type Harness struct {
	Dir       string
	Endpoints sim.Endpoints
	Simulator *Process

	simCommand []string
	plugins    []*Plugin
	unshare    func() error
}

// StartFor is Start for a test. The harness closes when the test ends, and prints its logs if it failed.
func StartFor(t *testing.T, simArgs ...string) *Harness {
	t.Helper()
	h, err := Start(t.Context(), simArgs...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(h.Logs())
		}
		if err := h.Close(); err != nil {
			t.Error(err)
		}
	})
	return h
}

// Start starts a simulator. Its volumes are loop devices if this process is in the sandbox.
func Start(ctx context.Context, simArgs ...string) (_ *Harness, err error) {
	dir, err := os.MkdirTemp("", "zonal-")
	if err != nil {
		return nil, err
	}
	h := &Harness{Dir: dir, unshare: func() error { return nil }}
	defer func() {
		if err != nil {
			err = errors.Join(err, h.Close())
		}
	}()
	if err := os.Mkdir(h.MountDir(), 0o750); err != nil {
		return nil, err
	}
	disks := "none"
	if sandbox.Inside() {
		disks = "loop"
		unshare, err := sandbox.Share(h.MountDir())
		if err != nil {
			return nil, err
		}
		h.unshare = unshare
	}
	h.simCommand = append([]string{Binary("zonal-sim"), "--listen=127.0.0.1:0", "--state-dir=" + h.StateDir(), "--disks=" + disks}, simArgs...)
	return h, h.StartSimulator(ctx)
}

// StateDir is the simulator's state folder.
func (h *Harness) StateDir() string { return filepath.Join(h.Dir, "sim") }

// MountDir stands for kubelet's directory: what a plugin mounts below it shows in this process.
func (h *Harness) MountDir() string { return filepath.Join(h.Dir, "mounts") }

// StartSimulator starts the simulator again after it has been stopped.
func (h *Harness) StartSimulator(ctx context.Context) (err error) {
	if h.Simulator, err = StartProcess(h.Dir, "simulator", h.simCommand...); err != nil {
		return err
	}
	if err := h.Simulator.await(ctx, func() bool { return strings.Contains(h.Simulator.Log(), "EC2 is ready") }); err != nil {
		return err
	}
	h.Endpoints, err = sim.ReadEndpoints(h.StateDir())
	return err
}

// StartPlugin runs zonal-driver on the simulated instance in zone. env overrides its environment.
func (h *Harness) StartPlugin(ctx context.Context, zone string, env []string, args ...string) (*Plugin, error) {
	return h.StartDriver(ctx, Binary("zonal-driver"), zone, env, args...)
}

// StartDriver is StartPlugin for any driver's binary.
func (h *Harness) StartDriver(ctx context.Context, binary, zone string, env []string, args ...string) (*Plugin, error) {
	onInstance := []string{Binary("zonal-sim"), "exec", "--state-dir", h.StateDir(), "--on", zone, "--", "env"}
	p, err := Launch(ctx, h.Dir, fmt.Sprintf("plugin-%d", len(h.plugins)+1), slices.Concat(onInstance, env, []string{binary}, args)...)
	if err == nil {
		h.plugins = append(h.plugins, p)
	}
	return p, err
}

// Logs returns what every process has written.
func (h *Harness) Logs() string {
	logs := []string{"--- simulator\n", h.Simulator.Log()}
	for _, p := range h.plugins {
		logs = append(logs, "--- "+p.name+"\n", p.Log())
	}
	return strings.Join(logs, "")
}

// Close ends every process, and removes every mount, loop device and file.
func (h *Harness) Close() error {
	var err error
	for _, p := range h.plugins {
		err = errors.Join(err, p.Close())
	}
	unshared := h.unshare()
	if h.Simulator != nil {
		err = errors.Join(err, h.Simulator.Stop())
	}
	if unshared != nil {
		return errors.Join(err, unshared)
	}
	return errors.Join(err, os.RemoveAll(h.Dir))
}
