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

	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// Replica is PVCs that move together.
type Replica struct {
	// Name is that of the pod, the Deployment or the PVC.
	Name string
	PVCs []string
}

// Replicas returns what a VolumeMove moves, in order.
func (e *Engine) Replicas(ctx context.Context, namespace string, spec v1alpha1.VolumeMoveSpec) ([]Replica, error) {
	w, err := e.workloads(ctx, namespace)
	if err != nil {
		return nil, err
	}
	pvcs, err := e.Kube.CoreV1().PersistentVolumeClaims(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	source := spec.Source
	source.Name = strings.TrimSpace(source.Name)
	replicas, err := w.replicasOf(source, pvcs.Items)
	if err != nil {
		return nil, err
	}
	for i := range replicas {
		names := replicas[i].PVCs
		if strings.TrimSpace(spec.Zone) != "" {
			names = w.withSiblings(names)
		}
		replicas[i].PVCs = nil
		for _, pvc := range pvcs.Items {
			if !slices.Contains(names, pvc.Name) {
				continue
			}
			// Plan says why a PVC that was asked for by name cannot move.
			if ours, err := e.isOurs(ctx, pvc); err != nil {
				return nil, err
			} else if ours || source.Kind == v1alpha1.MovePVC && pvc.Name == source.Name {
				replicas[i].PVCs = append(replicas[i].PVCs, pvc.Name)
			}
		}
	}
	if replicas = slices.DeleteFunc(replicas, func(r Replica) bool { return len(r.PVCs) == 0 }); len(replicas) == 0 {
		return nil, permanent("%s %s has no bound PVC of %s", source.Kind, source.Name, e.Driver)
	}
	return replicas, nil
}

func (e *Engine) isOurs(ctx context.Context, pvc corev1.PersistentVolumeClaim) (bool, error) {
	if pvc.Spec.VolumeName == "" {
		return false, nil
	}
	pv, err := ifFound(e.volume(ctx, pvc.Spec.VolumeName))
	return pv != nil && (HandleOf(pv, e.Driver) != "" || metav1.HasLabel(pv.ObjectMeta, TemporaryKey)), err
}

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

func (w workloads) replicasOf(source v1alpha1.MoveSource, pvcs []corev1.PersistentVolumeClaim) ([]Replica, error) {
	switch source.Kind {
	case v1alpha1.MovePVC:
		if named(pvcs, source.Name) != nil {
			return []Replica{{source.Name, []string{source.Name}}}, nil
		}
	case v1alpha1.MovePod:
		if pod := named(w.pods, source.Name); pod != nil {
			return []Replica{{pod.Name, pvcsOf(*pod)}}, nil
		}
	case v1alpha1.MoveDeployment:
		if deployment := named(w.deployments, source.Name); deployment != nil {
			return []Replica{{deployment.Name, pvcsOf(corev1.Pod{Spec: deployment.Spec.Template.Spec})}}, nil
		}
	case v1alpha1.MoveStatefulSet:
		if set := named(w.sets, source.Name); set != nil {
			return w.replicasOfSet(set, source.Ordinals, pvcs)
		}
	}
	return nil, permanent("there is no %s %s", source.Kind, source.Name)
}

// replicasOfSet goes from the highest ordinal to the lowest, as a rollout does, unless the ordinals are given. Replicas
// that are down come first, and the lowest of them first, since the others would wait for it.
func (w workloads) replicasOfSet(set *appsv1.StatefulSet, given []int32, pvcs []corev1.PersistentVolumeClaim) (replicas []Replica, err error) {
	var ordinals []int32
	for _, pvc := range pvcs {
		if ordinal, template := ordinalOf(set, pvc.Name); template != nil {
			ordinals = append(ordinals, ordinal)
		}
	}
	if len(set.Spec.VolumeClaimTemplates) == 0 { // Its pods share their PVCs.
		ordinals = []int32{firstOrdinal(set)}
	}
	slices.Sort(ordinals)
	slices.Reverse(ordinals)
	if i := slices.IndexFunc(given, func(ordinal int32) bool { return !slices.Contains(ordinals, ordinal) }); i >= 0 {
		return nil, permanent("StatefulSet %s has no PVC for the ordinal %d", set.Name, given[i])
	}
	if len(given) > 0 {
		ordinals = given
	}
	down := slices.DeleteFunc(slices.Sorted(slices.Values(ordinals)), func(ordinal int32) bool { return !w.isDown(set, ordinal) })
	for _, ordinal := range slices.Concat(down, ordinals) {
		if pod := podOfSet(set, ordinal); !slices.ContainsFunc(replicas, func(r Replica) bool { return r.Name == pod.Name }) {
			replicas = append(replicas, Replica{pod.Name, pvcsOf(pod)})
		}
	}
	return replicas, nil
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

// withSiblings adds the PVCs that share a pod with any of these, since a pod's volumes must be in one zone.
func (w workloads) withSiblings(pvcs []string) []string {
	pvcs = slices.Clone(pvcs)
	for i := 0; i < len(pvcs); i++ {
		for _, pod := range w.podsOf(pvcs[i]) {
			pvcs = append(pvcs, slices.DeleteFunc(pvcsOf(pod), func(name string) bool { return slices.Contains(pvcs, name) })...)
		}
	}
	return pvcs
}
