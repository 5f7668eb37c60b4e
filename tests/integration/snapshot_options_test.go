package integration

import (
	"net/url"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"google.golang.org/grpc/codes"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
)

const lockDay = 24 * time.Hour

func TestSnapshotOptionsAreAppliedOnceHoweverOftenItIsPolled(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		o := w.newSnapshotRequest("kept", map[string]string{
			"fastsnapshotrestoreavailabilityzones": " us-west-2b, US-WEST-2A,", "lockMode": "Compliance", "lockDuration": "7", "lockCoolOffPeriod": "24",
		})
		testutil.NoError(w.t, o.ask(w.ctx(), w.Client))
		actual := w.soleSnapshot()
		if lock := actual.Lock; !slices.Equal(actual.FastRestoreZones, []string{zoneA, zoneB}) ||
			lock == nil || lock.Mode != "compliance" || lock.CoolOffHours != 24 || w.until(lock.Expires).Round(time.Minute) != 7*lockDay {
			w.t.Fatalf("got %+v with lock %+v", actual, lock)
		}
		w.pollSnapshot(w.Client, o)
		w.expectCalls("EnableFastSnapshotRestores", 1)
		w.expectCalls("LockSnapshot", 1)
		w.expect(o.remove(w.ctx(), w.Client), codes.FailedPrecondition, "SnapshotLocked", "expire")
	})
}

func TestSnapshotIsNeitherReadyNorDeletedWhileAnOptionFails(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault sim.Fault
		code  codes.Code
	}{
		"fast restore is denied": {sim.Fault{Action: "EnableFastSnapshotRestores", Kind: sim.Refuse, Code: "UnauthorizedOperation"}, codes.Aborted},
		"one zone fails":         {sim.Fault{Action: "EnableFastSnapshotRestores", Kind: sim.Fail, Zone: zoneB, Code: "SomeLimit"}, codes.Aborted},
		"the lock is denied":     {sim.Fault{Action: "LockSnapshot", Kind: sim.Refuse, Code: "UnauthorizedOperation"}, codes.Aborted},
		"EC2 rejects the lock":   {sim.Fault{Action: "LockSnapshot", Kind: sim.Refuse, Code: "InvalidParameterValue"}, codes.Aborted},
		"the lock is throttled":  {sim.Fault{Action: "LockSnapshot", Kind: sim.Refuse, Code: "RequestLimitExceeded"}, codes.Unavailable},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, sim.Config{}, func(w *world) {
				o := w.newSnapshotRequest("owed", map[string]string{
					"fastSnapshotRestoreAvailabilityZones": zoneA + "," + zoneB, "lockMode": "compliance", "lockDuration": "7",
				})
				w.inject(c.fault)
				w.expect(o.ask(w.ctx(), w.Client), c.code, c.fault.Code, "exists")
				time.Sleep(time.Minute)
				w.expect(o.ask(w.ctx(), w.newController()), c.code, c.fault.Code, w.soleSnapshot().ID)

				w.cloud.ClearFaults()
				w.pollSnapshot(w.newController(), o)
				if actual := w.soleSnapshot(); len(actual.FastRestoreZones) != 2 || actual.Lock == nil || actual.Lock.Expires.Before(actual.Started.Add(7*lockDay)) {
					w.t.Errorf("ready with %+v and lock %+v", actual, actual.Lock)
				}
				// The first controller has not seen them applied.
				if got, err := o.get(w.ctx(), w.Client); err != nil || got.GetReadyToUse() {
					w.t.Errorf("got %v, %v", got, err)
				}
				w.expectCalls("DeleteSnapshot", 0)
			})
		})
	}
}

func TestOptionsWaitForASnapshotThatEC2CannotFindOrUseYet(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		o := w.newSnapshotRequest("early", map[string]string{"fastSnapshotRestoreAvailabilityZones": zoneA, "lockMode": "governance", "lockDuration": "1"})
		w.inject(sim.Fault{Action: "LockSnapshot", Kind: sim.Refuse, Code: "InvalidSnapshot.NotFound", Times: 2})
		w.inject(sim.Fault{Action: "EnableFastSnapshotRestores", Kind: sim.Fail, Code: "IncorrectState", Times: 1})
		testutil.NoError(w.t, o.ask(w.ctx(), w.Client))
		w.pollSnapshot(w.Client, o)
		if actual := w.soleSnapshot(); len(actual.FastRestoreZones) != 1 || actual.Lock == nil {
			w.t.Errorf("ready with %+v", actual)
		}
	})
}

func TestRetryAcceptsASnapshotWhoseFastRestoreIsAlreadyOn(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		o := w.newSnapshotRequest("fast", map[string]string{"fastSnapshotRestoreAvailabilityZones": zoneA})
		w.pollSnapshot(w.Client, o)
		w.inject(sim.Fault{Action: "EnableFastSnapshotRestores", Kind: sim.Fail, Code: "IncorrectState", Message: "It is already enabled."})
		w.pollSnapshot(w.newController(), o)
		w.expectCalls("EnableFastSnapshotRestores", 2)
	})
}

func TestRestartsNeitherFailOnALockNorKeepExtendingIt(t *testing.T) {
	t.Parallel()
	for name, class := range map[string]map[string]string{
		"governance":  {"lockMode": "governance", "lockDuration": "3"},
		"compliance":  {"lockMode": "compliance", "lockDuration": "3"},
		"cooling off": {"lockMode": "compliance", "lockDuration": "3", "lockCoolOffPeriod": "1"},
		"a date":      {"lockMode": "compliance", "lockExpirationDate": "2000-01-04T00:01:00Z"}, // synctest starts on 2000-01-01.
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, sim.Config{}, func(w *world) {
				o := w.newSnapshotRequest("locked", class)
				w.pollSnapshot(w.Client, o)
				first := w.soleSnapshot().Lock.Expires
				for time.Until(first) > -2*lockDay {
					time.Sleep(11 * time.Hour)
					testutil.NoError(w.t, o.ask(w.ctx(), w.newController()))
					allowed := 11 * time.Minute
					if time.Until(first) < lockDay {
						allowed += lockDay
					}
					if moved := w.soleSnapshot().Lock.Expires.Sub(first); moved < 0 || moved > allowed || !o.GetReadyToUse() {
						w.t.Fatalf("%s before its end, the lock has moved by %s: %v", time.Until(first), moved, o.Snapshot)
					}
				}
				testutil.NoError(w.t, o.remove(w.ctx(), w.Client))
			})
		})
	}
}

func TestLateLockCountsItsDaysFromCompletion(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		o := w.newSnapshotRequest("slow", nil)
		w.pollSnapshot(w.Client, o)
		time.Sleep(lockDay)
		o.class = map[string]string{"lockMode": "governance", "lockDuration": "3"}
		w.pollSnapshot(w.rewritingSnapshots(func(_ url.Values, answer string) string {
			return regexp.MustCompile(`<completionTime>[^<]+`).ReplaceAllString(answer, "<completionTime>2000-01-01T09:00:00.000Z")
		}), o)
		if got, want := w.soleSnapshot().Lock.Expires, time.Date(2000, 1, 4, 9, 10, 0, 0, time.UTC); !got.Equal(want) {
			w.t.Errorf("the lock ends at %s, want %s", got, want)
		}
	})
}

func TestRetryAcceptsAComplianceLockThatSomebodyHasExtended(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		o := w.newSnapshotRequest("extended", map[string]string{"lockMode": "compliance", "lockDuration": "3"})
		w.pollSnapshot(w.Client, o)
		_, err := w.ec2().LockSnapshot(w.ctx(), &ec2.LockSnapshotInput{SnapshotId: &o.SnapshotId, LockMode: "compliance", LockDuration: new(int32(30))})
		testutil.NoError(w.t, err)
		extended := w.soleSnapshot().Lock.Expires
		if w.pollSnapshot(w.newController(), o); !w.soleSnapshot().Lock.Expires.Equal(extended) {
			w.t.Errorf("the lock moved from %s to %+v", extended, w.soleSnapshot().Lock)
		}
	})
}

func TestRetryGetsPastAPIErrorsThatDoNotNameTheLock(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		o := w.newSnapshotRequest("terse", map[string]string{"lockMode": "compliance", "lockDuration": "3", "lockCoolOffPeriod": "1"})
		w.pollSnapshot(w.Client, o)
		time.Sleep(2 * time.Hour)
		w.inject(sim.Fault{Action: "LockSnapshot", Kind: sim.Refuse, Code: "InvalidParameterValue", Times: 2})
		testutil.NoError(w.t, o.ask(w.ctx(), w.newController()))
		if lock := w.soleSnapshot().Lock; w.until(lock.Expires).Round(time.Minute) != 3*lockDay {
			w.t.Errorf("got %+v", lock)
		}
	})
}

func TestOptionsThatCannotWorkAreRejectedBeforeASnapshotIsTaken(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		o := w.newSnapshotRequest("never", nil)
		for words, class := range map[string]map[string]string{
			"us-west-2z": {"fastSnapshotRestoreAvailabilityZones": zoneA + ",us-west-2z"},
			farZone:      {"fastSnapshotRestoreAvailabilityZones": farZone},
			"has passed": {"lockMode": "governance", "lockExpirationDate": "1999-01-01T00:00:00Z"},
			"us-east-1":  {"outpostArn": "arn:aws:outposts:us-east-1:111122223333:outpost/op-0123456789abcdef0"},
		} {
			o.class = class
			w.expect(o.ask(w.ctx(), w.Client), codes.InvalidArgument, words)
		}
		w.expectCalls("CreateSnapshot", 0)

		// Only EC2 knows whether the volume is on an Outpost.
		o.class = map[string]string{"outpostarn": "arn:aws:outposts:us-west-2:111122223333:outpost/op-0123456789abcdef0"}
		w.expect(o.ask(w.ctx(), w.Client), codes.InvalidArgument, o.class["outpostarn"], "VolumeSnapshotClass")
	})
}
