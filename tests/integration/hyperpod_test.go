package integration

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
	"github.com/zonal-csi/zonal/pkg/driver"
)

const (
	hyperPodCluster  = "abcdef123456"
	hyperPodInstance = "i-000000000000000c1"
	hyperPodNode     = "hyperpod-" + hyperPodCluster + "-" + hyperPodInstance

	attachToHyperPod, detachFromHyperPod = "AttachClusterNodeVolume", "DetachClusterNodeVolume"
)

func withHyperPod(config sim.Config) sim.Config {
	config.Instances = []sim.Instance{{ID: nodeA, Zone: zoneA}, {ID: hyperPodInstance, Zone: zoneA, HyperPodCluster: hyperPodCluster}}
	return config
}

// onHyperPod returns a new volume on the HyperPod node.
func (w *world) onHyperPod() *testbed.PVC {
	w.t.Helper()
	pvc := w.created("data")
	testutil.NoError(w.t, w.Attach(w.ctx(), pvc, hyperPodNode))
	w.expectAttached(pvc, hyperPodInstance)
	return pvc
}

// expectOnHyperPod is expectAttached for a controller that may not have seen the device name.
func (w *world) expectOnHyperPod(pvc *testbed.PVC) {
	w.t.Helper()
	a, device := w.actual(pvc).Attachment, pvc.PublishContext["devicePath"]
	if a == nil || a.State != "attached" || a.Instance != hyperPodInstance || (device != "" && device != a.Device) {
		w.t.Fatalf("EC2 has attachment %+v, want one to the HyperPod node as %q", a, device)
	}
}

func TestHyperPodVolumeIsAttachedListedAndMovedToEC2(t *testing.T) {
	t.Parallel()
	inWorld(t, withHyperPod(sim.Config{}), func(w *world) {
		pvc := w.onHyperPod()
		testutil.NoError(w.t, w.Attach(w.ctx(), pvc, " HyperPod-"+hyperPodCluster+"-"+hyperPodInstance+"\n"))
		w.expectAttached(pvc, hyperPodInstance)
		w.expectCalls("DescribeInstances", 0)

		w.Client = w.newController(listing(driver.ListAccount))
		testutil.NoError(w.t, w.Attach(w.ctx(), pvc, hyperPodNode))
		w.expectOnHyperPod(pvc)
		w.expectListed(map[string][]string{pvc.ID: {hyperPodNode}})
		one, err := w.ControllerGetVolume(w.ctx(), &csi.ControllerGetVolumeRequest{VolumeId: pvc.ID})
		if nodes := one.GetStatus().GetPublishedNodeIds(); err != nil || len(nodes) != 1 || nodes[0] != hyperPodNode {
			w.t.Fatalf("got %v, %v", one, err)
		}
		w.expect(w.Attach(w.ctx(), pvc, nodeA), codes.FailedPrecondition, hyperPodNode)
		w.expect(w.Delete(w.ctx(), pvc), codes.FailedPrecondition)

		for range 2 {
			testutil.NoError(w.t, w.Detach(w.ctx(), pvc, hyperPodNode))
			w.expectDetached(pvc)
		}
		testutil.NoError(w.t, w.Attach(w.ctx(), pvc, nodeA))
		testutil.NoError(w.t, w.Detach(w.ctx(), pvc, hyperPodNode))
		w.expectAttached(pvc, nodeA)
	})
}

func TestHyperPodAnswersAreTrueThroughStaleReadsAndLostReplies(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		inWorld(t, withHyperPod(sim.Config{Seed: seed, ReadLag: 9 * time.Second, ShuffleReads: seed > 1}), func(w *world) {
			pvc := w.created("data")
			time.Sleep(consistencyWindow)
			// The other controller makes only the last detach: an attach just after one may succeed on a stale read.
			controllers := []testbed.Client{w.Client, w.newController()}
			for round := range uint64(4) {
				if (seed+round)%2 == 0 {
					w.inject(sim.Fault{Action: attachToHyperPod, Kind: sim.LoseReply, Times: 1})
					w.inject(sim.Fault{Action: detachFromHyperPod, Kind: sim.LoseReply, Code: "InternalFailure", Times: 1})
				}
				w.retry(time.Minute, func(ctx context.Context) error { return controllers[0].Attach(ctx, pvc, hyperPodNode) })
				w.expectOnHyperPod(pvc)
				w.retry(time.Minute, func(ctx context.Context) error { return controllers[round/3].Detach(ctx, pvc, hyperPodNode) })
				w.expectDetached(pvc)
			}
		})
	}
}

func TestHyperPodErrorIsNotTakenForADetach(t *testing.T) {
	t.Parallel()
	for code, want := range map[string]codes.Code{
		"ResourceNotFound": codes.Unavailable, "ValidationException": codes.Unavailable, "AccessDeniedException": codes.PermissionDenied,
	} {
		inWorld(t, withHyperPod(sim.Config{ReadLag: 9 * time.Second}), func(w *world) {
			pvc := w.created("data")
			time.Sleep(consistencyWindow)
			w.expect(w.Attach(w.within(time.Second), pvc, hyperPodNode), codes.DeadlineExceeded) // No read shows it yet.
			w.refuse(detachFromHyperPod, code)
			w.expect(w.newController().Detach(w.ctx(), pvc, hyperPodNode), want, code)
			w.expectOnHyperPod(pvc)
		})
	}
}

func TestHyperPodNodeThatIsGone(t *testing.T) {
	t.Parallel()
	inWorld(t, withHyperPod(sim.Config{ReadLag: 9 * time.Second}), func(w *world) {
		pvc := w.onHyperPod()
		_, err := w.cloud.Terminate(hyperPodInstance)
		testutil.NoError(w.t, err)
		testutil.NoError(w.t, w.Detach(w.ctx(), pvc, hyperPodNode))
		w.expectDetached(pvc)
		w.expect(w.Attach(w.ctx(), pvc, hyperPodNode), codes.NotFound, "SageMaker", hyperPodNode)
		testutil.NoError(w.t, w.Attach(w.ctx(), pvc, nodeA))
	})
}

func TestHyperPodDetachWithNoNodeOrNoVolume(t *testing.T) {
	t.Parallel()
	inWorld(t, withHyperPod(sim.Config{}), func(w *world) {
		pvc := w.onHyperPod()
		w.expect(w.Detach(w.ctx(), pvc, "hyperpod-"+hyperPodInstance), codes.InvalidArgument, "hyperpod-CLUSTER-i-")
		testutil.NoError(w.t, w.Detach(w.ctx(), pvc, ""))
		w.expectDetached(pvc)
		testutil.NoError(w.t, w.Detach(w.ctx(), &testbed.PVC{ID: "vol-0123456789abcdef0"}, hyperPodNode))
	})
}

func TestHyperPodStuckAttachIsCancelledAndBusyDetachIsReported(t *testing.T) {
	t.Parallel()
	inWorld(t, withHyperPod(sim.Config{}), func(w *world) {
		pvc := w.created("data")
		w.inject(sim.Fault{Action: attachToHyperPod, Kind: sim.Stall, Times: 1})
		w.retry(time.Minute, func(ctx context.Context) error { return w.Attach(ctx, pvc, hyperPodNode) })
		w.expectAttached(pvc, hyperPodInstance)

		w.inject(sim.Fault{Action: detachFromHyperPod, Kind: sim.Stall})
		w.expect(w.Detach(w.ctx(), pvc, hyperPodNode), codes.Unavailable, "busy")
		w.cloud.ClearFaults()
		testutil.NoError(w.t, w.Detach(w.ctx(), pvc, hyperPodNode))
		w.expectDetached(pvc)
	}, func(s *settings) { s.ebs.ForceDetachAfter = time.Second })
}

func TestHyperPodPassesOnTheErrorsOfEC2(t *testing.T) {
	t.Parallel()
	inWorld(t, withHyperPod(sim.Config{}), func(w *world) {
		far := testbed.NewPVC("far", zoneB)
		testutil.NoError(w.t, w.Create(w.ctx(), far))
		w.expect(w.Attach(w.ctx(), far, hyperPodNode), codes.FailedPrecondition, "only in its own zone")
		w.inject(sim.Fault{Action: attachToHyperPod, Kind: sim.Refuse, Code: "ValidationException", Message: "HyperPod - Ec2ErrCode: AttachmentLimitExceeded."})
		w.expect(w.Attach(w.ctx(), w.created("extra"), hyperPodNode), codes.ResourceExhausted, "another node")
	})
}

func TestHyperPodNeedsItsOwnPolicy(t *testing.T) {
	t.Parallel()
	inWorld(t, withHyperPod(sim.Config{Policy: attachedPolicies(t, []string{"policy.json"})}), func(w *world) {
		w.expect(w.Attach(w.ctx(), w.created("data"), hyperPodNode), codes.PermissionDenied, "allow sagemaker:"+attachToHyperPod)
	})
	inWorld(t, withHyperPod(sim.Config{Policy: attachedPolicies(t, []string{"policy.json", "hyperpod-policy.json"})}), func(w *world) {
		pvc := w.onHyperPod()
		testutil.NoError(w.t, w.Detach(w.ctx(), pvc, hyperPodNode))
		w.expectDetached(pvc)
	})
}

func TestHyperPodInEveryPartition(t *testing.T) {
	t.Parallel()
	for _, region := range []string{"cn-northwest-1", "us-gov-west-1", "eusc-de-east-1", "us-iso-east-1", "us-isob-east-1", "eu-isoe-west-1", "us-isof-south-1"} {
		zone, err := sim.ParseZone(fmt.Sprintf("%sa=any1-az1", region))
		testutil.NoError(t, err)
		config := sim.Config{Zones: []sim.Zone{zone}, Instances: []sim.Instance{{ID: hyperPodInstance, Zone: zone.Name, HyperPodCluster: hyperPodCluster}}}
		inWorld(t, config, func(w *world) {
			pvc := testbed.NewPVC("anywhere", zone.Name)
			testutil.NoError(w.t, w.Create(w.ctx(), pvc))
			testutil.NoError(w.t, w.Attach(w.ctx(), pvc, hyperPodNode))
			w.expectAttached(pvc, hyperPodInstance)
			testutil.NoError(w.t, w.Detach(w.ctx(), pvc, hyperPodNode))
			w.expectDetached(pvc)
		}, func(s *settings) { s.ebs.Region = region })
	}
}
