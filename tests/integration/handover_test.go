package integration

import (
	"fmt"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

// outOfOrder runs a test on many seeds, with each read stale by a random time within the consistency window.
func outOfOrder(t *testing.T, testCase func(w *world, other testbed.Client)) {
	t.Helper()
	for seed := range uint64(25) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inWorld(t, sim.Config{Seed: seed, ReadLag: consistencyWindow, ShuffleReads: true}, func(w *world) { testCase(w, w.newController()) })
		})
	}
}

func TestAttachAfterAnotherControllersDetachIsNotAnsweredFromAnOldRead(t *testing.T) {
	t.Parallel()
	outOfOrder(t, func(w *world, other testbed.Client) {
		pvc := w.attached("restarted")
		for _, controllers := range [][2]testbed.Client{{w.Client, other}, {w.Client, other}, {other, w.Client}} {
			time.Sleep(consistencyWindow)
			testutil.NoError(w.t, controllers[0].Detach(w.ctx(), pvc, nodeA))
			testutil.NoError(w.t, controllers[1].Attach(w.ctx(), pvc, nodeA))
			w.expectAttached(pvc, nodeA)
		}
	})
}

// Stale reads replay the earlier attachment, from "attaching" to "attached".
func TestAttachIsNotAnsweredFromOldReadsOfAnAbandonedAttach(t *testing.T) {
	t.Parallel()
	timing := sim.Realistic()
	timing.Attach = sim.Span{Median: 2 * consistencyWindow}
	for seed := range uint64(100) {
		inWorld(t, sim.Config{Seed: seed, Timing: timing, ReadLag: consistencyWindow, ShuffleReads: true}, func(w *world) {
			pvc := w.created("abandoned")
			time.Sleep(consistencyWindow)
			w.expect(w.Attach(w.within(timing.Attach.Median), pvc, nodeA), codes.DeadlineExceeded, "attaching")
			time.Sleep(2 * time.Second)
			controllers := []testbed.Client{w.Client, w.newController()}
			testutil.NoError(w.t, controllers[seed%2].Detach(w.ctx(), pvc, nodeA))
			testutil.NoError(w.t, controllers[1-seed%2].Attach(w.ctx(), pvc, nodeA))
			w.expectAttached(pvc, nodeA)
		})
	}
}

func TestRetriedAttachNeedsNoPermissionToAttach(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		pvc := w.attached("by hand")
		w.inject(sim.Fault{Action: "AttachVolume", Kind: sim.Refuse, Code: "UnauthorizedOperation"})
		testutil.NoError(w.t, w.newController().Attach(w.ctx(), pvc, nodeA))
		w.expectCalls("AttachVolume", 2)
	})
}

func TestExpansionThatAnotherControllerBeganIsNotMistakenForDone(t *testing.T) {
	t.Parallel()
	outOfOrder(t, func(w *world, other testbed.Client) {
		pvc := w.created("growing")
		time.Sleep(consistencyWindow)
		pvc.Bytes *= 2
		w.inject(sim.Fault{Action: "ModifyVolume", Kind: sim.Stall})
		if w.Expand(w.within(8*time.Second), pvc) == nil || other.Expand(w.within(time.Minute), pvc) == nil {
			w.t.Fatalf("it is reported as expanded, and EC2 has %+v", w.actual(pvc).Modification)
		}
	})
}

// The consistency window starts at the read that may be stale, which can be long after the call began.
func TestExpansionThatAnotherControllerBeginsDuringASlowReadIsNotMistakenForDone(t *testing.T) {
	t.Parallel()
	for _, fate := range []sim.FaultKind{sim.Stall, sim.Fail} {
		outOfOrder(t, func(w *world, other testbed.Client) {
			pvc := w.created("growing")
			time.Sleep(consistencyWindow)
			pvc.Bytes *= 2
			w.inject(sim.Fault{Action: "ModifyVolume", Kind: fate})
			// The first read only checks the request.
			w.inject(sim.Fault{Action: "DescribeVolumes", Kind: sim.Delay, Delay: sim.Duration(consistencyWindow + 2*time.Second), Skip: 1, Times: 1})
			slow, same := make(chan error), *pvc
			go func() { slow <- other.Expand(w.within(time.Minute), &same) }()
			time.Sleep(consistencyWindow / 2)
			hasty, patient := w.Expand(w.within(5*time.Second), pvc), <-slow
			if hasty == nil || patient == nil {
				w.t.Fatalf("it is reported as expanded, and EC2 has %+v", w.actual(pvc).Modification)
			}
		})
	}
}
