package integration

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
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
	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

const (
	homeRegion, farRegion = "us-west-2", "us-east-1"
	homeKey               = "arn:aws:kms:us-west-2:111122223333:key/11111111-1111-1111-1111-111111111111"
	farKey                = "arn:aws:kms:us-east-1:111122223333:key/22222222-2222-2222-2222-222222222222"
)

func toFarRegion() map[string]string { return map[string]string{"copySnapshotToRegion": farRegion} }

func inFarRegion(s *settings) { s.ebs.Region = farRegion }

// staleReads is as eventually consistent as the driver allows for.
func staleReads(config sim.Config) sim.Config {
	config.ReadLag, config.ShuffleReads = consistencyWindow-time.Second, true
	return config
}

func shippedPolicies(t *testing.T, names ...string) *sim.Policy {
	t.Helper()
	var statements []json.RawMessage
	for _, name := range names {
		var file struct{ Statement []json.RawMessage }
		testutil.NoError(t, json.Unmarshal([]byte(testutil.ReadFile(t, "../../deploy/iam/"+name)), &file))
		statements = append(statements, file.Statement...)
	}
	text, _ := json.Marshal(map[string]any{"Version": "2012-10-17", "Statement": statements})
	policy, err := sim.ParsePolicy(text)
	testutil.NoError(t, err)
	return policy
}

func (w *world) copies() []sim.Snapshot {
	return slices.DeleteFunc(w.cloud.Snapshots(), func(s sim.Snapshot) bool { return s.CopyOf == "" })
}

// soleCopy checks that EC2 has exactly one copy, and that it is complete.
func (w *world) soleCopy() sim.Snapshot {
	w.t.Helper()
	all := w.copies()
	if len(all) != 1 || all[0].State != "completed" {
		w.t.Fatalf("want one complete copy: %+v", all)
	}
	return all[0]
}

// firstError polls as the snapshotter does, until a call fails.
func (w *world) firstError(o *snapshotRequest) (err error) {
	w.t.Helper()
	for range 60 {
		if err = o.ask(w.ctx(), w.Client); err != nil || o.GetReadyToUse() {
			break
		}
		time.Sleep(time.Second)
	}
	return err
}

// newShareableRequest is for a new volume under a customer managed key.
func (w *world) newShareableRequest(backends string) *snapshotRequest {
	w.t.Helper()
	pvc := testbed.NewPVC("data", zoneA)
	pvc.Parameters = map[string]string{"kmsKeyId": homeKey}
	testutil.NoError(w.t, w.Create(w.ctx(), pvc))
	return &snapshotRequest{name: "nightly", source: pvc.ID, class: map[string]string{"copySnapshotToBackend": backends}}
}

func (w *world) setRegionDown(region string, down bool) {
	testutil.NoError(w.t, w.cloud.SetRegionDown(region, down))
}

func TestSnapshotIsReadyOnlyWithItsCopyAndTakesItAlong(t *testing.T) {
	t.Parallel()
	inWorld(t, staleReads(sim.Config{Policy: shippedPolicies(t, "policy.json", "snapshot-copies-policy.json")}), func(w *world) {
		o := w.newSnapshotRequest("nightly", map[string]string{" CopySnapshotToRegion": " US-East-1, us-west-2 ,", "tagSpecification_1": "team=db"})
		w.inject(sim.Fault{Action: "CopySnapshot", Kind: sim.Stall})
		testutil.NoError(t, w.firstError(o))
		if got, err := o.get(w.ctx(), w.Client); o.GetReadyToUse() || got.GetReadyToUse() || err != nil || len(w.copies()) != 1 {
			t.Fatalf("with the copies %+v, got %v and %v, %v", w.copies(), o.Snapshot, got, err)
		}
		w.cloud.ClearFaults()
		w.pollSnapshot(w.Client, o)
		made := w.soleCopy()
		if made.Region != farRegion || made.CopyOf != o.GetSnapshotId() || !slices.Contains(made.Tags, sim.Tag{Key: "team", Value: "db"}) {
			t.Errorf("the copy is %+v", made)
		}
		w.expectCalls("ModifySnapshotAttribute", 0)
		testutil.NoError(t, o.remove(w.ctx(), w.newController()))
		w.expectSnapshotsInTheEnd(0)
	})
}

func TestRetriesAndKillsMakeOneCopy(t *testing.T) {
	t.Parallel()
	for seed := range 6 {
		inWorld(t, staleReads(sim.Config{Seed: uint64(seed)}), func(w *world) {
			o := w.newSnapshotRequest("nightly", toFarRegion())
			if seed%2 > 0 {
				w.inject(sim.Fault{Action: "CopySnapshot", Kind: sim.LoseReply})
			}
			controller := w.Client
			for sent, began := 0, time.Now(); !o.GetReadyToUse() && time.Since(began) < 3*time.Minute; time.Sleep(100 * time.Millisecond) {
				_ = o.ask(w.within(time.Duration(1+seed)*time.Second), controller)
				if calls := w.calls("CopySnapshot"); calls > sent && seed%3 > 0 {
					sent, controller = calls, w.newController()
				}
			}
			w.soleCopy()
		})
	}
}

func TestDeleteFindsACopyThatReadsDoNotShowYet(t *testing.T) {
	t.Parallel()
	for _, restart := range []bool{false, true} {
		inWorld(t, sim.Config{ReadLag: consistencyWindow - time.Second}, func(w *world) {
			o := w.newSnapshotRequest("nightly", toFarRegion())
			for len(w.copies()) == 0 {
				testutil.NoError(t, o.ask(w.ctx(), w.Client))
			}
			if restart {
				w.Client = w.newController()
			}
			testutil.NoError(t, o.remove(w.ctx(), w.Client))
			w.expectSnapshotsInTheEnd(0)
		})
	}
}

func TestCopiesWaitTheirTurnAndStayIncremental(t *testing.T) {
	t.Parallel()
	timing := sim.Realistic()
	timing.SnapshotCopy = sim.Span{Median: 5 * time.Minute} // All three volumes' first copies overlap.
	inWorld(t, staleReads(sim.Config{CopyLimit: 2, Timing: timing}), func(w *world) {
		var all []*snapshotRequest
		for volume := range 3 {
			source := w.created("volume " + strconv.Itoa(volume)).ID
			for run := range 3 {
				o := &snapshotRequest{name: source + strconv.Itoa(run), source: source, class: toFarRegion()}
				testutil.NoError(t, o.ask(w.ctx(), w.Client))
				all = append(all, o)
				time.Sleep(20 * time.Second)
			}
		}
		for slices.ContainsFunc(all, func(o *snapshotRequest) bool { return !o.GetReadyToUse() }) {
			for _, o := range all {
				testutil.NoError(t, o.ask(w.ctx(), w.Client))
			}
			time.Sleep(20 * time.Second)
		}
		full := slices.DeleteFunc(w.copies(), func(s sim.Snapshot) bool { return s.Incremental })
		if len(w.copies()) != 9 || len(full) != 3 || w.calls("CopySnapshot") == 9 {
			t.Errorf("%d copies by %d requests, %d of them full; want 9, some refused, and one full for each volume", len(w.copies()), w.calls("CopySnapshot"), len(full))
		}
	})
}

func TestCopyIsNeverLessEncrypted(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		volumeKey, parameter, value, wantKey string
	}{
		"false with an encrypted source": {homeKey, "copySnapshotEncrypted", "false", ":us-east-1:"},
		"true":                           {"", "copySnapshotEncrypted", "Yes", ":us-east-1:"},
		"a key":                          {"", "copySnapshotDestinationKmsKeyId", farKey, farKey},
		"another key":                    {homeKey, "copySnapshotDestinationKmsKeyId", farKey, farKey},
	} {
		inWorld(t, sim.Config{}, func(w *world) {
			pvc := testbed.NewPVC("data", zoneA)
			pvc.Parameters = map[string]string{"kmsKeyId": c.volumeKey}
			testutil.NoError(t, w.Create(w.ctx(), pvc))
			w.pollSnapshot(w.Client, &snapshotRequest{name: "nightly", source: pvc.ID, class: map[string]string{"copySnapshotToRegion": farRegion, c.parameter: c.value}})
			if made := w.soleCopy(); !made.Encrypted || !strings.Contains(made.KMSKeyID, c.wantKey) {
				t.Errorf("%s: the copy is %+v", name, made)
			}
		})
	}
}

func TestFailedCopyIsReportedAndReplaced(t *testing.T) {
	t.Parallel()
	inWorld(t, staleReads(sim.Config{}), func(w *world) {
		o := w.newSnapshotRequest("nightly", toFarRegion())
		w.inject(sim.Fault{Action: "CopySnapshot", Kind: sim.Fail, Times: 1})
		w.expect(w.firstError(o), codes.Aborted, "its copy in us-east-1 is not", "failed")
		w.pollSnapshot(w.Client, o)
		w.soleCopy()
	})
}

func TestSnapshotWhoseCopyIsDeniedCanBeDeletedOrAccepted(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{Policy: shippedPolicies(t, "policy.json")}, func(w *world) {
		o := w.newSnapshotRequest("nightly", toFarRegion())
		w.expect(w.firstError(o), codes.Aborted, "allow ec2:CopySnapshot", "reason: PermissionDenied")
		// The snapshotter allows a deletion only after a call that has succeeded.
		if err := o.ask(w.ctx(), w.Client); err != nil || o.GetReadyToUse() {
			t.Fatalf("got %v, %v", o.Snapshot, err)
		}
		w.expect(o.ask(w.ctx(), w.Client), codes.Aborted)
		o.class = nil
		w.pollSnapshot(w.Client, o)
		testutil.NoError(t, o.remove(w.ctx(), w.Client))
		w.expectSnapshotsInTheEnd(0)
	})
}

func TestBadCopyParametersCreateNothing(t *testing.T) {
	t.Parallel()
	inWorld(t, threeAccounts(), func(w *world) {
		source := w.created("data").ID
		for want, class := range map[string]map[string]string{
			"not a region name":     {"copySnapshotToRegion": farZone},
			"where the class":       {"copySnapshotToRegion": homeRegion},
			"asks for none":         {"copySnapshotDestinationKmsKeyId": farKey},
			"a key of us-west-2":    {"copySnapshotToRegion": farRegion, "copySnapshotDestinationKmsKeyId": homeKey},
			"neither true":          {"copySnapshotToRegion": farRegion, "copySnapshotEncrypted": "ture"},
			"partner":               {"copySnapshotToBackend": "partnre"},
			"no backend there":      {"copySnapshotToBackend": "partner", "copySnapshotToRegion": farRegion},
			"no endpoint in us-eas": {"copySnapshotToRegion": "us-eas-1"},
		} {
			w.expect((&snapshotRequest{name: want, source: source, class: class}).ask(w.ctx(), w.Client), codes.InvalidArgument, want)
		}
		w.expectCalls("CreateSnapshot", 0)
	}, newBackendsFile(t, partnerBackend).option, func(s *settings) {
		s.ebs.HTTPClient = &http.Client{Transport: noSuchRegion{s.ebs.HTTPClient.Transport}}
	})
}

// noSuchRegion is DNS for the region us-eas-1.
type noSuchRegion struct{ http.RoundTripper }

func (t noSuchRegion) RoundTrip(r *http.Request) (*http.Response, error) {
	if strings.Contains(r.Header.Get("Authorization"), "/us-eas-1/") {
		return nil, &net.OpError{Op: "dial", Err: &net.DNSError{Err: "no such host", IsNotFound: true}}
	}
	return t.RoundTripper.RoundTrip(r)
}

func TestDestinationThatIsDownDelaysOnlyTheCopyAndTheDeletion(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		o := w.newSnapshotRequest("nightly", toFarRegion())
		w.setRegionDown(farRegion, true)
		w.expect(w.firstError(o), codes.Unavailable, "is complete, but its copy")
		w.expect(o.remove(w.ctx(), w.Client), codes.Unavailable, "remove the snapshot's tag ebs.csi.aws.com/copy-to")
		_, err := w.ec2().DeleteTags(w.ctx(), &ec2.DeleteTagsInput{Resources: []string{w.soleSnapshot().ID}, Tags: []types.Tag{{Key: new("ebs.csi.aws.com/copy-to")}}})
		testutil.NoError(t, err)
		testutil.NoError(t, o.remove(w.ctx(), w.Client))
		w.expectSnapshotsInTheEnd(0)
	})
}

func TestRegionThatHasOnlyCopiesIsInNoList(t *testing.T) {
	t.Parallel()
	var started *settings
	inWorld(t, sim.Config{}, func(w *world) {
		w.pollSnapshot(w.Client, w.newSnapshotRequest("nightly", toFarRegion()))
		collectorOf(started).Report(w.ctx(), inventory.Request{Recovery: &inventory.RecoveryRequest{Prune: &inventory.Prune{}}})
		w.setRegionDown(farRegion, true)
		if snapshots, err := w.ListSnapshots(w.ctx(), &csi.ListSnapshotsRequest{}); err != nil || len(snapshots.GetEntries()) != 1 || len(w.listed()) != 1 {
			t.Errorf("listed %v, %v", snapshots, err)
		}
		w.setRegionDown(farRegion, false)
		testutil.NoError(t, w.Create(w.ctx(), testbed.NewPVC("far", farZone)))
		w.pollSnapshot(w.Client, &snapshotRequest{name: "next", source: w.created("other").ID, class: toFarRegion()})
		if listed := w.listed(); len(listed) != 3 {
			t.Errorf("once the region has a volume, listed %v", listed)
		}
	}, func(s *settings) { started = s })
}

func TestDestinationThatHangsHoldsUpOneCallAndNotEach(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		o := w.newSnapshotRequest("nightly", toFarRegion())
		w.inject(sim.Fault{Action: "*", Region: farRegion, Kind: sim.Delay, Delay: sim.Duration(10 * time.Minute)})
		if w.firstError(o) == nil {
			t.Fatal("no error")
		}
		testutil.NoError(t, o.ask(w.ctx(), w.Client))
		w.expect(o.ask(w.ctx(), w.Client), codes.Unavailable, "has just failed")
		w.expect(o.remove(w.ctx(), w.Client), codes.Unavailable, "has just failed", "remove the snapshot's tag")
		w.cloud.ClearFaults()
		time.Sleep(10 * time.Minute)
		w.pollSnapshot(w.Client, o)
		w.soleCopy()
	})
}

// An outage of a region takes its STS along.
func TestSnapshotIsTakenWhileTheDestinationsSTSIsDown(t *testing.T) {
	t.Parallel()
	const withKeys = `
lender:
  region: us-east-1
  account: "444455556666"
  credentials: {accessKeyId: lender-key, secretAccessKey: dummy}
`
	for action, backends := range map[string]string{"AssumeRole": lenderBackend, "GetCallerIdentity": withKeys} {
		inWorld(t, threeAccounts(), func(w *world) {
			o := w.newShareableRequest("lender")
			w.refuse(action, "InternalFailure")
			controller := w.newController(newBackendsFile(t, backends).option)
			testutil.NoError(t, o.ask(w.ctx(), controller))
			w.cloud.ClearFaults()
			w.pollSnapshot(controller, o)
			w.soleCopy()
		})
	}
}

func TestCopyInAnotherAccountLeavesNoShare(t *testing.T) {
	t.Parallel()
	config := staleReads(threeAccounts())
	config.CopyNeedsSource, config.Policy = true, shippedPolicies(t, "policy.json", "snapshot-copies-policy.json")
	inWorld(t, config, func(w *world) {
		o := w.newShareableRequest("Partner, lender")
		w.pollSnapshot(w.Client, o)
		var accounts []string
		for _, s := range w.cloud.Snapshots() {
			if accounts = append(accounts, s.Account); len(s.SharedWith) > 0 || !s.Encrypted || s.State != "completed" {
				t.Errorf("left as %+v", s)
			}
		}
		if len(accounts) != 3 || !slices.Contains(accounts, partner) || !slices.Contains(accounts, lender) {
			t.Fatalf("snapshots in the accounts %q", accounts)
		}
		time.Sleep(consistencyWindow)
		restored := restoreOf(o.GetSnapshotId(), "restored")
		if err := w.createIn(restored, in(zoneA, accountKey, partner)); err != nil || !strings.HasPrefix(restored.ID, partner) {
			t.Errorf("restored as %q: %v", restored.ID, err)
		}
		testutil.NoError(t, o.remove(w.ctx(), w.Client))
		w.expectSnapshotsInTheEnd(0)
	}, newBackendsFile(t, partnerBackend+lenderBackend).option)
}

func TestSnapshotUnderTheAWSManagedKeySaysWhyItCannotBeShared(t *testing.T) {
	t.Parallel()
	config := threeAccounts()
	config.EncryptByDefault = true
	inWorld(t, config, func(w *world) {
		w.expect(w.firstError(w.newSnapshotRequest("nightly", map[string]string{"copySnapshotToBackend": "partner"})), codes.Aborted, "customer managed key", "reason: KMSKeyUnusable")
	}, newBackendsFile(t, partnerBackend).option)
}

func TestLockedCopyOutlivesItsSourceUntilItIsPruned(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{Policy: shippedPolicies(t, "policy.json", "snapshot-copies-policy.json")}, func(w *world) {
		o := w.newSnapshotRequest("nightly", map[string]string{"copySnapshotToRegion": farRegion, "lockMode": "compliance", "lockDuration": "1"})
		w.pollSnapshot(w.Client, o)
		w.expect(o.remove(w.ctx(), w.Client), codes.FailedPrecondition, "lock")
		time.Sleep(24*time.Hour + 5*time.Minute)
		testutil.NoError(t, o.remove(w.ctx(), w.Client))
		w.expect(w.Create(w.ctx(), restoreOf(o.GetSnapshotId(), "restored", farZone)), codes.NotFound)
		prune := inventory.RecoveryRequest{Prune: &inventory.Prune{}, Regions: []string{farRegion}}
		if got := w.recoverable(prune); len(got) != 1 || !got[0].Locked || w.soleSnapshot().CopyOf == "" {
			t.Fatalf("pruned %+v", got)
		}
		time.Sleep(time.Hour)
		w.recoverable(prune)
		w.expectSnapshotsInTheEnd(0)
	})
}

func TestPruneFollowsOtherSnapshotsToTheirDestination(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		old := w.newSnapshotRequest("old", map[string]string{"copySnapshotToRegion": farRegion, "lockMode": "compliance", "lockDuration": "1"})
		w.pollSnapshot(w.Client, old)
		time.Sleep(24*time.Hour + 5*time.Minute)
		testutil.NoError(t, old.remove(w.ctx(), w.Client))
		w.pollSnapshot(w.Client, &snapshotRequest{name: "new", source: old.source, class: toFarRegion()})
		time.Sleep(time.Hour)
		if got := w.recoverable(inventory.RecoveryRequest{Prune: &inventory.Prune{}}); len(got) != 1 || got[0].Original != old.GetSnapshotId() {
			t.Errorf("pruned %+v", got)
		}
		w.expectSnapshotsInTheEnd(2)
	})
}

func TestFirstChoiceThatIsDownStopsOnlyTheRestoreOfACopiedSnapshot(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		copied := w.newSnapshotRequest("copied", toFarRegion())
		plain := &snapshotRequest{name: "plain", source: copied.source}
		w.pollSnapshot(w.Client, copied)
		w.pollSnapshot(w.Client, plain)
		w.inject(sim.Fault{Action: "*", Region: farRegion, Kind: sim.Delay, Delay: sim.Duration(10 * time.Minute)})
		testutil.NoError(t, w.Create(w.ctx(), restoreOf(plain.GetSnapshotId(), "of plain", farZone, zoneA)))
		if err := w.Create(w.ctx(), restoreOf(copied.GetSnapshotId(), "of copied", farZone, zoneA)); err == nil {
			t.Error("restored, although the first choice may have the volume")
		}
		w.expectVolumes(2)
	})
}

func TestRestoreUsesTheCopyWhileTheSourceIsDown(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		o := w.newSnapshotRequest("nightly", toFarRegion())
		w.pollSnapshot(w.Client, o)
		w.expect(w.Create(w.ctx(), restoreOf(o.GetSnapshotId(), "restored", "eu-west-1a")), codes.ResourceExhausted, "has no copy")
		w.setRegionDown(homeRegion, true)
		for name, c := range map[string]struct {
			controller testbed.Client
			handle     string
			zones      []string
		}{
			"the same cluster":         {w.Client, o.GetSnapshotId(), []string{farZone, zoneA}},
			"not the first choice":     {w.Client, o.GetSnapshotId(), []string{"eu-west-1a", farZone}},
			"a new cluster":            {w.newController(inFarRegion), o.GetSnapshotId(), []string{farZone}},
			"a handle with its region": {w.newController(inFarRegion), homeRegion + "/" + o.GetSnapshotId(), []string{farZone}},
			"the copy's handle":        {w.newController(inFarRegion), w.soleCopy().ID, []string{farZone}},
		} {
			pvc := restoreOf(c.handle, name, c.zones...)
			for range 2 {
				if err := c.controller.Create(w.ctx(), pvc); err != nil || w.actual(pvc).SnapshotID != w.soleCopy().ID {
					t.Fatalf("%s: %v", name, err)
				}
			}
			if c.controller == w.Client {
				continue
			}
			listed, err := c.controller.ListSnapshots(w.ctx(), &csi.ListSnapshotsRequest{SnapshotId: c.handle})
			if entries := listed.GetEntries(); len(entries) != 1 || entries[0].GetSnapshot().GetSnapshotId() != c.handle || !entries[0].GetSnapshot().GetReadyToUse() {
				t.Errorf("%s: the import gets %v, %v", name, listed, err)
			}
		}
		w.expectVolumes(6)
	})
}

func TestRestoreIsIdempotentAsItsCopyComesAndGoes(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		o := w.newSnapshotRequest("nightly", toFarRegion())
		testutil.NoError(t, o.ask(w.ctx(), w.Client))
		time.Sleep(time.Minute)
		early, late := restoreOf(o.GetSnapshotId(), "early", farZone, zoneA), restoreOf(o.GetSnapshotId(), "late", farZone, zoneA)
		testutil.NoError(t, w.Create(w.ctx(), early))
		w.pollSnapshot(w.Client, o)
		for _, step := range []func(context.Context, testbed.Client) error{o.ask, o.remove} {
			testutil.NoError(t, step(w.ctx(), w.Client))
			testutil.NoError(t, w.newController().Create(w.ctx(), early))
			testutil.NoError(t, w.newController().Create(w.ctx(), late))
		}
		if w.expectVolumes(3); w.actual(early).Zone != zoneA || w.actual(late).Zone != farZone {
			t.Errorf("restored as %s and %s", early.ID, late.ID)
		}
	})
}

// copyWithTags is another program's copy, in the same region.
func (w *world) copyWithTags(s sim.Snapshot) {
	w.t.Helper()
	tags := types.TagSpecification{ResourceType: types.ResourceTypeSnapshot}
	for _, tag := range s.Tags {
		tags.Tags = append(tags.Tags, types.Tag{Key: &tag.Key, Value: &tag.Value})
	}
	in := &ec2.CopySnapshotInput{SourceRegion: &s.Region, SourceSnapshotId: &s.ID, TagSpecifications: []types.TagSpecification{tags}}
	_, err := w.ec2().CopySnapshot(w.ctx(), in, func(o *ec2.Options) { o.Region = s.Region })
	testutil.NoError(w.t, err)
}

func TestAnotherProgramsCopyOfACopyIsNotDeleted(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		o := w.newSnapshotRequest("nightly", toFarRegion())
		w.pollSnapshot(w.Client, o)
		w.copyWithTags(w.soleCopy())
		time.Sleep(time.Minute)
		testutil.NoError(t, o.remove(w.ctx(), w.Client))
		w.expectSnapshotsInTheEnd(1)
	})
}

func TestAnotherProgramsCopyIsNoDuplicate(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		o := w.newSnapshotRequest("nightly", nil)
		w.pollSnapshot(w.Client, o)
		w.copyWithTags(w.soleSnapshot())
		testutil.NoError(t, o.ask(w.ctx(), w.newController()))
		testutil.NoError(t, o.remove(w.ctx(), w.Client))
		w.expectSnapshotsInTheEnd(1)
	})
}
