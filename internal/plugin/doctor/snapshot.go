package doctor

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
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
	if explained := explain(f.Object, subject+", which is not ready", failure); explained.Code != OperationFailed {
		return []Finding{explained}
	}
	f.Problem, f.Evidence = subject+", which has an error.", withoutWrapping(failure)
	f.Advice = "A snapshot in EC2's error state never recovers: take another, and recreate the PVC with that as its dataSource. " +
		"After any other error, fix its cause, and the snapshotter retries."
	return []Finding{f}
}
