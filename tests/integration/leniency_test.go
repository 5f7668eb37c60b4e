package integration

import (
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

func TestExpansionWithOnlyALimitKeepsTheSize(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		pvc := w.createdAs("enough", 10, nil)
		reply, err := w.ControllerExpandVolume(w.ctx(), &csi.ControllerExpandVolumeRequest{VolumeId: pvc.ID, CapacityRange: &csi.CapacityRange{LimitBytes: 20 * testbed.GiB}})
		if testutil.NoError(w.t, err); reply.GetCapacityBytes() != pvc.Bytes {
			w.t.Fatalf("got %v", reply)
		}
		w.expectCalls("ModifyVolume", 0)
	}, withMergeWindow)
}

func TestSnapshotServesTheZonesThatItIsAskedFor(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		_, err := w.CreateSnapshot(w.ctx(), &csi.CreateSnapshotRequest{
			Name: "zonal", SourceVolumeId: w.created("source").ID, AccessibilityRequirements: &csi.TopologyRequirement{Requisite: testbed.Zones(zoneA, zoneB)},
		})
		testutil.NoError(w.t, err)
	})
}

func TestEmptyTagParameterCountsAsUnset(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		class := values{"tagSpecification_1": "", "tagSpecification_2": "team=db", "tagSpecification_3": " "}
		pvc := w.createdAs("data", 1, class)
		testutil.NoError(t, w.modify(pvc, values{"tagDeletion_1": "", "tagSpecification_1": ""}))
		w.pollSnapshot(w.Client, &snapshotRequest{name: "nightly", source: pvc.ID, class: class})
		if got := w.actual(pvc).Tag("team"); got != "db" {
			w.t.Fatalf("got %q", got)
		}
	})
}

func TestTagValueMayHaveSeveralLines(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		if got := w.actual(w.createdAs("noted", 1, values{"tagSpecification_1": "note=one\n\ttwo"})).Tag("note"); got != "one\n\ttwo" {
			w.t.Fatalf("got %q", got)
		}
	})
}
