package integration

import (
	"net/url"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

func TestAttachFromEarlierReadsIsTrueWhateverHasChangedSince(t *testing.T) {
	t.Parallel()
	attachByHand := func(node string) func(*world, *testbed.PVC) {
		return func(w *world, pvc *testbed.PVC) {
			w.callEC2(url.Values{"Action": {"AttachVolume"}, "VolumeId": {pvc.ID}, "InstanceId": {node}, "Device": {"/dev/sdf"}})
		}
	}
	deleteByHand := func(ago time.Duration) func(*world, *testbed.PVC) {
		return func(w *world, pvc *testbed.PVC) {
			w.callEC2(url.Values{"Action": {"DeleteVolume"}, "VolumeId": {pvc.ID}})
			time.Sleep(ago)
		}
	}
	for name, test := range map[string]struct {
		change func(*world, *testbed.PVC)
		want   codes.Code
	}{
		"nothing":            {func(*world, *testbed.PVC) {}, codes.OK},
		"attached there":     {attachByHand(nodeA), codes.OK},
		"attached elsewhere": {attachByHand(otherNodeA), codes.FailedPrecondition},
		"deleting":           {deleteByHand(0), codes.NotFound},
		"deleted":            {deleteByHand(2 * time.Second), codes.NotFound},
		"the instance is terminated": {func(w *world, _ *testbed.PVC) {
			_, err := w.cloud.Terminate(nodeA)
			testutil.NoError(w.t, err)
		}, codes.NotFound},
	} {
		t.Run(name, func(t *testing.T) {
			timing := sim.Realistic()
			timing.Create, timing.Attach = sim.Span{Median: time.Second}, sim.Span{Median: time.Second}
			inWorld(t, sim.Config{Timing: timing}, func(w *world) {
				w.attached("first")
				pvc := w.created("second")
				test.change(w, pvc)
				sent := w.calls("AttachVolume")
				w.expect(w.Attach(w.ctx(), pvc, nodeA), test.want)
				w.expectCalls("AttachVolume", sent+1) // New reads would have spared the request.
				if test.want == codes.OK {
					w.expectAttached(pvc, nodeA)
				}
			})
		})
	}
}

func TestInstanceNearItsLimitIsReadAgain(t *testing.T) {
	t.Parallel()
	const limit = 4
	inWorld(t, sim.Config{Instances: []sim.Instance{{ID: nodeA, Zone: zoneA, Type: "m7i.large", DedicatedLimit: limit}}}, func(w *world) {
		others := w.createdMany(limit - 2)
		w.attached("first")
		pvc := w.created("one too many")
		w.attachBehindTheBack(others[0], "/dev/sdf")
		w.attachBehindTheBack(others[1], "/dev/sdg")
		sent := w.calls("AttachVolume")
		w.expect(w.Attach(w.ctx(), pvc, nodeA), codes.ResourceExhausted, "is full")
		w.expectCalls("AttachVolume", sent)
	})
}
