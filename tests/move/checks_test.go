//go:build move

package move

import (
	"fmt"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// expectRefusal waits for the move to fail with some words, and checks that it stopped no pod and left nothing.
func (w *world) expectRefusal(pod string, words ...string) {
	w.t.Helper()
	w.expectContains(w.awaitPhase(v1alpha1.MoveFailed).Message, words...)
	w.expectUndisturbed(pod)
}

func (w *world) expectUndisturbed(pod string) {
	w.t.Helper()
	w.expectOnly(0)
	w.expectRuns(pod, zoneA)
}

func TestUnusableKMSKeyIsFoundWhileThePodRuns(t *testing.T) {
	w := newWorld(t)
	w.startDeployment()
	w.addClass(w.namespace+"-encrypted", "parameters: {kmsKeyId: alias/disabled}")
	w.inject(failing("CreateVolume", sim.Fault{Kind: sim.Fail}, "KmsKeyId", "alias/disabled"))
	w.startMove(deployment + "storageClassName: $NS-encrypted")
	w.expectRefusal("web", "alias/disabled")
}

func TestZoneWithNoCapacityIsFoundWhileThePodRuns(t *testing.T) {
	w := newWorld(t)
	w.startDeployment()
	w.inject(failing("CreateVolume", noCapacity(), "AvailabilityZone", zoneB))
	w.startMove(deployment + toZoneB)
	w.expectRefusal("web", "InsufficientVolumeCapacity")

	w.editMove(func(spec *v1alpha1.VolumeMoveSpec) { spec.Zone = zoneC })
	w.awaitPhase(v1alpha1.MoveSucceeded)
	w.expectRuns("web", zoneA, zoneC)
}

// killSnapshotter needs a serial world. Only the first call of restart has an effect, so it can also be deferred.
func (w *world) killSnapshotter() (restart func()) {
	w.running["csi-snapshotter"].Kill()
	return sync.OnceFunc(func() { testutil.NoError(w.t, w.startContainer("csi-snapshotter")) })
}

func TestMissingSnapshotterIsFoundWhileThePodRuns(t *testing.T) {
	w := newSerialWorld(t)
	w.startDeployment()
	restart := w.killSnapshotter()
	defer restart()
	w.startMove(deployment + toZoneB)
	w.awaitMessage("snapshotter")
	w.editMove(func(spec *v1alpha1.VolumeMoveSpec) { spec.ProgressDeadlineSeconds = 1 })
	w.expectContains(w.awaitPhase(v1alpha1.MoveFailed).Message, "snapshotter")
	restart()
	w.expectUndisturbed("web")
}

// denyPVCs has admission refuse the namespace's new PVCs that match a CEL expression.
func (w *world) denyPVCs(expression, spec string) {
	w.t.Helper()
	w.apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: $NS}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [persistentvolumeclaims]}]},
  validations: [{expression: "!(` + expression + `)", message: the policy forbids it}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NS}, spec: {
  policyName: $NS, validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}}}}`)
	w.awaitTrue("the policy to apply", func() bool { return w.tryApply(pvcManifest("probe", spec), client.DryRunAll) != nil })
}

func TestAdmissionThatWouldRefuseTheNewPVCIsFoundFirst(t *testing.T) {
	w := newWorld(t)
	w.startDeployment()
	w.denyPVCs("has(object.spec.volumeName)", claimSpec("1Gi", "volumeName: any"))
	w.startMove(deployment + toZoneB)
	w.expectRefusal("web", "the policy forbids it")
}

func TestQuotaWithNoRoomInTheNewClassIsFoundFirst(t *testing.T) {
	w := newWorld(t)
	w.startDeployment()
	w.addClass(w.namespace+"-dear", "parameters: {type: io2, iops: '100'}")
	w.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {$NS-dear.storageclass.storage.k8s.io/requests.storage: 0}}}`)
	w.awaitQuota("none")
	w.startMove(deployment + "storageClassName: $NS-dear")
	w.expectRefusal("web", "ResourceQuota "+w.namespace+"/none")
}

func TestQuotaThatIsAlreadyExceededIsFoundFirst(t *testing.T) {
	w := newWorld(t)
	w.startStatefulSet(1)
	w.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: lowered}, spec: {hard: {persistentvolumeclaims: 1}}}`)
	w.awaitQuota("lowered")
	w.startMove(statefulSet + toZoneB)
	w.expectRefusal("db-0", "ResourceQuota "+w.namespace+"/lowered")
}

func TestNodeSelectorThatNamesTheOldZoneIsRefused(t *testing.T) {
	w := newWorld(t)
	w.startInZoneA(pvcManifest("data", claimSpec("1Gi", ""))+"\n---\n"+pinnedToZoneA(deploymentManifest()), "web")
	w.startMove(deployment + toZoneB)
	w.expectRefusal("web", zoneB, "nodeSelector")
}

func TestTaintedZoneIsRefusedUnlessNodesAreIgnored(t *testing.T) {
	w := newWorld(t)
	w.startDeployment()
	setTaints := func(taints ...corev1.Taint) {
		edit(w, w.nodeIn(zoneB), func(n *corev1.Node) { n.Spec.Taints = taints })
	}
	setTaints(corev1.Taint{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule})
	w.startMove(deployment + toZoneB)
	w.expectRefusal("web", "ignoreNodes")

	w.editMove(func(spec *v1alpha1.VolumeMoveSpec) { spec.IgnoreNodes = true })
	w.awaitStarting()
	setTaints()
	if status := w.awaitPhase(v1alpha1.MoveSucceeded); len(status.Replicas[0].Warnings) == 0 {
		t.Errorf("there is no warning in %+v", status)
	}
	w.expectRuns("web", zoneA, zoneB)
}

func TestMovesThatCannotWorkAreRefused(t *testing.T) {
	w := newWorld(t)
	w.startInZoneA(pvcManifest("data", claimSpec("1Gi", ""))+"\n---\n"+deploymentManifest()+"\n---\n"+pvcManifest("bare", claimSpec("1Gi", ""))+`
---
{apiVersion: v1, kind: Pod, metadata: {name: bare}, spec: `+podSpec("", "volumes: [{name: data, persistentVolumeClaim: {claimName: bare}}]")+`}`, "web", "bare")
	w.addClass(w.namespace+"-c", "allowedTopologies: [{matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: ["+zoneC+"]}]}]")
	w.apply(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS-nfs}, provisioner: nfs.csi.k8s.io}`)
	for spec, words := range map[string]string{
		"source: {kind: Pod, name: bare}, " + toZoneB:           "pod bare",
		"source: {kind: StatefulSet, name: absent}, " + toZoneB: "absent",
		deployment + "zone: us-west-2z":                         "us-west-2a, us-west-2b, us-west-2c",
		deployment + "zone: ap-south-1a, ignoreNodes: true":     "no node in ap-south-1",
		deployment + "storageClassName: absent":                 "absent",
		deployment + "storageClassName: $NS-nfs":                "nfs.csi.k8s.io",
		deployment + toZoneB + "storageClassName: $NS-c":        "allowedTopologies",
	} {
		w.startMove(spec)
		status := w.awaitPhase(v1alpha1.MoveFailed)
		if w.expectContains(status.Message, words); !meta.IsStatusConditionFalse(status.Conditions, v1alpha1.Accepted) {
			t.Errorf("%s has the conditions %+v", spec, status.Conditions)
		}
		w.deleteMove()
	}
	w.expectUndisturbed("web")
	w.expectRuns("bare", zoneA)
}

func TestAPIServerValidatesAVolumeMove(t *testing.T) {
	w := newWorld(t)
	for spec, words := range map[string]string{
		statefulSet:               "set zone, storageClassName or both",
		statefulSet + "zone: ' '": "set zone, storageClassName or both",
		toZoneB:                   "spec.source: Required",
		toZoneB + "source: {kind: DaemonSet, name: db}":                   "Unsupported value",
		toZoneB + "source: {kind: Deployment, name: web, ordinals: [0]}":  "only a StatefulSet has ordinals",
		toZoneB + "source: {kind: StatefulSet, name: db, ordinals: [-1]}": "greater than or equal to 0",
		statefulSet + toZoneB + "keepOldVolumesFor: 1 week":               "such as 7d",
		statefulSet + toZoneB + "fsType: ntfs":                            "Unsupported value",
		statefulSet + toZoneB + "progressDeadlineSeconds: -1":             "greater than or equal to 1",
	} {
		w.expectContains(fmt.Sprint(w.tryApply(moveManifest(moveName, spec))), words)
	}
	w.startMove(statefulSet + toZoneB)
	if spec := get[v1alpha1.VolumeMove](w, moveName).Spec; spec.KeepOldVolumesFor != "7d" || spec.ProgressDeadlineSeconds != 600 {
		t.Errorf("the defaults are %+v", spec)
	}
	w.expectContains(fmt.Sprint(w.tryApply(moveManifest(moveName, deployment+toZoneB))), "source is immutable")
}

func TestClassWithAnInvalidParameterIsFoundWhileThePodRuns(t *testing.T) {
	w := newWorld(t)
	w.startDeployment()
	w.addClass("$NS-mistyped", `parameters: {encryption: "true"}`)
	w.startMove(deployment + "storageClassName: $NS-mistyped")
	w.expectContains(w.awaitPhase(v1alpha1.MoveFailed).Message, "is refused", "encryption")
	w.expectUndisturbed("web")
}
