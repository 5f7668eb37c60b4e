package integration

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

type values = map[string]string

func withMergeWindow(s *settings) { s.driver.Controller.MergeWindow = 2 * time.Second }

func (w *world) modifyWithin(ctx context.Context, pvc *testbed.PVC, attributes values) error {
	_, err := w.ControllerModifyVolume(ctx, &csi.ControllerModifyVolumeRequest{VolumeId: pvc.ID, MutableParameters: attributes})
	return err
}

func (w *world) modify(pvc *testbed.PVC, attributes values) error {
	return w.modifyWithin(w.ctx(), pvc, attributes)
}

func (w *world) createdAs(name string, gib int64, class values) *testbed.PVC {
	w.t.Helper()
	pvc := testbed.NewPVC(name, zoneA)
	pvc.Bytes, pvc.Parameters = gib*testbed.GiB, class
	testutil.NoError(w.t, w.Create(w.ctx(), pvc))
	return pvc
}

func (w *world) expectShape(pvc *testbed.PVC, want sim.Shape) {
	w.t.Helper()
	if v := w.actual(pvc); v.Shape != want || (v.Modification != nil && v.Modification.State == "modifying") {
		w.t.Fatalf("EC2 has %+v and modification %+v, want a usable %+v", v.Shape, v.Modification, want)
	}
}

// together sends an expansion and a modification half a second apart.
func (w *world) together(pvc *testbed.PVC, gib int64, attributes values, expandFirst bool) (expanded, modified error) {
	pvc.Bytes = gib * testbed.GiB
	ctx := w.ctx()
	calls := []func(){func() { modified = w.modifyWithin(ctx, pvc, attributes) }, func() { expanded = w.Expand(ctx, pvc) }}
	if expandFirst {
		calls[0], calls[1] = calls[1], calls[0]
	}
	var running sync.WaitGroup
	for _, call := range calls {
		running.Go(call)
		time.Sleep(500 * time.Millisecond)
	}
	running.Wait()
	return expanded, modified
}

func TestAttributesSetTypeAndPerformance(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		attributes values
		want       sim.Shape
	}{
		"both figures":    {values{"iops": "4000", "Throughput": " 200"}, sim.Shape{Type: "gp3", SizeGiB: 10, IOPS: 4000, Throughput: 200}},
		"too many IOPS":   {values{"iops": "90000"}, sim.Shape{Type: "gp3", SizeGiB: 10, IOPS: 5000, Throughput: 125}},
		"too few IOPS":    {values{"type": "io2", "iops": "1"}, sim.Shape{Type: "io2", SizeGiB: 10, IOPS: 100}},
		"the older key":   {values{"volumeType": "io2", "iops": "500"}, sim.Shape{Type: "io2", SizeGiB: 10, IOPS: 500}},
		"type beats it":   {values{"volumeType": "io2", "type": "gp3"}, sim.Shape{Type: "gp3", SizeGiB: 10, IOPS: 3000, Throughput: 125}},
		"a ratio alone":   {values{"iopspergb": "400"}, sim.Shape{Type: "gp3", SizeGiB: 10, IOPS: 3000, Throughput: 125}},
		"an allowed one":  {values{"iopspergb": "400", "allowautoiopsincreaseonmodify": "true"}, sim.Shape{Type: "gp3", SizeGiB: 10, IOPS: 4000, Throughput: 125}},
		"nothing to do":   {values{"type": "", "iops": "3000"}, sim.Shape{Type: "gp3", SizeGiB: 10, IOPS: 3000, Throughput: 125}},
		"throughput only": {values{"throughput": "750"}, sim.Shape{Type: "gp3", SizeGiB: 10, IOPS: 3000, Throughput: 750}},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, sim.Config{ReadLag: 3 * time.Second}, func(w *world) {
				pvc := w.createdAs("tuned", 10, nil)
				calls := 1
				if w.actual(pvc).Shape == test.want {
					calls = 0
				}
				for range 2 {
					testutil.NoError(w.t, w.modify(pvc, test.attributes))
					w.expectShape(pvc, test.want)
					w.Client = w.newController()
				}
				w.expectCalls("ModifyVolume", calls)
			}, withMergeWindow)
		})
	}
}

func TestExpansionAndModificationBecomeOneCall(t *testing.T) {
	t.Parallel()
	for _, expandFirst := range []bool{true, false} {
		inWorld(t, sim.Config{}, func(w *world) {
			pvc := w.created("both")
			// These figures fit only the new size.
			expanded, modified := w.together(pvc, 20, values{"iops": "8000", "throughput": "1000"}, expandFirst)
			testutil.NoError(w.t, expanded)
			testutil.NoError(w.t, modified)
			w.expectShape(pvc, sim.Shape{Type: "gp3", SizeGiB: 20, IOPS: 8000, Throughput: 1000})
			w.expectCalls("ModifyVolume", 1)
		}, withMergeWindow)
	}
}

func TestBadAttributesDoNotSpoilAnExpansionThatComesWithThem(t *testing.T) {
	t.Parallel()
	for _, expandFirst := range []bool{true, false} {
		inWorld(t, sim.Config{}, func(w *world) {
			pvc := w.created("half")
			expanded, modified := w.together(pvc, 20, values{"throughput": "5", "tagSpecification": "a=b"}, expandFirst)
			testutil.NoError(w.t, expanded)
			w.expect(modified, codes.InvalidArgument, "125 to 2000")
			w.expectShape(pvc, sim.Shape{Type: "gp3", SizeGiB: 20, IOPS: 3000, Throughput: 125})
			w.expectCalls("CreateTags", 0)
		}, withMergeWindow)
	}
}

func TestChangingBackIsNotAnsweredFromAnOldRead(t *testing.T) {
	t.Parallel()
	for seed := range uint64(10) {
		timing := sim.Realistic()
		timing.Optimize = sim.Span{}
		inWorld(t, sim.Config{Seed: seed, Timing: timing, ReadLag: 8 * time.Second, ShuffleReads: true}, func(w *world) {
			pvc := w.createdAs("fickle", 10, nil)
			for _, step := range []struct {
				text string
				iops int
			}{{"4000", 4000}, {"3000", 3000}, {"4000", 4000}} {
				w.retry(time.Minute, func(ctx context.Context) error { return w.modifyWithin(ctx, pvc, values{"iops": step.text}) })
				w.expectShape(pvc, sim.Shape{Type: "gp3", SizeGiB: 10, IOPS: step.iops, Throughput: 125})
			}
			w.expectCalls("ModifyVolume", 3)
		})
	}
}

func TestExpansionKeepsTheRatioOnlyOnRequestAndNeverLowersIOPS(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		plain := w.createdAs("plain", 10, values{"type": "io2", "iopsPerGB": "50"})
		kept := w.createdAs("kept", 10, values{"type": "io2", "iopsPerGB": "50", "allowAutoIOPSIncreaseOnModify": "true"})
		testutil.NoError(w.t, w.expandTo(plain, 20))
		testutil.NoError(w.t, w.expandTo(kept, 20))
		w.expectShape(plain, sim.Shape{Type: "io2", SizeGiB: 20, IOPS: 500})
		w.expectShape(kept, sim.Shape{Type: "io2", SizeGiB: 20, IOPS: 1000})

		time.Sleep(time.Hour)
		testutil.NoError(w.t, w.modify(kept, values{"iops": "5000"}))
		time.Sleep(time.Hour)
		testutil.NoError(w.t, w.expandTo(kept, 30))
		w.expectShape(kept, sim.Shape{Type: "io2", SizeGiB: 30, IOPS: 5000})
	})
}

func TestModificationLimitDelaysAPerformanceChangeButNotTags(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		pvc := w.created("rationed")
		for gib := range int64(4) {
			testutil.NoError(w.t, w.expandTo(pvc, 10+gib))
			time.Sleep(time.Hour)
		}
		free := w.actual(pvc).Modified[0].Add(24 * time.Hour)
		w.expect(w.modify(pvc, values{"iops": "4000"}), codes.Unavailable, "cool-down", free.UTC().Format(time.RFC3339))
		testutil.NoError(w.t, w.modify(pvc, values{"iops": "3000", "tagSpecification": "team=db"}))
	})
}

func TestModifySetsAndDeletesTagsButNeverTheDrivers(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		pvc := w.createdAs("tagged", 1, values{"tagSpecification_1": "old=1", "tagSpecification_2": "kept=1"})
		testutil.NoError(w.t, w.modify(pvc, values{
			"tagDeletion_1": " old", "tagSpecification_1": "owner=a = {{ .PVCName | toUpper }}", "csi.storage.k8s.io/pvc/name": "data",
		}))
		if v := w.actual(pvc); v.Tag("old") != "" || v.Tag("kept") != "1" || v.Tag("owner") != "a = DATA" {
			w.t.Fatalf("got %v", v.Tags)
		}
		for _, attributes := range []values{
			{"tagDeletion": "CSIVolumeName"}, {"tagSpecification": "csivolumename=x"}, {"tagDeletion": "ebs.csi.aws.com/cluster"},
			{"tagSpecification": "kubernetes.io/cluster/other=owned"},
		} {
			w.expect(w.modify(pvc, attributes), codes.InvalidArgument, "reserved")
		}
		w.expect(w.modify(pvc, values{"tagDeletion": strings.Repeat("k", 129)}), codes.InvalidArgument, "1 to 128")
		many := values{"type": "gp2"}
		for n := range 47 {
			many["tagSpecification"+strings.Repeat("x", n)] = strings.Repeat("k", n+1) + "=v"
		}
		w.expect(w.modify(pvc, many), codes.InvalidArgument, "51 tags")
		w.expectCalls("ModifyVolume", 0)
		w.expectCalls("CreateTags", 1)
		w.expectCalls("DeleteTags", 1)
	})
}

func TestModifyRejectsWhatCannotBe(t *testing.T) {
	t.Parallel()
	inWorld(t, sim.Config{}, func(w *world) {
		pvc := w.created("stubborn")
		w.expect(w.modify(pvc, values{"type": "st1"}), codes.InvalidArgument, "125 GiB")
		w.expect(w.modify(pvc, values{"type": "gp2", "iops": "100"}), codes.InvalidArgument, "take no iops")
		w.expect(w.modify(pvc, values{"thruput": "200"}), codes.InvalidArgument, `did you mean "throughput"`)
		w.expect(w.modify(&testbed.PVC{ID: "vol-0123456789abcdef0"}, values{"iops": "3000"}), codes.NotFound)
		w.expect(w.modify(&testbed.PVC{ID: "local-ebs://dev/xvdbz"}, values{"iops": "3000"}), codes.InvalidArgument, "node-local")
		w.expectCalls("ModifyVolume", 0)
	})
}
