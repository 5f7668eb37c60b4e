package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/telemetry"
	"github.com/zonal-csi/zonal/internal/usage"
	"github.com/zonal-csi/zonal/internal/usage/collect"
	"github.com/zonal-csi/zonal/pkg/mounter"
)

// printUsage answers kubectl-zonal, which runs it in a node plugin's pod. Without --driver-name it cannot know
// the name that the plugin runs under, and so covers the EBS volumes of every driver.
func printUsage(ctx context.Context, opts *options, out io.Writer) error {
	var driverName string
	if opts.driverNamed {
		driverName = opts.config.Name
	}
	report, err := collect.New(driverName, mounter.New(opts.mounter)).Report(ctx)
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(report)
}

// serveUsage gives the node's usage to the metrics and to --usage-endpoint, if they are on.
func serveUsage(ctx context.Context, opts *options, metrics *telemetry.Metrics) (stop func(), err error) {
	collector := collect.New(opts.config.Name, mounter.New(opts.mounter))
	if metrics != nil {
		metrics.Usage(collector.Volumes)
	}
	if opts.usageEndpoint == "" {
		return func() {}, nil
	}
	address, stop, err := telemetry.Endpoint{Address: opts.usageEndpoint}.Serve(ctx, http.MethodGet+" "+usage.Path, collector)
	if err != nil {
		return nil, fmt.Errorf("--usage-endpoint: %w", err)
	}
	klog.InfoS("Serving usage", "address", address.String())
	return stop, nil
}
