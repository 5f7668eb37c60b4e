package move

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// podCreationTime is how long a pod is waited for if it is not known whether its controller wants one.
	podCreationTime = time.Minute
	// podStartTime is how long after it got its node a pod may be starting before its status shows that.
	podStartTime = 30 * time.Second
)

// awaitReady waits for the pods that have replaced the evicted ones.
func (m *Move) awaitReady(ctx context.Context) error {
	pods, err := m.pods(ctx)
	if err != nil {
		return err
	}
	if err := m.each(ctx, func(v *mover, ctx context.Context) error { return v.noteMounted(ctx, pods) }); err != nil {
		return err
	}
	if err = m.checkReady(ctx, pods); !m.SkipReady || AsWaiting(err) == nil {
		return err
	}
	// The application may have rejected its data.
	m.KeepFor = nil
	m.warn("the move was still %v, so the old volumes do not expire. To go back to them, stop the pod and run `%s`",
		err, m.movers[0].commandLine("--rollback --discard-writes"))
	return nil
}

func (m *Move) checkReady(ctx context.Context, pods []corev1.Pod) error {
	if pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return isTerminating(pod) || hasEnded(pod) }); len(pods) == 0 {
		return m.each(ctx, (*mover).awaitPod)
	}
	for _, pod := range pods {
		if !isReady(pod) {
			return waitFor("pod %s to be Ready%s", pod.Name, whyNotReady(pod))
		}
	}
	return nil
}

// noteMounted records that a pod has run on the new volume, which nothing shows once that pod is gone.
func (v *mover) noteMounted(ctx context.Context, pods []corev1.Pod) error {
	if err := v.bind(ctx, v.record.NewVolume, v.record.Volume); err != nil {
		return err
	}
	pvc, err := v.pvc(ctx, v.name)
	if pvc == nil || v.record.Mounted || !anyHasRunOn(pods, pvc) {
		return err
	}
	v.record.Mounted = true
	return v.save(ctx, nil)
}

// awaitPod is for a PVC that has no pod, and succeeds if none is to be expected.
func (v *mover) awaitPod(ctx context.Context) error {
	pvc, err := v.pvc(ctx, v.name)
	if pvc == nil || len(v.record.Pods) == 0 {
		return err
	}
	w, err := v.workloads(ctx, v.namespace)
	unknown := len(w.templatePods(v.name)) == 0 && !v.record.Mounted
	if err == nil && (w.wantsPod(v.name) || unknown && time.Since(pvc.CreationTimestamp.Time) < podCreationTime) {
		return waitFor("a pod with PVC %s to be created", v.name)
	}
	return err
}

func whyNotReady(pod corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		// The PVCs are bound by now, so what the scheduler has said of them is out of date.
		stale := strings.Contains(strings.ToLower(c.Message), "persistentvolumeclaim") || strings.Contains(c.Message, " PVC ")
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Message != "" && !stale {
			return ": " + c.Message
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if c.State.Waiting != nil {
			return ": container " + c.Name + " is in " + c.State.Waiting.Reason
		}
	}
	return ""
}

// mayBeWritten is false only if a pod has been waiting for the new volume for as long as the PVC has had it.
func (v *mover) mayBeWritten(ctx context.Context) (bool, error) {
	r := v.record
	pvc, err := v.pvc(ctx, v.name)
	if err != nil || r.Mounted || uidIfRequests(pvc, r.NewVolume) == "" {
		return r.Mounted || r.reached(Bound), err
	}
	pods, err := v.move.pods(ctx)
	if err != nil || anyHasRunOn(pods, pvc) || slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return scheduledSince(pod, pvc) && mayBeStarting(pod) }) {
		return true, err
	}
	// A rollback has evicted the pod that was waiting, and keeps the next from being scheduled.
	return r.Reached != RollingBack && pvc.Status.Phase == corev1.ClaimBound && !slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		return uses(pod, v.name) && !hasStarted(pod) && !pvc.CreationTimestamp.Before(&pod.CreationTimestamp)
	}), nil
}

func mayBeStarting(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionTrue && time.Since(c.LastTransitionTime.Time) < podStartTime
	})
}

// HasRunOn tells whether a pod has run with the PVC's volume. Kubelet mounts or maps the volumes that
// a pod's containers use before it starts any of them, and a PVC never changes its volume.
func HasRunOn(pod corev1.Pod, pvc *corev1.PersistentVolumeClaim) bool {
	return pod.Namespace == pvc.Namespace && scheduledSince(pod, pvc) && mounts(pod, pvc) && hasStarted(pod)
}

func anyHasRunOn(pods []corev1.Pod, pvc *corev1.PersistentVolumeClaim) bool {
	return slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return HasRunOn(pod, pvc) })
}

// scheduledSince leaves out a pod that had an earlier PVC of the same name. A pod that was created during the
// move waits for a node until the new PVC is bound.
func scheduledSince(pod corev1.Pod, pvc *corev1.PersistentVolumeClaim) bool {
	return !pod.CreationTimestamp.Before(&pvc.CreationTimestamp) || slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionTrue && !c.LastTransitionTime.Before(&pvc.CreationTimestamp)
	})
}

func mounts(pod corev1.Pod, pvc *corev1.PersistentVolumeClaim) bool {
	isPVC := func(name string) bool {
		return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
			return v.Name == name && v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == pvc.Name
		})
	}
	return slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(v corev1.VolumeMount) bool { return isPVC(v.Name) }) ||
			slices.ContainsFunc(c.VolumeDevices, func(v corev1.VolumeDevice) bool { return isPVC(v.Name) })
	})
}

// hasStarted looks at a container's ID, because kubelet also reports containers that never existed as terminated.
func hasStarted(pod corev1.Pod) bool {
	return slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(c corev1.ContainerStatus) bool {
		return c.State.Running != nil || c.ContainerID != ""
	})
}
