package plugin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/testutil"
)

// The clock is synctest's, so the times are exact.
func TestAControllerOnADeadNodeDelaysTheReportByThreeSeconds(t *testing.T) {
	for pods, want := range map[string]string{
		"quick dead":    "quick after 0s, asked [quick]",
		"dead quick":    "quick after 3s, asked [dead quick]",
		"slow quick":    "slow after 1m0s, asked [slow]",
		"failing quick": "quick after 0s, asked [failing quick]",
		"dead slow":     "slow after 1m3s, asked [dead slow]",
		"busy failing":  "busy after 1m0s, asked [busy failing]",
		"dead":          "pod kube-system/dead does not answer: its node, node-1, may be down after 13s",
		"dead dead":     "may be down after 16s",
		"failing":       "it failed after 0s",
		"":              "no pod with the label",
	} {
		synctest.Test(t, func(t *testing.T) {
			var (
				list  []corev1.Pod
				asked []string
				lock  sync.Mutex
			)
			for name := range strings.FieldsSeq(pods) {
				list = append(list, corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: name}, Spec: corev1.PodSpec{NodeName: "node-1"}})
			}
			// Like a handshake, neither ends with its context.
			ask := func(_ context.Context, pod corev1.Pod) (inventory.Report, error) {
				lock.Lock()
				asked = append(asked, pod.Name)
				lock.Unlock()
				time.Sleep(map[string]time.Duration{"dead": time.Hour, "slow": time.Minute, "busy": time.Minute}[pod.Name])
				if pod.Name == "failing" {
					return inventory.Report{}, errors.New("it failed")
				}
				return inventory.Report{ClusterID: pod.Name}, nil
			}
			ping := func(_ context.Context, pod corev1.Pod) {
				time.Sleep(map[string]time.Duration{"dead": time.Hour, "busy": 5 * time.Second}[pod.Name])
			}
			began := time.Now()
			report, err := firstReport(t.Context(), list, ask, ping)
			if err != nil {
				report.ClusterID = err.Error()
			}
			lock.Lock()
			if got := fmt.Sprintf("%s after %s, asked %v", report.ClusterID, time.Since(began), asked); !strings.Contains(got, want) {
				t.Errorf("with the pods %q: got %q, want %q", pods, got, want)
			}
			lock.Unlock()
			time.Sleep(2 * time.Hour)
		})
	}
}

func TestReadyControllersComeFirstAndThenTheNewest(t *testing.T) {
	pod := func(name string, created int64, ready corev1.ConditionStatus) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: name, CreationTimestamp: metav1.Unix(created, 0), Labels: map[string]string{"app": "ebs-csi-controller"}},
			Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}},
		}
	}
	c := &Cluster{Kube: fake.NewClientset(pod("a", 3, corev1.ConditionFalse), pod("b", 1, corev1.ConditionTrue), pod("c", 2, corev1.ConditionTrue))}
	got := ""
	for _, pod := range testutil.Must(c.controllers(t.Context())) {
		got += pod.Name
	}
	if got != "cba" {
		t.Errorf("the order is %s", got)
	}
}

// clusterWith has an API server with the controllers newer and older.
func clusterWith(t *testing.T, exec http.HandlerFunc) *Cluster {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if strings.HasSuffix(r.URL.Path, "/exec") {
			exec(w, r)
			return
		}
		fmt.Fprint(w, `{"kind": "PodList", "apiVersion": "v1", "items": [
			{"metadata": {"namespace": "kube-system", "name": "newer", "labels": {"app": "ebs-csi-node"}, "creationTimestamp": "2001-01-01T00:00:00Z"}},
			{"metadata": {"namespace": "kube-system", "name": "older", "creationTimestamp": "2000-01-01T00:00:00Z"}}]}`)
	}))
	t.Cleanup(server.Close)
	config := &rest.Config{Host: server.URL}
	return &Cluster{Kube: kubernetes.NewForConfigOrDie(config), config: config}
}

func TestAForbiddenExecIsReportedAsForbidden(t *testing.T) {
	c := clusterWith(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "Forbidden", "code": 403, "message": "no"}`)
	})
	if _, err := c.Inventory(t.Context(), inventory.Request{}); !apierrors.IsForbidden(err) {
		t.Errorf("got %v", err)
	}
}

func TestAnExecThatHangsInItsHandshakeHoldsUpNeitherTheNextPodNorAnInterrupt(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	hang := make(chan struct{})
	c := clusterWith(t, func(_ http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/older/") {
			interrupt()
		}
		<-hang
	})
	defer close(hang)
	if _, err := c.Inventory(ctx, inventory.Request{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
