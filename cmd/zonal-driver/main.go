// Command zonal-driver is the CSI plugin for Amazon EBS.
package main

import (
	"context"
	"fmt"
	"os"

	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/cli"
	"github.com/zonal-csi/zonal/internal/memorylimit"
	"github.com/zonal-csi/zonal/internal/telemetry"
	"github.com/zonal-csi/zonal/internal/version"
	"github.com/zonal-csi/zonal/pkg/driver"
)

func main() { cli.Main("zonal-driver", run) }

func run(ctx context.Context, args []string) error {
	opts, err := parseOptions(args)
	if err != nil {
		return err
	}
	tuneRuntime(opts.mode)
	if opts.version {
		return version.Print(os.Stdout)
	}
	if opts, err = withNodeConfig(ctx, opts, args); err != nil {
		return err
	}
	if err := opts.logging.Start(); err != nil {
		return err
	}
	switch opts.mode {
	case hookMode:
		return opts.logging.Report(runPreStopHook(ctx, opts))
	case labelerMode:
		return opts.logging.Report(runLabeler(ctx, opts))
	case inventoryMode:
		return printInventory(ctx, opts, os.Stdin, os.Stdout)
	case usageMode:
		return printUsage(ctx, opts, os.Stdout)
	default:
		return opts.logging.Report(serve(ctx, opts))
	}
}

func serve(ctx context.Context, opts *options) error {
	memorylimit.Apply()
	metrics := newMetrics(opts)
	config, err := assemble(ctx, opts)
	if err != nil {
		return err
	}
	if config.Node != nil {
		stop, err := serveUsage(ctx, opts, metrics)
		if err != nil {
			return err
		}
		defer stop()
	}
	if metrics != nil {
		stop, err := serveMetrics(ctx, opts, metrics, config.Node)
		if err != nil {
			return err
		}
		defer stop()
	}
	if opts.tracing {
		var stop func()
		if config.Stats, stop, err = telemetry.StartTracing(ctx, "ebs-csi-"+string(opts.mode)); err != nil {
			return fmt.Errorf("--enable-otel-tracing: %w", err)
		}
		defer stop()
	}
	listener, err := driver.Listen(ctx, opts.endpoint)
	if err != nil {
		return fmt.Errorf("--endpoint: %w", err)
	}
	klog.InfoS("Serving", "driver", config.Name, "version", version.String(), "mode", opts.mode,
		"address", listener.Addr().String(), "expansion", config.Expansion)
	if config.Node != nil {
		go removeStartupTaint(ctx, opts)
	}
	return driver.Serve(ctx, listener, config)
}

// assemble builds only what the mode needs: a node touches no credentials, and a controller with a
// region touches no metadata.
func assemble(ctx context.Context, opts *options) (config driver.Config, err error) {
	config = opts.config
	if opts.mode != nodeMode {
		config.Controller = &opts.controller
		config.Controller.OnStop = func(handover driver.Handover) { releaseLeases(ctx, opts, handover) }
		if err := connectPVCTags(opts); err != nil {
			return config, err
		}
		registry, err := newBackends(ctx, opts)
		if err != nil {
			return config, err
		}
		config.Controller.Backends, config.Controller.Inventory = registry, newCollector(opts, registry).Report
	}
	if opts.mode != controllerMode {
		config.Node, err = newNode(ctx, opts)
	}
	return config, err
}
