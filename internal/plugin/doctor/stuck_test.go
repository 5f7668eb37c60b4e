package doctor

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func (w *world) killNodeA() {
	w.a.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
}

func TestTheOnlyNodeOfAZoneIsDead(t *testing.T) {
	replaced := func(w *world) {
		w.killNodeA()
		w.va.Spec.Attacher, w.csiA.Spec.Drivers, w.volume.Attachments = "none", nil, nil
		w.unschedule("1 node(s) had untolerated taint")
	}
	expectFindings(t, []situation{
		{"with the volume attached", (*world).killNodeA, "fault data NoReadyNode, fault data NodeDown", []string{"in us-west-2a, where no node is ready: there is only node a"}},
		{"once the pod is replaced", replaced, "fault data NoReadyNode", []string{"add one there", "kubectl zonal move data -n shop --to-zone ZONE", "fromLatestSnapshot"}},
		{"with no pod", func(w *world) { replaced(w); w.pod.Spec.Volumes = nil }, "warning data NoReadyNode", nil},
		{"with the pod pinned to it", func(w *world) {
			replaced(w)
			w.b.Labels = map[string]string{corev1.LabelTopologyZone: "us-west-2a"}
			w.a.Labels["pinned"], w.pod.Spec.NodeSelector = "yes", w.a.Labels
		}, "fault app NoReadyNode", []string{"only node a"}},
		{"with a pod that was starting on it", func(w *world) { replaced(w); w.pod.Spec.NodeName = "a" }, "fault app NoReadyNode, fault data NoReadyNode", []string{"kubectl taint node a"}},
	})
}

// earlier adds a Released PV, whose PVC had the name data.
func (w *world) earlier(policy corev1.PersistentVolumeReclaimPolicy) *corev1.PersistentVolume {
	pv := w.pv.DeepCopy()
	pv.Name, pv.UID, pv.Spec.ClaimRef.UID, pv.Spec.PersistentVolumeReclaimPolicy = "old", "old", "earlier", policy
	pv.Spec.CSI.VolumeHandle = "vol-0"
	pv.Status = corev1.PersistentVolumeStatus{Phase: corev1.VolumeReleased, LastPhaseTransitionTime: new(ago(time.Second))}
	w.more = append(w.more, pv)
	return pv
}

func TestAReleasedVolumeThatIsNotDeleted(t *testing.T) {
	fail := func(message string) func(*world) {
		return func(w *world) {
			w.earlier(corev1.PersistentVolumeReclaimDelete)
			w.event("old", "VolumeFailedDelete", message)
			w.more[len(w.more)-1].(*corev1.Event).Namespace = "default"
		}
	}
	expectFindings(t, []situation{
		{"just released", func(w *world) { w.earlier(corev1.PersistentVolumeReclaimDelete) }, "", nil},
		{"denied", fail(rpcError + "UnauthorizedOperation: ec2:DeleteVolume"), "warning old PermissionDenied", []string{"Allow ec2:DeleteVolume", "Do not delete the PV"}},
		{"after a detach", fail("persistentvolume old is still attached to node a"), "", nil},
		{"with no event left", func(w *world) {
			w.earlier(corev1.PersistentVolumeReclaimDelete).Status.LastPhaseTransitionTime = new(ago(3 * time.Hour))
		}, "warning old DeletionStalled", []string{"released 3h ago"}},
		{"of another driver", func(w *world) { fail("odd")(w); w.more[0].(*corev1.PersistentVolume).Spec.CSI.Driver = "other" }, "", nil},
	})
}

func TestAReleasedVolumeWithTheNameOfANewPVC(t *testing.T) {
	retained := func(w *world) { w.earlier(corev1.PersistentVolumeReclaimRetain) }
	expectFindings(t, []situation{
		{"that has an empty volume", retained, "warning data EarlierVolume", []string{"is in PersistentVolume old", "kubectl patch pv old"}},
		{"that is about to get one", func(w *world) { retained(w); w.unbind() }, "warning data EarlierVolume, note data Waiting", nil},
		{"that asks for it", func(w *world) { retained(w); w.unbind(); w.pvc.Spec.VolumeName = "old" }, "fault data EarlierVolume", []string{"still reserved"}},
		{"that was restored from a snapshot", func(w *world) { retained(w); w.pvc.Spec.DataSource = &corev1.TypedLocalObjectReference{} }, "", nil},
		{"in another namespace", func(w *world) { w.earlier(corev1.PersistentVolumeReclaimRetain).Spec.ClaimRef.Namespace = "bank" }, "", nil},
	}, "pvc/data")
}

func TestAnAttachThatStalls(t *testing.T) {
	attaching := func(d time.Duration, failure string) func(*world) {
		return func(w *world) {
			w.pod.Status.Phase, w.va.Status.Attached, w.va.CreationTimestamp = corev1.PodPending, false, ago(d)
			if failure != "" {
				w.va.Status.AttachError = &storagev1.VolumeError{Message: failure}
			}
		}
	}
	expectFindings(t, []situation{
		{"for ten seconds", attaching(10*time.Second, ""), "note app Waiting", nil},
		{"for two minutes", attaching(2*time.Minute, ""), "fault data AttachStalled", []string{"attaching to node a for 2m"}},
		{"past the attacher's timeout", attaching(time.Hour, "rpc error: code = DeadlineExceeded desc = late"), "fault data AttachStalled", []string{"late"}},
		{"for a known reason", attaching(time.Hour, "AttachmentLimitExceeded"), "fault data NodeFull", nil},
		{"on purpose", func(w *world) {
			attaching(time.Hour, "")(w)
			w.pv.Spec.CSI.VolumeAttributes = map[string]string{"blockattachuntilinitialized": "true"}
		}, "note data Waiting", []string{"initialized"}},
		{"for a user who sees only events", func(w *world) {
			attaching(2*time.Minute, "")(w)
			w.forbidden = []string{"volumeattachments"}
			w.event("app", "FailedAttachVolume", `AttachVolume.Attach failed for volume "pv" : timed out waiting for external-attacher of ebs.csi.aws.com CSI driver`)
		}, "fault app AttachStalled", nil},
	})
}

func (w *world) snapshotObject(kind, namespace, name string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{Object: map[string]any{"apiVersion": snapshotGroup + "/v1", "kind": kind}}
	u.SetNamespace(namespace)
	u.SetName(name)
	w.customObjects = append(w.customObjects, u)
	return u
}

func TestARestoreIsBlamedOnItsSnapshot(t *testing.T) {
	restore := func(name string, ready bool, failure string) func(*world) {
		return func(w *world) {
			w.unbind()
			w.pvc.Spec.DataSource = &corev1.TypedLocalObjectReference{APIGroup: new(snapshotGroup), Kind: "VolumeSnapshot", Name: name}
			w.snapshotObject("VolumeSnapshot", "shop", "backup").Object["status"] = map[string]any{"readyToUse": ready, "error": map[string]any{"message": failure}}
			if !ready {
				w.event("data", "ProvisioningFailed", "snapshot backup is not Ready")
			}
		}
	}
	expectFindings(t, []situation{
		{"in error", restore("backup", false, rpcError+"snapshot snap-1 is in EC2's error state"), "fault data SnapshotUnusable", []string{"snap-1", "take another"}},
		{"denied", restore("backup", false, rpcError+"UnauthorizedOperation: ec2:CreateSnapshot"), "fault data PermissionDenied", []string{"Allow ec2:CreateSnapshot"}},
		{"pending", restore("backup", false, ""), "note data Waiting", []string{"not ready yet"}},
		{"ready", restore("backup", true, ""), "note data Waiting", []string{"is being created"}},
		{"misspelt", restore("bakup", true, ""), "fault data SnapshotUnusable", []string{"bakup, which does not exist"}},
		{"not to be read", func(w *world) { restore("backup", false, "")(w); w.forbidden = []string{"volumesnapshots"} }, "fault data OperationFailed", nil},
	})
}

func TestTheAdviceForADeadNodeKnowsOfFailover(t *testing.T) {
	const want = "fault data NoReadyNode, fault data NodeDown"
	expectFindings(t, []situation{
		{"off", (*world).killNodeA, want, []string{"kubectl taint node a", "manager.failover.enabled"}},
		{"on", func(w *world) { w.killNodeA(); w.manager("--enable-failover") }, want, []string{"The manager taints the node"}},
		{"on, but HyperPod", func(w *world) {
			w.killNodeA()
			w.manager("--enable-failover")
			w.csiA.Spec.Drivers[0].NodeID = "hyperpod-abc123-i-0a"
			w.volume.Attachments[0].Instance = w.csiA.Spec.Drivers[0].NodeID
		}, want, []string{"have SageMaker replace it", "never taints"}},
		{"done", func(w *world) {
			w.killNodeA()
			w.a.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeOutOfService}}
		}, want, []string{"is tainted out-of-service"}},
	})
}

func TestFailoverNeedsTheControllerOnTwoNodes(t *testing.T) {
	on := func(flag string, nodes ...string) func(*world) {
		return func(w *world) {
			w.manager(flag)
			for i, node := range nodes {
				w.more = append(w.more, &corev1.Pod{
					ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: fmt.Sprint("controller-", i), Labels: map[string]string{"app": controllerName}},
					Spec:       corev1.PodSpec{NodeName: node},
				})
			}
		}
	}
	const want = "warning ebs-csi-controller ControllerOnOneNode"
	expectFindings(t, []situation{
		{"two nodes", on("--enable-failover", "a", "b"), "", nil},
		{"one node", on("--enable-failover", "a", "a"), want, []string{"node a", "kubectl delete pod -n kube-system controller-1"}},
		{"one pod", on("--enable-failover", "a"), want, []string{"two replicas"}},
		{"failover is off", on("--enable-volume-moves", "a", "a"), "", nil},
	})
}

func TestADeniedActionOfHyperPodIsNamed(t *testing.T) {
	f := explain(Object{}, "It fails", "AccessDeniedException; allow sagemaker:AttachClusterNodeVolume on the cluster (reason: PermissionDenied)")
	if !strings.HasPrefix(f.Advice, "Allow sagemaker:AttachClusterNodeVolume ") {
		t.Errorf("got %+v", f)
	}
}
