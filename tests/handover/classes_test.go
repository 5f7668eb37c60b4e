package handover

import (
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

type parameters = map[string]string

func (h *harness) pvcsOfEachClass() []*testbed.PVC {
	const key = "arn:aws:kms:us-west-2:111122223333:key/11111111-2222-3333-4444-555555555555"
	shared := testbed.Block()
	shared.AccessMode.Mode = csi.VolumeCapability_AccessMode_MULTI_NODE_MULTI_WRITER
	var pvcs []*testbed.PVC
	for name, class := range map[string]struct {
		gib            int64
		class, mutable parameters
		capability     *csi.VolumeCapability
	}{
		"default":      {gib: 1},
		"gp2":          {gib: 10, class: parameters{"type": "gp2"}},
		"gp3-fast":     {gib: 100, class: parameters{"type": "gp3", "iops": "6000", "throughput": "500"}},
		"gp3-capped":   {gib: 10, class: parameters{"iops": "9000"}},
		"io1-ratio":    {gib: 20, class: parameters{"type": "io1", "iopsPerGB": "25"}},
		"io1-capped":   {gib: 10, class: parameters{"type": "io1", "iopsPerGB": "100"}},
		"io2-raised":   {gib: 4, class: parameters{"type": "io2", "iopsPerGB": "10", "allowAutoIOPSPerGBIncrease": "true"}},
		"io2-kept":     {gib: 10, class: parameters{"type": "io2", "iopsPerGB": "50", "allowAutoIOPSIncreaseOnModify": "true"}},
		"io2-shared":   {gib: 4, class: parameters{"type": "io2", "iops": "1000"}, capability: shared},
		"st1":          {gib: 125, class: parameters{"type": "st1"}},
		"sc1":          {gib: 125, class: parameters{"TYPE": "sc1"}},
		"standard":     {gib: 1, class: parameters{"type": "standard"}},
		"encrypted":    {gib: 1, class: parameters{"encrypted": "true"}},
		"own-key":      {gib: 1, class: parameters{"encrypted": "true", "kmsKeyId": key}},
		"ext4-options": {gib: 1, class: parameters{"blockSize": "4096", "inodeSize": "512", "ext4BigAlloc": "true", "ext4ClusterSize": "16384"}},
		"initialized":  {gib: 1, class: parameters{"blockAttachUntilInitialized": "true"}},
		"attributes": {
			gib: 50, class: parameters{"type": "gp2", "tagSpecification_1": "tier=class"},
			mutable: parameters{"type": "gp3", "iops": "4000", "throughput": "200", "tagSpecification_1": "tier=attributes"},
		},
		"tags": {gib: 1, class: parameters{
			"tagSpecification_1": "Name={{ .PVCNamespace }}/{{ .PVCName }}",
			"tagSpecification_2": `app={{ .PVCName | field "-" 0 | toUpper }} {{ .PVName | substring 0 3 }} {{ .PVCName | contains "data" }}`,
			"tagSpecification_3": "team=the class", "tagSpecification_4": "query=a=b c", "tagSpecification_5": "empty=",
		}},
	} {
		pvc := h.pvc("pvc-"+name, zoneA)
		pvc.Bytes, pvc.Mutable = class.gib*testbed.GiB, class.mutable
		pvc.Parameters = parameters{
			"csi.storage.k8s.io/pvc/name": "data-" + name, "csi.storage.k8s.io/pvc/namespace": "shop", "csi.storage.k8s.io/pv/name": pvc.Name,
		}
		maps.Copy(pvc.Parameters, class.class)
		if class.capability != nil {
			pvc.Capability = class.capability
		}
		pvcs = append(pvcs, pvc)
	}
	return pvcs
}

func (h *harness) createAll(plugin *testbed.Plugin, pvcs []*testbed.PVC) {
	h.t.Helper()
	var group errgroup.Group
	for _, pvc := range pvcs {
		group.Go(func() error {
			if err := plugin.Create(h.ctx, pvc); err != nil {
				return fmt.Errorf("%s: %w", pvc.Name, err)
			}
			return nil
		})
	}
	testutil.NoError(h.t, group.Wait())
}

// changeSome expands and modifies volumes, since a class also says what those do.
func (h *harness) changeSome(plugin *testbed.Plugin, pvcs map[string]*testbed.PVC) {
	h.t.Helper()
	var group errgroup.Group
	for _, name := range []string{"pvc-io2-kept", "pvc-io1-ratio"} {
		pvcs[name].Bytes *= 2
		group.Go(func() error { return plugin.Expand(h.ctx, pvcs[name]) })
	}
	for name, mutable := range map[string]parameters{
		"pvc-gp3-fast":   {"iops": "7000", "throughput": "600"},
		"pvc-standard":   {"type": "gp3"},
		"pvc-io1-capped": {"type": "io2", "iops": "20000"},
		"pvc-attributes": {"tagSpecification_1": "owner=shop", "tagDeletion_1": "tier"},
	} {
		group.Go(func() error {
			_, err := plugin.ControllerModifyVolume(h.ctx, &csi.ControllerModifyVolumeRequest{VolumeId: pvcs[name].ID, MutableParameters: mutable})
			return err
		})
	}
	testutil.NoError(h.t, group.Wait())
}

// tagMap leaves out the record of a snapshot's PVC, which only Zonal writes.
func tagMap(tags []sim.Tag) parameters {
	all := parameters{}
	for _, tag := range tags {
		all[tag.Key] = tag.Value
	}
	delete(all, "ebs.csi.aws.com/pvc")
	return all
}

// outcome is what a user can see of a volume or snapshot, except its id.
type outcome struct {
	sim.Shape
	Zone, Key, Token        string
	Encrypted, MultiAttach  bool
	Tags, Context, Topology parameters
	FastRestoreZones        []string
	LockMode                string
}

// outcomes has one driver make everything on a simulator of its own, and returns it by name.
func outcomes(t *testing.T, which driver, args []string) map[string]outcome {
	h := newHarness(t)
	plugin, pvcs := h.start(which, zoneA, args...), h.pvcsOfEachClass()
	h.createAll(plugin, pvcs)
	byName := map[string]*testbed.PVC{}
	for _, pvc := range pvcs {
		byName[pvc.Name] = pvc
	}
	clone := h.pvc("pvc-clone", zoneA)
	clone.Source = fromVolume(byName["pvc-encrypted"])
	testutil.NoError(h.t, plugin.Create(h.ctx, clone))
	byName[clone.Name] = clone
	h.changeSome(plugin, byName)

	h.snapshot(plugin, "snapshot-plain", byName["pvc-default"], nil)
	h.snapshot(plugin, "snapshot-locked", byName["pvc-gp2"], parameters{"lockMode": "governance", "lockDuration": "1"})
	h.snapshot(plugin, "snapshot-fast", byName["pvc-own-key"], parameters{"fastSnapshotRestoreAvailabilityZones": zoneA + ", " + zoneB})
	h.snapshot(plugin, "snapshot-tags", byName["pvc-tags"], parameters{
		"csi.storage.k8s.io/volumesnapshot/name": "nightly", "csi.storage.k8s.io/volumesnapshot/namespace": "shop",
		"csi.storage.k8s.io/volumesnapshotcontent/name": "content-1", "tagSpecification_1": "team=the class",
		"tagSpecification_2": "of={{ .VolumeSnapshotNamespace }}/{{ .VolumeSnapshotName }}/{{ .VolumeSnapshotContentName }}",
	})

	all := map[string]outcome{}
	for _, v := range h.volumes() {
		pvc := byName[v.Tag("CSIVolumeName")]
		all[pvc.Name] = outcome{
			Shape: v.Shape, Zone: v.Zone, Key: v.KMSKeyID, Token: v.Token, Encrypted: v.Encrypted, MultiAttach: v.MultiAttach,
			Tags: tagMap(v.Tags), Context: pvc.Attributes, Topology: pvc.Topology,
		}
	}
	for _, s := range h.snapshots() {
		made := outcome{Key: s.KMSKeyID, Encrypted: s.Encrypted, Tags: tagMap(s.Tags), FastRestoreZones: s.FastRestoreZones}
		if s.Lock != nil {
			made.LockMode = s.Lock.Mode
		}
		all[s.Tag("CSIVolumeSnapshotName")] = made
	}
	if want := len(byName) + 4; len(all) != want {
		t.Fatalf("the %s made %d things, want %d", which, len(all), want)
	}
	return all
}

func TestBothMakeTheSameVolumesAndSnapshotsWithTheSameTags(t *testing.T) {
	needIncumbent(t)
	t.Parallel()
	for name, args := range map[string]string{"no flags": "", "cluster tags": "--k8s-tag-cluster-id=prod --extra-tags=team=storage,namespace={{.PVCNamespace}}"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			theirs, ours := outcomes(t, incumbent, strings.Fields(args)), outcomes(t, zonal, strings.Fields(args))
			for name, want := range theirs {
				if !reflect.DeepEqual(ours[name], want) {
					t.Errorf("%s:\nZonal:         %+v\nthe incumbent: %+v", name, ours[name], want)
				}
			}
		})
	}
}

func TestBothReportTheSameNode(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	var infos []*csi.NodeGetInfoResponse
	for _, which := range []driver{incumbent, zonal} {
		info, err := h.start(which, zoneA).NodeGetInfo(h.ctx, &csi.NodeGetInfoRequest{})
		testutil.NoError(h.t, err)
		infos = append(infos, info)
	}
	if !proto.Equal(infos[0], infos[1]) {
		t.Fatalf("the incumbent reports %v, and Zonal %v", infos[0], infos[1])
	}
}
