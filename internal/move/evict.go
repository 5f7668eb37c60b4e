package move

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/zonal-csi/zonal/internal/topology"
)

// movingZone is the value of the old PersistentVolume's zone label from just before the eviction. No node has it, so
// the scheduler holds back the pod that replaces the evicted one. Raising the fence first would do that too, but
// Kubernetes takes up to a minute longer to detach the volume of a pod whose PVC was Lost before it stopped.
const movingZone = "moving"

func (v *mover) labelMoving(pv *corev1.PersistentVolume) {
	if v.record.ZoneLabel == nil {
		v.record.ZoneLabel = new(pv.Labels[topology.Zone])
	}
	metav1.SetMetaDataLabel(&pv.ObjectMeta, topology.Zone, movingZone)
}

func (r *Record) restoreZoneLabel(pv *corev1.PersistentVolume) {
	if pv.Labels[topology.Zone] == movingZone {
		if delete(pv.Labels, topology.Zone); ptr.Deref(r.ZoneLabel, "") != "" {
			pv.Labels[topology.Zone] = *r.ZoneLabel
		}
	}
}

// evict takes the pods, of which there is at least one, a step towards being gone.
func (m *Move) evict(ctx context.Context, pods []corev1.Pod) error {
	m.engine.evicting.Lock()
	defer m.engine.evicting.Unlock()
	running := slices.DeleteFunc(slices.Clone(pods), isTerminating)
	chosen, labelled := m.movers[0].record.Pods, !slices.ContainsFunc(m.Records(), func(r *Record) bool { return r.ZoneLabel == nil })
	isRunning := func(uid types.UID) bool {
		return slices.ContainsFunc(running, func(pod corev1.Pod) bool { return pod.UID == uid })
	}

	if down := labelled && (len(chosen) == 0 || slices.ContainsFunc(chosen, func(uid types.UID) bool { return !isRunning(uid) })); !down {
		if err := m.checkEviction(ctx, running); err != nil {
			return cmp.Or(m.each(ctx, (*mover).unlabel), err)
		}
		if !labelled {
			// The wait gives the scheduler time to see the label.
			return cmp.Or[error](m.label(ctx, pods), waitFor("the scheduler to hold back the next pod"))
		}
	}
	if slices.ContainsFunc(running, func(pod corev1.Pod) bool { return !hasEnded(pod) && !slices.Contains(chosen, pod.UID) }) {
		// A pod was scheduled despite the label, and so might the next one be.
		if err := m.each(ctx, (*mover).raiseFence); err != nil {
			return err
		}
	}
	return m.evictAll(ctx, pods)
}

func (m *Move) label(ctx context.Context, pods []corev1.Pod) error {
	return m.each(ctx, func(v *mover, ctx context.Context) error {
		v.record.Pods = nil
		for _, pod := range pods {
			if !hasEnded(pod) || isTerminating(pod) { // Nothing replaces a pod that has completed.
				v.record.Pods = append(v.record.Pods, pod.UID)
			}
		}
		return v.save(ctx, func(pv *corev1.PersistentVolume) error {
			v.labelMoving(pv)
			return nil
		})
	})
}

// unlabel lets pods be scheduled again, while the eviction has to wait.
func (v *mover) unlabel(ctx context.Context) error {
	r := v.record
	if r.ZoneLabel == nil {
		return nil
	}
	labelled := *r
	r.ZoneLabel, r.Pods = nil, nil
	return v.save(ctx, func(pv *corev1.PersistentVolume) error {
		labelled.restoreZoneLabel(pv)
		return nil
	})
}

// checkEviction succeeds if the pods can be stopped now.
func (m *Move) checkEviction(ctx context.Context, running []corev1.Pod) error {
	if m.Paused {
		return waitUnbounded("the move to be resumed")
	}
	for _, pod := range running {
		if metav1.GetControllerOf(&pod) == nil {
			return barePodError(pod)
		}
		// An eviction counts against a Job's backoffLimit, and its work may not be resumable.
		if metav1.GetControllerOf(&pod).Kind == "Job" && !hasEnded(pod) && m.movers[0].record.FromSnapshot == nil {
			return waitUnbounded("pod %s of a Job to finish, or to be deleted", pod.Name)
		}
		if err := m.awaitOtherReplicas(ctx, pod, running); err != nil {
			return err
		}
		err := m.engine.evictPod(ctx, pod, &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
		if waiting := AsWaiting(err); waiting != nil {
			waiting.Unbounded = true
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func barePodError(pod corev1.Pod) error {
	return permanent("pod %s has no controller, so nothing would create it again: delete it yourself, and move its PVCs", pod.Name)
}

// awaitOtherReplicas keeps all but one replica up, also where there is no PodDisruptionBudget.
func (m *Move) awaitOtherReplicas(ctx context.Context, pod corev1.Pod, own []corev1.Pod) error {
	if !isReady(pod) {
		return nil // It is down already.
	}
	pods, err := m.engine.Kube.CoreV1().Pods(m.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	owner, replicas := metav1.GetControllerOf(&pod), int32(0)
	for _, other := range pods.Items {
		if ref := metav1.GetControllerOf(&other); ref == nil || ref.UID != owner.UID || hasEnded(other) && !isTerminating(other) {
			continue
		}
		if replicas++; !isReady(other) && !slices.ContainsFunc(own, func(p corev1.Pod) bool { return p.UID == other.UID }) {
			return waitUnbounded("pod %s to be Ready, before pod %s is evicted", other.Name, pod.Name)
		}
	}
	if owner.APIVersion != "apps/v1" || owner.Kind != "StatefulSet" {
		return nil
	}
	set, err := ifFound(m.engine.Kube.AppsV1().StatefulSets(m.namespace).Get(ctx, owner.Name, metav1.GetOptions{}))
	if set != nil && min(replicas, set.Status.AvailableReplicas) < ptr.Deref(set.Spec.Replicas, 1) {
		return waitUnbounded("every replica of StatefulSet %s to be available, before pod %s is evicted", set.Name, pod.Name)
	}
	return err
}

// evictAll returns a wait for the pods to be gone, or an error.
func (m *Move) evictAll(ctx context.Context, pods []corev1.Pod) error {
	waiting := waitUnbounded("pod %s to stop", pods[0].Name)
	for _, pod := range pods {
		options := &metav1.DeleteOptions{}
		if m.movers[0].record.FromSnapshot != nil {
			dead, err := m.engine.onDeadNode(ctx, []corev1.Pod{pod})
			if err != nil {
				return err
			}
			if dead != nil {
				options.GracePeriodSeconds = new(int64(0)) // No kubelet will confirm that it has stopped.
			}
		}
		if !isTerminating(pod) || options.GracePeriodSeconds != nil {
			if err := m.engine.evictPod(ctx, pod, options); err != nil {
				return err
			}
		}
		// Only the grace period of a pod that was there from the start is no sign of a fault.
		if !slices.Contains(m.movers[0].record.Pods, pod.UID) || isTerminating(pod) && pod.DeletionTimestamp.Time.Before(time.Now()) {
			waiting = waitFor("pod %s to stop", pod.Name)
		}
	}
	return waiting
}

func (e *Engine) evictPod(ctx context.Context, pod corev1.Pod, options *metav1.DeleteOptions) error {
	options.Preconditions = &metav1.Preconditions{UID: &pod.UID}
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: options}
	// The typed client would sleep and retry for as long as a PodDisruptionBudget asks it to.
	err := e.Kube.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		MaxRetries(0).Body(eviction).Do(ctx).Error()
	switch {
	case err == nil, apierrors.IsNotFound(err):
		return nil
	case apierrors.IsTooManyRequests(err):
		cause, _ := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause)
		return waitFor("the eviction of pod %s to be allowed: %s", pod.Name, cmp.Or(cause.Message, err.Error()))
	}
	return fmt.Errorf("cannot evict pod %s: %w", pod.Name, err)
}

// onDeadNode returns the first of the pods whose node is not Ready, or nil.
func (e *Engine) onDeadNode(ctx context.Context, pods []corev1.Pod) (*corev1.Pod, error) {
	for _, pod := range pods {
		if pod.Spec.NodeName == "" {
			continue
		}
		nodes, err := e.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + pod.Spec.NodeName})
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(nodes.Items, isNodeReady) {
			return &pod, nil
		}
	}
	return nil, nil
}
