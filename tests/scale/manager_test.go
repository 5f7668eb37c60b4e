//go:build manager

// Package scale measures zonal-manager, with every feature on, against a real API server that holds a large cluster's objects.
package scale

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/apiserver"
	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

const (
	pvcs, stuckPVCs, nodes, namespaces = 10_000, 100, 500, 50

	maxMemory, memoryPerSnapshot = 100 << 20, 1 << 10
	// idlePasses are enough for several garbage collections.
	idlePasses      = 20
	driverNamespace = "kube-system"
)

func TestMain(m *testing.M) {
	err := testbed.Build(context.Background())
	if err == nil {
		err = sandbox.Enter()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	log.SetLogger(logr.Discard())
	m.Run()
}

func TestManagerWithTenThousandPVCs(t *testing.T) {
	logs := testbed.Binary("logs/test-scale")
	testutil.NoError(t, apiserver.Start(t.Context(), logs, testbed.Binary("tools/etcd"), "--audit-policy-file=testdata/audit.yaml", "--audit-log-path="+logs+"/audit.log"))
	kube := install(t)
	plugins := startNodePlugins(t)
	driver, err := testbed.StartFor(t).StartPlugin(t.Context(), "us-west-2a", nil, "controller")
	testutil.NoError(t, err)
	var deployment appsv1.Deployment
	testutil.NoError(t, kube.Get(t.Context(), client.ObjectKey{Namespace: driverNamespace, Name: "ebs-csi-controller"}, &deployment))
	containers := deployment.Spec.Template.Spec.Containers
	shippedArgs := containers[slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == "manager" })].Args

	for restarts, streams := range []bool{true, false} {
		t.Run(fmt.Sprint("WatchListClient=", streams), func(t *testing.T) {
			start := requests(t, logs)
			manager, err := testbed.StartProcess(logs, fmt.Sprint("manager-", restarts), slices.Concat(
				[]string{"env", "POD_NAMESPACE=" + driverNamespace, "POD_NAME=controller", fmt.Sprint("KUBE_FEATURE_WatchListClient=", streams), testbed.Binary("zonal-manager")},
				shippedArgs, []string{"--kubeconfig=" + apiserver.Kubeconfig(apiserver.Controller), "--csi-address=" + driver.Socket, "--usage-interval=500ms"})...)
			testutil.NoError(t, err)
			defer manager.Kill()

			awaitStuckPVCs(t, kube)
			awaitSnapshotAges(t, kube)
			idle, from := requests(t, logs), plugins.passes()
			if restarts > 0 {
				idle = start // Everything is on record, so even its start needs no write.
			}
			await(t, "passes over every node", func() error {
				if passes := plugins.passes() - from; passes < idlePasses {
					return fmt.Errorf("there were %d", passes)
				}
				return nil
			})
			cost, err := manager.Usage()
			testutil.NoError(t, err)
			all := requests(t, logs)

			t.Logf("peak memory: %.1f MiB; CPU: %s; requests: %v", float64(cost.PeakResident)/(1<<20), cost.CPU, count(all[len(start):]))
			if limit := maxMemory + int64(*snapshots)*memoryPerSnapshot; int64(cost.PeakResident) >= limit {
				t.Errorf("the manager's peak memory is not under %d MiB", limit>>20)
			}
			if listed := slices.Contains(all[len(start):], request{"list", "persistentvolumeclaims"}); listed == streams {
				t.Errorf("the manager listed PVCs: %t", listed)
			}
			writes := slices.DeleteFunc(all[len(idle):], func(r request) bool {
				return slices.Contains([]string{"get", "list", "watch"}, r.verb) || r.resource == "leases"
			})
			if len(writes) > 0 {
				t.Errorf("nothing changed, and the manager wrote: %v", count(writes))
			}
		})
	}
}

func install(t *testing.T) client.Client {
	t.Helper()
	for _, source := range []string{"--kustomize=" + testbed.Binary("deps/snapshot-crds"), "--kustomize=testdata", "--filename=testdata/policy.yaml"} {
		testutil.NoError(t, apiserver.Kubectl(t.Context(), "apply", "--server-side", source))
	}
	config, err := clientcmd.BuildConfigFromFlags("", apiserver.Kubeconfig(apiserver.Admin))
	testutil.NoError(t, err)
	testutil.NoError(t, v1alpha1.AddToScheme(scheme.Scheme))
	config.QPS = -1
	kube := testutil.Must(client.New(config, client.Options{}))
	for i := range namespaces {
		testutil.NoError(t, kube.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: newPVC(i).GetNamespace()}}))
	}
	var plugin appsv1.DaemonSet
	testutil.NoError(t, kube.Get(t.Context(), client.ObjectKey{Namespace: driverNamespace, Name: "ebs-csi-node"}, &plugin))
	store(t, kube, "minions", nodes, newNode)
	store(t, kube, "pods", nodes, func(n int) client.Object { return newNodePlugin(plugin.Spec.Template, n) })
	store(t, kube, "persistentvolumes", pvcs, newPV)
	store(t, kube, "volumeattachments", pvcs, newAttachment)
	store(t, kube, "persistentvolumeclaims", pvcs, newPVC)
	storeSnapshots(t, kube)
	return kube
}

// awaitStuckPVCs returns once the manager watches every PVC, has the usage of all, and has reported those that it cannot expand.
func awaitStuckPVCs(t *testing.T, kube client.Client) {
	t.Helper()
	await(t, "the manager's report", func() error {
		var policy v1alpha1.VolumePolicy
		var events corev1.EventList
		testutil.NoError(t, kube.Get(t.Context(), client.ObjectKey{Name: "databases"}, &policy))
		degraded := meta.FindStatusCondition(policy.Status.Conditions, v1alpha1.AutoExpandDegraded)
		if degraded == nil || degraded.Reason != "MaxSizeReached" || !strings.HasPrefix(degraded.Message, fmt.Sprintf("%d of %d ", stuckPVCs, pvcs)) {
			return fmt.Errorf("the policy has the condition %v", degraded)
		}
		testutil.NoError(t, kube.List(t.Context(), &events, client.MatchingFields{"reason": degraded.Reason}))
		if len(events.Items) != stuckPVCs {
			return fmt.Errorf("there are %d events", len(events.Items))
		}
		return nil
	})
}

func await(t *testing.T, what string, check func() error) {
	t.Helper()
	testutil.NoError(t, testutil.Poll(t.Context(), what, 200*time.Millisecond, 3*time.Minute, check))
}

type request struct{ verb, resource string }

// requests returns the manager's so far, from the audit log.
func requests(t *testing.T, logs string) (all []request) {
	t.Helper()
	for line := range strings.Lines(testutil.ReadFile(t, logs+"/audit.log")) {
		var event struct {
			Stage, Verb string
			ObjectRef   struct{ Resource string }
		}
		if !strings.HasSuffix(line, "\n") {
			break // It is being written.
		}
		if testutil.NoError(t, json.Unmarshal([]byte(line), &event)); event.Stage == "RequestReceived" {
			all = append(all, request{event.Verb, event.ObjectRef.Resource})
		}
	}
	return all
}

func count(requests []request) map[request]int {
	counts := map[request]int{}
	for _, r := range requests {
		counts[r]++
	}
	return counts
}
