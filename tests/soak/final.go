package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/inventory/inventorygrpc"
	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

const (
	retentionParameter = "finalSnapshotRetention"
	retentionTag       = "ebs.csi.aws.com/retention"
	// finalRetention is far longer than any jump of the clocks.
	finalRetention = 24 * time.Hour
)

func (l *lifecycle) isProtected() bool { return l.pvc.Parameters[retentionParameter] != "" }

func isFinalSnapshot(s sim.Snapshot) bool { return s.Tag(retentionTag) != "" && s.CopyOf == "" }

// finalSnapshots returns a volume's complete ones. Two controllers that delete it at once can each take one.
func (b *backend) finalSnapshots(volume string) []sim.Snapshot {
	return b.snapshots(func(s sim.Snapshot) bool { return s.VolumeID == volume && isFinalSnapshot(s) && s.State == "completed" })
}

// watchDeletion returns the check for a successful DeleteVolume. A snapshot can complete after its volume
// has gone, so the volume is also looked at whenever a controller asks EC2 to delete it.
func (l *lifecycle) watchDeletion() (check func() error, stop func()) {
	v := l.actual(&l.pvc)
	if !l.isProtected() || !exists(v) {
		return func() error { return nil }, func() {}
	}
	var early atomic.Bool
	l.aws.onDelete.Store(v.ID, func() { early.CompareAndSwap(false, len(l.backend.finalSnapshots(v.ID)) == 0) })
	return func() error {
		return cmp.Or(
			protected.unless(!early.Load(), "EC2 was asked to delete %s before it had a complete final snapshot", v.ID),
			protected.unless(len(l.backend.finalSnapshots(v.ID)) > 0, "%s is deleted, and has no complete final snapshot", v.ID),
		)
	}, func() { l.aws.onDelete.Delete(v.ID) }
}

// deleteWhileInUse must be refused. If it took a final snapshot, the writes that follow would be missing from it.
func (d *dataVolume) deleteWhileInUse(ctx context.Context) error {
	pause(ctx, time.Until(d.attached.Add(consistencyWindow)))
	op := d.controllerOperation("delete while in use", testbed.Client.Delete, func(*testbed.PVC) error { return protected.broken("it was deleted while in use") })
	d.counters.add(faults, "protected volume deleted while in use")
	return d.callOne(ctx, op, pick(d.rng, op.replicas...).current.Load(), time.Minute, true).judge(op, true)
}

// deleteAndRestore deletes a protected volume, and reads its last data from the final snapshot.
func (d *dataVolume) deleteAndRestore(ctx context.Context) error {
	if err := d.delete(ctx); err != nil {
		return err
	}
	final := pick(d.rng, d.backend.finalSnapshots(d.backend.cloudID(d.pvc.ID))...)
	return d.restore(d.backend, d.backend.handlePrefix+final.ID, func(restored *lifecycle) error {
		return (&dataVolume{lifecycle: restored, written: slices.Clone(d.written)}).liveBriefly(ctx, "final snapshots read back")
	})
}

// pruneFinalSnapshots ends a round. It checks that a prune keeps them, then sets the clocks past their retention and prunes again.
func (c *campaign) pruneFinalSnapshots(ctx context.Context) error {
	controller, err := inventorygrpc.Dial(c.fleet.controllers[0].current.Load().Socket)
	if err != nil {
		return err
	}
	defer controller.Close()
	prune := func() error {
		_, err := controller.Inventory(ctx, inventory.Request{Recovery: &inventory.RecoveryRequest{Prune: &inventory.Prune{}}})
		return err
	}
	count := func(states ...string) (n int) {
		for _, b := range c.aws.sources() {
			n += len(b.snapshots(func(s sim.Snapshot) bool { return isFinalSnapshot(s) && slices.Contains(states, s.State) }))
		}
		return n
	}
	for count("pending") > 0 && pause(ctx, 50*time.Millisecond) {
		continue
	}
	before := count("completed")
	if err := errors.Join(prune(), protected.unless(count("completed") == before, "a prune deleted final snapshots that had not expired")); err != nil {
		return err
	}
	for _, b := range c.aws.sources() {
		b.cloud().SetClockSkew(2 * finalRetention)
		defer b.cloud().SetClockSkew(0)
	}
	// What is left after that, checkEmpty reports.
	for deadline := time.Now().Add(operationTimeout); count("completed", "error") > 0 && time.Now().Before(deadline); pause(ctx, consistencyWindow/2) {
		if err := prune(); err != nil {
			return err
		}
	}
	return nil
}
