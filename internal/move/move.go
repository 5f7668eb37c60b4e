package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Options say how a Move is run. They are not stored.
type Options struct {
	// Unattended evicts the pods, waits until they are Ready again, and never waits for a person.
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

// recorded is a PersistentVolume with its record.
type recorded struct {
	*Record
	pv *corev1.PersistentVolume
}

// records lists the records of a namespace's PVCs.
func (e *Engine) records(ctx context.Context, namespace, selector string) (found []recorded, err error) {
	volumes, err := e.Kube.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	for _, pv := range volumes.Items {
		r, err := RecordOf(&pv)
		if ref := pv.Spec.ClaimRef; err != nil && (ref == nil || ref.Namespace == namespace) {
			return nil, err
		}
		if r != nil && r.Claim.Namespace == namespace {
			found = append(found, recorded{r, &pv})
		}
	}
	return found, nil
}

// Resume returns the move that is under way for a PVC, or nil.
func (e *Engine) Resume(ctx context.Context, namespace, pvc string) (*Move, error) {
	all, err := e.records(ctx, namespace, Key)
	return e.resume(all, func(r *Record) bool { return r.UnderWay() && r.Claim.Name == pvc }), err
}

// ResumeOwned returns the move that is under way for a VolumeMove, or nil.
func (e *Engine) ResumeOwned(ctx context.Context, namespace string, owner types.UID) (*Move, error) {
	all, err := e.records(ctx, namespace, ownerKey+"="+string(owner))
	return e.resume(all, (*Record).UnderWay), err
}

// resume returns the move of the first record that matches, with the rest of its group.
func (e *Engine) resume(all []recorded, match func(*Record) bool) *Move {
	i := slices.IndexFunc(all, func(r recorded) bool { return match(r.Record) })
	if i < 0 {
		return nil
	}
	first := all[i]
	m := &Move{engine: e, namespace: first.Claim.Namespace}
	for _, r := range all {
		if r.Record == first.Record || r.Reached != Abandoned && slices.Contains(first.Group, Member{r.ID, r.Claim.Name}) {
			m.add(r.Record, r.pv)
		}
	}
	slices.SortFunc(m.movers, func(a, b *mover) int { return cmp.Compare(a.name, b.name) })
	return m
}

// save stores the record, in one write with any other change to the old volume.
func (v *mover) save(ctx context.Context, change func(*corev1.PersistentVolume) error) error {
	r := v.record
	pv, err := v.editVolume(ctx, r.Volume, func(pv *corev1.PersistentVolume) error {
		if err := r.checkUnchanged(pv); err != nil {
			return err
		}
		if change != nil {
			if err := change(pv); err != nil {
				return err
			}
		}
		return r.WriteTo(pv)
	})
	if err == nil {
		r.stored = pv.Annotations[Key]
	}
	return err
}

// ErrConcurrent is the error of a step that finds the record changed since it was read.
var ErrConcurrent = errors.New("the manager or another run of this command is working")

// checkUnchanged fails if the manager, or another run of the command, has changed the record.
func (r *Record) checkUnchanged(old *corev1.PersistentVolume) error {
	if old.Annotations[Key] != r.stored {
		return fmt.Errorf("%w on PersistentVolume %s: let it finish", ErrConcurrent, old.Name)
	}
	return nil
}

// oldVolume reads the old volume, and fails unless it still protects the data.
func (v *mover) oldVolume(ctx context.Context) (*corev1.PersistentVolume, error) {
	pv, err := v.volume(ctx, v.record.Volume)
	switch {
	case err != nil:
		return nil, err
	case pv.DeletionTimestamp != nil:
		return nil, permanent("the old PersistentVolume %s is being deleted", pv.Name)
	case pv.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain && !(v.move.undoing && v.hasClaimRef(pv, v.name) && v.record.NewVolume == ""):
		return nil, permanent("the old PersistentVolume %s no longer has the reclaim policy Retain: set it again", pv.Name)
	}
	return pv, v.record.checkUnchanged(pv)
}

// commandLine spells out the command for this PVC.
func (v *mover) commandLine(flags string) string {
	return fmt.Sprintf("kubectl zonal move %s -n %s %s", v.name, v.namespace, flags)
}
