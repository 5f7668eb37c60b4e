package volumes

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/plugin"
)

const ours = "ebs.csi.aws.com"

func pv(driver, handle, namespace string) (v corev1.PersistentVolume) {
	v.Name, v.Status.Phase, v.Spec.ClaimRef = "pv", corev1.VolumeBound, &corev1.ObjectReference{Namespace: namespace, Name: "data"}
	if v.Spec.CSI = (&corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: handle}); driver == "" {
		v.Spec.CSI, v.Spec.AWSElasticBlockStore = nil, &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: handle}
	}
	return v
}

func printed(t *testing.T, o options, rows []row) string {
	t.Helper()
	streams, _, out, _ := genericiooptions.NewTestIOStreams()
	if err := o.print(&plugin.Env{IOStreams: streams}, rows); err != nil {
		t.Fatal(err)
	}
	return strings.Join(strings.Fields(out.String()), " ")
}

func TestPVCsAreShownBesideTheirVolumes(t *testing.T) {
	o := objects{
		namespace: "shop", driver: ours, nodes: map[string]string{"i-1": "node-1"},
		volumes: []corev1.PersistentVolume{pv("other", "x", "shop"), pv(ours, "vol-b", "bank"), pv(ours, "vol-a", "shop")},
		pvcs: []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: "logs", Annotations: map[string]string{"volume.kubernetes.io/storage-provisioner": ours},
		}}},
	}
	if got := strings.Join(o.handles(), ","); got != "vol-a" {
		t.Fatalf("asked for %s", got)
	}
	rows := o.pvcRows(inventory.Report{Volumes: []inventory.Volume{{
		Handle: "vol-a", Zone: "us-west-2a", Backend: "home", Type: "gp3", SizeGiB: 2, Health: inventory.Healthy, Attachments: []inventory.Attachment{{Instance: "i-1"}},
	}}})
	want := "CLAIM STATUS VOLUME ZONE BACKEND TYPE SIZE NODE HEALTH data Bound vol-a us-west-2a home gp3 2Gi node-1 Healthy logs Pending" + strings.Repeat(" <none>", 7)
	if got := printed(t, options{}, rows); got != want {
		t.Errorf("got %s", got)
	}
	if got := printed(t, options{output: plugin.JSON}, []row{}); got != `{ "items": [] }` {
		t.Errorf("got %s", got)
	}
}

func TestOnlyAVolumeThatNothingNamesOrAwaitsIsAnOrphan(t *testing.T) {
	const uid = "00000000-0000-4000-8000-000000000001"
	before := objects{
		driver:  ours,
		volumes: []corev1.PersistentVolume{pv(ours, "us-west-2/vol-a", "shop"), pv("renamed", "vol-b", "shop"), pv("", "aws://us-west-2a/vol-c", "shop")},
		pvcs:    []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{UID: uid}}},
	}
	after := objects{volumes: []corev1.PersistentVolume{pv(ours, "vol-e", "shop")}}
	lost := map[string]string{"kubernetes.io/created-for/pvc/namespace": "shop", "kubernetes.io/created-for/pvc/name": "gone\x1b[31m"}
	rows := orphanRows(inventory.Report{Volumes: []inventory.Volume{
		{Handle: "us-west-2/vol-a"}, {Handle: "vol-c"}, // As asked for.
		{Handle: "vol-a"}, {Handle: "vol-b"}, {Handle: "vol-d", Tags: map[string]string{"CSIVolumeName": "pvc-" + uid}}, {Handle: "vol-e"},
		{Handle: "vol-f", Tags: lost}, {Handle: "111122223333/us-west-2/vol-f"}, {Handle: "vol-0", Health: inventory.Missing},
	}}, before, after)
	if got := printed(t, options{orphans: true}, rows); len(rows) != 1 || !strings.Contains(got, "shop gone^[[31m Orphaned vol-f") {
		t.Errorf("got %s", got)
	}
}
