package doctor

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/zonal-csi/zonal/internal/plugin/restore"
)

func groupSnapshots() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "groupsnapshot.storage.k8s.io", Version: "v1beta2", Resource: "volumegroupsnapshots"}
}

func TestAFinalSnapshot(t *testing.T) {
	const kept = " desc = volume vol-0 is kept until its final snapshot is complete (to delete it with none, set its tag ebs.csi.aws.com/final-snapshot-retention to 0): "
	fail := func(message string) func(*world) {
		return func(w *world) {
			w.earlier(corev1.PersistentVolumeReclaimDelete).Status.LastPhaseTransitionTime = new(ago(3 * time.Hour))
			w.event("old", "VolumeFailedDelete", "rpc error: code = "+message)
		}
	}
	expectFindings(t, []situation{
		{"pending", fail("DeadlineExceeded" + kept + "snapshot snap-1 is 40% complete, and the call timed out; retry to continue"),
			"note old Waiting", []string{"snap-1 was 40% complete", "Do not delete the PV"}},
		{"denied", fail("PermissionDenied" + kept + "allow ec2:CreateSnapshot (reason: PermissionDenied)"), "warning old PermissionDenied", []string{"Allow ec2:CreateSnapshot"}},
		{"failed", fail("Unavailable" + kept + "snapshot snap-1 failed (no reason given); a retry takes another"), "warning old OperationFailed", []string{"retries by itself. If this lasts"}},
	})
}

func TestACopyThatFails(t *testing.T) {
	const failed = "rpc error: code = Aborted desc = snapshot snap-1 is complete, but its copy in us-east-1 is not: "
	snapshot := func(ready bool, failure string) func(*world) {
		return func(w *world) {
			w.snapshotObject("VolumeSnapshot", "shop", "backup").Object["status"] = map[string]any{"readyToUse": ready, "error": map[string]any{"message": failure}}
		}
	}
	expectFindings(t, []situation{
		{"denied", snapshot(false, failed+"allow ec2:CopySnapshot (reason: PermissionDenied)"), "warning backup CopyFailing", []string{"Allow ec2:CopySnapshot", "snapshot-copies-policy.json"}},
		{"a bad key", snapshot(false, failed+"no key (reason: KMSKeyUnusable)"), "warning backup CopyFailing", []string{"destination's region"}},
		{"since complete", snapshot(true, failed+"timeout"), "", nil},
		{"another error", snapshot(false, "no such class"), "", nil},
		{"of a group", func(w *world) {
			group := w.snapshotObject("VolumeGroupSnapshot", "shop", "group")
			group.SetAPIVersion(groupSnapshots().GroupVersion().String())
			group.Object["status"] = map[string]any{"error": map[string]any{"message": failed + "timeout"}}
		}, "warning group CopyFailing", []string{"volumegroupsnapshot shop/group"}},
		{"with a PVC that waits", func(w *world) {
			w.unbind()
			w.pvc.Spec.DataSource = &corev1.TypedLocalObjectReference{APIGroup: new(snapshotGroup), Kind: "VolumeSnapshot", Name: "backup"}
			snapshot(false, failed+"copy snap-2 failed (no reason given): a retry makes another")(w)
		}, "fault data CopyFailing, warning backup CopyFailing", []string{"do not take the snapshot again"}},
	})
}

func TestARestoresImport(t *testing.T) {
	restored := func(w *world) {
		w.pvc.Spec.DataSource = &corev1.TypedLocalObjectReference{APIGroup: new(snapshotGroup), Kind: "VolumeSnapshot", Name: "zonal-restore-x"}
	}
	imported := func(w *world) {
		restored(w)
		snapshot := w.snapshotObject("VolumeSnapshot", "shop", "zonal-restore-x")
		snapshot.SetLabels(map[string]string{restore.ImportKey: "true"})
		snapshot.SetOwnerReferences([]metav1.OwnerReference{{Name: "data"}})
		snapshot.Object["status"] = map[string]any{"readyToUse": true}
	}
	expectFindings(t, []situation{
		{"missing", func(w *world) { restored(w); w.unbind() }, "fault data SnapshotUnusable", []string{"Run the same command again"}},
		{"needed", func(w *world) { imported(w); w.unbind() }, "note data Waiting", nil},
		{"left over", imported, "note shop RestoreLeftover", []string{"snapshots prune -n shop"}},
	})
}
