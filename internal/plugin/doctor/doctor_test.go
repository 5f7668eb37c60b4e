package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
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
	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

const driver = "ebs.csi.aws.com"

// A world starts healthy: pod app runs on node a with PVC data, and node b is in another zone.
type world struct {
	csiDriver           *storagev1.CSIDriver
	controller          *appsv1.Deployment
	a, b                *corev1.Node
	csiA, csiB          *storagev1.CSINode
	class               *storagev1.StorageClass
	pvc                 *corev1.PersistentVolumeClaim
	pv                  *corev1.PersistentVolume
	va                  *storagev1.VolumeAttachment
	pod                 *corev1.Pod
	more, customObjects []runtime.Object

	volume    inventory.Volume
	backend   inventory.Backend
	cloudErr  error
	usage     plugin.VolumeUsage
	forbidden []string
}

func inShop(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)}
}

func newNode(name string) (*corev1.Node, *storagev1.CSINode) {
	meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelTopologyZone: "us-west-2" + name}}
	return &corev1.Node{ObjectMeta: meta}, &storagev1.CSINode{ObjectMeta: meta, Spec: storagev1.CSINodeSpec{
		Drivers: []storagev1.CSINodeDriver{{Name: driver, NodeID: "i-" + name, Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(25))}}},
	}}
}

func size(text string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(text)}
}

func inZone(zone string) *corev1.VolumeNodeAffinity {
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}},
	}}}}
}

func volumeFor(pvc string) corev1.Volume {
	return corev1.Volume{Name: pvc, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pvc}}}
}

func newWorld() *world {
	w := &world{
		csiDriver: &storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: driver}},
		controller: &appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: controllerName},
			Spec:       appsv1.DeploymentSpec{Replicas: new(int32(2))}, Status: appsv1.DeploymentStatus{ReadyReplicas: 2},
		},
		class: &storagev1.StorageClass{
			ObjectMeta: metav1.ObjectMeta{Name: "zonal"}, Provisioner: driver, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
		},
		pvc: &corev1.PersistentVolumeClaim{
			ObjectMeta: inShop("data"),
			Spec: corev1.PersistentVolumeClaimSpec{
				StorageClassName: new("zonal"), VolumeName: "pv", Resources: corev1.VolumeResourceRequirements{Requests: size("1Gi")},
			},
			Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, Capacity: size("1Gi")},
		},
		pv: &corev1.PersistentVolume{
			ObjectMeta: metav1.ObjectMeta{Name: "pv"},
			Spec: corev1.PersistentVolumeSpec{
				ClaimRef: &corev1.ObjectReference{Namespace: "shop", Name: "data"}, NodeAffinity: inZone("us-west-2a"),
				PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: "vol-1"}},
			},
			Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound},
		},
		va: &storagev1.VolumeAttachment{
			ObjectMeta: metav1.ObjectMeta{Name: "va"},
			Spec:       storagev1.VolumeAttachmentSpec{Attacher: driver, NodeName: "a", Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new("pv")}},
			Status:     storagev1.VolumeAttachmentStatus{Attached: true},
		},
		pod: &corev1.Pod{
			ObjectMeta: inShop("app"),
			Spec: corev1.PodSpec{
				NodeName: "a", Volumes: []corev1.Volume{volumeFor("data")}, Containers: []corev1.Container{{VolumeMounts: []corev1.VolumeMount{{Name: "data"}}}},
			},
			Status: corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{{ContainerID: "1"}}},
		},
		volume: inventory.Volume{Handle: "vol-1", Health: inventory.Healthy, Attachments: []inventory.Attachment{{Instance: "i-a"}}},
	}
	w.a, w.csiA = newNode("a")
	w.b, w.csiB = newNode("b")
	return w
}

// event adds an event that is newer than the earlier ones.
func (w *world) event(uid types.UID, reason, message string) {
	w.more = append(w.more, &corev1.Event{
		ObjectMeta: inShop(fmt.Sprint("event-", len(w.more))), InvolvedObject: corev1.ObjectReference{UID: uid},
		Reason: reason, Message: message, LastTimestamp: metav1.Unix(int64(len(w.more)), 0),
	})
}

func (w *world) unbind() {
	w.pvc.Spec.VolumeName, w.pvc.Status.Phase = "", corev1.ClaimPending
	w.pvc.Annotations = map[string]string{selectedNodeAnnotation: "a"}
	w.unschedule("")
}

func (w *world) unschedule(verdict string) {
	w.pod.Spec.NodeName, w.pod.Status.Phase = "", corev1.PodPending
	if verdict != "" {
		w.pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: verdict}}
	}
}

func ago(d time.Duration) metav1.Time { return metav1.NewTime(time.Unix(1e9, 0).Add(-d)) }

func (w *world) refuse(t *testing.T) clienttesting.ReactionFunc {
	return func(action clienttesting.Action) (bool, runtime.Object, error) {
		if action.GetVerb() != "list" {
			t.Errorf("the doctor sent %v", action)
		}
		resource := action.GetResource().GroupResource()
		return slices.Contains(w.forbidden, resource.Resource), nil, apierrors.NewForbidden(resource, "", errors.New("no"))
	}
}

// custom serves the custom resources. A kind with no object has no CRD either.
func (w *world) custom(t *testing.T) dynamic.Interface {
	kinds := map[schema.GroupVersionResource]string{
		v1alpha1.GroupVersion().WithResource("volumemoves"):    "VolumeMoveList",
		v1alpha1.GroupVersion().WithResource("volumepolicies"): "VolumePolicyList",
		snapshotResource("volumesnapshot"):                     "VolumeSnapshotList",
		snapshotResource("volumesnapshotcontent"):              "VolumeSnapshotContentList",
		groupSnapshots():                        "VolumeGroupSnapshotList",
		snapshotResource("volumesnapshotclass"): "VolumeSnapshotClassList",
	}
	var objects []runtime.Object
	installed := map[string]bool{}
	for _, object := range w.customObjects {
		u := &unstructured.Unstructured{Object: testutil.Must(runtime.DefaultUnstructuredConverter.ToUnstructured(object))}
		objects, installed[u.GetKind()+"List"] = append(objects, u), true
	}
	client := dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), kinds, objects...)
	client.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		return !installed[kinds[action.GetResource()]], nil, apierrors.NewNotFound(action.GetResource().GroupResource(), "")
	})
	client.PrependReactor("*", "*", w.refuse(t))
	return client
}

// A situation is a change to a healthy world, the findings that it should give, and words that they should hold.
type situation struct {
	name   string
	change func(*world)
	want   string
	words  []string
}

func expectFindings(t *testing.T, situations []situation, args ...string) {
	t.Helper()
	for _, c := range situations {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld()
			c.change(w)
			report, err := w.examine(t, args...)
			if got := summary(report); err != nil || got != c.want {
				t.Errorf("got %q and %v, want %q: %+v", got, err, c.want, report)
			}
			for _, words := range c.words {
				if !strings.Contains(fmt.Sprint(report.Findings), words) {
					t.Errorf("%+v lacks %q", report.Findings, words)
				}
			}
		})
	}
}

func (w *world) examine(t *testing.T, args ...string) (Report, error) {
	t.Helper()
	kube := fake.NewClientset(append(w.more, w.csiDriver, w.controller, w.a, w.b, w.csiA, w.csiB, w.class, w.pvc, w.pv, w.va, w.pod)...)
	kube.PrependReactor("*", "*", w.refuse(t))
	kube.PrependReactor("get", "resource", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, nil }) // Discovery.
	kube.Resources = []*metav1.APIResourceList{{GroupVersion: groupSnapshots().GroupVersion().String()}}
	cloud := func(_ context.Context, request inventory.Request) (inventory.Report, error) {
		return inventory.Report{Backends: []inventory.Backend{w.backend}, Volumes: slices.Repeat([]inventory.Volume{w.volume}, len(request.Handles))}, w.cloudErr
	}
	target, err := parseTarget(args)
	if err != nil {
		return Report{}, err
	}
	return doctor{kube: kube, dynamic: w.custom(t), cloud: cloud, usage: w.askNodes, driver: driver, namespace: "shop", now: ago(0).Time}.examine(t.Context(), target)
}

func summary(r Report) string {
	var parts []string
	for _, f := range r.Findings {
		parts = append(parts, fmt.Sprint(f.Severity, " ", f.Object.Name, " ", f.Code))
	}
	return strings.Join(parts, ", ")
}

func TestFindings(t *testing.T) {
	const denied = "rpc error: code = PermissionDenied desc = UnauthorizedOperation; allow ec2:CreateVolume"
	notReady := []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
	expand := func(w *world, failure string) {
		w.pvc.Spec.Resources.Requests = size("2Gi")
		w.event("data", "VolumeResizeFailed", failure)
	}
	for _, c := range []struct {
		name   string
		change func(*world)
		want   string
	}{
		{"healthy", func(*world) {}, ""},
		{"failures that have passed", func(w *world) {
			w.event("data", "ProvisioningFailed", denied)
			w.event("data", "VolumeResizeFailed", "volume in use")
			w.event("app", "FailedMount", `volume "pv"`)
		}, ""},
		{"the failure of an earlier PVC of the name", func(w *world) { w.unbind(); w.event("earlier", "ProvisioningFailed", denied) }, "note data Waiting"},
		{"the newest failure", func(w *world) {
			w.unbind()
			w.event("data", "ProvisioningFailed", denied)
			w.event("data", "ProvisioningFailed", "VolumeLimitExceeded")
		}, "fault data QuotaSpent"},
		{"a full zone", func(w *world) { w.unbind(); w.event("data", "ProvisioningFailed", "InsufficientVolumeCapacity") }, "fault data ZoneRefused"},
		{"an unknown failure", func(w *world) { w.unbind(); w.event("data", "ProvisioningFailed", "odd") }, "fault data OperationFailed"},
		{"the failure of an earlier expansion", func(w *world) { expand(w, "volume in use"); w.event("data", "FileSystemResizeSuccessful", "") }, "note data Waiting"},
		{"offline expansion under a pod", func(w *world) { expand(w, "volume in use") }, "fault data GrowthWaitsForPod"},
		{"offline expansion once the pod has ended", func(w *world) { expand(w, "volume in use"); w.pod.Status.Phase = corev1.PodSucceeded }, "note data Waiting"},
		{"a class change past the modification limit", func(w *world) {
			w.pvc.Status.ModifyVolumeStatus = &corev1.ModifyVolumeStatus{Status: corev1.PersistentVolumeClaimModifyVolumeInProgress}
			w.event("data", "VolumeModifyFailed", "VolumeModificationRateExceeded")
		}, "fault data AllowanceSpent"},
		{"another driver's PVC", func(w *world) { expand(w, "odd"); w.pv.Spec.CSI.Driver = "other" }, ""},
		{"a zone that has lost its nodes", func(w *world) { w.unschedule("no"); w.pv.Spec.NodeAffinity = inZone("us-west-2c") }, "fault data NoNodeInZone"},
		{"the same with no pod", func(w *world) { w.pod.Spec.Volumes, w.pv.Spec.NodeAffinity = nil, inZone("us-west-2c") }, "warning data NoNodeInZone"},
		{"a pod that asks for a zone with no node", func(w *world) {
			w.unschedule("no")
			w.pod.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: "us-west-2c"}
		}, "fault app NoNodeInZone"},
		{"a pod kept from its volume", func(w *world) { w.unschedule("no"); w.pod.Spec.NodeSelector = w.b.Labels }, "fault app ZoneConflict"},
		{"the same for a user who may not list nodes", func(w *world) {
			w.unschedule("1 node(s) didn't match PersistentVolume's node affinity")
			w.forbidden = []string{"nodes"}
		}, "fault app ZoneConflict"},
		{"a node at its limit", func(w *world) {
			w.unschedule("1 node(s) exceed max volume count")
			w.csiA.Spec.Drivers[0].Allocatable.Count = new(int32(1))
		}, "fault app NodeFull, warning a NodeFull"},
		{"nodeName with a class that waits", func(w *world) { w.unbind(); w.pvc.Annotations, w.pod.Spec.NodeName = nil, "a" }, "fault app Unschedulable, note data Waiting"},
		{"a mount that fails", func(w *world) {
			w.pod.Status.Phase = corev1.PodPending
			w.event("app", "FailedMount", `MountDevice failed for volume "pv": refusing to format`)
		}, "fault app OperationFailed"},
		{"a ConfigMap's mount that fails", func(w *world) {
			w.pod.Status.Phase = corev1.PodPending
			w.event("app", "FailedMount", `SetUp failed for volume "config"`)
		}, "note app Waiting"},
		{"a dead node", func(w *world) { w.a.Status.Conditions, w.b.Labels = notReady, w.a.Labels }, "fault data NodeDown"},
		{"a dead node with no volume", func(w *world) { w.b.Status.Conditions, w.csiB.Spec.Drivers = notReady, nil }, ""},
		{"a released volume that cannot detach", func(w *world) {
			w.pvc.Namespace, w.pod.Namespace, w.pv.Status.Phase = "other", "other", corev1.VolumeReleased
			w.va.DeletionTimestamp, w.va.Status.DetachError = new(metav1.Unix(1, 0)), &storagev1.VolumeError{Message: "is busy"}
		}, "fault pv StuckDetaching"},
		{"a node with no plugin", func(w *world) { w.csiB.Spec.Drivers = nil }, "warning b NoNodePlugin"},
		{"a Windows node", func(w *world) { w.csiB.Spec.Drivers, w.b.Labels[corev1.LabelOSStable] = nil, "windows" }, ""},
		{"a plugin that crashes", func(w *world) {
			w.more = append(w.more, &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "plugin", Labels: map[string]string{"app": "ebs-csi-node"}},
				Spec:       corev1.PodSpec{NodeName: "b"},
				Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{
					{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}},
				}},
			})
		}, "fault b NoNodePlugin"},
		{"one of an additional DaemonSet, and another driver's", func(w *world) {
			for node, app := range map[string]string{"a": "efs-csi-node", "b": "ebs-csi-node-big"} {
				w.more = append(w.more, &corev1.Pod{
					ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: app, Labels: map[string]string{"app": app, "app.kubernetes.io/component": "csi-driver"}},
					Spec:       corev1.PodSpec{NodeName: node},
					Status:     corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}}}},
				})
			}
		}, "fault b NoNodePlugin"},
		{"no controller", func(w *world) { w.controller.Status.ReadyReplicas = 0 }, "fault ebs-csi-controller ControllerDown"},
		{"Immediate binding in two zones", func(w *world) { w.class.VolumeBindingMode = nil }, "warning zonal ImmediateBinding"},
		{"Immediate binding in one", func(w *world) { w.class.VolumeBindingMode, w.b.Labels = nil, w.a.Labels }, ""},
		{"a backend that is down", func(w *world) { w.backend = inventory.Backend{Name: "far", Error: "timeout"} }, "fault far BackendDown"},
		{"a backend's revoked keys", func(w *world) { w.backend = inventory.Backend{Name: "far", Error: "AuthFailure"} }, "fault far BadCredentials"},
		{"an attachment outside the cluster", func(w *world) { w.volume.Attachments[0].Instance = "i-stranger" }, "fault data AttachedElsewhere"},
		{"a volume that may not be read", func(w *world) { w.volume.Health, w.volume.Problem = inventory.Unknown, denied }, "fault data PermissionDenied"},
		{"status checks that may not be read", func(w *world) {
			w.volume.Health, w.volume.Problem, w.volume.Zone = inventory.Unknown, denied, "us-west-2a"
		}, ""},
		{"a slow volume", func(w *world) { w.volume.Health, w.volume.Problem = inventory.Unhealthy, "IODegraded" }, "warning data VolumeImpaired"},
	} {
		expectFindings(t, []situation{{name: c.name, change: c.change, want: c.want}})
	}
}

func TestWhatCannotBeReadIsSkippedAndNotTakenForAbsent(t *testing.T) {
	w := newWorld()
	w.forbidden = []string{"persistentvolumes", "nodes", "csinodes", "csidrivers", "storageclasses", "volumeattachments", "deployments"}
	w.cloudErr = errors.New("no exec")
	w.unbind()
	w.event("data", "ProvisioningFailed", "UnauthorizedOperation")
	report, err := w.examine(t)
	if got := summary(report); err != nil || got != "fault data PermissionDenied" || len(report.Skipped) != len(w.forbidden)+1 {
		t.Errorf("got %+v and %v", report, err)
	}

	w.forbidden = []string{"pods"}
	if _, err := w.examine(t); err == nil {
		t.Error("it gave a report without seeing the pods")
	}
}

func TestArguments(t *testing.T) {
	for args, want := range map[string]string{
		"data": "pvc shop/data", "PVC/data": "pvc shop/data", "pod app": "pod shop/app", "app": "pod shop/app",
		"pod/data": "found no pod named data in namespace shop", "shop/data": "its namespace with -n", "pvc/": "cannot examine",
	} {
		report, err := newWorld().examine(t, strings.Fields(args)...)
		if got := fmt.Sprint(report.Checked, err); !strings.Contains(got, want) {
			t.Errorf("%q gives %q, want %q", args, got, want)
		}
	}
}

func TestAWaitIsBlamedOnAControllerThatIsDown(t *testing.T) {
	w := newWorld()
	w.unbind()
	w.controller.Spec.Replicas = new(int32(0))
	report, err := w.examine(t, "pod/app")
	if got := summary(report); err != nil || got != "fault ebs-csi-controller ControllerDown, note data Waiting" {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestTextHoldsNoControlCharactersOfAnEvent(t *testing.T) {
	var out strings.Builder
	f := explain(Object{Kind: "pvc", Name: "data"}, "It fails", "rpc error: code = Internal desc = a\x1b[2J\nb")
	if err := printText(&out, Report{Findings: []Finding{f}}); err != nil || !strings.Contains(out.String(), "  Seen: a [2J b\n") {
		t.Errorf("got %q and %v", out.String(), err)
	}
}
