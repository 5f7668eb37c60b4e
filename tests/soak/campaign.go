package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
)

const (
	// consistencyWindow is both how stale the simulator's reads can be, and the controllers' --read-lag-bound.
	consistencyWindow = 500 * time.Millisecond
	// operationTimeout is how long an operation may take once the faults have stopped.
	operationTimeout = 3 * time.Minute

	volumesAtOnce, dataVolumesAtOnce = 150, 6
	sharedNamesAtOnce                = 20
	maxFaultPhase                    = 40 * time.Second
)

// A campaign is a series of rounds. Each round runs volume lifecycles while it injects faults. It then
// stops the faults, lets the lifecycles finish, and checks that nothing has leaked.
type campaign struct {
	options
	dir      string
	unshare  func() error
	counters counters
	faultsOn atomic.Bool

	aws   *aws
	fleet *fleet
	tools *tools
}

func startCampaign(ctx context.Context, o options) (c *campaign, err error) {
	c = &campaign{options: o}
	if c.dir, err = os.MkdirTemp("", "zonal-soak-"); err != nil {
		return c, err
	}
	if err := errors.Join(os.Mkdir(c.path("mounts"), 0o750), os.Mkdir(c.path("logs"), 0o750)); err != nil {
		return c, err
	}
	if c.unshare, err = sandbox.Share(c.path("mounts")); err != nil {
		return c, err
	}
	if c.tools, err = newTools(c.path("tools")); err != nil {
		return c, err
	}
	if c.aws, err = startAWS(ctx, c); err != nil {
		return c, err
	}
	c.fleet, err = startFleet(ctx, c)
	return c, err
}

func (c *campaign) path(name string) string { return filepath.Join(c.dir, name) }

func (c *campaign) run(ctx context.Context) error {
	started := time.Now()
	var footprints footprintLog
	for round := 1; c.wantsOperations() || c.wantsKills() || c.wantsNodeOperations(); round++ {
		if err := c.round(ctx, round); err != nil {
			return err
		}
		if err := footprints.measure(ctx, c.fleet); err != nil {
			return err
		}
		fmt.Printf("Round %d ended at %s: %d controller operations, %d kills, %d node operations. When idle, %s\n", round, time.Since(started).Round(time.Second),
			c.counters.total(controllerOperations), c.counters.count(kills, controllerKill), c.counters.total(nodeOperations), footprints.latest())
	}
	return footprints.checkFlat(c.counters.total(controllerOperations))
}

func (c *campaign) wantsOperations() bool {
	return c.counters.total(controllerOperations) < c.operations
}
func (c *campaign) wantsKills() bool { return c.counters.count(kills, controllerKill) < c.kills }
func (c *campaign) wantsNodeOperations() bool {
	return c.counters.total(nodeOperations) < c.nodeOperations
}

func (c *campaign) round(outer context.Context, round int) error {
	if err := c.aws.renew(round); err != nil {
		return err
	}
	c.faultsOn.Store(true)
	if err := c.tools.arm(c.seed); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(outer)
	faultPhase, endFaults := context.WithTimeout(ctx, maxFaultPhase)
	defer endFaults()

	populate := func(kind string, workers int, live func(*lifecycle, context.Context) error) {
		for worker := range workers {
			group.Go(func() error {
				for n := 0; faultPhase.Err() == nil; n++ {
					l := c.newLifecycle(fmt.Sprintf("%s-%d-%d-%d", kind, round, worker, n))
					if err := live(l, ctx); err != nil {
						return fmt.Errorf("%s: %w\n%s", l.pvc.Name, err, l.history())
					}
				}
				return nil
			})
		}
	}
	populate("volume", volumesAtOnce, (*lifecycle).controllerOnly)
	populate("shared", sharedNamesAtOnce, (*lifecycle).inBothClusters)
	populate("disk", dataVolumesAtOnce, (*lifecycle).withData)
	for _, fault := range []func(ctx, faultPhase context.Context, round int) error{c.fleet.killControllers, c.fleet.killSecondCluster, c.fleet.killNodes, c.aws.disrupt} {
		group.Go(func() error { return fault(ctx, faultPhase, round) })
	}
	group.Go(func() error {
		for pause(faultPhase, 100*time.Millisecond) && (c.wantsOperations() || c.wantsKills() || c.wantsNodeOperations()) {
			continue
		}
		endFaults()
		c.faultsOn.Store(false)
		return c.tools.disarm()
	})
	if err := errors.Join(group.Wait(), c.tools.count(&c.counters)); err != nil {
		return err
	}
	if err := c.pruneFinalSnapshots(outer); err != nil {
		return err
	}
	return errors.Join(c.aws.checkEmpty(), checkUnmounted(c.path("mounts")))
}

// close ends every process, and removes every mount, loop device and file.
func (c *campaign) close(keepLogs bool) (err error) {
	if c.fleet != nil {
		err = c.fleet.close()
	}
	if keepLogs && c.logs != "" && c.dir != "" {
		err = errors.Join(err, os.RemoveAll(c.logs), os.CopyFS(c.logs, os.DirFS(c.path("logs"))))
	}
	var mounted error
	if c.unshare != nil {
		mounted = c.unshare()
	}
	if c.aws != nil {
		err = errors.Join(err, c.aws.close())
	}
	if mounted != nil {
		return errors.Join(err, mounted)
	}
	return errors.Join(err, os.RemoveAll(c.dir))
}
