package main

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

// controllerOnly is the lifecycle of a volume with no data, which no node stages. Sometimes its name is reused.
func (l *lifecycle) controllerOnly(ctx context.Context) error {
	l.backend = pick(l.rng, l.aws.primary, l.aws.partner)
	l.chooseStorageClass(8)
	if err := l.runControllerOnly(ctx); err != nil || l.pvc.ID == "" || !l.rng.oneIn(10) {
		return err
	}
	pause(ctx, consistencyWindow)
	l.pvc = *testbed.NewPVC(l.pvc.Name)
	return l.runControllerOnly(ctx)
}

func (l *lifecycle) runControllerOnly(ctx context.Context) error {
	zones := l.backend.zones()
	first := l.rng.below(len(zones))
	l.pvc.Zones = zones[first : first+1+l.rng.below(len(zones)-first)]
	if err := l.create(ctx, true); err != nil {
		return unlessGivenUp(err)
	}
	plan := []func(context.Context) error{l.visit, l.visit, l.visit, l.expand, l.expand}
	if l.pvc.Source == nil && l.rng.oneIn(3) {
		plan = append(plan, func(ctx context.Context) error {
			return l.withRestore(ctx, func(restored *lifecycle) error { return restored.runControllerOnly(ctx) })
		})
	}
	for range l.rng.below(len(plan)) {
		i := l.rng.below(len(plan))
		if err := plan[i](ctx); err != nil {
			return err
		}
		plan = append(plan[:i], plan[i+1:]...)
	}
	if l.faultsOn.Load() && l.rng.oneIn(20) {
		if err := l.visitWhileRemoved(ctx); err != nil {
			return err
		}
	}
	return l.delete(ctx)
}

// visit attaches and detaches on one node, up to three times, as for a pod that restarts.
func (l *lifecycle) visit(ctx context.Context) error {
	return l.visitUnless(ctx, func() bool { return false })
}

func (l *lifecycle) visitUnless(ctx context.Context, removed func() bool) error {
	instance := pick(l.rng, l.backend.instancesIn(l.zone())...).ID
	doomed := func() bool { return removed() || !l.backend.has(instance) }
	podIsDeleted := func() bool { return l.faultsOn.Load() && l.rng.oneIn(5) }
	for range 1 + l.rng.below(3) {
		if err := unlessGivenUp(l.attach(ctx, instance, doomed, podIsDeleted)); err != nil {
			return err
		}
		if err := l.detach(ctx, instance); err != nil {
			return err
		}
	}
	return nil
}

func (l *lifecycle) visitWhileRemoved(ctx context.Context) error {
	var begun atomic.Bool
	id, delay, removal := l.actual(&l.pvc).ID, l.rng.upTo(2*consistencyWindow), make(chan error, 1)
	go func() {
		pause(ctx, delay)
		begun.Store(true)
		l.note("somebody else removes it")
		removal <- l.aws.removeVolume(ctx, l.backend, id)
	}()
	return errors.Join(l.visitUnless(ctx, begun.Load), <-removal)
}

func unlessGivenUp(err error) error {
	if errors.Is(err, errGivenUp) {
		return nil
	}
	return err
}
