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
	return driver.Serve(ctx, listener, config)
}
