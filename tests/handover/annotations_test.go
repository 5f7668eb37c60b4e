package handover

import (
	"reflect"
	"sync"
	"testing"

	"google.golang.org/grpc/status"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
)

// annotated is the result of one call of volume-modifier-for-k8s.
type annotated struct {
	Code string
	sim.Shape
	Tags parameters
}

// annotate has one driver apply each set of annotations to a gp3 volume of its own.
func annotate(t *testing.T, which driver, cases map[string]parameters) map[string]annotated {
	h := newHarness(t)
	plugin := h.start(which, zoneA, "controller")
	var group sync.WaitGroup
	var codes sync.Map
	for name, annotations := range cases {
		group.Go(func() {
			pvc := h.pvc(name, zoneA)
			pvc.Bytes = 100 << 30
			if err := plugin.Create(h.ctx, pvc); err != nil {
				t.Error(err)
			}
			codes.Store(name, status.Code(plugin.ModifyByAnnotations(h.ctx, pvc.ID, annotations)).String())
		})
	}
	group.Wait()
	results := map[string]annotated{}
	for _, v := range h.volumes() {
		code, _ := codes.Load(v.Tag("CSIVolumeName"))
		results[v.Tag("CSIVolumeName")] = annotated{code.(string), v.Shape, tagMap(v.Tags)}
	}
	return results
}

func TestBothApplyAnnotationsAlike(t *testing.T) {
	needIncumbent(t)
	t.Parallel()
	cases := map[string]parameters{
		"performance": {"iops": "5000", "throughput": "300"},
		"type":        {"type": "io2", "iops": "4000"},
		"volume-type": {"volumeType": "io2", "iops": "4000"},
		"both-types":  {"type": "io2", "volumeType": "io1", "iops": "4000"},
		"unchanged":   {"volumeType": "gp3", "iops": "3000"},
		"not-a-count": {"iops": "many"},
		"unknown":     {"iops": "5000", "colour": "blue"},
		"tag":         {"tagSpecification_1": "owner=shop"},
		"tag-and":     {"tagSpecification_1": "owner=shop", "iops": "5000"},
	}
	theirs, ours := annotate(t, incumbent, cases), annotate(t, zonal, cases)
	for name := range cases {
		if want, made := theirs[name]; !made || !reflect.DeepEqual(ours[name], want) {
			t.Errorf("%s:\nZonal:         %+v\nthe incumbent: %+v", name, ours[name], want)
		}
	}
}

func TestAnnotationsThatOneAppliedCostTheOtherNoModification(t *testing.T) {
	t.Parallel()
	bothWays(t, func(h *harness, from, to driver) {
		first, pvc := h.start(from, zoneA, "controller"), h.pvc("pvc-annotated", zoneA)
		pvc.Bytes = 100 << 30
		testutil.NoError(h.t, first.Create(h.ctx, pvc))
		annotations := parameters{"volumeType": "io2", "iops": "4000"}
		testutil.NoError(h.t, first.ModifyByAnnotations(h.ctx, pvc.ID, annotations))
		first.Kill()

		// The sidecar repeats a call whose success it has not recorded.
		testutil.NoError(h.t, h.start(to, zoneA, "controller").ModifyByAnnotations(h.ctx, pvc.ID, annotations))
		calls, err := h.Calls(h.ctx)
		testutil.NoError(h.t, err)
		want := sim.Shape{Type: "io2", SizeGiB: 100, IOPS: 4000}
		if got, count := h.volumes()[0].Shape, calls["ModifyVolume"].Total; got != want || count != 1 {
			h.t.Errorf("got %+v after %d modifications, want %+v after one", got, count, want)
		}
	})
}
