// Command soak makes random CSI calls to real driver processes, while it kills them and injects faults.
// It checks every response against the simulator's actual state. See docs/explanation/reliability.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/zonal-csi/zonal/internal/cli"
	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

const usage = `Usage: soak [flags]

Runs until it has reached --operations, --kills and --node-operations, or has found a violation. It needs root.`

// options say how long a campaign runs, and on which driver binary.
type options struct {
	seed                              uint64
	operations, kills, nodeOperations int
	driver, logs                      string
	worstCase                         bool
	policy                            *sim.Policy
}

func main() {
	if name := filepath.Base(os.Args[0]); slices.Contains(killableTools(), name) {
		os.Exit(runWrapper(name, os.Args[1:]))
	}
	cli.Main("soak", run)
}

func run(ctx context.Context, args []string) error {
	var o options
	flags := cli.NewFlagSet(usage)
	flags.Uint64Var(&o.seed, "seed", rand.Uint64N(1<<32), "seed of every random choice; process scheduling still varies")
	flags.IntVar(&o.operations, "operations", 100_000, "controller operations to finish")
	flags.IntVar(&o.kills, "kills", 500, "times to kill a controller")
	flags.IntVar(&o.nodeOperations, "node-operations", 2000, "node operations to finish")
	flags.StringVar(&o.logs, "logs", "", "a folder for the drivers' logs after a failure")
	flags.BoolVar(&o.worstCase, "worst-case", false, "run on the simulator's worst case")
	policies := flags.StringArray("iam-policy", nil, "a file with an IAM policy of the controllers; repeatable")
	without := flags.String("without", "", "a safety check to remove from the driver; the run must then find a violation")
	if err := cli.Parse(flags, args); err != nil {
		return err
	}
	if flags.Changed("iam-policy") {
		var err error
		if o.policy, err = sim.ReadPolicy(*policies...); err != nil {
			return fmt.Errorf("--iam-policy: %w", err)
		}
	}
	if err := testbed.Build(ctx); err != nil {
		return err
	}
	if err := sandbox.Enter(); err != nil {
		return err
	}
	if *without != "" {
		return expectCaught(ctx, o, *without)
	}
	o.driver = testbed.Binary("zonal-driver")
	return soak(ctx, o)
}

func soak(ctx context.Context, o options) (err error) {
	fmt.Println("Seed", o.seed)
	c, err := startCampaign(ctx, o)
	if err == nil {
		err = c.run(ctx)
		c.counters.print(os.Stdout)
	}
	if err = errors.Join(err, c.close(err != nil)); err != nil {
		return fmt.Errorf("seed %d: %w", o.seed, err)
	}
	fmt.Println("No violation.")
	return nil
}
