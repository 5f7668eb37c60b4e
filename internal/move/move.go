package move

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Options say how a Move is run. They are not stored.
type Options struct {
	// Unattended evicts the pods, waits until they are Ready again, and never waits for a user.
	Unattended bool
	// Prepare takes a first snapshot, and tries a restore of it. Unattended implies it.
	Prepare bool
	// MayFallBack bounds the wait for a first snapshot, so that FallBack can be called.
	MayFallBack bool
	// Paused evicts no pod, and SkipReady finishes without waiting for one.
	Paused, SkipReady bool
	// KeepFor is how long the old volumes are kept. By default that is until they are dropped by hand.
	KeepFor *time.Duration
	// DiscardWrites allows a rollback from a volume that may have been written to.
	DiscardWrites bool
	// DryRun keeps Retarget from storing the new zone.
	DryRun bool
}

// A Move is that of the PVCs that move together. No PVC begins a step until all have completed the one before.
type Move struct {
	Options
	engine    *Engine
	namespace string
	movers    []*mover
	summary   []string
	// undoing is set for a rollback. One that never takes the old volume from its PVC has no need of Retain.
	undoing bool

	mutex    sync.Mutex
	warnings []string
}

// A mover does a Move's work on one PVC.
type mover struct {
	*Engine
	move            *Move
	namespace, name string
	record          *Record
	// class and handle are the old volume's.
	class, handle string
}

func (m *Move) add(r *Record, old *corev1.PersistentVolume) *mover {
	v := &mover{Engine: m.engine, move: m, namespace: m.namespace, name: r.Claim.Name, record: r}
	v.class, v.handle = old.Spec.StorageClassName, HandleOf(old, m.engine.Driver)
	m.movers = append(m.movers, v)
	return v
}

// Records returns a record for each PVC.
func (m *Move) Records() (records []*Record) {
	for _, v := range m.movers {
		records = append(records, v.record)
	}
	return records
}

// Summary has a line for each PVC of a move that has just been planned.
func (m *Move) Summary() []string { return m.summary }

// Warnings are those that planning, and the steps run since, have given.
func (m *Move) Warnings() []string { return m.warnings }

func (m *Move) warn(format string, args ...any) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if text := fmt.Sprintf(format, args...); !slices.Contains(m.warnings, text) {
		m.warnings = append(m.warnings, text)
	}
}

// UnderWay is false once the move has finished.
func (m *Move) UnderWay() bool { return slices.ContainsFunc(m.Records(), (*Record).UnderWay) }

// RollingBack is true once a rollback has begun.
func (m *Move) RollingBack() bool {
	return slices.ContainsFunc(m.Records(), func(r *Record) bool { return r.Reached == RollingBack })
}

// Reached tells whether every PVC has completed a stage.
func (m *Move) Reached(stage Stage) bool {
	return !slices.ContainsFunc(m.Records(), func(r *Record) bool { return !r.reached(stage) })
}

// Stopping is true once the pods are being evicted, or the volumes are fenced.
func (m *Move) Stopping() bool {
	return slices.ContainsFunc(m.Records(), func(r *Record) bool { return r.ZoneLabel != nil || r.reached(Fenced) })
}

func (r *Record) reached(stage Stage) bool {
	order := []Stage{Protected, Fenced, Snapshotted, Restored, Reserved, Bound, Finished}
	return slices.Index(order, r.Reached) >= slices.Index(order, stage)
}

// incomplete is true if some of the PVCs that move together have no record.
func (m *Move) incomplete() bool { return len(m.movers) < len(m.movers[0].record.Group) }

// each runs a function for all the PVCs at once. A wait is returned only if none has failed.
func (m *Move) each(ctx context.Context, do func(*mover, context.Context) error) error {
	errs := make([]error, len(m.movers))
	var running sync.WaitGroup
	for i, v := range m.movers {
		running.Go(func() { errs[i] = do(v, ctx) })
	}
	running.Wait()
	var slowest *Waiting
	for _, err := range errs {
		switch waiting := AsWaiting(err); {
		case waiting == nil && err != nil:
			return err
		case waiting != nil && (slowest == nil || waiting.isBehind(slowest)):
			slowest = waiting
		}
	}
	if slowest == nil {
		return nil
	}
	return slowest
}

func (w *Waiting) isBehind(other *Waiting) bool {
	if failing := !w.FailingSince.IsZero(); failing || !other.FailingSince.IsZero() {
		return failing
	}
	return w.Percent != nil && other.Percent != nil && *w.Percent < *other.Percent
}

// Step is idempotent, and can be interrupted after any of its requests.
type Step struct {
	Title string
	// Done is set for a step that need not be run again.
	Done bool
	// Run returns a *Waiting until the step is done.
	Run func(context.Context) error
}

// Run runs the steps that are not done, until one returns an error, and names that step.
func Run(ctx context.Context, steps []Step) (title string, err error) {
	for _, step := range steps {
		if step.Done {
			continue
		}
		if err := step.Run(ctx); err != nil {
			return step.Title, err
		}
	}
	return "", nil
}

// commandLine spells out the command for this PVC.
func (v *mover) commandLine(flags string) string {
	return fmt.Sprintf("kubectl zonal move %s -n %s %s", v.name, v.namespace, flags)
}
