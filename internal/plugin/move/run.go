// Package move is `kubectl zonal move`.
package move

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	engine "github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// options are what the command line asks for.
type options struct {
	zone, class, filesystem          string
	prepare, wait, dryRun            bool
	rollback, discardWrites, dropOld bool
	assumeMounted                    bool
}

// A runner is one run of the command for one PVC. It polls the steps itself, and so needs no manager.
type runner struct {
	options
	engine *engine.Engine
	// confirm, if set, is asked before each step.
	confirm         func(question string) error
	out             io.Writer
	namespace, name string

	move *engine.Move
	// warned counts the move's warnings that have been printed.
	warned int
}

func (r *runner) run(ctx context.Context) error {
	switch {
	case r.dropOld:
		return r.drop(ctx)
	case r.rollback:
		return r.rollBack(ctx)
	}
	if err := r.begin(ctx); err != nil || r.move == nil {
		return err
	}
	return r.withAdvice(r.forward(ctx))
}

// begin resumes or plans the move. It leaves none for a PVC that is already where it should be.
func (r *runner) begin(ctx context.Context) (err error) {
	request := engine.Request{Namespace: r.namespace, PVCs: []string{r.name}, Zone: r.zone, Class: r.class, Filesystem: r.filesystem}
	if r.move, err = r.engine.Resume(ctx, r.namespace, r.name); err != nil {
		return err
	}
	if r.move != nil {
		return r.resume(ctx, request)
	}
	if r.move, err = r.engine.Plan(ctx, request); err != nil {
		return err
	}
	if r.move == nil {
		r.printf("PVC %s is already in %s.", r.name, r.destination())
		return nil
	}
	r.printf("Moving %s.", r.move.Summary()[0])
	r.printWarnings()
	// Fail before anything is changed if a pod would make the fence fail.
	switch err := r.move.CheckUnused(ctx); {
	case !errors.Is(err, engine.ErrInUse):
		return err
	case r.prepare || r.wait:
	case r.dryRun:
		r.printf("Warning: %v", err)
	default:
		return fmt.Errorf("%w\nTo shorten the downtime, take a first snapshot before that, with --prepare. With the manager, --evict does it all", err)
	}
	return nil
}

func (r *runner) resume(ctx context.Context, request engine.Request) error {
	if err := r.move.CheckResumable(); err != nil {
		return err
	}
	r.move.DryRun = r.dryRun
	record := r.move.Records()[0]
	if owner := r.activeOwner(ctx); owner != "" {
		return fmt.Errorf("VolumeMove %s is moving PVC %s. Follow it, or add --to-zone or --cancel, with: %s\n"+
			"If no manager is running, delete the VolumeMove with --wait=false, and run this command again", owner, r.name, r.ownerCommandLine(owner))
	}
	if err := r.move.Retarget(ctx, request); errors.Is(err, engine.ErrRestart) {
		return fmt.Errorf("a move to %s is under way: finish it with `%s`, or undo it with --rollback", record.To, r.commandLine(record.Destination()))
	} else if err != nil {
		return err
	}
	r.printf("Resuming the move of PVC %s from %s to %s.", r.name, record.From, record.To)
	r.printGroup()
	return nil
}

// activeOwner names the VolumeMove that the manager is running this move for, if there is one that can be read.
func (r *runner) activeOwner(ctx context.Context) string {
	owner := r.move.Records()[0].Owner
	if owner == nil {
		return ""
	}
	found, err := r.engine.Dynamic.Resource(v1alpha1.GroupVersion().WithResource("volumemoves")).Namespace(r.namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	if err != nil || found.GetUID() != owner.UID || found.GetDeletionTimestamp() != nil || len(found.GetFinalizers()) == 0 {
		return ""
	}
	return owner.Name
}

func (r *runner) ownerCommandLine(owner string) string {
	return fmt.Sprintf("kubectl zonal move volumemove/%s -n %s", owner, r.namespace)
}

func (r *runner) destination() string {
	switch {
	case r.class == "":
		return r.zone
	case r.zone == "":
		return "the StorageClass " + r.class
	}
	return r.zone + " and the StorageClass " + r.class
}

func (r *runner) printGroup() {
	for _, record := range r.move.Records() {
		if record.Claim.Name != r.name {
			r.printf("PVC %s goes with it.", record.Claim.Name)
		}
	}
}

func (r *runner) forward(ctx context.Context) error {
	m := r.move
	record := m.Records()[slices.IndexFunc(m.Records(), func(record *engine.Record) bool { return record.Claim.Name == r.name })]
	if m.Prepare = r.prepare || r.wait && !m.Stopping(); r.prepare {
		return r.prepareOnly(ctx, record)
	}
	if err := r.runSteps(ctx, m.Steps()); err != nil || r.dryRun {
		return err
	}
	r.printf("PVC %s is in %s. The old volume is kept as PersistentVolume %s.", r.name, record.To, record.Volume)
	r.printf("Once the workload runs, delete it with: %s", r.commandLine("--drop-old"))
	return nil
}

func (r *runner) prepareOnly(ctx context.Context, record *engine.Record) error {
	if r.move.Stopping() {
		return fmt.Errorf("the cutover has begun: finish it with `%s`", r.commandLine(record.Destination()))
	}
	if err := r.runSteps(ctx, r.move.Steps()[:2]); err != nil || r.dryRun {
		return err
	}
	if err := r.move.CheckUnused(ctx); errors.Is(err, engine.ErrInUse) {
		r.printf("For now, %v", err)
	} else if err != nil {
		return err
	}
	r.printf("To cut over, run: %s", r.commandLine(record.Destination()))
	return nil
}

// withAdvice adds to an error where the data is, and how to continue.
func (r *runner) withAdvice(err error) error {
	if err == nil || !r.move.Reached(engine.Protected) || !r.move.UnderWay() {
		return err
	}
	return fmt.Errorf("%w\nThe data is kept in PersistentVolume %s. Run the command again to resume, or with --rollback in place of --to-zone", err, r.move.Records()[0].Volume)
}

// rollBack undoes the move that is under way, or else the one that gave the PVC its volume.
func (r *runner) rollBack(ctx context.Context) (err error) {
	if r.move, err = r.engine.Undoable(ctx, r.namespace, r.name); err != nil {
		return err
	}
	if r.move == nil {
		r.printf("PVC %s has no move to roll back.", r.name)
		return nil
	}
	r.move.DiscardWrites, r.move.DryRun = r.discardWrites, r.dryRun
	if err := r.await(ctx, r.move.CheckRollback); err != nil {
		return err
	}
	from := r.move.Records()[0].From
	r.printf("Rolling PVC %s back to %s.", r.name, from)
	r.printGroup()
	owner := r.activeOwner(ctx)
	err = r.runSteps(ctx, r.move.RollbackSteps())
	if errors.Is(err, engine.ErrConcurrent) && owner != "" {
		return fmt.Errorf("the manager is working on this PVC too, and finishes a rollback that has been recorded. Follow it, or add --cancel, with: %s", r.ownerCommandLine(owner))
	}
	if err != nil || r.dryRun {
		return err
	}
	r.printf("PVC %s is on its old volume, in %s.", r.name, from)
	return nil
}

func (r *runner) drop(ctx context.Context) error {
	steps, unproven := r.engine.DropSteps(ctx, r.namespace, r.name, r.assumeMounted)
	if len(steps) == 0 {
		if unproven == nil {
			r.printf("PVC %s has no old volume.", r.name)
		}
		return unproven
	}
	return errors.Join(r.runSteps(ctx, steps), unproven)
}

func (r *runner) runSteps(ctx context.Context, steps []engine.Step) error {
	for i, step := range steps {
		if step.Done {
			continue
		}
		line := fmt.Sprintf("[%d/%d] %s", i+1, len(steps), step.Title)
		if r.confirm == nil || r.dryRun {
			r.printf("%s", line)
		} else if err := r.confirm(line); err != nil {
			return err
		}
		if r.dryRun {
			continue
		}
		if err := r.await(ctx, step.Run); err != nil {
			return err
		}
	}
	if r.dryRun {
		r.printf("This was a dry run: nothing was changed.")
	}
	return nil
}

// await polls a step until it is done, and prints each new thing that it waits for.
func (r *runner) await(ctx context.Context, step func(context.Context) error) error {
	var last, shown string
	for began := time.Now(); ; {
		err := step(ctx)
		r.printWarnings()
		var reason string
		switch waiting := engine.AsWaiting(err); {
		case waiting != nil && waiting.Percent != nil:
			reason = fmt.Sprintf("%s (%d%%)", waiting.For, *waiting.Percent)
		case waiting != nil:
			reason = waiting.For
		case r.wait && errors.Is(err, engine.ErrInUse):
			reason = "you: " + err.Error()
		default:
			return err
		}
		// A wait that ends by the next poll is not printed.
		if reason == last && reason != shown {
			r.printf("      waiting for %s", reason)
			shown = reason
		}
		last = reason
		select {
		case <-ctx.Done():
			return fmt.Errorf("stopped while waiting for %s: %w", reason, context.Cause(ctx))
		case <-time.After(engine.PollInterval(time.Since(began))):
		}
	}
}

func (r *runner) printWarnings() {
	if r.move == nil {
		return
	}
	for _, warning := range r.move.Warnings()[r.warned:] {
		r.printf("Warning: %s.", warning)
		r.warned++
	}
}

func (r *runner) printf(format string, args ...any) { _, _ = fmt.Fprintf(r.out, format+"\n", args...) }

// commandLine spells out the command for this PVC.
func (r *runner) commandLine(flags string) string {
	return fmt.Sprintf("kubectl zonal move %s -n %s %s", r.name, r.namespace, flags)
}
