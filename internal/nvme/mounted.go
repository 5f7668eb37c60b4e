package nvme

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	mount "k8s.io/mount-utils"
)

var volumeSerial = regexp.MustCompile(`^vol-?([0-9a-f]+)$`)

// host is where a machine's devices are found.
type host struct {
	mountTable, sysDir string
	readPage           func(device string) ([]byte, error)
}

// Mounted returns, by volume id, the statistics of the EBS volumes that are mounted at a path which
// starts with prefix. An empty prefix matches none. A disk that fails does not hide the others.
func Mounted(prefix string) (map[string]Stats, error) {
	return host{mountTable: "/proc/self/mountinfo", sysDir: "/sys", readPage: readPage}.mounted(prefix)
}

func (h host) mounted(prefix string) (map[string]Stats, error) {
	found := map[string]Stats{}
	if prefix == "" {
		return found, nil
	}
	mounts, err := mount.ParseMountInfo(h.mountTable)
	if err != nil {
		return nil, fmt.Errorf("reading the mount table: %w", err)
	}
	// Charts join a directory and a suffix, which can double a slash. The table escapes white space.
	prefix = strings.TrimSuffix(filepath.Clean(prefix+"x"), "x")
	prefix = strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace(prefix)
	disks := map[string]string{}
	for _, entry := range mounts {
		if strings.HasPrefix(entry.MountPoint, prefix) {
			if volume, disk := h.volumeOf(entry); volume != "" {
				disks[volume] = disk
			}
		}
	}
	var failures error
	for volume, disk := range disks {
		var stats Stats
		page, err := h.readPage("/dev/" + disk)
		if err == nil {
			stats, err = parse(page)
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("volume %s: %w", volume, err))
			continue
		}
		found[volume] = stats
	}
	return found, failures
}

// volumeOf returns nothing unless the mount is of an NVMe disk with a volume's serial, since the page's
// number means something else to another vendor. It never touches the mount, which may hang.
func (h host) volumeOf(entry mount.MountInfo) (volume, disk string) {
	link := filepath.Join(h.sysDir, "dev", "block", fmt.Sprintf("%d:%d", entry.Major, entry.Minor))
	if entry.FsType == "devtmpfs" { // A raw block volume is a bound device node.
		link = filepath.Join(h.sysDir, "class", "block", filepath.Base(entry.Root))
	}
	dir, err := filepath.EvalSymlinks(link)
	if err != nil {
		return "", ""
	}
	if _, err := os.Stat(filepath.Join(dir, "partition")); err == nil {
		dir = filepath.Dir(dir)
	}
	serial, _ := os.ReadFile(filepath.Join(dir, "device", "serial")) // A disk without one is not EBS's.
	match := volumeSerial.FindStringSubmatch(strings.TrimSpace(string(serial)))
	if disk = filepath.Base(dir); match == nil || !strings.HasPrefix(disk, "nvme") {
		return "", ""
	}
	return "vol-" + match[1], disk
}
