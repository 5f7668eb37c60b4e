package autoexpand

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/usage"
	"github.com/zonal-csi/zonal/internal/volumepolicy"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

const driverName = "ebs.csi.aws.com"

// harness is one PVC of 100 GiB, half full, on virtual time. Its volume is attached to the node a.
type harness struct {
	*testing.T

	now    time.Time
	kube   *fake.Clientset
	policy v1alpha1.VolumePolicy
	class  storageClass
	quotas []*quota
	nodes  []string
	// replica is a second PVC, on the PV pv-replica, with the same usage.
	replica *corev1.PersistentVolumeClaim

	// filesystemGiB follows the PVC's capacity only in complete. The writer adds bytesPerSecond.
	filesystemGiB  int64
	usedBytes      int64
	bytesPerSecond int64
	inodePercent   int64
	readOnly       bool
	usageErr       error
	// xfsFiles, if set, gives the inodes in use. The free ones are then XFS's: as many as the free bytes could hold.
	xfsFiles     func() int64
	volume       inventory.Volume
	inventoryErr error

	controller                   *controller
	recorder                     *events.FakeRecorder
	events                       []string
	statusWrites, inventoryReads int
}

func newHarness(t *testing.T) *harness {
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("100Gi")}
	h := &harness{
		T: t, now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), nodes: []string{"a"}, filesystemGiB: 100, usedBytes: 50 * gib,
		class: storageClass{name: "gp3", choice: "databases", allowsExpansion: true}, volume: inventory.Volume{Type: "gp3", SizeGiB: 100},
		recorder: events.NewFakeRecorder(100),
		policy: v1alpha1.VolumePolicy{ObjectMeta: metav1.ObjectMeta{Name: "databases"}, Spec: v1alpha1.VolumePolicySpec{AutoExpand: &v1alpha1.AutoExpand{
			Threshold: new(intstr.FromString("80%")), InodeThreshold: new(intstr.FromInt32(80)), Step: new(intstr.FromString(" 20 %")), MaxSize: resource.MustParse("10Ti"),
		}}},
		kube: fake.NewSimpleClientset(
			&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pv"}, Spec: corev1.PersistentVolumeSpec{
				PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{VolumeHandle: "vol-1"}},
			}},
			&corev1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{Namespace: "db", Name: "data", UID: "1"},
				Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: "pv", StorageClassName: new("gp3"), Resources: corev1.VolumeResourceRequirements{Requests: size}},
				Status:     corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, Capacity: size},
			}),
	}
	h.restart()
	return h
}

// restart replaces the controller with one that remembers nothing.
func (h *harness) restart() {
	policies := interceptor.NewClient(nil, interceptor.Funcs{SubResourcePatch: h.patchStatus})
	h.controller = &controller{
		Options: Options{MinModificationTime: time.Hour}, policies: policies, now: func() time.Time { return h.now }, metrics: newCollector(),
		readUsage: func(context.Context, string) (usage.Report, error) {
			if h.usageErr != nil {
				return usage.Report{}, h.usageErr
			}
			fs := usage.Filesystem{
				PersistentVolume: "pv", ReadOnly: h.readOnly,
				Bytes:  usage.Counts{Used: h.usedBytes, Available: h.filesystemGiB*gib - h.usedBytes},
				Inodes: usage.Counts{Used: h.inodePercent, Available: h.filesystemGiB - h.inodePercent},
			}
			if h.xfsFiles != nil {
				fs.Inodes = usage.Counts{Used: h.xfsFiles(), Available: 3 + min(fs.Bytes.Available, fs.Bytes.Capacity()/4)/512}
			}
			replica := fs
			replica.PersistentVolume = "pv-replica"
			return usage.Report{Filesystems: []usage.Filesystem{fs, replica}}, nil
		},
		Dependencies: Dependencies{Kube: h.kube, Events: h.recorder, Inventory: func(_ context.Context, request inventory.Request) (inventory.Report, error) {
			h.inventoryReads++
			return inventory.Report{Volumes: slices.Repeat([]inventory.Volume{h.volume}, len(request.Handles))}, h.inventoryErr
		}},
	}
}

func (h *harness) patchStatus(_ context.Context, _ client.Client, _ string, object client.Object, _ client.Patch, _ ...client.SubResourcePatchOption) error {
	h.policy.Status = object.(*v1alpha1.VolumePolicy).Status
	h.statusWrites++
	return nil
}

// run makes a pass every 15 s.
func (h *harness) run(length time.Duration) {
	for end := h.now.Add(length); h.now.Before(end); {
		h.now, h.usedBytes = h.now.Add(tick), min(h.usedBytes+h.bytesPerSecond*int64(tick.Seconds()), h.filesystemGiB*gib)
		pvcs := []*pvc{new(pvcOf(h.pvc(), driverName))}
		if h.replica != nil {
			pvcs = append(pvcs, new(pvcOf(h.replica, driverName)))
		}
		h.controller.pass(h.Context(), &cluster{
			pvcs: pvcs, policies: []v1alpha1.VolumePolicy{h.policy}, classes: map[string]*storageClass{"gp3": &h.class},
			quotas: map[string][]*quota{"db": h.quotas}, nodes: map[string][]string{"pv": h.nodes, "pv-replica": h.nodes},
		})
		for len(h.recorder.Events) > 0 {
			h.events = append(h.events, <-h.recorder.Events)
		}
	}
}

func (h *harness) pvc() *corev1.PersistentVolumeClaim {
	p, err := h.kube.CoreV1().PersistentVolumeClaims("db").Get(h.Context(), "data", metav1.GetOptions{})
	if err != nil {
		h.Fatal(err)
	}
	return p
}

func (h *harness) edit(change func(*corev1.PersistentVolumeClaim)) {
	p := h.pvc()
	change(p)
	if _, err := h.kube.CoreV1().PersistentVolumeClaims("db").Update(h.Context(), p, metav1.UpdateOptions{}); err != nil {
		h.Fatal(err)
	}
}

func (h *harness) annotate(key, value string) {
	h.edit(func(p *corev1.PersistentVolumeClaim) { metav1.SetMetaDataAnnotation(&p.ObjectMeta, key, value) })
}

func (h *harness) request() cloud.GiB {
	return volumepolicy.RoundUp(*h.pvc().Spec.Resources.Requests.Storage())
}

func (h *harness) status() volumepolicy.Status {
	return volumepolicy.StatusOf(h.pvc().Annotations, "pv")
}

// complete does what the resizer, EC2 and kubelet do with the request.
func (h *harness) complete() {
	h.edit(func(p *corev1.PersistentVolumeClaim) { p.Status.Capacity = p.Spec.Resources.Requests })
	h.filesystemGiB, h.volume.SizeGiB = int64(h.request()), int32(h.request())
	h.volume.Modification = &inventory.Modification{Started: h.now, Ended: h.now, SizeGiB: h.volume.SizeGiB}
}

func (h *harness) fillTo(percent int64) { h.usedBytes = h.filesystemGiB * gib * percent / 100 }

func (h *harness) writes() int {
	return h.statusWrites + len(h.events) + len(slices.DeleteFunc(h.kube.Actions(), func(a clienttesting.Action) bool { return a.GetVerb() != "patch" }))
}

func (h *harness) refusePatches(err error) {
	h.kube.PrependReactor("patch", "*", func(a clienttesting.Action) (bool, runtime.Object, error) {
		return strings.Contains(string(a.(clienttesting.PatchAction).GetPatch()), `"spec"`), nil, err
	})
}

func (h *harness) gauge(name string) float64 {
	h.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(h.controller.metrics)
	families, err := registry.Gather()
	for _, family := range families {
		if family.GetName() == name {
			return family.GetMetric()[0].GetGauge().GetValue()
		}
	}
	h.Fatalf("no metric %s: %v", name, err)
	return 0
}

func (h *harness) wantRequest(want cloud.GiB) {
	h.Helper()
	if got := h.request(); got != want {
		h.Fatalf("the request is %dGi, want %dGi; events: %q", got, want, h.events)
	}
}

func (h *harness) wantEvent(parts ...string) {
	h.Helper()
	if !slices.ContainsFunc(h.events, func(event string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(event, part) })
	}) {
		h.Fatalf("no event has %q: %q", parts, h.events)
	}
}

// wantProblem checks the annotation, the event and the policy's condition.
func (h *harness) wantProblem(want volumepolicy.Problem, parts ...string) {
	h.Helper()
	h.wantEvent(append(parts, "Warning "+string(want))...)
	if got, condition := h.status().Problem, h.policy.Status.Conditions[0]; got != want || condition.Reason != string(want) {
		h.Fatalf("the problem is %q and the condition %+v, want %s", got, condition, want)
	}
}
