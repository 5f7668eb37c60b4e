package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// formatVersion numbers the layout of the state folder. A change other than an optional addition
// needs a migration, and a folder under testdata to prove it.
const formatVersion = 1

const volumeFolder, snapshotFolder = "volumes", "snapshots"

// store keeps cloud.json, and a JSON file for each volume and snapshot. Without a folder it keeps nothing.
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
	for _, folder := range []string{volumeFolder, snapshotFolder} {
		if err := os.MkdirAll(filepath.Join(dir, folder), 0o700); err != nil {
			return nil, fmt.Errorf("state folder: %w", err)
		}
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

func (s *store) loadInstances() ([]Instance, error) {
	if s.dir == "" {
		return nil, nil
	}
	var cloud cloudFile
	switch err := readJSON(filepath.Join(s.dir, "cloud.json"), &cloud); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, s.saveInstances(nil)
	case err != nil:
		return nil, err
	case cloud.Version != formatVersion:
		return nil, fmt.Errorf("%s holds state of format %d, and this zonal-sim reads format %d", s.dir, cloud.Version, formatVersion)
	}
	return cloud.Instances, nil
}

func loadRecords[T any](s *store, folder string, idOf func(*T) string) ([]*T, error) {
	if s.dir == "" {
		return nil, nil
	}
	entries, err := os.ReadDir(filepath.Join(s.dir, folder))
	if err != nil {
		return nil, err
	}
	var records []*T
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		record, path := new(T), filepath.Join(s.dir, folder, entry.Name())
		if err := readJSON(path, record); err != nil {
			return nil, err
		}
		if id := idOf(record); path != s.recordPath(id) {
			return nil, fmt.Errorf("%s describes %q, not what it is named for", path, id)
		}
		records = append(records, record)
	}
	return records, nil
}

func folderOf(id string) string {
	if strings.HasPrefix(id, "snap-") {
		return snapshotFolder
	}
	return volumeFolder
}

func (s *store) recordPath(id string) string { return filepath.Join(s.dir, folderOf(id), id+".json") }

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
	return writeJSON(s.recordPath(v.ID), v)
}

func (s *store) saveSnapshot(snapshot *Snapshot) error {
	if s.dir == "" {
		return nil
	}
	return writeJSON(s.recordPath(snapshot.ID), snapshot)
}

func (s *store) remove(id string) error {
	if s.dir == "" {
		return nil
	}
	return os.Remove(s.recordPath(id))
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
