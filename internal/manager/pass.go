package manager

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// idlePoll is for waits in which no replica is down on the move's account.
const idlePoll = 2 * time.Second

// byHand is the failure of a replica whose rollback the manager did not begin.
const byHand = "somebody ran kubectl zonal move --rollback"

// A pass is one reconcile of a VolumeMove. It edits the status, and the reconciler stores that.
type pass struct {
	*v1alpha1.VolumeMove
	engine  *move.Engine
	leading time.Time
	// reason is that of the conditions, if it is not the phase.
	reason string
}

// run returns the time until the next pass, or 0 once the move has ended.
func (p *pass) run(ctx context.Context) time.Duration {
	if p.Status.Phase == "" || p.Status.Phase == v1alpha1.MoveFailed {
		p.Status.Phase = v1alpha1.MovePending
	}
	for i := range p.Status.Replicas {
		// An edit since the failure is a retry, so the replica is planned again once it has been rolled back.
		if replica := &p.Status.Replicas[i]; replica.Phase == v1alpha1.ReplicaRollingBack && p.Status.ObservedGeneration != p.Generation && !p.cancelled() {
			replica.Failure = ""
		}
	}
	after, err := p.advance(ctx)
	switch {
	case err == nil:
	case move.IsPermanent(err):
		p.setCondition(v1alpha1.Accepted, false, "Refused", err.Error())
		p.end(v1alpha1.MoveFailed, "Refused", err.Error())
	default:
		p.Status.Message, after = sentence(err), idlePoll
	}
	p.summarize()
	if hasEnded(p.VolumeMove) {
		return 0
	}
	return max(after, time.Millisecond)
}

// advance returns a permanent error only while no replica is moving.
func (p *pass) advance(ctx context.Context) (time.Duration, error) {
	current, err := p.engine.ResumeOwned(ctx, p.Namespace, p.UID)
	if err != nil {
		return 0, err
	}
	if current != nil {
		return p.drive(ctx, current, p.replicaOf(current)), nil
	}
	if i := slices.IndexFunc(p.Status.Replicas, isMoving); i >= 0 {
		return 0, p.settle(ctx, &p.Status.Replicas[i])
	}
	if p.cancelled() {
		p.end(v1alpha1.MoveCancelled, "Cancelled", "Cancelled. Replicas that had moved stay where they are.")
		return 0, nil
	}
	if !p.isAccepted() {
		return 0, p.accept(ctx)
	}
	i := slices.IndexFunc(p.Status.Replicas, func(r v1alpha1.ReplicaMove) bool { return !isDone(r) })
	switch {
	case i < 0:
		return 0, p.succeed(ctx)
	case p.Spec.Paused:
		p.Status.Phase, p.Status.Message = v1alpha1.MovePaused, "Paused."
		return time.Hour, nil
	}
	return p.begin(ctx, &p.Status.Replicas[i])
}

// succeed first takes up the replicas that a StatefulSet has gained since the move was accepted.
func (p *pass) succeed(ctx context.Context) error {
	replicas, err := p.replicas(ctx)
	if err != nil && !move.IsPermanent(err) { // The workload may be gone by now.
		return err
	}
	if slices.ContainsFunc(replicas, func(r v1alpha1.ReplicaMove) bool { return r.Phase == "" }) {
		return p.accept(ctx)
	}
	p.end(v1alpha1.MoveSucceeded, "Moved", "Every replica is on the volumes that the spec asks for.")
	return nil
}

func (p *pass) cancelled() bool { return p.Spec.Cancelled || p.DeletionTimestamp != nil }

// isAccepted is false again after any edit of the spec.
func (p *pass) isAccepted() bool {
	accepted := meta.FindStatusCondition(p.Status.Conditions, v1alpha1.Accepted)
	return accepted != nil && accepted.Status == metav1.ConditionTrue && accepted.ObservedGeneration == p.Generation
}

func (p *pass) request(replica *v1alpha1.ReplicaMove) move.Request {
	request := move.RequestFor(p.Namespace, p.Spec, move.Replica{Name: replica.Name, PVCs: replica.PVCs})
	request.Owner = &move.Owner{Name: p.Name, UID: p.UID}
	return request
}

// accept checks every replica before any is stopped.
func (p *pass) accept(ctx context.Context) error {
	replicas, err := p.replicas(ctx)
	if err != nil {
		return err
	}
	var planned []*move.Move
	for i := range replicas {
		replica := &replicas[i]
		m, err := p.engine.Plan(ctx, p.request(replica))
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", replica.Name, err)
		case m != nil:
			planned = append(planned, m)
			*replica = v1alpha1.ReplicaMove{Name: replica.Name, PVCs: replica.PVCs, Phase: v1alpha1.ReplicaPending}
			describe(replica, m)
		case replica.Phase != v1alpha1.ReplicaMoved:
			*replica = v1alpha1.ReplicaMove{Name: replica.Name, PVCs: replica.PVCs, Phase: v1alpha1.ReplicaUnchanged}
		}
	}
	if err := p.engine.CheckQuota(ctx, planned...); err != nil {
		return err
	}
	p.Status.Replicas, p.Status.Message = replicas, ""
	p.setCondition(v1alpha1.Accepted, true, "Checked", "Every replica has passed the checks.")
	return nil
}

// replicas keeps what the status knows of each.
func (p *pass) replicas(ctx context.Context) (replicas []v1alpha1.ReplicaMove, err error) {
	found, err := p.engine.Replicas(ctx, p.Namespace, p.Spec)
	if move.IsPermanent(err) && len(p.Status.Replicas) > 0 && p.Spec.Source.Kind == v1alpha1.MovePod {
		return slices.Clone(p.Status.Replicas), nil // A Deployment's pod has another name once it has been evicted.
	}
	for _, replica := range found {
		status := v1alpha1.ReplicaMove{Name: replica.Name}
		if i := slices.IndexFunc(p.Status.Replicas, func(r v1alpha1.ReplicaMove) bool { return r.Name == replica.Name }); i >= 0 {
			status = p.Status.Replicas[i]
		}
		status.PVCs = replica.PVCs
		replicas = append(replicas, status)
	}
	return replicas, err
}

// begin checks a replica again, since much may have changed while the others moved.
func (p *pass) begin(ctx context.Context, replica *v1alpha1.ReplicaMove) (time.Duration, error) {
	m, err := p.engine.Plan(ctx, p.request(replica))
	if err != nil {
		return 0, fmt.Errorf("%s: %w", replica.Name, err)
	}
	if m == nil {
		replica.Phase = v1alpha1.ReplicaUnchanged
		return 0, nil
	}
	// The status says that the replica is moving only once a record does, or the move would seem to have been undone.
	if err := m.Steps()[0].Run(ctx); err != nil {
		return 0, err
	}
	replica.Phase, replica.Warnings, p.Status.Phase = v1alpha1.ReplicaPreparing, nil, v1alpha1.MoveRunning
	describe(replica, m)
	return 0, nil
}

// replicaOf adds the replica to the status if that has been lost, as by a restore from a backup.
func (p *pass) replicaOf(m *move.Move) *v1alpha1.ReplicaMove {
	record := m.Records()[0]
	has := func(r v1alpha1.ReplicaMove) bool { return slices.Contains(r.PVCs, record.Claim.Name) }
	for _, match := range []func(v1alpha1.ReplicaMove) bool{func(r v1alpha1.ReplicaMove) bool { return has(r) && !isDone(r) }, has} {
		if i := slices.IndexFunc(p.Status.Replicas, match); i >= 0 {
			return &p.Status.Replicas[i]
		}
	}
	replica := v1alpha1.ReplicaMove{Name: record.Claim.Name, PVCs: []string{record.Claim.Name}, Phase: v1alpha1.ReplicaPreparing}
	for _, member := range record.Group {
		if member.PVC != record.Claim.Name {
			replica.PVCs = append(replica.PVCs, member.PVC)
		}
	}
	p.Status.Replicas = append(p.Status.Replicas, replica)
	return &p.Status.Replicas[len(p.Status.Replicas)-1]
}

// settle gives a replica its final phase once it has no move under way.
func (p *pass) settle(ctx context.Context, replica *v1alpha1.ReplicaMove) error {
	pvcs, err := p.engine.Kube.CoreV1().PersistentVolumeClaims(p.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	moved := replica.Phase != v1alpha1.ReplicaRollingBack
	for _, pvc := range pvcs.Items {
		moved = moved && !slices.Contains(replica.OldPersistentVolumes, pvc.Spec.VolumeName)
		if slices.Contains(replica.PVCs, pvc.Name) && pvc.Status.Phase == corev1.ClaimLost {
			p.end(v1alpha1.MoveFailed, "RecordLost", fmt.Sprintf("PVC %s is Lost, and its PersistentVolume no longer has the move's record. "+
				"The move's snapshots and volumes are kept, with the label %s.", pvc.Name, move.Key))
			replica.Phase = v1alpha1.ReplicaPending
			return nil
		}
	}
	if !moved && replica.Phase != v1alpha1.ReplicaRollingBack {
		replica.Failure = byHand
	}
	replica.Step, replica.Message, replica.SnapshotPercent, replica.LastProgressTime = "", "", nil, nil
	if replica.Phase, replica.CompletionTime = v1alpha1.ReplicaMoved, new(metav1.Now()); moved {
		return nil
	}
	if replica.Phase = v1alpha1.ReplicaRolledBack; replica.Failure != "" && !p.cancelled() {
		p.end(v1alpha1.MoveFailed, "RolledBack", fmt.Sprintf("%s was rolled back: %s", replica.Name, replica.Failure))
	}
	return nil
}

// drive takes the replica that is moving as far as it can go now, forward or back.
func (p *pass) drive(ctx context.Context, m *move.Move, replica *v1alpha1.ReplicaMove) time.Duration {
	m.Options = move.Options{Unattended: true, Paused: p.Spec.Paused, SkipReady: p.cancelled(), KeepFor: keepFor(p.Spec), MayFallBack: p.Spec.FromLatestSnapshot}
	p.Status.Phase = v1alpha1.MoveRunning
	if m.RollingBack() && replica.Phase != v1alpha1.ReplicaRollingBack {
		replica.Failure = byHand
	}
	undo := p.cancelled() || m.RollingBack() || replica.Phase == v1alpha1.ReplicaRollingBack
	if !undo {
		err := m.Retarget(ctx, p.request(replica))
		if undo = errors.Is(err, move.ErrRestart); err != nil && !undo {
			return p.judge(ctx, m, replica, replica.Step, err)
		}
	}
	if undo {
		switch refusal := m.CheckRollback(ctx); {
		case refusal == nil:
			return p.rollBack(ctx, m, replica)
		case !move.IsPermanent(refusal) || m.RollingBack():
			return p.stall(replica, refusal)
		}
		replica.Failure = ""
	}
	return p.forward(ctx, m, replica)
}

func (p *pass) forward(ctx context.Context, m *move.Move, replica *v1alpha1.ReplicaMove) time.Duration {
	step, err := replica.Step, m.CheckResumable()
	if err == nil {
		step, err = move.Run(ctx, m.Steps())
	}
	switch {
	case m.Reached(move.Bound):
		replica.Phase = v1alpha1.ReplicaStarting
	case m.Stopping():
		replica.Phase = v1alpha1.ReplicaMoving
	default:
		if replica.Phase, replica.StopTime = v1alpha1.ReplicaPreparing, nil; p.Spec.Paused {
			p.Status.Phase = v1alpha1.MovePaused
		}
	}
	if m.Stopping() && replica.StopTime == nil && len(m.Records()[0].Pods) > 0 {
		replica.StopTime = new(metav1.Now())
	}
	return p.judge(ctx, m, replica, step, err)
}

// judge rolls the replica back if the step that has ended with an error has failed for good, or for too long.
func (p *pass) judge(ctx context.Context, m *move.Move, replica *v1alpha1.ReplicaMove, step string, err error) time.Duration {
	after := p.observe(m, replica, step, err)
	failure := p.failure(replica, err)
	if failure == "" {
		return after
	}
	if m.MayFallBack {
		if switched, err := m.FallBack(ctx); switched {
			replica.LastProgressTime = nil
			return p.observe(m, replica, step, nil)
		} else if err != nil {
			failure += ", and " + err.Error()
		}
	}
	if refusal := m.CheckRollback(ctx); refusal != nil {
		return p.stall(replica, fmt.Errorf("%s. It is not rolled back: %w", failure, refusal))
	}
	replica.Failure = failure
	return p.rollBack(ctx, m, replica)
}

func (p *pass) rollBack(ctx context.Context, m *move.Move, replica *v1alpha1.ReplicaMove) time.Duration {
	if replica.Phase != v1alpha1.ReplicaRollingBack {
		replica.Phase = v1alpha1.ReplicaRollingBack // The reason is stored first, since no record outlasts the rollback.
		return 0
	}
	step, err := move.Run(ctx, m.RollbackSteps())
	if move.IsPermanent(err) {
		return p.stall(replica, err)
	}
	return p.observe(m, replica, step, err)
}

// stall reports a replica that needs an administrator, and goes on trying. It does not keep a VolumeMove, and so
// its namespace, from being deleted: the record and the copies stay, and the command can go on from there.
func (p *pass) stall(replica *v1alpha1.ReplicaMove, cause error) time.Duration {
	p.say(replica, sentence(cause))
	p.reason = move.Stalled
	if p.DeletionTimestamp != nil && move.IsPermanent(cause) {
		p.end(v1alpha1.MoveFailed, move.Stalled, p.Status.Message)
	}
	return idlePoll
}
