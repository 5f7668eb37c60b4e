package main

import (
	"fmt"

	"golang.org/x/sys/unix"
)

type mount struct {
	source, target, filesystem, options string
	flags                               uintptr
}

func fresh(filesystem, target string) mount {
	return mount{source: filesystem, target: target, filesystem: filesystem}
}

func bound(source, target string) mount {
	return mount{source: source, target: target, flags: unix.MS_BIND}
}

func readOnly(target string) mount {
	return mount{target: target, flags: unix.MS_REMOUNT | unix.MS_BIND | unix.MS_RDONLY}
}

func mountAll(mounts ...mount) error {
	for _, m := range mounts {
		if err := unix.Mount(m.source, m.target, m.filesystem, m.flags, m.options); err != nil {
			return fmt.Errorf("mounting %q at %s: %w", m.source, m.target, err)
		}
	}
	return nil
}
