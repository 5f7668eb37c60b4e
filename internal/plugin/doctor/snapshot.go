package doctor

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/zonal-csi/zonal/internal/plugin/restore"
)

// sourceSnapshot names the VolumeSnapshot in its own namespace that a PVC is still to be restored from, or is "".
func sourceSnapshot(pvc *corev1.PersistentVolumeClaim) string {
	source := pvc.Spec.DataSource
	if source == nil || pvc.Spec.VolumeName != "" || source.Kind != "VolumeSnapshot" || ptr.Deref(source.APIGroup, "") != snapshotGroup {
		return ""
	}
	return source.Name
}

// checkSourceSnapshot looks at the snapshot itself, since the provisioner says only that it is not ready.
func (s *state) checkSourceSnapshot(pvc *corev1.PersistentVolumeClaim) []Finding {
	name := sourceSnapshot(pvc)
	if name == "" || !s.snapshots.known {
		return nil
	}
	f := Finding{Severity: Fault, Code: SnapshotUnusable, Object: about("pvc", pvc)}
	snapshot, subject := s.snapshots.get(pvc.Namespace, name), "The PVC is to be restored from VolumeSnapshot "+name
	if snapshot == nil {
		f.Problem, f.Advice = subject+", which does not exist.", "Create it in the PVC's namespace, or recreate the PVC with another dataSource."
		if restore.ImportOf(pvc) != "" {
			f.Advice = "`kubectl zonal restore` was interrupted before it imported the snapshot, or the import was deleted. Run the same command again."
		}
		return []Finding{f}
	}
	ready, _, _ := unstructured.NestedBool(snapshot.Object, "status", "readyToUse")
	failure, _, _ := unstructured.NestedString(snapshot.Object, "status", "error", "message")
	switch {
	case ready:
		return nil
	case failure == "":
		f.Severity, f.Code, f.Problem = Note, Waiting, subject+", which is not ready yet."
		f.Advice = fmt.Sprintf("Wait. If this lasts, see `kubectl describe volumesnapshot %s -n %s`, and check that the snapshotter runs.", name, pvc.Namespace)
		return []Finding{f}
	}
	if isCopyFailure(failure) {
		f = explainCopy(f.Object, subject+", which is not ready until its copy is complete, and that has failed", failure)
		f.Severity = Fault
		return []Finding{f}
	}
	if explained := explain(f.Object, subject+", which is not ready", failure); explained.Code != OperationFailed {
		return []Finding{explained}
	}
	f.Problem, f.Evidence = subject+", which has an error.", withoutWrapping(failure)
	f.Advice = "A snapshot in EC2's error state never recovers: take another, and recreate the PVC with that as its dataSource. " +
		"After any other error, fix its cause, and the snapshotter retries."
	return []Finding{f}
}

// checkImports finds the VolumeSnapshots that a restore left for PVCs that were not bound yet, and that now are.
func (s *state) checkImports() (findings []Finding) {
	counts := map[string]int{}
	for _, snapshot := range s.snapshots.items {
		if snapshot.GetLabels()[restore.ImportKey] != "" && snapshot.GetDeletionTimestamp() == nil && slices.ContainsFunc(snapshot.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
			pvc := s.pvcs.get(snapshot.GetNamespace(), owner.Name)
			return pvc != nil && restore.ImportOf(pvc) == ""
		}) {
			counts[snapshot.GetNamespace()]++
		}
	}
	for namespace, count := range counts {
		findings = append(findings, Finding{
			Severity: Note, Code: RestoreLeftover, Object: Object{Kind: "namespace", Name: namespace},
			Problem: fmt.Sprintf("Restored PVCs are bound, and no longer need the %s imported for them.", counted(count, "VolumeSnapshot")),
			Advice:  fmt.Sprintf("Run `kubectl zonal snapshots prune -n %s`. It keeps their EBS snapshots, and deletes only those that have expired.", namespace),
		})
	}
	return findings
}
