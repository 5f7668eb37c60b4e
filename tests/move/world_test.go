//go:build move

package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/apiserver"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

const (
	zoneA, zoneB, zoneC = "us-west-2a", "us-west-2b", "us-west-2c"
	// poolLabel gives each test's pods the nodes of that test.
	poolLabel = "example.com/pool"

	pollInterval = 500 * time.Millisecond
	patience     = 5 * time.Minute
)

var worlds atomic.Int32

// world is one test's part of the cluster: a namespace, a StorageClass of the same name, and a node in each zone.
// The test fails if a pod starts on a volume that lacks the last write to its PVC.
type world struct {
	*cluster
	t         *testing.T
	ctx       context.Context //nolint:containedctx // It is the test's own, but lasts through its cleanups.
	namespace string
	// pluginAPI stands between kubectl zonal and the API server.
	pluginAPI *proxy
}

// newWorld is for a test that runs in parallel with others.
func newWorld(t *testing.T) *world {
	t.Parallel()
	return newSerialWorld(t)
}

func newSerialWorld(t *testing.T) *world {
	// No name is part of another, since the proxy searches requests for them.
	w := &world{cluster: shared, t: t, ctx: context.WithoutCancel(t.Context()), namespace: fmt.Sprintf("test-%03d", worlds.Add(1))}
	w.pluginAPI = testutil.Must(startProxy(w.namespace, apiserver.Admin))
	w.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.namespace}})
	for _, zone := range []string{zoneA, zoneB, zoneC} {
		testutil.NoError(t, w.addNode(w.ctx, w.nodeIn(zone), zone, map[string]string{poolLabel: w.namespace}))
	}
	w.addClass(w.namespace, "parameters: {type: gp3}")
	t.Cleanup(func() {
		w.managerAPI.setHook(w.namespace, nil)
		for _, run := range w.runs("") {
			if len(run.lost) > 0 {
				t.Errorf("pod %s started in %s although %s", run.name, run.zone, strings.Join(run.lost, ", "))
			}
		}
		if t.Failed() {
			t.Log(w.dump())
		}
		w.remove()
	})
	return w
}

// remove deletes what would slow the later tests' lists. Deleting the namespace would cost more than it saves.
func (w *world) remove() {
	var errs []error
	for _, kind := range []client.Object{&v1alpha1.VolumeMove{}, &appsv1.StatefulSet{}, &appsv1.Deployment{}, &corev1.PersistentVolumeClaim{}} {
		errs = append(errs, w.DeleteAllOf(w.ctx, kind, client.InNamespace(w.namespace)))
	}
	for _, pv := range w.pvs() {
		errs = append(errs, client.IgnoreNotFound(w.Delete(w.ctx, &pv)))
	}
	testutil.NoError(w.t, errors.Join(append(errs, w.DeleteAllOf(w.ctx, &corev1.Node{}, client.MatchingLabels{poolLabel: w.namespace}))...))
}

func (w *world) nodeIn(zone string) string { return w.namespace + "-" + zone }

func (w *world) dump() string {
	get := func(args ...string) string {
		args = append(args, "--kubeconfig="+apiserver.Kubeconfig(apiserver.Admin), "--cache-dir="+apiserver.StateDir+"/cache", "-n", w.namespace)
		output, _ := exec.CommandContext(w.ctx, apiserver.Program("kubectl"), append([]string{"get"}, args...)...).CombinedOutput() // An error is in the output.
		return string(output)
	}
	text := "namespace " + w.namespace + "\n" + get("pods,pvc") + get("volumemoves", "-o=jsonpath={.items[*].status}") + "\n"
	for _, pv := range w.pvs() {
		text += fmt.Sprintln(pv.Name, pv.Status.Phase, pv.Spec.PersistentVolumeReclaimPolicy, volumeOf(&pv), claimOf(&pv), w.recordOf(&pv).Reached)
	}
	return text + get("events", "--field-selector=type=Warning")
}

func claimOf(pv *corev1.PersistentVolume) string {
	ref := cmp.Or(pv.Spec.ClaimRef, new(corev1.ObjectReference))
	return ref.Namespace + "/" + ref.Name
}

// await polls until check returns nil.
func (w *world) await(what string, check func() error) {
	w.t.Helper()
	testutil.NoError(w.t, testutil.Poll(w.ctx, what, pollInterval, patience, check))
}

func (w *world) awaitTrue(what string, happened func() bool) {
	w.t.Helper()
	w.await(what, func() error {
		if !happened() {
			return errors.New("it did not happen")
		}
		return nil
	})
}

// apply is a server-side apply of YAML documents, in which $NS stands for the namespace.
func (w *world) apply(manifests string) {
	w.t.Helper()
	testutil.NoError(w.t, w.tryApply(manifests))
}

func (w *world) tryApply(manifests string, options ...client.ApplyOption) (err error) {
	for document := range strings.SplitSeq(strings.ReplaceAll(manifests, "$NS", w.namespace), "\n---\n") {
		object := new(unstructured.Unstructured)
		if err := yaml.Unmarshal([]byte(document), object); err != nil {
			return err
		}
		object.SetNamespace(cmp.Or(object.GetNamespace(), w.namespace))
		err = errors.Join(err, w.Apply(w.ctx, client.ApplyConfigurationFromUnstructured(object), append(options, client.FieldOwner("test"), client.ForceOwnership)...))
	}
	return err
}

func (w *world) create(object client.Object) {
	w.t.Helper()
	testutil.NoError(w.t, w.Create(w.ctx, object))
}

type pointerTo[T any] interface {
	*T
	client.Object
}

// find returns an object of the namespace or of the cluster, or nil.
func find[T any, P pointerTo[T]](w *world, name string) *T {
	w.t.Helper()
	object := new(T)
	if err := w.Get(w.ctx, client.ObjectKey{Namespace: w.namespace, Name: name}, P(object)); err != nil {
		testutil.NoError(w.t, client.IgnoreNotFound(err))
		return nil
	}
	return object
}

func get[T any, P pointerTo[T]](w *world, name string) *T {
	w.t.Helper()
	object := find[T, P](w, name)
	if object == nil {
		w.t.Fatalf("there is no %T %s", object, name)
	}
	return object
}

func edit[T any, P pointerTo[T]](w *world, name string, change func(P)) {
	w.t.Helper()
	backoff := retry.DefaultRetry
	backoff.Steps = 100
	testutil.NoError(w.t, retry.RetryOnConflict(backoff, func() error {
		object := P(get[T, P](w, name))
		change(object)
		return w.Update(w.ctx, object)
	}))
}

func (w *world) pvc(name string) *corev1.PersistentVolumeClaim {
	w.t.Helper()
	return get[corev1.PersistentVolumeClaim](w, name)
}

func (w *world) pvOf(pvc string) *corev1.PersistentVolume {
	w.t.Helper()
	return get[corev1.PersistentVolume](w, w.pvc(pvc).Spec.VolumeName)
}

// runs returns, in their order, the runs of the pods whose names have a prefix.
func (w *world) runs(prefix string) (runs []podRun) {
	w.kubelet.mu.Lock()
	defer w.kubelet.mu.Unlock()
	for _, run := range w.kubelet.runs {
		if run.namespace == w.namespace && strings.HasPrefix(run.name, prefix) {
			runs = append(runs, *run)
		}
	}
	return runs
}

// expectRuns waits for a pod to be Ready, and checks the zones in which it has started. From one run to the next
// it must keep all its volumes or none.
func (w *world) expectRuns(pod string, zones ...string) {
	w.t.Helper()
	w.awaitTrue(fmt.Sprint("start ", len(zones), " of pod ", pod), func() bool { return len(w.runs(pod)) >= len(zones) })
	w.awaitReady(pod)
	runs := w.runs(pod)
	var got []string
	for i, run := range runs {
		got = append(got, run.zone)
		before := runs[max(i-1, 0)].volumes
		if !maps.Equal(before, run.volumes) && slices.ContainsFunc(slices.Collect(maps.Keys(before)), func(pvc string) bool { return before[pvc] == run.volumes[pvc] }) {
			w.t.Errorf("pod %s started on a mix of old and new volumes: %v after %v", pod, run.volumes, before)
		}
	}
	if !slices.Equal(got, zones) {
		w.t.Errorf("pod %s started in %v, not in %v", pod, got, zones)
	}
}

// awaitReady waits for a pod whose name has a prefix.
func (w *world) awaitReady(prefix string) {
	w.t.Helper()
	w.awaitTrue("pod "+prefix+" to be Ready", func() bool {
		var pods corev1.PodList
		testutil.NoError(w.t, w.List(w.ctx, &pods, client.InNamespace(w.namespace)))
		return slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return strings.HasPrefix(pod.Name, prefix) && isReady(&pod) })
	})
}

func (w *world) changeNode(zone string, change func(*node)) {
	w.kubelet.mu.Lock()
	defer w.kubelet.mu.Unlock()
	change(w.kubelet.nodes[w.nodeIn(zone)])
}

// pluginCommand is kubectl zonal, in the namespace.
func (w *world) pluginCommand(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, testbed.Binary("kubectl-zonal"), append(args, "--kubeconfig="+apiserver.Kubeconfig(w.namespace), "--cache-dir="+apiserver.StateDir+"/cache", "-n", w.namespace)...)
}

func (w *world) tryPlugin(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(w.ctx, patience)
	defer cancel()
	output, err := w.pluginCommand(ctx, args...).CombinedOutput()
	return string(output), err
}

func (w *world) plugin(args ...string) string {
	w.t.Helper()
	output, err := w.tryPlugin(args...)
	if err != nil {
		w.t.Fatalf("kubectl zonal %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return output
}

func (w *world) pluginFails(want string, args ...string) {
	w.t.Helper()
	if output, err := w.tryPlugin(args...); err == nil || !strings.Contains(output, want) {
		w.t.Fatalf("kubectl zonal %s ended with %v, and should fail with %q:\n%s", strings.Join(args, " "), err, want, output)
	}
}

func (w *world) expectContains(text string, wanted ...string) {
	w.t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			w.t.Errorf("%q lacks %q", text, want)
		}
	}
}
