package operator

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

func groupSnapshotClasses() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "groupsnapshot.storage.k8s.io", Version: "v1", Kind: "VolumeGroupSnapshotClass"}
}

// discover finds which optional APIs the cluster serves.
func discover(serves func(schema.GroupVersionKind) (bool, error)) (cluster facts, err error) {
	var failed [5]error
	cluster.snapshots, failed[0] = serves(snapshotClasses())
	cluster.groupSnapshots, failed[1] = serves(groupSnapshotClasses())
	cluster.volumeMoves, failed[2] = serves(volumeMoves())
	cluster.volumePolicies, failed[3] = serves(volumePolicies())
	cluster.openShift, failed[4] = serves(schema.GroupVersionKind{Group: "security.openshift.io", Version: "v1", Kind: "SecurityContextConstraints"})
	return cluster, cmp.Or(failed[:]...)
}

// A feature is a kustomize component, and the field of the spec that asks for it.
type feature struct {
	component, field string
	wanted           bool
	// lacks names the CRDs that it needs and the cluster does not have.
	lacks string
}

// componentsFor returns the components to apply, in order. The error names each feature that is left out, since the
// cluster lacks a kind that it needs. No component is needed for an older Kubernetes, which drops the fields that it lacks.
func componentsFor(spec v1alpha1.ZonalDriverSpec, cluster facts) ([]string, error) {
	const absent, reinstall = " CRDs, which the cluster does not have", " CRD: apply the operator's manifests again"
	noSnapshots, noPolicies := unless(cluster.snapshots, "snapshot"+absent), unless(cluster.volumePolicies, "VolumePolicy"+reinstall)
	// Without these, the snapshotter would wait for them, and take no snapshot of any kind.
	noGroups := unless(cluster.groupSnapshots, groupSnapshotClasses().GroupVersion().String()+absent)
	// A change of this order would reorder arguments or containers, and so restart pods.
	driver, driverLeftOut := choose([]feature{
		{"kubelet-dir", "node.kubeletDir", spec.Node.KubeletDir != "", ""},
		{"metrics", "metrics", spec.Metrics, ""},
		{"offline-expansion", "expansionMode", strings.EqualFold(string(spec.ExpansionMode), "offline"), ""},
		{"openshift", "", cluster.openShift, ""},
		{"proxy", "proxy", spec.Proxy, ""},
		{"selinux", "node.selinux", spec.Node.SELinux, ""},
		{"snapshots", "", cluster.snapshots, ""},
		{"volume-group-snapshots", "volumeGroupSnapshots", spec.VolumeGroupSnapshots, cmp.Or(noSnapshots, noGroups)},
		{"volume-modifier", "volumeModifier", spec.VolumeModifier, ""},
		{"metadata-labeler", "metadataLabeler", spec.MetadataLabeler, ""},
	})
	manager, managerLeftOut := choose([]feature{
		{"volume-moves", "manager.volumeMoves", spec.Manager.VolumeMoves.Enabled, cmp.Or(noSnapshots, unless(cluster.volumeMoves, "VolumeMove"+reinstall))},
		{"auto-expand", "manager.autoExpand", spec.Manager.AutoExpand.Enabled, noPolicies},
		{"snapshot-schedules", "manager.snapshotSchedules", spec.Manager.SnapshotSchedules.Enabled, cmp.Or(noSnapshots, noPolicies)},
		{"failover", "manager.failover", spec.Manager.Failover.Enabled, ""},
	})
	if len(manager) > 0 {
		manager = slices.Insert(manager, 0, "manager")
	}
	return append(driver, manager...), errors.Join(driverLeftOut, managerLeftOut)
}

func choose(features []feature) (components []string, leftOut error) {
	for _, f := range features {
		switch {
		case !f.wanted:
		case f.lacks != "":
			leftOut = errors.Join(leftOut, fmt.Errorf("spec.%s needs the %s", f.field, f.lacks))
		default:
			components = append(components, f.component)
		}
	}
	return components, leftOut
}

func unless(served bool, kinds string) string {
	if served {
		return ""
	}
	return kinds
}

// checkCRDs names each part of the spec that is left out, since the cluster lacks a kind that it needs.
func checkCRDs(spec v1alpha1.ZonalDriverSpec, cluster facts) error {
	_, leftOut := componentsFor(spec, cluster)
	if spec.VolumeSnapshotClass != nil && !cluster.snapshots {
		return errors.Join(errors.New("spec.volumeSnapshotClass needs the snapshot CRDs, which the cluster does not have"), leftOut)
	}
	return leftOut
}
