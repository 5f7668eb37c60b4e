package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/cli"
	"github.com/zonal-csi/zonal/internal/nvme"
	"github.com/zonal-csi/zonal/internal/telemetry"
	"github.com/zonal-csi/zonal/pkg/driver"
)

type telemetryOptions struct {
	logging           cli.Logging
	metricsEndpoint   telemetry.Endpoint
	usageEndpoint     string
	deprecatedMetrics bool
	mountPrefix       string
	tracing           bool
}

func (o *options) addTelemetryFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.metricsEndpoint.Address, "http-endpoint", "", "HOST:PORT or :PORT at which to serve /metrics")
	flags.StringVar(&o.metricsEndpoint.CertFile, "metrics-cert-file", "", "certificate chain for serving metrics over TLS")
	flags.StringVar(&o.metricsEndpoint.KeyFile, "metrics-key-file", "", "key of that certificate")
	flags.BoolVar(&o.deprecatedMetrics, "deprecated-metrics", false, "controller: also serve the cloudprovider_aws_ metrics")
	flags.StringVar(&o.mountPrefix, "csi-mount-point-prefix", "", "node: serve NVMe metrics for the volumes mounted at paths with this prefix")
	flags.StringVar(&o.usageEndpoint, "usage-endpoint", "", "node: HOST:PORT or :PORT at which to serve the usage of filesystems, for zonal-manager")
	flags.BoolVar(&o.tracing, "enable-otel-tracing", false, "export traces by OTLP over gRPC, as the OTEL_ variables say")
	flags.StringVar(&o.ebs.UserAgentExtra, "user-agent-extra", "", "controller: text to add to the user agent of EC2 requests")
	flags.BoolVar(&o.ebs.LogRequests, "aws-sdk-debug-log", false, "controller: log each EC2 request and response, without credentials")
	o.logging.AddFlags(flags)
}

func (o *options) checkTelemetry() error {
	endpoint := &o.metricsEndpoint
	endpoint.Address = strings.TrimSpace(endpoint.Address)
	o.mountPrefix = strings.TrimSpace(o.mountPrefix)
	o.usageEndpoint = strings.TrimSpace(o.usageEndpoint)
	switch {
	case lacksPort(o.usageEndpoint):
		return fmt.Errorf("--usage-endpoint %q is not HOST:PORT or :PORT, such as :3310", o.usageEndpoint)
	case lacksPort(endpoint.Address):
		return fmt.Errorf("--http-endpoint %q is not HOST:PORT or :PORT, such as :3301", endpoint.Address)
	case (endpoint.CertFile == "") != (endpoint.KeyFile == ""):
		return errors.New("--metrics-cert-file and --metrics-key-file need each other")
	case endpoint.CertFile != "" && endpoint.Address == "":
		return errors.New("--metrics-cert-file and --metrics-key-file need --http-endpoint")
	case o.mountPrefix != "" && !filepath.IsAbs(o.mountPrefix):
		o.mountPrefix = "/" + o.mountPrefix // As with --endpoint, nothing else can be meant.
	}
	return nil
}

func lacksPort(address string) bool {
	_, port, _ := net.SplitHostPort(address)
	return address != "" && port == ""
}

// newMetrics returns nil if nobody could scrape them. It comes before the services that feed them.
func newMetrics(opts *options) *telemetry.Metrics {
	if opts.metricsEndpoint.Address == "" {
		return nil
	}
	metrics := telemetry.NewMetrics()
	opts.config.Observer = metrics
	if opts.mode != nodeMode {
		opts.ebs.Observer = metrics.EC2(opts.deprecatedMetrics)
		opts.backendsLoaded = metrics.BackendsFile()
	}
	return metrics
}

func serveMetrics(ctx context.Context, opts *options, metrics *telemetry.Metrics, node *driver.NodeConfig) (stop func(), err error) {
	if node != nil {
		metrics.NVMe(func() (map[string]nvme.Stats, error) { return nvme.Mounted(opts.mountPrefix) }, node.Metadata)
	}
	address, stop, err := metrics.Serve(ctx, opts.metricsEndpoint)
	if err != nil {
		return nil, fmt.Errorf("--http-endpoint: %w", err)
	}
	klog.InfoS("Serving metrics", "address", address.String(), "tls", opts.metricsEndpoint.CertFile != "")
	return stop, nil
}
