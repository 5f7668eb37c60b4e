package move

import (
	"context"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/zonal-csi/zonal/internal/inventory"
	engine "github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/testutil"
)

const sourcePVC, targetPVC, lastSnapshot = "zonal-move-abc-source", "zonal-move-abc-target", "zonal-move-abc-last"

// cluster is a fake API server, on which the PVC db/data is being moved from the PV old to the PV new.
type cluster struct {
	*testing.T
	kube    *fake.Clientset
	dynamic *dynamicfake.FakeDynamicClient
	// ec2 holds, by PV, the volumes that are not healthy.
	ec2    map[string]inventory.Volume
	outage error
}

func failed() inventory.Volume {
	return inventory.Volume{Zone: "b", Health: inventory.Unhealthy, Problem: "VolumeFailed"}
}

func degraded() inventory.Volume {
	return inventory.Volume{Zone: "b", Health: inventory.Unhealthy, Problem: "IODegraded"}
}

func unchecked() inventory.Volume {
	return inventory.Volume{Zone: "b", Health: inventory.Unknown, Problem: "UnauthorizedOperation"}
}

func movedAt() time.Time { return time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC) }

func pvcResource() schema.GroupVersionResource {
	return corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims")
}

func newPVC(name, volume string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: "db", Name: name, UID: types.UID(name + "-on-" + volume), CreationTimestamp: metav1.NewTime(movedAt())},
		Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: volume},
	}
}

func temporary(pvc *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	pvc.Labels = map[string]string{engine.Key: "abc"}
	return pvc
}

func snapshotResource(name string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "snapshot.storage.k8s.io", Version: "v1", Resource: name}
}

func (c *cluster) snapshots() dynamic.ResourceInterface {
	return c.dynamic.Resource(snapshotResource("volumesnapshots")).Namespace("db")
}

func (c *cluster) pvc() (*corev1.PersistentVolumeClaim, error) {
	return c.kube.CoreV1().PersistentVolumeClaims("db").Get(c.Context(), "data", metav1.GetOptions{})
}

func newVolume(name, pvc string, policy corev1.PersistentVolumeReclaimPolicy) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
		PersistentVolumeSource:        corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{VolumeHandle: "vol-" + name}},
		PersistentVolumeReclaimPolicy: policy,
		ClaimRef:                      &corev1.ObjectReference{Namespace: "db", Name: pvc, UID: newPVC(pvc, name).UID},
	}}
}

func (c *cluster) recorded(name string, r *engine.Record, pvc string) *corev1.PersistentVolume {
	pv := newVolume(name, pvc, corev1.PersistentVolumeReclaimRetain)
	testutil.NoError(c, r.WriteTo(pv))
	return pv
}

// newCluster holds the objects of a move that has reached a stage, snapshotted or later.
func newCluster(t *testing.T, reached engine.Stage) *cluster {
	c := &cluster{T: t, kube: fake.NewSimpleClientset(), ec2: map[string]inventory.Volume{}}
	c.dynamic = dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{
		snapshotResource("volumesnapshots"): "VolumeSnapshotList", snapshotResource("volumesnapshotclasses"): "VolumeSnapshotClassList",
		snapshotResource("volumesnapshotcontents"): "VolumeSnapshotContentList",
	})
	c.kube.PrependReactor("get", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		c.runControllers()
		return false, nil, nil
	})
	r := &engine.Record{
		ID: "abc", From: "a", To: "b", Reached: reached, Policy: corev1.PersistentVolumeReclaimDelete, Claim: *newPVC("data", "old"),
		NewVolume: "new", Offered: reached == engine.Bound || reached == engine.Finished,
	}
	switch reached { //nolint:exhaustive // No test starts at another.
	case engine.Snapshotted:
		r.NewVolume = ""
		c.add(newPVC("data", "old"))
	case engine.Restored:
		c.add(newPVC("data", "old"), newVolume("new", targetPVC, r.Policy))
	case engine.Reserved:
		pv := newVolume("new", "data", corev1.PersistentVolumeReclaimRetain)
		pv.Spec.ClaimRef.UID = ""
		c.add(newPVC("data", "old"), pv)
	case engine.Bound:
		c.add(newPVC("data", "new"), newVolume("new", "data", corev1.PersistentVolumeReclaimRetain))
	case engine.Finished:
		c.add(newPVC("data", "new"), newVolume("new", "data", r.Policy))
	}
	c.add(c.recorded("old", r, sourcePVC))
	if reached == engine.Finished {
		return c
	}
	if c.add(temporary(newPVC(sourcePVC, "old"))); r.NewVolume != "" {
		c.add(temporary(newPVC(targetPVC, "new")))
	}
	snapshot := &unstructured.Unstructured{}
	snapshot.SetGroupVersionKind(snapshotResource("").GroupVersion().WithKind("VolumeSnapshot"))
	snapshot.SetName(lastSnapshot)
	snapshot.SetLabels(map[string]string{engine.Key: r.ID})
	_, err := c.snapshots().Create(t.Context(), snapshot, metav1.CreateOptions{})
	testutil.NoError(c, err)
	return c
}

// runControllers binds PVCs, and deletes a released PV whose policy is Delete.
func (c *cluster) runControllers() {
	tracker, volumes := c.kube.Tracker(), corev1.SchemeGroupVersion.WithResource("persistentvolumes")
	list, err := tracker.List(volumes, corev1.SchemeGroupVersion.WithKind("PersistentVolume"), "")
	testutil.NoError(c, err)
	all, err := tracker.List(pvcResource(), corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"), "db")
	testutil.NoError(c, err)
	pvcs := all.(*corev1.PersistentVolumeClaimList).Items
	for i := range pvcs {
		pvcs[i].Status.Phase, pvcs[i].UID = corev1.ClaimLost, newPVC(pvcs[i].Name, pvcs[i].Spec.VolumeName).UID
	}
	for _, pv := range list.(*corev1.PersistentVolumeList).Items {
		ref := pv.Spec.ClaimRef
		i := slices.IndexFunc(pvcs, func(pvc corev1.PersistentVolumeClaim) bool {
			return pvc.Name == ref.Name && pvc.Spec.VolumeName == pv.Name && (ref.UID == "" || ref.UID == pvc.UID)
		})
		switch {
		case i >= 0:
			pv.Status.Phase, ref.UID, pvcs[i].Status.Phase = corev1.VolumeBound, pvcs[i].UID, corev1.ClaimBound
		case ref.UID == "":
			pv.Status.Phase = corev1.VolumeAvailable
		case pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete:
			testutil.NoError(c, tracker.Delete(volumes, "", pv.Name))
			continue
		default:
			pv.Status.Phase = corev1.VolumeReleased
		}
		testutil.NoError(c, tracker.Update(volumes, &pv, ""))
	}
	for _, pvc := range pvcs {
		testutil.NoError(c, tracker.Update(pvcResource(), &pvc, "db"))
	}
}

func (c *cluster) inventory(_ context.Context, request inventory.Request) (inventory.Report, error) {
	volume, found := c.ec2[strings.TrimPrefix(request.Handles[0], "vol-")]
	if !found {
		volume = inventory.Volume{Zone: "b", Health: inventory.Healthy}
	}
	volume.Handle = request.Handles[0]
	return inventory.Report{Volumes: []inventory.Volume{volume}}, c.outage
}

func (c *cluster) runner(o options) *runner {
	return &runner{options: o, engine: &engine.Engine{Kube: c.kube, Dynamic: c.dynamic, Inventory: c.inventory}, out: io.Discard, namespace: "db", name: "data"}
}

func (c *cluster) add(objects ...runtime.Object) {
	c.Helper()
	for _, o := range objects {
		testutil.NoError(c, c.kube.Tracker().Add(o))
	}
}

// run polls on a fake clock, and gives up on a command that would wait for ever.
func (c *cluster) run(m *runner) (err error) {
	synctest.Test(c.T, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		err = m.run(ctx)
	})
	return err
}

func (c *cluster) succeeds(o options) {
	c.Helper()
	testutil.NoError(c, c.run(c.runner(o)))
}

func (c *cluster) fails(o options, want string) {
	c.Helper()
	c.expectError(c.run(c.runner(o)), want)
}

func (c *cluster) expectError(err error, want string) {
	c.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		c.Fatalf("got %v, want an error with %q", err, want)
	}
}

// left names what still holds the data.
func (c *cluster) left() (names []string) {
	for _, name := range []string{"oldest", "old", "new"} {
		if _, err := c.kube.CoreV1().PersistentVolumes().Get(c.Context(), name, metav1.GetOptions{}); err == nil {
			names = append(names, name)
		}
	}
	if _, err := c.snapshots().Get(c.Context(), lastSnapshot, metav1.GetOptions{}); err == nil {
		names = append(names, "snapshot")
	}
	return names
}

func (c *cluster) expectLeft(want ...string) {
	c.Helper()
	if got := c.left(); !slices.Equal(got, want) {
		c.Fatalf("left are %q, want %q", got, want)
	}
}

func (c *cluster) expectBoundTo(volume string) {
	c.Helper()
	pvc, err := c.pvc()
	if testutil.NoError(c, err); pvc == nil || pvc.Spec.VolumeName != volume || pvc.Status.Phase != corev1.ClaimBound {
		c.Fatalf("the PVC is %+v, want it bound to %s", pvc, volume)
	}
}
