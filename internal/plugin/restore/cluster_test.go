package restore

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/internal/recovery"
	"github.com/zonal-csi/zonal/internal/topology"
)

const driver, west, east = "ebs.csi.aws.com", "us-west-2", "us-east-1"

func ago(age time.Duration) time.Time { return time.Date(2027, 1, 7, 12, 0, 0, 0, time.UTC).Add(-age) }

// world is the cluster prod, with the namespace shop, the class gp3 and a node in the first of two regions.
type world struct {
	t        *testing.T
	kube     *fake.Clientset
	dynamic  *dynamicfake.FakeDynamicClient
	cluster  *plugin.Cluster
	listed   []inventory.RecoverySnapshot
	untagged []inventory.Snapshot
	down     string
	// importError is what the snapshot controller reports, instead of making an import ready.
	importError string
}

func newWorld(t *testing.T) *world {
	version := schema.GroupVersion{Group: snapshotGroup, Version: "v1"}
	w := &world{
		t: t, kube: fake.NewSimpleClientset(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}, class("gp3"), node(west)),
		dynamic: dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{
			version.WithResource("volumesnapshots"): "VolumeSnapshotList", version.WithResource("volumesnapshotcontents"): "VolumeSnapshotContentList",
		}),
	}
	w.cluster = &plugin.Cluster{Kube: w.kube, Dynamic: w.dynamic, Namespace: "shop", DriverName: driver}
	uids := 0
	create := func(action k8stesting.Action) (bool, runtime.Object, error) {
		request := action.(k8stesting.CreateActionImpl)
		switch object := request.Object.(type) {
		case *corev1.PersistentVolumeClaim:
			uids++
			object.UID, object.CreationTimestamp = types.UID(fmt.Sprint("uid-", uids)), metav1.NewTime(ago(0))
		case *unstructured.Unstructured:
			object.Object["status"] = map[string]any{"readyToUse": w.importError == "", "error": map[string]any{"message": w.importError}}
		}
		return len(request.CreateOptions.DryRun) > 0, request.Object, nil
	}
	w.kube.PrependReactor("create", "*", create)
	w.dynamic.PrependReactor("create", "*", create)
	return w
}

func class(name string, parameters ...string) *storagev1.StorageClass {
	c := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: driver, Parameters: map[string]string{}}
	for pair := range slices.Chunk(parameters, 2) {
		c.Parameters[pair[0]] = pair[1]
	}
	return c
}

func node(region string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: region, Labels: map[string]string{topology.Zone: region + "a"}},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) add(objects ...runtime.Object) {
	for _, object := range objects {
		w.must(w.kube.Tracker().Add(object))
	}
}

// onlyEast moves the cluster to the second region.
func (w *world) onlyEast() {
	w.must(w.kube.CoreV1().Nodes().Delete(w.t.Context(), west, metav1.DeleteOptions{}))
	w.add(node(east))
}

type change func(*inventory.RecoverySnapshot)

func pending(s *inventory.RecoverySnapshot) { s.Ready, s.Percent = false, 40 }
func final(s *inventory.RecoverySnapshot)   { s.Final = true }

func inGroup(id string, size int) change {
	return func(s *inventory.RecoverySnapshot) { s.Group, s.GroupSize = id, size }
}

func ofCluster(id string) change { return func(s *inventory.RecoverySnapshot) { s.Cluster = id } }
func ofVolume(id string) change  { return func(s *inventory.RecoverySnapshot) { s.Volume = id } }

// take adds the snapshot snap-ID, in the first region.
func (w *world) take(id, pvc string, age time.Duration, changes ...change) {
	s := inventory.RecoverySnapshot{
		Handle: "snap-" + id, Original: "snap-" + id, Backend: west, Cluster: "prod", Volume: "vol-" + pvc, Time: ago(age), SizeGiB: 2, Ready: true,
		PVC: &recovery.PVC{Namespace: "shop", Name: pvc, StorageClass: "gp3", Size: "2Gi", VolumeMode: "Filesystem", Filesystem: "ext4"},
	}
	for _, change := range changes {
		change(&s)
	}
	w.listed = append(w.listed, s)
}

// copy adds us-east-1/snap-cID.
func (w *world) copy(id string, changes ...change) {
	s := w.listed[slices.IndexFunc(w.listed, func(s inventory.RecoverySnapshot) bool { return s.Handle == "snap-"+id })]
	s.Handle, s.Backend, s.IsCopy = east+"/snap-c"+id, east, true
	for _, change := range changes {
		change(&s)
	}
	w.listed = append(w.listed, s)
}

// takeGroup adds snap-dN of data and snap-eN of wal.
func (w *world) takeGroup(n string, age time.Duration, wal ...change) {
	w.take("d"+n, "data", age, inGroup("group-"+n, 2))
	w.take("e"+n, "wal", age, append(wal, inGroup("group-"+n, 2))...)
}

func (w *world) inventory(_ context.Context, request inventory.Request) (inventory.Report, error) {
	report := inventory.Report{ClusterID: "prod", Backends: []inventory.Backend{{Name: west, Region: west}, {Name: east, Region: east}}}
	for i, b := range report.Backends {
		if b.Name == w.down {
			report.Backends[i].Error = "no route"
		}
	}
	if request.Recovery == nil {
		report.Snapshots = slices.DeleteFunc(slices.Clone(w.untagged), func(s inventory.Snapshot) bool { return !slices.Contains(request.Snapshots, s.Handle) })
		return report, nil
	}
	report.Recovery = &inventory.Recovery{Snapshots: slices.DeleteFunc(slices.Clone(w.listed), func(s inventory.RecoverySnapshot) bool {
		return s.Backend == w.down || (request.Recovery.Namespace != "" && (s.PVC == nil || s.PVC.Namespace != request.Recovery.Namespace))
	})}
	return report, nil
}

// restore runs a command line, and returns all that it printed, with its error last.
func (w *world) restore(line string) (string, error) {
	var (
		o   options
		out bytes.Buffer
	)
	cmd := &cobra.Command{SilenceUsage: true, RunE: func(cmd *cobra.Command, args []string) error {
		if err := o.complete(args); err != nil {
			return err
		}
		env := &plugin.Env{IOStreams: genericiooptions.IOStreams{Out: &out, ErrOut: &out}}
		return (&restoration{options: o, env: env, cluster: w.cluster, cloud: w.inventory, now: ago(0)}).run(cmd.Context())
	}}
	o.addFlags(cmd)
	cmd.Flags().StringVarP(&w.cluster.Namespace, "namespace", "n", "shop", "")
	cmd.SetArgs(append([]string{}, strings.Fields(line)...))
	cmd.SetErr(&out)
	err := cmd.ExecuteContext(w.t.Context())
	return out.String(), err
}

func (w *world) expect(line string, fails bool, phrases ...string) string {
	w.t.Helper()
	out, err := w.restore(line)
	if (err != nil) != fails {
		w.t.Fatalf("restore %s: the error is %v, and it printed:\n%s", line, err, out)
	}
	for _, phrase := range phrases {
		if !strings.Contains(out, phrase) {
			w.t.Errorf("restore %s did not say %q:\n%s", line, phrase, out)
		}
	}
	return out
}

func (w *world) pvc(name string) *corev1.PersistentVolumeClaim {
	w.t.Helper()
	pvc, err := w.kube.CoreV1().PersistentVolumeClaims(w.cluster.Namespace).Get(w.t.Context(), name, metav1.GetOptions{})
	w.must(err)
	return pvc
}

func (w *world) deletePVC(name string) {
	w.must(w.kube.CoreV1().PersistentVolumeClaims("shop").Delete(w.t.Context(), name, metav1.DeleteOptions{}))
}

// bind does the provisioner's work.
func (w *world) bind(name, volume string) {
	pvc := w.pvc(name)
	pvc.Spec.VolumeName, pvc.Status.Phase = "pvc-"+string(pvc.UID), corev1.ClaimBound
	_, err := w.kube.CoreV1().PersistentVolumeClaims(pvc.Namespace).Update(w.t.Context(), pvc, metav1.UpdateOptions{})
	w.must(err)
	w.add(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: pvc.Spec.VolumeName}, Spec: corev1.PersistentVolumeSpec{
		ClaimRef:               &corev1.ObjectReference{Namespace: pvc.Namespace, Name: name, UID: pvc.UID},
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: volume}},
	}})
}

// sources follows each PVC through its VolumeSnapshot and content, as the provisioner does, and gives NAME=HANDLE for each.
func (w *world) sources() string {
	w.t.Helper()
	pvcs, err := w.kube.CoreV1().PersistentVolumeClaims(w.cluster.Namespace).List(w.t.Context(), metav1.ListOptions{})
	w.must(err)
	var words []string
	for _, pvc := range pvcs.Items {
		if ImportOf(&pvc) == "" {
			continue
		}
		snapshot, err := volumeSnapshots(w.cluster, pvc.Namespace).Get(w.t.Context(), pvc.Spec.DataSource.Name, metav1.GetOptions{})
		w.must(err)
		content, err := contents(w.cluster).Get(w.t.Context(), field(snapshot, "spec", "source", "volumeSnapshotContentName"), metav1.GetOptions{})
		w.must(err)
		if field(content, "spec", "deletionPolicy") != "Retain" || field(content, "spec", "sourceVolumeMode") != string(*pvc.Spec.VolumeMode) ||
			field(content, "spec", "volumeSnapshotRef", "namespace") != pvc.Namespace || field(content, "spec", "volumeSnapshotRef", "name") != snapshot.GetName() ||
			snapshot.GetOwnerReferences()[0].UID != pvc.UID || content.GetAnnotations()[restoredFromKey] != pvc.Annotations[restoredFromKey] {
			w.t.Errorf("PVC %s has the import %v and %v", pvc.Name, snapshot, content)
		}
		words = append(words, pvc.Name+"="+field(content, "spec", "source", "snapshotHandle"))
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

func (w *world) expectSources(want string) {
	w.t.Helper()
	if got := w.sources(); got != want {
		w.t.Errorf("restored %q, want %q", got, want)
	}
}
