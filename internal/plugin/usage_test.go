package plugin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/usage"
)

func reportOf(pv string, used int) []byte {
	return fmt.Appendf(nil, `{"filesystems": [{"persistentVolume": %q, "bytes": {"used": %d, "available": 1}, "added": true}]}`, pv, used)
}

// oneVolumeEach gives each node a plugin and a PV of its own name.
func oneVolumeEach(nodes ...string) (Attached, map[string]corev1.Pod) {
	attached, pods := Attached{}, map[string]corev1.Pod{}
	for _, node := range nodes {
		attached[node], pods[node] = []string{node}, corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: node}}
	}
	return attached, pods
}

func manyNodes() (nodes []string) {
	for i := range 3 * maxExecs {
		nodes = append(nodes, fmt.Sprint("node-", i))
	}
	return nodes
}

func TestANodeThatCannotReportCostsOnlyItsOwnVolumes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		want := map[string]error{
			"good": nil, "old": errOldPlugin, "garbled": errBadReport, "stale": errNotReported,
			"hung": errNoAnswer, "bare": errNoNodePlugin, "lost": errNodeNotReady,
		}
		attached, pods := oneVolumeEach("good", "old", "garbled", "stale", "hung", "bare", "lost")
		delete(pods, "bare")
		pods["lost"] = corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.ContainersReady, Status: corev1.ConditionTrue}}}}
		hang := make(chan struct{})
		defer close(hang)
		usages := askNodes(t.Context(), attached, pods, func(_ context.Context, pod corev1.Pod) ([]byte, error) {
			switch pod.Name {
			case "old":
				return nil, errors.New(`command terminated with exit code 1 zonal-driver: unknown mode "usage": did you mean "node"?`)
			case "garbled":
				return []byte("Usage:"), nil
			case "stale":
				return reportOf("good", 99), nil
			case "hung":
				<-hang
			}
			return reportOf(pod.Name, 7), nil
		})
		for pv, err := range want {
			if got, found := usages[pv]; !found || !errors.Is(got.Err, err) {
				t.Errorf("%s has %+v, want the error %v", pv, got, err)
			}
		}
		if used := usages["good"].Bytes.Used; used != 7 {
			t.Errorf("got %d bytes, want the 7 that the volume's own node reports", used)
		}
		if got := usages.Unknown(); !strings.HasPrefix(got, "the usage of 6 volumes (on bare: no node plugin") || !strings.HasSuffix(got, "; and 3 more)") {
			t.Errorf("got %q", got)
		}
	})
}

func TestOneNodeIsEnoughForAMultiAttachVolume(t *testing.T) {
	for _, failing := range []string{"a", "b"} {
		_, pods := oneVolumeEach("a", "b")
		delete(pods, failing)
		usages := askNodes(t.Context(), Attached{"a": {"pv"}, "b": {"pv"}}, pods, func(context.Context, corev1.Pod) ([]byte, error) { return reportOf("pv", 7), nil })
		if usages["pv"].Bytes.Used != 7 || usages.Unknown() != "" {
			t.Errorf("without node %s, got %+v", failing, usages)
		}
	}
}

// The clock is synctest's, so the time is exact.
func TestTheNodesOfADeadZoneTimeOutTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attached, pods := oneVolumeEach(manyNodes()...)
		began := time.Now()
		askNodes(t.Context(), attached, pods, func(ctx context.Context, _ corev1.Pod) ([]byte, error) { <-ctx.Done(); return nil, ctx.Err() })
		if got, want := time.Since(began), 2*stalledAfter+usageTimeout; got != want {
			t.Errorf("it took %s, want %s", got, want)
		}
	})
}

func TestAForbiddenExecIsNotTriedOnEveryNodeAndIsSaidOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attached, pods := oneVolumeEach(manyNodes()...)
		var execs atomic.Int32
		usages := askNodes(t.Context(), attached, pods, func(_ context.Context, pod corev1.Pod) ([]byte, error) {
			execs.Add(1)
			return nil, apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, pod.Name, errors.New("no"))
		})
		synctest.Wait()
		if got := usages.Unknown(); execs.Load() > maxExecs || strings.Count(got, "is forbidden") != 1 {
			t.Errorf("after %d execs, got %q", execs.Load(), got)
		}
	})
}

func TestAUserWhoMayNotExecGetsTheAPIServersReason(t *testing.T) {
	c := clusterWith(t, func(w http.ResponseWriter, r *http.Request) {
		if command := strings.Join(r.URL.Query()["command"], " "); command != "/bin/zonal-driver usage" {
			t.Errorf("it ran %q", command)
		}
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "Forbidden", "code": 403, "message": "not yours"}`)
	})
	// Those pods have no nodeName.
	if err := c.Usage(t.Context(), Attached{"": {"pv"}})["pv"].Err; !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "not yours") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyTheDriversOwnPodsAreAskedForUsage(t *testing.T) {
	pod := func(namespace, app, node string) *corev1.Pod {
		labels := map[string]string{"app": app, "app.kubernetes.io/component": "csi-driver"}
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: app, Labels: labels}, Spec: corev1.PodSpec{NodeName: node}}
	}
	c := &Cluster{Kube: fake.NewClientset(
		pod("kube-system", "ebs-csi-node", "a"), pod("kube-system", "ebs-csi-node-big", "b"), pod("kube-system", "efs-csi-node", "c"), pod("shop", "ebs-csi-node", "d"),
	)}
	pods, err := c.nodePlugins(t.Context())
	testutil.NoError(t, err)
	if len(pods) != 2 || pods["a"].Name != "ebs-csi-node" || pods["b"].Name != "ebs-csi-node-big" {
		t.Errorf("got %v", pods)
	}
}

func TestFullness(t *testing.T) {
	const mib, gib = 1 << 20, 1 << 30
	for _, c := range []struct {
		name                              string
		used, available, inodes, freeOnes int64
		want                              Fullness
		ofInodes                          bool
	}{
		{"89%", 89 * gib, 11 * gib, 1, 1000, "", false},
		{"90%", 90 * gib, 10 * gib, 1, 1000, NearlyFull, false},
		{"100% of a large volume, rounded up", 9990 * gib, 10 * gib, 1, 1000, NearlyFull, false},
		{"no room for a WAL segment", 950 * mib, 15 * mib, 1, 1000, Full, false},
		{"small and empty", 0, 20 * mib, 1, 20, "", false},
		{"few inodes", gib, gib, 9500, 500, NearlyFull, true},
		{"no inodes", 95 * gib, 5 * gib, 10000, 0, Full, true},
		{"XFS with no blocks for inodes", gib, 0, 100, 0, Full, false},
		{"inodes that are not counted", gib, gib, 0, 0, "", false},
	} {
		got, ofInodes := FullnessOf(usage.Filesystem{Bytes: usage.Counts{Used: c.used, Available: c.available}, Inodes: usage.Counts{Used: c.inodes, Available: c.freeOnes}})
		if got != c.want || ofInodes != c.ofInodes {
			t.Errorf("%s: got %q and %t, want %q and %t", c.name, got, ofInodes, c.want, c.ofInodes)
		}
	}
}
