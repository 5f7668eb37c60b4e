package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

// cgroup is the cluster's group in one hierarchy. Each node has a group below it.
type cgroup struct {
	// Controllers is as in /proc/self/cgroup: empty for version 2.
	Controllers string
	Dir         string
}

func (c cgroup) mountPoint() string {
	return filepath.Join(cgroupRoot, strings.TrimPrefix(c.Controllers, "name="))
}

// planCgroups places the groups below the caller's, so that its limits hold for the cluster too.
// Version 2 gives no controllers to the children of a group that has processes, so there it is a sibling.
func planCgroups(id string) ([]cgroup, error) {
	text, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	var separate, unified []cgroup
	for line := range strings.Lines(string(text)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		group := cgroup{Controllers: fields[1]}
		if group.Controllers == "" {
			group.Dir = filepath.Join(cgroupRoot, filepath.Dir(fields[2]), id)
			unified = append(unified, group)
		} else if _, err := os.Stat(group.mountPoint()); err == nil {
			group.Dir = filepath.Join(group.mountPoint(), fields[2], id)
			separate = append(separate, group)
		}
	}
	if _, err := os.Stat(filepath.Join(cgroupRoot, "cgroup.controllers")); err == nil {
		return unified, nil
	}
	return separate, nil
}

// joinCgroups moves this process into a node's groups, and makes them the roots of what it sees.
func joinCgroups(groups []cgroup, name string) error {
	for _, group := range groups {
		dir := filepath.Join(group.Dir, name)
		if err := errors.Join(group.make(group.Dir), group.make(dir), join(dir)); err != nil {
			return fmt.Errorf("making cgroup %s: %w", dir, err)
		}
	}
	return unix.Unshare(unix.CLONE_NEWCGROUP)
}

func join(dir string) error {
	return os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte("0"), 0o600)
}

// make creates a group that is as able as its parent.
func (c cgroup) make(dir string) error {
	if err := os.Mkdir(dir, 0o750); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if c.Controllers == "" && dir != c.Dir {
		return passControllersDown(c.Dir)
	}
	if slices.Contains(strings.Split(c.Controllers, ","), "cpuset") {
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
			inherited, err := os.ReadFile(filepath.Join(filepath.Dir(dir), file))
			if err == nil {
				err = os.WriteFile(filepath.Join(dir, file), inherited, 0o600)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func passControllersDown(dir string) error {
	names, err := os.ReadFile(filepath.Join(dir, "cgroup.controllers"))
	for name := range strings.FieldsSeq(string(names)) {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, "cgroup.subtree_control"), []byte("+"+name), 0o600))
	}
	return err
}

func mountCgroups(groups []cgroup) error {
	if len(groups) == 1 && groups[0].Controllers == "" {
		leaf := filepath.Join(cgroupRoot, "init") // The root must be empty before kubelet can divide it.
		return inOrder(
			func() error { return mountAll(fresh("cgroup2", cgroupRoot)) },
			func() error { return os.Mkdir(leaf, 0o750) },
			func() error { return join(leaf) },
			func() error { return passControllersDown(cgroupRoot) },
		)
	}
	err := mountAll(fresh("tmpfs", cgroupRoot))
	for _, group := range groups {
		hierarchy := mount{source: "cgroup", target: group.mountPoint(), filesystem: "cgroup", options: group.Controllers}
		if strings.HasPrefix(group.Controllers, "name=") {
			hierarchy.options = "none," + group.Controllers
		}
		err = errors.Join(err, os.Mkdir(hierarchy.target, 0o750), mountAll(hierarchy))
	}
	return err
}

// removeCgroups removes a node's groups or, given no name, the cluster's.
func removeCgroups(ctx context.Context, groups []cgroup, name string) error {
	return await(ctx, "the cgroups to empty", func() (err error) {
		for _, group := range groups {
			err = errors.Join(err, removeCgroup(filepath.Join(group.Dir, name)))
		}
		return err
	})
}

func removeCgroup(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, removeCgroup(filepath.Join(dir, entry.Name())))
		}
	}
	return errors.Join(err, os.Remove(dir))
}
