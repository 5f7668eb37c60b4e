package volumemove

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// A Plan is what a VolumeMove would do to one replica. It has no steps if the replica is refused or needs no move.
type Plan struct {
	move.Replica

	Summary, Warnings, Steps []string
	Refusal                  error
}

// A Planner runs the manager's checks for each replica of a spec, and changes nothing.
type Planner func(ctx context.Context, namespace string, spec v1alpha1.VolumeMoveSpec) ([]Plan, error)

// PlanWith plans with the engine that the manager uses, but under the user's credentials.
func PlanWith(engine *move.Engine) Planner {
	return func(ctx context.Context, namespace string, spec v1alpha1.VolumeMoveSpec) ([]Plan, error) {
		replicas, err := engine.Replicas(ctx, namespace, spec)
		if err != nil {
			return nil, err
		}
		plans := make([]Plan, len(replicas))
		var planned []*move.Move
		for i, replica := range replicas {
			m, err := engine.Plan(ctx, move.RequestFor(namespace, spec, replica))
			if err == nil && m != nil && len(planned) > 0 { // A quota may have room for each replica, but not for all.
				err = engine.CheckQuota(ctx, append(slices.Clip(planned), m)...)
			}
			if plans[i] = (Plan{Replica: replica, Refusal: err}); err != nil || m == nil {
				continue
			}
			planned = append(planned, m)
			plans[i].Summary, plans[i].Warnings = m.Summary(), m.Warnings()
			for _, step := range m.Steps() {
				plans[i].Steps = append(plans[i].Steps, step.Title)
			}
		}
		return plans, context.Cause(ctx)
	}
}

// Waits reports whether the refusal is only that the replica is moving already.
func (p Plan) Waits() bool { return move.AsWaiting(p.Refusal) != nil }

// Print writes the plan as indented lines.
func (p Plan) Print(out io.Writer) {
	line := func(text string) { fmt.Fprintln(out, "  "+strings.ReplaceAll(text, "\n", "\n    ")) }
	switch {
	case p.Waits():
		line("It cannot be checked yet: " + p.Refusal.Error())
	case p.Refusal != nil:
		line("Refused: " + p.Refusal.Error())
	case len(p.Steps) == 0:
		line("It needs no move.")
	}
	for _, text := range p.Summary {
		line(text)
	}
	for _, text := range p.Warnings {
		line("Warning: " + text)
	}
	for i, title := range p.Steps {
		line(fmt.Sprintf("[%d/%d] %s", i+1, len(p.Steps), title))
	}
}
