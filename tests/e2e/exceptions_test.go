package e2e

import (
	"slices"
	"strings"
)

// An exception lets a role keep verbs that the suite does not use, or does not use in every run.
type exception struct{ role, verbs, resources string }

func (r permission) excusedBy(e exception) bool {
	return r.role == e.role && slices.Contains(strings.Fields(e.verbs), r.verb) && slices.Contains(strings.Fields(e.resources), r.resource)
}

func exceptions() []exception {
	return []exception{
		// An event is patched only when it repeats.
		{"ebs-external-provisioner-role", "patch", "events"},
		{"ebs-external-resizer-role", "patch", "events"},
		{"ebs-external-snapshotter-role", "patch", "events"},
		{"zonal-auto-expand", "patch", "events"},
		{"zonal-operator", "patch", "events"},
		{"zonal-volume-moves", "patch", "events"},
		{"zonal-snapshot-schedules", "patch", "events"},
		{"zonal-failover", "patch", "events"},
		// csi-snapshotter patches this status only to record an error.
		{"ebs-external-snapshotter-role", "patch", "volumegroupsnapshotcontents/status"},
		// csi-snapshotter's own role has this verb. The pinned version patches instead, but users may pin another.
		{"ebs-external-snapshotter-role", "update", "volumesnapshotcontents volumegroupsnapshotcontents"},
		// The manager takes its label off a snapshot that it keeps, after a rollback to a volume that has failed.
		{"kube-system/zonal-volume-moves", "patch", "volumesnapshots"},
		// It marks a move's class when the move ends while EC2 is still taking a snapshot or restoring one.
		{"zonal-volume-moves", "update", "volumesnapshotclasses"},
		// The operator needs this only to grant it, on OpenShift.
		{"kube-system/zonal-operator", "use", "securitycontextconstraints"},
		// And these for spec.volumeModifier, which TestOperator leaves off.
		{"kube-system/zonal-operator", "list watch", "leases"},
		// For an uninstall that finds the Secret still empty. TestOperator fills it in.
		{"kube-system/zonal-operator", "delete", "secrets"},
	}
}
