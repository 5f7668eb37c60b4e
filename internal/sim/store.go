package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// formatVersion numbers the layout of the state folder. A change needs a migration, and a folder
// under testdata to prove it.
const formatVersion = 1

// store keeps cloud.json, and a JSON file for each volume. Without a folder it keeps nothing.
type store struct {
	dir  string
	lock *os.File
}

type cloudFile struct {
	Version   int        `json:"version"`
	Instances []Instance `json:"instances"`
}

func openStore(dir string) (*store, error) {
	if dir == "" {
		return &store{}, nil
	}
	if err := os.MkdirAll(filepath.Join(dir, "volumes"), 0o700); err != nil {
		return nil, fmt.Errorf("state folder: %w", err)
	}
	// The kernel names a loop device's file by its real path.
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("state folder: %w", err)
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, fmt.Errorf("state folder: %w", err)
	}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = lock.Close()
		return nil, fmt.Errorf("another simulator is using %s: %w", dir, err)
	}
	return &store{dir: dir, lock: lock}, nil
}

func (s *store) close() error {
	if s.lock == nil {
		return nil
	}
	return s.lock.Close()
}

func (s *store) load() ([]Instance, []*Volume, error) {
	if s.dir == "" {
		return nil, nil, nil
	}
	var cloud cloudFile
	switch err := readJSON(filepath.Join(s.dir, "cloud.json"), &cloud); {
	case errors.Is(err, fs.ErrNotExist):
		if err := s.saveInstances(nil); err != nil {
			return nil, nil, err
		}
	case err != nil:
		return nil, nil, err
	case cloud.Version != formatVersion:
		return nil, nil, fmt.Errorf("%s holds state of format %d, and this zonal-sim reads format %d", s.dir, cloud.Version, formatVersion)
	}

	entries, err := os.ReadDir(filepath.Join(s.dir, "volumes"))
	if err != nil {
		return nil, nil, err
	}
	var volumes []*Volume
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		v, path := &Volume{}, filepath.Join(s.dir, "volumes", entry.Name())
		if err := readJSON(path, v); err != nil {
			return nil, nil, err
		}
		if path != s.volumePath(v.ID) {
			return nil, nil, fmt.Errorf("%s describes volume %q, not the one that it is named for", path, v.ID)
		}
		volumes = append(volumes, v)
	}
	return cloud.Instances, volumes, nil
}

func (s *store) volumePath(id string) string { return filepath.Join(s.dir, "volumes", id+".json") }

func (s *store) saveInstances(instances []Instance) error {
	if s.dir == "" {
		return nil
	}
	return writeJSON(filepath.Join(s.dir, "cloud.json"), cloudFile{Version: formatVersion, Instances: instances})
}

func (s *store) saveVolume(v *Volume) error {
	if s.dir == "" {
		return nil
	}
	return writeJSON(s.volumePath(v.ID), v)
}

func (s *store) removeVolume(id string) error {
	if s.dir == "" {
		return nil
	}
	return os.Remove(s.volumePath(id))
}

func readJSON[T any](path string, into *T) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

// writeJSON replaces the file in one step, so that a killed simulator leaves the old or the new.
func writeJSON[T any](path string, value T) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", append(data, '\n'), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
