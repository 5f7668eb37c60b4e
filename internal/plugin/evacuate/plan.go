package evacuate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/zonal-csi/zonal/internal/plugin/volumemove"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// A task is one replica's move, and so one VolumeMove.
type task struct {
	owner
	// plan has the replica's PVCs, and its refusal or, later, its failure.
	plan volumemove.Plan
	zone string
	// move is set if an earlier run has left one that is active or has failed.
	move *v1alpha1.VolumeMove
}

func (t *task) String() string { return t.workload.namespace + "/" + t.replica }

func (t *task) underWay() bool { return t.move != nil && volumemove.Active(t.move) }

func (t *task) covers(pvc types.NamespacedName) bool {
	return t.workload.namespace == pvc.Namespace && slices.Contains(t.plan.PVCs, pvc.Name)
}

// A planner makes the tasks. Each choice of a zone counts in the next.
type planner struct {
	*evacuation
	*placement

	survey *survey
	owners *owners
	moves  []*v1alpha1.VolumeMove
}

// plan prints each task as it is made, since the checks take a while. It changes nothing.
func (e *evacuation) plan(ctx context.Context) (tasks []*task, s *survey, err error) {
	p := planner{evacuation: e}
	if p.moves, err = e.client.List(ctx, e.namespace); err != nil {
		return nil, nil, err
	}
	if p.survey, err = e.survey(ctx); err != nil {
		return nil, nil, err
	}
	if p.owners, err = e.readOwners(ctx); err != nil {
		return nil, nil, err
	}
	if p.placement, err = e.newPlacement(ctx, p.survey, p.owners); err != nil {
		return nil, nil, err
	}
	for _, m := range p.moves {
		if t := p.adopt(m); t != nil {
			tasks = append(tasks, t)
			e.printTask(t)
		}
	}
	volumes := slices.DeleteFunc(e.remaining(p.survey), func(v volume) bool { return v.zone == "" || ephemeralIn(v.pvc) != "" })
	slices.SortStableFunc(volumes, func(a, b volume) int { return slices.Compare(p.turnOf(a), p.turnOf(b)) })
	for _, v := range volumes {
		if taskFor(tasks, v) != nil {
			continue
		}
		t := p.newTask(ctx, v.key())
		if ctx.Err() != nil {
			return nil, nil, context.Cause(ctx)
		}
		tasks = append(tasks, t)
		e.printTask(t)
	}
	return tasks, p.survey, nil
}

// turnOf orders the moves. Single PVCs come last, since a workload's move may take them with it. Replicas that are
// down come first, since the others wait for them, and from the lowest ordinal, as a StatefulSet starts them.
func (p planner) turnOf(v volume) []int {
	o := p.owners.of(v.key())
	turn := []int{lastIf(o.source.Kind == v1alpha1.MovePVC), lastIf(p.owners.ready[types.NamespacedName{Namespace: v.pvc.Namespace, Name: o.replica}]), 0}
	if len(o.source.Ordinals) > 0 {
		turn[2] = int(o.source.Ordinals[0])
	}
	return turn
}

func taskFor(tasks []*task, v volume) *task {
	if i := slices.IndexFunc(tasks, func(t *task) bool { return t.covers(v.key()) }); i >= 0 {
		return tasks[i]
	}
	return nil
}

// volumesOf goes by the status too, which has the PVCs that a source takes with it.
func (p planner) volumesOf(m *v1alpha1.VolumeMove) (volumes []volume) {
	var named []string
	if m.Spec.Source.Kind == v1alpha1.MovePVC {
		named = []string{m.Spec.Source.Name}
	}
	for _, r := range m.Status.Replicas {
		named = append(named, r.PVCs...)
	}
	for _, v := range p.survey.volumes {
		if v.pvc.Namespace == m.Namespace && (slices.Contains(named, v.pvc.Name) || sameSource(p.owners.of(v.key()).source, m.Spec.Source)) {
			volumes = append(volumes, v)
		}
	}
	return volumes
}

func sameSource(a, b v1alpha1.MoveSource) bool {
	return a.Kind == b.Kind && a.Name == b.Name && slices.Equal(a.Ordinals, b.Ordinals)
}

// adopt makes a task of a move that an earlier run has started. Its PVCs may have left the zone already.
func (p planner) adopt(m *v1alpha1.VolumeMove) *task {
	if m.Labels[label] != p.zone || !volumemove.Active(m) {
		return nil
	}
	volumes := p.volumesOf(m)
	if !slices.ContainsFunc(volumes, func(v volume) bool { return p.selects(v.pvc) }) {
		return nil
	}
	t := &task{owner: p.owners.of(volumes[0].key()), move: m, zone: m.Spec.Zone}
	for _, v := range volumes {
		t.plan.PVCs = append(t.plan.PVCs, v.pvc.Name)
	}
	t.source, t.plan.PVCs = m.Spec.Source, sortedSet(t.plan.PVCs)
	if !slices.Contains(p.candidates, t.zone) {
		t.zone = p.rank(t.owner, "")[0]
	}
	p.place(t.owner, t.zone, len(t.plan.PVCs))
	return t
}

func (p planner) newTask(ctx context.Context, pvc types.NamespacedName) *task {
	t := &task{owner: p.owners.of(pvc)}
	for _, v := range p.survey.volumes {
		if v.pvc.Namespace == pvc.Namespace && sameSource(p.owners.of(v.key()).source, t.source) {
			t.plan.PVCs = append(t.plan.PVCs, v.pvc.Name)
		}
	}
	var failedIn string
	for _, m := range p.moves {
		switch {
		case m.Namespace != pvc.Namespace:
		case m.Labels[label] != p.zone && volumemove.Active(m) && p.isOf(m, t.workload):
			t.plan.Refusal = fmt.Errorf("VolumeMove %s is moving %s: let it finish, or cancel it", m.Name, volumemove.Describe(m.Spec))
			return t
		case m.Labels[label] == p.zone && volumemove.Failed(m) && sameSource(m.Spec.Source, t.source) && t.move == nil:
			t.move, failedIn = m, m.Spec.Zone
		}
	}
	var refusals []refusal
	for _, zone := range p.rank(t.owner, failedIn) {
		plans, err := p.check(ctx, pvc.Namespace, p.spec(t.source, zone))
		if err == nil && len(plans) != 1 {
			err = fmt.Errorf("%s has %d replicas to move, and one was expected", volumemove.Name(t.source), len(plans))
		}
		if err == nil {
			t.plan.PVCs, err = sortedSet(append(t.plan.PVCs, plans[0].PVCs...)), plans[0].Refusal
		}
		if err == nil {
			t.plan, t.zone = plans[0], zone
			p.place(t.owner, zone, len(t.plan.PVCs))
			return t
		}
		refusals = append(refusals, refusal{zone, err})
	}
	t.plan.Refusal = joinRefusals(refusals)
	return t
}

func (p planner) isOf(m *v1alpha1.VolumeMove, w workload) bool {
	return workloadOf(m.Namespace, m.Spec.Source) == w ||
		slices.ContainsFunc(p.volumesOf(m), func(v volume) bool { return p.owners.of(v.key()).workload == w })
}

func (e *evacuation) spec(source v1alpha1.MoveSource, zone string) v1alpha1.VolumeMoveSpec {
	spec := v1alpha1.VolumeMoveSpec{Source: source, Zone: zone}
	e.apply(&spec)
	return spec
}

type refusal struct {
	zone string
	err  error
}

// joinRefusals gives a reason that holds for every zone only once.
func joinRefusals(refusals []refusal) error {
	if !slices.ContainsFunc(refusals, func(r refusal) bool { return r.err.Error() != refusals[0].err.Error() }) {
		return refusals[0].err
	}
	slices.SortFunc(refusals, func(a, b refusal) int { return cmp.Compare(a.zone, b.zone) })
	lines := []string{"no zone can take it"}
	for _, r := range refusals {
		lines = append(lines, r.zone+": "+r.err.Error())
	}
	return errors.New(strings.Join(lines, "\n"))
}

func (e *evacuation) printTask(t *task) {
	heading := fmt.Sprintf("%s (%s)", t, strings.Join(t.plan.PVCs, ", "))
	plan := t.plan
	switch {
	case plan.Refusal != nil:
		fmt.Fprintf(e.out, "%s stays\n", heading)
	case t.underWay():
		fmt.Fprintf(e.out, "%s goes to %s, with VolumeMove %s, which is under way\n", heading, t.zone, t.move.Name)
		return
	default:
		fmt.Fprintf(e.out, "%s goes to %s\n", heading, t.zone)
	}
	// In a real run the VolumeMove's status has the details.
	if e.dryRun || plan.Refusal != nil {
		plan.Print(e.out)
	}
}
