package collect

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/mounttable"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// targetPath ends the path at which kubelet has a filesystem published. Raw block volumes are under volumeDevices.
var targetPath = regexp.MustCompile(`/pods/[^/]+/volumes/kubernetes\.io~csi/[^/]+/mount`)

// published is one PV, with its mounts for every pod on this node.
type published struct {
	persistentVolume, volumeID string
	paths                      []string
	writable                   bool
}

// volumeData is kubelet's vol_data.json, which it writes beside a target path before it publishes there.
type volumeData struct {
	Driver           string `json:"driverName"`
	Handle           string `json:"volumeHandle"`
	PersistentVolume string `json:"specVolID"`
}

// findPublished returns a driver's PVs by name.
func findPublished(driver string) (map[string]published, error) {
	mounts, err := mounttable.Read(mounttable.Own)
	if err != nil {
		return nil, fmt.Errorf("cannot read the mount table: %w", err)
	}
	topmost := map[string]*mountinfo.Info{}
	for _, mount := range mounts {
		// A match that ends earlier means that the mount is inside a volume, whose files are not kubelet's.
		if match := targetPath.FindStringIndex(mount.Mountpoint); match != nil && match[1] == len(mount.Mountpoint) {
			topmost[mount.Mountpoint] = mount
		}
	}
	found := map[string]published{}
	for path, mount := range topmost {
		data, err := readVolumeData(path)
		if err != nil {
			klog.V(2).InfoS("Leaving a mount out of the usage report", "path", path, "reason", err)
			continue
		}
		id, isEBS := data.volumeID()
		if !isEBS || data.PersistentVolume == "" || (driver != "" && data.Driver != driver) {
			continue
		}
		earlier := found[data.PersistentVolume]
		found[data.PersistentVolume] = published{data.PersistentVolume, id, append(earlier.paths, path), earlier.writable || isWritable(mount)}
	}
	return found, nil
}

func readVolumeData(target string) (data volumeData, err error) {
	text, err := os.ReadFile(filepath.Join(filepath.Dir(target), "vol_data.json"))
	if err == nil {
		err = json.Unmarshal(text, &data)
	}
	return data, err
}

func (d volumeData) volumeID() (id string, isEBS bool) {
	if local := strings.ToLower(strings.TrimSpace(d.Handle)); strings.HasPrefix(local, cloud.NodeLocalPrefix) {
		return local, true
	}
	handle, err := cloud.ParseHandle(d.Handle)
	return string(handle.ID), err == nil
}

// isWritable is also false once the kernel has made the filesystem read-only after an error.
func isWritable(mount *mountinfo.Info) bool {
	options := strings.Split(mount.Options+","+mount.VFSOptions, ",")
	return !slices.Contains(options, "ro") && !slices.Contains(options, "emergency_ro")
}
