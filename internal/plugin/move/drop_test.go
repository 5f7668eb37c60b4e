package move

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/inventory"
	engine "github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/testutil"
)

// runningPod uses the PVC that a finished move created.
func runningPod() *corev1.Pod {
	started := metav1.NewTime(movedAt().Add(time.Minute))
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "db", Name: "app", CreationTimestamp: started},
		Spec: corev1.PodSpec{
			NodeName:   "node",
			Volumes:    []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}},
			Containers: []corev1.Container{{VolumeMounts: []corev1.VolumeMount{{Name: "v"}}}},
		},
		Status: corev1.PodStatus{
			Phase:             corev1.PodRunning,
			Conditions:        []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: started}},
			ContainerStatuses: []corev1.ContainerStatus{{ContainerID: "containerd://1", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}},
		},
	}
}

func TestDropOldIsRefusedUntilTheSuccessorIsHealthy(t *testing.T) {
	for want, volume := range map[string]inventory.Volume{
		"VolumeFailed":             failed(),
		"IODisabled":               {Zone: "b", Health: inventory.Unhealthy, Problem: "IODegraded; IODisabled"},
		"initializes":              degraded(),
		"ec2:DescribeVolumeStatus": unchecked(),
		"EC2 does not show":        {Health: inventory.Missing},
	} {
		t.Run(want, func(t *testing.T) {
			c := newCluster(t, engine.Finished)
			c.add(runningPod())
			c.ec2["new"] = volume
			c.fails(options{dropOld: true}, want)
			c.fails(options{dropOld: true, dryRun: true}, want)
			c.fails(options{dropOld: true, assumeMounted: true}, want)
			c.expectLeft("old", "new")

			delete(c.ec2, "new")
			c.succeeds(options{dropOld: true})
			c.expectLeft("new")
		})
	}
}

func TestFailedSuccessorIsLeftByTheRollbackThatDropOldNames(t *testing.T) {
	c := newCluster(t, engine.Finished)
	c.ec2["new"] = failed()
	c.fails(options{dropOld: true}, "--rollback --discard-writes")
	c.succeeds(options{rollback: true, discardWrites: true})
	c.expectBoundTo("old")

	c.ec2["old"] = failed()
	c.fails(options{dropOld: true}, "vol-old")
	delete(c.ec2, "old")
	c.succeeds(options{dropOld: true})
	c.expectLeft("old")
}

func TestDropOldNeedsAPodThatRanWithTheSuccessor(t *testing.T) {
	earlier := metav1.NewTime(movedAt().Add(-time.Minute))
	ended := func(p *corev1.Pod, phase corev1.PodPhase, id string) {
		p.Status.Phase = phase
		p.Status.ContainerStatuses = []corev1.ContainerStatus{{ContainerID: id, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}}}
	}
	for name, test := range map[string]struct {
		change func(*corev1.Pod)
		proves bool
	}{
		"running":                 {func(*corev1.Pod) {}, true},
		"completed":               {func(p *corev1.Pod) { ended(p, corev1.PodSucceeded, "containerd://1") }, true},
		"created during the move": {func(p *corev1.Pod) { p.CreationTimestamp = earlier }, true},
		"raw block": {func(p *corev1.Pod) {
			p.Spec.Containers = []corev1.Container{{VolumeDevices: []corev1.VolumeDevice{{Name: "v"}}}}
		}, true},
		"only scheduled":           {func(p *corev1.Pod) { p.Status.Phase, p.Status.ContainerStatuses = corev1.PodPending, nil }, false},
		"failed before it started": {func(p *corev1.Pod) { ended(p, corev1.PodFailed, "") }, false},
		"no container mounts it":   {func(p *corev1.Pod) { p.Spec.Containers[0].VolumeMounts = nil }, false},
		"of another PVC":           {func(p *corev1.Pod) { p.Spec.Volumes[0].PersistentVolumeClaim.ClaimName = "wal" }, false},
		"from before the move": {func(p *corev1.Pod) {
			p.CreationTimestamp, p.Status.Conditions[0].LastTransitionTime = earlier, earlier
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			c, pod := newCluster(t, engine.Finished), runningPod()
			test.change(pod)
			c.add(pod)
			if !test.proves {
				c.fails(options{dropOld: true}, "Start a pod")
				c.expectLeft("old", "new")
				pod = runningPod()
				pod.Name = "later"
				c.add(pod)
			}
			c.succeeds(options{dropOld: true})
			c.expectLeft("new")
		})
	}
}

func TestDropOldOfAStoppedWorkloadTakesTheFlagThatItNames(t *testing.T) {
	c := newCluster(t, engine.Finished)
	c.fails(options{dropOld: true}, "add --assume-mounted")
	c.expectLeft("old", "new")
	c.succeeds(options{dropOld: true, assumeMounted: true})
	c.expectLeft("new")
}

func TestDropOldChecksAgainBeforeEachVolumeOfAChain(t *testing.T) {
	for name, disrupt := range map[string]func(*cluster){
		"VolumeFailed": func(c *cluster) { c.ec2["new"] = failed() },
		"only copy": func(c *cluster) {
			testutil.NoError(c, c.kube.CoreV1().PersistentVolumeClaims("db").Delete(context.Background(), "data", metav1.DeleteOptions{}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, engine.Finished)
			c.add(runningPod())
			c.add(c.recorded("oldest", &engine.Record{ID: "earlier", Reached: engine.Finished, NewVolume: "old", Claim: *newPVC("data", "oldest")}, "zonal-move-earlier-source"))
			m, asked := c.runner(options{dropOld: true}), 0
			m.confirm = func(string) error {
				if asked++; asked == 2 {
					disrupt(c)
				}
				return nil
			}
			c.expectError(c.run(m), name)
			if left := c.left(); !slices.Contains(left, "old") || slices.Contains(left, "oldest") {
				t.Errorf("left are %q", left)
			}
		})
	}
}

func TestDropOldAdvisesNoRollbackWhileEC2CannotBeAsked(t *testing.T) {
	for cause, disrupt := range map[string]func(*cluster){
		"no controller": func(c *cluster) { c.outage = errors.New("no controller") },
		"RequestLimitExceeded": func(c *cluster) {
			c.ec2["new"] = inventory.Volume{Health: inventory.Unknown, Problem: "RequestLimitExceeded"}
		},
	} {
		t.Run(cause, func(t *testing.T) {
			c := newCluster(t, engine.Finished)
			c.add(runningPod())
			disrupt(c)
			err := c.run(c.runner(options{dropOld: true}))
			c.expectError(err, cause)
			if text := err.Error(); strings.Contains(text, "--discard-writes") || strings.Contains(text, "does not show") {
				t.Errorf("a volume that may be healthy is taken for lost: %s", text)
			}
			c.expectLeft("old", "new")
		})
	}
}

func TestDeletedSuccessorIsLeftByTheRollbackThatDropOldNames(t *testing.T) {
	c := newCluster(t, engine.Finished)
	c.ec2["new"] = inventory.Volume{Health: inventory.Missing}
	c.fails(options{dropOld: true}, "--rollback --discard-writes")
	c.succeeds(options{rollback: true, discardWrites: true})
	c.expectBoundTo("old")
}
