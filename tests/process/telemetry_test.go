package process

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

const anyPort = "--http-endpoint=127.0.0.1:0"

var metricsAddress = regexp.MustCompile(`"Serving metrics" address="([^"]+)"`)

// scrape speaks TLS if it is given roots.
func (h *harness) scrape(plugin *testbed.Plugin, roots *x509.CertPool) string {
	h.t.Helper()
	scheme := "http://"
	if roots != nil {
		scheme = "https://"
	}
	request, err := http.NewRequestWithContext(h.ctx, http.MethodGet, scheme+metricsAddress.FindStringSubmatch(plugin.Log())[1]+"/metrics", nil)
	testutil.NoError(h.t, err)
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}
	response, err := transport.RoundTrip(request)
	testutil.NoError(h.t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	testutil.NoError(h.t, err)
	return string(page)
}

func (h *harness) expectSamples(page string, samples ...string) {
	h.t.Helper()
	for _, sample := range samples {
		if !strings.Contains(page, "\n"+sample+"\n") {
			h.t.Fatalf("want %s in\n%s", sample, page)
		}
	}
}

func TestMetricsFollowAVolumesLifecycle(t *testing.T) {
	h := newHarness(t)
	plugin := h.plugin(zoneA, nil, anyPort, "--deprecated-metrics", "--csi-mount-point-prefix="+h.MountDir())
	testutil.NoError(h.t, h.Inject(h.ctx, sim.Fault{Action: "AttachVolume", Kind: sim.Refuse, Code: "RequestLimitExceeded", Times: 1}))
	pvc := h.attached(plugin, "measured")
	h.expect(plugin.Delete(h.ctx, pvc), codes.FailedPrecondition, "VolumeInUse")
	h.expectSamples(h.scrape(plugin, nil),
		`aws_ebs_csi_api_request_duration_seconds_count{request="AttachVolume"} 1`,
		`aws_ebs_csi_api_request_throttles_total{operation_name="AttachVolume"} 1`,
		`aws_ebs_csi_api_request_errors_total{code="VolumeInUse",request="DeleteVolume"} 1`,
		`cloudprovider_aws_api_request_duration_seconds_count{request="AttachVolume"} 1`,
		`cloudprovider_aws_api_throttled_requests_total{operation_name="AttachVolume"} 1`,
		`cloudprovider_aws_api_request_errors{code="VolumeInUse",request="DeleteVolume"} 1`,
		`aws_ebs_csi_ec2_collector_scrapes_total 1`,
		`aws_ebs_csi_nvme_collector_errors_total{instance_id="`+nodeA+`"} 0`,
		`zonal_rpc_duration_seconds_count{code="OK",method="CreateVolume"} 1`,
		`zonal_rpc_duration_seconds_count{code="FailedPrecondition",method="DeleteVolume"} 1`,
		`zonal_rpc_wait_seconds_count{cause="ec2",method="ControllerPublishVolume"} 1`,
		`zonal_pacing_wait_seconds_count{request="AttachVolume"} 2`,
		`zonal_pending_operations{operation="create",state="creating"} 0`,
		`zonal_pending_operations{operation="attach",state="attaching"} 0`)

	const busy = `zonal_pending_operations{operation="detach",state="busy"} `
	testutil.NoError(h.t, h.Inject(h.ctx, sim.Fault{Action: "DetachVolume", Kind: sim.Stall}))
	ctx, giveUp := context.WithCancel(h.ctx)
	defer giveUp()
	go func() { _ = plugin.Detach(ctx, pvc, nodeA) }()
	testutil.Eventually(t, "the busy detach", func() bool { return strings.Contains(h.scrape(plugin, nil), busy+"1") })
	giveUp()
	testutil.Eventually(t, "the call's end", func() bool {
		return strings.Contains(h.scrape(plugin, nil), `zonal_rpc_in_flight{method="ControllerUnpublishVolume"} 0`)
	})
	h.expectSamples(h.scrape(plugin, nil), busy+"1")
	testutil.NoError(h.t, h.ClearFaults(h.ctx))
	testutil.NoError(h.t, plugin.Detach(h.ctx, pvc, nodeA))
	h.expectSamples(h.scrape(plugin, nil), busy+"0")
}

// writeCertificate makes a new self-signed pair, and returns the roots that trust it alone.
func (h *harness) writeCertificate(certFile, keyFile string) *x509.CertPool {
	h.t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	testutil.NoError(h.t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	testutil.NoError(h.t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	testutil.NoError(h.t, err)
	chain, roots := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), x509.NewCertPool()
	testutil.NoError(h.t, os.WriteFile(certFile, chain, 0o600))
	testutil.NoError(h.t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	roots.AppendCertsFromPEM(chain)
	return roots
}

func TestMetricsOverTLSFollowARenewedCertificate(t *testing.T) {
	const sample = `zonal_pending_operations{operation="detach",state="busy"} 0`
	h := newHarness(t)
	certFile, keyFile := filepath.Join(h.Dir, "tls.crt"), filepath.Join(h.Dir, "tls.key")
	args := []string{"controller", anyPort, "--metrics-cert-file=" + certFile, "--metrics-key-file=" + keyFile}
	if output, err := runDriver(t, "AWS_REGION=us-west-2", args...); err == nil || !strings.Contains(output, "tls.crt") {
		t.Fatalf("without the files: got %s (%v)", output, err)
	}
	roots := h.writeCertificate(certFile, keyFile)
	controller := h.plugin(zoneA, nil, args...)
	h.expectSamples(h.scrape(controller, roots), sample)
	roots = h.writeCertificate(certFile, keyFile)
	h.expectSamples(h.scrape(controller, roots), sample)
	testutil.NoError(h.t, os.Remove(keyFile))
	h.expectSamples(h.scrape(controller, roots), sample)
}

func TestJSONLogIsJSONThroughoutAndHoldsNoCredential(t *testing.T) {
	h := newHarness(t)
	controller := h.plugin(zoneA, []string{"AWS_ACCESS_KEY_ID=hush-id", "AWS_SECRET_ACCESS_KEY=hush-key", "AWS_SESSION_TOKEN=hush-token"},
		"controller", "--logging-format=json", "--v=10", "--aws-sdk-debug-log", "--user-agent-extra=kustomize", "--log-json-split-stream")
	h.expect(controller.Delete(h.ctx, h.attached(controller, "logged")), codes.FailedPrecondition, "")
	testutil.NoError(h.t, controller.Stop())
	failure, err := runDriver(t, "", "controller", "--logging-format=json")
	if err == nil {
		t.Fatal("a controller with no region started")
	}

	log := controller.Log() + failure
	for line := range strings.Lines(log) {
		var entry struct{ Caller, Msg string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Caller == "" || entry.Msg == "" {
			t.Errorf("not an entry: %s", line)
		}
	}
	for text, want := range map[string]bool{
		"Action=CreateVolume": true, " kustomize": true, `"v":2`: true, "has no effect": true, "set AWS_REGION": true, "hush-": false, "Signature": false,
	} {
		if strings.Contains(log, text) != want {
			t.Errorf("%q in the log: want %v", text, want)
		}
	}
}
