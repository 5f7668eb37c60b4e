package doctor

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/move"
)

// cleanUpGrace is how long a temporary object may take to be deleted.
const cleanUpGrace = 5 * time.Minute

// A temporary is an object that a move has created, and should delete.
type temporary struct {
	metav1.Object

	kind, id string
}

// checkLeftovers finds temporary objects whose move is not under way. A new one may be of a move that began after the
// records were read.
func (s *state) checkLeftovers(namespace string) (findings []Finding) {
	for _, err := range s.records.Unreadable {
		findings = append(findings, Finding{
			Severity: Warning, Code: MoveLeftover, Object: Object{Kind: "csidriver", Name: s.driver},
			Problem: "The record of a move is damaged, so the move cannot be resumed or cleaned up.", Evidence: err.Error(),
			Advice: "Restore the annotation. Delete nothing of that move before you know which volume holds the data.",
		})
	}
	if !s.volumes.known || len(findings) > 0 {
		return findings
	}
	concerned, swept := s.movesIn(namespace), map[string]bool{}
	if why, _ := s.whyNoManager(volumeMoves); why == "" {
		for _, t := range s.temporaries {
			_, ended := t.GetLabels()[move.EndedKey]
			swept[t.id] = swept[t.id] || ended
		}
	}
	for _, t := range s.temporaries {
		if !concerned[t.id] || swept[t.id] {
			continue
		}
		deleted := t.GetDeletionTimestamp()
		if s.records.ByID[t.id] != nil || !s.olderThan(t.GetCreationTimestamp(), managerGrace) || (deleted != nil && !s.olderThan(*deleted, cleanUpGrace)) {
			continue
		}
		target := t.kind + " " + t.GetName()
		if t.GetNamespace() != "" {
			target += " -n " + t.GetNamespace()
		}
		f := Finding{
			Severity: Warning, Code: MoveLeftover, Object: about(t.kind, t),
			Problem: fmt.Sprintf("It is a temporary object of move %s, which is no longer under way.", t.id),
			Advice:  fmt.Sprintf("Run `kubectl delete %s`.", target),
		}
		switch {
		case deleted != nil:
			f.Advice = fmt.Sprintf("Its deletion waits for a finalizer: see `kubectl describe %s`.", target)
		case t.kind == "pvc" || t.kind == "volumesnapshot" || t.kind == "volumesnapshotcontent":
			f.Advice = fmt.Sprintf("It may hold a copy of the data. A manager deletes a VolumeMove's objects once EC2 has finished with them. "+
				"Otherwise, once the moved PVC works, run `kubectl delete %s`.", target)
		}
		findings = append(findings, f)
	}
	return findings
}

// movesIn returns the ids of the moves that have a record or a temporary object in a namespace ("" for all).
func (s *state) movesIn(namespace string) map[string]bool {
	ids := map[string]bool{}
	for _, r := range s.records.ByVolume {
		ids[r.ID] = ids[r.ID] || r.Claim.Namespace == namespace
	}
	for _, t := range s.temporaries {
		in := t.GetNamespace()
		if pv, ok := t.Object.(*corev1.PersistentVolume); ok && pv.Spec.ClaimRef != nil {
			in = pv.Spec.ClaimRef.Namespace
		}
		ids[t.id] = ids[t.id] || namespace == metav1.NamespaceAll || in == namespace
	}
	return ids
}
