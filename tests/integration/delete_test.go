package integration

import (
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

func TestDeleteIsIdempotent(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		pvc := w.created("gone")
		testutil.NoError(w.t, w.Delete(w.ctx(), pvc))
		testutil.NoError(w.t, w.newController().Delete(w.ctx(), pvc)) // It is still deleting.
		time.Sleep(time.Minute)
		testutil.NoError(w.t, w.newController().Delete(w.ctx(), pvc))
		w.expectVolumes(0)
		for _, id := range []string{"vol-0123456789abcdef0", "vol-1", "never-a-volume"} {
			testutil.NoError(w.t, w.Delete(w.ctx(), &testbed.PVC{ID: id}))
		}
	})
}

func TestDeleteOfAnAttachedVolumeIsRejected(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		pvc := w.attached("busy")
		w.expect(w.Delete(w.ctx(), pvc), codes.FailedPrecondition, "VolumeInUse", nodeA)
		w.expectAttached(pvc, nodeA)
	})
}

func TestDeleteDoesNotMistakeAStaleNotFoundForSuccess(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		pvc := w.created("fresh")
		w.inject(sim.Fault{Action: "DeleteVolume", Kind: sim.Refuse, Code: "InvalidVolume.NotFound", Times: 2})
		testutil.NoError(w.t, w.newController().Delete(w.ctx(), pvc))
		w.expectVolumes(0)
	})
}

func TestNewControllerWaitsForAMissingVolumeOnlyIfIAMHidesThatItIsGone(t *testing.T) {
	t.Parallel()
	for windows, config := range []sim.Config{{}, {Policy: shippedPolicies(t, "policy.json"), DenyMissing: true}} {
		inWorld(t, config, func(w *world) {
			pvc := w.created("data")
			testutil.NoError(t, w.Delete(w.ctx(), pvc))
			time.Sleep(time.Hour)
			began := time.Now()
			testutil.NoError(t, w.newController().Delete(w.ctx(), pvc))
			if took := time.Since(began); int(took/consistencyWindow) != windows {
				t.Errorf("it took %s, want %d windows", took, windows)
			}
			w.expectCalls("DeleteVolume", 1+windows)
		})
	}
}

// The volume may have been restored from the Recycle Bin in between.
func TestEachDeleteOfAMissingVolumeAsksEC2Again(t *testing.T) {
	t.Parallel()
	for _, config := range []sim.Config{{}, {Policy: shippedPolicies(t, "policy.json"), DenyMissing: true}} {
		inWorld(t, config, func(w *world) {
			for i, pause := range []time.Duration{0, time.Minute, 10 * time.Minute} {
				time.Sleep(pause)
				testutil.NoError(t, w.Delete(w.ctx(), &testbed.PVC{ID: "vol-0123456789abcdef0"}))
				w.expectCalls("DeleteTags", i+1)
			}
		})
	}
}

func TestDeleteSurvivesALostReply(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{ReadLag: 4 * time.Second}, func(w *world) {
		pvc := w.created("lost")
		w.inject(sim.Fault{Action: "DeleteVolume", Kind: sim.LoseReply, Times: 1})
		testutil.NoError(w.t, w.Delete(w.ctx(), pvc))
		w.expectVolumes(0)
	})
}

func TestDeleteThatEC2CannotAnswerIsAnError(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		pvc := w.created("kept")
		w.refuse("*", "ServiceUnavailable")
		w.expect(w.Delete(w.ctx(), pvc), codes.Unavailable, "ServiceUnavailable")
		w.expectVolumes(1)
	})
}

func TestDeleteOfAVolumeThatARetryFoundDoesNotTakeItForGone(t *testing.T) {
	t.Parallel()
	for seed := range uint64(20) {
		inWorld(t, sim.Config{Seed: seed, ReadLag: 9 * time.Second, ShuffleReads: true}, func(w *world) {
			w.created("found")
			w.Client = w.newController()
			pvc := w.created("found")
			w.inject(sim.Fault{Action: "DeleteVolume", Kind: sim.Refuse, Code: "InvalidVolume.NotFound", Times: 1})
			testutil.NoError(w.t, w.Delete(w.ctx(), pvc))
			w.expectVolumes(0)
		})
	}
}
