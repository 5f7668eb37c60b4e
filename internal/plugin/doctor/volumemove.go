package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

func adviceVolumeMove(namespace, name string) string {
	return fmt.Sprintf("Follow it with `kubectl zonal move volumemove/%s -n %s`. Add --pause, --resume or --cancel, or --to-zone ZONE to retarget it.", name, namespace)
}

func underWay(replica v1alpha1.ReplicaMove) bool {
	return replica.Phase == v1alpha1.ReplicaPreparing || isDown(replica)
}

func isDown(replica v1alpha1.ReplicaMove) bool {
	return slices.Contains([]v1alpha1.ReplicaPhase{v1alpha1.ReplicaMoving, v1alpha1.ReplicaStarting, v1alpha1.ReplicaRollingBack}, replica.Phase)
}

// needsManager is false for a move that has ended, or is paused between two replicas.
func needsManager(vm *v1alpha1.VolumeMove) bool {
	switch {
	case vm.DeletionTimestamp != nil:
		return true
	case vm.Status.Phase == v1alpha1.MoveSucceeded || vm.Status.Phase == v1alpha1.MoveCancelled:
		return false
	case vm.Status.ObservedGeneration != vm.Generation || slices.ContainsFunc(vm.Status.Replicas, isDown):
		return true
	}
	return vm.Status.Phase != v1alpha1.MoveFailed && vm.Status.Phase != v1alpha1.MovePaused
}

func (s *state) checkVolumeMove(vm *v1alpha1.VolumeMove) []Finding {
	f := Finding{Severity: Warning, Object: about("volumemove", vm), Evidence: vm.Status.Message, Advice: adviceVolumeMove(vm.Namespace, vm.Name)}
	if slices.ContainsFunc(vm.Status.Replicas, isDown) {
		f.Severity = Fault
	}
	if why, advice := s.whyUnserved(vm); why != "" {
		return []Finding{{Severity: Fault, Code: NoManager, Object: f.Object, Problem: "The move cannot go on: " + why + ".", Advice: advice}}
	}
	if vm.Status.Phase == v1alpha1.MoveFailed && vm.Status.ObservedGeneration == vm.Generation {
		f.Code, f.Problem = MoveFailed, "The move has failed, and is not retried by itself."
		f.Advice = fmt.Sprintf("Fix the cause, and retry with `kubectl zonal move volumemove/%s -n %s --resume`. Or give --to-zone ZONE to retarget it, or --cancel.", vm.Name, vm.Namespace)
		return []Finding{f}
	}
	if !needsManager(vm) {
		return nil
	}
	if f.Code, f.Problem = MoveStalled, s.whyStalled(vm); f.Problem != "" {
		return []Finding{f}
	}
	if i := slices.IndexFunc(vm.Status.Replicas, isFailing); i >= 0 {
		return []Finding{explainStep(f, vm.Status.Replicas[i])}
	}
	// The manager sets no deadline for a PodDisruptionBudget, or for another replica to be Ready.
	for _, replica := range vm.Status.Replicas {
		if underWay(replica) && replica.LastProgressTime == nil && replica.Message != "" {
			f.Severity, f.Code, f.Problem = Note, Waiting, fmt.Sprintf("Replica %s is in a wait that has no deadline.", replica.Name)
			return []Finding{f}
		}
	}
	return nil
}

// isFailing tells whether a replica's step has ended with an error, or waits for a request that a sidecar retries.
func isFailing(replica v1alpha1.ReplicaMove) bool {
	message := replica.Message
	return underWay(replica) && message != "" &&
		(!strings.Contains(message, "waiting for ") || strings.Contains(message, "which is being retried") || cause.ReasonIn(message) != "")
}

// explainStep completes a VolumeMove's finding from the error of a replica's step.
func explainStep(f Finding, replica v1alpha1.ReplicaMove) Finding {
	explained := explain(f.Object, fmt.Sprintf("The move of replica %s cannot go on", replica.Name), replica.Message)
	switch f.Code, f.Problem, f.Evidence = explained.Code, explained.Problem, replica.Message; f.Code {
	case Waiting:
		f.Severity = Note
	case OperationFailed:
		explained.Advice = "Do as the message says: the step is being retried."
	case ZoneRefused:
		explained.Advice = "Move to another zone, or with --to-class to another volume type."
	}
	f.Advice = explained.Advice + " " + f.Advice
	return f
}

// whyStalled returns "" for a move that is making progress.
func (s *state) whyStalled(vm *v1alpha1.VolumeMove) string {
	latest := vm.CreationTimestamp // It becomes the time of the latest progress of any kind.
	if progressing := meta.FindStatusCondition(vm.Status.Conditions, v1alpha1.Progressing); progressing != nil {
		if latest = progressing.LastTransitionTime; progressing.Reason == move.Stalled {
			return "The manager can neither finish the replica that is moving, nor roll it back."
		}
	}
	deadline := time.Duration(cmp.Or(vm.Spec.ProgressDeadlineSeconds, 600))*time.Second + managerGrace
	for _, replica := range vm.Status.Replicas {
		if last := replica.LastProgressTime; underWay(replica) && last != nil && s.olderThan(*last, deadline) {
			return fmt.Sprintf("Replica %s is %s, and has made no progress for %s.", replica.Name, replica.Phase, s.age(*last))
		}
		if latest.Before(replica.CompletionTime) {
			latest = *replica.CompletionTime
		}
	}
	if !slices.ContainsFunc(vm.Status.Replicas, underWay) && vm.Status.ObservedGeneration == vm.Generation && s.olderThan(latest, deadline) {
		return fmt.Sprintf("The move has not begun its next replica for %s.", s.age(latest))
	}
	return ""
}

// whyUnserved says why no manager acts on a VolumeMove that needs one, from whatever the user may read.
func (s *state) whyUnserved(vm *v1alpha1.VolumeMove) (why, advice string) {
	if !needsManager(vm) {
		return "", ""
	}
	if why, advice = s.whyNoManager(volumeMoves); why == "" && vm.Status.Phase == "" && s.olderThan(vm.CreationTimestamp, managerGrace) {
		return "no manager has seen it in " + s.age(vm.CreationTimestamp), s.adviceManagerLogs(volumeMoves)
	}
	return why, advice
}
