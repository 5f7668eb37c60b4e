// Package handover passes volumes between Zonal and aws-ebs-csi-driver 1.64, in both directions, on
// the simulator, and gives both the same requests. ZONAL_INCUMBENT is the absolute path of that driver's binary,
// and ZONAL_INCUMBENT_CHART that of its chart.
package handover

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

const (
	incumbentVariable = "ZONAL_INCUMBENT"
	noIncumbent       = "set " + incumbentVariable + " to the absolute path of an aws-ebs-csi-driver 1.64 binary"

	zoneA, zoneB = "us-west-2a", "us-west-2b"
	nodeA, nodeB = "i-00000000000000001", "i-00000000000000002"
)

type driver string

const (
	zonal     driver = "zonal"
	incumbent driver = "incumbent"
)

func TestMain(m *testing.M) {
	if os.Getenv(incumbentVariable) == "" {
		fmt.Println("The handover and differential tests are skipped:", noIncumbent)
		os.Exit(m.Run())
	}
	if err := testbed.Build(context.Background()); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	_ = sandbox.Enter() // newHarness says so through sandbox.Need.
	os.Exit(m.Run())
}

func needIncumbent(t *testing.T) {
	t.Helper()
	path := os.Getenv(incumbentVariable)
	if path == "" {
		t.Skip(noIncumbent)
	}
	if _, err := exec.LookPath(path); err != nil || !filepath.IsAbs(path) {
		t.Fatalf("%s is not the absolute path of a program: %s", path, noIncumbent)
	}
	// The namespaces also leave another project's program with no route out.
	sandbox.Need(t, "blkid", "lsblk", "mkfs.ext4", "resize2fs", "mkfs.xfs", "xfs_growfs")
}

// bothWays runs a scenario once from each driver to the other.
func bothWays(t *testing.T, scenario func(h *harness, from, to driver)) {
	needIncumbent(t)
	for from, to := range map[driver]driver{incumbent: zonal, zonal: incumbent} {
		t.Run(fmt.Sprintf("%s to %s", from, to), func(t *testing.T) {
			t.Parallel()
			scenario(newHarness(t), from, to)
		})
	}
}

type harness struct {
	*testbed.Harness
	t   *testing.T
	ctx context.Context //nolint:containedctx // It is the test's own.
}

func newHarness(t *testing.T, simArgs ...string) *harness {
	t.Helper()
	needIncumbent(t)
	started := testbed.StartFor(t, simArgs...)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	return &harness{Harness: started, t: t, ctx: ctx}
}

// start runs either driver with the same arguments and environment, as a change of image would.
func (h *harness) start(which driver, zone string, args ...string) *testbed.Plugin {
	h.t.Helper()
	plugin, err := h.launch(which, zone, nil, args)
	testutil.NoError(h.t, err)
	return plugin
}

// launch puts its own flags after the mode and before the rest of args, which can so override them.
func (h *harness) launch(which driver, zone string, env, args []string) (*testbed.Plugin, error) {
	env = append([]string{
		"AWS_REGION=us-west-2", "CSI_NODE_NAME=", "KUBERNETES_SERVICE_HOST=",
		"AWS_SAGEMAKER_ENDPOINT=" + h.Endpoints.EC2, "AWS_ENDPOINT_URL_STS=" + h.Endpoints.EC2,
	}, env...)
	binary := testbed.Binary("zonal-driver")
	if which == incumbent {
		binary = os.Getenv(incumbentVariable)
	}
	mode := "all"
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		mode, args = args[0], args[1:]
	}
	common := []string{mode, "--metadata-sources=imds"}
	if mode != "node" {
		common = append(common, "--batching=true")
	}
	return h.StartDriver(h.ctx, binary, zone, env, append(common, args...)...)
}

// eventually waits for something that is bound to happen.
func (h *harness) eventually(what string, happened func() bool) {
	h.t.Helper()
	for ; !happened(); time.Sleep(20 * time.Millisecond) {
		if h.ctx.Err() != nil {
			h.t.Fatal("never saw", what)
		}
	}
}

func (h *harness) pvc(name, zone string) *testbed.PVC {
	pvc := testbed.NewPVC(name, zone)
	pvc.Dir = h.MountDir()
	return pvc
}

func (h *harness) volumes() []sim.Volume {
	h.t.Helper()
	volumes, err := h.Volumes(h.ctx)
	testutil.NoError(h.t, err)
	return slices.DeleteFunc(volumes, func(v sim.Volume) bool { return v.State == "deleted" })
}

func (h *harness) snapshots() []sim.Snapshot {
	h.t.Helper()
	snapshots, err := h.Snapshots(h.ctx)
	testutil.NoError(h.t, err)
	return snapshots
}

// snapshot retries its request until the snapshot is ready, as the sidecar does.
func (h *harness) snapshot(plugin *testbed.Plugin, name string, source *testbed.PVC, parameters map[string]string) (snapshot *csi.Snapshot) {
	h.t.Helper()
	h.eventually("a ready snapshot", func() bool {
		reply, err := plugin.CreateSnapshot(h.ctx, &csi.CreateSnapshotRequest{Name: name, SourceVolumeId: source.ID, Parameters: parameters})
		testutil.NoError(h.t, err)
		snapshot = reply.GetSnapshot()
		return snapshot.GetReadyToUse()
	})
	return snapshot
}

func fromSnapshot(snapshot *csi.Snapshot) *csi.VolumeContentSource {
	return &csi.VolumeContentSource{Type: &csi.VolumeContentSource_Snapshot{
		Snapshot: &csi.VolumeContentSource_SnapshotSource{SnapshotId: snapshot.GetSnapshotId()},
	}}
}

func fromVolume(pvc *testbed.PVC) *csi.VolumeContentSource {
	return &csi.VolumeContentSource{Type: &csi.VolumeContentSource_Volume{Volume: &csi.VolumeContentSource_VolumeSource{VolumeId: pvc.ID}}}
}
