package doctor

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/zonal-csi/zonal/internal/inventory"
)

// Neither Kubernetes nor EC2 says since when a volume has been detached, so the doctor looks for signs of a next pod.
const (
	// idleGrace is how long a new volume may wait for its first pod, and a pod that has ended for its successor.
	idleGrace = time.Hour
	// restartGrace is how long a pod that was deleted may take to be created again by hand.
	restartGrace = 5 * time.Minute
)

// workloads are what may start a pod later. They are read only if some PVC is idle.
type workloads struct {
	statefulSets listing[*appsv1.StatefulSet]
	deployments  listing[*appsv1.Deployment]
	jobs         listing[*batchv1.Job]
	cronJobs     listing[*batchv1.CronJob]
}

func (d doctor) readWorkloads(ctx context.Context, r *reader) workloads {
	apps, batch, all := d.kube.AppsV1(), d.kube.BatchV1(), metav1.ListOptions{}
	return workloads{
		statefulSets: list[*appsv1.StatefulSet](ctx, r, "StatefulSets", apps.StatefulSets(d.namespace).List, all),
		deployments:  list[*appsv1.Deployment](ctx, r, "Deployments", apps.Deployments(d.namespace).List, all),
		jobs:         list[*batchv1.Job](ctx, r, "Jobs", batch.Jobs(d.namespace).List, all),
		cronJobs:     list[*batchv1.CronJob](ctx, r, "CronJobs", batch.CronJobs(d.namespace).List, all),
	}
}

func (w workloads) known() bool {
	return w.statefulSets.known && w.deployments.known && w.jobs.known && w.cronJobs.known
}

// isIdle tells whether a PVC has a volume that nothing uses at the moment. One that belongs to an operator is its business.
func (s *state) isIdle(pvc *corev1.PersistentVolumeClaim) bool {
	pv := s.volumeOf(pvc)
	return pv != nil && s.serves(pv) && pvc.Status.Phase == corev1.ClaimBound && pvc.DeletionTimestamp == nil &&
		s.olderThan(pvc.CreationTimestamp, idleGrace) && s.olderThan(pv.CreationTimestamp, idleGrace) &&
		len(s.users[keyOf(pvc)]) == 0 && s.attachments.known && len(s.attachmentsOf[pv.Name]) == 0 && s.moveOf(keyOf(pvc)) == nil &&
		!slices.ContainsFunc(pvc.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind != "StatefulSet" })
}

// awaited returns the PVCs that a workload's next pod will use, or that a pod has used lately.
func (s *state) awaited() map[types.NamespacedName]bool {
	pvcs := map[types.NamespacedName]bool{}
	add := func(owner metav1.Object, spec corev1.PodSpec, active bool) {
		for _, v := range spec.Volumes {
			if v.PersistentVolumeClaim != nil && active {
				pvcs[types.NamespacedName{Namespace: owner.GetNamespace(), Name: v.PersistentVolumeClaim.ClaimName}] = true
			}
		}
	}
	for _, set := range s.workloads.statefulSets.items {
		add(set, set.Spec.Template.Spec, ptr.Deref(set.Spec.Replicas, 1) > 0)
	}
	for _, d := range s.workloads.deployments.items {
		add(d, d.Spec.Template.Spec, ptr.Deref(d.Spec.Replicas, 1) > 0)
	}
	for _, job := range s.workloads.jobs.items {
		add(job, job.Spec.Template.Spec, !slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
			return (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue
		}))
	}
	for _, cronJob := range s.workloads.cronJobs.items {
		add(cronJob, cronJob.Spec.JobTemplate.Spec.Template.Spec, !ptr.Deref(cronJob.Spec.Suspend, false))
	}
	for _, pod := range s.pods.items {
		add(pod, pod.Spec, !s.olderThan(podCondition(pod, corev1.PodReady).LastTransitionTime, idleGrace))
	}
	return pvcs
}

// hasReplicaFor tells whether a PVC is that of one of a StatefulSet's replicas, and not left by a scale-down.
func hasReplicaFor(set *appsv1.StatefulSet, pvc *corev1.PersistentVolumeClaim) bool {
	first := int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	return set.Namespace == pvc.Namespace && slices.ContainsFunc(set.Spec.VolumeClaimTemplates, func(template corev1.PersistentVolumeClaim) bool {
		suffix, matches := strings.CutPrefix(pvc.Name, template.Name+"-"+set.Name+"-")
		ordinal, err := strconv.Atoi(suffix)
		return matches && err == nil && ordinal >= first && ordinal < first+int(ptr.Deref(set.Spec.Replicas, 1))
	})
}

// justLostAPod returns the namespaces in which a pod was just deleted. Nothing says any longer which PVCs it had.
func (s *state) justLostAPod() map[string]bool {
	namespaces := map[string]bool{}
	for _, events := range s.events {
		for _, e := range events {
			if pod := e.InvolvedObject; e.Reason == "Killing" && s.now.Sub(timeOf(e)) < restartGrace && s.pods.get(pod.Namespace, pod.Name) == nil {
				namespaces[pod.Namespace] = true
			}
		}
	}
	return namespaces
}

func (s *state) checkUnattached(pvcs []*corev1.PersistentVolumeClaim) []Finding {
	if !s.workloads.known() {
		return nil
	}
	awaited, unsettled := s.awaited(), s.justLostAPod()
	pvcs = filter(pvcs, func(pvc *corev1.PersistentVolumeClaim) bool {
		volume := s.described[pvc.Spec.VolumeName]
		return s.isIdle(pvc) && !awaited[keyOf(pvc)] && !unsettled[pvc.Namespace] && volume.Health != inventory.Missing && len(volume.Attachments) == 0 &&
			!slices.ContainsFunc(s.workloads.statefulSets.items, func(set *appsv1.StatefulSet) bool { return hasReplicaFor(set, pvc) })
	})
	if len(pvcs) == 0 {
		return nil
	}
	w := s.wasteOf(pvcs)
	target := "PVC -n NAMESPACE"
	if len(pvcs) == 1 {
		target = pvcs[0].Name + " -n " + pvcs[0].Namespace
	}
	return []Finding{{
		Severity: Note, Code: UnattachedVolumes, Object: w.object,
		Problem: fmt.Sprintf("No pod or active workload uses %s, and AWS bills for the %dGi.", listed("PVC", w.names), w.size),
		Advice: fmt.Sprintf("`kubectl zonal volumes %s` shows such volumes with no node. If the data is not needed, or is in a snapshot, run `kubectl delete pvc %s`.",
			w.scope, target),
	}}
}
