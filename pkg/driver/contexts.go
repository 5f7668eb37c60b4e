package driver

import (
	"path/filepath"
	"strings"

	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/mounter"
)

// The keys of the publish context, which orchestrators store.
const (
	devicePathKey = "devicePath"
	restoredKey   = "restored"
)

// publishContext carries "restored" because only EC2 knows it, for static volumes too.
func publishContext(volume cloud.Volume, instance cloud.InstanceID) map[string]string {
	published := map[string]string{}
	for _, attachment := range volume.Attachments {
		if attachment.Instance == instance {
			published[devicePathKey] = attachment.Device
		}
	}
	if volume.Restored {
		published[restoredKey] = "true"
	}
	return published
}

// parseVolume reads what a node call says of a volume. Unknown attributes are ignored, since
// orchestrators add their own, and their values are never quoted.
func parseVolume(volumeID string, published, attributes map[string]string) (mounter.Volume, error) {
	volume := mounter.Volume{DeviceHint: strings.TrimSpace(published[devicePathKey]), Restored: published[restoredKey] == "true"}
	if volume.DeviceHint != "" && !filepath.IsAbs(volume.DeviceHint) {
		volume.DeviceHint = filepath.Join("/dev", volume.DeviceHint) // EC2 takes and returns a bare "xvdf" too.
	}
	overridden := false
	for key, value := range attributes {
		switch key, value := strings.TrimSpace(key), strings.TrimSpace(value); {
		case strings.EqualFold(key, mounter.OverrideAttribute):
			allowed, err := parseBool(value)
			if err != nil || (overridden && allowed != volume.AllowFormatOverData) {
				return volume, invalid("volume attribute %s must be given once, as true or false", mounter.OverrideAttribute)
			}
			volume.AllowFormatOverData, overridden = allowed, true
		case strings.EqualFold(key, "partition") && value != "" && value != "0":
			return volume, invalid("volume attribute partition is not supported: Zonal uses whole disks")
		}
	}
	handle, err := cloud.ParseHandle(volumeID)
	volume.ID = string(handle.ID)
	return volume, err
}
