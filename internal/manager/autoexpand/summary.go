package autoexpand

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/manager/policystatus"
	"github.com/zonal-csi/zonal/internal/volumepolicy"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// summary is the state of the PVCs that name one policy.
type summary struct {
	pvcs, usageUnknown, policyNotFound int
	// notable have a problem or a recommendation.
	notable []notablePVC
}

type notablePVC struct {
	*pvc

	problem  volumepolicy.Problem
	message  string
	timeLeft float64
}

// summarize updates the metrics, and the status of each policy.
func (c *controller) summarize(ctx context.Context, cluster *cluster) {
	summaries := map[string]*summary{}
	for _, p := range cluster.policies {
		if p.Spec.AutoExpand != nil {
			summaries[p.Name] = &summary{}
		}
	}
	for _, w := range c.watched {
		if summaries[w.policyName] == nil {
			summaries[w.policyName] = &summary{}
		}
		summaries[w.policyName].add(w)
	}
	c.metrics.summaries.Store(&summaries)
	for i := range cluster.policies {
		policystatus.Update(ctx, c.policies, &cluster.policies[i], summaries[cluster.policies[i].Name].writeTo)
	}
}

func (s *summary) add(w *watchedPVC) {
	if w.policy == nil {
		s.policyNotFound++
		return
	}
	s.pvcs++
	n := notablePVC{pvc: w.pvc, problem: w.status.Problem, message: w.status.Message, timeLeft: -1}
	if w.timeLeft != never && w.unknown == nil {
		n.timeLeft = w.timeLeft.Seconds()
	}
	if w.unknown != nil {
		s.usageUnknown++
		n.problem, n.message = cmp.Or(n.problem, volumepolicy.UsageUnknown), cmp.Or(n.message, w.unknown.Error())
	}
	if n.problem != "" || w.status.Recommended > 0 {
		s.notable = append(s.notable, n)
	}
}

// writeTo names one PVC, and always the same, so that the status stays as it is while the problems do.
func (s *summary) writeTo(p *v1alpha1.VolumePolicy) {
	if s == nil {
		p.Status.AutoExpand = nil
		meta.RemoveStatusCondition(&p.Status.Conditions, v1alpha1.AutoExpandDegraded)
		return
	}
	p.Status.AutoExpand = &v1alpha1.AutoExpandStatus{PVCs: int32(s.pvcs)}
	condition := metav1.Condition{Type: v1alpha1.AutoExpandDegraded, Status: metav1.ConditionFalse, Reason: "AsExpected", ObservedGeneration: p.Generation}
	if troubled := slices.DeleteFunc(slices.Clone(s.notable), func(n notablePVC) bool { return n.problem == "" }); len(troubled) > 0 {
		first := slices.MinFunc(troubled, func(a, b notablePVC) int { return cmp.Compare(a.String(), b.String()) })
		condition.Status, condition.Reason = metav1.ConditionTrue, string(first.problem)
		condition.Message = fmt.Sprintf("%d of %d PVCs may fill. %s: %.900s", len(troubled), s.pvcs, first, first.message)
		// The text of a network error has a new port number each time.
		if old := meta.FindStatusCondition(p.Status.Conditions, condition.Type); old != nil && first.problem == volumepolicy.UsageUnknown &&
			old.Reason == condition.Reason && sameSubject(old.Message, condition.Message) {
			condition.Message = old.Message
		}
	}
	meta.SetStatusCondition(&p.Status.Conditions, condition)
}

func sameSubject(a, b string) bool {
	a, _, _ = strings.Cut(a, ":")
	b, _, _ = strings.Cut(b, ":")
	return a == b
}
