//go:build move

package move

import (
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

func TestDisruptionBudgetHoldsTheMoveBack(t *testing.T) {
	w := newWorld(t)
	w.startStatefulSet(1)
	w.apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db}, spec: {minAvailable: 1, selector: {matchLabels: {app: db}}}}`)
	w.startMove(statefulSet + toZoneB)
	w.awaitMessage("disruption budget")
	w.expectRuns("db-0", zoneA)

	// A pod that ends for another reason meanwhile must not be kept from starting again.
	testutil.NoError(t, w.Delete(w.ctx, get[corev1.Pod](w, "db-0")))
	w.expectRuns("db-0", zoneA, zoneA)

	testutil.NoError(t, w.Delete(w.ctx, get[policyv1.PodDisruptionBudget](w, "db")))
	w.awaitPhase(v1alpha1.MoveSucceeded)
	w.expectRuns("db-0", zoneA, zoneA, zoneB)
	w.expectOnly(2)
}

func TestPauseFinishesTheReplicaThatIsDownAndStopsNoOther(t *testing.T) {
	w := newWorld(t)
	w.startStatefulSet(2)
	reached, release := w.holdAt(w.managerAPI, move.Fenced)
	w.startMove(statefulSet + toZoneB)
	reached()
	w.editMove(func(spec *v1alpha1.VolumeMoveSpec) { spec.Paused = true })
	release()
	status := w.awaitStatus("the pause", func(s v1alpha1.VolumeMoveStatus) bool { return s.Phase == v1alpha1.MovePaused && s.Moved == "1/2" })
	w.expectRuns(status.Replicas[0].Name, zoneA, zoneB)
	w.expectRuns(status.Replicas[1].Name, zoneA)

	w.editMove(func(spec *v1alpha1.VolumeMoveSpec) { spec.Paused = false })
	w.awaitPhase(v1alpha1.MoveSucceeded)
	w.expectRuns(status.Replicas[1].Name, zoneA, zoneB)
	w.expectOnly(4)
}

func TestNextReplicaWaitsUntilTheLastIsReady(t *testing.T) {
	w := newWorld(t)
	w.startStatefulSet(2)
	w.changeNode(zoneB, func(n *node) { n.unready = true })
	w.startMove(statefulSet + toZoneB)
	status := w.awaitStarting()
	first, second := status.Replicas[0].Name, status.Replicas[1].Name
	w.awaitTrue("the pod to start", func() bool { return len(w.runs(first)) == 2 })

	// The pod has written to its new volumes, so neither the deadline nor a cancellation takes it back.
	w.editMove(func(spec *v1alpha1.VolumeMoveSpec) { spec.ProgressDeadlineSeconds = 1 })
	w.awaitMessage("It is not rolled back")
	w.cancelMove()
	replica := w.awaitPhase(v1alpha1.MoveCancelled).Replicas[0]
	w.expectContains(strings.Join(replica.Warnings, "\n"), "do not expire")
	for _, old := range replica.OldPersistentVolumes {
		if until := w.recordOf(get[corev1.PersistentVolume](w, old)).KeepUntil; until != nil {
			t.Errorf("PV %s expires at %v, although no pod was Ready on its successor", old, until)
		}
	}
	w.changeNode(zoneB, func(n *node) { n.unready = false })
	w.expectRuns(first, zoneA, zoneB)
	w.expectRuns(second, zoneA)
	w.expectOnly(2)
}

func TestSecondMoveOfTheSameReplicaDoesNotSplitItsPVCs(t *testing.T) {
	w := newWorld(t)
	w.startStatefulSet(1)
	w.apply(moveManifest("data", "source: {kind: PersistentVolumeClaim, name: data-db-0}, "+toZoneB) + "\n---\n" +
		moveManifest("wal", "source: {kind: PersistentVolumeClaim, name: wal-db-0}, zone: "+zoneC))
	var phases []v1alpha1.MovePhase
	w.awaitTrue("both moves to end", func() bool {
		phases = []v1alpha1.MovePhase{get[v1alpha1.VolumeMove](w, "data").Status.Phase, get[v1alpha1.VolumeMove](w, "wal").Status.Phase}
		return !slices.ContainsFunc(phases, func(p v1alpha1.MovePhase) bool { return !isFinal(p) })
	})
	w.awaitReady("db-0")
	if data, wal := w.volumeOf("data-db-0").Zone, w.volumeOf("wal-db-0").Zone; data != wal || data == zoneA {
		t.Errorf("the moves are %v, and the volumes are in %s and %s", phases, data, wal)
	}
	w.expectOnly(2 * (len(w.runs("db-0")) - 1))
}

func TestReplicaThatIsAddedInMidMoveMovesToo(t *testing.T) {
	w := newWorld(t)
	w.startStatefulSet(1)
	reached, release := w.holdAt(w.managerAPI, move.Protected)
	w.startMove(statefulSet + toZoneB)
	reached()
	w.startStatefulSet(2)
	release()
	if status := w.awaitPhase(v1alpha1.MoveSucceeded); status.Moved != "2/2" {
		t.Errorf("the status is %+v", status)
	}
	w.expectRuns("db-1", zoneA, zoneB)
}

func TestJobIsNotEvicted(t *testing.T) {
	w := newWorld(t)
	w.startInZoneA(pvcManifest("data", claimSpec("1Gi", ""))+"\n---\n{apiVersion: batch/v1, kind: Job, metadata: {name: load}, spec: {template: {spec: "+
		podSpec("", "restartPolicy: Never, volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]")+"}}}", "load")
	w.startMove("source: {kind: PersistentVolumeClaim, name: data}, " + toZoneB)
	w.awaitMessage("of a Job to finish")
	w.expectRuns("load", zoneA)
	testutil.NoError(t, w.Delete(w.ctx, get[batchv1.Job](w, "load"), client.PropagationPolicy(metav1.DeletePropagationBackground)))
	w.awaitPhase(v1alpha1.MoveSucceeded)
	w.expectOnly(1)
}

func TestCommandLeavesAMoveToItsVolumeMove(t *testing.T) {
	w := newWorld(t)
	w.startDeployment()
	reached, release := w.holdAt(w.managerAPI, move.Protected)
	w.startMove(deployment + toZoneB)
	reached()
	w.pluginFails("kubectl zonal move volumemove/"+moveName, "move", "data", "--to-zone", zoneC)
	release()
	w.awaitPhase(v1alpha1.MoveSucceeded)
	w.expectRuns("web", zoneA, zoneB)
}
