package process

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
	"github.com/zonal-csi/zonal/internal/usage"
)

var usageAddress = regexp.MustCompile(`"Serving usage" address="([^"]+)"`)

func (h *harness) getUsage(plugin *testbed.Plugin) string {
	h.t.Helper()
	request, err := http.NewRequestWithContext(h.ctx, http.MethodGet, "http://"+usageAddress.FindStringSubmatch(plugin.Log())[1]+usage.Path, nil)
	testutil.NoError(h.t, err)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	testutil.NoError(h.t, err)
	defer response.Body.Close()
	return string(testutil.Must(io.ReadAll(response.Body)))
}

func TestEndpointCommandAndMetricsGiveTheSameUsage(t *testing.T) {
	const name, endpoint, nothing = "ebs.example.com", "--usage-endpoint=127.0.0.1:0", `{"filesystems":[]}` + "\n"
	h := newHarness(t)
	plugin := h.plugin(zoneA, nil, "--driver-name="+name, endpoint, anyPort)
	pvc := h.attached(plugin, "measured")
	testutil.NoError(t, plugin.Stage(h.ctx, pvc))

	dir, publish := filepath.Join(h.MountDir(), "pods/uid/volumes/kubernetes.io~csi/pv"), pvc.PublishRequest()
	publish.TargetPath = filepath.Join(dir, "mount")
	data := fmt.Sprintf(`{"driverName":%q,"specVolID":"pv","volumeHandle":%q}`, name, publish.GetVolumeId())
	testutil.NoError(t, errors.Join(os.MkdirAll(dir, 0o750), os.WriteFile(filepath.Join(dir, "vol_data.json"), []byte(data), 0o600)))
	testutil.Must(plugin.NodePublishVolume(h.ctx, publish))

	served := h.getUsage(plugin)
	var report usage.Report
	var fs unix.Statfs_t
	testutil.NoError(t, errors.Join(json.Unmarshal([]byte(served), &report), unix.Statfs(publish.GetTargetPath(), &fs)))
	if len(report.Filesystems) != 1 || report.Filesystems[0].Bytes.Available != int64(fs.Bavail)*fs.Bsize {
		t.Fatalf("got %s for %+v", served, fs)
	}
	for args, want := range map[string]string{"usage": served, "usage --driver-name=" + name: served, "usage --driver-name=ebs.csi.aws.com": nothing} {
		if printed, err := runDriver(t, "AWS_REGION=", strings.Fields(args)...); err != nil || printed != want {
			t.Errorf("%s: got %s (%v), want %s", args, printed, err, want)
		}
	}
	sample := func(metric string, value int64) string {
		return fmt.Sprintf(`zonal_volume_%s{persistentvolume="pv",volume_id=%q} %g`, metric, publish.GetVolumeId(), float64(value))
	}
	bytes, inodes := report.Filesystems[0].Bytes, report.Filesystems[0].Inodes
	h.expectSamples(h.scrape(plugin, nil), sample("used_bytes", bytes.Used), sample("capacity_bytes", bytes.Capacity()),
		sample("used_inodes", inodes.Used), sample("capacity_inodes", inodes.Capacity()), sample("read_only", 0))

	if got := h.getUsage(h.plugin(zoneA, nil, "node", endpoint)); got != nothing {
		t.Errorf("a plugin of another name, without metrics, serves %s", got)
	}
}
