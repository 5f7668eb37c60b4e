package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// scenarioTimeout is the timeout for a driver that never finishes.
	scenarioTimeout = 30 * time.Minute
	// stagger keeps the scenarios that share the machine from starting their bursts together.
	stagger = 3 * time.Second
)

// figure is one measurement.
type figure struct {
	name string
	// value is NaN where the driver could not do the work.
	value float64
	unit  unit
	// limit is the target, if there is one.
	limit *float64
}

func (f figure) missed() bool { return f.limit != nil && !(f.value <= *f.limit) }

// row is the same figure for each driver.
type row struct {
	work    string
	figures []figure
}

// checkTargets names each target that the first driver missed.
func checkTargets(rows []row) error {
	var missed []error
	for _, r := range rows {
		if f := r.figures[0]; f.missed() {
			missed = append(missed, fmt.Errorf("missed a target: %s, %s: %s is not at most %g", r.work, f.name, f.unit.format(f.value), *f.limit))
		}
	}
	return errors.Join(missed...)
}

// measure runs one phase after another. With an error, it still returns the rows of the scenarios that finished.
func measure(ctx context.Context, chosen []scenario, drivers []driver, seed uint64) ([]row, error) {
	results := make([][][]figure, len(chosen))
	for i := range results {
		results[i] = make([][]figure, len(drivers))
	}
	for _, phase := range []phase{timed, untimed, alone} {
		group, ctx := errgroup.WithContext(ctx)
		if phase == alone {
			group.SetLimit(1)
		}
		for i, s := range chosen {
			for j, d := range drivers {
				if s.phase != phase || ctx.Err() != nil {
					continue
				}
				group.Go(func() (err error) {
					results[i][j], err = measureOne(ctx, s, d, seed)
					return err
				})
				time.Sleep(stagger)
			}
		}
		if err := group.Wait(); err != nil {
			return rowsOf(chosen, results), err
		}
	}
	return rowsOf(chosen, results), ctx.Err()
}

// rowsOf takes the figures by scenario and driver, and leaves out a scenario that some driver has not finished.
func rowsOf(chosen []scenario, results [][][]figure) (rows []row) {
	for i, s := range chosen {
		if slices.ContainsFunc(results[i], func(figures []figure) bool { return figures == nil }) {
			continue
		}
		for k := range results[i][0] {
			r := row{work: s.name}
			for _, figures := range results[i] {
				r.figures = append(r.figures, figures[k])
			}
			rows = append(rows, r)
		}
	}
	return rows
}

func measureOne(ctx context.Context, s scenario, d driver, seed uint64) ([]figure, error) {
	ctx, cancel := context.WithTimeout(ctx, scenarioTimeout)
	defer cancel()
	started := time.Now()
	figures, err := s.run(ctx, d, seed)
	if err != nil {
		return nil, fmt.Errorf("%s, %s: %w", d.name, s.name, err)
	}
	fmt.Fprintf(os.Stderr, "%s, %s: done in %s\n", d.name, s.name, time.Since(started).Round(time.Second))
	return figures, nil
}
