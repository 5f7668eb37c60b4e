package manager

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/utils/ptr"

	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// failingBound is how long a sidecar may retry a request that has failed for good.
const failingBound = time.Minute

// keepFor returns nil, which keeps the volumes, for a value that the CRD would not have admitted.
func keepFor(spec v1alpha1.VolumeMoveSpec) *time.Duration {
	duration, err := strfmt.ParseDuration(strings.ReplaceAll(spec.KeepOldVolumesFor, " ", ""))
	if err != nil {
		return nil
	}
	return &duration
}

// observe records where a run of the steps has ended, and returns the time until the next.
func (p *pass) observe(m *move.Move, replica *v1alpha1.ReplicaMove, step string, err error) time.Duration {
	describe(replica, m)
	if err == nil {
		return 0
	}
	p.say(replica, sentence(err))
	waiting := ptr.Deref(move.AsWaiting(err), move.Waiting{})
	// EC2's percentage is missing whenever it cannot be read, which is no progress.
	advanced := waiting.Percent != nil && !ptr.Equal(waiting.Percent, replica.SnapshotPercent)
	if step != replica.Step || advanced || replica.LastProgressTime == nil {
		replica.Step, replica.SnapshotPercent, replica.LastProgressTime = step, waiting.Percent, new(metav1.Now())
	}
	if !waiting.Unbounded {
		return move.PollInterval(time.Since(replica.LastProgressTime.Time))
	}
	if replica.SnapshotPercent, replica.LastProgressTime = waiting.Percent, nil; m.Stopping() {
		return idlePoll / 4
	}
	return idlePoll
}

// failure says why a replica should be rolled back, or is empty.
func (p *pass) failure(replica *v1alpha1.ReplicaMove, err error) string {
	deadline := time.Duration(cmp.Or(p.Spec.ProgressDeadlineSeconds, 600)) * time.Second
	exceeds := func(since time.Time, bound time.Duration) bool {
		return min(time.Since(since), time.Since(p.leading)) > bound
	}
	switch waiting, bound := move.AsWaiting(err), min(deadline, failingBound); {
	case err == nil:
	case move.IsPermanent(err):
		return err.Error()
	case waiting != nil && !waiting.FailingSince.IsZero() && exceeds(waiting.FailingSince, bound):
		return fmt.Sprintf("after %s it was still %v", bound, err)
	case replica.LastProgressTime != nil && exceeds(replica.LastProgressTime.Time, deadline):
		return fmt.Sprintf("no progress for %s: %v", deadline, err)
	}
	return ""
}
