package integration

import (
	"errors"
	"fmt"
	"maps"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

// inParallel runs call for 0 to count-1 at once, and returns the errors in that order.
func inParallel(count int, call func(int) error) []error {
	errs := make([]error, count)
	var callers sync.WaitGroup
	for i := range count {
		callers.Go(func() { errs[i] = call(i) })
	}
	callers.Wait()
	return errs
}

func (w *world) createdMany(count int) []*testbed.PVC {
	w.t.Helper()
	pvcs, ctx := make([]*testbed.PVC, count), w.ctx()
	testutil.NoError(w.t, errors.Join(inParallel(count, func(i int) error {
		pvcs[i] = testbed.NewPVC(fmt.Sprint("many-", i), zoneA)
		return w.Create(ctx, pvcs[i])
	})...))
	return pvcs
}

func TestVolumeCannotAttachInAnotherZone(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		pvc := w.created("zonal")
		w.expect(w.Attach(w.ctx(), pvc, nodeB), codes.FailedPrecondition, "InvalidVolume.ZoneMismatch", zoneA, zoneB)
		w.expectDetached(pvc)
	})
}

func TestAttachIsIdempotentOnAnyController(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		pvc := w.attached("twice")
		w.expectAttached(pvc, nodeA)
		first, since := pvc.PublishContext, w.actual(pvc).Attachment.Since
		for _, controller := range []testbed.Client{w.Client, w.newController()} {
			testutil.NoError(w.t, controller.Attach(w.ctx(), pvc, nodeA))
			if !maps.Equal(pvc.PublishContext, first) || len(first) != 1 {
				w.t.Fatalf("got %v, then %v", first, pvc.PublishContext)
			}
		}
		if now := w.actual(pvc).Attachment; !now.Since.Equal(since) {
			w.t.Fatalf("it was attached again: %+v", now)
		}
		w.expectCalls("AttachVolume", 3) // Each retry has EC2 confirm what a read shows.
	})
}

func TestRetryJoinsTheAttachInProgress(t *testing.T) {
	t.Parallel()
	timing := sim.Realistic()
	timing.Attach = sim.Span{Median: 20 * time.Second}
	for _, restart := range []bool{false, true} {
		inWorld(t, sim.Config{Timing: timing}, func(w *world) {
			pvc := w.created("slow")
			w.expect(w.Attach(w.within(15*time.Second), pvc, nodeA), codes.DeadlineExceeded, "attaching")
			if restart {
				w.Client = w.newController()
			}
			testutil.NoError(w.t, w.Attach(w.within(15*time.Second), pvc, nodeA))
			w.expectAttached(pvc, nodeA)
			w.expectCalls("AttachVolume", 2) // The second only confirms the reads.
			w.expectCalls("DetachVolume", 0)
		})
	}
}

func TestAttachSurvivesALostReplyDespiteStaleReads(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{ReadLag: 6 * time.Second}, func(w *world) {
		pvc := w.created("lost")
		w.inject(sim.Fault{Action: "AttachVolume", Kind: sim.LoseReply, Times: 1})
		testutil.NoError(w.t, w.Attach(w.ctx(), pvc, nodeA))
		w.expectAttached(pvc, nodeA)
	})
}

func TestVolumeOnAnotherNodeIsRejectedUntilItDetaches(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		pvc := w.attached("moving")
		w.expect(w.Attach(w.ctx(), pvc, otherNodeA), codes.FailedPrecondition, nodeA)
		testutil.NoError(w.t, w.Detach(w.ctx(), pvc, otherNodeA))
		w.expectAttached(pvc, nodeA)

		testutil.NoError(w.t, w.Detach(w.ctx(), pvc, nodeA))
		testutil.NoError(w.t, w.Attach(w.ctx(), pvc, otherNodeA))
		w.expectAttached(pvc, otherNodeA)
	})
}

func TestParallelAttachesGetNamesOfTheirOwn(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{ReadLag: 3 * time.Second}, func(w *world) {
		pvcs, ctx := w.createdMany(20), w.ctx()
		testutil.NoError(w.t, errors.Join(inParallel(len(pvcs), func(i int) error { return w.Attach(ctx, pvcs[i], nodeA) })...))
		for _, pvc := range pvcs {
			w.expectAttached(pvc, nodeA)
		}
		w.expectCalls("AttachVolume", len(pvcs))
	})
}

func TestNamesThatTheImageHoldsAreSkipped(t *testing.T) {
	t.Parallel()
	// The AMI reserves every preferred name, and all of the second range but xvdz, under their other spelling.
	var hidden []string
	for letter := 'a'; letter <= 'z'; letter++ {
		hidden = append(hidden, fmt.Sprintf("/dev/xvda%c", letter), fmt.Sprintf("/dev/xvdb%c", letter), fmt.Sprintf("/dev/xvdd%c", letter))
		if letter != 'z' {
			hidden = append(hidden, fmt.Sprintf("/dev/sd%c", letter))
		}
	}
	inWorld(t, sim.Config{Instances: []sim.Instance{{ID: nodeA, Zone: zoneA, HiddenDevices: hidden}}}, func(w *world) {
		if pvc := w.attached("picky"); pvc.PublishContext["devicePath"] != "/dev/xvdz" {
			w.t.Fatalf("got %v", pvc.PublishContext)
		}
	})
}

func TestDeviceNameIsNotReusedAtOnce(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		pvc, used := w.created("cycled"), map[string]bool{}
		for range 60 {
			testutil.NoError(w.t, w.Attach(w.ctx(), pvc, nodeA))
			if device := pvc.PublishContext["devicePath"]; used[device] {
				w.t.Fatalf("%s was used again", device)
			}
			used[pvc.PublishContext["devicePath"]] = true
			testutil.NoError(w.t, w.Detach(w.ctx(), pvc, nodeA))
		}
	})
}

func TestStuckAttachIsCancelledAndTriedUnderAnotherName(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		pvc := w.created("stuck")
		w.inject(sim.Fault{Action: "AttachVolume", Kind: sim.Stall, Times: 1})
		w.expect(w.Attach(w.ctx(), pvc, nodeA), codes.DeadlineExceeded)
		w.expectCalls("DetachVolume", 0)
		poisoned := w.actual(pvc).Attachment.Device

		testutil.NoError(w.t, w.Attach(w.ctx(), pvc, nodeA))
		w.expectAttached(pvc, nodeA)
		if pvc.PublishContext["devicePath"] == poisoned {
			w.t.Fatalf("%s was used again", poisoned)
		}
	})
}

func TestFullNodeIsRejectedBeforeAnAttachCanHang(t *testing.T) {
	t.Parallel()
	// 28 shared slots, less the root volume and three interfaces.
	const room = 24
	inWorld(t, sim.Config{ReadLag: 2 * time.Second, Instances: []sim.Instance{{ID: nodeA, Zone: zoneA, Interfaces: 3}}}, func(w *world) {
		pvcs, ctx := w.createdMany(room+2), w.ctx()
		var fitted, refused []*testbed.PVC
		for i, err := range inParallel(len(pvcs), func(i int) error { return w.Attach(ctx, pvcs[i], nodeA) }) {
			if err == nil {
				fitted = append(fitted, pvcs[i])
				continue
			}
			w.expect(err, codes.ResourceExhausted, nodeA, "m5.large")
			w.expectDetached(pvcs[i])
			refused = append(refused, pvcs[i])
		}
		if len(fitted) != room {
			w.t.Fatalf("%d volumes were attached, want %d", len(fitted), room)
		}
		testutil.NoError(w.t, w.Detach(w.ctx(), fitted[0], nodeA))
		testutil.NoError(w.t, w.Attach(w.ctx(), refused[0], nodeA))
	})
}

func TestLimitOfAnUnknownInstanceTypeIsLeftToEC2(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{Instances: []sim.Instance{{ID: nodeA, Zone: zoneA, Type: "q9z.large"}}}, func(w *world) {
		w.refuse("DescribeInstanceTypes", "UnauthorizedOperation")
		pvcs := w.createdMany(32)
		for _, pvc := range pvcs[:31] {
			testutil.NoError(w.t, w.Attach(w.ctx(), pvc, nodeA))
		}
		w.expect(w.Attach(w.ctx(), pvcs[31], nodeA), codes.ResourceExhausted, "AttachmentLimitExceeded")
	})
}

func TestOneMissingIDFailsOnlyItsOwnCaller(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		pvcs, ctx := w.createdMany(50), w.ctx()
		pvcs[7].ID = "vol-0123456789abcdef0"
		before := w.calls("DescribeInstances")
		errs := inParallel(len(pvcs), func(i int) error {
			if i == 13 {
				return w.Attach(ctx, pvcs[i], "i-0123456789abcdef0")
			}
			return w.Attach(ctx, pvcs[i], []string{nodeA, otherNodeA}[i%2])
		})
		for i, err := range errs {
			if want := map[int]codes.Code{7: codes.NotFound, 13: codes.NotFound}[i]; status.Code(err) != want {
				w.t.Errorf("caller %d got %v, want %s", i, err, want)
			}
		}
		if reads := w.calls("DescribeInstances") - before; reads > 3 {
			w.t.Errorf("50 lookups took %d reads", reads)
		}
	})
}

func TestKMSKeyThatIsDeniedOnlyAtAttachIsNamed(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{EncryptByDefault: true}, func(w *world) {
		pvc := w.created("locked")
		w.inject(sim.Fault{Action: "AttachVolume", Kind: sim.Fail, Times: 1})
		w.expect(w.Attach(w.ctx(), pvc, nodeA), codes.FailedPrecondition, w.actual(pvc).KMSKeyID, "kms:Decrypt")
		testutil.NoError(w.t, w.Attach(w.ctx(), pvc, nodeA))
		w.expectAttached(pvc, nodeA)
	})
}

func TestAttachIsNotAnsweredFromTheNodeBeforeLast(t *testing.T) {
	t.Parallel()
	for seed := range uint64(20) {
		inWorld(t, sim.Config{Seed: seed, Timing: sim.Timing{Read: time.Millisecond}, ReadLag: 9 * time.Second, ShuffleReads: true}, func(w *world) {
			pvc := w.attached("restless")
			time.Sleep(time.Minute)
			testutil.NoError(w.t, w.Detach(w.ctx(), pvc, nodeA))
			testutil.NoError(w.t, w.Attach(w.ctx(), pvc, otherNodeA))
			w.expect(w.Attach(w.ctx(), pvc, nodeA), codes.FailedPrecondition, otherNodeA)
		})
	}
}

func TestVolumesGoToTheEmptiestCard(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{ReadLag: 3 * time.Second, Instances: []sim.Instance{{ID: nodeA, Zone: zoneA, Type: "r8gb.48xlarge", Cards: 2}}}, func(w *world) {
		pvcs, ctx := w.createdMany(9), w.ctx()
		testutil.NoError(w.t, errors.Join(inParallel(len(pvcs), func(i int) error { return w.Attach(ctx, pvcs[i], nodeA) })...))
		var cards [2][]*testbed.PVC
		for _, pvc := range pvcs {
			card := w.actual(pvc).Attachment.Card
			cards[card] = append(cards[card], pvc)
		}
		if len(cards[0]) != 4 { // The root is there too.
			w.t.Fatalf("the cards have %d and %d volumes", len(cards[0]), len(cards[1]))
		}

		testutil.NoError(w.t, w.Detach(w.ctx(), cards[1][0], nodeA))
		time.Sleep(consistencyWindow)
		w.Client = w.newController()
		if card := w.actual(w.attached("late")).Attachment.Card; card != 1 {
			w.t.Fatalf("got card %d", card)
		}
	})
}
