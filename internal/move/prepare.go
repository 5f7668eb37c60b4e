package move

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	// staleAfter is the age at which a first snapshot is worth following with another.
	staleAfter = 5 * time.Minute
	// snapshotInterval is the least time that EC2 allows between two snapshots of one volume.
	snapshotInterval = 15 * time.Second
)

// prepare does all that can be done while the pods run. Snapshots are incremental, so the last snapshot then copies
// only the blocks that changed since the first. Nothing but a restore shows that EC2 can use the KMS key, and has the
// capacity and the quota.
func (m *Move) prepare(ctx context.Context) error {
	if err := m.each(ctx, (*mover).checkNotDeleted); err != nil {
		return err
	}
	if m.Paused {
		return waitUnbounded("the move to be resumed")
	}
	if err := m.each(ctx, (*mover).rehearse); err != nil {
		return err
	}
	if m.Unattended { // There is no use in another snapshot until the pods can stop.
		pods, err := m.users(ctx)
		if err != nil {
			return err
		}
		if err := m.checkEviction(ctx, slices.DeleteFunc(pods, isTerminating)); err != nil {
			return err
		}
	}
	return m.each(ctx, (*mover).refreshFirstSnapshot)
}

// firstSnapshot returns nil, and no error, if the downtime has begun, so that there is nothing left to gain.
func (v *mover) firstSnapshot(ctx context.Context) (*corev1.PersistentVolume, *unstructured.Unstructured, error) {
	r := v.record
	old, err := v.oldVolume(ctx)
	if err != nil || !v.hasClaimRef(old, v.name) {
		return nil, nil, err
	}
	if source, err := v.workPVC(ctx, r.sourcePVC()); err != nil || uidIfRequests(source, old.Name) != "" {
		return nil, nil, err
	}
	name := r.firstSnapshot()
	if r.FromSnapshot != nil {
		name = r.lastSnapshot()
	}
	snapshot, err := v.snapshot(ctx, old, name, &r.Retries.FirstSnapshot)
	if waiting := AsWaiting(err); waiting != nil && waiting.Percent != nil {
		waiting.Unbounded = !v.move.MayFallBack // It copies the whole volume, and nothing is down.
	}
	return old, snapshot, err
}

func (v *mover) rehearse(ctx context.Context) error {
	r := v.record
	old, snapshot, err := v.firstSnapshot(ctx)
	if snapshot == nil || r.Rehearsed || r.FromSnapshot != nil { // A replica that is down gains nothing by a trial.
		return err
	}
	if _, err := v.provision(ctx, old, r.trialPVC(), r.trialPVC(), snapshot.GetName()); err != nil {
		if waiting := AsWaiting(err); waiting != nil {
			waiting.For = "a trial of " + waiting.For
		}
		return err
	}
	r.Rehearsed = true
	if err := v.save(ctx, nil); err != nil {
		return err
	}
	return ignoreNotFound(v.workPVCs().Delete(ctx, r.trialPVC(), metav1.DeleteOptions{}))
}

func (v *mover) refreshFirstSnapshot(ctx context.Context) error {
	r := v.record
	_, snapshot, err := v.firstSnapshot(ctx)
	if snapshot == nil || r.FromSnapshot != nil {
		return err
	}
	switch age := time.Since(snapshot.GetCreationTimestamp().Time); {
	case age > staleAfter && r.Retries.FirstSnapshot < maxRetries:
		r.Retries.FirstSnapshot++
		return cmp.Or[error](v.save(ctx, nil), waitFor("another snapshot of PVC %s, to catch up with its writes", v.name))
	case age < snapshotInterval && v.move.Unattended:
		return waitUnbounded("EC2 to allow the next snapshot of PVC %s", v.name)
	}
	return nil
}
