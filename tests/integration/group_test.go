package integration

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

func withGroups(s *settings) { s.driver.Controller.GroupSnapshots = true }

// groupRequest is what csi-snapshotter stores about a group snapshot: the request, and the last response.
type groupRequest struct {
	name    string
	sources []string
	class   map[string]string
	*csi.VolumeGroupSnapshot
}

func groupOf(pvcs ...*testbed.PVC) *groupRequest {
	o := &groupRequest{name: "nightly"}
	for _, pvc := range pvcs {
		o.sources = append(o.sources, pvc.ID)
	}
	return o
}

func (o *groupRequest) ask(ctx context.Context, controller testbed.Client) error {
	reply, err := controller.CreateVolumeGroupSnapshot(ctx, &csi.CreateVolumeGroupSnapshotRequest{Name: o.name, SourceVolumeIds: o.sources, Parameters: o.class})
	if err == nil {
		o.VolumeGroupSnapshot = reply.GetGroupSnapshot()
	}
	return err
}

func (o *groupRequest) members() (ids []string) {
	for _, member := range o.GetSnapshots() {
		ids = append(ids, member.GetSnapshotId())
	}
	return ids
}

func (o *groupRequest) get(ctx context.Context, controller testbed.Client) error {
	_, err := controller.GetVolumeGroupSnapshot(ctx, &csi.GetVolumeGroupSnapshotRequest{GroupSnapshotId: o.GetGroupSnapshotId(), SnapshotIds: o.members()})
	return err
}

func (o *groupRequest) remove(ctx context.Context, controller testbed.Client, members ...string) error {
	_, err := controller.DeleteVolumeGroupSnapshot(ctx, &csi.DeleteVolumeGroupSnapshotRequest{GroupSnapshotId: o.GetGroupSnapshotId(), SnapshotIds: members})
	return err
}

// pollGroup asks until the group is ready, and checks that EC2 ends up with its snapshots and no others.
func (w *world) pollGroup(controller testbed.Client, o *groupRequest) {
	w.t.Helper()
	for range 60 {
		if w.retry(5*time.Second, func(ctx context.Context) error { return o.ask(ctx, controller) }); o.GetReadyToUse() {
			break
		}
		time.Sleep(time.Second)
	}
	var sources []string
	for _, member := range o.GetSnapshots() {
		sources = append(sources, member.GetSourceVolumeId())
		if !member.GetReadyToUse() || member.GetGroupSnapshotId() != o.GetGroupSnapshotId() || !member.GetCreationTime().AsTime().Equal(o.GetCreationTime().AsTime()) {
			w.t.Fatalf("member %v does not match %v", member, o.VolumeGroupSnapshot)
		}
	}
	if !o.GetReadyToUse() || !slices.Equal(sources, slices.Sorted(slices.Values(o.sources))) {
		w.t.Fatalf("got %v, want a ready group of %v", o.VolumeGroupSnapshot, o.sources)
	}
	w.expectSnapshotsInTheEnd(len(sources))
}

// expectSnapshotsInTheEnd waits, since a deleted snapshot stays for as long as it is pending.
func (w *world) expectSnapshotsInTheEnd(count int) {
	w.t.Helper()
	time.Sleep(time.Minute)
	if all := w.cloud.Snapshots(); len(all) != count {
		w.t.Fatalf("EC2 has %d snapshots, want %d: %+v", len(all), count, all)
	}
}

// duringCreateSnapshots runs change while the next CreateSnapshots is on its way to EC2.
func (w *world) duringCreateSnapshots(change func() error) {
	w.inject(sim.Fault{Action: "CreateSnapshots", Kind: sim.Delay, Delay: sim.Duration(15 * time.Second), Times: 1})
	go func() {
		time.Sleep(time.Second)
		if err := change(); err != nil {
			w.t.Error(err)
		}
	}()
}

func TestGroupHasExactlyItsVolumesAndIsDeletedOnlyWhole(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{ReadLag: 3 * time.Second, ShuffleReads: true}, func(w *world) {
		o := groupOf(w.attached("journal"), w.attached("data"))
		o.class = map[string]string{"tagSpecification_1": "of={{ .VolumeGroupSnapshotName }}", "csi.storage.k8s.io/volumegroupsnapshot/name": "ledger"}
		other := w.attached("other")
		w.pollGroup(w.Client, o)
		w.expectCalls("CreateSnapshots", 1)
		w.expectCalls("DeleteSnapshot", 0)
		if got := w.cloud.Snapshots()[0].Tag("of"); got != "ledger" {
			t.Errorf("the class's tag is %q", got)
		}
		w.expect(groupOf(other).ask(w.ctx(), w.Client), codes.AlreadyExists, o.GetGroupSnapshotId())

		restarted := w.newController(withGroups)
		testutil.NoError(w.t, o.get(w.ctx(), restarted))
		_, err := restarted.DeleteSnapshot(w.ctx(), &csi.DeleteSnapshotRequest{SnapshotId: o.members()[0]})
		w.expect(err, codes.InvalidArgument, o.GetGroupSnapshotId())
		w.expect(o.remove(w.ctx(), restarted, o.members()[0]), codes.InvalidArgument, o.members()[1])
		w.expect(o.remove(w.ctx(), restarted, append(o.members(), "snap-0123456789abcdef0")...), codes.InvalidArgument, "only its own")
		w.expectSnapshotsInTheEnd(2)

		w.inject(sim.Fault{Action: "DeleteSnapshot", Kind: sim.Refuse, Code: "UnauthorizedOperation", Times: 1})
		w.expect(o.remove(w.ctx(), restarted, o.members()...), codes.PermissionDenied)
		w.expect(o.get(w.ctx(), restarted), codes.FailedPrecondition, "only 1 of its 2")
		for range 2 {
			testutil.NoError(w.t, o.remove(w.ctx(), restarted, o.members()...))
		}
		w.expect(o.get(w.ctx(), restarted), codes.NotFound)
		w.expectSnapshotsInTheEnd(0)
	}, withGroups)
}

func TestGroupThatEC2CannotSnapshotTogetherIsRejected(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		here, loose, away := w.attached("here"), w.created("loose"), w.created("away")
		testutil.NoError(w.t, w.Attach(w.ctx(), away, otherNodeA))
		for _, c := range []struct {
			other string
			code  codes.Code
			words string
		}{
			{loose.ID, codes.FailedPrecondition, loose.ID + " is not attached"},
			{away.ID, codes.FailedPrecondition, otherNodeA},
			{"us-east-1/" + away.ID, codes.FailedPrecondition, "different regions"},
			{"vol-0123456789abcdef0", codes.NotFound, "does not exist"},
			{here.ID, codes.InvalidArgument, "twice"},
		} {
			w.expect(groupOf(here, &testbed.PVC{ID: c.other}).ask(w.ctx(), w.Client), c.code, c.words)
		}
		w.expect(groupOf().ask(w.ctx(), w.Client), codes.InvalidArgument, "source_volume_ids")
		w.expect(groupOf(here).ask(w.ctx(), w.newController()), codes.Unimplemented)
		w.expectCalls("CreateSnapshots", 0)
		w.expectCalls("CreateSnapshot", 0)
	}, withGroups)
}

func TestGroupLeavesOutUpToFortyVolumes(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{Instances: []sim.Instance{{ID: nodeA, Zone: zoneA, Type: "m7i.48xlarge"}}}, func(w *world) {
		var pvcs []*testbed.PVC
		for i := range 53 {
			pvcs = append(pvcs, w.attached(fmt.Sprint("pvc-", i)))
		}
		w.expect(groupOf(pvcs[:12]...).ask(w.ctx(), w.Client), codes.FailedPrecondition, "41 data volumes")
		w.pollGroup(w.Client, groupOf(pvcs[:13]...))
	}, withGroups)
}

func TestGroupIsTakenOnceThroughLostRepliesAndRestarts(t *testing.T) {
	t.Parallel()
	for _, lost := range []bool{false, true} {
		for _, restart := range []bool{false, true} {
			inWorld(t, gaplessSnapshots(consistencyWindow-time.Second), func(w *world) {
				o, controller := groupOf(w.attached("journal"), w.attached("data")), w.Client
				if lost {
					w.inject(sim.Fault{Action: "CreateSnapshots", Kind: sim.LoseReply, Times: 1})
				}
				_ = o.ask(w.within(3*time.Second), controller)
				if w.expectCalls("CreateSnapshots", 1); restart {
					controller = w.newController(withGroups)
				}
				w.pollGroup(controller, o)
				w.expectCalls("CreateSnapshots", 1)
			}, withGroups)
		}
	}
}

func TestGroupDropsAVolumeThatWasAttachedMeanwhile(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		o, late := groupOf(w.attached("journal"), w.attached("data")), w.created("late")
		w.duringCreateSnapshots(func() error { return w.Attach(w.ctx(), late, nodeA) })
		testutil.NoError(w.t, o.ask(w.ctx(), w.Client))
		w.pollGroup(w.newController(withGroups), o)
		w.expectCalls("CreateSnapshots", 1)
		if w.actual(late).Snapshotted.IsZero() {
			t.Error("the late volume missed the request, so nothing was tested")
		}
	}, withGroups)
}

func TestGroupThatLostAVolumeMeanwhileIsRejectedAndLeavesNothing(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{ReadLag: 3 * time.Second}, func(w *world) {
		data := w.attached("data")
		o := groupOf(w.attached("journal"), data)
		w.duringCreateSnapshots(func() error { return w.Detach(w.ctx(), data, nodeA) })
		w.expect(o.ask(w.ctx(), w.Client), codes.FailedPrecondition, data.ID+" is not attached")
		w.expectCalls("CreateSnapshots", 1)
		w.expectSnapshotsInTheEnd(0)

		testutil.NoError(w.t, w.Attach(w.ctx(), data, nodeA))
		w.pollGroup(w.Client, o)
	}, withGroups)
}

func TestGroupOutlastsAnExclusionThatIsOutOfDate(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{ReadLag: 8 * time.Second}, func(w *world) {
		o, leaving := groupOf(w.attached("journal"), w.attached("data")), w.attached("leaving")
		_, err := w.ec2().DetachVolume(w.ctx(), &ec2.DetachVolumeInput{VolumeId: &leaving.ID})
		testutil.NoError(w.t, err)
		time.Sleep(6 * time.Second)
		w.pollGroup(w.Client, o)
		w.expectCalls("CreateSnapshots", 2)
	}, withGroups)
}

func TestGroupThatWasHandedOutIsNeverDeletedOrRetakenByCreate(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		o := groupOf(w.attached("journal"), w.attached("data"))
		w.pollGroup(w.Client, o)
		_, err := w.ec2().DeleteSnapshot(w.ctx(), &ec2.DeleteSnapshotInput{SnapshotId: &o.members()[0]})
		testutil.NoError(w.t, err)
		for _, controller := range []testbed.Client{w.Client, w.newController(withGroups)} {
			w.expect(o.ask(w.ctx(), controller), codes.Aborted, o.members()[1])
		}
		w.expectSnapshotsInTheEnd(1)
	}, withGroups)
}

func TestGroupReportsEC2sAPIErrorsAndFailures(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		o := groupOf(w.attached("journal"), w.attached("data"))
		for code, want := range map[string]codes.Code{"SnapshotLimitExceeded": codes.ResourceExhausted, "InvalidParameterValue": codes.InvalidArgument} {
			w.inject(sim.Fault{Action: "CreateSnapshots", Kind: sim.Refuse, Code: code, Times: 1})
			w.expect(o.ask(w.ctx(), w.Client), want, code)
		}
		w.inject(sim.Fault{Action: "CreateSnapshots", Kind: sim.Break})
		testutil.NoError(w.t, o.ask(w.ctx(), w.Client))
		w.expectSnapshotsInTheEnd(2)
		w.expect(o.ask(w.ctx(), w.Client), codes.FailedPrecondition, "error state", "delete the VolumeGroupSnapshot")
		w.expect(o.get(w.ctx(), w.Client), codes.FailedPrecondition, "error state")
		testutil.NoError(w.t, o.remove(w.ctx(), w.Client, o.members()...))
		w.expectSnapshotsInTheEnd(0)
	}, withGroups)
}

func TestGroupsMembersAreLockedAsTheClassSays(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		o := groupOf(w.attached("journal"), w.attached("data"))
		o.class = map[string]string{"lockMode": "governance", "lockDuration": "1"}
		w.pollGroup(w.Client, o)
		w.expect(o.remove(w.ctx(), w.Client, o.members()...), codes.FailedPrecondition, "lock")
		w.expectSnapshotsInTheEnd(2)
	}, withGroups)
}

func TestGroupInAnotherAccountHasHandlesThatLeadBack(t *testing.T) {
	t.Parallel()
	file := newBackendsFile(t, lenderBackend)
	inWorld(t, threeAccounts(), func(w *world) {
		journal, data := w.createdIn("journal", in(farZone)), w.createdIn("data", in(farZone))
		testutil.NoError(w.t, w.Attach(w.ctx(), journal, lenderNode))
		testutil.NoError(w.t, w.Attach(w.ctx(), data, lenderNode))
		o := groupOf(journal, data)
		w.pollGroup(w.Client, o)
		if prefix := lender + "/us-east-1/"; !strings.HasPrefix(o.GetGroupSnapshotId(), prefix+"group-") || !strings.HasPrefix(o.members()[0], prefix+"snap-") {
			t.Errorf("got %v, want handles in %s", o.VolumeGroupSnapshot, prefix)
		}
		if err := o.remove(w.ctx(), w.newController(withGroups), o.members()...); err == nil {
			t.Error("a controller without the backend took the group for deleted")
		}
		testutil.NoError(w.t, o.remove(w.ctx(), w.newController(withGroups, file.option), o.members()...))
		w.expectSnapshotsInTheEnd(0)
	}, withGroups, file.option)
}

func TestGroupNeedsItsOwnPolicyAndNoMore(t *testing.T) {
	t.Parallel()
	names := []string{"policy.json", "group-snapshots-policy.json"}
	for i, name := range names {
		inWorld(t, sim.Config{Policy: shippedPolicies(t, names[:i+1]...)}, func(w *world) {
			o := groupOf(w.attached("journal"), w.attached("data"))
			if name == "policy.json" {
				w.expect(o.ask(w.ctx(), w.Client), codes.PermissionDenied, "allow ec2:CreateSnapshots")
				return
			}
			w.pollGroup(w.Client, o)
			testutil.NoError(w.t, o.remove(w.ctx(), w.Client, o.members()...))
		}, withGroups)
	}
}
