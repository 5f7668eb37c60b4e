package autoexpand

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/usage"
)

func TestUsageIsReadFromEveryDaemonSetOfTheNodePluginAndNoOtherPod(t *testing.T) {
	found := nodePlugin{"a", "http://[fd00::1]:3310/usage"}
	for app, want := range map[string]nodePlugin{"ebs-csi-node": found, "ebs-csi-node-big": found, "ebs-csi-nodes": {}, "billing": {}} {
		got := nodePluginOf(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}},
			Spec:       corev1.PodSpec{NodeName: "a", Containers: []corev1.Container{{Ports: []corev1.ContainerPort{{Name: usage.PortName, ContainerPort: 3310}}}}},
			Status:     corev1.PodStatus{Phase: corev1.PodRunning, PodIP: "fd00::1"},
		})
		if got != want {
			t.Errorf("app=%s: got %v, want %v", app, got, want)
		}
	}
}
