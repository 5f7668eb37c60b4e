package e2e

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/zonal-csi/zonal/internal/testutil"
)

const (
	// operatorName is that of its namespace and its Deployment.
	operatorName       = "zonal-operator"
	operatorCRD        = repository + "/deploy/operator/zonal-csi.github.io_zonaldrivers.yaml"
	operatorDeployment = repository + "/deploy/operator/deployment.yaml"
)

var (
	reconcilesDone    = regexp.MustCompile(`(?m)^controller_runtime_reconcile_total\{.*result="(?:success|requeue_after)"\} (\d+)$`)
	reconcilesPending = regexp.MustCompile(`(?m)^(?:controller_runtime_active_workers|workqueue_depth)\{.*\} [1-9]`)
)

func (s *scenario) installOperator(folder string) {
	s.Helper()
	s.mustKubectl("apply", "--kustomize="+folder)
	// `kubectl wait` fails at once on a new CRD, whose conditions are null.
	s.awaitField("crd/zonaldrivers.zonal-csi.github.io", `{.status.conditions[?(@.type=="Established")].status}`, "True")
	s.operatorPod()
}

// operatorPod waits until the operator has one pod, which is ready.
func (s *scenario) operatorPod() (pod *corev1.Pod) {
	s.Helper()
	s.await("the operator's pod", func() error {
		pods, err := s.kube.CoreV1().Pods(operatorName).List(s.ctx(), metav1.ListOptions{})
		if err != nil {
			return err
		}
		if len(pods.Items) != 1 {
			return fmt.Errorf("there are %d", len(pods.Items))
		}
		if pod = &pods.Items[0]; !running(pod) {
			return fmt.Errorf("it is %s", describePod(pod))
		}
		return nil
	})
	return pod
}

func (s *scenario) setOperatorTag(tag string) {
	s.Helper()
	old := s.operatorPod()
	s.mustKubectl("set", "image", "--namespace="+operatorName, "deployment/"+operatorName, "operator=localhost/zonal-operator:"+tag)
	s.awaitDeleted(old)
	s.awaitOperator()
}

// awaitOperator waits for a new pod to lead and to act, which its readiness does not tell.
func (s *scenario) awaitOperator() {
	s.Helper()
	s.awaitReconciles(0)
}

// awaitReconciles waits until the operator's pod is idle and has finished more than the given number of reconciles without error.
func (s *scenario) awaitReconciles(above int) (done int) {
	s.Helper()
	pod := s.operatorPod()
	s.await("a reconcile", func() error {
		metrics, err := s.kube.CoreV1().Pods(operatorName).ProxyGet("http", pod.Name, "8080", "metrics", nil).DoRaw(s.ctx())
		if err != nil {
			return err
		}
		done = 0
		for _, match := range reconcilesDone.FindAllSubmatch(metrics, -1) {
			n, err := strconv.Atoi(string(match[1]))
			testutil.NoError(s, err)
			done += n
		}
		if busy := reconcilesPending.Match(metrics); busy || done <= above {
			return fmt.Errorf("%d are done, want more than %d; busy: %t", done, above, busy)
		}
		return nil
	})
	return done
}

// provokeReconcile touches the Secret, which the operator watches, in a way that means nothing to the driver.
func (s *scenario) provokeReconcile() {
	s.Helper()
	before := s.awaitReconciles(0)
	s.patch(secret, fmt.Sprintf(`{"metadata": {"annotations": {"zonal-e2e/touched": %q}}}`, rand.String(8)))
	s.awaitReconciles(before)
}

// describeOperator adds the operator's side to the evidence of a failure.
func (s *scenario) describeOperator() {
	if !s.Failed() {
		return
	}
	for _, command := range []string{"describe zonaldrivers", "logs --tail=60 --namespace=" + operatorName + " deployment/" + operatorName} {
		out, err := s.kubectl("", strings.Fields(command)...)
		if err != nil {
			out += err.Error()
		}
		s.Logf("kubectl %s:\n%s", command, out)
	}
}
