package doctor

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/move"
)

// deletionGrace is how long a released volume may take to be deleted without an error.
const deletionGrace = 5 * time.Minute

// reclaimByDeleting is the patch that has a released PV deleted with its volume.
const reclaimByDeleting = `{"spec":{"persistentVolumeReclaimPolicy":"Delete"}}`

func (s *state) released(pv *corev1.PersistentVolume) bool {
	return (pv.Status.Phase == corev1.VolumeReleased || pv.Status.Phase == corev1.VolumeFailed) && s.serves(pv) && !move.IsTemporary(pv)
}

func (s *state) awaitsDeletion(pv *corev1.PersistentVolume) bool {
	return s.released(pv) && pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
}

// volumeID is the same for every form of a handle.
func volumeID(pv *corev1.PersistentVolume) string {
	switch {
	case pv.Spec.CSI != nil:
		return path.Base(strings.ToLower(strings.TrimSpace(pv.Spec.CSI.VolumeHandle)))
	case pv.Spec.AWSElasticBlockStore != nil:
		return path.Base(pv.Spec.AWSElasticBlockStore.VolumeID)
	}
	return ""
}

// sharesVolume recognises a PV whose volume was imported again under a static PV. Reclaiming it would delete that one's data.
func (s *state) sharesVolume(pv *corev1.PersistentVolume) bool {
	return s.pvsOfVolume[volumeID(pv)] > 1
}

// checkDeletion warns of a volume that should be gone. It blocks no pod, but it is billed.
func (s *state) checkDeletion(pv *corev1.PersistentVolume) []Finding {
	if !s.awaitsDeletion(pv) || len(s.attachmentsOf[pv.Name]) > 0 { // The provisioner waits for the detach, which is checked apart.
		return nil
	}
	const failed = "The PV is released, but its volume cannot be deleted"
	object := about("pv", pv)
	if failure := s.lastFailure(pv, "VolumeFailedDelete"); failure != "" && !strings.Contains(failure, "is still attached to node") {
		f := explain(object, failed, failure)
		if f.Severity = Warning; strings.Contains(failure, cause.FinalSnapshot) {
			f = explainFinalSnapshot(object, failure)
		}
		f.Advice += " Do not delete the PV, which would leave the volume behind, still billed."
		return []Finding{f}
	}
	if since := pv.Status.LastPhaseTransitionTime; since != nil && s.olderThan(*since, deletionGrace) {
		return []Finding{{
			Severity: Warning, Code: DeletionStalled, Object: object, Evidence: pv.Status.Message,
			Problem: fmt.Sprintf("The PV was released %s ago, and its volume is not deleted yet.", s.age(*since)),
			Advice: fmt.Sprintf("See `kubectl logs -n %s -l app=%s -c csi-provisioner`. It deletes only a PV with the annotation pv.kubernetes.io/provisioned-by: %s.",
				s.driverNamespace(), controllerName, s.driver),
		}}
	}
	return nil
}

// checkEarlierVolumes finds the data of a PVC that was deleted and created again, as by a StatefulSet or GitOps.
func (s *state) checkEarlierVolumes(pvc *corev1.PersistentVolumeClaim) (findings []Finding) {
	for _, pv := range s.retained[keyOf(pvc)] {
		if pv.Spec.ClaimRef.UID == pvc.UID {
			continue
		}
		reserve := fmt.Sprintf("`kubectl patch pv %s --type=json -p '[{\"op\":\"remove\",\"path\":\"/spec/claimRef/uid\"}]'`", pv.Name)
		f := Finding{
			Severity: Warning, Code: EarlierVolume, Object: about("pvc", pvc),
			Problem: fmt.Sprintf("The data of an earlier PVC of this name is in PersistentVolume %s, which is Released. This PVC does not have it.", pv.Name),
			Advice: "To go back to that data, stop the PVC's pods, save anything that they wrote, run " + reserve +
				", and then delete the PVC and create it again. If the data is not needed, set that PV's reclaim policy to Delete.",
		}
		switch {
		case pvc.Spec.VolumeName == pv.Name:
			f.Severity, f.Advice = Fault, "Run "+reserve+"."
			f.Problem = fmt.Sprintf("The PVC asks for PersistentVolume %s, which is Released, and still reserved for an earlier PVC of this name.", pv.Name)
		case pvc.Spec.DataSourceRef != nil || pvc.Spec.DataSource != nil:
			continue // It was restored on purpose.
		case s.sharesVolume(pv):
			continue
		}
		findings = append(findings, f)
	}
	return findings
}

var snapshotProgress = regexp.MustCompile(`(snap-\w+) is (\d+%) ` + cause.PercentComplete + cause.TimedOut)

// explainFinalSnapshot tells a snapshot that only takes long from one that fails. Kubernetes reports both as a failed deletion.
func explainFinalSnapshot(object Object, message string) Finding {
	const kept = "The PV is released, and its volume is kept until its final snapshot is complete"
	f := explain(object, kept+", which fails", message)
	f.Severity = Warning
	switch progress := snapshotProgress.FindStringSubmatch(message); {
	case progress != nil:
		f.Severity, f.Code, f.Evidence = Note, Waiting, ""
		f.Problem = fmt.Sprintf("%s. At the last attempt, %s was %s complete.", kept, progress[1], progress[2])
		f.Advice = "Wait. A large volume can take hours, and is then deleted within five minutes."
	case f.Code == OperationFailed && (strings.Contains(message, "code = Unavailable") || strings.Contains(message, "code = DeadlineExceeded")):
		f.Problem, f.Advice = kept+", and the last attempt did not succeed.", "Kubernetes retries by itself. If this lasts, do as the message says."
	}
	return f
}
