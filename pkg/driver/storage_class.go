package driver

import (
	"cmp"
	"slices"
	"time"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

// volumeClass is a StorageClass's parameters. A zero value means that the parameter was not given.
type volumeClass struct {
	volumeType cloud.VolumeType
	iops       int32
	iopsPerGiB int32
	raiseIOPS  bool
	throughput int32
	encrypted  bool
	kmsKeyID   string
	// zoneIOPS is the maximum IOPS of the chosen zone, or 0 if EC2 was not asked.
	zoneIOPS int32
	// filesystem has no effect: nodes use the volume capability, to which Kubernetes copies it.
	filesystem string
	backend    string
	// claim replaces the name and namespace of the PVC that asked for the volume.
	claim pvcNames

	keepRatio *bool
	// finalRetention is how long to keep a final snapshot. 0 asks for none.
	finalRetention     *time.Duration
	initializationRate int32
	contextParameters  contextParameters
	tagging            volumeTagging
}

// mutableParameters are those that a VolumeAttributesClass shares with a StorageClass.
func (c *volumeClass) mutableParameters() []parameter {
	return append(c.tagging.parameters(),
		parameter{"type", into(&c.volumeType, parseVolumeType)},
		parameter{"iops", into(&c.iops, parseCount)},
		parameter{"iopsPerGB", into(&c.iopsPerGiB, parseCount)},
		parameter{"throughput", into(&c.throughput, parseCount)},
		parameter{"finalSnapshotRetention", into(&c.finalRetention, parseFinalRetention)},
		parameter{"allowAutoIOPSIncreaseOnModify", func(value string) error {
			c.keepRatio = new(false)
			return into(c.keepRatio, parseBool)(value)
		}},
	)
}

// parameters declares each key of a StorageClass once. docs/reference/parameters.md is checked against it.
func (c *volumeClass) parameters() []parameter {
	return slices.Concat(c.mutableParameters(), c.contextParameters.parameters(), []parameter{
		{"allowAutoIOPSPerGBIncrease", into(&c.raiseIOPS, parseBool)},
		{"volumeInitializationRate", into(&c.initializationRate, parseCount)},
		{"encrypted", into(&c.encrypted, parseBool)},
		{"kmsKeyId", into(&c.kmsKeyID, parseText)},
		{"fsType", into(&c.filesystem, parseText)},
		{"backend", into(&c.backend, parseText)},
		{"claimName", into(&c.claim.PVCName, parseText)},
		{"claimNamespace", into(&c.claim.PVCNamespace, parseText)},
		{"blockExpress", into(new(string), parseText)}, // Every io2 volume is Block Express.
	})
}

func parseClass(given map[string]string) (volumeClass, error) {
	class := volumeClass{volumeType: cloud.GP3}
	err := class.apply(given)
	return class, err
}

func (c *volumeClass) apply(given map[string]string) error {
	fallback := c.volumeType
	err := applyParameters(given, c.parameters())
	c.volumeType = cmp.Or(c.volumeType, fallback)
	c.encrypted = c.encrypted || c.kmsKeyID != ""
	return cmp.Or(err, c.checkOneIOPS())
}

func (c *volumeClass) checkOneIOPS() error {
	if c.iops > 0 && c.iopsPerGiB > 0 {
		return invalid("parameters iops and iopsPerGB exclude each other: remove one")
	}
	return nil
}
