package evacuate

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

func TestConcurrencyIsBounded(t *testing.T) {
	for limit, want := range map[int][]string{
		1: {"replica 0 of statefulset/es to b"},
		2: {"replica 0 of statefulset/es to b", "replica 0 of statefulset/pg to b"},
		9: {"replica 0 of statefulset/es to b", "replica 0 of statefulset/pg to b", "pvc/x to b"},
	} {
		inCluster(t, "", func(c *cluster) {
			c.statefulSet("es", "a", "a", "a")
			c.statefulSet("pg", "a", "a")
			c.pvcs("a", "x")
			c.toZones, c.maxConcurrent = []string{"b"}, limit
			if c.empties(); !slices.Equal(c.mostAtOnce, want) {
				c.Errorf("with a limit of %d, these ran together: %q, want %q", limit, c.mostAtOnce, want)
			}
			c.printed("(6 of 6 replicas done)")
		})
	}
}

func TestItGoesOnPastAFailureAndRetriesWhenRunAgain(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		c.pvcs("a", "x", "y", "z")
		c.pvcs("c", "old1", "old2", "old3")
		c.maxConcurrent, c.failing, c.refused = 1, []string{"pvc/x to b"}, []string{"pvc/y to b", "pvc/y to c", "pvc/y to d"}
		c.failsWith("failed: no capacity\n  db/y: no zone can take it")
		c.hasMoves("pvc/x to b", "pvc/z to b")
		c.refused = nil
		c.empties()
		c.hasMoves("pvc/x to c", "pvc/y to b", "pvc/z to b")
	})
	inCluster(t, "in the same zone, and without the earlier run's flags", func(c *cluster) {
		c.pvcs("a", "x")
		c.toZones, c.failing = []string{"b"}, []string{"pvc/x to b", "pvc/x to b, from the latest snapshots if no new one can be taken"}
		c.apply = func(spec *v1alpha1.VolumeMoveSpec) { spec.FromLatestSnapshot = true }
		c.failsWith("these PVCs are still in a:\n  db/x: VolumeMove x-")
		c.apply = func(*v1alpha1.VolumeMoveSpec) {}
		c.failsWith("no capacity")
		c.failing = nil
		c.empties()
		c.hasMoves("pvc/x to b")
	})
}

func (c *cluster) interrupt() {
	c.Helper()
	ctx, cancel := context.WithTimeout(c.Context(), 750*time.Millisecond)
	defer cancel()
	if err := c.run(ctx); err == nil || !strings.Contains(err.Error(), "Run the command again to resume") {
		c.Fatalf("the error is %v", err)
	}
}

func TestItResumes(t *testing.T) {
	inCluster(t, "with the new flags", func(c *cluster) {
		c.statefulSet("pg", "a", "a")
		c.interrupt()
		c.hasMoves("replica 0 of statefulset/pg to b")
		c.apply = func(spec *v1alpha1.VolumeMoveSpec) { spec.StorageClassName = "enc" }
		c.empties()
		c.hasMoves("replica 0 of statefulset/pg to b and StorageClass enc", "replica 1 of statefulset/pg to c and StorageClass enc")
		if len(c.mostAtOnce) != 1 {
			c.Errorf("these ran together: %q", c.mostAtOnce)
		}
	})
	inCluster(t, "to another zone", func(c *cluster) {
		c.pvcs("a", "x")
		c.interrupt()
		c.toZones = []string{"c"}
		c.empties()
		c.hasMoves("pvc/x to c")
	})
	inCluster(t, "and waits for a replica that has left the zone but is not Ready", func(c *cluster) {
		c.pvcs("a", "x")
		c.interrupt()
		c.ec2["vol-x"], c.failing = "b", []string{"pvc/x to b"}
		c.failsWith("db/x: VolumeMove x-")
	})
}

func TestAnotherMoveOfTheWorkloadIsLeftAlone(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		c.statefulSet("pg", "a", "b")
		c.Add(&v1alpha1.VolumeMove{ObjectMeta: meta("theirs"), Spec: v1alpha1.VolumeMoveSpec{
			Source: v1alpha1.MoveSource{Kind: v1alpha1.MovePVC, Name: "data-pg-1"}, Zone: "c",
		}})
		c.failsWith("db/data-pg-0: VolumeMove theirs is moving pvc/data-pg-1 to c")
		c.hasMoves("pvc/data-pg-1 to c")
	})
}

func TestTheLastCheckReadsTheClusterAgain(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		c.pvcs("a", "x")
		time.AfterFunc(time.Millisecond, func() {
			c.pvcs("a", "late")
			fenced := c.pv("absent", "a")
			testutil.NoError(c, (&move.Record{ID: "1", To: "b", Owner: &move.Owner{Name: "theirs"}, Reached: move.Reserved, Claim: *boundPVC(meta("absent"))}).WriteTo(fenced))
			c.add(fenced)
		})
		c.failsWith("db/absent: its move to b by VolumeMove theirs has not finished: let it finish, or undo it, and run the command again\n  db/late: it came to the zone after")
	})
	inCluster(t, "and knows a PVC that was on its way in", func(c *cluster) {
		c.pvcs("a", "x")
		old := c.pv("former", "b")
		record := &move.Record{ID: "1", To: "a", Reached: move.Reserved, Claim: *boundPVC(meta("late"))}
		testutil.NoError(c, record.WriteTo(old))
		c.add(old)
		time.AfterFunc(time.Millisecond, func() {
			c.pvcs("a", "late")
			testutil.NoError(c, c.evacuation.kube.CoreV1().PersistentVolumes().Delete(c.Context(), old.Name, metav1.DeleteOptions{}))
		})
		c.failsWith("db/late: a move that was under way when the plan was made has brought it")
	})
}

func TestWithNoManagerNothingIsLeftBehind(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		c.pvcs("a", "w", "x", "y", "z")
		c.Manager = nil
		// The moves then run out of patience in different polls.
		c.PrependReactor("create", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
			time.Sleep(time.Second)
			return false, nil, nil
		})
		c.failsWith("zonal-manager is not running")
		c.hasMoves()
	})
}

// A PVC's manifest that is applied in another namespace still has its volumeName.
func TestAVolumeIsThatOfThePVCThatIsBoundToIt(t *testing.T) {
	for _, namespace := range []string{"a-copy", "z-copy"} {
		inCluster(t, namespace, func(c *cluster) {
			bound, lost := boundPVC(meta("x")), boundPVC(metav1.ObjectMeta{Namespace: namespace, Name: "x"})
			bound.Status.Phase, lost.Status.Phase = corev1.ClaimBound, corev1.ClaimLost
			c.add(c.pv("x", "a"), bound, lost)
			c.namespace = "db"
			c.empties()
			c.hasMoves("pvc/x to b")
		})
	}
}

func TestANodeLocalVolumeIsInNoZone(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		cache := c.pv("cache", "")
		cache.Spec.CSI.VolumeHandle = "local-ebs://dev/xvdbz"
		c.add(cache, boundPVC(meta("cache")))
		c.pvcs("a", "x")
		c.empties()
		c.hasMoves("pvc/x to b")
	})
}
