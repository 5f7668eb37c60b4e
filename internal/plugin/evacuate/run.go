package evacuate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/internal/plugin/volumemove"
	"github.com/zonal-csi/zonal/internal/topology"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// label marks the VolumeMoves of an evacuation, with its zone. They are all its state.
const label = "zonal-csi.github.io/evacuate"

// An evacuation is one run of the command.
type evacuation struct {
	kube      kubernetes.Interface
	client    volumemove.Client
	inventory plugin.AskCloud
	check     volumemove.Planner
	out       io.Writer
	driver    string

	zone, namespace string
	selector        labels.Selector
	toZones         []string
	// apply sets the fields that the command line passes on to each VolumeMove.
	apply         func(*v1alpha1.VolumeMoveSpec)
	maxConcurrent int
	dryRun        bool

	// movingAtPlan holds the records of the moves that were under way when the plan was made.
	movingAtPlan map[types.NamespacedName]*move.Record
}

func (e *evacuation) run(ctx context.Context) error {
	tasks, s, err := e.plan(ctx)
	if err != nil {
		return err
	}
	e.movingAtPlan = s.moving
	fmt.Fprintf(e.out, "This command cordons no node. New volumes can still be created in %s unless you run: kubectl cordon -l %s=%[1]s\n"+
		"Do that afterwards: a replica that is rolled back needs a node there.\n", e.zone, topology.Zone)
	if e.dryRun {
		fmt.Fprintln(e.out, "This was a dry run: nothing was changed.")
		return e.listRemaining("would stay", s, slices.DeleteFunc(e.remaining(s), func(v volume) bool { return leaves(tasks, v) }), tasks)
	}
	if err := e.moveAll(ctx, tasks); errors.Is(err, volumemove.ErrNoManager) {
		return err
	} else if err != nil {
		return fmt.Errorf("%w\nThe moves that have started go on, and no other starts. Run the command again to resume", err)
	}
	if s, err = e.survey(ctx); err != nil {
		return fmt.Errorf("cannot check that %s is empty: %w", e.zone, err)
	}
	if s.kept+s.unclaimed > 0 {
		fmt.Fprintf(e.out, "PersistentVolumes in %s that have no PVC are not moved: %d kept by moves, %d other.\n", e.zone, s.kept, s.unclaimed)
	}
	if err := e.listRemaining("are still", s, e.remaining(s), tasks); err != nil {
		return err
	}
	// A replica whose pod does not start on its new volumes has left the zone, but is not well.
	var failures []error
	for _, t := range tasks {
		if t.zone != "" && t.plan.Refusal != nil {
			failures = append(failures, fmt.Errorf("%s: %w", t, t.plan.Refusal))
		}
	}
	fmt.Fprintf(e.out, "No PVC%s is left in %s.\n", e.scope(), e.zone)
	return errors.Join(failures...)
}

// leaves reports whether the plan takes a PVC out of the zone. An ephemeral one goes with its evicted pod.
func leaves(tasks []*task, v volume) bool {
	return slices.ContainsFunc(tasks, func(t *task) bool {
		return t.plan.Refusal == nil && (t.covers(v.key()) || t.workload.namespace == v.pvc.Namespace && t.replica == ephemeralIn(v.pvc))
	})
}

func (e *evacuation) scope() (text string) {
	if e.namespace != "" {
		text = " of namespace " + e.namespace
	}
	if !e.selector.Empty() {
		text += " that matches " + e.selector.String()
	}
	return text
}

// moveAll goes on past a replica that fails. It stops for what would fail every replica.
func (e *evacuation) moveAll(ctx context.Context, tasks []*task) error {
	waiting := slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool { return t.plan.Refusal != nil })
	running := map[*task]*volumemove.Follower{}
	mayStart := func(t *task) bool {
		for other := range running {
			if other.workload == t.workload {
				return false
			}
		}
		return len(running) < e.maxConcurrent
	}
	for total, ended := len(waiting), 0; ended < total; {
		waiting = slices.DeleteFunc(waiting, func(t *task) bool {
			if ctx.Err() != nil || !t.underWay() && !mayStart(t) {
				return false
			}
			if f, err := e.start(ctx, t); err != nil {
				ended++
				e.end(t, err, ended, total)
			} else {
				running[t] = f
			}
			return true
		})
		if err := volumemove.Sleep(ctx); err != nil {
			return err
		}
		for _, t := range tasks {
			f := running[t]
			if f == nil {
				continue
			}
			err := f.Poll(ctx)
			switch {
			case errors.Is(err, volumemove.ErrNoManager):
				delete(running, t)
				return errors.Join(err, withdraw(ctx, running))
			case err != nil && !errors.Is(err, volumemove.ErrDeleted):
				return err
			case err == nil && volumemove.Active(f.Move):
				continue
			case err == nil:
				err = volumemove.Outcome(f.Move)
			}
			delete(running, t)
			ended++
			e.end(t, err, ended, total)
		}
	}
	return nil
}

// withdraw is for the other moves once one has found no manager. It names those that it has to leave.
func withdraw(ctx context.Context, running map[*task]*volumemove.Follower) (left error) {
	for _, f := range running {
		if deleted, _ := f.Withdraw(ctx); !deleted {
			left = errors.Join(left, fmt.Errorf("VolumeMove %s/%s goes on when the manager runs", f.Move.Namespace, f.Move.Name))
		}
	}
	return left
}

func (e *evacuation) start(ctx context.Context, t *task) (*volumemove.Follower, error) {
	var (
		m    *v1alpha1.VolumeMove
		verb string
		err  error
	)
	switch namespace := t.workload.namespace; {
	case t.move == nil:
		verb = "created"
		m, err = e.client.Create(ctx, namespace, map[string]string{label: e.zone}, e.spec(t.source, t.zone))
	case t.underWay():
		verb = "following"
		m, err = e.client.Edit(ctx, t.move, func(spec *v1alpha1.VolumeMoveSpec) {
			spec.Zone = t.zone
			e.apply(spec)
		})
	default:
		// It is retried with the spec that was checked, and with nothing that only an earlier run asked for.
		verb = "retrying"
		m, err = e.client.Retry(ctx, t.move, func(spec *v1alpha1.VolumeMoveSpec) { *spec = e.spec(t.source, t.zone) })
	}
	if err != nil {
		return nil, err
	}
	volumemove.Logf(e.out, "%s: %s VolumeMove %s: %s", t, verb, m.Name, volumemove.Describe(m.Spec))
	f := e.client.Follow(m, e.out, m.Namespace+"/")
	f.Created = t.move == nil
	return f, nil
}

func (e *evacuation) end(t *task, err error, ended, total int) {
	result := "now in " + t.zone
	if t.plan.Refusal = err; err != nil {
		result = err.Error()
	}
	volumemove.Logf(e.out, "%s: %s (%d of %d replicas done)", t, result, ended, total)
}

func (e *evacuation) listRemaining(state string, s *survey, volumes []volume, tasks []*task) error {
	if len(volumes) == 0 {
		return nil
	}
	lines := []string{fmt.Sprintf("these PVCs %s in %s:", state, e.zone)}
	for _, v := range volumes {
		reason := "it came to the zone after the plan was made: run the command again"
		if t := taskFor(tasks, v); t != nil && t.plan.Refusal != nil {
			reason = t.plan.Refusal.Error()
		} else if r := s.moving[v.key()]; r != nil {
			reason = describeUnfinished(r)
		} else if r := e.movingAtPlan[v.key()]; r != nil && r.To == e.zone {
			reason = "a move that was under way when the plan was made has brought it to the zone: run the command again"
		} else if pod := ephemeralIn(v.pvc); v.zone == "" {
			reason = "it may be in the zone: EC2 does not describe its volume, and its PersistentVolume names no zone"
		} else if pod != "" {
			reason = "it is an ephemeral volume, and is deleted with pod " + pod
		}
		lines = append(lines, fmt.Sprintf("  %s: %s", v.key(), strings.ReplaceAll(reason, "\n", "\n    ")))
	}
	return errors.New(strings.Join(lines, "\n"))
}

func describeUnfinished(r *move.Record) string {
	by := "`kubectl zonal move`"
	if r.Owner != nil {
		by = "VolumeMove " + r.Owner.Name
	}
	return fmt.Sprintf("its move to %s by %s has not finished: let it finish, or undo it, and run the command again", r.To, by)
}
