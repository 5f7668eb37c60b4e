// Package move takes PVCs to another Availability Zone or StorageClass, using snapshots. Its steps never block, and
// keep their state in the cluster, so that zonal-manager and kubectl-zonal can each finish what the other began.
//
// The old PersistentVolume carries the move's record and is Retained throughout. Before the last snapshot it is
// fenced: its claimRef no longer names the workload's PVC. That PVC is then Lost, which holds its name, and keeps
// both the scheduler and kubelet from starting a pod on it.
package move

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/zonal-csi/zonal/internal/inventory"
)

// Engine plans and resumes moves. It reads from the API server and never from a cache.
type Engine struct {
	Kube      kubernetes.Interface
	Dynamic   dynamic.Interface
	Inventory func(context.Context, inventory.Request) (inventory.Report, error)
	// Driver is the driver's name, and DriverNamespace the namespace of its controller.
	Driver, DriverNamespace string

	// evicting keeps two moves from each finding the other's replica Ready.
	evicting sync.Mutex
}

// Stalled is the reason of a VolumeMove's condition Progressing while a replica needs an administrator.
const Stalled = "Stalled"

// Waiting is the error of a step that is not done yet, and should be run again.
type Waiting struct {
	// For completes "waiting for".
	For string
	// Percent is EC2's progress with a snapshot.
	Percent *int32
	// Unbounded is set if a long wait is no sign of a fault, as when a PodDisruptionBudget allows no eviction.
	Unbounded bool
	// FailingSince is set while a sidecar retries a request that has failed for good.
	FailingSince time.Time
}

func (w *Waiting) Error() string { return "waiting for " + w.For }

func waitFor(format string, args ...any) *Waiting { return &Waiting{For: fmt.Sprintf(format, args...)} }

func waitUnbounded(format string, args ...any) *Waiting {
	return &Waiting{For: fmt.Sprintf(format, args...), Unbounded: true}
}

// AsWaiting returns nil for any other error.
func AsWaiting(err error) *Waiting {
	waiting, _ := errors.AsType[*Waiting](err)
	return waiting
}

// PollInterval is short at first, since most waits are, and count as downtime.
func PollInterval(waited time.Duration) time.Duration {
	return min(max(waited/10, 200*time.Millisecond), 5*time.Second)
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

func permanent(format string, args ...any) error { return permanentError{fmt.Errorf(format, args...)} }

// IsPermanent is true of an error that running the step again will not end.
func IsPermanent(err error) bool {
	_, is := errors.AsType[permanentError](err)
	return is
}
