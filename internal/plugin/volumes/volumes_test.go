package volumes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/internal/testutil"
)

const ours = "ebs.csi.aws.com"

// A world is a cluster and EC2, in which the last letter of a volume's id is that of its zone.
type world struct {
	objects   []runtime.Object
	forbidden []string
	tagged    []inventory.Volume
	cloudErr  error
	// meanwhile is created while EC2 is read.
	meanwhile []runtime.Object
	asked     []string
	// usage is that of every attached volume.
	usage plugin.VolumeUsage
	// policies are the VolumePolicies. With none, there is no CRD either.
	policies []string
}

func zoneOfID(id string) string { return "us-west-2" + id[len(id)-1:] }

func twoGiB() corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("2Gi")}
}

// pv adds a PV for the PVC NAMESPACE/NAME. An empty driver is the in-tree plugin.
func (w *world) pv(driver, handle, pvc string) *corev1.PersistentVolume {
	v := &corev1.PersistentVolume{}
	namespace, name, _ := strings.Cut(pvc, "/")
	v.Name, v.Status.Phase, v.Spec.ClaimRef = fmt.Sprint("pv-", len(w.objects)), corev1.VolumeBound, &corev1.ObjectReference{Namespace: namespace, Name: name}
	if v.Spec.CSI = (&corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: handle}); driver == "" {
		v.Spec.CSI, v.Spec.AWSElasticBlockStore = nil, &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: handle}
	}
	v.Spec.Capacity = twoGiB()
	v.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zoneOfID(handle)}}},
	}}}}
	w.objects = append(w.objects, v)
	return v
}

// pvc adds a PVC in namespace shop, which is pending if it has no PV.
func (w *world) pvc(name string, pv *corev1.PersistentVolume) *corev1.PersistentVolumeClaim {
	c := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{
		Namespace: "shop", Name: name, UID: types.UID(fmt.Sprintf("%036d", len(w.objects))),
		Labels: map[string]string{"use": name}, Annotations: map[string]string{"volume.kubernetes.io/storage-provisioner": ours},
	}}
	if pv != nil {
		c.Spec.VolumeName, c.Status.Phase, c.Status.Capacity = pv.Name, corev1.ClaimBound, twoGiB()
	}
	w.objects = append(w.objects, c)
	return c
}

// newWorld has the PVC data, in use on node-1, wal in another zone, and logs, which is pending.
func newWorld() *world {
	w := &world{}
	w.pvc("data", w.pv(ours, "vol-1a", "shop/data"))
	w.pvc("wal", w.pv("", "aws://us-west-2b/vol-2b", "shop/wal"))
	w.pvc("logs", nil)
	w.pvc("nfs", w.pv("other", "x", "shop/nfs")).Annotations["volume.kubernetes.io/storage-provisioner"] = "other"
	w.pv(ours, "vol-3a", "bank/data")
	w.objects = append(w.objects,
		&storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: "node-1"}, Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: ours, NodeID: "i-1"}}}},
		&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "app", Labels: map[string]string{corev1.LabelTopologyZone: "us-west-2a"}},
			Spec: corev1.PodSpec{NodeName: "node-1", Volumes: []corev1.Volume{
				{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}},
			}},
			Status: corev1.PodStatus{Phase: corev1.PodRunning},
		})
	return w
}

// run returns stdout, stderr and the error, with single spaces, " | " between lines and "-" for <none>.
func (w *world) run(t *testing.T, o options, names ...string) string {
	t.Helper()
	f, err := o.filter(names)
	if err != nil {
		return err.Error()
	}
	kube := fake.NewClientset(w.objects...)
	kube.PrependReactor("list", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		kind := action.GetResource().GroupResource()
		return slices.Contains(w.forbidden, kind.Resource), nil, apierrors.NewForbidden(kind, "", errors.New("no"))
	})
	cloud := func(_ context.Context, request inventory.Request) (inventory.Report, error) {
		w.asked = request.Handles
		for _, object := range w.meanwhile {
			testutil.NoError(t, kube.Tracker().Add(object))
		}
		if w.cloudErr != nil {
			return inventory.Report{}, w.cloudErr
		}
		report := inventory.Report{ClusterID: "test", Backends: []inventory.Backend{{Name: "home", Zones: []string{"us-west-2a", "us-west-2b", "us-west-2c"}}}}
		for _, handle := range request.Handles {
			v := inventory.Volume{Handle: handle, Zone: zoneOfID(handle), Backend: "home", Type: "gp3", SizeGiB: 2, Health: inventory.Healthy}
			if !move.IsZonal(handle) {
				v = inventory.Volume{Handle: handle, Health: inventory.Unknown}
			}
			if handle == "vol-1a" {
				v.Attachments = []inventory.Attachment{{Instance: "i-1"}}
			}
			report.Volumes = append(report.Volumes, v)
		}
		report.Volumes = append(report.Volumes, w.tagged...)
		return report, nil
	}
	streams, _, out, warnings := genericiooptions.NewTestIOStreams()
	cluster := &plugin.Cluster{Kube: kube, Dynamic: w.custom(), Namespace: "shop", DriverName: ours}
	err = listing{options: o, filter: f, env: &plugin.Env{IOStreams: streams}, cluster: cluster, cloud: cloud, usage: w.askNodes}.run(t.Context())
	text := out.String() + warnings.String()
	if err != nil {
		text += "Error: " + err.Error()
	}
	return strings.Join(strings.Fields(strings.NewReplacer("\n", " | ", "<none>", "-").Replace(strings.TrimSpace(text))), " ")
}

func expect(t *testing.T, got string, lines ...string) {
	t.Helper()
	if want := strings.Join(lines, " | "); got != want {
		t.Errorf("got\n%s\nwant\n%s", strings.ReplaceAll(got, " | ", "\n"), strings.Join(lines, "\n"))
	}
}

const (
	header  = "CLAIM STATUS VOLUME ZONE BACKEND TYPE SIZE NODE HEALTH USED"
	dataRow = "data Bound vol-1a us-west-2a home gp3 2Gi node-1 Healthy 0%"
	logsRow = "logs Pending - - - - - - - -"
	walRow  = "wal Bound vol-2b us-west-2b home gp3 2Gi - Healthy -"
)

func TestPVCsAreShownBesideTheirVolumes(t *testing.T) {
	w := newWorld()
	expect(t, w.run(t, options{}), header, dataRow, logsRow, walRow)
	expect(t, strings.Join(w.asked, " "), "vol-1a vol-2b")
	expect(t, (&world{}).run(t, options{output: plugin.JSON}), "{", `"items": []`, "}")
}

func TestFilters(t *testing.T) {
	w := newWorld()
	expect(t, w.run(t, options{zones: []string{" US-West-2B"}}), header, walRow)
	expect(t, w.run(t, options{zones: []string{"us-west-2a", "us-west-2b"}, selector: "use notin (wal)"}), header, dataRow)
	expect(t, w.run(t, options{zones: []string{"us-west-2c"}}), "No volumes found.")
	expect(t, w.run(t, options{zones: []string{"us-west2a"}}), "No volumes found.",
		`Error: unknown zone "us-west2a": did you mean "us-west-2a"? (valid: us-west-2a, us-west-2b, us-west-2c)`)
	expect(t, w.run(t, options{allNamespaces: true}, "data"), "NAMESPACE "+header, "bank data Bound vol-3a us-west-2a home gp3 2Gi - Healthy -", "shop "+dataRow)
	expect(t, w.run(t, options{}, "PVC/wal", "logs", "typo"), header, logsRow, walRow, "Error: found no volume of a PVC named typo")
	expect(t, strings.Join(w.asked, " "), "vol-2b")
	expect(t, w.run(t, options{}, "shop/data"), `"shop/data" does not name a PVC: give NAME or pvc/NAME, and its namespace with -n`)
	if got := w.run(t, options{selector: "a in"}); !strings.HasPrefix(got, "invalid --selector") {
		t.Errorf("got %s", got)
	}
}

func TestANodeLocalVolumeIsInNoZone(t *testing.T) {
	w := newWorld()
	w.pv(ours, "local-ebs://dev/xvdbz", "shop/cache").Spec.NodeAffinity = nil
	expect(t, w.run(t, options{zones: []string{"us-west-2b"}}), header, walRow)
}

func TestANamespacesAdminSeesWhatItsPVCsAndPodsTell(t *testing.T) {
	const warning = "Warning: some columns are empty: persistentvolumes is forbidden: no"
	w := newWorld()
	w.forbidden = []string{"persistentvolumes", "csinodes"}
	expect(t, w.run(t, options{}), header, "data Bound - us-west-2a - - 2Gi node-1 - 0%", logsRow, "wal Bound - - - - 2Gi - - -", warning)
	expect(t, w.run(t, options{zones: []string{"us-west-2b"}}), warning, "No volumes found.",
		"Error: the list may be incomplete: some volumes, such as that of PersistentVolume pv-2, are in an unknown zone")
	expect(t, w.run(t, options{orphans: true}), "Error: persistentvolumes is forbidden: no")

	fenced := w.pvc("fenced", w.pv(ours, "vol-4a", "shop/fenced"))
	fenced.Status.Phase, fenced.Annotations["zonal-csi.github.io/moving-to"] = corev1.ClaimLost, "us-west-2b"
	expect(t, w.run(t, options{}, "fenced"), header+" MOVE", "fenced Moving - - - - 2Gi - - - to us-west-2b", warning)
}

func TestWithoutAControllerThePVsAreStillShown(t *testing.T) {
	const row = "data Bound vol-1a us-west-2a - - 2Gi node-1 Unknown 0%"
	w := newWorld()
	w.cloudErr = errors.New("its node may be down")
	expect(t, w.run(t, options{zones: []string{"us-west-2a"}}), header, row, "Error: its node may be down")
	w.cloudErr = apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, "", errors.New("no"))
	expect(t, w.run(t, options{}, "data"), header, row, "Warning: some columns are empty: pods is forbidden: no")
}

func TestEachStageOfAMoveIsShownForWhatItIs(t *testing.T) {
	w := &world{}
	old := w.pv(ours, "vol-5a", "shop/db")
	pvc := w.pvc("db", old)
	record := &move.Record{ID: "x1", From: "us-west-2a", To: "us-west-2b", Claim: *pvc, Namespace: "kube-system", Owner: &move.Owner{Name: "pg"}}
	w.tagged = []inventory.Volume{{Handle: "vol-5a"}}
	reach := func(stage move.Stage, lines ...string) {
		t.Helper()
		record.Reached = stage
		testutil.NoError(t, record.WriteTo(old))
		expect(t, w.run(t, options{selector: "use=db"}, "db"), append([]string{header + " MOVE"}, lines...)...)
		if all := w.run(t, options{allNamespaces: true}); strings.Count(all, " | ") != len(lines) {
			t.Errorf("at %s, -A shows %s", stage, all)
		}
		expect(t, w.run(t, options{orphans: true}), "No volumes found.")
	}
	oldRow := func(status, move string) string {
		return "db " + status + " vol-5a us-west-2a home gp3 2Gi - Healthy - " + move
	}
	newRow := func(status, move string) string {
		return "db " + status + " vol-7b us-west-2b home gp3 2Gi - Healthy - " + move
	}

	temporary := map[string]string{move.TemporaryKey: "x1"}
	w.pv(ours, "vol-5a", "kube-system/zonal-move-x1-source").Labels = temporary
	w.pv(ours, "placeholder", "shop/db").Labels = temporary
	trial := w.pv(ours, "vol-6b", "kube-system/zonal-move-x1-trial")
	target := w.pvc("zonal-move-x1-target", nil)
	target.Namespace, target.Labels = "kube-system", map[string]string{move.Key: "x1"}
	w.tagged = append(w.tagged, inventory.Volume{Handle: "vol-6b"}, inventory.Volume{Handle: "vol-7b", Tags: map[string]string{"CSIVolumeName": "pvc-" + string(target.UID)}})
	reach(move.Protected, oldRow("Moving", "to us-west-2b"))

	old.Spec.ClaimRef, old.Status.Phase = &corev1.ObjectReference{Namespace: "kube-system", Name: "zonal-move-x1-source"}, corev1.VolumeReleased
	reach(move.RollingBack, oldRow("RollingBack", "to us-west-2b"))

	restored := w.pv(ours, "vol-7b", "shop/db")
	record.NewVolume, record.Class, pvc.Spec.VolumeName = restored.Name, "fast", ""
	reach(move.Reserved, oldRow("Moving", "to us-west-2b, class fast"))

	record.Class, pvc.Spec.VolumeName = "", restored.Name
	reach(move.Bound, newRow("Moving", "to us-west-2b"), oldRow("Kept", "not finished"))

	trial.Spec.CSI.Driver = "gone"
	reach(move.Finished, newRow("Bound", "-"), oldRow("Kept", "until --drop-old"))
	record.KeepUntil = new(metav1.Unix(86400, 0))
	shows := func(want string) {
		t.Helper()
		testutil.NoError(t, record.WriteTo(old))
		if got := w.run(t, options{}); !strings.Contains(got, want) || !strings.Contains(got, "kubectl zonal doctor") {
			t.Errorf("%s lacks %q, or the advice", got, want)
		}
	}
	shows("overdue: no pod has mounted the new volume")
	record.Mounted = true
	shows("overdue since 1970-01-02T00:00:00Z")
	pvc.Spec.VolumeName = "empty"
	shows("overdue: the PVC is on another volume")
	pvc.Spec.VolumeName, pvc.Name = restored.Name, "renamed"
	shows("overdue: the PVC is gone")
	pvc.Name, record.KeepUntil = "db", new(metav1.Unix(1e10, 0))
	reach(move.Finished, newRow("Bound", "-"), oldRow("Kept", "until 2286-11-20T17:46:40Z"))
	text := w.run(t, options{output: plugin.YAML, zones: []string{"us-west-2a"}})
	for _, want := range []string{"claim: zonal-move-x1-source", "status: Released", `claim: db | keepUntil: "2286-11-20T17:46:40Z" | namespace: shop | state: Kept`, "volumeMove: pg"} {
		if !strings.Contains(text, want) {
			t.Errorf("%s lacks %q", text, want)
		}
	}

	old.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimDelete
	reach(move.Finished, newRow("Bound", "-"), oldRow("Deleting", "-"))

	old.Spec.ClaimRef, old.Status.Phase = &corev1.ObjectReference{Namespace: "shop", Name: "rescued"}, corev1.VolumeBound
	expect(t, w.run(t, options{}, "rescued"), header, "rescued Bound vol-5a us-west-2a home gp3 2Gi - Healthy -")
	old.Annotations[move.Key] = "{"
	if got := w.run(t, options{}, "rescued"); !strings.Contains(got, "rescued Bound") || !strings.Contains(got, "Warning: cannot read the annotation") {
		t.Errorf("with a damaged record: %s", got)
	}
}

func TestOnlyAVolumeThatNothingNamesOrAwaitsIsAnOrphan(t *testing.T) {
	w := &world{}
	w.pv(ours, "us-west-2/vol-a", "shop/a")
	w.pv("renamed", "vol-b", "shop/b")
	w.pv("", "aws://us-west-2a/vol-c", "shop/c")
	w.pv(ours, "vol-f", "kube-system/left-by-a-move").Labels = map[string]string{move.TemporaryKey: "x1"}
	pending := w.pvc("d", nil)
	w.pv(ours, "vol-e", "shop/e")
	w.objects, w.meanwhile = w.objects[:5], w.objects[5:]
	lost := map[string]string{"kubernetes.io/created-for/pvc/namespace": "shop", "kubernetes.io/created-for/pvc/name": "gone\x1b[31m"}
	w.tagged = []inventory.Volume{
		{Handle: "vol-a"}, {Handle: "vol-b"}, {Handle: "vol-c"}, {Handle: "vol-d", Tags: map[string]string{"CSIVolumeName": "pvc-" + string(pending.UID)}}, {Handle: "vol-e"},
		{Handle: "vol-f", Zone: "us-west-2a", Tags: lost}, {Handle: "111122223333/us-west-2/vol-f"}, {Handle: "vol-0", Health: inventory.Missing},
	}
	expect(t, w.run(t, options{orphans: true}), "NAMESPACE "+strings.TrimSuffix(header, " USED"), "shop gone^[[31m Orphaned vol-f us-west-2a - - - - -")
	expect(t, w.run(t, options{orphans: true, zones: []string{"us-west-2b"}}), "No volumes found.")
}
