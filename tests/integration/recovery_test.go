package integration

import (
	"context"
	"errors"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/inventory/collect"
	"github.com/zonal-csi/zonal/internal/recovery"
	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
	"github.com/zonal-csi/zonal/pkg/cloud/backend"
)

// recoverable asks a new controller, as the plugin does.
func (w *world) recoverable(request inventory.RecoveryRequest, options ...option) []inventory.RecoverySnapshot {
	var started *settings
	w.newController(append(options, func(s *settings) { started = s })...)
	return collectorOf(started).Report(w.t.Context(), inventory.Request{Recovery: &request}).Recovery.Snapshots
}

func collectorOf(started *settings) collect.Collector {
	controller := started.driver.Controller
	return collect.Collector{Registry: controller.Backends.(*backend.Registry), ClusterID: controller.ClusterID}
}

func withPVC(find func(recovery.PVQuery) (*recovery.PVC, error)) option {
	return func(s *settings) {
		s.driver.Controller.FindPVC = func(_ context.Context, query recovery.PVQuery) (*recovery.PVC, error) { return find(query) }
	}
}

func inProduction(s *settings) { s.driver.Controller.ClusterID = "production" }

// protected returns a new volume that gets a final snapshot.
func (w *world) protected(retention string) *testbed.PVC {
	w.t.Helper()
	pvc := testbed.NewPVC("data", zoneA)
	pvc.Parameters = map[string]string{"finalSnapshotRetention": retention, "csi.storage.k8s.io/pvc/name": "data", "csi.storage.k8s.io/pvc/namespace": "db"}
	testutil.NoError(w.t, w.Create(w.ctx(), pvc))
	return pvc
}

func (w *world) deleteInTheEnd(pvc *testbed.PVC) {
	w.t.Helper()
	w.retry(time.Minute, func(ctx context.Context) error { return w.Delete(ctx, pvc) })
	w.expectVolumes(0)
}

func TestNewClusterFindsAGroupsPVCsFromTheCopiesAlone(t *testing.T) {
	t.Parallel()
	describe := func(name string) *recovery.PVC {
		return &recovery.PVC{
			Namespace: "db", Name: name, StorageClass: strings.Repeat("c", 253), Size: "1Gi", VolumeMode: "Filesystem", AccessModes: []string{"ReadWriteOnce"}, Filesystem: "xfs",
		}
	}
	inWorld(t, staleReads(sim.Config{}), func(w *world) {
		volumes := map[string]*testbed.PVC{"journal": w.attached("journal"), "data": w.attached("data")}
		o := groupOf(volumes["journal"], volumes["data"])
		o.class = toFarRegion()
		for began := time.Now(); !o.GetReadyToUse() && time.Since(began) < 2*time.Minute; time.Sleep(time.Second) {
			testutil.NoError(t, o.ask(w.ctx(), w.Client))
		}
		time.Sleep(consistencyWindow)
		if both := w.recoverable(inventory.RecoveryRequest{}); len(both) != 4 || len(w.recoverable(inventory.RecoveryRequest{Namespace: "web"})) > 0 {
			t.Errorf("want the snapshots and their copies, of one namespace: %+v", both)
		}
		w.setRegionDown(homeRegion, true)
		found := w.recoverable(inventory.RecoveryRequest{Namespace: "db", Regions: []string{homeRegion}}, inFarRegion)
		for _, s := range found {
			want := describe(s.PVC.Name)
			if !reflect.DeepEqual(s.PVC, want) || s.Volume != volumes[s.PVC.Name].ID || !s.IsCopy || !s.Ready || s.Cluster != "production" ||
				s.Group != o.GetGroupSnapshotId() || s.GroupSize != 2 || s.Time.Sub(o.GetCreationTime().AsTime()).Abs() > time.Second || !s.Expires.IsZero() {
				t.Errorf("got %+v of %+v", s, s.PVC)
			}
		}
		if len(found) != 2 {
			t.Fatalf("found %+v", found)
		}
		if one := w.recoverable(inventory.RecoveryRequest{Handle: found[1].Handle}, inFarRegion); len(one) != 1 || one[0].Original != found[1].Original {
			t.Errorf("the handle of %+v gave %+v", found[1], one)
		}
		w.setRegionDown(homeRegion, false)
		testutil.NoError(t, o.remove(w.ctx(), w.Client, o.members()...))
		w.expectSnapshotsInTheEnd(0)
	}, withGroups, inProduction, withPVC(func(query recovery.PVQuery) (*recovery.PVC, error) { return describe(query.LikelyName), nil }))
}

func TestRecordNeverStandsInASnapshotsWay(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		source, class := w.protected("0").ID, map[string]string{}
		for i := range 48 {
			class["tagSpecification_"+strconv.Itoa(i)] = "key" + strconv.Itoa(i) + "=value"
		}
		w.pollSnapshot(w.Client, &snapshotRequest{name: "fifty tags", source: source, class: class})
		w.pollSnapshot(w.Client, &snapshotRequest{name: "no Kubernetes", source: source})
		found := w.recoverable(inventory.RecoveryRequest{Namespace: "db"})
		if len(w.recoverable(inventory.RecoveryRequest{})) != 2 || len(found) != 1 || found[0].PVC.Name != "data" {
			t.Errorf("found %+v", found)
		}
	}, withPVC(func(recovery.PVQuery) (*recovery.PVC, error) { return nil, errors.New("the API server is down") }))
}

func TestVolumeIsKeptUntilItsFinalSnapshotIsComplete(t *testing.T) {
	t.Parallel()
	inWorld(t, staleReads(sim.Config{Policy: shippedPolicies(t, "policy.json"), ClockSkew: -time.Hour}), func(w *world) {
		pvc := w.protected(" 1 Day ")
		w.inject(sim.Fault{Action: "CreateSnapshot", Kind: sim.Stall})
		for range 3 {
			w.expect(w.newController(inProduction).Delete(w.ctx(), pvc), codes.DeadlineExceeded, "kept until its final snapshot is complete")
		}
		w.expectCalls("DeleteVolume", 0)
		time.Sleep(30 * time.Hour)
		w.cloud.ClearFaults()
		w.deleteInTheEnd(pvc)
		w.deleteInTheEnd(pvc)
		time.Sleep(23 * time.Hour)
		prune := inventory.RecoveryRequest{Prune: &inventory.Prune{}}
		w.recoverable(prune, inProduction)
		found := w.recoverable(inventory.RecoveryRequest{Namespace: "db"})
		if len(found) != 1 || !found[0].Final || !found[0].Ready || w.until(found[0].Expires).Round(time.Hour) != time.Hour {
			t.Fatalf("want one that has an hour left: %+v", found)
		}
		time.Sleep(2 * time.Hour)
		w.recoverable(prune) // That is another cluster.
		if dry := w.recoverable(inventory.RecoveryRequest{Prune: &inventory.Prune{Cluster: "production", DryRun: true}}); len(dry) != 1 {
			t.Errorf("would prune %+v", dry)
		}
		w.soleSnapshot()
		w.recoverable(prune, inProduction)
		w.expectSnapshotsInTheEnd(0)
	}, inProduction)
}

func TestClusterPrunesItsSnapshotsWhateverElseTheirTagsName(t *testing.T) {
	t.Parallel()
	legacy := types.Tag{Key: new("KubernetesCluster"), Value: new("kops")}
	second := types.Tag{Key: new("kubernetes.io/cluster/renamed"), Value: new("owned")}
	for name, test := range map[string]struct {
		takenBy      string
		added        types.Tag
		other, owner string
		shownAs      string
	}{
		"no id, and KubernetesCluster":   {"", legacy, "production", "", "kops"},
		"the id in KubernetesCluster":    {"", legacy, "production", "kops", "kops"},
		"an id, and KubernetesCluster":   {"production", legacy, "kops", "production", "production"},
		"a second id":                    {"production", second, "", "renamed", "renamed"},
		"the first id, next to a second": {"production", second, "staging", "production", "production"},
	} {
		t.Run(name, func(t *testing.T) {
			withID := func(id string) option { return func(s *settings) { s.driver.Controller.ClusterID = id } }
			inWorld(t, sim.Config{}, func(w *world) {
				w.deleteInTheEnd(w.protected("1h"))
				_, err := w.ec2().CreateTags(w.ctx(), &ec2.CreateTagsInput{Resources: []string{w.soleSnapshot().ID}, Tags: []types.Tag{test.added}})
				testutil.NoError(w.t, err)
				time.Sleep(2 * time.Hour)
				prune := inventory.RecoveryRequest{Prune: &inventory.Prune{}}
				w.recoverable(prune, withID(test.other))
				if pruned := w.recoverable(prune, withID(test.owner)); len(pruned) != 1 || pruned[0].Cluster != test.shownAs {
					w.t.Fatalf("pruned %+v", pruned)
				}
				w.expectSnapshotsInTheEnd(0)
			}, withID(test.takenBy))
		})
	}
}

func TestFailedFinalSnapshotIsTakenAgain(t *testing.T) {
	t.Parallel()
	inWorld(t, staleReads(sim.Config{}), func(w *world) {
		pvc := w.protected("7d")
		w.inject(sim.Fault{Action: "CreateSnapshot", Kind: sim.Break, Times: 1})
		w.expect(w.Delete(w.ctx(), pvc), codes.Unavailable, "failed")
		w.expectVolumes(1)
		if w.deleteInTheEnd(pvc); w.soleSnapshot().State != "completed" {
			t.Errorf("left %+v", w.soleSnapshot())
		}
	})
}

func TestFinalSnapshotOfAnAbandonedDeletionDoesNotCount(t *testing.T) {
	t.Parallel()
	for name, reuse := range map[string]func(*world, *testbed.PVC){
		"attached again": func(w *world, pvc *testbed.PVC) {
			testutil.NoError(t, w.Attach(w.ctx(), pvc, nodeA))
			w.expect(w.Delete(w.ctx(), pvc), codes.FailedPrecondition, "still attached")
			testutil.NoError(t, w.Detach(w.ctx(), pvc, nodeA))
		},
		"another PVC": func(w *world, _ *testbed.PVC) {
			w.Client = w.newController(withPVC(func(recovery.PVQuery) (*recovery.PVC, error) {
				return &recovery.PVC{Namespace: "db", Name: "data", UID: "2"}, nil
			}))
		},
		"hours later": func(w *world, _ *testbed.PVC) {
			time.Sleep(3 * time.Hour)
			w.Client = w.newController()
		},
	} {
		inWorld(t, sim.Config{}, func(w *world) {
			pvc := w.protected("7d")
			w.refuse("DeleteVolume", "OperationNotPermitted")
			w.expect(w.Delete(w.ctx(), pvc), codes.FailedPrecondition)
			w.cloud.ClearFaults()
			reuse(w, pvc)
			if w.deleteInTheEnd(pvc); len(w.cloud.Snapshots()) != 2 {
				t.Errorf("%s: left %+v", name, w.cloud.Snapshots())
			}
		})
	}
}

// A second PV rescues the volume, while the first one's deletion is still being retried.
func TestFinalSnapshotFromBeforeARescueDoesNotCount(t *testing.T) {
	t.Parallel()
	for _, byAnotherReplica := range []bool{false, true} {
		inWorld(t, sim.Config{}, func(w *world) {
			pvc, attacher := w.protected("7d"), w.Client
			w.inject(sim.Fault{Action: "CreateSnapshot", Kind: sim.Stall})
			w.expect(w.Delete(w.ctx(), pvc), codes.DeadlineExceeded)
			if byAnotherReplica {
				attacher = w.newController()
			}
			testutil.NoError(t, attacher.Attach(w.ctx(), pvc, nodeA))
			if time.Sleep(consistencyWindow); byAnotherReplica {
				w.expect(w.Delete(w.ctx(), pvc), codes.FailedPrecondition, "still attached")
			}
			testutil.NoError(t, attacher.Detach(w.ctx(), pvc, nodeA))
			time.Sleep(consistencyWindow)
			w.cloud.ClearFaults()
			if w.deleteInTheEnd(pvc); len(w.cloud.Snapshots()) != 2 {
				t.Errorf("by another replica: %t: left %+v", byAnotherReplica, w.cloud.Snapshots())
			}
		}, withPVC(func(recovery.PVQuery) (*recovery.PVC, error) {
			return &recovery.PVC{Namespace: "db", Name: "data", UID: "1"}, nil
		}))
	}
}

func TestVolumeThatIsTooNewToShowGetsItsFinalSnapshot(t *testing.T) {
	t.Parallel()
	for _, deleteTags := range []string{"", "UnauthorizedOperation", "RequestLimitExceeded"} {
		for seed := range uint64(8) {
			inWorld(t, staleReads(sim.Config{Seed: seed}), func(w *world) {
				standby := w.newController()
				testutil.NoError(t, standby.Delete(w.ctx(), &testbed.PVC{ID: "vol-0123456789abcdef0"})) // It has connected long before.
				time.Sleep(time.Minute)
				if deleteTags != "" {
					w.refuse("DeleteTags", deleteTags)
				}
				pvc := w.protected("7d")
				w.Client = standby
				w.deleteInTheEnd(pvc)
				w.soleSnapshot()
			})
		}
	}
}

func TestVolumeThatOneDeleteMissedGetsItsFinalSnapshotFromTheNext(t *testing.T) {
	t.Parallel()
	for _, pause := range []time.Duration{0, time.Minute, 10 * time.Minute} {
		inWorld(t, sim.Config{ReadLag: consistencyWindow - time.Second}, func(w *world) {
			pvc := testbed.NewPVC("data", zoneA)
			pvc.Parameters = map[string]string{"finalSnapshotRetention": "7d"}
			w.expect(w.Create(w.within(time.Second), pvc), codes.DeadlineExceeded)
			pvc.ID, w.Client = w.cloud.Volumes()[0].ID, w.newController()
			w.inject(sim.Fault{Action: "DeleteTags", Kind: sim.Refuse, Code: "InvalidVolume.NotFound", Times: 1})
			testutil.NoError(t, w.Delete(w.ctx(), pvc))
			w.expectVolumes(1)
			time.Sleep(pause)
			w.deleteInTheEnd(pvc)
			w.soleSnapshot()
		})
	}
}

func TestRestartMakesNoSecondFinalSnapshot(t *testing.T) {
	t.Parallel()
	inWorld(t, staleReads(sim.Config{}), func(w *world) {
		pvc := w.protected("7d")
		testutil.NoError(t, w.Attach(w.ctx(), pvc, nodeA))
		testutil.NoError(t, w.Detach(w.ctx(), pvc, nodeA))
		time.Sleep(consistencyWindow)
		w.inject(sim.Fault{Action: "CreateSnapshot", Kind: sim.Stall})
		for range 2 {
			w.expect(w.Delete(w.ctx(), pvc), codes.DeadlineExceeded)
		}
		w.cloud.ClearFaults()
		w.Client = w.newController()
		w.deleteInTheEnd(pvc)
		w.soleSnapshot()
	})
}

func TestDuplicateFinalSnapshotsDoNotBlockTheDeletion(t *testing.T) {
	t.Parallel()
	inWorld(t, gaplessSnapshots(0), func(w *world) {
		pvc := w.protected("7d")
		w.inject(sim.Fault{Action: "CreateSnapshot", Kind: sim.Stall})
		w.expect(w.Delete(w.ctx(), pvc), codes.DeadlineExceeded)
		w.callEC2(url.Values{ // As a second controller does that is asked at the same time.
			"Action": {"CreateSnapshot"}, "VolumeId": {pvc.ID}, "TagSpecification.1.ResourceType": {"snapshot"},
			"TagSpecification.1.Tag.1.Key": {"CSIVolumeSnapshotName"}, "TagSpecification.1.Tag.1.Value": {w.soleSnapshot().Tag("CSIVolumeSnapshotName")},
			"TagSpecification.1.Tag.2.Key": {"ebs.csi.aws.com/cluster"}, "TagSpecification.1.Tag.2.Value": {"true"},
		})
		w.expect(w.Delete(w.ctx(), pvc), codes.DeadlineExceeded, "kept until its final snapshot is complete")
		w.expectCalls("DeleteVolume", 0)
		w.cloud.ClearFaults()
		w.Client = w.newController()
		w.deleteInTheEnd(pvc)
		w.expectSnapshotsInTheEnd(2)
	})
}

func TestSnapshotDoesNotWaitLongForItsRecord(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		o := w.newSnapshotRequest("nightly", nil)
		w.inject(sim.Fault{Action: "DescribeVolumes", Kind: sim.Delay, Delay: sim.Duration(5 * time.Minute)})
		testutil.NoError(t, o.ask(w.within(20*time.Second), w.Client))
	})
}

func TestFinalSnapshotHasTheTimeOfItsData(t *testing.T) {
	t.Parallel()
	released := time.Date(1999, 12, 1, 0, 0, 0, 0, time.UTC)
	inWorld(t, sim.Config{}, func(w *world) {
		w.deleteInTheEnd(w.protected("7d"))
		if found := w.recoverable(inventory.RecoveryRequest{}); len(found) != 1 || !found[0].Time.Equal(released) {
			t.Errorf("found %+v", found)
		}
	}, withPVC(func(recovery.PVQuery) (*recovery.PVC, error) {
		return &recovery.PVC{Namespace: "db", Name: "data", Released: released}, nil
	}))
}

func TestFinalSnapshotRetentionIsNeverGuessed(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		for _, value := range []string{"7", "3m", "-1d", "true", "1y"} {
			pvc := testbed.NewPVC("bad", zoneA)
			pvc.Parameters = map[string]string{"finalSnapshotRetention": value}
			w.expect(w.Create(w.ctx(), pvc), codes.InvalidArgument, "finalSnapshotRetention")
		}
		pvc := w.created("data")
		modify := func(value string) {
			_, err := w.ControllerModifyVolume(w.ctx(), &csi.ControllerModifyVolumeRequest{VolumeId: pvc.ID, MutableParameters: map[string]string{"finalSnapshotRetention": value}})
			testutil.NoError(t, err)
		}
		if modify("2w"); !slices.Contains(w.actual(pvc).Tags, sim.Tag{Key: "ebs.csi.aws.com/final-snapshot-retention", Value: "14d"}) {
			t.Errorf("the tags are %v", w.actual(pvc).Tags)
		}
		_, err := w.ec2().CreateTags(w.ctx(), &ec2.CreateTagsInput{Resources: []string{pvc.ID}, Tags: []types.Tag{{Key: new(recovery.FinalSnapshotTag), Value: new("a while")}}})
		testutil.NoError(t, err)
		w.expect(w.Delete(w.ctx(), pvc), codes.FailedPrecondition, "correct or remove its tag")
		modify("0")
		w.deleteInTheEnd(pvc)
		w.expectCalls("CreateSnapshot", 0)
	})
}
