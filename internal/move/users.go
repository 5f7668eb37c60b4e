package move

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ErrInUse is the error of an attended move whose pods have not been stopped.
var ErrInUse = errors.New("in use")

// pods lists the pods that have any of the PVCs.
func (m *Move) pods(ctx context.Context) ([]corev1.Pod, error) {
	pods, err := m.engine.Kube.CoreV1().Pods(m.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return !slices.ContainsFunc(m.movers, func(v *mover) bool { return uses(pod, v.name) })
	}), nil
}

// users lists those pods that have a node. A finished pod counts, since it keeps the PVC from being deleted.
// A pod with no node does not: it can wait for the new volume.
func (m *Move) users(ctx context.Context) ([]corev1.Pod, error) {
	pods, err := m.pods(ctx)
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" }), err
}

func uses(pod corev1.Pod, pvc string) bool {
	return slices.Contains(pvcsOf(pod), pvc) || isEphemeralIn(pod, pvc)
}

// pvcsOf leaves out ephemeral volumes.
func pvcsOf(pod corev1.Pod) (names []string) {
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		}
	}
	return names
}

func isEphemeralIn(pod corev1.Pod, pvc string) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil && pod.Name+"-"+v.Name == pvc })
}

func isTerminating(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }

func hasEnded(pod corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func isReady(pod corev1.Pod) bool {
	return !isTerminating(pod) && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// CheckUnused returns ErrInUse, and how to stop the pods, unless all are gone or stopping.
func (m *Move) CheckUnused(ctx context.Context) error {
	pods, err := m.users(ctx)
	if err != nil {
		return err
	}
	if err := m.awaitStopped(ctx, pods); AsWaiting(err) == nil {
		return err
	}
	return nil
}

// awaitStopped waits for pods that are stopping, and says how to stop those that are not.
func (m *Move) awaitStopped(ctx context.Context, pods []corev1.Pod) error {
	var names, commands []string
	for _, pod := range pods {
		if !isTerminating(pod) {
			names = append(names, pod.Name)
			if command := m.howToStop(ctx, &pod); !slices.Contains(commands, command) {
				commands = append(commands, command)
			}
		}
	}
	switch {
	case len(pods) == 0:
		return nil
	case len(names) == 0:
		return waitFor("pod %s to stop", pods[0].Name)
	}
	return fmt.Errorf("PVC %s is %w by pod %s. Stop it with:\n  %s", m.movers[0].name, ErrInUse, strings.Join(names, ", "), strings.Join(commands, "\n  "))
}

func (m *Move) howToStop(ctx context.Context, pod *corev1.Pod) string {
	kubectl := "kubectl -n " + m.namespace
	owner := metav1.GetControllerOf(pod)
	if owner == nil || hasEnded(*pod) {
		return kubectl + " delete pod/" + pod.Name
	}
	target := strings.ToLower(owner.Kind) + "/" + owner.Name
	switch owner.Kind {
	case "StatefulSet":
		set, err := m.engine.Kube.AppsV1().StatefulSets(m.namespace).Get(ctx, owner.Name, metav1.GetOptions{})
		if err != nil || deletesPVCsWhenScaled(set) {
			// Scaling alone would delete the PVC of every replica.
			kubectl += " patch " + target + ` -p '{"spec":{"persistentVolumeClaimRetentionPolicy":{"whenScaled":"Retain"}}}' && ` + kubectl
		}
	case "ReplicaSet":
		if set, err := m.engine.Kube.AppsV1().ReplicaSets(m.namespace).Get(ctx, owner.Name, metav1.GetOptions{}); err == nil {
			if above := metav1.GetControllerOf(set); above != nil {
				target = strings.ToLower(above.Kind) + "/" + above.Name
			}
		}
	case "Job":
		return kubectl + " patch " + target + ` -p '{"spec":{"suspend":true}}'`
	default:
		return kubectl + " delete pod/" + pod.Name + "  # once " + target + " will not replace it"
	}
	return kubectl + " scale " + target + " --replicas=0"
}

func deletesPVCsWhenScaled(set *appsv1.StatefulSet) bool {
	policy := set.Spec.PersistentVolumeClaimRetentionPolicy
	return policy != nil && policy.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType
}
