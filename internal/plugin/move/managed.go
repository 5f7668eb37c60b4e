package move

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/zonal-csi/zonal/internal/plugin/volumemove"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// control is what the command line asks of a VolumeMove, besides where to move.
type control struct{ detach, pause, resume, cancel bool }

// managed is one run of the command in the form that leaves the work to zonal-manager.
type managed struct {
	control
	client    volumemove.Client
	out       io.Writer
	namespace string
	source    v1alpha1.MoveSource
	// given reports whether a flag is on the command line, and apply sets the fields of those that are.
	given func(flag string) bool
	apply func(*v1alpha1.VolumeMoveSpec)
	// checkSource fails for a source that is known not to exist.
	checkSource func(context.Context) error
	// planner is called only for a dry run, which alone needs more than the permission for VolumeMoves.
	planner func(context.Context) (volumemove.Planner, error)
	dryRun  bool

	// afresh is set if the command line replaces what a failed move asked for.
	afresh bool
}

// edit applies the command line to a spec.
func (c *managed) edit(spec *v1alpha1.VolumeMoveSpec) {
	if c.afresh {
		spec.Zone, spec.StorageClassName, spec.FromLatestSnapshot = "", "", false
	}
	c.apply(spec)
	spec.Paused = c.pause || spec.Paused && !c.resume
	spec.Cancelled = spec.Cancelled || c.cancel
}

// startsMove reports whether the command line says all that a new VolumeMove needs.
func (c *managed) startsMove() bool {
	var spec v1alpha1.VolumeMoveSpec
	c.apply(&spec)
	return c.source.Kind != volumeMoveKind && (spec.Zone != "" || spec.StorageClassName != "")
}

func (c *managed) run(ctx context.Context) error {
	moves, err := c.client.List(ctx, c.namespace)
	if errors.Is(err, volumemove.ErrNotInstalled) {
		return fmt.Errorf("%w.\nWithout them, `kubectl zonal move PVC --to-zone ZONE` moves one PVC whose pods you stop", err)
	} else if err != nil {
		return err
	}
	m, err := c.find(slices.Clone(moves))
	if err != nil {
		return err
	}
	spec := v1alpha1.VolumeMoveSpec{Source: c.source}
	if m != nil {
		spec, c.afresh = m.Spec, c.startsMove() && movedNothing(m)
	} else if err := c.checkSource(ctx); err != nil {
		return err
	}
	if c.cancel {
		defer c.nameOthers(moves, m)
	}
	before := spec
	c.edit(&spec)
	switch {
	case spec.Zone == "" && spec.StorageClassName == "":
		return errors.New("a move needs a zone, a StorageClass or both")
	case c.dryRun:
		return c.showPlan(ctx, spec)
	case m == nil:
		if m, err = c.client.Create(ctx, c.namespace, nil, spec); err != nil {
			return err
		}
		return c.follow(ctx, "Created", m)
	case volumemove.Finished(m) && !equality.Semantic.DeepEqual(spec, before):
		return fmt.Errorf("VolumeMove %s has ended as %s, and cannot be changed. To move %s again, name it with --to-zone or --to-class",
			m.Name, m.Status.Phase, volumemove.Name(spec.Source))
	}
	return c.attach(ctx, m)
}

// nameOthers names the unfinished moves of the same source that --cancel has left.
func (c *managed) nameOthers(moves []*v1alpha1.VolumeMove, cancelled *v1alpha1.VolumeMove) {
	for _, m := range moves {
		if m != cancelled && !volumemove.Finished(m) && volumemove.Name(m.Spec.Source) == volumemove.Name(cancelled.Spec.Source) {
			fmt.Fprintf(c.out, "VolumeMove %s, of %s, is also unfinished. Cancel it with: %s --cancel\n", m.Name, volumemove.Describe(m.Spec), volumemove.CommandLine(m))
		}
	}
}

// movedNothing reports whether a move has failed with every replica on its old volumes.
func movedNothing(m *v1alpha1.VolumeMove) bool {
	return volumemove.Failed(m) && !slices.ContainsFunc(m.Status.Replicas, func(r v1alpha1.ReplicaMove) bool {
		return r.Phase != v1alpha1.ReplicaPending && r.Phase != v1alpha1.ReplicaUnchanged && r.Phase != v1alpha1.ReplicaRolledBack
	})
}

// find returns the VolumeMove that the command line is about, or nil if it asks for a new one.
func (c *managed) find(moves []*v1alpha1.VolumeMove) (*v1alpha1.VolumeMove, error) {
	if c.source.Kind == volumeMoveKind {
		if i := slices.IndexFunc(moves, func(m *v1alpha1.VolumeMove) bool { return m.Name == c.source.Name }); i >= 0 {
			return moves[i], nil
		}
		return nil, fmt.Errorf("namespace %s has no VolumeMove %s", c.namespace, c.source.Name)
	}
	moves = slices.DeleteFunc(moves, func(m *v1alpha1.VolumeMove) bool {
		return m.Spec.Source.Kind != c.source.Kind || m.Spec.Source.Name != c.source.Name
	})
	if c.startsMove() {
		return c.findUnfinished(moves)
	}
	if c.source.Ordinals != nil {
		moves = slices.DeleteFunc(moves, func(m *v1alpha1.VolumeMove) bool { return !c.hasOrdinals(m) })
	}
	var active []*v1alpha1.VolumeMove
	var names []string
	for _, m := range moves {
		if volumemove.Active(m) {
			active, names = append(active, m), append(names, "volumemove/"+m.Name)
		}
	}
	switch {
	case len(active) > 1:
		return nil, fmt.Errorf("%s has several moves: name one of %s", volumemove.Name(c.source), strings.Join(names, ", "))
	case len(moves) == 0:
		return nil, fmt.Errorf("namespace %s has no VolumeMove for %s: to start one, give --to-zone, --to-class or both", c.namespace, volumemove.Name(c.source))
	}
	if i := slices.IndexFunc(moves, volumemove.Failed); c.cancel && i >= 0 {
		active = append(active, moves[i])
	}
	return append(active, moves...)[0], nil
}

func (c *managed) hasOrdinals(m *v1alpha1.VolumeMove) bool {
	return slices.Equal(sortedSet(m.Spec.Source.Ordinals), sortedSet(c.source.Ordinals))
}

func (c *managed) findUnfinished(moves []*v1alpha1.VolumeMove) (*v1alpha1.VolumeMove, error) {
	i := slices.IndexFunc(moves, volumemove.Active)
	if i < 0 {
		i = slices.IndexFunc(moves, func(m *v1alpha1.VolumeMove) bool { return volumemove.Failed(m) && c.hasOrdinals(m) })
	}
	if i < 0 {
		return nil, nil
	}
	m := moves[i]
	if m.Spec.Cancelled || m.DeletionTimestamp != nil {
		return nil, fmt.Errorf("VolumeMove %s is still being cancelled. Wait for it with: %s", m.Name, volumemove.CommandLine(m))
	}
	if !c.hasOrdinals(m) {
		return nil, fmt.Errorf("VolumeMove %s is moving %s. Follow it, or add --cancel, with: %s", m.Name, volumemove.Describe(m.Spec), volumemove.CommandLine(m))
	}
	// To keep such a field would do more than the command line says, and to drop it less than the VolumeMove does.
	for _, field := range []struct {
		set         bool
		flag, value string
		unset       string
	}{
		{m.Spec.Zone != "", "to-zone", m.Spec.Zone, `""`},
		{m.Spec.StorageClassName != "", "to-class", m.Spec.StorageClassName, `""`},
		{m.Spec.FromLatestSnapshot, "from-latest-snapshot", "true", "false"},
	} {
		if field.set && !c.given(field.flag) && !movedNothing(m) {
			return nil, fmt.Errorf("the unfinished VolumeMove %s moves %s. Add --%s=%s to keep that, or --%[3]s=%[5]s to drop it",
				m.Name, volumemove.Describe(m.Spec), field.flag, field.value, field.unset)
		}
	}
	return m, nil
}

func (c *managed) attach(ctx context.Context, m *v1alpha1.VolumeMove) error {
	write := c.client.Edit
	if c.resume || c.startsMove() {
		write = c.client.Retry
	}
	edited, err := write(ctx, m, c.edit)
	if err != nil {
		return err
	}
	verb := "Changed"
	switch {
	case edited.Generation == m.Generation:
		verb = "Following"
	case c.cancel:
		verb = "Cancelling"
	case c.pause:
		verb = "Pausing"
	case volumemove.Failed(m):
		verb = "Retrying"
	case c.resume:
		verb = "Resuming"
	}
	return c.follow(ctx, verb, edited)
}

func (c *managed) follow(ctx context.Context, verb string, m *v1alpha1.VolumeMove) error {
	fmt.Fprintf(c.out, "%s VolumeMove %s: %s.\n", verb, m.Name, volumemove.Describe(m.Spec))
	f := c.client.Follow(m, c.out, "")
	f.Created = verb == "Created"
	endedEarlier := verb == "Following" && volumemove.Finished(m)
	// Even --detach waits for the manager's checks, so that a refusal fails the command.
	err := f.Until(ctx, func(m *v1alpha1.VolumeMove) bool { return c.detach || c.pause && m.Status.Phase == v1alpha1.MovePaused })
	m = f.Move
	switch command := volumemove.CommandLine(m); {
	case errors.Is(err, volumemove.ErrNoManager) || errors.Is(err, volumemove.ErrDeleted):
		return err
	case err != nil:
		return fmt.Errorf("%w\nThe move goes on. Follow it, or add --cancel, with: %s", err, command)
	case volumemove.Failed(m):
		return fmt.Errorf("%w\nRetry it, or add another --to-zone, with: %s --resume", volumemove.Outcome(m), command)
	case m.Status.Phase == v1alpha1.MovePaused:
	case volumemove.Active(m):
		fmt.Fprintf(c.out, "The move goes on. Follow it with: %s\n", command)
	case m.Status.Phase == v1alpha1.MoveCancelled && c.cancel:
		fmt.Fprintf(c.out, "%v.\n", volumemove.Outcome(m))
	case m.Status.Phase == v1alpha1.MoveCancelled:
		return volumemove.Outcome(m)
	case c.cancel:
		return fmt.Errorf("VolumeMove %s succeeded before it could be cancelled", m.Name)
	case endedEarlier:
		fmt.Fprintf(c.out, "VolumeMove %s succeeded %s. To see where its volumes are now, run: kubectl zonal volumes -n %s\n", m.Name, whenComplete(m), m.Namespace)
	default:
		fmt.Fprintf(c.out, "VolumeMove %s succeeded. %s\n", m.Name, m.Status.Message)
		c.sayWhatIsKept(m)
	}
	return nil
}

func whenComplete(m *v1alpha1.VolumeMove) string {
	complete := meta.FindStatusCondition(m.Status.Conditions, v1alpha1.Complete)
	if complete == nil {
		return "earlier"
	}
	at := complete.LastTransitionTime.Time
	return fmt.Sprintf("%s ago, at %s", duration.HumanDuration(time.Since(at)), at.UTC().Format(time.RFC3339))
}

func (c *managed) sayWhatIsKept(m *v1alpha1.VolumeMove) {
	until := map[bool]string{
		false: "for at least " + m.Spec.KeepOldVolumesFor + ", and until a pod has mounted the new ones",
		true:  "until you delete them, since they have the writes that were lost",
	}
	for _, lossy := range []bool{false, true} {
		var kept []string
		for _, r := range m.Status.Replicas {
			if r.Phase == v1alpha1.ReplicaMoved && (r.RecoveryPoint != nil) == lossy {
				kept = append(kept, r.Name)
			}
		}
		if len(kept) > 0 {
			fmt.Fprintf(c.out, "The old volumes of %s are kept %s.\n", strings.Join(kept, ", "), until[lossy])
		}
	}
}

func (c *managed) showPlan(ctx context.Context, spec v1alpha1.VolumeMoveSpec) error {
	var plans []volumemove.Plan
	plan, err := c.planner(ctx)
	if err == nil {
		plans, err = plan(ctx, c.namespace, spec)
	}
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w\nA dry run needs the manager's permissions. A real move does not, and runs the same checks before it stops a pod", err)
	} else if err != nil {
		return err
	}
	fmt.Fprintf(c.out, "Would move %s, one replica at a time.\n", volumemove.Describe(spec))
	var refused []string
	for _, p := range plans {
		fmt.Fprintf(c.out, "%s:\n", p.Name)
		if p.Print(c.out); p.Refusal != nil && !p.Waits() {
			refused = append(refused, p.Name)
		}
	}
	fmt.Fprintln(c.out, "This was a dry run: nothing was changed.")
	if len(refused) > 0 {
		return fmt.Errorf("the move would be refused, because of %s", strings.Join(refused, ", "))
	}
	return nil
}
