package main

import (
	"maps"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
)

// asProgram makes the test binary the program, so that the SDK is not linked once more.
const asProgram = "ZONAL_CONTRACT_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	_ = sandbox.Enter() // The tests that need the namespaces say so.
	os.Exit(m.Run())
}

// usual is a simulator that takes time over its work, and whose reads are eventually consistent. Round trips take none, as the proxy holds a mutex.
func usual() sim.Config {
	timing := sim.Realistic()
	timing.Read, timing.Mutation = 0, 0
	return sim.Config{Timing: timing, ReadLag: 2 * time.Second}
}

// simulate opens a session that reaches f and nothing else. It needs a synctest bubble.
func simulate(t *testing.T, f *proxy) *session {
	t.Helper()
	const endpoint = "http://simulator.invalid"
	client := sim.InProcess(f)
	s := newSession(aws.Config{
		Region: region, BaseEndpoint: new(endpoint), HTTPClient: client, Credentials: credentials.NewStaticCredentialsProvider("dummy", "dummy", ""),
	}, settings{role: testRole, kmsKey: managedKey, copyRegion: copyRegion, copyRole: copyRole, readLagBound: 10 * time.Second})
	s.imds = imds.New(imds.Options{Endpoint: endpoint, HTTPClient: client, ClientEnableState: imds.ClientEnabled, EnableFallback: aws.FalseTernary})
	testutil.NoError(t, s.locate(t.Context()))
	return s
}

func named(t *testing.T, name string) check {
	t.Helper()
	i := slices.IndexFunc(allChecks(), func(c check) bool { return c.name == name })
	if i < 0 {
		t.Fatalf("no check is named %s", name)
	}
	return allChecks()[i]
}

func allHold(t *testing.T, s *session, unchecked ...string) []result {
	t.Helper()
	return s.runChecks(t.Context(), allChecks(), func(r result) {
		if r.verdict != held && (r.verdict != notChecked || !slices.Contains(unchecked, r.name)) {
			t.Errorf("%s: %s: %s (%v)", r.name, r.verdict, r.reason, r.cause)
		}
	})
}

func TestEveryAssumptionHoldsOnTheSimulator(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newProxy(t, usual())
		s := simulate(t, f)
		other := &probe{session: simulate(t, f), ctx: t.Context()}
		volume := other.volume()
		snapshot := other.snapshot(volume)
		f.requests, f.created = nil, map[string]bool{}

		started := time.Now()
		results := allHold(t, s)
		testutil.NoError(t, s.cleanUp(t.Context(), func(error) {}))
		t.Logf("%s, in %v of simulated time", tally(results), time.Since(started).Round(time.Second))

		if f.left() != 2 {
			t.Errorf("%d resources are left, want the other run's two", f.left())
		}
		copies := map[string]bool{}
		for _, form := range f.requests {
			if form.Get("Action") == "CopyVolumes" {
				copies[form.Get("ClientToken")] = true
			}
			staysWithinThePlan(t, form, s.id, host, volume, snapshot)
		}
		ids := strings.Join(slices.Collect(maps.Keys(f.created)), " ")
		volumes, snapshots := strings.Count(ids, "vol-"), strings.Count(ids, "snap-")
		t.Logf("made %d volumes and %d snapshots", volumes, snapshots)
		if volumes > maxVolumes || snapshots > maxSnapshots || len(f.launched) > maxInstances || len(copies) > maxCopies {
			t.Errorf("the run made more than its plan says, with %d instances and %d copies", len(f.launched), len(copies))
		}
		if calls := f.Calls(); calls["ListSnapshotBlocks"].Total+calls["ListChangedBlocks"].Total > maxBlockLists {
			t.Errorf("the run listed blocks more often than the bound on its cost allows: %v", calls)
		}
		for _, l := range s.lags {
			if lag := usual().ReadLag; l.stale > lag || l.stale < lag-s.pollInterval() {
				t.Errorf("reads lag by %v, and %v was measured after %s", lag, l.stale, l.action)
			}
		}
		everyMatchIsCovered(t, results)
	})
}

func staysWithinThePlan(t *testing.T, form url.Values, run string, others ...string) {
	t.Helper()
	action := form.Get("Action")
	creates := slices.Contains([]string{"CreateVolume", "CopyVolumes", "CreateSnapshot", "CreateSnapshots", "CopySnapshot", "RunInstances", "RegisterImage"}, action)
	size, _ := strconv.Atoi(form.Get("Size"))
	iops, _ := strconv.Atoi(form.Get("Iops"))
	switch {
	case creates && (form.Get("TagSpecification.1.Tag.1.Key") != runTag || form.Get("TagSpecification.1.Tag.1.Value") != run):
		t.Errorf("a request lacks the run's tag: %v", form)
	case size > largestGiB, form.Get("DryRun") == "" && iops > provisionedIOPS && (form.Get("VolumeType") != "gp3" || iops > 3000), form.Get("LockMode") == "compliance":
		t.Errorf("a request goes beyond the plan: %v", form)
	case slices.ContainsFunc(others, func(id string) bool { return strings.Contains(form.Encode(), id) }):
		t.Errorf("a request names what the run did not make: %v", form)
	}
}

func TestEveryAssumptionHoldsInTheSimulatorsWorstCase(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newProxy(t, usual().WorstCase(sim.ThrottleEvery)) // The SDK retries after random waits, so a run would not repeat.
		s := simulate(t, f)
		otherAnswers := map[string]string{
			"token-other-zone": "in one zone", "token-other-tags": "do not count", "create-gp3-low-iops": "refused", "iam-missing-resource": denied,
			"share-copy": "encryption by default",
		}
		for _, r := range allHold(t, s, "share-copy") {
			contains(t, r.detail(), otherAnswers[r.name])
		}
		testutil.NoError(t, s.cleanUp(t.Context(), func(error) {}))
		if f.left() != 0 {
			t.Errorf("%d resources are left", f.left())
		}
	})
}

func TestADeniedCallLeavesItsAssumptionUnchecked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newProxy(t, usual())
		testutil.NoError(t, f.Inject(sim.Fault{Action: "LockSnapshot", Kind: sim.Refuse, Code: denied}))
		r := simulate(t, f).runCheck(t.Context(), named(t, "snapshot-lock"))
		if r.verdict != notChecked || r.reason != "UnlockSnapshot answered "+denied {
			t.Errorf("%s: %s, want no lock from a caller who cannot unlock", r.verdict, r.reason)
		}
	})
}

func TestCleanUpFindsWhatItWasNotToldOfAndTrustsNoFilter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newProxy(t, usual())
		s := simulate(t, f)
		kept := (&probe{session: simulate(t, f), ctx: t.Context()}).volume()
		p := &probe{session: s, ctx: t.Context()}
		id, _ := p.attached(p.instance(0))
		must(s.ec2.LockSnapshot(t.Context(), &ec2.LockSnapshotInput{SnapshotId: new(p.snapshot(id)), LockMode: types.LockModeGovernance, LockDuration: aws.Int32(1)}))
		must(p.createVolume(p.volumeRequest())) // Reads do not show it yet.
		s.runCheck(t.Context(), named(t, "snapshot-in-use"))
		f.images["ami-00000000000000001"] = url.Values{} // Somebody else's.
		s.made, f.rewrite = nil, rewrite{action: "DescribeVolumes", request: without("Filter.1.Name")}

		testutil.NoError(t, s.cleanUp(t.Context(), func(error) {}))
		if _, exists := f.Volume(kept); !exists || len(f.images) != 1 || f.left() != 2 {
			t.Errorf("%d resources are left, want only the other run's volume and the AMI", f.left())
		}
	})
}

func TestCleanUpWaitsOnlyForWhatCanPassAndSaysSo(t *testing.T) {
	for code, passes := range map[string]bool{"RequestExpired": false, "AuthFailure": false, "IncorrectState": true} {
		synctest.Test(t, func(t *testing.T) {
			f := newProxy(t, usual())
			s := simulate(t, f)
			(&probe{session: s, ctx: t.Context()}).volume()
			testutil.NoError(t, f.Inject(sim.Fault{Action: "*", Region: region, Kind: sim.Refuse, Code: code}))
			started := time.Now()
			err := s.cleanUp(t.Context(), func(error) { f.ClearFaults() })
			took := time.Since(started)
			time.Sleep(time.Minute) // An accepted deletion takes a while.
			if took > time.Minute || (err == nil) != passes || (f.left() == 0) != passes {
				t.Errorf("with %s it took %v, left %d and returned %v", code, took, f.left(), err)
			}
		})
	}
}

func TestAQuotaOrAnOutageLeavesAnAssumptionUnchecked(t *testing.T) {
	for name, d := range map[string]departure{
		"attach-group-snapshot": refuses("CreateSnapshots", "SnapshotLimitExceeded"),
		"kms-copy":              refuses("CopyVolumes", "CopyVolumesLimitExceeded"),
		"modify-expand":         refuses("ModifyVolume", "VolumeModificationSizeLimitExceeded"),
		"blocks-list":           refuses("ListSnapshotBlocks", "InternalServerException"),
	} {
		if r := d.run(t, named(t, name)); r.verdict != notChecked {
			t.Errorf("%s: %s: %s", name, r.verdict, r.reason)
		}
	}
}

func TestAFastRestoreEndsWithItsCheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newProxy(t, usual())
		if r := simulate(t, f).runCheck(t.Context(), named(t, "snapshot-fast-restore")); r.verdict != held || len(f.Snapshots()) > 0 {
			t.Errorf("%s, and it left %v", r.verdict, f.Snapshots())
		}
	})
}

func TestASignatureCheckDoesNotQuoteTheRequest(t *testing.T) {
	r := answers("", "SignatureDoesNotMatch", "Other").run(t, named(t, "signature-wrong"))
	if r.cause == nil || strings.Contains(r.cause.Error(), "Credential=") {
		t.Errorf("the terminal would show: %v", r.cause)
	}
}
