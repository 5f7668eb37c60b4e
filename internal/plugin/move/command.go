package move

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/zonal-csi/zonal/internal/plugin"
)

// Command returns `kubectl zonal move`.
func Command(env *plugin.Env) *cobra.Command {
	var (
		o           options
		interactive bool
		timeout     time.Duration
	)
	cmd := &cobra.Command{
		Use:   "move PVC (--to-zone ZONE | --rollback | --drop-old)",
		Short: "Move a PVC's volume to another Availability Zone",
		Long: `Move a PVC's volume to another Availability Zone of its region, using a snapshot.

The PVC keeps its name, labels, annotations and class, and the volume its type, performance,
encryption and tags. The old volume is kept until --drop-old. If the command is interrupted,
run it again to resume, or with --rollback to undo it.`,
		Example: `  # Take a first snapshot while the pod runs
  kubectl zonal move data-db-0 --to-zone us-west-2c --prepare

  # Stop the pod with the commands that this printed, and cut over
  kubectl zonal move data-db-0 --to-zone us-west-2c

  # Delete the old volume, once the workload runs on the new one
  kubectl zonal move data-db-0 --drop-old`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: env.CompletePVCs,
		RunE: func(cmd *cobra.Command, args []string) error {
			o.zone, o.filesystem = strings.ToLower(strings.TrimSpace(o.zone)), strings.ToLower(strings.TrimSpace(o.filesystem))
			o.class = strings.TrimSpace(o.class)
			if err := o.check(); err != nil {
				return err
			}
			cluster, err := env.Connect()
			if err != nil {
				return err
			}
			r := &runner{options: o, out: env.Out, namespace: cluster.Namespace, name: pvcName(args[0])}
			ctx := cmd.Context()
			if timeout > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeoutCause(ctx, timeout, errors.New("--timeout has passed"))
				defer cancel()
			}
			if interactive {
				r.confirm = prompter(ctx, env.In, env.Out)
			}
			if r.engine, err = cluster.Engine(ctx); err != nil {
				return err
			}
			return r.run(ctx)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.zone, "to-zone", "", "The Availability Zone to move the volume to")
	flags.StringVar(&o.class, "to-class", "", "The StorageClass to move the volume to, as to encrypt it")
	flags.StringVar(&o.filesystem, "fs-type", "", "The volume's filesystem (ext3, ext4 or xfs), if its PersistentVolume names none")
	flags.BoolVar(&o.prepare, "prepare", false, "Only take a first snapshot, while the volume may be in use, to shorten the cutover")
	flags.BoolVar(&o.wait, "wait", false, "Take a first snapshot, and then wait for the PVC's pods to be stopped")
	flags.BoolVar(&o.rollback, "rollback", false, "Put the PVC back on its old volume")
	flags.BoolVar(&o.discardWrites, "discard-writes", false, "Roll back even though the new volume may have been written to. That volume is kept.")
	flags.BoolVar(&o.dropOld, "drop-old", false, "Delete the volumes that the PVC's moves have kept, if the new one is healthy and a pod has mounted it")
	flags.BoolVar(&o.assumeMounted, "assume-mounted", false, "With --drop-old, assume that a pod that has since been deleted mounted the new volume. The volume must still be healthy.")
	flags.BoolVar(&o.dryRun, "dry-run", false, "Run the checks and show the steps, but change nothing")
	flags.BoolVarP(&interactive, "interactive", "i", false, "Ask before each step")
	flags.DurationVar(&timeout, "timeout", 0, "Stop after this long. The default is to wait, as a snapshot can take hours.")
	cmd.MarkFlagsMutuallyExclusive("to-zone", "rollback", "drop-old")
	cmd.MarkFlagsMutuallyExclusive("to-class", "rollback", "drop-old")
	cmd.MarkFlagsMutuallyExclusive("prepare", "wait", "rollback", "drop-old")
	return cmd
}

func (o options) check() error {
	switch {
	case o.zone == "" && o.class == "" && !o.rollback && !o.dropOld:
		return errors.New("give --to-zone ZONE, --to-class CLASS, --rollback or --drop-old")
	case !slices.Contains([]string{"", "ext3", "ext4", "xfs"}, o.filesystem):
		return fmt.Errorf("--fs-type is %q, and not ext3, ext4 or xfs", o.filesystem)
	case o.discardWrites && !o.rollback:
		return errors.New("--discard-writes goes with --rollback")
	case o.assumeMounted && !o.dropOld:
		return errors.New("--assume-mounted goes with --drop-old")
	}
	return nil
}

// pvcName also takes what `kubectl get -o name` prints.
func pvcName(arg string) string {
	return strings.TrimPrefix(strings.TrimPrefix(arg, "pvc/"), "persistentvolumeclaim/")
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
