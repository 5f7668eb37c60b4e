// Command bench measures one driver binary, or two side by side, against the simulator.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/zonal-csi/zonal/internal/cli"
	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

const usage = `Usage: bench [flags] BINARY [BINARY]

Drives CSI drivers for EBS against the simulator, prints a table and draws a plot. It needs root.
The targets are for the first binary. A missed target or a wrong answer fails the run.`

func main() { cli.Main("bench", run) }

func run(ctx context.Context, args []string) error {
	flags := cli.NewFlagSet(usage)
	only := flags.String("only", "", "regular expression that selects scenarios by their name in the table")
	seed := flags.Uint64("seed", 1, "seed of the durations")
	plotPath := flags.String("plot", "bench.svg", "where to write the plot")
	if err := cli.Parse(flags, args); err != nil {
		return err
	}
	drivers, err := findDrivers(flags.Args())
	if err != nil {
		return err
	}
	chosen, err := choose(*only)
	if err != nil {
		return err
	}
	if err := testbed.Build(ctx); err != nil {
		return err
	}
	if err := sandbox.Enter(); err != nil {
		return fmt.Errorf("the drivers run only in namespaces with no route out: %w", err)
	}

	rows, err := measure(ctx, chosen, drivers, *seed)
	fmt.Printf("Seed %d, on %s.\n\n", *seed, hardware())
	if err := errors.Join(err, writeTable(os.Stdout, drivers, rows)); err != nil {
		return err
	}
	return errors.Join(writePlot(*plotPath, drivers, rows), checkTargets(rows))
}

// driver is a binary under test.
type driver struct{ name, path string }

func findDrivers(paths []string) (drivers []driver, err error) {
	if len(paths) < 1 || len(paths) > 2 {
		return nil, errors.New("name one driver binary or two")
	}
	for _, path := range paths {
		if path, err = filepath.Abs(path); err == nil {
			_, err = exec.LookPath(path)
		}
		if err != nil {
			return nil, err
		}
		drivers = append(drivers, driver{name: filepath.Base(path), path: path})
	}
	if len(drivers) == 2 && drivers[0].name == drivers[1].name {
		drivers[0].name, drivers[1].name = paths[0], paths[1]
	}
	return drivers, nil
}

func choose(only string) ([]scenario, error) {
	pattern, err := regexp.Compile("(?i)" + only)
	if err != nil {
		return nil, fmt.Errorf("--only: %w", err)
	}
	chosen := slices.DeleteFunc(scenarios(), func(s scenario) bool { return !pattern.MatchString(s.name) })
	if len(chosen) == 0 {
		var names []string
		for _, s := range scenarios() {
			names = append(names, s.name)
		}
		return nil, fmt.Errorf("--only %q matches none of %q", only, names)
	}
	return chosen, nil
}
