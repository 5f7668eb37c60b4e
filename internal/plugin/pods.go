package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// controllers returns the running controller pods, best first.
func (c *Cluster) controllers(ctx context.Context) ([]corev1.Pod, error) {
	const label = "app=ebs-csi-controller"
	pods, err := c.listPods(ctx, metav1.ListOptions{LabelSelector: label, FieldSelector: "status.phase=Running"})
	if err != nil {
		return nil, err
	}
	return trusted(pods, label)
}

// DefaultFilesystem is what the provisioner gives a volume whose StorageClass names none.
func (c *Cluster) DefaultFilesystem(ctx context.Context) (string, error) {
	pods, err := c.controllers(ctx)
	if len(pods) > 0 {
		for _, container := range pods[0].Spec.Containers {
			for _, arg := range container.Args {
				if name, found := strings.CutPrefix(arg, "--default-fstype="); found && name != "" {
					return name, nil
				}
			}
		}
	}
	return "ext4", err
}

const nodeApp = "ebs-csi-node"

// NodePluginSelectors together select the node plugins' pods, and others that IsNodePlugin tells apart: the chart's
// additionalDaemonSets add their name to the label app, and a selector cannot match a prefix.
func NodePluginSelectors() []string {
	return []string{"app=" + nodeApp, "app.kubernetes.io/component=csi-driver,app!=" + nodeApp}
}

// IsNodePlugin goes by the label app.
func IsNodePlugin(pod *corev1.Pod) bool { return strings.HasPrefix(pod.Labels["app"]+"-", nodeApp+"-") }

// nodePlugins returns the best pod of each node, under the node's name.
func (c *Cluster) nodePlugins(ctx context.Context) (map[string]corev1.Pod, error) {
	var pods []corev1.Pod
	for _, selector := range NodePluginSelectors() {
		selected, err := c.listPods(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return nil, err
		}
		pods = append(pods, slices.DeleteFunc(selected, func(p corev1.Pod) bool { return !IsNodePlugin(&p) })...)
	}
	pods, err := trusted(pods, "app="+nodeApp)
	byNode := map[string]corev1.Pod{}
	for _, pod := range slices.Backward(pods) {
		byNode[pod.Spec.NodeName] = pod
	}
	return byNode, err
}

func (c *Cluster) listPods(ctx context.Context, options metav1.ListOptions) ([]corev1.Pod, error) {
	list, err := c.Kube.CoreV1().Pods("").List(ctx, options)
	if apierrors.IsForbidden(err) {
		list, err = c.Kube.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, options)
	}
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// trusted returns the driver's own pods: the ready ones first, and then the newest, which have the current settings.
// Anybody can put the label on a pod of their own, so the usual namespace is trusted over any other.
func trusted(pods []corev1.Pod, label string) ([]corev1.Pod, error) {
	namespaces := map[string]bool{}
	for _, pod := range pods {
		namespaces[pod.Namespace] = true
	}
	if !namespaces[metav1.NamespaceSystem] && len(namespaces) > 1 {
		return nil, fmt.Errorf("pods in several namespaces have the label %s", label)
	}
	pods = slices.DeleteFunc(pods, func(p corev1.Pod) bool {
		return p.DeletionTimestamp != nil || (len(namespaces) > 1 && p.Namespace != metav1.NamespaceSystem)
	})
	slices.SortFunc(pods, func(a, b corev1.Pod) int {
		return cmp.Or(cmp.Compare(readiness(b), readiness(a)), b.CreationTimestamp.Compare(a.CreationTimestamp.Time))
	})
	return pods, nil
}

// readiness is 1 for a ready pod, and otherwise 0.
func readiness(pod corev1.Pod) int {
	if hasCondition(pod, corev1.PodReady) {
		return 1
	}
	return 0
}

// onLostNode recognises the work of the node controller, which clears only the condition Ready. Kubelet clears both.
func onLostNode(pod corev1.Pod) bool {
	return hasCondition(pod, corev1.ContainersReady) && !hasCondition(pod, corev1.PodReady) && len(pod.Spec.ReadinessGates) == 0
}

func hasCondition(pod corev1.Pod, kind corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind && c.Status == corev1.ConditionTrue })
}
