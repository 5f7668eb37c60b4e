//go:build move

package move

import (
	"net/url"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// backUp takes a snapshot of a PVC's volume in EC2, as a backup service would.
func (w *world) backUp(pvc string) {
	w.t.Helper()
	volume := w.volumeOf(pvc).ID
	id := w.ec2.AddSnapshot("us-west-2", volume, []sim.Tag{{Key: "backup", Value: "yes"}})
	w.ec2.mu.Lock()
	defer w.ec2.mu.Unlock()
	w.ec2.data[id] = w.ec2.data[volume]
}

// failZoneA stops its node, and has EC2 refuse to snapshot or detach its volumes.
func (w *world) failZoneA() {
	w.t.Helper()
	w.changeNode(zoneA, func(n *node) { n.dead = true })
	w.inject(func(request url.Values) sim.Fault {
		if volume, _ := w.ec2.Volume(request.Get("VolumeId")); volume.Zone == zoneA {
			return sim.Fault{Kind: sim.Refuse, Code: "Unavailable"}
		}
		return sim.Fault{}
	})
	// The rest is what the node lifecycle controller would do.
	dead := get[corev1.Node](w, w.nodeIn(zoneA))
	testutil.NoError(w.t, w.Status().Patch(w.ctx, dead, client.RawPatch(types.MergePatchType, []byte(`{"status":{"conditions":[{"type":"Ready","status":"Unknown"}]}}`))))
	edit(w, dead.Name, func(n *corev1.Node) {
		n.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule}}
	})
	testutil.NoError(w.t, w.Status().Update(w.ctx, running(get[corev1.Pod](w, "db-0"), false)))
}

func TestReplicaInAZoneThatIsDownMovesOnlyFromItsLatestSnapshotsWhenAsked(t *testing.T) {
	w := newWorld(t)
	w.startStatefulSet(1)
	w.backUp("data-db-0")
	testutil.NoError(t, w.Delete(w.ctx, get[corev1.Pod](w, "db-0")))
	w.expectRuns("db-0", zoneA, zoneA)
	w.backUp("data-db-0")
	w.failZoneA()

	w.startMove(statefulSet + toZoneB + "keepOldVolumesFor: 0s")
	w.expectContains(w.awaitPhase(v1alpha1.MoveFailed).Message, "fromLatestSnapshot")
	w.editMove(func(spec *v1alpha1.VolumeMoveSpec) { spec.FromLatestSnapshot = true })
	w.expectContains(w.awaitPhase(v1alpha1.MoveFailed).Message, w.volumeOf("wal-db-0").ID+" has no completed snapshot")

	w.backUp("wal-db-0")
	w.editMove(func(spec *v1alpha1.VolumeMoveSpec) { spec.Zone = zoneC })
	if status := w.awaitPhase(v1alpha1.MoveSucceeded); status.Replicas[0].RecoveryPoint == nil {
		t.Errorf("the status is %+v", status)
	}
	w.expectRuns("db-0", zoneA, zoneA, zoneC)
	w.expectOnly(2)
	for _, pv := range w.pvs() {
		if until := w.recordOf(&pv).KeepUntil; until != nil {
			t.Errorf("PV %s is kept only until %s", pv.Name, until)
		}
	}
	backups := slices.DeleteFunc(w.ec2.Snapshots(), func(s sim.Snapshot) bool { return !w.owns(s.VolumeID) })
	if len(backups) != 3 {
		t.Errorf("of the three backups, there are %+v", backups)
	}
}

func TestFromLatestSnapshotLosesNoWriteOfAReplicaThatIsReady(t *testing.T) {
	w := newWorld(t)
	w.startDeployment()
	w.backUp("data")
	w.startMove(deployment + toZoneB + "fromLatestSnapshot: true")
	if status := w.awaitPhase(v1alpha1.MoveSucceeded); status.Replicas[0].RecoveryPoint != nil {
		t.Errorf("the status is %+v", status)
	}
	w.expectRuns("web", zoneA, zoneB)
}
