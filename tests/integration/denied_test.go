package integration

import (
	"context"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

// gatedOnTags allows detaches and deletes only for resources with the driver's tag, which one that is gone lacks.
func gatedOnTags(t *testing.T, seed uint64) sim.Config {
	t.Helper()
	tags := []sim.Tag{{Key: iamManagedTag, Value: "true"}}
	return sim.Config{
		Seed: seed, ReadLag: 8 * time.Second, ShuffleReads: seed > 0, DenyMissing: true,
		Instances: []sim.Instance{{ID: nodeA, Zone: zoneA, Tags: tags}, {ID: otherNodeA, Zone: zoneA}},
		Policy: iamPolicy(t, []iamStatement{
			iamAllow(iamReads+" "+iamCreations+" CreateSnapshots CreateTags AttachVolume", "*", nil),
			iamAllow("DetachVolume "+iamDeletions, "*", iamCondition{"StringEquals": {"aws:ResourceTag/" + iamManagedTag: {"true"}}}),
		}),
	}
}

func TestDenialForWhatIsGoneIsASuccess(t *testing.T) {
	t.Parallel()
	// Each case removes a resource, and returns the call that IAM then denies.
	for name, testCase := range map[string]func(*world) func(context.Context) error{
		"unpublish from a terminated instance": func(w *world) func(context.Context) error {
			pvc := w.attached("data")
			_, err := w.cloud.Terminate(nodeA)
			testutil.NoError(w.t, err)
			return func(ctx context.Context) error { return w.Detach(ctx, pvc, nodeA) }
		},
		"unpublish a deleted volume": func(w *world) func(context.Context) error {
			return func(ctx context.Context) error {
				return w.Detach(ctx, &testbed.PVC{ID: "vol-0123456789abcdef0"}, nodeA)
			}
		},
		"delete a deleted volume": func(w *world) func(context.Context) error {
			pvc := w.created("data")
			testutil.NoError(w.t, w.newController().Delete(w.ctx(), pvc))
			time.Sleep(5 * time.Second)
			return func(ctx context.Context) error { return w.Delete(ctx, pvc) }
		},
		"delete a snapshot and lose the reply": func(w *world) func(context.Context) error {
			o := w.newSnapshotRequest("nightly", nil)
			w.pollSnapshot(w.Client, o)
			w.inject(sim.Fault{Action: "DeleteSnapshot", Kind: sim.LoseReply, Times: 1})
			return func(ctx context.Context) error { return o.remove(ctx, w.Client) }
		},
		"delete a group and lose the replies": func(w *world) func(context.Context) error {
			o := groupOf(w.attached("journal"), w.attached("data"))
			w.pollGroup(w.Client, o)
			w.inject(sim.Fault{Action: "DeleteSnapshot", Kind: sim.LoseReply, Times: 2})
			return func(ctx context.Context) error { return o.remove(ctx, w.Client, o.members()...) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, gatedOnTags(t, 0), func(w *world) { testutil.NoError(w.t, testCase(w)(w.ctx())) }, withGroups)
			inWorld(t, gatedOnTags(t, 1), func(w *world) { w.retry(consistencyWindow/3, testCase(w)) }, withGroups)
		})
	}
}

func TestDenialStandsWhileTheResourceExistsHoweverNewItIs(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		inWorld(t, gatedOnTags(t, seed), func(w *world) {
			w.refuse("DeleteVolume", "UnauthorizedOperation")
			w.refuse("DeleteSnapshot", "UnauthorizedOperation")
			pvc := w.created("data")
			w.expect(w.newController().Delete(w.ctx(), pvc), codes.PermissionDenied, "ec2:DeleteVolume")

			o := w.newSnapshotRequest("nightly", nil)
			testutil.NoError(w.t, o.ask(w.ctx(), w.Client))
			w.expect(o.remove(w.ctx(), w.newController()), codes.PermissionDenied, "ec2:DeleteSnapshot")

			// An earlier denial says nothing of an attachment that came after it.
			w.expect(w.Detach(w.within(time.Second), pvc, otherNodeA), codes.DeadlineExceeded, "UnauthorizedOperation", "(reason: PermissionDenied)")
			time.Sleep(time.Minute)
			w.expect(w.newController().Attach(w.within(time.Second), pvc, otherNodeA), codes.DeadlineExceeded)
			w.expect(w.Detach(w.ctx(), pvc, otherNodeA), codes.PermissionDenied, "ec2:DetachVolume")
			time.Sleep(consistencyWindow)
			w.expect(w.Detach(w.within(time.Second), pvc, otherNodeA), codes.PermissionDenied)
		})
	}
}

func TestDenialIsNotFinalWhileReadsAreThrottled(t *testing.T) {
	t.Parallel()
	inWorld(t, gatedOnTags(t, 0), func(w *world) {
		pvc := w.created("data")
		testutil.NoError(w.t, w.newController().Delete(w.ctx(), pvc))
		time.Sleep(time.Minute)
		w.refuse("DescribeVolumes", "RequestLimitExceeded")
		w.expect(w.Delete(w.ctx(), pvc), codes.Unavailable, "RequestLimitExceeded")
		w.expect(w.Detach(w.ctx(), pvc, nodeA), codes.Unavailable, "UnauthorizedOperation", "RequestLimitExceeded", "(reason: PermissionDenied)")

		w.cloud.ClearFaults()
		testutil.NoError(w.t, w.Delete(w.ctx(), pvc))
	})
}

func TestDenialStandsIfReadsFail(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		pvc := w.created("data")
		w.refuse("*", "UnauthorizedOperation")
		w.expect(w.Detach(w.ctx(), pvc, nodeA), codes.PermissionDenied, "ec2:DetachVolume")
		w.expect(w.Delete(w.ctx(), pvc), codes.PermissionDenied, "ec2:DescribeVolumes")
		w.expectCalls("DeleteVolume", 0) // The volume may need a final snapshot.
	})
}
