package schedule

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/manager/policystatus"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// reason is that of an event and of the condition, and a metric's label.
type reason string

const (
	invalidSchedule    reason = "InvalidSchedule"
	invalidTimeZone    reason = "InvalidTimeZone"
	groupsUnavailable  reason = "GroupSnapshotsUnavailable"
	policyNotFound     reason = "PolicyNotFound"
	inTreeVolume       reason = "InTreeVolume"
	snapshotNotCreated reason = "SnapshotNotCreated"
	snapshotFailed     reason = "SnapshotFailed"
	snapshotError      reason = "SnapshotError"
	snapshotsPending   reason = "SnapshotsPending"
	retentionFailed    reason = "RetentionFailed"
)

// errorGracePeriod lets the sidecar's retries overcome a conflict or a timeout before it is reported.
const errorGracePeriod = 5 * time.Minute

type problem struct {
	reason  reason
	message string
}

// summary is the state of the PVCs that name one policy.
type summary struct {
	// policy is nil if there is none of that name.
	policy    *policy
	ages      []age
	ungrouped int32
	problems  map[reason]int
	// first is the problem of the first PVC by name, so that the status stays as it is while the problems do.
	first    problem
	firstPVC string
}

// age is that of a PVC's newest good snapshot or, if it has none, its own.
type age struct {
	*pvc

	since int64
}

// summarize reports new problems, and updates the metrics and the status of each policy.
func (p *pass) summarize(ctx context.Context) {
	p.noteErrors()
	summaries := map[string]*summary{}
	for name, policy := range p.byName {
		if policy != nil {
			summaries[name] = &summary{policy: policy, problems: map[reason]int{}}
		}
	}
	for name, pvcs := range p.notFound {
		summaries[name] = &summary{problems: map[reason]int{policyNotFound: pvcs}}
	}
	underEarlierPolicy := map[types.UID]int64{}
	for key, h := range p.earlier {
		if good := h.newestGood(); good != nil {
			underEarlierPolicy[key.UID] = max(underEarlierPolicy[key.UID], good.time().Unix())
		}
	}
	for _, s := range p.scheduled {
		found, since := p.problemOf(s), max(s.created, underEarlierPolicy[s.uid])
		if good := s.history.newestGood(); good != nil {
			since = max(since, good.time().Unix())
		}
		summaries[s.policy.name].add(s, found, since)
		// A problem of the policy would give an event to each of its PVCs.
		if found.reason != "" && found.reason != s.reported && found != p.policyProblem(s.policy) {
			p.event(s.pvc, corev1.EventTypeWarning, found.reason, fmt.Sprintf("VolumePolicy %s: %s", s.policy.name, found.message))
		}
		s.reported = found.reason
	}
	p.metrics.summaries.Store(&summaries)
	for i := range p.cluster.policies {
		policystatus.Update(ctx, p.controller.policies, &p.cluster.policies[i], func(object *v1alpha1.VolumePolicy) { p.writeStatus(object, summaries[object.Name]) })
	}
}

// noteErrors remembers a snapshot's error until it is ready, since the status has a copy's only at every other poll.
func (p *pass) noteErrors() {
	known := p.errors
	p.errors = map[types.UID]string{}
	for _, s := range p.snapshots {
		switch message, isKnown := known[s.uid]; {
		case s.isReady || s.isDeleting:
		case isKnown && !s.hasFailed():
			p.errors[s.uid] = message
		case s.hasFailed() || s.err != nil && p.now().Sub(s.time()) >= errorGracePeriod:
			if p.errors[s.uid] = *s.err; !isKnown {
				p.metrics.failures.WithLabelValues(s.origin.Value().policy, string(s.errorReason())).Inc()
			}
		}
	}
}

func (s *snapshot) errorReason() reason {
	if s.hasFailed() {
		return snapshotFailed
	}
	return snapshotError
}

func (p *pass) policyProblem(policy *policy) problem {
	if policy.invalid.reason == "" && policy.VolumeGroupSnapshotClassName != "" && p.groupAPI.Empty() {
		return problem{groupsUnavailable, "the API server does not serve VolumeGroupSnapshots, so each PVC is taken singly: install their CRDs"}
	}
	return policy.invalid
}

func (p *pass) problemOf(s *scheduledPVC) problem {
	switch {
	case s.policy.invalid.reason != "":
		return s.policy.invalid
	case p.volumes[s.uid] == inTree:
		return problem{inTreeVolume, "Kubernetes takes no snapshots of an in-tree awsElasticBlockStore PV"}
	case s.failedRequest != nil:
		return problem{snapshotNotCreated, s.failedRequest.err.Error()}
	}
	for _, snapshot := range s.history {
		if snapshot.isGood() {
			break
		}
		if message, isFailing := p.errors[snapshot.uid]; isFailing {
			return problem{snapshot.errorReason(), fmt.Sprintf("%s: %s", snapshot, message)}
		}
		if snapshot.retry > 0 && !snapshot.isDeleting {
			return problem{snapshotFailed, fmt.Sprintf("%s replaces one that failed, and is not ready yet", snapshot)}
		}
	}
	if pending := s.history.pending(s.policy); len(pending) > 0 {
		oldest := pending[len(pending)-1]
		if len(pending) >= maxPending && pending[0].time().Before(s.policy.lastRun) || p.now().Sub(oldest.time()) >= pendingTimeout {
			return problem{snapshotsPending, fmt.Sprintf("no snapshot has become ready since %s was created, at %s", oldest, oldest.time().UTC().Format(time.RFC3339))}
		}
	}
	for _, snapshot := range s.history {
		if r := p.failedRequests[snapshot.uid]; r != nil {
			return problem{retentionFailed, r.err.Error()}
		}
	}
	return p.policyProblem(s.policy)
}

func (s *summary) add(pvc *scheduledPVC, found problem, since int64) {
	s.ages = append(s.ages, age{pvc.pvc, since})
	if len(pvc.history) > 0 && pvc.history[0].origin.Value().ungrouped && s.policy.VolumeGroupSnapshotClassName != "" {
		s.ungrouped++
	}
	if found.reason == "" {
		return
	}
	if s.problems[found.reason]++; s.firstPVC == "" || pvc.String() < s.firstPVC {
		s.first, s.firstPVC = found, pvc.String()
	}
}

func (p *pass) writeStatus(object *v1alpha1.VolumePolicy, s *summary) {
	if s == nil {
		object.Status.Snapshots = nil
		meta.RemoveStatusCondition(&object.Status.Conditions, v1alpha1.SnapshotsDegraded)
		return
	}
	object.Status.Snapshots = &v1alpha1.SnapshotScheduleStatus{PVCs: int32(len(s.ages)), UngroupedPVCs: s.ungrouped}
	if !s.policy.nextRun.IsZero() {
		object.Status.Snapshots.NextScheduleTime = new(metav1.NewTime(s.policy.nextRun))
	}
	condition := metav1.Condition{Type: v1alpha1.SnapshotsDegraded, Status: metav1.ConditionTrue, ObservedGeneration: object.Generation}
	if own := p.policyProblem(s.policy); own.reason != "" {
		condition.Reason, condition.Message = string(own.reason), own.message
	} else if s.first.reason != "" {
		var troubled int
		for _, pvcs := range s.problems {
			troubled += pvcs
		}
		condition.Reason, condition.Message = string(s.first.reason), fmt.Sprintf("%d of %d PVCs have a problem. %s: %.900s", troubled, len(s.ages), s.firstPVC, s.first.message)
	} else {
		condition.Status, condition.Reason = metav1.ConditionFalse, "AsExpected"
	}
	meta.SetStatusCondition(&object.Status.Conditions, condition)
}

// event has the time in its action, or the recorder would take it for an earlier one and drop its note.
func (c *controller) event(p *pvc, kind string, reason reason, note string) {
	klog.InfoS("Snapshot schedule", "pvc", p.String(), "reason", reason, "message", note)
	object := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: p.namespace, Name: p.name, UID: p.uid}}
	c.Events.Eventf(object, nil, kind, string(reason), "Snapshot at "+c.now().UTC().Format(time.RFC3339), "%.900s", note)
}
