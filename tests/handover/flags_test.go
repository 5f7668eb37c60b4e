package handover

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"k8s.io/client-go/util/cert"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

const metricsAddress = "127.0.0.1:3301"

// helpEntry matches a flag's name, and the word that stands for its value. A switch has none.
var helpEntry = regexp.MustCompile(`(?m)^ +(?:-\w, )?--([\w-]+)(?: (\S+))?  `)

// flagsOf gives each flag in the incumbent's --help for a mode a value that is not its default. Switches get on.
func (h *harness) flagsOf(mode, on string) map[string]string {
	h.t.Helper()
	byName := map[string]string{
		"http-endpoint": metricsAddress, "metrics-cert-file": filepath.Join(h.Dir, "cert"), "metrics-key-file": filepath.Join(h.Dir, "key"),
		"logging-format": "json", "metadata-sources": "kubernetes", "kubeconfig": os.DevNull, "vmodule": "driver=4", "v": "4", "legacy-xfs": on,
		"windows-host-process": "false", // On Linux, neither driver starts with it.
		"extra-tags":           "team=storage", "extra-volume-tags": "old=tag", "endpoint": "tcp://127.0.0.1:10000/",
	}
	byType := map[string]string{"": on, "string": "other", "int": "7", "duration": "7s", "quantity": "2Ki"}
	help, err := exec.CommandContext(h.ctx, os.Getenv(incumbentVariable), mode, "--help").CombinedOutput()
	testutil.NoError(h.t, err)
	flags := map[string]string{}
	for _, entry := range helpEntry.FindAllStringSubmatch(string(help), -1) {
		if flags[entry[1]] = byName[entry[1]]; flags[entry[1]] == "" {
			flags[entry[1]] = byType[entry[2]]
		}
	}
	if flags["kubeconfig"] == "" || slices.Contains(slices.Collect(maps.Values(flags)), "") {
		h.t.Fatalf("not every flag has a value in %v, of:\n%s", flags, help)
	}
	return flags
}

// commandLine leaves out the flags in except.
func commandLine(mode string, flags map[string]string, except ...string) []string {
	args := []string{mode}
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		if !slices.Contains(except, name) {
			args = append(args, "--"+name+"="+flags[name])
		}
	}
	return args
}

func TestZonalTakesEveryFlagInEveryMode(t *testing.T) {
	h := newHarness(t, "--disks=none")
	for _, mode := range []string{"all", "controller", "node", "metadataLabeler", "pre-stop-hook"} {
		// Neither driver takes these two together.
		for on, except := range map[string]string{"true": "volume-attach-limit", "false": "reserved-volume-attachments"} {
			// --version checks every other argument.
			args := append(commandLine(mode, h.flagsOf(mode, on), except), "--version")
			if output, err := exec.CommandContext(h.ctx, testbed.Binary("zonal-driver"), args...).CombinedOutput(); err != nil {
				t.Errorf("%q: %s", args, output)
			}
		}
	}
}

// flagEffects is what a user sees of the flags.
type flagEffects struct {
	Tags                          []string
	AttachLimit                   int64
	DeprecatedMetrics, LogsAsJSON bool
}

func TestEveryFlagAtOnceHasTheSameEffects(t *testing.T) {
	for on, except := range map[string][]string{"true": {"volume-attach-limit"}, "false": {"reserved-volume-attachments", "extra-tags"}} {
		effects := map[driver]string{}
		for _, which := range []driver{incumbent, zonal} {
			h := newHarness(t, "--disks=none")
			// The harness has no Kubernetes, and the incumbent does not apply --logging-format beside the rest.
			args := commandLine("all", h.flagsOf("all", on), append(except, "version", "kubeconfig", "metadata-sources", "vmodule",
				"log-text-split-stream", "log-json-split-stream", "log-text-info-buffer-size", "log-json-info-buffer-size")...)
			effects[which] = string(testutil.Must(json.Marshal(h.effectsOf(which, args))))
		}
		if effects[zonal] != effects[incumbent] {
			t.Errorf("with every switch %s, the incumbent gives\n%s\nand Zonal\n%s", on, effects[incumbent], effects[zonal])
		}
	}
}

func (h *harness) effectsOf(which driver, args []string) flagEffects {
	h.t.Helper()
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	testutil.NoError(h.t, err)
	testutil.NoError(h.t, os.WriteFile(filepath.Join(h.Dir, "cert"), certificate, 0o600))
	testutil.NoError(h.t, os.WriteFile(filepath.Join(h.Dir, "key"), key, 0o600))
	plugin := h.start(which, zoneA, args...)
	defer plugin.Kill()
	testutil.NoError(h.t, plugin.Create(h.ctx, h.pvc("data", zoneA)))
	info, err := plugin.NodeGetInfo(h.ctx, &csi.NodeGetInfoRequest{})
	testutil.NoError(h.t, err)

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	response, err := client.Do(testutil.Must(http.NewRequestWithContext(h.ctx, http.MethodGet, "https://"+metricsAddress+"/metrics", nil)))
	testutil.NoError(h.t, err)
	defer response.Body.Close()
	var tags []string
	for _, tag := range h.volumes()[0].Tags {
		tags = append(tags, tag.Key+"="+tag.Value)
	}
	return flagEffects{
		Tags: slices.Sorted(slices.Values(tags)), AttachLimit: info.GetMaxVolumesPerNode(),
		DeprecatedMetrics: strings.Contains(string(testutil.Must(io.ReadAll(response.Body))), "cloudprovider_aws_"),
		LogsAsJSON:        strings.Contains(plugin.Log(), `"msg":`),
	}
}
