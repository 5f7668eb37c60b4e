package move

import (
	"errors"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	engine "github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/testutil"
)

func TestRollbackGivesUpNoCopyForAFailedVolume(t *testing.T) {
	for _, reached := range []engine.Stage{engine.Restored, engine.Reserved, engine.Bound} {
		t.Run(string(reached), func(t *testing.T) {
			c := newCluster(t, reached)
			c.ec2["old"] = failed()
			c.fails(options{rollback: true, discardWrites: true}, "--to-zone b")
			c.expectLeft("old", "new", "snapshot")
			c.succeeds(options{zone: "b"})
			c.expectBoundTo("new")
			c.fails(options{rollback: true, discardWrites: true}, "VolumeFailed")
			c.expectBoundTo("new")
		})
	}
	c := newCluster(t, engine.Snapshotted)
	c.ec2["old"] = failed()
	c.fails(options{rollback: true}, "--to-zone b")
	c.expectLeft("old", "snapshot")
}

func TestRollbackInDoubtRestoresThePVCAndKeepsTheCopies(t *testing.T) {
	for _, reached := range []engine.Stage{engine.Restored, engine.Reserved} {
		t.Run(string(reached), func(t *testing.T) {
			c := newCluster(t, reached)
			c.ec2["old"] = unchecked()
			c.fails(options{rollback: true}, "Run the command again once EC2 shows it healthy")
			c.expectBoundTo("old")
			c.expectLeft("old", "new", "snapshot")

			delete(c.ec2, "old")
			c.succeeds(options{rollback: true})
			c.succeeds(options{dropOld: true})
			c.expectLeft("old")
		})
	}
}

func TestRollbackWithoutEC2EndsOnceTheSnapshotIsGivenUp(t *testing.T) {
	c := newCluster(t, engine.Snapshotted)
	c.outage = errors.New("no controller")
	c.fails(options{rollback: true}, "kubectl -n db delete volumesnapshot/zonal-move-abc-last")
	c.expectBoundTo("old")
	c.expectLeft("old", "snapshot")
	testutil.NoError(c, c.snapshots().Delete(t.Context(), "zonal-move-abc-last", metav1.DeleteOptions{}))
	c.succeeds(options{rollback: true})
}

func TestRollbackToASlowVolumeDeletesTheCopies(t *testing.T) {
	c := newCluster(t, engine.Reserved)
	c.ec2["old"] = degraded()
	c.succeeds(options{rollback: true})
	c.expectLeft("old")
}
