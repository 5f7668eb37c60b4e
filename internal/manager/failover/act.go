package failover

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	retryInterval = 5 * time.Second
	// podGCPeriod is how often kube-controller-manager deletes the terminating pods of nodes that are out of service.
	podGCPeriod = 20 * time.Second
)

func (c *controller) taint(ctx context.Context, w *watchedNode) {
	now := c.now()
	taint := corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: taintValue, Effect: corev1.TaintEffectNoExecute, TimeAdded: &metav1.Time{Time: now}}
	err := c.setTaints(ctx, w, append(slices.Clone(w.taints), taint))
	if !isOutdated(err) {
		w.taintSent = now // A request that failed may still have taken effect.
	}
	if err == nil {
		c.taintsTotal.Inc()
		c.record(w, corev1.EventTypeWarning, "OutOfService", "Instance %s is %s, so the node is tainted %s, and its pods and volumes move", w.instance.ID, w.state, taint.ToString())
	}
}

// lift waits for Ready, and not just for the instance to start. Until then no pod belongs on the node, and the taint
// keeps its volumes moving.
func (c *controller) lift(ctx context.Context, w *watchedNode) {
	if w.mayWrite(c.now()) && c.setTaints(ctx, w, slices.DeleteFunc(slices.Clone(w.taints), isOurs)) == nil {
		c.record(w, corev1.EventTypeNormal, "BackInService", "The node is Ready, so the taint %s is lifted", corev1.TaintNodeOutOfService)
	}
}

// setTaints fails with a conflict unless the Node is as the cache has it.
func (c *controller) setTaints(ctx context.Context, w *watchedNode, taints []corev1.Taint) error {
	var change struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     struct {
			Taints []corev1.Taint `json:"taints"` // NodeSpec would omit an empty list.
		} `json:"spec"`
	}
	change.Metadata.ResourceVersion, change.Spec.Taints = w.resourceVersion, taints
	patch, err := json.Marshal(change)
	if err == nil {
		_, err = c.Kube.CoreV1().Nodes().Patch(ctx, w.name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	if err == nil || isOutdated(err) {
		w.outdated = w.resourceVersion
	} else {
		c.fail(w, "change the node's taints", err)
	}
	return err
}

func isOutdated(err error) bool { return apierrors.IsConflict(err) || apierrors.IsNotFound(err) }

func (c *controller) fail(w *watchedNode, action string, err error) {
	w.retryAt = c.now().Add(retryInterval)
	klog.ErrorS(err, "Cannot "+action, "node", w.name)
	c.warnOnce(w, "FailoverError", "Cannot %s: %.900v", action, err)
}

// deleteTerminatingPods does what the pod garbage collector would do up to podGCPeriod later. Kubernetes has evicted
// these pods, and so has applied their tolerations.
func (c *controller) deleteTerminatingPods(ctx context.Context, w *watchedNode) {
	if now := c.now(); now.Sub(w.taintedAt()) < podGCPeriod && w.mayWrite(now) {
		if err := c.forceDelete(ctx, w.name); err != nil {
			c.fail(w, "delete the node's terminating pods", err)
		}
	}
}

func (c *controller) forceDelete(ctx context.Context, nodeName string) error {
	core := c.Kube.CoreV1()
	// The API server's cache will do, since no pod stops terminating or changes its node.
	list, err := core.Pods("").List(ctx, metav1.ListOptions{ResourceVersion: "0", FieldSelector: fields.OneTermEqualSelector("spec.nodeName", nodeName).String()})
	if err != nil {
		return err
	}
	// A pod with no grace period left waits only for its finalizers.
	pods := slices.DeleteFunc(list.Items, func(p corev1.Pod) bool {
		return p.DeletionTimestamp == nil || ptr.Deref(p.DeletionGracePeriodSeconds, 0) == 0
	})
	if len(pods) == 0 {
		return nil
	}
	current, err := core.Nodes().Get(ctx, nodeName, metav1.GetOptions{})
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	if n := nodeOf(current, c.Driver); n == nil || n.isReady() || !n.isTainted() {
		return nil
	}
	var failure error
	for _, pod := range pods {
		// The UID spares a StatefulSet's new pod of the same name.
		force := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}
		if err := core.Pods(pod.Namespace).Delete(ctx, pod.Name, force); err == nil {
			klog.InfoS("Force-deleted a terminating pod", "pod", klog.KObj(&pod), "node", nodeName)
		} else if !isOutdated(err) {
			failure = err
		}
	}
	return failure
}
