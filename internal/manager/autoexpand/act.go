package autoexpand

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/volumepolicy"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

const (
	// writesPerPass bounds the load on the API server when many PVCs get a policy at once.
	writesPerPass = 100
	// problemLingers keeps a forecast that comes and goes from causing a write each time.
	problemLingers = 5 * time.Minute
)

// act makes the expansions first, in the order of the tasks.
func (c *controller) act(ctx context.Context, cluster *cluster, tasks []*task, untracked []*watchedPVC) {
	budget := writesPerPass
	decisions := make([]decision, len(tasks))
	expanded := make([]bool, len(tasks))
	for i, t := range tasks {
		t.situation.limit = t.situation.limit.lower(cluster.limitOf(t.pvc, t.policy))
		decisions[i] = t.situation.decide()
		// A refusal is recorded like any other problem.
		if d := &decisions[i]; d.expandTo > 0 && !t.policy.RecommendOnly {
			if expanded[i] = true; budget > 0 && c.mayRetry(t.watchedPVC) {
				budget--
				expanded[i] = c.expand(ctx, cluster, t, d)
			}
		}
	}
	for i, t := range tasks {
		switch status, changed := t.nextStatus(decisions[i], c.now()); {
		case !changed && t.unrecorded == nil:
			t.policyChanged = false
		case !expanded[i] && budget > 0:
			budget--
			if !isOutdated(c.write(ctx, t.watchedPVC, status, 0)) {
				t.policyChanged = false
				c.reportStatus(t, decisions[i], status)
			}
		}
	}
	for _, w := range untracked[:min(len(untracked), budget)] {
		_ = c.write(ctx, w, volumepolicy.Status{Volume: w.status.Volume, Modifications: w.modifications()}, 0) // The next pass tries again.
	}
}

// mayRetry keeps a webhook that refuses an expansion from being asked in every pass.
func (c *controller) mayRetry(w *watchedPVC) bool { return c.now().Sub(w.refused) > time.Minute }

// expand returns false if the API server refused the request, which is then d's problem.
func (c *controller) expand(ctx context.Context, cluster *cluster, t *task, d *decision) bool {
	s := &t.situation
	status, _ := t.nextStatus(*d, s.now)
	if d.problem == "" {
		status = volumepolicy.Status{Volume: status.Volume}
	}
	// A volume that was expanded in EC2 alone may have this size already, and its filesystem too.
	if status.Modifications = d.modifications; d.expandTo > cloud.GiB(s.volume.SizeGiB) {
		status.Modifications = d.modifications.plus(s.modificationTo(d.expandTo))
	}
	err := c.write(ctx, t.watchedPVC, status, d.expandTo)
	// A webhook that does not answer gives an internal error. That may pass, so the next pass tries again.
	if refused := apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err); refused || apierrors.IsInternalError(err) {
		if refused {
			t.refused = s.now
		}
		d.problem, d.message, d.timeLeft = volumepolicy.ExpansionNotAllowed, fmt.Sprintf("the request for %dGi was refused: %.500v", d.expandTo, err), s.timeLeft(s.size)
		return false
	}
	if err == nil {
		t.volume = nil
		cluster.charge(t.pvc, d.expandTo)
		c.metrics.expansions.WithLabelValues(t.policyName).Inc()
		c.event(t.pvc, corev1.EventTypeNormal, "Expanding", fmt.Sprintf("Expand to %dGi", d.expandTo),
			fmt.Sprintf("%s VolumePolicy %s raises the request from %dGi to %dGi. %s.", describeUsage(s, s.timeLeft(s.size)), t.policyName, s.size, d.expandTo, d.why))
		c.reportStatus(t, *d, status)
	}
	return true
}

// nextStatus changes the status only for news: another problem, much less time left, or a much different recommendation.
func (t *task) nextStatus(d decision, now time.Time) (status volumepolicy.Status, changed bool) {
	status = t.status
	status.Modifications = t.modifications()
	if d.problem != "" {
		t.problemSeen, t.timeLeft = now, d.timeLeft
		known := never
		if !status.FullAt.IsZero() {
			known = status.FullAt.Sub(now)
		}
		// The messages of the other problems vary while nothing changes.
		newLimit := d.message != status.Message && (d.problem == volumepolicy.MaxSizeReached || d.problem == volumepolicy.QuotaReached)
		sooner, didNotFill := d.timeLeft < known/2 && known > problemLingers, d.timeLeft > 0 && known < -problemLingers
		if d.problem != status.Problem || newLimit || sooner || didNotFill {
			if status.Problem, status.Message, status.FullAt = d.problem, d.message, (time.Time{}); d.timeLeft != never {
				status.FullAt = now.Add(d.timeLeft).UTC().Truncate(time.Second)
			}
		}
	} else if now.Sub(t.problemSeen) > problemLingers || !t.situation.needsAttention() && status.FullAt.IsZero() {
		status.Problem, status.Message, status.FullAt = "", "", time.Time{}
	}
	status.Recommended = t.recommendation(d)
	return status, !reflect.DeepEqual(status, t.status)
}

// recommendation stays as it is while the volume needs one, unless the policy changes, the forecast has risen by much
// or it no longer applies.
func (t *task) recommendation(d decision) cloud.GiB {
	switch old := t.status.Recommended; {
	case !t.policy.RecommendOnly || !t.situation.needsAttention():
		return 0
	case t.policyChanged || d.expandTo > old+old/4 || old <= t.size || old > t.situation.limit.size:
		return d.expandTo
	default:
		return old
	}
}

// write records a status, and with it raises the request if size is not 0. It fails if the PVC has changed since it was read.
func (c *controller) write(ctx context.Context, w *watchedPVC, status volumepolicy.Status, size cloud.GiB) error {
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
		Spec json.RawMessage `json:"spec,omitempty"`
	}
	patch.Metadata.ResourceVersion, patch.Metadata.Annotations = w.resourceVersion, map[string]*string{volumepolicy.StatusAnnotation: status.Annotation()}
	if size > 0 {
		patch.Spec = fmt.Appendf(nil, `{"resources": {"requests": {"storage": "%dGi"}}}`, size)
	}
	data, err := json.Marshal(patch)
	if err == nil {
		_, err = c.Kube.CoreV1().PersistentVolumeClaims(w.namespace).Patch(ctx, w.name, types.MergePatchType, data, metav1.PatchOptions{})
	}
	switch {
	case err == nil:
		w.othersModifications, w.unrecorded = nil, nil
	case !isOutdated(err):
		// What refuses a larger request may refuse the annotation too. The problem must still reach the metrics.
		if size == 0 {
			w.unrecorded = &status
		}
		klog.ErrorS(err, "Cannot update a PVC", "pvc", w.String())
	}
	return err
}

func isOutdated(err error) bool { return apierrors.IsConflict(err) || apierrors.IsNotFound(err) }

// reportStatus gives an event for what is new in a status.
func (c *controller) reportStatus(t *task, d decision, status volumepolicy.Status) {
	s := &t.situation
	if d.problem != "" && (status.Problem != t.status.Problem || status.Message != t.status.Message || !status.FullAt.Equal(t.status.FullAt)) {
		c.event(t.pvc, corev1.EventTypeWarning, string(d.problem), "Forecast at "+s.now.UTC().Format(time.RFC3339),
			fmt.Sprintf("%s VolumePolicy %s cannot keep it from filling: %s.", describeUsage(s, d.timeLeft), t.policyName, d.message))
	}
	if status.Recommended > 0 && status.Recommended != t.status.Recommended {
		c.event(t.pvc, corev1.EventTypeNormal, "ExpansionRecommended", fmt.Sprintf("Recommend %dGi", status.Recommended),
			fmt.Sprintf("%s Without recommendOnly, VolumePolicy %s would raise the request from %dGi to %dGi. %s.",
				describeUsage(s, s.timeLeft(s.size)), t.policyName, s.size, status.Recommended, d.why))
	}
}

// reportMissingPolicy is only for a PVC's own annotation. A StorageClass's would give an event to each of its PVCs.
func (c *controller) reportMissingPolicy(p *pvc, name string) {
	if p.choice != "" {
		c.event(p, corev1.EventTypeWarning, string(volumepolicy.PolicyNotFound), "Expand", fmt.Sprintf("There is no VolumePolicy %q.", name))
	}
}

func describeUsage(s *situation, timeLeft time.Duration) string {
	text := fmt.Sprintf("The filesystem is %d%% full", s.usage.Bytes.Percent())
	if s.usage.Inodes.Percent() > s.usage.Bytes.Percent() || s.usage.Inodes.Percent() >= s.policy.InodeThreshold {
		text += fmt.Sprintf(", has used %d%% of its inodes", s.usage.Inodes.Percent())
	}
	switch timeLeft {
	case 0:
		return text + ", and has no time left."
	case never:
		return text + ", and is not filling steadily."
	}
	return text + ", and has about " + duration.HumanDuration(timeLeft) + " left."
}

// event needs an action that tells it from earlier ones, or the recorder drops its note.
func (c *controller) event(p *pvc, kind, reason, action, note string) {
	klog.InfoS("Automatic expansion", "pvc", p.String(), "reason", reason, "message", note)
	object := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: p.namespace, Name: p.name, UID: p.uid}}
	c.Events.Eventf(object, nil, kind, reason, action, "%.900s", note)
}
