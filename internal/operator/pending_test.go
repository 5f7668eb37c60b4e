package operator

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

const (
	terminating = "finalizers: [example.com/hold]"
	ourSource   = "csi: {driver: ebs.csi.aws.com, volumeHandle: vol-1}"
	provisioned = "annotations: {volume.kubernetes.io/storage-provisioner: ebs.csi.aws.com"
)

func pvManifest(source, policy, phase, metadata string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: pv-a, %s}, status: {phase: %s},
  spec: {%s, persistentVolumeReclaimPolicy: %s, claimRef: {namespace: db, name: data, uid: claim}}}`, metadata, phase, source, policy)
}

func pvcManifest(spec, metadata string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: db, name: data, uid: claim, %s}, spec: {%s}}", metadata, spec)
}

// snapshotManifests gives a VolumeSnapshot and its content.
func snapshotManifests(policy, status, snapshotMetadata, contentMetadata string) []string {
	return []string{
		fmt.Sprintf("{apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, metadata: {namespace: db, name: s, uid: snapshot, %s}}", snapshotMetadata),
		fmt.Sprintf(`{apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshotContent, metadata: {name: content-a, %s}, status: {%s},
  spec: {driver: ebs.csi.aws.com, deletionPolicy: %s, source: {volumeHandle: vol-1}, volumeSnapshotRef: {uid: snapshot}}}`, contentMetadata, status, policy),
	}
}

func TestUninstallWaitsForWhatOnlyTheDriverCanFinish(t *testing.T) {
	const taken = "snapshotHandle: snap-1"
	bound, claim := pvManifest(ourSource, "Delete", "Bound", ""), pvcManifest("volumeName: pv-a", "")
	leavingNamespace := "{apiVersion: v1, kind: Namespace, metadata: {name: db, " + terminating + "}}"
	group := func(manifests []string) []string {
		asGroup := strings.NewReplacer("snapshot.storage.k8s.io/v1", "groupsnapshot.storage.k8s.io/v1beta2", "olumeSnapshot", "olumeGroupSnapshot",
			"volumeHandle: vol-1", "volumeHandles: [vol-1]", "snapshotHandle", "volumeGroupSnapshotHandle")
		return []string{asGroup.Replace(manifests[0]), asGroup.Replace(manifests[1])}
	}
	moved := func(record string) []string {
		return []string{pvManifest(ourSource, "Retain", "Released", "labels: {zonal-csi.github.io/move: a}, annotations: {zonal-csi.github.io/move: '"+record+"'}")}
	}
	renderer := newRenderer(nil) // It keeps the manifests that it has built.
	for name, test := range map[string]struct {
		manifests []string
		// named is empty if the uninstall must not wait.
		named string
	}{
		"a Released PV":      {[]string{pvManifest(ourSource, "Delete", "Released", "")}, "PV pv-a (Released)"},
		"a Failed PV":        {[]string{pvManifest(ourSource, "Delete", "Failed", "")}, "PV pv-a (Failed)"},
		"an in-tree PV":      {[]string{pvManifest("awsElasticBlockStore: {volumeID: vol-1}", "Delete", "Released", "")}, "PV pv-a (Released)"},
		"a deleted PV":       {[]string{claim, pvManifest(ourSource, "Delete", "Bound", terminating)}, "PV pv-a (being deleted)"},
		"a PVC that is gone": {[]string{bound}, "PV pv-a (its PVC is gone)"},
		"a deleted PVC":      {[]string{bound, pvcManifest("volumeName: pv-a", terminating)}, "PVC db/data is being deleted"},
		"an ephemeral volume": {
			[]string{bound, pvcManifest("volumeName: pv-a", "ownerReferences: [{apiVersion: v1, kind: Pod, name: job, uid: pod}]")}, "is deleted with pod job",
		},
		"a PVC of a deleted namespace": {[]string{leavingNamespace, bound, claim}, "PVC db/data is being deleted"},
		"provisioning at once":         {[]string{pvcManifest("storageClassName: immediate", provisioned+"}")}, "PVC db/data (being provisioned)"},
		"provisioning for a node": {
			[]string{pvcManifest("storageClassName: zonal", provisioned+", volume.kubernetes.io/selected-node: a}")}, "PVC db/data (being provisioned)",
		},
		"a deleted snapshot":                {snapshotManifests("Delete", taken, terminating, ""), "VolumeSnapshotContent content-a (being deleted)"},
		"a deleted content":                 {snapshotManifests("Retain", taken, "", terminating), "content-a (being deleted)"},
		"a snapshot of a deleted namespace": {append(snapshotManifests("Delete", taken, "", ""), leavingNamespace), "content-a (being deleted)"},
		"a snapshot with no id yet":         {snapshotManifests("Delete", "", "", ""), "content-a (being created)"},
		"a deleted group":                   {group(snapshotManifests("Delete", taken, terminating, "")), "VolumeGroupSnapshotContent content-a (being deleted)"},
		"a group with no id yet":            {group(snapshotManifests("Delete", "", "", "")), "VolumeGroupSnapshotContent content-a (being created)"},

		"a pending VolumeMove": {[]string{moveManifest("Pending")}, "VolumeMove db/pg (Pending)"},
		"a paused VolumeMove":  {[]string{moveManifest("Paused")}, "VolumeMove db/pg (Paused)"},
		"a move by the plugin": {moved(`{"reached": "fenced", "claim": {"metadata": {"namespace": "db", "name": "data"}}}`), "PVC db/data (on PV pv-a)"},
		"a damaged record":     {moved("{"), "PV pv-a (its move's record cannot be read)"},

		"a volume that a move keeps":            {moved(`{"reached": "finished"}`), ""},
		"a failed VolumeMove":                   {[]string{moveManifest("Failed")}, ""},
		"a VolumeMove that no manager has seen": {[]string{moveManifest("")}, ""},
		"a bound PVC":                           {[]string{bound, claim}, ""},
		"a retained PV":                         {[]string{pvManifest(ourSource, "Retain", "Released", "")}, ""},
		"another driver's PV":                   {[]string{pvManifest("csi: {driver: efs.csi.aws.com}", "Delete", "Released", "")}, ""},
		"a PVC that waits for its pod":          {[]string{pvcManifest("storageClassName: zonal", provisioned+"}")}, ""},
		"a snapshot and a group":                {append(snapshotManifests("Delete", taken, "", ""), group(snapshotManifests("Delete", taken, "", ""))...), ""},
		"a retained snapshot":                   {snapshotManifests("Retain", taken, terminating, ""), ""},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.operator.renderer = renderer
			c.install()
			var made objects
			for _, manifest := range test.manifests {
				made = append(made, c.create(manifest))
			}
			c.deleteResource()
			if c.settle(); test.named != "" {
				c.expectDeleted()
				c.expectCondition(v1alpha1.Progressing, test.named)
				for _, o := range made {
					c.purge(o)
				}
				c.settle()
			}
			c.expectUninstalled()
		})
	}
}

func TestUninstallGoesOnOnceAPVThatCannotBeDeletedIsRetained(t *testing.T) {
	c := newCluster(t).install()
	pv := c.create(pvManifest(ourSource, "Delete", "Failed", ""))
	c.deleteResource()
	c.settle()
	c.expectCondition(v1alpha1.Progressing, "give the PV the reclaim policy Retain")
	testutil.NoError(c, c.api.Patch(t.Context(), pv, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"persistentVolumeReclaimPolicy": "Retain"}}`))))
	c.settle()
	c.expectUninstalled()
}
