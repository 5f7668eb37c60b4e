package move

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// workloads are a namespace's pods, and the objects that create them.
type workloads struct {
	pods        []corev1.Pod
	sets        []appsv1.StatefulSet
	deployments []appsv1.Deployment
}

// workloads does without the StatefulSets and Deployments if it may not list them, which the one-PVC command never had to.
func (e *Engine) workloads(ctx context.Context, namespace string) (w workloads, err error) {
	pods, err := e.Kube.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return w, err
	}
	w.pods = pods.Items
	if sets, err := e.Kube.AppsV1().StatefulSets(namespace).List(ctx, metav1.ListOptions{}); err == nil {
		w.sets = sets.Items
	} else if !apierrors.IsForbidden(err) {
		return w, err
	}
	if deployments, err := e.Kube.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{}); err == nil {
		w.deployments = deployments.Items
	} else if !apierrors.IsForbidden(err) {
		return w, err
	}
	return w, nil
}

func named[T any, P interface {
	*T
	GetName() string
}](objects []T, name string) *T {
	for i := range objects {
		if P(&objects[i]).GetName() == name {
			return &objects[i]
		}
	}
	return nil
}

func wantsOrdinal(set *appsv1.StatefulSet, ordinal int32) bool {
	return ordinal >= firstOrdinal(set) && ordinal-firstOrdinal(set) < ptr.Deref(set.Spec.Replicas, 1)
}

func (w workloads) isDown(set *appsv1.StatefulSet, ordinal int32) bool {
	pod := named(w.pods, fmt.Sprint(set.Name, "-", ordinal))
	return wantsOrdinal(set, ordinal) && (pod == nil || !isReady(*pod))
}

// createsPod tells whether a StatefulSet would now create a replica's pod. With OrderedReady, that waits for all before it.
func (w workloads) createsPod(set *appsv1.StatefulSet, ordinal int32) bool {
	for earlier := firstOrdinal(set); earlier < ordinal && wantsOrdinal(set, ordinal) && set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement; earlier++ {
		if w.isDown(set, earlier) {
			return false
		}
	}
	return wantsOrdinal(set, ordinal)
}

func firstOrdinal(set *appsv1.StatefulSet) int32 {
	return ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start
}

// ordinalOf returns a nil template for a PVC that is not the StatefulSet's.
func ordinalOf(set *appsv1.StatefulSet, pvc string) (int32, *corev1.PersistentVolumeClaim) {
	for _, template := range set.Spec.VolumeClaimTemplates {
		suffix, found := strings.CutPrefix(pvc, template.Name+"-"+set.Name+"-")
		if ordinal, err := strconv.ParseUint(suffix, 10, 31); found && err == nil {
			return int32(ordinal), &template
		}
	}
	return 0, nil
}

// podOfSet is the pod that a StatefulSet would create.
func podOfSet(set *appsv1.StatefulSet, ordinal int32) corev1.Pod {
	pod := corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: *set.Spec.Template.Spec.DeepCopy()}
	pod.Name = fmt.Sprint(set.Name, "-", ordinal)
	for _, template := range set.Spec.VolumeClaimTemplates {
		pod.Spec.Volumes = append(slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == template.Name }), corev1.Volume{
			Name:         template.Name,
			VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: template.Name + "-" + pod.Name}},
		})
	}
	return pod
}

// templatePod is a pod that a workload would create. It is wanted if the workload would do so now.
type templatePod struct {
	corev1.Pod
	wanted bool
}

func (w workloads) templatePods(pvc string) (pods []templatePod) {
	for _, set := range w.sets {
		ordinal, template := ordinalOf(&set, pvc)
		if template == nil {
			ordinal = firstOrdinal(&set)
		}
		pods = append(pods, templatePod{podOfSet(&set, ordinal), w.createsPod(&set, ordinal)})
	}
	for _, deployment := range w.deployments {
		pod := corev1.Pod{ObjectMeta: deployment.Spec.Template.ObjectMeta, Spec: deployment.Spec.Template.Spec}
		pod.Name = deployment.Name
		pods = append(pods, templatePod{pod, ptr.Deref(deployment.Spec.Replicas, 1) > 0})
	}
	return slices.DeleteFunc(pods, func(pod templatePod) bool { return !uses(pod.Pod, pvc) })
}

func (w workloads) wantsPod(pvc string) bool {
	return slices.ContainsFunc(w.templatePods(pvc), func(pod templatePod) bool { return pod.wanted })
}

// podsOf returns the pods that have a PVC or, if there is none, those that would.
func (w workloads) podsOf(pvc string) []corev1.Pod {
	pods := slices.DeleteFunc(slices.Clone(w.pods), func(pod corev1.Pod) bool { return !uses(pod, pvc) })
	if len(pods) == 0 {
		for _, pod := range w.templatePods(pvc) {
			pods = append(pods, pod.Pod)
		}
	}
	return pods
}

// templatesOf returns the specs that a StatefulSet would give a PVC.
func (w workloads) templatesOf(pvc string) (specs []corev1.PersistentVolumeClaimSpec) {
	for _, set := range w.sets {
		if _, template := ordinalOf(&set, pvc); template != nil {
			specs = append(specs, template.Spec)
		}
	}
	return specs
}
