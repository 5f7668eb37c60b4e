package mounter

import (
	"context"
	"errors"
	"path/filepath"
	"regexp"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/loopdev"
)

// A read-only bind mount does not stop writes to a device, and the device's own read-only flag
// would stop everybody's. So a read-only publish binds a view: a read-only loop device over the disk.

var diskName = regexp.MustCompile(`^((nvme\d+n\d+|loop\d+)(p\d+)?|(xvd|sd|vd)[a-z]+\d*)( \(deleted\))?$`)

func (m *Mounter) publishBlock(ctx context.Context, v Volume, target string, access Access) error {
	dev, err := m.attach(ctx, v)
	if err != nil {
		return err
	}
	if err := dropUnusedView(v.name()); err != nil {
		return err
	}
	view, err := refreshView(v.name())
	if err != nil {
		return err
	}
	mounts, err := readTable()
	if err != nil {
		return err
	}
	if view != (device{}) && !m.views(view, dev) {
		return cause.Errorf(ErrConflict, "another disk or partition of volume %s is published read-only on this node: unpublish that first", v.name())
	}
	source, published := dev, mounts.of(dev)
	if view != (device{}) {
		published = append(published, mounts.of(view)...)
	}
	if access.readOnly() {
		source = view
	}
	if existing := mounts.at(target); existing != nil {
		if node, isNode := existing.node(); isNode && node.number == source.number {
			return nil
		}
		if err := m.clearTarget(*existing, v); err != nil {
			return err
		}
	}
	if err := m.checkNewTarget(mounts, v, target, access, published); err != nil {
		return err
	}

	if !access.readOnly() {
		err = forgetFormatting(dev, v.ID)
	} else if source == (device{}) {
		source, err = makeView(dev, v.name())
	}
	if err == nil {
		err = m.bind(v.ID, source.path, target, makeFile)
	}
	if err != nil {
		return errors.Join(err, dropUnusedView(v.name()))
	}
	return nil
}

// forgetFormatting withdraws the leave to format from a volume that is about to get raw data.
func forgetFormatting(dev device, volumeID string) error {
	d, err := openDisk(dev)
	if err != nil {
		return err
	}
	defer d.Close()
	return clearIntent(d, volumeID)
}

// views reports whether a view lies over dev. If it cannot be told, the view's label is trusted.
func (m *Mounter) views(view, dev device) bool {
	viewed, err := deviceAt(readAttribute(m.sysPath(view.number), "loop/backing_file"))
	return err != nil || viewed.number == dev.number
}

func viewLabel(volumeID string) string { return "zonal-read-only:" + volumeID }

func viewError(volumeID string, err error) error {
	return cause.Errorf(ErrUnavailable, "the read-only loop device of volume %s: %v", volumeID, err)
}

func makeView(dev device, volumeID string) (device, error) {
	loop, err := loopdev.Attach(dev.path, loopdev.Options{Label: viewLabel(volumeID), ReadOnly: true, DirectIO: true})
	if err != nil {
		return device{}, viewError(volumeID, err)
	}
	defer loop.Close()
	return deviceAt(loop.Path())
}

// withView runs use on the volume's view, if it has one. use must close or detach the loop device.
func withView(volumeID string, use func(*loopdev.Device, device) error) error {
	loop, err := loopdev.Find(viewLabel(volumeID), func(path string) bool { return diskName.MatchString(filepath.Base(path)) })
	if loop != nil {
		var view device
		if view, err = deviceAt(loop.Path()); err == nil {
			err = use(loop, view)
		} else {
			_ = loop.Close()
		}
	}
	if err != nil {
		return viewError(volumeID, err)
	}
	return nil
}

// refreshView brings the volume's view up to the disk's size and returns it, or the zero device.
func refreshView(volumeID string) (view device, err error) {
	err = withView(volumeID, func(loop *loopdev.Device, found device) error {
		view = found
		return errors.Join(loop.Grow(), loop.Close())
	})
	return view, err
}

// dropUnusedView removes a view that is published nowhere, since it would keep the disk open.
func dropUnusedView(volumeID string) error {
	return withView(volumeID, func(loop *loopdev.Device, view device) error {
		if mounts, err := readTable(); err != nil || len(mounts.of(view)) > 0 {
			return errors.Join(err, loop.Close())
		}
		return loop.Detach()
	})
}
