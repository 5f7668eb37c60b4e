package move

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/recovery"
)

// settingsOf describes the type, size, performance and encryption, which the old and new volumes must share.
func settingsOf(v inventory.Volume) string {
	text := fmt.Sprintf("%d GiB %s", v.SizeGiB, v.Type)
	if minIOPS(v) > 0 {
		text += fmt.Sprintf(", %d IOPS", v.IOPS)
	}
	if v.Type == "gp3" {
		text += fmt.Sprintf(", %d MiB/s", v.Throughput)
	}
	if v.MultiAttach {
		text += ", Multi-Attach"
	}
	if v.Encrypted {
		text += ", encrypted"
	}
	return text
}

// minIOPS is 0 for a type whose IOPS cannot be chosen.
func minIOPS(v inventory.Volume) int64 {
	switch v.Type {
	case "gp3":
		return 3000
	case "io1", "io2":
		return 100
	}
	return 0
}

// parametersFor gives the class parameters that make a volume like v, and the tags that they cannot
// carry. They come from EC2 and not from v's class, since a volume can be modified and a class replaced.
func parametersFor(v inventory.Volume) (parameters map[string]string, lost []string) {
	parameters = map[string]string{"type": v.Type, "encrypted": strconv.FormatBool(v.Encrypted)}
	if v.KMSKeyID != "" {
		parameters["kmsKeyId"] = v.KMSKeyID
	}
	if v.Type == "gp3" {
		parameters["throughput"] = fmt.Sprint(v.Throughput)
	}
	ratio, _ := strconv.ParseInt(v.Tags[ec2tag.IOPSPerGB], 10, 32)
	switch minimum := minIOPS(v); {
	case minimum == 0:
	case ratio > 0 && max(minimum, ratio*int64(v.SizeGiB)) == int64(v.IOPS):
		parameters["iopsPerGB"], parameters["allowAutoIOPSPerGBIncrease"] = fmt.Sprint(ratio), "true"
	default:
		parameters["iops"] = fmt.Sprint(v.IOPS)
	}
	if ratio > 0 && parameters["iopsPerGB"] == "" {
		lost = append(lost, ec2tag.IOPSPerGB)
	}
	if keep, ok := v.Tags[ec2tag.KeepIOPSPerGB]; ok {
		parameters["allowAutoIOPSIncreaseOnModify"] = keep
	}
	if retention := v.Tags[recovery.FinalSnapshotTag]; retention != "" {
		parameters[retentionKey] = retention
	}
	for i, key := range slices.Sorted(maps.Keys(v.Tags)) {
		switch {
		case copiable(v, key):
			// A value is a template, in which a quoted string keeps its braces and spaces.
			parameters[fmt.Sprint("tagSpecification_", i+1)] = fmt.Sprintf("%s={{%q}}", key, v.Tags[key])
		case !isDriverTag(v, key):
			lost = append(lost, key)
		}
	}
	return parameters, lost
}

// isDriverTag tells whether the driver sets a tag on the new volume by itself.
func isDriverTag(v inventory.Volume, key string) bool {
	return key == ec2tag.VolumeName || key == "Name" && strings.HasSuffix(v.Tags[key], "-dynamic-"+v.Tags[ec2tag.VolumeName]) ||
		hasPrefix(key, ec2tag.Prefix, ec2tag.CreatedForPrefix) || hasPrefix(key, "kubernetes.io/cluster/") && v.Tags[key] == "owned"
}

func copiable(v inventory.Volume, key string) bool {
	return !ec2tag.IsReserved(key) && !isDriverTag(v, key) && !strings.Contains(key, "=") && key == strings.TrimSpace(key)
}

func hasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// compare rejects a new volume whose settings differ from the old volume's, and returns the tags that differ.
// Different tags are not an error, since the driver's --extra-tags override a StorageClass's tags.
func compare(old, created inventory.Volume, zone string) (changedTags []string, err error) {
	if !old.Encrypted {
		created.Encrypted, created.KMSKeyID = false, "" // An account may encrypt every new volume.
	}
	if created.Zone != zone || settingsOf(created) != settingsOf(old) || created.KMSKeyID != old.KMSKeyID {
		return nil, fmt.Errorf("the new volume is %s in %s with the key %q, and should be %s in %s with the key %q",
			settingsOf(created), created.Zone, created.KMSKeyID, settingsOf(old), zone, old.KMSKeyID)
	}
	for _, key := range slices.Sorted(maps.Keys(old.Tags)) {
		if value, ok := created.Tags[key]; copiable(old, key) && (!ok || value != old.Tags[key]) {
			changedTags = append(changedTags, key)
		}
	}
	return changedTags, nil
}
