package move

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/internal/plugin/volumemove"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// commandLine holds the flags of both forms of the command.
type commandLine struct {
	options
	control
	flags    *pflag.FlagSet
	settings *volumemove.Settings

	ordinals           []int32
	evict, interactive bool
	timeout            time.Duration
}

// Command returns `kubectl zonal move`.
func Command(env *plugin.Env) *cobra.Command { return newCommand(env, env.Connect) }

func newCommand(env *plugin.Env, connect func() (*plugin.Cluster, error)) *cobra.Command {
	var line commandLine
	cmd := &cobra.Command{
		Use:   "move (sts/NAME | deploy/NAME | pod/NAME | volumemove/NAME | PVC)",
		Short: "Move a workload's volumes to another Availability Zone or StorageClass",
		Long: `Move volumes to another Availability Zone, another StorageClass, or both, using snapshots.
The zone can be in another region, and the class can be for another account.
Each PVC keeps its name, labels and annotations, and its old volume is kept for a while.

For a StatefulSet, a Deployment, a pod, or a PVC with --evict, it creates a VolumeMove, or attaches to the
unfinished one, and shows the progress. zonal-manager does the work, with one replica down at a time, and
goes on if the command is interrupted.

For a PVC without --evict it needs no manager, and you stop the pods. If it is interrupted, run it again to
resume, or with --rollback to undo it.`,
		Example: `  # Move a StatefulSet, or encrypt its volumes
  kubectl zonal move sts/pg --to-zone us-west-2c
  kubectl zonal move sts/pg --to-class encrypted

  # Follow that move from elsewhere, or cancel it
  kubectl zonal move sts/pg
  kubectl zonal move sts/pg --cancel

  # With no manager: take a first snapshot, stop the pod as this says, cut over, and delete the old volume
  kubectl zonal move data-db-0 --to-zone us-west-2c --prepare
  kubectl zonal move data-db-0 --to-zone us-west-2c
  kubectl zonal move data-db-0 --drop-old`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: complete(env),
		RunE: func(cmd *cobra.Command, args []string) error {
			source, err := parseTarget(args)
			if err != nil {
				return err
			}
			source.Ordinals, line.zone = line.ordinals, strings.ToLower(strings.TrimSpace(line.zone))
			if err := line.check(source); err != nil {
				return err
			}
			cluster, err := connect()
			if err != nil {
				return err
			}
			ctx, cancel := volumemove.WithTimeout(cmd.Context(), line.timeout)
			defer cancel()
			if line.needsManager(source) {
				return line.managed(env, cluster, source).run(ctx)
			}
			return line.moveOnePVC(ctx, env, cluster, source.Name)
		},
	}
	line.addFlags(cmd.Flags())
	cmd.MarkFlagsMutuallyExclusive("to-zone", "rollback", "drop-old")
	cmd.MarkFlagsMutuallyExclusive("to-class", "rollback", "drop-old")
	cmd.MarkFlagsMutuallyExclusive("prepare", "wait", "rollback", "drop-old")
	_ = cmd.RegisterFlagCompletionFunc("to-zone", env.CompleteZones) // It fails only for a flag that is not there.
	return cmd
}

func (l *commandLine) addFlags(flags *pflag.FlagSet) {
	l.flags, flags.SortFlags = flags, false
	flags.StringVar(&l.zone, "to-zone", "", "The Availability Zone to move to")
	l.settings = volumemove.AddSettings(flags)
	flags.Func("ordinals", "The `replicas` of a StatefulSet to move, in this order, as in 2,0 or 0-3. The default is all.", func(text string) (err error) {
		l.ordinals, err = appendOrdinals(l.ordinals, text)
		return err
	})
	flags.BoolVar(&l.evict, "evict", false, "Have the manager move a PVC, and evict its pods")
	flags.BoolVar(&l.dryRun, "dry-run", false, "Run the checks and show the steps, but change nothing")
	flags.DurationVar(&l.timeout, "timeout", 0, "Stop after this long. The default is to wait, as a snapshot can take hours.")
	flags.BoolVar(&l.detach, "detach", false, "Return as soon as the manager has checked the move")
	flags.BoolVar(&l.pause, "pause", false, "Stop no further pod. A replica that is down is finished.")
	flags.BoolVar(&l.resume, "resume", false, "Resume a move that is paused, or retry one that has failed")
	flags.BoolVar(&l.cancel, "cancel", false, "Roll back the replica that is moving, and end the move")

	const one = "With no manager: "
	flags.BoolVar(&l.prepare, "prepare", false, one+"only take a first snapshot, while the volume may be in use, to shorten the cutover")
	flags.BoolVar(&l.wait, "wait", false, one+"take a first snapshot, and then wait for the PVC's pods to be stopped")
	flags.BoolVarP(&l.interactive, "interactive", "i", false, one+"ask before each step")
	flags.BoolVar(&l.rollback, "rollback", false, "Put a PVC back on its old volume")
	flags.BoolVar(&l.discardWrites, "discard-writes", false, "Roll back even though the new volume may have been written to. That volume is kept.")
	flags.BoolVar(&l.dropOld, "drop-old", false, "Delete the volumes that a PVC's moves have kept, if the new one is healthy and a pod has mounted it")
	flags.BoolVar(&l.assumeMounted, "assume-mounted", false, "With --drop-old, assume that a pod that has since been deleted mounted the new volume. The volume must still be healthy.")
}

func (l *commandLine) needsManager(source v1alpha1.MoveSource) bool {
	return l.evict || source.Kind != v1alpha1.MovePVC
}

// firstGiven returns the first of the flags that is on the command line, or "".
func (l *commandLine) firstGiven(names ...string) string {
	if i := slices.IndexFunc(names, l.flags.Changed); i >= 0 {
		return names[i]
	}
	return ""
}

func (l *commandLine) check(source v1alpha1.MoveSource) error {
	if source.Ordinals != nil && source.Kind != v1alpha1.MoveStatefulSet {
		return errors.New("--ordinals goes with a StatefulSet, as in sts/NAME")
	}
	if !l.needsManager(source) {
		if flag := l.firstGiven("keep-old-for", "progress-deadline", "from-latest-snapshot", "ignore-nodes", "detach", "pause", "resume", "cancel"); flag != "" {
			return fmt.Errorf("--%s needs zonal-manager: add --evict, or name the workload, as in sts/NAME", flag)
		}
		var spec v1alpha1.VolumeMoveSpec
		l.settings.Apply(&spec)
		l.class, l.filesystem = spec.StorageClassName, spec.FSType
		return l.checkOnePVC()
	}
	if flag := l.firstGiven("prepare", "wait", "interactive", "rollback", "discard-writes", "drop-old", "assume-mounted"); flag != "" {
		return fmt.Errorf("--%s is for one PVC, without --evict: kubectl zonal move PVC --%[1]s", flag)
	}
	for _, conflict := range [][]string{{"dry-run", "detach", "pause", "resume", "cancel"}, {"pause", "resume", "cancel"}, {"cancel", "resume", "to-zone", "to-class"}} {
		if other := l.firstGiven(conflict[1:]...); other != "" && l.flags.Changed(conflict[0]) {
			return fmt.Errorf("give only one of --%s and --%s", conflict[0], other)
		}
	}
	return nil
}

func (o options) checkOnePVC() error {
	switch {
	case o.zone == "" && o.class == "" && !o.rollback && !o.dropOld:
		return errors.New("give --to-zone ZONE, --to-class CLASS, --rollback or --drop-old")
	case o.discardWrites && !o.rollback:
		return errors.New("--discard-writes goes with --rollback")
	case o.assumeMounted && !o.dropOld:
		return errors.New("--assume-mounted goes with --drop-old")
	}
	return nil
}

func (l *commandLine) managed(env *plugin.Env, cluster *plugin.Cluster, source v1alpha1.MoveSource) *managed {
	return &managed{
		control: l.control, dryRun: l.dryRun, out: env.Out, namespace: cluster.Namespace, source: source, given: l.flags.Changed,
		client: volumemove.Client{Dynamic: cluster.Dynamic, Discovery: cluster.Kube.Discovery()},
		apply: func(spec *v1alpha1.VolumeMoveSpec) {
			if l.settings.Apply(spec); l.flags.Changed("to-zone") {
				spec.Zone = l.zone
			}
		},
		checkSource: func(ctx context.Context) error { return checkSource(ctx, cluster, source) },
		planner: func(ctx context.Context) (volumemove.Planner, error) {
			engine, err := cluster.Engine(ctx)
			return volumemove.PlanWith(engine), err
		},
	}
}

func (l *commandLine) moveOnePVC(ctx context.Context, env *plugin.Env, cluster *plugin.Cluster, name string) (err error) {
	r := &runner{options: l.options, out: env.Out, namespace: cluster.Namespace, name: name}
	if l.interactive {
		r.confirm = prompter(ctx, env.In, env.Out)
	}
	// In mid-move the PVC may be absent, so that is checked only to explain an error.
	source := v1alpha1.MoveSource{Kind: v1alpha1.MovePVC, Name: name}
	if r.engine, err = cluster.Engine(ctx); apierrors.IsForbidden(err) {
		return errors.Join(fmt.Errorf("%w\n%s", err, r.adviceWithoutRights()), checkSource(ctx, cluster, source))
	} else if err != nil {
		return err
	}
	if err = r.run(ctx); apierrors.IsNotFound(err) && r.move == nil {
		return cmp.Or(checkSource(ctx, cluster, source), err)
	}
	return err
}

func (r *runner) adviceWithoutRights() string {
	const text = "This form of the command is for a cluster's administrator. "
	switch {
	case r.dropOld:
		return text + "The manager deletes the old volumes of a VolumeMove by itself, after --keep-old-for"
	case r.rollback:
		return text + "To undo a VolumeMove that is under way, use --cancel. To move the PVC back with its current data, use --evict --to-zone ZONE"
	}
	flags := "--evict"
	if r.zone != "" {
		flags += " --to-zone " + r.zone
	}
	if r.class != "" {
		flags += " --to-class " + r.class
	}
	return text + "To have the manager move the PVC, and evict its pods, run: " + r.commandLine(flags)
}

func prompter(ctx context.Context, in io.Reader, out io.Writer) func(string) error {
	answers := bufio.NewReader(in)
	return func(question string) error {
		_, _ = fmt.Fprintf(out, "%s? [y/N] ", question)
		// A read cannot be cancelled, and Ctrl-C must still end the command.
		answered := make(chan string, 1)
		go func() {
			answer, _ := answers.ReadString('\n')
			answered <- strings.ToLower(strings.TrimSpace(answer))
		}()
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case answer := <-answered:
			if answer != "y" && answer != "yes" {
				return errors.New("cancelled")
			}
			return nil
		}
	}
}
