package evacuate

import (
	"context"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/topology"
)

func TestAWorkloadStaysSpread(t *testing.T) {
	inCluster(t, "before load counts", func(c *cluster) {
		c.statefulSet("pg", "a", "b", "a", "a")
		c.pvcs("c", "x1", "x2", "x3", "x4", "x5")
		c.empties()
		c.hasMoves("replica 0 of statefulset/pg to c", "replica 2 of statefulset/pg to b", "replica 3 of statefulset/pg to c")
	})
	inCluster(t, "then the zone with the fewest volumes wins", func(c *cluster) {
		c.pvcs("a", "x", "y", "z")
		c.pvcs("b", "old1", "old2")
		c.empties()
		c.hasMoves("pvc/x to c", "pvc/y to c", "pvc/z to b")
	})
	inCluster(t, "under an operator", func(c *cluster) {
		c.pvcs("a", "pg-1", "pg-1-wal")
		c.pvcs("b", "pg-2")
		c.pvcs("c", "x", "y")
		c.replicas["pg-1[]"] = []string{"pg-1", "pg-1-wal"}
		c.add(&corev1.Pod{ObjectMeta: controlled("pg-1", "Cluster", "pg"), Spec: mounting("pg-1", "pg-1-wal")},
			&corev1.Pod{ObjectMeta: controlled("pg-2", "Cluster", "pg"), Spec: mounting("pg-2")})
		c.empties()
		c.hasMoves("pvc/pg-1 to c")
	})
	inCluster(t, "as far as the checks allow", func(c *cluster) {
		c.statefulSet("pg", "a", "b")
		c.refused = []string{"replica 0 of statefulset/pg to c"}
		c.empties()
		c.hasMoves("replica 0 of statefulset/pg to b")
	})
	inCluster(t, "over the zones that are named, with or without nodes", func(c *cluster) {
		c.statefulSet("pg", "a", "b")
		c.toZones = []string{"b", "d"}
		c.empties()
		c.hasMoves("replica 0 of statefulset/pg to d")
	})
}

func TestPVCsOfOnePodTemplateStayTogether(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		c.pvcs("a", "cache", "files", "in", "out")
		c.replicas["web[]"] = []string{"cache", "files"}
		job := &batchv1.CronJob{ObjectMeta: meta("report")}
		job.Spec.JobTemplate.Spec.Template.Spec = mounting("in", "out")
		c.add(job, &appsv1.Deployment{ObjectMeta: meta("web"), Spec: appsv1.DeploymentSpec{Template: corev1.PodTemplateSpec{Spec: mounting("cache", "files")}}})
		c.empties()
		c.hasMoves("deployment/web to b", "pvc/in to c", "pvc/out to c")
	})
}

func TestOnlyTheDriversPVCsInTheZoneMove(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		inTree, foreign, unreadable := c.pv("0abc", "a"), c.pv("foreign", "a"), c.pv("unreadable", "")
		inTree.Spec.CSI, inTree.Spec.AWSElasticBlockStore = nil, &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: "aws://a/vol-0abc"}
		foreign.Spec.CSI.Driver = "efs.csi.aws.com"
		unreadable.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: topology.DriverZone, Operator: corev1.NodeSelectorOpIn, Values: []string{"a"}}},
		}}}}
		kept, temporary, trial := c.pv("kept", "a"), c.pv("temporary", "a"), meta("trial")
		testutil.NoError(c, (&move.Record{ID: "1", Reached: move.Finished}).WriteTo(kept))
		temporary.Labels, trial.Labels = map[string]string{move.TemporaryKey: "2"}, map[string]string{move.Key: "2"}
		c.add(inTree, foreign, unreadable, kept, temporary, c.pv("trial", "a"), boundPVC(trial), c.pv("released", "a"))
		c.add(boundPVC(meta("0abc")), boundPVC(meta("foreign")), boundPVC(meta("unreadable")), boundPVC(meta("temporary")))
		fence := boundPVC(meta("fence"))
		fence.Labels, fence.Spec.VolumeName = map[string]string{move.Key: "1"}, kept.Name
		c.add(fence)
		c.pvcs("far", "elsewhere")
		c.empties()
		c.hasMoves("pvc/0abc to b", "pvc/unreadable to c")
		c.printed("are not moved: 1 kept by moves, 1 other.")
	})
}

func TestANamespaceAndASelectorNarrowIt(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		tier := map[string]string{"tier": "db"}
		for _, m := range []metav1.ObjectMeta{{Namespace: "db", Name: "x", Labels: tier}, {Namespace: "db", Name: "y"}, {Namespace: "shop", Name: "z", Labels: tier}} {
			c.add(c.pv(m.Name, "a"), boundPVC(m))
		}
		c.namespace, c.selector = "db", labels.SelectorFromSet(tier)
		c.empties()
		c.hasMoves("pvc/x to b")
		c.printed("No PVC of namespace db that matches tier=db is left in a.")
	})
}

func TestAWrongZoneIsNotEmpty(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		c.toZones = []string{"far"}
		c.failsWith(`a volume in a cannot move to "far" (valid: b, c, d)`)
		c.toZones = []string{"a"}
		c.failsWith(`a volume in a cannot move to "a"`)
		c.zone = "e"
		c.failsWith(`unknown zone "e" (valid: a, b, c, d, far)`)
	})
}

func TestARegionThatIsDownIsLeftOnlyForAnotherRegion(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		c.zone = "eu-west-1a"
		c.pvcs(c.zone, "x")
		c.inventory = func(ctx context.Context, request inventory.Request) (inventory.Report, error) {
			report, err := c.describe(ctx, request)
			report.Backends = []inventory.Backend{{Name: "europe", Error: "Unavailable"}}
			return report, err
		}
		c.toZones = []string{"eu-west-1b"}
		c.failsWith("backend europe could not be read")
		c.toZones = []string{"us-east-1a"}
		c.empties()
		c.hasMoves("pvc/x to us-east-1a")
	})
}

func TestADryRunShowsThePlanAndWhatWouldStay(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		c.statefulSet("pg", "a", "b")
		c.pvcs("a", "pinned")
		c.pvcs("", "unknown")
		for _, pod := range []string{"pg-0", "job"} {
			c.add(c.pv(pod+"-tmp", "a"), boundPVC(controlled(pod+"-tmp", "Pod", pod)))
		}
		c.toZones, c.refused, c.dryRun = []string{"b", "c"}, []string{"pvc/pinned to b", "pvc/pinned to c"}, true
		c.failsWith(`these PVCs would stay in a:
  db/job-tmp: it is an ephemeral volume, and is deleted with pod job
  db/pinned: no zone can take it
    b: no node of b fits
    c: no node of c fits
  db/unknown: it may be in the zone`)
		c.printed(`db/pg-0 (data-pg-0, wal-pg-0) goes to c
  [1/1] Move it
db/pinned (pinned) stays
  Refused: no zone can take it
`)
		c.printed("New volumes can still be created in a unless you run: kubectl cordon -l topology.kubernetes.io/zone=a")
		c.hasMoves()
	})
}

func TestReplicasThatAreDownMoveFirst(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		c.statefulSet("pg", "a", "b", "a", "b", "b", "b", "b", "b", "b", "b", "a")
		c.add(&corev1.Pod{ObjectMeta: meta("pg-0"), Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}})
		c.empties()
		var order []int32
		for _, m := range c.Moves() {
			order = append(order, m.Spec.Source.Ordinals...)
		}
		if want := []int32{2, 10, 0}; !slices.Equal(order, want) {
			c.Errorf("the order is %v, want %v", order, want)
		}
	})
}
