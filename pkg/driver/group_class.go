package driver

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

// groupNames are the fields available to a group snapshot's tag templates.
type groupNames struct{ VolumeGroupSnapshotName, VolumeGroupSnapshotNamespace, VolumeGroupSnapshotContentName string }

// groupClass is a VolumeGroupSnapshotClass's parameters: a VolumeSnapshotClass's, with the group's names.
type groupClass struct {
	snapshotClass
	names groupNames
}

func (c *groupClass) parameters() []parameter {
	shared := slices.DeleteFunc(c.snapshotClass.parameters(), func(p parameter) bool { return strings.HasPrefix(p.key, "csi.storage.k8s.io/") })
	return append(shared,
		parameter{"csi.storage.k8s.io/volumegroupsnapshot/name", into(&c.names.VolumeGroupSnapshotName, parseText)},
		parameter{"csi.storage.k8s.io/volumegroupsnapshot/namespace", into(&c.names.VolumeGroupSnapshotNamespace, parseText)},
		parameter{"csi.storage.k8s.io/volumegroupsnapshotcontent/name", into(&c.names.VolumeGroupSnapshotContentName, parseText)},
	)
}

// memberSpec returns what a class's parameters ask for each snapshot of a group.
func (c *controller) memberSpec(name string, parameters map[string]string) (spec cloud.SnapshotSpec, class groupClass, err error) {
	if err := applyParameters(parameters, class.parameters()); err != nil {
		return spec, class, err
	}
	common, badCommon := c.snapshotTags(name, snapshotTagging{})
	given, badGiven := class.tagging.templates.render(templateRunner(class.names), c.SkipInvalidTags)
	tags := tagSet(common)
	tags.set(given...)
	spec = cloud.SnapshotSpec{Name: name, Tags: tags, Outpost: class.outpost, FastRestoreZones: class.fastRestoreZones, Lock: class.lock}
	return spec, class, cmp.Or(class.check(), badCommon, badGiven, tags.checkNew(), c.checkCanCopy(class.copies))
}
