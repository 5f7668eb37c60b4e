//go:build manager

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/volumepolicy"
)

// fillTo is a shell function that raises the usage of /data to a percentage. Allocating leaves the host's disk alone.
const fillTo = `fill_to() { fallocate -l $(df -Pk /data | awk -v to=$1 'NR == 2 {print int($2 * to / 100 - $3)}')k $(mktemp -p /data); }; `

// The writer takes 1% of the filesystem a second, whatever its size. At a constant rate, each step would last for minutes.
func TestManagerExpandsThreeTimesAheadOfAWriter(t *testing.T) {
	t.Parallel()
	s := beginWithXFS(t)
	s.setPolicy("maxSize: 500Gi", "data")
	pod := scriptPod("app", "data", fillTo+`fill_to 35
		for n in $(seq 10000); do
			fallocate -l $(($(stat -f -c '%b * %S' /data) / 200)) /data/segment-$n
			echo $n >> /data/count
			sync /data/count
			sleep 0.5
		done`)
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	s.start(pod)
	s.awaitRunning("app")
	written := s.writeProof("app")

	// Each expansion counts once the pod has written more than the volume held before it.
	size := int64(1)
	for range 3 {
		s.await(fmt.Sprintf("the pod to write more than %d GiB", size), func() error {
			if pod, err := s.pod("app"); err == nil && pod.Status.Phase != corev1.PodRunning {
				t.Fatalf("the writer has ended: %s", s.mustKubectl("logs", "--namespace="+s.namespace, "app"))
			}
			if got := s.pvc("data").Status.Capacity.Storage().Value() >> 30; got <= size {
				return fmt.Errorf("the PVC has %d GiB", got)
			}
			_, err := s.tryShell("app", fmt.Sprintf(`test $(df -Pm /data | awk 'NR == 2 {print $3}') -gt %d`, size<<10))
			return err
		})
		size = s.pvc("data").Status.Capacity.Storage().Value() >> 30
	}
	s.expectUnbrokenWrites()
	s.checkProof("app", written)
	s.awaitEvent("data", "reason=Expanding", fmt.Sprintf("to %dGi", size))
	s.awaitMetric("expansions_total", "[34]")
	t.Logf("status: %s", s.pvc("data").Annotations[volumepolicy.StatusAnnotation])
}

func TestManagerExpandsTheFullVolumeOfACrashLoopingPod(t *testing.T) {
	t.Parallel()
	s := beginWithXFS(t)
	s.start(crashingPod())
	s.awaitPod("app", "crash-looping", func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
			last := c.LastTerminationState.Terminated
			return c.State.Waiting != nil && c.State.Waiting.Reason == "CrashLoopBackOff" && last != nil && strings.Contains(last.Message, "No space left")
		})
	})

	s.setPolicy("maxSize: 10Gi", "data")
	s.awaitEvent("data", "reason=Expanding", "100% full")
	s.awaitExpansion("data")
	s.await("the pod to start", func() error {
		_, err := s.tryShell("app", "test -e /tmp/started")
		return err
	})
}

// crashingPod fills its volume, and then cannot start without room for 16 MiB more.
func crashingPod() *corev1.Pod {
	pod := scriptPod("app", "data", fillTo+`[ -e /data/rest ] || { fill_to 98; cat /dev/zero > /data/rest || true; }
		dd if=/dev/zero of=/data/log bs=1M count=16 conv=fsync
		touch /tmp/started
		sleep infinity`)
	pod.Spec.Containers[0].TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	return pod
}

func TestManagerExpandsForInodes(t *testing.T) {
	t.Parallel()
	s := beginWithXFS(t)
	s.startAndRun("data", "cd /data; seq 12000 | xargs touch") // Of 524,288.
	s.setPolicy("maxSize: 10Gi, inodeThreshold: 3%", "data")
	s.awaitEvent("data", "reason=Expanding", "3% of its inodes")
	s.awaitExpansion("data")
}

func TestManagerOnlyRecommends(t *testing.T) {
	t.Parallel()
	s := beginWithXFS(t)
	s.startAndRun("data", "fill_to 90")
	s.setPolicy("maxSize: 10Gi, minStep: 2Gi, recommendOnly: true", "data")
	s.awaitEvent("data", "reason=ExpansionRecommended", "from 1Gi to 3Gi")
	s.awaitMetric("recommended_size_bytes", regexp.QuoteMeta(strconv.FormatFloat(3<<30, 'g', -1, 64)))
	s.expectRequest("data", "1Gi")
}

func TestManagerStopsAtALimit(t *testing.T) {
	t.Parallel()
	for reason, limit := range map[string]struct{ maxSize, quota string }{"MaxSizeReached": {"2Gi", "10Gi"}, "QuotaReached": {"10Gi", "2Gi"}} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			s := beginWithXFS(t)
			s.mustKubectl("create", "quota", "storage", "--namespace="+s.namespace, "--hard=requests.storage="+limit.quota)
			s.startAndRun("data", "fill_to 90")
			s.setPolicy("minStep: 5Gi, maxSize: "+limit.maxSize, "data")
			s.awaitTwoGiB("data", "data")

			s.shell("data", fillTo+"fill_to 90")
			s.awaitEvent("data", "reason="+reason, "2Gi")
			s.awaitMetric("problem", "1", `reason="`+reason+`"`)
			s.awaitField("volumepolicy/"+s.namespace, `{.status.conditions[?(@.status=="True")].reason}`, reason)
			s.expectRequest("data", "2Gi")
		})
	}
}

// The PVC that gets the policy last is expanded, which shows that the manager has seen the others.
func TestManagerLeavesRawBlockAndAnotherAutoscalersPVCAlone(t *testing.T) {
	t.Parallel()
	s := beginWithXFS(t)
	s.apply("raw-block", "name: data", "name: block", "claimName: data", "claimName: block")
	s.createPVC("theirs", s.sharedName(xfsClass))
	s.annotate("theirs", "resize.topolvm.io/storage_limit=10Gi")
	s.startAndRun("theirs", "fill_to 90")
	s.startAndRun("data", "fill_to 90")
	s.awaitRunning("app")

	s.setPolicy("maxSize: 10Gi", "block", "theirs", "data")
	s.awaitExpansion("data")
	s.expectField("volumepolicy/"+s.namespace, "{.status.autoExpand.pvcs}", "1")
	s.expectRequest("block", "1Gi")
	s.expectRequest("theirs", "1Gi")
}

// XFS can be expanded while mounted even where the node lacks CAP_SYS_RESOURCE.
const xfsClass = "zonal-xfs"

// beginWithXFS creates the PVC data, of 1 GiB.
func beginWithXFS(t *testing.T) *scenario {
	t.Helper()
	s := begin(t)
	s.apply("online-expansion/class.yaml")
	s.createPVC("data", s.sharedName(xfsClass))
	return s
}

func scriptPod(name, pvc, script string) *corev1.Pod {
	pod := newPod(name, pvc, nil)
	pod.Spec.Containers[0].Command = []string{"sh", "-ec", script}
	return pod
}

// startAndRun runs a script in a new pod, which has the name of its PVC.
func (s *scenario) startAndRun(pvc, script string) {
	s.Helper()
	s.start(newPod(pvc, pvc, nil))
	s.awaitRunning(pvc)
	s.shell(pvc, fillTo+script)
}

func (s *scenario) pvc(name string) *corev1.PersistentVolumeClaim {
	s.Helper()
	pvc, err := s.kube.CoreV1().PersistentVolumeClaims(s.namespace).Get(s.ctx(), name, metav1.GetOptions{})
	testutil.NoError(s, err)
	return pvc
}

func (s *scenario) expectRequest(pvc, want string) {
	s.Helper()
	if got := s.pvc(pvc).Spec.Resources.Requests.Storage().String(); got != want {
		s.Errorf("PVC %s requests %s, want %s", pvc, got, want)
	}
}

func (s *scenario) awaitExpansion(pvc string) {
	s.Helper()
	s.awaitPVC(pvc, "expanded", func(status corev1.PersistentVolumeClaimStatus) bool { return status.Capacity.Storage().Value() > 1<<30 })
}

// awaitMetric waits for a series of this scenario's policy. Only the leader has it. value is a regular expression.
func (s *scenario) awaitMetric(name, value string, laterLabels ...string) {
	s.Helper()
	labels := strings.Join(append([]string{`policy="` + s.namespace + `"`}, laterLabels...), ",")
	series := regexp.MustCompile(`(?m)^zonal_auto_expand_` + name + `\{.*` + labels + `\} ` + value + `$`)
	s.await("the metric "+series.String(), func() error {
		var all []byte
		for _, pod := range s.driverPods(controller) {
			metrics, err := s.kube.CoreV1().Pods(pod.Namespace).ProxyGet("http", pod.Name, "3309", "metrics", nil).DoRaw(s.ctx())
			if err != nil {
				return err
			}
			all = append(all, metrics...)
		}
		if !series.Match(all) {
			return fmt.Errorf("the policy has %q", regexp.MustCompile(".*"+s.namespace+".*").FindAll(all, -1))
		}
		return nil
	})
}
