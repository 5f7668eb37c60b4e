package mounter

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/cause"
)

// Unstage unmounts the volume from path, if it is there. The folder is the orchestrator's, and stays.
func (m *Mounter) Unstage(volumeID, path string) error {
	if err := m.unmountVolume(volumeID, path); err != nil {
		return err
	}
	return dropUnusedView(volumeID)
}

// Unpublish unmounts the volume from target, if it is there, and removes what Publish made.
func (m *Mounter) Unpublish(volumeID, target string) error {
	for _, path := range []string{scratchPath(target), target} {
		if err := m.removeMountPoint(volumeID, path); err != nil {
			return err
		}
	}
	return dropUnusedView(volumeID)
}

// unmountVolume takes off every mount of the volume that is stacked at path, and nothing else.
func (m *Mounter) unmountVolume(volumeID, path string) error {
	for {
		_, entry, err := m.volumeAt(volumeID, path)
		if errors.Is(err, ErrNotFound) {
			return nil
		}
		if err == nil {
			err = m.unmount(entry.MountPoint)
		}
		if err != nil {
			return err
		}
	}
}

func (m *Mounter) unmount(path string) error {
	if err := m.mounts.Unmount(path); err != nil {
		return cause.Errorf(ErrUnavailable, "cannot unmount %q: %s; stop what is using it, and retry", path, commandOutput(err))
	}
	return nil
}

// removeMountPoint removes only an empty folder or an empty file. Anything else is somebody's data.
func (m *Mounter) removeMountPoint(volumeID, path string) error {
	_, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) {
		return nil
	}
	if err := m.unmountVolume(volumeID, path); err != nil {
		return err
	}
	info, err := os.Lstat(path)
	if err == nil {
		err = unix.ENOTEMPTY
		if info.IsDir() || (info.Mode().IsRegular() && info.Size() == 0) {
			err = os.Remove(path)
		}
	}
	switch {
	case errors.Is(err, unix.ENOTEMPTY) || errors.Is(err, unix.EBUSY):
		klog.InfoS("Leaving the target path, which holds something that is not this volume", "volume", volumeID, "path", path)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return cause.Errorf(ErrUnavailable, "cannot remove %q: %v", path, err)
	}
	return nil
}
