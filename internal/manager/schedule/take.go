package schedule

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
)

// takeDue creates the snapshots that are due, starting with the PVCs that have waited longest.
func (p *pass) takeDue(ctx context.Context) {
	var due []*scheduledPVC
	for _, s := range p.scheduled {
		if _, isDue := p.attemptFor(s); isDue {
			due = append(due, s)
		}
	}
	slices.SortFunc(due, func(a, b *scheduledPVC) int {
		return cmp.Or(cmp.Compare(a.requested.run, b.requested.run), cmp.Compare(a.uid, b.uid))
	})
	namespaces := map[string]*podGroups{}
	for _, s := range due {
		next, isDue := p.attemptFor(s)
		if !isDue || ctx.Err() != nil { // It was in an earlier PVC's group.
			continue
		}
		members, hasNoPod, err := []*scheduledPVC{s}, false, error(nil)
		if s.policy.VolumeGroupSnapshotClassName != "" && !p.groupAPI.Empty() {
			if namespaces[s.namespace] == nil {
				namespaces[s.namespace] = p.readPods(ctx, s.namespace)
			}
			group := namespaces[s.namespace].byPVC[s]
			if err, hasNoPod = namespaces[s.namespace].err, group == nil; !hasNoPod {
				members = group.members
			}
		}
		if err == nil {
			err = p.take(ctx, members, next, hasNoPod)
		}
		for _, member := range members {
			if err == nil {
				member.requested, member.failedRequest = next, nil
			} else if ctx.Err() == nil {
				member.failedRequest = &failedRequest{p.now(), err}
			}
		}
		if err != nil && ctx.Err() == nil {
			klog.ErrorS(err, "Cannot create a snapshot", "pvc", s.String())
			p.metrics.failures.WithLabelValues(s.policy.name, string(snapshotNotCreated)).Inc()
		}
	}
}

func (p *pass) attemptFor(s *scheduledPVC) (attempt, bool) {
	if !p.isActive(s) || s.failedRequest.isRecent(p.now()) {
		return attempt{}, false
	}
	next, isDue := s.history.due(s.policy, time.Unix(s.created, 0), p.now())
	if isDue = isDue && next.isAfter(s.requested); !isDue {
		s.failedRequest = nil // A request that timed out may have succeeded.
	}
	return next, isDue
}

func (p *pass) take(ctx context.Context, members []*scheduledPVC, a attempt, hasNoPod bool) error {
	first, isGroup := members[0], len(members) > 1
	r := &record{Policy: first.policy.name, Run: time.Unix(a.run, 0).UTC(), Retry: int(a.retry), Class: first.policy.classFor(isGroup), Ungrouped: hasNoPod}
	for _, member := range members {
		r.PVCs = append(r.PVCs, pvcRef{member.name, member.uid})
	}
	if isGroup {
		if err := p.labelGroup(ctx, members, r.group()); err != nil {
			return err
		}
	}
	object := r.object(first.namespace, p.groupAPI)
	_, err := p.Dynamic.Resource(p.resource(isGroup)).Namespace(first.namespace).Create(ctx, object, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot create a %s: %w", object.GetKind(), err)
	}
	klog.V(2).InfoS("Created a scheduled snapshot", "kind", object.GetKind(), "snapshot", klog.KObj(object), "volumePolicy", r.Policy)
	p.metrics.created.WithLabelValues(r.Policy).Inc()
	if hasNoPod && (len(first.history) == 0 || !first.history[0].origin.Value().ungrouped) {
		p.event(first.pvc, corev1.EventTypeNormal, "SnapshotNotGrouped",
			fmt.Sprintf("No running pod has this PVC, so VolumePolicy %s takes it singly until one does, starting with VolumeSnapshot %s.", r.Policy, object.GetName()))
	}
	return nil
}
