//go:build manager

package scale

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/apiserver"
)

const driverName = "ebs.csi.aws.com"

func nodeName(n int) string {
	return fmt.Sprintf("ip-10-0-%d-%d.us-west-2.compute.internal", n/250, n%250)
}
func nodeIP(n int) string { return fmt.Sprintf("127.1.%d.%d", n/250, n%250+1) }
func pvName(i int) string { return fmt.Sprintf("pvc-00000000-0000-4000-8000-%012d", i) }

// isStuck selects the PVCs that are nearly full and have their policy's maxSize.
func isStuck(i int) bool { return i%(pvcs/stuckPVCs) == 0 }

func size(i int) corev1.ResourceList {
	if isStuck(i) {
		return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("200Gi")}
	}
	return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("100Gi")}
}

func newPVC(i int) client.Object {
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: fmt.Sprintf("team-%d", i%namespaces), Name: fmt.Sprintf("data-postgresql-%d", i), Finalizers: []string{"kubernetes.io/pvc-protection"},
			Labels: map[string]string{"app.kubernetes.io/name": "postgresql", "app.kubernetes.io/instance": fmt.Sprint("db-", i), "app.kubernetes.io/component": "primary"},
			Annotations: map[string]string{
				"pv.kubernetes.io/bind-completed": "yes", "pv.kubernetes.io/bound-by-controller": "yes", "volume.kubernetes.io/selected-node": nodeName(i % nodes),
				"volume.beta.kubernetes.io/storage-provisioner": driverName, "volume.kubernetes.io/storage-provisioner": driverName,
			},
		},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: modes, StorageClassName: new("databases"), VolumeName: pvName(i), Resources: corev1.VolumeResourceRequirements{Requests: size(i)},
		},
		Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, AccessModes: modes, Capacity: size(i)},
	}
}

func newPV(i int) client.Object {
	pvc := newPVC(i)
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: pvName(i)},
		Spec: corev1.PersistentVolumeSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, Capacity: size(i), StorageClassName: "databases",
			ClaimRef:               &corev1.ObjectReference{Namespace: pvc.GetNamespace(), Name: pvc.GetName()},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driverName, VolumeHandle: fmt.Sprintf("vol-%017x", i)}},
		},
		Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound},
	}
}

func newAttachment(i int) client.Object {
	return &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{
			Name: fmt.Sprintf("csi-%064x", i), Finalizers: []string{"external-attacher/ebs-csi-aws-com"},
			Annotations: map[string]string{"csi.alpha.kubernetes.io/node-id": fmt.Sprintf("i-%017x", i%nodes)},
		},
		Spec:   storagev1.VolumeAttachmentSpec{Attacher: driverName, NodeName: nodeName(i % nodes), Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new(pvName(i))}},
		Status: storagev1.VolumeAttachmentStatus{Attached: true, AttachmentMetadata: map[string]string{"devicePath": "/dev/xvdaa"}},
	}
}

// newNode lists as many images as kubelet does at most, since they are most of a Node's size.
func newNode(n int) client.Object {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: nodeName(n)},
		Spec:       corev1.NodeSpec{ProviderID: fmt.Sprintf("aws:///us-west-2a/i-%017x", n)},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
	for i := range 50 {
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: []string{fmt.Sprintf("registry.example/app@sha256:%064x", i), fmt.Sprint("registry.example/app:", i)}})
	}
	return node
}

func newNodePlugin(template corev1.PodTemplateSpec, n int) client.Object {
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: *template.Spec.DeepCopy(), Status: corev1.PodStatus{Phase: corev1.PodRunning, PodIP: nodeIP(n)}}
	pod.Namespace, pod.Name, pod.Spec.NodeName = driverNamespace, fmt.Sprint("ebs-csi-node-", n), nodeName(n)
	return pod
}

// store creates the first object through the API server, and puts the others into etcd with that one's managedFields.
// Through the API server, they would take minutes.
func store(t *testing.T, kube client.Client, prefix string, count int, build func(int) client.Object) {
	t.Helper()
	first := build(0)
	testutil.NoError(t, kube.Create(t.Context(), first))
	status := testutil.Must(runtime.DefaultUnstructuredConverter.ToUnstructured(build(0)))["status"]
	patch := testutil.Must(json.Marshal(map[string]any{"status": status}))
	testutil.NoError(t, kube.Status().Patch(t.Context(), first, client.RawPatch(types.MergePatchType, patch), client.FieldOwner("status")))

	values := map[string][]byte{}
	kind, encoder := testutil.Must(kube.GroupVersionKindFor(first)), protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
	for i := 1; i < count; i++ {
		object := build(i)
		object.GetObjectKind().SetGroupVersionKind(kind)
		object.SetUID(uuid.NewUUID())
		object.SetCreationTimestamp(first.GetCreationTimestamp())
		object.SetManagedFields(first.GetManagedFields())
		values[path.Join(prefix, object.GetNamespace(), object.GetName())] = testutil.Must(runtime.Encode(encoder, object))
	}
	putInEtcd(t, values)
}

func putInEtcd(t *testing.T, values map[string][]byte) {
	t.Helper()
	type put struct {
		Key   []byte `json:"key"`
		Value []byte `json:"value"`
	}
	var puts []map[string]put
	for key, value := range values {
		puts = append(puts, map[string]put{"requestPut": {[]byte("/registry/" + key), value}})
	}
	for transaction := range slices.Chunk(puts, 50) {
		body := testutil.Must(json.Marshal(map[string]any{"success": transaction}))
		response, err := http.DefaultClient.Do(testutil.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, apiserver.EtcdURL+"/v3/kv/txn", bytes.NewReader(body))))
		testutil.NoError(t, err)
		if testutil.NoError(t, response.Body.Close()); response.StatusCode != http.StatusOK {
			t.Fatalf("etcd answers %s", response.Status)
		}
	}
}
