// Command zonal-driver is the CSI plugin for Amazon EBS.
package main

import (
	"context"
	"fmt"
	"os"

	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/cli"
	"github.com/zonal-csi/zonal/internal/version"
	"github.com/zonal-csi/zonal/pkg/driver"
)

func main() { cli.Main("zonal-driver", run) }

func run(ctx context.Context, args []string) error {
	opts, err := parseOptions(args)
	if err != nil {
		return err
	}
	if opts.version {
		return version.Print(os.Stdout)
	}
	if opts.mode == hookMode {
		return runPreStopHook(ctx, opts)
	}
	config, err := assemble(ctx, opts)
	if err != nil {
		return err
	}
	listener, err := driver.Listen(ctx, opts.endpoint)
	if err != nil {
		return fmt.Errorf("--endpoint: %w", err)
	}
	klog.InfoS("Serving", "driver", config.Name, "version", version.String(), "mode", opts.mode,
		"address", listener.Addr().String(), "expansion", config.Expansion)
	if config.Node != nil {
		go liftStartupTaint(ctx, opts)
	}
	return driver.Serve(ctx, listener, config)
}

// assemble builds only what the mode needs: a node touches no credentials, and a controller with a
// region touches no metadata.
func assemble(ctx context.Context, opts *options) (config driver.Config, err error) {
	config = opts.config
	if opts.mode != nodeMode {
		config.Controller = &opts.controller
		if config.Controller.Backends, err = newBackends(ctx, opts); err != nil {
			return config, err
		}
	}
	if opts.mode != controllerMode {
		config.Node, err = newNode(ctx, opts)
	}
	return config, err
}
