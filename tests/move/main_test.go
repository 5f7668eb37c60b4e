//go:build move

// Package move tests zonal-manager and `kubectl zonal move` on a real control plane, with the real sidecars and
// driver, on the simulator. Its nodes are only objects, and kubelet_test.go stands in for their kubelets.
package move

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

// shared is the one cluster of all the tests. A test that disturbs all of it does not call t.Parallel.
var shared *cluster

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if err := testbed.Build(ctx); err != nil {
		return err
	}
	if err := sandbox.Enter(); err != nil {
		return fmt.Errorf("the control plane needs namespaces of its own: %w", err)
	}
	klog.SetLogger(logr.Discard())
	log.SetLogger(logr.Discard())
	// Its processes and mounts end with the namespaces.
	shared = &cluster{logs: testbed.Binary("logs/test-move")}
	err := shared.start(ctx)
	if err == nil && m.Run() != 0 {
		err = errors.New("a test failed")
	}
	if err = errors.Join(err, shared.managerAPI.denied()); err != nil {
		return fmt.Errorf("%w\nThe logs are in %s", err, shared.logs)
	}
	return nil
}
