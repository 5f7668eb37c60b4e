package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

// A dataVolume is the lifecycle of a volume that holds real data, and moves from node to node.
type dataVolume struct {
	*lifecycle
	written []chunk
	node    *replica
}

func (l *lifecycle) withData(ctx context.Context) error {
	l.backend, l.pvc.Dir = l.aws.loopBacked, l.path("mounts")
	l.pvc.Capability = pick(l.rng, testbed.Mount("ext4"), testbed.Mount("ext4"), testbed.Mount("xfs"), testbed.Mount("xfs"), testbed.Block())
	l.pvc.Bytes = int64(1+l.rng.below(1<<l.rng.below(8))) * testbed.GiB
	l.chooseStorageClass(4)
	return (&dataVolume{lifecycle: l}).live(ctx)
}

func (d *dataVolume) isBlock() bool { return d.pvc.Capability.GetBlock() != nil }

func (d *dataVolume) live(ctx context.Context) error {
	d.pvc.Zones = d.backend.zones()[:2]
	if err := d.create(ctx, false); err != nil {
		return err
	}
	if v := d.actual(&d.pvc); v.Encrypted && v.SizeGiB <= d.aws.config().NoiseUpToGiB && d.pvc.Source == nil {
		d.counters.add(faults, "new disk that reads as noise")
	}
	for visit := range 2 + d.rng.below(2) {
		if err := d.onNode(ctx, func() error { return d.use(ctx, visit < 2 && d.rng.oneIn(2)) }); err != nil {
			return err
		}
	}
	var err error
	switch {
	case d.pvc.Source != nil:
	case d.isProtected():
		return d.deleteAndRestore(ctx)
	case d.rng.oneIn(3):
		err = d.withRestore(ctx, func(restored *lifecycle) error {
			next := &dataVolume{lifecycle: restored, written: slices.Clone(d.written)}
			if restored.backend != d.backend {
				return next.liveBriefly(ctx, "copies read back")
			}
			return next.live(ctx)
		})
	case !d.isBlock():
		err = d.damage(ctx)
	}
	if err != nil {
		return err
	}
	return d.delete(ctx)
}

// liveBriefly restores the volume, uses it on one node, and counts that as a check of data.
func (d *dataVolume) liveBriefly(ctx context.Context, counter string) error {
	d.pvc.Zones = d.backend.zones()[:1]
	if err := d.create(ctx, false); err != nil {
		return err
	}
	if err := d.onNode(ctx, func() error { return d.use(ctx, false) }); err != nil {
		return err
	}
	d.counters.add(diskChecks, counter)
	return d.delete(ctx)
}

func (d *dataVolume) onNode(ctx context.Context, work func() error) error {
	d.node = pick(d.rng, slices.DeleteFunc(slices.Clone(d.fleet.nodes), func(p *replica) bool { return p.instance.Zone != d.zone() })...)
	never := func() bool { return false }
	if err := d.attach(ctx, d.node.instance.ID, never, never); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	return d.detach(ctx, d.node.instance.ID)
}

func (d *dataVolume) nodeOperation(name string, call func(testbed.Client, context.Context, *testbed.PVC) error, verify func(*testbed.PVC) error) operation {
	op := d.controllerOperation(name, call, verify)
	op.category, op.replicas = nodeOperations, []*replica{d.node}
	return op
}

func (d *dataVolume) image() string { return sim.ImagePath(d.path("sim"), d.actual(&d.pvc).ID) }

// use makes the node calls for one pod, and reads and writes the volume as the pod would.
func (d *dataVolume) use(ctx context.Context, expands bool) error {
	if err := os.MkdirAll(filepath.Dir(d.pvc.Staging()), 0o750); err != nil {
		return err
	}
	steps := []func(context.Context) error{d.stage, d.publish, d.readBack, d.write}
	if d.isProtected() && d.rng.oneIn(2) {
		steps = append(steps, d.deleteWhileInUse, d.write)
	}
	if expands {
		steps = append(steps, d.expand, d.expandOnNode, d.write)
	}
	if !d.isBlock() && d.rng.oneIn(3) {
		steps = append(steps, d.freeze)
		if d.rng.oneIn(2) { // The next pod starts on the same node.
			steps = append(steps, d.unpublish, d.publish, d.freeze)
		}
	}
	for _, step := range append(steps, d.unpublish, d.unstage) {
		if err := step(ctx); err != nil {
			d.thaw()
			return err
		}
	}
	return nil
}

func (d *dataVolume) stage(ctx context.Context) error {
	return d.perform(ctx, d.nodeOperation("stage", testbed.Client.Stage, func(pvc *testbed.PVC) error {
		if d.isBlock() {
			return nil // The publish shows whether the device is there.
		}
		return cmp.Or(checkBackedBy(pvc.Staging(), d.image()), checkSize(pvc.Staging(), pvc.Bytes))
	}))
}

func (d *dataVolume) publish(ctx context.Context) error {
	return d.perform(ctx, d.nodeOperation("publish", testbed.Client.Publish, func(pvc *testbed.PVC) error { return checkBackedBy(pvc.Target(), d.image()) }))
}

// expandOnNode may fail on a kernel that cannot resize a mounted ext4. The next NodeStageVolume must then expand it.
func (d *dataVolume) expandOnNode(ctx context.Context) error {
	op := d.nodeOperation("expand", testbed.Client.ExpandOnNode, func(pvc *testbed.PVC) error { return checkSize(pvc.Target(), pvc.Bytes) })
	op.givesUp = func(failure error, _ bool) bool {
		return status.Code(failure) == codes.FailedPrecondition && d.pvc.Capability.GetMount().GetFsType() == "ext4"
	}
	return unlessGivenUp(d.perform(ctx, op))
}

func (d *dataVolume) unpublish(ctx context.Context) error {
	return d.perform(ctx, d.nodeOperation("unpublish", testbed.Client.Unpublish, func(pvc *testbed.PVC) error {
		_, err := os.Lstat(pvc.Target())
		return trueSuccess.unless(errors.Is(err, fs.ErrNotExist), "unpublished, and the target gives %v", err)
	}))
}

func (d *dataVolume) unstage(ctx context.Context) (err error) {
	var entry string
	if checkBackedBy(d.pvc.Staging(), d.image()) == nil {
		if entry, err = d.sysfsEntry(); err != nil {
			return err
		}
	}
	return d.perform(ctx, d.nodeOperation("unstage", testbed.Client.Unstage, func(pvc *testbed.PVC) error {
		_, err := os.Stat(entry)
		return cmp.Or(
			trueSuccess.unless(checkUnmounted(filepath.Dir(pvc.Staging())) == nil, "unstaged, and it is still mounted"),
			trueSuccess.unless(errors.Is(err, fs.ErrNotExist), "unstaged, and the kernel still has %s", entry),
		)
	}))
}

// damage wipes the filesystem's first 4 KiB to 16 MiB, so that blkid finds nothing. NodeStageVolume must fail, and write nothing.
func (d *dataVolume) damage(ctx context.Context) error {
	length := (4 << 10) << d.rng.below(13)
	if err := wipeStart(d.image(), length); err != nil {
		return err
	}
	d.note("its first %d bytes are wiped", length)
	return d.onNode(ctx, func() error {
		before := time.Unix(1<<30, 0) // Any write changes the image's modification time.
		if err := os.Chtimes(d.image(), before, before); err != nil {
			return err
		}
		op := d.nodeOperation("stage", testbed.Client.Stage, func(*testbed.PVC) error { return dataKept.broken("a damaged filesystem was staged") })
		op.givesUp = func(failure error, _ bool) bool { return status.Code(failure) == codes.FailedPrecondition }
		if err := unlessGivenUp(d.perform(ctx, op)); err != nil {
			return err
		}
		after, err := os.Stat(d.image())
		if err != nil {
			return err
		}
		if d.actual(&d.pvc).Modification != nil {
			d.counters.add(diskChecks, "expanded and damaged disks left alone")
		} else {
			d.counters.add(diskChecks, "other damaged disks left alone")
		}
		return cmp.Or(dataKept.unless(after.ModTime().Equal(before), "a damaged filesystem was written to"), d.unstage(ctx))
	})
}
