package driver

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// attributes is a VolumeAttributesClass's parameters. A zero value means that the parameter was not given.
type attributes struct {
	volumeClass
	legacyType cloud.VolumeType
	untag      []string
}

func (a *attributes) parameters() []parameter {
	return append(a.mutableParameters(),
		parameter{"volumeType", into(&a.legacyType, parseVolumeType)},
		parameter{"tagDeletion*", func(key string) error {
			a.untag = append(a.untag, key)
			return checkUserKey(key)
		}},
	)
}

func parseAttributes(given map[string]string) (a attributes, err error) {
	err = cmp.Or(checkMutable(given), applyParameters(given, a.parameters()))
	a.volumeType = cmp.Or(a.volumeType, a.legacyType)
	return a, cmp.Or(err, a.checkOneIOPS())
}

// applyTo returns the StorageClass of a new volume, with the attributes overriding its parameters.
func (a attributes) applyTo(class volumeClass) volumeClass {
	class.volumeType = cmp.Or(a.volumeType, class.volumeType)
	class.throughput = cmp.Or(a.throughput, class.throughput)
	class.keepRatio = cmp.Or(a.keepRatio, class.keepRatio)
	class.finalRetention = cmp.Or(a.finalRetention, class.finalRetention)
	if a.iops > 0 || a.iopsPerGiB > 0 {
		class.iops, class.iopsPerGiB = a.iops, a.iopsPerGiB
	}
	kept := slices.DeleteFunc(slices.Clone(class.tagging.templates), func(text string) bool {
		key, _, _ := strings.Cut(text, "=")
		return slices.Contains(a.untag, strings.TrimSpace(key))
	})
	class.tagging.templates = slices.Concat(kept, a.tagging.templates)
	return class
}

// shapeFor returns the type, size and performance that a volume needs to have the attributes and at least size.
func (a attributes) shapeFor(v cloud.Volume, size cloud.GiB) (wanted cloud.Shape, err error) {
	wanted = cloud.Shape{Type: a.volumeType, Size: size, Throughput: a.throughput}
	expands := size > v.Size
	size = max(size, v.Size)
	class := volumeClass{volumeType: cmp.Or(a.volumeType, v.Type), iops: a.iops, throughput: a.throughput, raiseIOPS: true, zoneIOPS: a.zoneIOPS}
	sameType := class.volumeType == v.Type
	if expands || !sameType {
		if err := checkSize(size, class.volumeType); err != nil {
			return wanted, err
		}
	}
	restated := a.iopsPerGiB > 0 || a.keepRatio != nil
	if (expands || restated) && a.iops == 0 && class.volumeType.Limits().MaxIOPS > 0 {
		class.iopsPerGiB = a.ratioFor(v)
	}
	if class.askedIOPS(size) > 0 {
		if wanted.IOPS, err = class.iopsAt(size); err != nil {
			return wanted, err
		}
		class.logCap(v.Handle.String(), size, wanted.IOPS)
	}
	iopsNamed := a.iops > 0 || (restated && class.iopsPerGiB > 0)
	if !sameType {
		return class.keepPerformance(v, wanted, iopsNamed)
	}
	if !iopsNamed && wanted.IOPS <= v.IOPS {
		wanted.IOPS = 0 // An expansion never lowers IOPS that were raised manually.
	}
	return wanted, class.checkThroughput(cmp.Or(wanted.IOPS, v.IOPS))
}

// ratioFor returns the IOPS per GiB that a volume is to keep, or 0.
func (a attributes) ratioFor(v cloud.Volume) int32 {
	tags := tagSet(slices.Clone(v.Tags))
	tags.set(a.ratioTags()...)
	keep, _ := strconv.ParseBool(tags.get(ec2tag.KeepIOPSPerGB))
	ratio, err := parseCount(tags.get(ec2tag.IOPSPerGB))
	if err != nil || !keep {
		return 0
	}
	return ratio
}

// checkMutable rejects the parameters of a StorageClass that a VolumeAttributesClass cannot have, and says how to get them.
func checkMutable(given map[string]string) error {
	for _, typed := range slices.Sorted(maps.Keys(given)) {
		key := strings.ToLower(strings.TrimSpace(typed))
		if advice := immutableAdvice(key); advice != "" {
			return invalid("parameter %s cannot be set by a VolumeAttributesClass or a PVC's annotation: %s", strings.TrimSpace(typed), advice)
		}
	}
	return nil
}

func immutableAdvice(key string) string {
	switch key {
	case "encrypted", "kmskeyid":
		return "a volume's encryption cannot be changed; set it in a StorageClass, and clone the PVC, or restore a snapshot of it, with that class"
	case "backend":
		return "a volume's backend cannot be changed; set it in a StorageClass, and copy the data to a new PVC of that class"
	case "allowautoiopspergbincrease":
		return "a modification always raises too few IOPS to the minimum; for new volumes, set it in the StorageClass"
	case "volumeinitializationrate", "blockattachuntilinitialized", "claimname", "claimnamespace", "blockexpress":
		return "it is read only when a volume is created, so set it in the StorageClass"
	}
	if key == "fstype" || key == "csi.storage.k8s.io/fstype" || hasKey(new(contextParameters).parameters(), key) {
		return "a volume's filesystem cannot be changed; set it in a StorageClass, and copy the files to a new PVC of that class"
	}
	return ""
}
