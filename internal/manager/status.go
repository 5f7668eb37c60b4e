package manager

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

func isDone(r v1alpha1.ReplicaMove) bool {
	return r.Phase == v1alpha1.ReplicaMoved || r.Phase == v1alpha1.ReplicaUnchanged
}

func isMoving(r v1alpha1.ReplicaMove) bool {
	return !isDone(r) && r.Phase != v1alpha1.ReplicaPending && r.Phase != v1alpha1.ReplicaRolledBack
}

// describe adds to a replica's status what its move knows.
func describe(replica *v1alpha1.ReplicaMove, m *move.Move) {
	for _, record := range m.Records() {
		if replica.FromZone = record.From; !slices.Contains(replica.OldPersistentVolumes, record.Volume) {
			replica.OldPersistentVolumes = append(replica.OldPersistentVolumes, record.Volume)
		}
		if s := record.FromSnapshot; s != nil && (replica.RecoveryPoint == nil || s.Started.Before(replica.RecoveryPoint)) {
			replica.RecoveryPoint = new(s.Started.Rfc3339Copy())
		}
	}
	for _, warning := range m.Warnings() {
		if !slices.Contains(replica.Warnings, warning) {
			replica.Warnings = append(replica.Warnings, warning)
		}
	}
}

func sentence(err error) string { return strings.ReplaceAll(err.Error(), "\n", ": ") }

func (p *pass) say(replica *v1alpha1.ReplicaMove, message string) {
	replica.Message, p.Status.Message = message, replica.Name+": "+message
}

func (p *pass) setCondition(kind string, holds bool, reason, message string) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&p.Status.Conditions, metav1.Condition{Type: kind, Status: status, Reason: reason, Message: message, ObservedGeneration: p.Generation})
}

func (p *pass) end(phase v1alpha1.MovePhase, reason, message string) {
	p.Status.Phase, p.Status.Message, p.reason = phase, message, reason
}

// summarize derives the rest of the status from the phase and the replicas.
func (p *pass) summarize() {
	status, done := &p.Status, 0
	for _, replica := range status.Replicas {
		if isDone(replica) {
			done++
		}
	}
	if status.ObservedGeneration = p.Generation; len(status.Replicas) > 0 {
		status.Moved = fmt.Sprint(done, "/", len(status.Replicas))
	}
	reason, message := p.reason, status.Message
	if reason == "" {
		reason, message = string(status.Phase), ""
	}
	p.setCondition(v1alpha1.Progressing, reason == string(v1alpha1.MoveRunning) || reason == string(v1alpha1.MovePending), reason, message)
	p.setCondition(v1alpha1.Complete, status.Phase == v1alpha1.MoveSucceeded, reason, message)
	p.setCondition(v1alpha1.Failed, status.Phase == v1alpha1.MoveFailed, reason, message)
}

// report gives an event for each change of phase, and for a stall.
func (r *moveReconciler) report(vm *v1alpha1.VolumeMove, before *v1alpha1.VolumeMoveStatus) {
	// The recorder merges the events that have one reason and action, whatever their notes.
	event := func(warning bool, reason, action, note string) {
		kind := corev1.EventTypeNormal
		if warning {
			kind = corev1.EventTypeWarning
		}
		klog.InfoS("VolumeMove", "volumeMove", klog.KObj(vm), "reason", reason, "message", note)
		r.events.Eventf(vm, nil, kind, reason, fmt.Sprintf("%.128s", action), "%.900s", note)
	}
	for _, replica := range vm.Status.Replicas {
		if !slices.ContainsFunc(before.Replicas, func(old v1alpha1.ReplicaMove) bool { return old.Name == replica.Name && old.Phase == replica.Phase }) &&
			replica.Phase != v1alpha1.ReplicaPending {
			event(replica.Failure != "", string(replica.Phase), "Move "+replica.Name, strings.TrimSuffix(fmt.Sprintf("%s is %s: %s", replica.Name, replica.Phase, replica.Failure), ": "))
		}
	}
	isStalled := func(status *v1alpha1.VolumeMoveStatus) bool {
		progressing := meta.FindStatusCondition(status.Conditions, v1alpha1.Progressing)
		return progressing != nil && progressing.Reason == move.Stalled
	}
	switch phase := vm.Status.Phase; {
	case phase != before.Phase && (hasEnded(vm) || phase == v1alpha1.MovePaused):
		event(phase == v1alpha1.MoveFailed, string(phase), "Move", vm.Status.Message)
	case isStalled(&vm.Status) && !isStalled(before):
		event(true, move.Stalled, "Move", vm.Status.Message)
	}
}
