package process

import (
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

type annotations = map[string]string

func (h *harness) expectModifications(count int, want sim.Shape) {
	h.t.Helper()
	calls, err := h.Calls(h.ctx)
	testutil.NoError(h.t, err)
	volumes, err := h.Volumes(h.ctx)
	testutil.NoError(h.t, err)
	if got := calls["ModifyVolume"].Total; got != count || volumes[0].Shape != want {
		h.t.Errorf("got %+v after %d modifications, want %+v after %d", volumes[0].Shape, got, want, count)
	}
}

func TestAnnotationsAndAnExpansionAreOneModification(t *testing.T) {
	h := newHarness(t)
	// The wait ends as soon as both have arrived.
	controller := h.plugin(zoneA, nil, "controller", "--modify-volume-request-handler-timeout=1m", "--v=2")
	pvc := testbed.NewPVC("pvc-annotated", zoneA)
	testutil.NoError(t, controller.Create(h.ctx, pvc))
	pvc.Bytes = 20 << 30
	asTyped := annotations{"volumeType": "GP3", "IOPS": " 5000", "throughput": "300"}

	var group errgroup.Group
	group.Go(func() error { return controller.Expand(h.ctx, pvc) })
	group.Go(func() error { return controller.ModifyByAnnotations(h.ctx, pvc.ID, asTyped) })
	testutil.NoError(t, group.Wait())
	testutil.NoError(t, controller.ModifyByAnnotations(h.ctx, pvc.ID, asTyped))
	h.expectModifications(1, sim.Shape{Type: "gp3", SizeGiB: 20, IOPS: 5000, Throughput: 300})
	h.expectLogLine(controller, "ModifyVolumeProperties", pvc.ID)
}

func TestBadAnnotationsChangeNothing(t *testing.T) {
	h := newHarness(t)
	controller := h.plugin(zoneA, nil, "controller", "--modify-volume-request-handler-timeout=1ms")
	pvc := testbed.NewPVC("pvc-annotated", zoneA)
	pvc.Bytes = 20 << 30
	testutil.NoError(t, controller.Create(h.ctx, pvc))

	for words, given := range map[string]annotations{
		"not a whole number":             {"iops": "5k"},
		"throughput":                     {"iops": "5000", "thruput": "300"},
		"encryption cannot be changed":   {"iops": "5000", "encrypted": "true"},
		"cannot be set by an annotation": {"iops": "5000", "finalSnapshotRetention": "0"},
		"the limit is":                   {"iops": strings.Repeat("5", 1<<20)},
	} {
		h.expect(controller.ModifyByAnnotations(h.ctx, pvc.ID, given), codes.InvalidArgument, words)
	}
	good := annotations{"iops": "5000"}
	h.expect(controller.ModifyByAnnotations(h.ctx, "", good), codes.InvalidArgument, "name")
	h.expect(controller.ModifyByAnnotations(h.ctx, "vol-0123456789abcdef0", good), codes.NotFound, "vol-0123456789abcdef0")
	h.expect(h.plugin(zoneA, nil, "node").ModifyByAnnotations(h.ctx, pvc.ID, good), codes.Unimplemented, "check its mode")
	h.expectModifications(0, sim.Shape{Type: "gp3", SizeGiB: 20, IOPS: 3000, Throughput: 125})
}
