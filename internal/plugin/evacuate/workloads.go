package evacuate

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// A workload has at most one replica moving at a time.
type workload struct{ namespace, kind, name string }

// An owner says which replica of which workload a PVC belongs to.
type owner struct {
	workload workload
	replica  string
	source   v1alpha1.MoveSource
}

// owners finds each PVC's owner.
type owners struct {
	// templates are StatefulSets, by the prefix that they give the names of their PVCs.
	templates map[types.NamespacedName]*appsv1.StatefulSet
	// named are the owners of the PVCs that a pod or a pod template names.
	named map[types.NamespacedName]owner
	// ready has the pods that are Ready.
	ready map[types.NamespacedName]bool
}

func (e *evacuation) readOwners(ctx context.Context) (*owners, error) {
	all := metav1.ListOptions{}
	sets, setsErr := e.kube.AppsV1().StatefulSets(e.namespace).List(ctx, all)
	deployments, deploymentsErr := e.kube.AppsV1().Deployments(e.namespace).List(ctx, all)
	cronJobs, cronJobsErr := e.kube.BatchV1().CronJobs(e.namespace).List(ctx, all)
	pods, podsErr := e.kube.CoreV1().Pods(e.namespace).List(ctx, all)
	if err := errors.Join(setsErr, deploymentsErr, cronJobsErr, podsErr); err != nil {
		return nil, err
	}
	o := &owners{templates: map[types.NamespacedName]*appsv1.StatefulSet{}, named: map[types.NamespacedName]owner{}, ready: map[types.NamespacedName]bool{}}
	// Later entries win, so a workload goes before its pods.
	for _, pod := range pods.Items {
		w := workload{pod.Namespace, "Pod", pod.Name}
		if ref := metav1.GetControllerOf(&pod); ref != nil {
			w.kind, w.name = ref.Kind, ref.Name
		}
		o.name(pod.Spec, owner{workload: w, replica: pod.Name})
		for _, c := range pod.Status.Conditions {
			if c.Type == corev1.PodReady {
				o.ready[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] = c.Status == corev1.ConditionTrue
			}
		}
	}
	// A template ties PVCs to one zone even while it has no pod.
	for _, job := range cronJobs.Items {
		o.name(job.Spec.JobTemplate.Spec.Template.Spec, owner{workload: workload{job.Namespace, "CronJob", job.Name}, replica: job.Name})
	}
	for i, set := range sets.Items {
		for _, template := range set.Spec.VolumeClaimTemplates {
			o.templates[types.NamespacedName{Namespace: set.Namespace, Name: template.Name + "-" + set.Name}] = &sets.Items[i]
		}
		o.name(set.Spec.Template.Spec, owner{workload: workload{set.Namespace, string(v1alpha1.MoveStatefulSet), set.Name}, replica: set.Name + "-0"})
	}
	for _, d := range deployments.Items {
		source := v1alpha1.MoveSource{Kind: v1alpha1.MoveDeployment, Name: d.Name}
		o.name(d.Spec.Template.Spec, owner{workloadOf(d.Namespace, source), d.Name, source})
	}
	return o, nil
}

func workloadOf(namespace string, source v1alpha1.MoveSource) workload {
	return workload{namespace, string(source.Kind), source.Name}
}

func (o *owners) name(spec corev1.PodSpec, by owner) {
	for _, v := range spec.Volumes {
		if v.PersistentVolumeClaim != nil {
			o.named[types.NamespacedName{Namespace: by.workload.namespace, Name: v.PersistentVolumeClaim.ClaimName}] = by
		}
	}
}

func (o *owners) of(pvc types.NamespacedName) owner {
	if i := strings.LastIndex(pvc.Name, "-"); i >= 0 {
		set := o.templates[types.NamespacedName{Namespace: pvc.Namespace, Name: pvc.Name[:i]}]
		if n, err := strconv.ParseInt(pvc.Name[i+1:], 10, 32); set != nil && err == nil && fmt.Sprint(n) == pvc.Name[i+1:] {
			source := v1alpha1.MoveSource{Kind: v1alpha1.MoveStatefulSet, Name: set.Name, Ordinals: []int32{int32(n)}}
			return owner{workloadOf(pvc.Namespace, source), set.Name + pvc.Name[i:], source}
		}
	}
	// A PVC is a better source than its pod, whose name may not outlast an eviction.
	source := v1alpha1.MoveSource{Kind: v1alpha1.MovePVC, Name: pvc.Name}
	found, ok := o.named[pvc]
	if !ok {
		return owner{workloadOf(pvc.Namespace, source), pvc.Name, source}
	}
	if found.source.Kind == "" {
		found.source = source
	}
	return found
}

// ephemeralIn names the pod with which a PVC is deleted, if there is one.
func ephemeralIn(pvc *corev1.PersistentVolumeClaim) string {
	if ref := metav1.GetControllerOf(pvc); ref != nil && ref.Kind == "Pod" && strings.HasPrefix(pvc.Name, ref.Name+"-") {
		return ref.Name
	}
	return ""
}
