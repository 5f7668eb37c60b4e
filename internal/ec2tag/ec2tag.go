// Package ec2tag declares EC2's limits on tags, and the keys that Zonal shares with aws-ebs-csi-driver. The keys are
// the same under any driver name, since IAM policies and other drivers depend on them.
package ec2tag

import (
	"strings"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

// EC2's limits. Lengths are in characters.
const (
	MaxKeyLength   = 128
	MaxValueLength = 256
	MaxPerResource = 50
)

// Prefix starts the driver's own keys, and Driver is on all that it creates.
const (
	Prefix = "ebs.csi.aws.com/"
	Driver = Prefix + "cluster"
)

// These hold the CSI name.
const (
	VolumeName   = "CSIVolumeName"
	SnapshotName = "CSIVolumeSnapshotName"
)

// These say what a volume was created for.
const (
	CreatedForPrefix = "kubernetes.io/created-for/"
	PVCName          = CreatedForPrefix + "pvc/name"
	PVCNamespace     = CreatedForPrefix + "pvc/namespace"
	PVName           = CreatedForPrefix + "pv/name"
)

// These record a class's iopsPerGB and allowAutoIOPSIncreaseOnModify, for later expansions.
const (
	IOPSPerGB     = Prefix + "IOPSPerGb"
	KeepIOPSPerGB = Prefix + "AllowAutoIOPSIncreaseOnModify"
)

// Value returns "" if there is no such tag.
func Value(tags []cloud.Tag, key string) string {
	for _, tag := range tags {
		if tag.Key == key {
			return tag.Value
		}
	}
	return ""
}

// IsReserved reports whether a key is one that users may neither set nor delete. It ignores case, as IAM does.
func IsReserved(key string) bool {
	folded := Fold(key)
	return strings.EqualFold(folded, VolumeName) || strings.EqualFold(folded, SnapshotName) ||
		strings.HasPrefix(folded, "kubernetes.io") || strings.HasPrefix(folded, Prefix) || strings.HasPrefix(folded, "aws:")
}

// Fold returns one spelling for the keys that differ only in case. Converting to upper case first handles letters,
// such as ſ, that have two lower-case forms.
func Fold(key string) string { return strings.ToLower(strings.ToUpper(key)) }
