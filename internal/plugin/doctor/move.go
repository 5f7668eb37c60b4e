package doctor

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// A pvcMove is a move of one PVC that is under way.
type pvcMove struct {
	pvc types.NamespacedName
	to  string
	// record is nil for a user who may not list PVs.
	record *move.Record
	// volumeMove names the VolumeMove that is carrying it out, if one is.
	volumeMove string
	// holds is set while the move keeps pods from the PVC.
	holds bool
}

// moveOf returns nil for a PVC that is not moving. A PVC that is moving may not exist at the moment.
func (s *state) moveOf(key types.NamespacedName) *pvcMove {
	pvc := s.pvcs.index[key]
	unusable := pvc == nil || pvc.DeletionTimestamp != nil || pvc.Status.Phase != corev1.ClaimBound
	if r := s.records.ByPVC[key]; r != nil {
		m := &pvcMove{pvc: key, to: r.To, record: r}
		running := r.Reached == move.Protected && r.ZoneLabel == nil
		m.holds = unusable || (!running && (pvc.Spec.VolumeName != r.NewVolume || r.Reached == move.RollingBack))
		if r.Owner != nil {
			if vm := s.volumeMoves.get(key.Namespace, r.Owner.Name); !s.volumeMoves.known || (vm != nil && vm.UID == r.Owner.UID) {
				m.volumeMove = r.Owner.Name
			}
		}
		return m
	}
	if s.volumes.known {
		return nil
	}
	return s.moveSeenInNamespace(key, unusable)
}

// moveSeenInNamespace does without the records.
func (s *state) moveSeenInNamespace(key types.NamespacedName, unusable bool) *pvcMove {
	for _, vm := range s.volumeMoves.items {
		for _, replica := range vm.Status.Replicas {
			if vm.Namespace == key.Namespace && underWay(replica) && slices.Contains(replica.PVCs, key.Name) {
				holds := unusable || replica.Phase == v1alpha1.ReplicaMoving || replica.Phase == v1alpha1.ReplicaRollingBack
				return &pvcMove{pvc: key, to: cmp.Or(vm.Spec.Zone, replica.FromZone), volumeMove: vm.Name, holds: holds}
			}
		}
	}
	if pvc := s.pvcs.index[key]; pvc != nil && move.MovingTo(pvc) != "" {
		return &pvcMove{pvc: key, to: move.MovingTo(pvc), holds: true}
	}
	return nil
}

// checkMove names a PVC's move. Whether a VolumeMove is healthy is for checkVolumeMove to say. Nothing shows whether a
// command is still running, so a move that needs one is a fault while it holds the PVC.
func (s *state) checkMove(m *pvcMove) Finding {
	f := Finding{
		Severity: Note, Code: Moving, Object: Object{Kind: "pvc", Namespace: m.pvc.Namespace, Name: m.pvc.Name},
		Problem: m.describe(), Advice: m.advice(),
	}
	if m.holds && m.volumeMove == "" {
		f.Severity = Fault
	}
	if vm := s.volumeMoves.get(m.pvc.Namespace, m.volumeMove); vm != nil {
		f.Evidence = vm.Status.Message
	}
	if pvc, r := s.pvcs.index[m.pvc], m.record; pvc != nil && r != nil {
		if pv := s.volumeOf(pvc); pv != nil && pv.Name != r.Volume && pv.Name != r.NewVolume && !move.IsTemporary(pv) {
			f.Severity, f.Code = Fault, EarlierVolume
			f.Problem = fmt.Sprintf("The PVC was created again in the middle of its move, and has the unrelated PersistentVolume %s. Its data is in PersistentVolume %s.", pv.Name, r.Volume)
			f.Advice = "Stop the PVC's pods, save anything that they wrote, and delete the PVC. " + f.Advice
		}
	}
	return f
}

func (m *pvcMove) rollingBack() bool { return m.record != nil && m.record.Reached == move.RollingBack }

func (m *pvcMove) describe() string {
	target, by := m.to, "`kubectl zonal move`"
	if m.record != nil && m.record.Class != "" {
		target += ", StorageClass " + m.record.Class + ","
	}
	switch {
	case m.volumeMove != "":
		by = "VolumeMove " + m.volumeMove
	case m.record != nil && m.record.Owner != nil:
		by = "VolumeMove " + m.record.Owner.Name + ", which is gone,"
	}
	text := fmt.Sprintf("A move to %s by %s is under way.", target, by)
	if m.rollingBack() {
		text = fmt.Sprintf("A move to %s by %s is being rolled back.", target, by)
	}
	if !m.holds {
		return text + " The PVC can be used meanwhile."
	}
	if text += " It keeps pods from the PVC"; m.record != nil {
		text += ", whose old volume is kept in PersistentVolume " + m.record.Volume
	}
	return text + "."
}

func (m *pvcMove) advice() string {
	if m.volumeMove != "" {
		return adviceVolumeMove(m.pvc.Namespace, m.volumeMove)
	}
	destination := "--to-zone " + m.to
	if m.record != nil {
		destination = m.record.Destination()
	}
	command, rollback := fmt.Sprintf("kubectl zonal move %s -n %s", m.pvc.Name, m.pvc.Namespace), "--rollback"
	switch {
	case m.rollingBack():
		return fmt.Sprintf("If no command is still running, finish with `%s --rollback`.", command)
	case m.record != nil && (m.record.Offered || m.record.Reached == move.Bound):
		rollback += " --discard-writes"
	}
	return fmt.Sprintf("If no command is still running, resume with `%[1]s %[2]s`, or undo the move with `%[1]s %[3]s`.", command, destination, rollback)
}

// adviceToMove ends a sentence. A second move of a PVC that is moving would be refused.
func (s *state) adviceToMove(pvc *corev1.PersistentVolumeClaim, zone string) string {
	if s.moveOf(keyOf(pvc)) != nil {
		return "end the move that is under way, as the PVC's finding describes"
	}
	return fmt.Sprintf("move the volume: `kubectl zonal move %s -n %s --to-zone %s`", pvc.Name, pvc.Namespace, zone)
}

// checkHeld explains a pod that waits for a move, whatever the scheduler says of its PVCs and their zones.
func (s *state) checkHeld(pod *corev1.Pod) []Finding {
	held := filter(pvcNames(pod), func(name string) bool {
		m := s.moveOf(types.NamespacedName{Namespace: pod.Namespace, Name: name})
		return m != nil && m.holds
	})
	if len(held) == 0 {
		return nil
	}
	return []Finding{{
		Severity: Note, Code: Moving, Object: about("pod", pod),
		Problem: fmt.Sprintf("The pod waits for the move of %s.", listed("PVC", held)),
		Advice:  "Leave the pod as it is: it can start once the move has finished or is rolled back.",
	}}
}

// checkMoves covers the subject's moves, and the VolumeMoves that bear on it.
func (s *state) checkMoves(sub subject) (findings []Finding) {
	for key := range sub.names {
		if m := s.moveOf(key); m != nil {
			findings = append(findings, s.checkMove(m))
		}
	}
	for _, vm := range s.volumeMoves.items {
		if sub.installation || sub.includes(vm) {
			findings = append(findings, s.checkVolumeMove(vm)...)
		}
	}
	return append(findings, s.checkKept(sub)...)
}
