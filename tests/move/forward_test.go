//go:build move

package move

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

func TestStatefulSetMovesOneReplicaAtATime(t *testing.T) {
	w := newWorld(t)
	w.startStatefulSet(3)
	before := get[appsv1.StatefulSet](w, "db")
	w.startMove(statefulSet + toZoneB)
	status := w.awaitPhase(v1alpha1.MoveSucceeded)
	for i := range 3 {
		w.expectRuns(fmt.Sprint("db-", i), zoneA, zoneB)
	}
	for _, run := range w.runs("") {
		if run.stopped && run.othersRunning != 2 {
			t.Errorf("pod %s was stopped while %d others ran", run.name, run.othersRunning)
		}
	}
	if status.Moved != "3/3" || !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.Complete) {
		t.Errorf("the status is %+v", status)
	}
	if after := get[appsv1.StatefulSet](w, "db"); after.Generation != before.Generation {
		t.Error("the StatefulSet was edited")
	}
	w.expectOnly(6)
}

func TestOneCommandMovesTheFirstReplicaAloneWithinAQuotaThatHasNoRoom(t *testing.T) {
	w := newWorld(t)
	w.startStatefulSet(2)
	w.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: tight}, spec: {hard: {
  persistentvolumeclaims: 4, requests.storage: 4Gi, $NS.storageclass.storage.k8s.io/persistentvolumeclaims: 4,
  count/volumesnapshots.snapshot.storage.k8s.io: 0}}}`)
	w.awaitQuota("tight")
	w.plugin("move", "sts/db", "--ordinals=0", "--to-zone", zoneB)
	w.expectRuns("db-0", zoneA, zoneB)
	w.expectRuns("db-1", zoneA)
	w.expectOnly(2)
}

func (w *world) awaitQuota(name string) {
	w.t.Helper()
	w.awaitTrue("the quota to be counted", func() bool {
		quota := get[corev1.ResourceQuota](w, name)
		return len(quota.Status.Used) == len(quota.Spec.Hard)
	})
}

func TestPVCTakesThePodsOtherPVCsWithIt(t *testing.T) {
	w := newWorld(t)
	w.startStatefulSet(1)
	w.startMove("source: {kind: PersistentVolumeClaim, name: wal-db-0}, zone: ' US-West-2B'")
	w.awaitPhase(v1alpha1.MoveSucceeded)
	w.expectRuns("db-0", zoneA, zoneB)
	w.expectOnly(2)
}

func TestDeploymentKeepsItsVolumesSettingsAndItsPVCsMetadata(t *testing.T) {
	w := newWorld(t)
	attributes := w.addAttributesClass("fast", `{throughput: "200", tagSpecification_1: "for={{ .PVCNamespace }}/{{ .PVCName }}"}`)
	w.startInZoneA(pvcManifest("data", claimSpec("2Gi", "volumeAttributesClassName: "+attributes))+"\n---\n"+deploymentManifest(), "web")
	old := w.volumeOf("data")
	w.startMove(deployment + toZoneB)
	w.awaitPhase(v1alpha1.MoveSucceeded)
	w.expectRuns("web", zoneA, zoneB)
	now, pvc := w.volumeOf("data"), w.pvc("data")
	if now.Shape != old.Shape || now.Tag("for") != w.namespace+"/data" || now.Tag(namespaceTag) != w.namespace {
		t.Errorf("the volume was %+v, and is %+v", old, now)
	}
	if pvc.Labels["team"] != "shop" || *pvc.Spec.StorageClassName != w.namespace || *pvc.Spec.VolumeAttributesClassName != attributes {
		t.Errorf("the PVC is %+v", pvc)
	}
	w.expectOnly(1)
}

func (w *world) volumeOf(pvc string) sim.Volume {
	w.t.Helper()
	volume, _ := w.ec2.Volume(volumeOf(w.pvOf(pvc)))
	return volume
}

func TestNewClassEncryptsInTheSameZone(t *testing.T) {
	w := newWorld(t)
	w.startStatefulSet(1)
	class := w.namespace + "-encrypted"
	w.addClass(class, "parameters: {kmsKeyId: 1234abcd-12ab-34cd-56ef-1234567890ab}")
	w.startMove(statefulSet + "storageClassName: " + class)
	w.awaitPhase(v1alpha1.MoveSucceeded)
	w.expectRuns("db-0", zoneA, zoneA)
	for _, pvc := range []string{"data-db-0", "wal-db-0"} {
		if volume := w.volumeOf(pvc); !strings.HasSuffix(volume.KMSKeyID, "1234567890ab") || *w.pvc(pvc).Spec.StorageClassName != class {
			t.Errorf("PVC %s has the class %s and the volume %+v", pvc, *w.pvc(pvc).Spec.StorageClassName, volume)
		}
	}
	w.expectOnly(2)
}

func TestReplicaThatIsAlreadyThereIsNotStopped(t *testing.T) {
	w := newWorld(t)
	w.startStatefulSet(1)
	w.startMove(statefulSet + "zone: " + zoneA)
	if status := w.awaitPhase(v1alpha1.MoveSucceeded); status.Replicas[0].Phase != v1alpha1.ReplicaUnchanged {
		t.Errorf("the status is %+v", status)
	}
	w.expectRuns("db-0", zoneA)
	w.expectOnly(0)
}

func TestVolumeMovesOnceAnInfeasibleAttributesClassIsRemoved(t *testing.T) {
	w := newWorld(t)
	w.startDeployment()
	attributes := w.addAttributesClass("impossible", `{throughput: "999999"}`)
	edit(w, "data", func(pvc *corev1.PersistentVolumeClaim) { pvc.Spec.VolumeAttributesClassName = &attributes })
	w.awaitTrue("the modification to be infeasible", func() bool {
		status := w.pvc("data").Status.ModifyVolumeStatus
		return status != nil && status.Status == corev1.PersistentVolumeClaimModifyVolumeInfeasible
	})
	edit(w, "data", func(pvc *corev1.PersistentVolumeClaim) { pvc.Spec.VolumeAttributesClassName = nil })
	w.startMove(deployment + toZoneB)
	w.awaitPhase(v1alpha1.MoveSucceeded)
	w.expectRuns("web", zoneA, zoneB)
}

func TestRetargetAfterTheZoneHadNoCapacity(t *testing.T) {
	w := newWorld(t)
	w.startStatefulSet(1)
	w.inject(failing("CreateVolume", noCapacity(), "AvailabilityZone", zoneB))
	w.startMove(statefulSet + toZoneB)
	w.awaitMessage("InsufficientVolumeCapacity")
	w.editMove(func(spec *v1alpha1.VolumeMoveSpec) { spec.Zone = zoneC })
	w.awaitPhase(v1alpha1.MoveSucceeded)
	w.expectRuns("db-0", zoneA, zoneC)
	w.expectOnly(2)
}

func TestRetargetWhileTheReplicaIsDown(t *testing.T) {
	w := newWorld(t)
	w.startStatefulSet(1)
	reached, release := w.holdAt(w.managerAPI, move.Fenced)
	w.startMove(statefulSet + toZoneB)
	reached()
	w.inject(failing("CreateVolume", noCapacity(), "AvailabilityZone", zoneB))
	release()
	w.awaitMessage("InsufficientVolumeCapacity")
	w.editMove(func(spec *v1alpha1.VolumeMoveSpec) { spec.Zone = zoneC })
	w.awaitPhase(v1alpha1.MoveSucceeded)
	w.expectRuns("db-0", zoneA, zoneC)
	w.expectOnly(2)
}

func TestSnapshotInTheErrorStateIsTakenAgain(t *testing.T) {
	w := newWorld(t)
	w.startDeployment()
	taken := 0
	w.inject(func(request url.Values) sim.Fault {
		if request.Get("Action") == "CreateSnapshot" {
			if taken++; taken%2 == 1 { // The first try of the first snapshot, and of the last.
				return sim.Fault{Kind: sim.Break}
			}
		}
		return sim.Fault{}
	})
	w.startMove(deployment + toZoneB)
	w.awaitPhase(v1alpha1.MoveSucceeded)
	w.expectRuns("web", zoneA, zoneB)
	w.expectOnly(1)
}

func TestManifestsThatAreAppliedAllTheTimeDoNotKeepAMoveFromEnding(t *testing.T) {
	w := newWorld(t)
	claim := claimSpec("1Gi", "volumeAttributesClassName: "+w.addAttributesClass("fast", `{throughput: "200"}`))
	manifests := strings.Join([]string{pvcManifest("data-db-0", claim), pvcManifest("wal-db-0", claim), statefulSetManifest(1, claim)}, "\n---\n")
	w.startInZoneA(manifests, "db-0")
	w.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: tight}, spec: {hard: {persistentvolumeclaims: 2, requests.storage: 2Gi}}}`)
	w.awaitQuota("tight")
	var gitOps wait.Group
	gitOps.StartWithContext(t.Context(), func(ctx context.Context) {
		wait.UntilWithContext(ctx, func(context.Context) { _ = w.tryApply(manifests) }, time.Second) // It is refused while the quota lags.
	})
	t.Cleanup(gitOps.Wait)
	w.startMove(statefulSet + toZoneB)
	w.awaitPhase(v1alpha1.MoveSucceeded)
	w.expectRuns("db-0", zoneA, zoneB)
	w.expectOnly(2)
}

func TestPVCsThatTheirStatefulSetOwnsKeepThatOwner(t *testing.T) {
	w := newWorld(t)
	policy := "persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}, replicas:"
	w.startInZoneA(strings.Replace(statefulSetManifest(1, claimSpec("1Gi", "")), "replicas:", policy, 1), "db-0")
	w.startMove("source: {kind: Pod, name: db-0}, " + toZoneB)
	w.awaitPhase(v1alpha1.MoveSucceeded)
	w.expectRuns("db-0", zoneA, zoneB)
	if owners := w.pvc("wal-db-0").OwnerReferences; len(owners) != 1 || owners[0].UID != get[appsv1.StatefulSet](w, "db").UID {
		t.Errorf("the PVC has the owners %+v", owners)
	}
	w.expectOnly(2)
}
