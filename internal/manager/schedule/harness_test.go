package schedule

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/events"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/volumepolicy"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

const (
	driverName, namespace = "ebs.csi.aws.com", "db"

	failedInEC2 = "Failed to check and update snapshot content: rpc error: code = FailedPrecondition desc = snapshot snap-1 is in EC2's error state (no reason given)"
	copyError   = "Failed to check and update snapshot content: rpc error: code = Unavailable desc = its copy is in EC2's error state"
	noClass     = "Failed to get snapshot class with error volumesnapshotclass.snapshot.storage.k8s.io not found"
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	m.Run()
}

type object = unstructured.Unstructured

// harness is an API server on virtual time. It starts at 00:30 on a Monday, with the PVC data and an hourly policy that keeps two.
type harness struct {
	*testing.T

	now      time.Time
	policies []v1alpha1.VolumePolicy
	pvcs     map[string]*corev1.PersistentVolumeClaim
	// objects are the snapshots and their contents, by name.
	objects  map[string]*object
	groupAPI schema.GroupVersion
	kube     *fake.Clientset
	dynamic  *dynamicfake.FakeDynamicClient
	// onCreate plays the snapshot controller, and intercept can fail a request.
	onCreate  func(*object)
	intercept func(verb, name string) error

	controller *controller
	recorder   *events.FakeRecorder
	events     []string
	// writes counts every request that is not a read, and created lists the snapshots that the controller has made.
	writes, version int
	created         []string
	trimmed         map[string]*snapshot
}

func newHarness(t *testing.T) *harness {
	h := &harness{
		T: t, now: time.Date(2027, 1, 4, 0, 30, 0, 0, time.UTC), pvcs: map[string]*corev1.PersistentVolumeClaim{}, objects: map[string]*object{},
		groupAPI: schema.GroupVersion{Group: groupAPIGroup, Version: "v1"}, kube: fake.NewSimpleClientset(), dynamic: dynamicfake.NewSimpleDynamicClient(runtime.NewScheme()),
		recorder: events.NewFakeRecorder(100), trimmed: map[string]*snapshot{}, intercept: func(string, string) error { return nil },
	}
	h.onCreate = h.ready
	h.dynamic.PrependReactor("*", "*", h.serve)
	h.kube.PrependReactor("patch", "persistentvolumeclaims", h.labelPVC)
	h.addPolicy("hourly")
	h.addPVC("data")
	h.restart()
	return h
}

// restart replaces the controller with one that remembers nothing.
func (h *harness) restart() {
	policies := interceptor.NewClient(nil, interceptor.Funcs{SubResourcePatch: h.patchStatus})
	h.controller = newController(Dependencies{Kube: h.kube, Dynamic: h.dynamic, Events: h.recorder, Driver: driverName}, policies, func() time.Time { return h.now })
}

func (h *harness) nextVersion() string {
	h.version++
	return strconv.Itoa(h.version)
}

func (h *harness) addPolicy(name string) {
	h.policies = append(h.policies, v1alpha1.VolumePolicy{
		ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(h.now)},
		Spec: v1alpha1.VolumePolicySpec{Snapshots: &v1alpha1.SnapshotSchedule{
			Schedule: "0 * * * *", TimeZone: "UTC", VolumeSnapshotClassName: "zonal", Keep: v1alpha1.SnapshotRetention{Last: 2},
		}},
	})
}

func (h *harness) spec() *v1alpha1.SnapshotSchedule { return h.policies[0].Spec.Snapshots }

// addPVC replaces any of that name. Its StorageClass names the policy hourly.
func (h *harness) addPVC(name string) *corev1.PersistentVolumeClaim {
	h.pvcs[name] = &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name, UID: types.UID("pvc-" + h.nextVersion()), CreationTimestamp: metav1.NewTime(h.now),
			Labels: map[string]string{}, Annotations: map[string]string{storagehelpers.AnnStorageProvisioner: driverName},
		},
		Spec:   corev1.PersistentVolumeClaimSpec{StorageClassName: new("gp3"), VolumeName: "pv-" + name},
		Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound},
	}
	return h.pvcs[name]
}

func (h *harness) addPod(name, node string, pvcs ...string) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: corev1.PodSpec{NodeName: node}}
	for _, pvc := range pvcs {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pvc}}})
	}
	testutil.NoError(h, h.kube.Tracker().Add(pod))
}

func (h *harness) deletePod(name string) {
	testutil.NoError(h, h.kube.Tracker().Delete(corev1.SchemeGroupVersion.WithResource("pods"), namespace, name))
}

// add stores an object as the API server would.
func (h *harness) add(o *object) *object {
	o.SetResourceVersion(h.nextVersion())
	o.SetUID(types.UID("uid-" + o.GetResourceVersion()))
	o.SetCreationTimestamp(metav1.NewTime(h.now))
	h.objects[o.GetName()] = o
	return o
}

func (h *harness) set(o *object, value any, path ...string) {
	testutil.NoError(h, unstructured.SetNestedField(o.Object, value, path...))
	o.SetResourceVersion(h.nextVersion())
}

func (h *harness) taken(o *object) {
	h.set(o, map[string]any{"creationTime": h.now.Format(time.RFC3339), "readyToUse": false}, "status")
}

func (h *harness) ready(o *object) {
	h.taken(o)
	h.set(o, true, "status", "readyToUse")
}

func (h *harness) fail(o *object, message string) { h.set(o, message, "status", "error", "message") }

func (h *harness) serve(action clienttesting.Action) (bool, runtime.Object, error) {
	var name string
	if named, isNamed := action.(clienttesting.GetAction); isNamed {
		name = named.GetName()
	} else {
		name = action.(clienttesting.CreateAction).GetObject().(*object).GetName()
	}
	if action.GetVerb() != "get" {
		h.writes++
	}
	if err := h.intercept(action.GetVerb(), name); err != nil {
		return true, nil, err
	}
	resource, stored := action.GetResource().GroupResource(), h.objects[name]
	if create, isCreate := action.(clienttesting.CreateActionImpl); isCreate {
		if stored != nil {
			return true, nil, apierrors.NewAlreadyExists(resource, name)
		}
		stored, h.created = h.add(create.Object.(*object).DeepCopy()), append(h.created, name)
		h.onCreate(stored)
		return true, stored, h.intercept("created", name)
	}
	if stored == nil || strings.ToLower(stored.GetKind())+"s" != resource.Resource {
		return true, nil, apierrors.NewNotFound(resource, name)
	}
	conflict := apierrors.NewConflict(resource, name, errors.New("it has changed"))
	switch action := action.(type) {
	case clienttesting.DeleteActionImpl:
		if only := action.DeleteOptions.Preconditions; *only.UID != stored.GetUID() || *only.ResourceVersion != stored.GetResourceVersion() {
			return true, nil, conflict
		}
		delete(h.objects, name)
	case clienttesting.PatchActionImpl:
		var patch metav1.PartialObjectMetadata
		if testutil.NoError(h, json.Unmarshal(action.Patch, &patch)); patch.ResourceVersion != stored.GetResourceVersion() {
			return true, nil, conflict
		}
		h.set(stored, patch.Annotations[recordAnnotation], "metadata", "annotations", recordAnnotation)
	}
	return true, stored, nil
}

func (h *harness) labelPVC(action clienttesting.Action) (bool, runtime.Object, error) {
	h.writes++
	var patch metav1.PartialObjectMetadata
	testutil.NoError(h, json.Unmarshal(action.(clienttesting.PatchAction).GetPatch(), &patch))
	pvc := h.pvcs[action.(clienttesting.PatchAction).GetName()]
	pvc.Labels[groupLabel] = patch.Labels[groupLabel]
	return true, pvc, nil
}

func (h *harness) patchStatus(_ context.Context, _ client.Client, _ string, object client.Object, _ client.Patch, _ ...client.SubResourcePatchOption) error {
	h.policies[slices.IndexFunc(h.policies, func(p v1alpha1.VolumePolicy) bool { return p.Name == object.GetName() })].Status = object.(*v1alpha1.VolumePolicy).Status
	h.writes++
	return nil
}

// cache returns what the informers would hold.
func (h *harness) cache() *cluster {
	c := &cluster{policies: slices.Clone(h.policies), choices: map[string]volumepolicy.Choice{"gp3": "hourly"}, groupAPI: h.groupAPI}
	for _, p := range h.pvcs {
		c.pvcs = append(c.pvcs, new(pvcOf(p, driverName)))
	}
	for _, o := range h.objects {
		version := o.GetResourceVersion()
		if _, isKnown := h.trimmed[version]; !isKnown {
			if h.trimmed[version] = nil; o.GetLabels()[policyLabel] != "" {
				h.trimmed[version] = new(snapshotOf(o))
			}
		}
		if s := h.trimmed[version]; s != nil {
			c.snapshots = append(c.snapshots, s)
		}
	}
	return c
}

func (h *harness) passOver(c *cluster) {
	h.controller.pass(h.Context(), c)
	h.dynamic.ClearActions()
	for len(h.recorder.Events) > 0 {
		h.events = append(h.events, <-h.recorder.Events)
	}
}

// settle makes passes until one writes nothing.
func (h *harness) settle() {
	h.Helper()
	for range 6 {
		before := h.writes
		if h.passOver(h.cache()); h.writes == before {
			return
		}
	}
	h.Fatalf("at %s, the controller keeps writing", h.now)
}

// run settles at each step of the clock.
func (h *harness) run(total, step time.Duration) {
	h.Helper()
	for end := h.now.Add(total); h.now.Before(end); {
		h.now = h.now.Add(step)
		h.settle()
	}
}

func (h *harness) runHours(hours time.Duration) {
	h.Helper()
	h.run(hours*time.Hour, 30*time.Minute)
}

// nth returns the controller's nth snapshot, from 0, or nil if it is gone.
func (h *harness) nth(n int) *object { return h.objects[h.created[n]] }

// expect compares the snapshots that the controller has made and that still exist, each as its PVCs and the day and time of its creation.
func (h *harness) expect(want ...string) {
	h.Helper()
	var got []string
	for _, name := range h.created {
		if o := h.objects[name]; o != nil {
			got = append(got, cmp.Or(field(o, "spec", "source", "persistentVolumeClaimName"), "group")+o.GetCreationTimestamp().UTC().Format(" 2 15:04"))
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		h.Fatalf("at %s there are %q, want %q", h.now, got, want)
	}
}

func (h *harness) expectCondition(want string) {
	h.Helper()
	c := meta.FindStatusCondition(h.policies[0].Status.Conditions, v1alpha1.SnapshotsDegraded)
	if c == nil || !strings.HasPrefix(fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message), want) {
		h.Fatalf("the condition is %+v, want %q", c, want)
	}
}

// expectEvents compares the type and reason of the events since its last call.
func (h *harness) expectEvents(want ...string) {
	h.Helper()
	if !slices.EqualFunc(h.events, want, strings.HasPrefix) {
		h.Fatalf("the events are %q, want %q", h.events, want)
	}
	h.events = nil
}

// expectMetric compares the samples that are not 0, each as its labels' values and its value.
func (h *harness) expectMetric(name string, want map[string]float64) {
	h.Helper()
	registry, got := prometheus.NewPedanticRegistry(), map[string]float64{}
	registry.MustRegister(h.controller.metrics)
	for _, family := range testutil.Must(registry.Gather()) {
		for _, sample := range family.GetMetric() {
			var labels []string
			for _, label := range sample.GetLabel() {
				labels = append(labels, label.GetValue())
			}
			if value := sample.GetGauge().GetValue() + sample.GetCounter().GetValue(); family.GetName() == name && value != 0 {
				got[strings.Join(labels, " ")] = value
			}
		}
	}
	if !maps.Equal(got, want) {
		h.Fatalf("%s is %v, want %v", name, got, want)
	}
}
