package move

import (
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
		own, err := e.ownPVCs(ctx, w, pvcs.Items, replicas[i].PVCs, strings.TrimSpace(spec.Zone) != "")
		if err != nil {
			return nil, err
		}
		// Plan says why a PVC that was asked for by name cannot move.
		if len(own) > 0 || source.Kind != v1alpha1.MovePVC {
			replicas[i].PVCs = own
		}
	}
	if replicas = slices.DeleteFunc(replicas, func(r Replica) bool { return len(r.PVCs) == 0 }); len(replicas) == 0 {
		return nil, permanent("%s %s has no bound PVC of %s", source.Kind, source.Name, e.Driver)
	}
	return replicas, nil
}

// ownPVCs returns those of the names that can move. withSiblings adds the ones that share a pod with any of them, since
// a pod's volumes must be in one zone. A volume that stays, such as a shared filesystem, ties no pods together.
func (e *Engine) ownPVCs(ctx context.Context, w workloads, pvcs []corev1.PersistentVolumeClaim, names []string, withSiblings bool) (own []string, err error) {
	names = slices.Clone(names)
	for i := 0; i < len(names); i++ {
		if ours, err := e.isOurs(ctx, named(pvcs, names[i])); err != nil {
			return nil, err
		} else if !ours {
			continue
		}
		if own = append(own, names[i]); withSiblings {
			for _, pod := range w.podsOf(names[i]) {
				names = append(names, slices.DeleteFunc(pvcsOf(pod), func(name string) bool { return slices.Contains(names, name) })...)
			}
		}
	}
	slices.Sort(own)
	return slices.Compact(own), nil
}

func (e *Engine) isOurs(ctx context.Context, pvc *corev1.PersistentVolumeClaim) (bool, error) {
	if pvc == nil || pvc.Spec.VolumeName == "" {
		return false, nil
	}
	pv, err := ifFound(e.volume(ctx, pvc.Spec.VolumeName))
	return pv != nil && (IsZonal(HandleOf(pv, e.Driver)) || IsTemporary(pv)), err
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
