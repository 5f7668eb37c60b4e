package e2e

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/testutil"
)

const image = "busybox:1.35"

// newPod describes an idle pod with a PVC at /data, for the steps that no example shows.
func newPod(name, pvc string, nodeSelector map[string]string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PodSpec{
			NodeSelector:                  nodeSelector,
			TerminationGracePeriodSeconds: new(int64(1)),
			Containers: []corev1.Container{{
				Name: "app", Image: image, Command: []string{"sleep", "infinity"},
				VolumeMounts: []corev1.VolumeMount{{Name: "data", MountPath: "/data"}},
			}},
			Volumes: []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pvc},
			}}},
		},
	}
}

// newBlockPod has a raw block PVC at /dev/data.
func newBlockPod(name, pvc string) *corev1.Pod {
	pod := newPod(name, pvc, nil)
	pod.Spec.Containers[0].VolumeMounts = nil
	pod.Spec.Containers[0].VolumeDevices = []corev1.VolumeDevice{{Name: "data", DevicePath: "/dev/data"}}
	return pod
}

func inZone(zone string) map[string]string { return map[string]string{corev1.LabelTopologyZone: zone} }

// onNode goes through the scheduler, without which a PVC would never get its node.
func (s *scenario) onNode(name string) map[string]string {
	s.Helper()
	return map[string]string{corev1.LabelHostname: s.node(name).Labels[corev1.LabelHostname]}
}

func (s *scenario) start(pod *corev1.Pod) {
	s.Helper()
	_, err := s.kube.CoreV1().Pods(s.namespace).Create(s.ctx(), pod, metav1.CreateOptions{})
	testutil.NoError(s, err)
}

func (s *scenario) pod(name string) (*corev1.Pod, error) {
	return s.kube.CoreV1().Pods(s.namespace).Get(s.ctx(), name, metav1.GetOptions{})
}

func (s *scenario) awaitPod(name, state string, wanted func(*corev1.Pod) bool) (pod *corev1.Pod) {
	s.Helper()
	s.await("pod "+name+" to be "+state, func() (err error) {
		if pod, err = s.pod(name); err == nil && !wanted(pod) {
			err = fmt.Errorf("it is %s", describePod(pod))
		}
		return err
	})
	return pod
}

func (s *scenario) awaitRunning(name string) *corev1.Pod {
	s.Helper()
	return s.awaitPod(name, "running", running)
}

func running(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && podCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// awaitUnschedulable waits for the scheduler's verdict, which proves more than a pod that stays Pending for a while.
func (s *scenario) awaitUnschedulable(name, pattern string) {
	s.Helper()
	because := regexp.MustCompile(pattern)
	s.awaitPod(name, "refused for "+pattern, func(pod *corev1.Pod) bool {
		scheduled := podCondition(pod, corev1.PodScheduled)
		refused := scheduled.Reason == corev1.PodReasonUnschedulable && because.MatchString(scheduled.Message)
		if refused {
			s.Logf("pod %s: %s", name, scheduled.Message)
		}
		return refused
	})
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}

// stop deletes a pod and waits until it is gone, though another may have taken its name.
func (s *scenario) stop(pod *corev1.Pod) {
	s.Helper()
	s.deletePod(pod)
	s.awaitDeleted(pod)
}

// deletePod leaves no time for a graceful stop. A grace period of 0 would drop the pod from the API
// while it still ran.
func (s *scenario) deletePod(pod *corev1.Pod) {
	s.Helper()
	testutil.NoError(s, s.kube.CoreV1().Pods(pod.Namespace).Delete(s.ctx(), pod.Name, *metav1.NewDeleteOptions(1)))
}

func (s *scenario) awaitDeleted(pod *corev1.Pod) {
	s.Helper()
	s.await("pod "+pod.Name+" to go", func() error {
		now, err := s.kube.CoreV1().Pods(pod.Namespace).Get(s.ctx(), pod.Name, metav1.GetOptions{})
		if err == nil && now.UID != pod.UID {
			return nil
		}
		return gone(now, err)
	})
}

func (s *scenario) tryShell(pod, script string) (string, error) {
	out, err := s.kubectl("", "exec", "--namespace="+s.namespace, pod, "--", "sh", "-ec", script)
	return strings.TrimSpace(out), err
}

func (s *scenario) shell(pod, script string) string {
	s.Helper()
	out, err := s.tryShell(pod, script)
	testutil.NoError(s, err)
	return out
}

func (s *scenario) expectOutput(pod, script, want string) {
	s.Helper()
	if got := s.shell(pod, script); got != want {
		s.Fatalf("in pod %s, `%s` gives %q, want %q", pod, script, got, want)
	}
}

func (s *scenario) expectFilesystem(pod, filesystem string) {
	s.Helper()
	s.expectOutput(pod, `awk '$2 == "/data" {print $3}' /proc/mounts`, filesystem)
}

// A proof is the checksum of random data that a pod has flushed to its volume.
type proof string

func (s *scenario) writeProof(pod string) proof {
	s.Helper()
	file := "/data/proof-" + rand.Text()
	return proof(s.shell(pod, fmt.Sprintf("head -c 1048576 /dev/urandom > %[1]s; sync %[1]s /data; sha256sum %[1]s", file)))
}

func (s *scenario) checkProof(pod string, p proof) {
	s.Helper()
	s.shell(pod, fmt.Sprintf("echo '%s' | sha256sum -c", p))
}

func (s *scenario) checkNoProof(pod string, p proof) {
	s.Helper()
	s.shell(pod, "test ! -e "+strings.Fields(string(p))[1])
}
