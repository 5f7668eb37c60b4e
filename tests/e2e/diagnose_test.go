package e2e

import (
	"errors"
	"fmt"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
)

// diagnose says what it can about a failure, and never stops the clean-up that follows.
func (s *scenario) diagnose() {
	for _, args := range [][]string{
		{"get", "events", "--namespace=" + s.namespace, "--sort-by=.metadata.creationTimestamp"},
		{"get", "pods,persistentvolumeclaims", "--namespace=" + s.namespace, "--output=wide"},
		{"get", "pods", "--namespace=" + s.driverNamespace, "--output=wide", fmt.Sprintf("--selector=app in (%s,%s)", controller, nodePlugin)},
		{"get", "nodes,volumeattachments"},
	} {
		out, err := s.kubectl("", args...)
		if err != nil {
			out += err.Error()
		}
		s.Logf("kubectl %s:\n%s", args, out)
	}
	volumes, err := s.volumesOf(s.ctx(), s.namespace)
	s.Logf("in EC2: [%s]", describeVolumes(volumes...))
	if err := errors.Join(err, s.captureLogs(s.ctx()), s.saveLogs(s.Name())); err != nil {
		s.Logf("some evidence is missing: %v", err)
	}
	if s.logs != "" {
		s.Logf("the driver's logs are in %s", filepath.Join(s.logs, s.Name()))
	}
}

func describePod(pod *corev1.Pod) string {
	text := fmt.Sprintf("%s on node %q", pod.Status.Phase, pod.Spec.NodeName)
	if pod.DeletionTimestamp != nil {
		text += ", terminating"
	}
	if why := podCondition(pod, corev1.PodScheduled).Message; why != "" {
		text += ": " + why
	}
	for _, container := range pod.Status.ContainerStatuses {
		if waiting := container.State.Waiting; waiting != nil {
			text += fmt.Sprintf(", %s: %s %s", container.Name, waiting.Reason, waiting.Message)
		}
	}
	return text
}
