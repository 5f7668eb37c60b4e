package process

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

func runDriver(t *testing.T, env string, args ...string) (string, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, testbed.Binary("zonal-driver"), append([]string{"--endpoint=" + filepath.Join(t.TempDir(), "s")}, args...)...)
	cmd.Env = append(os.Environ(), strings.Fields(env)...) // TestMain has made the environment safe.
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func TestVersionIsJSON(t *testing.T) {
	output, err := runDriver(t, "", "--version")
	var version struct{ DriverVersion, GoVersion string }
	if err != nil || json.Unmarshal([]byte(output), &version) != nil || version.DriverVersion == "" || version.GoVersion == "" {
		t.Fatalf("got %s (%v)", output, err)
	}
}

func TestBadSetupExitsWithItsCause(t *testing.T) {
	for _, test := range []struct{ env, args, words string }{
		{"", "--no-such-flag", "unknown flag"},
		{"", "controller", "set AWS_REGION"},
		{"AWS_EC2_METADATA_DISABLED=false", "controller", "set AWS_REGION"},
		{"AWS_REGION=us-west-2a", "controller", "not a region name"},
		{"AWS_REGION=us-west-2 AWS_EC2_ENDPOINT=127.0.0.1:1", "controller", "AWS_EC2_ENDPOINT"},
		{"AWS_REGION=us-west-2", "controller --endpoint=csi.sock", "--endpoint"},
		{"", "node", "AWS_EC2_METADATA_DISABLED"},
		{"", "metadataLabeler", "the metadata labeler needs Kubernetes"},
		{"", "node --metadata-sources=imsd", "imds"},
		{"CSI_NODE_NAME=", "node --metadata-sources=kubernetes", "CSI_NODE_NAME"},
		{onNode, "node --kubeconfig=/no/such/file", "--kubeconfig"},
	} {
		if output, err := runDriver(t, test.env, strings.Fields(test.args)...); err == nil || !strings.Contains(output, test.words) {
			t.Errorf("%s %s: got %q (%v), want %q", test.env, test.args, output, err, test.words)
		}
	}
}

func TestControllerWithARegionNeedsNoMetadata(t *testing.T) {
	h := newHarness(t)
	controller := h.plugin("eu-west-1a", []string{"AWS_REGION=us-west-2"}, "controller", "--driver-name=zonal.example.com", "--batching")
	info, err := controller.GetPluginInfo(h.ctx, &csi.GetPluginInfoRequest{})
	testutil.NoError(h.t, err)
	pvc := h.attached(controller, "home")
	calls, err := h.Calls(h.ctx)
	testutil.NoError(h.t, err)
	if info.GetName() != "zonal.example.com" || !strings.HasPrefix(pvc.ID, "vol-") || calls[sim.MetadataToken].Total+calls[sim.MetadataGet].Total > 0 {
		t.Fatalf("got %v, volume %s, calls %v", info, pvc.ID, calls)
	}
	_, err = controller.NodeGetInfo(h.ctx, &csi.NodeGetInfoRequest{})
	h.expect(err, codes.Unimplemented, "")
}

func TestControllerCanTakeRegionAndCredentialsFromItsInstance(t *testing.T) {
	h := newHarness(t)
	controller := h.plugin(zoneB, []string{"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_EC2_ENDPOINT="}, "controller")
	if pvc := h.attached(controller, "by-role"); pvc.Topology["topology.kubernetes.io/zone"] != zoneA {
		t.Fatalf("got %v", pvc.Topology)
	}
}

func TestNodeNeedsNoCredentialsAndOutlivesItsMetadata(t *testing.T) {
	h := newHarness(t)
	testutil.NoError(h.t, h.Inject(h.ctx, sim.Fault{Action: sim.MetadataToken, Kind: sim.Delay, Delay: sim.Duration(time.Hour)}))
	node := h.plugin(zoneB, []string{"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY="}, "node")
	_, err := node.NodeGetInfo(h.ctx, &csi.NodeGetInfoRequest{})
	h.expect(err, codes.Unavailable, "hop limit")
	_, err = node.Probe(h.ctx, &csi.ProbeRequest{})
	testutil.NoError(h.t, err)

	testutil.NoError(h.t, h.ClearFaults(h.ctx))
	info, err := node.NodeGetInfo(h.ctx, &csi.NodeGetInfoRequest{})
	testutil.NoError(h.t, err)
	calls, err := h.Calls(h.ctx)
	testutil.NoError(h.t, err)
	if info.GetNodeId() != "i-00000000000000002" || info.GetMaxVolumesPerNode() != 26 || len(calls) != 2 {
		t.Fatalf("got %v after calls %v", info, calls)
	}
}

func TestSIGTERMFinishesTheCallInFlight(t *testing.T) {
	h := newHarness(t)
	controller := h.plugin(zoneB, nil, "controller")
	testutil.NoError(h.t, h.Inject(h.ctx, sim.Fault{Action: "CreateVolume", Kind: sim.Stall}))
	created, stopped := make(chan error, 1), make(chan error, 1)
	go func() { created <- controller.Create(h.ctx, testbed.NewPVC("last", zoneA)) }()
	testutil.Eventually(t, "the volume", func() bool { volumes, _ := h.Volumes(h.ctx); return len(volumes) == 1 })
	go func() { stopped <- controller.Stop() }()
	testutil.Eventually(t, "the shutdown", func() bool { return strings.Contains(controller.Log(), "Stopping") })

	testutil.NoError(h.t, h.ClearFaults(h.ctx))
	testutil.NoError(h.t, <-created)
	testutil.NoError(h.t, <-stopped)
	if _, err := os.Stat(controller.Socket); !os.IsNotExist(err) {
		t.Fatalf("the socket was left: %v", err)
	}
}
