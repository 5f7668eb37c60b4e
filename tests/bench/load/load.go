// Package load calls a controller as the Kubernetes sidecars do, checks each success against the
// simulator's actual state, and computes EC2's own time: what the work would take if the driver added none.
package load

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

const (
	// Region holds the nodes.
	Region = "us-west-2"
	nodes  = 300
	// roomyType takes 63 volumes, so that 10,000 fit on the nodes.
	roomyType = "m7i.24xlarge"
)

// Model is the cloud that the benchmark starts from.
func Model(seed uint64) sim.Config {
	config := sim.Config{Timing: sim.Realistic(), Seed: seed, Buckets: sim.PerAction}
	for i := range nodes {
		config.Instances = append(config.Instances, sim.Instance{
			ID: fmt.Sprintf("i-%017x", i+1), Zone: fmt.Sprintf("%s%c", Region, 'a'+i%3), Type: roomyType,
		})
	}
	return config
}

// Cluster is the sidecars of one controller, and the cloud behind it.
type Cluster struct {
	driver testbed.Client
	config sim.Config
	cloud  *sim.Cloud

	provisioner, attacher *sidecar
	reconciler            reconciler
	failedRPCs            atomic.Int64
	pvcs                  int
}

// NewCluster takes a cloud and the configuration that it was made from.
func NewCluster(driver testbed.Client, config sim.Config, cloud *sim.Cloud) *Cluster {
	c := &Cluster{driver: driver, config: config, cloud: cloud}
	c.provisioner, c.attacher = newSidecar(time.Minute, &c.failedRPCs), newSidecar(6*time.Minute, &c.failedRPCs)
	c.reconciler.attachments = map[string]*volumeAttachment{}
	return c
}

// Volume is a PVC and the node that wants it.
type Volume struct {
	*testbed.PVC
	node sim.Instance
}

// NewVolumes returns PVCs that are spread evenly over the nodes.
func (c *Cluster) NewVolumes(count int) []Volume {
	volumes := make([]Volume, count)
	for i := range volumes {
		node := c.config.Instances[c.pvcs%len(c.config.Instances)]
		pvc := testbed.NewPVC(fmt.Sprintf("pvc-%08x-0000-4000-8000-000000000000", c.pvcs), node.Zone)
		pvc.Parameters = map[string]string{
			"type":                             "gp3",
			"csi.storage.k8s.io/pv/name":       pvc.Name,
			"csi.storage.k8s.io/pvc/name":      fmt.Sprint("data-db-", c.pvcs),
			"csi.storage.k8s.io/pvc/namespace": "default",
		}
		volumes[i] = Volume{pvc, node}
		c.pvcs++
	}
	return volumes
}

// Outcome is what some work cost.
type Outcome struct {
	// Took and EC2Time are a burst's total time, or the mean time of a trickle's jobs.
	Took, EC2Time time.Duration
	Elapsed       time.Duration
	// Calls counts EC2 requests, including Reads and Throttled.
	Calls, Reads, Throttled int
	FailedRPCs              int
	// Lists counts the attacher's complete lists, and ListCalls the part of Calls that came during any of its lists.
	Lists, ListCalls int
	// Republished counts the volumes that the attacher published again because of a list.
	Republished int
}

// Ratio is the time taken, as a multiple of EC2's own.
func (o Outcome) Ratio() float64 { return float64(o.Took) / float64(o.EC2Time) }

// ThrottledShare is the percentage of EC2 calls that were throttled.
func (o Outcome) ThrottledShare() float64 { return 100 * float64(o.Throttled) / float64(o.Calls) }

// Trickle starts one job after each gap.
func (c *Cluster) Trickle(ctx context.Context, gap time.Duration, jobs []Job) (Outcome, error) {
	outcome, times, err := c.run(ctx, gap, jobs)
	for i, job := range jobs {
		outcome.Took += times[i] / time.Duration(len(jobs))
		outcome.EC2Time += job.ec2Time / time.Duration(len(jobs))
	}
	return outcome, err
}

// Burst starts every job at once.
func (c *Cluster) Burst(ctx context.Context, jobs []Job) (Outcome, error) {
	outcome, _, err := c.run(ctx, 0, jobs)
	outcome.Took, outcome.EC2Time = outcome.Elapsed, burstEC2Time(c.config, jobs)
	return outcome, err
}

// Idle sends nothing but the liveness probe's calls and the attacher's lists.
func (c *Cluster) Idle(ctx context.Context, probes int) (Outcome, error) {
	jobs := make([]Job, probes)
	for i := range jobs {
		jobs[i].run = c.probe
	}
	outcome, _, err := c.run(ctx, probePeriod, jobs)
	return outcome, err
}

func (c *Cluster) run(ctx context.Context, gap time.Duration, jobs []Job) (Outcome, []time.Duration, error) {
	before, started := c.totals(), time.Now()
	times := make([]time.Duration, len(jobs))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	lists, ctx := errgroup.WithContext(ctx)
	finished := make(chan struct{})
	lists.Go(func() error { return c.reconcile(ctx, finished) })
	group, jobCtx := errgroup.WithContext(ctx)
	for i, job := range jobs {
		if sleep(jobCtx, time.Until(started.Add(time.Duration(i)*gap))) != nil {
			group.Go(jobCtx.Err)
			break
		}
		// Jobs queue in their order, since a burst's time depends on which come last.
		running := make(chan struct{})
		group.Go(func() error {
			began := time.Now()
			defer func() { times[i] = time.Since(began) }()
			close(running)
			return job.run(jobCtx)
		})
		<-running
	}
	err := group.Wait()
	elapsed := time.Since(started)
	if close(finished); err != nil {
		cancel()
	}
	err = errors.Join(err, lists.Wait())
	after := c.totals()
	if err == nil {
		err = c.checkNames()
	}
	return Outcome{
		Elapsed: elapsed, Calls: after.Calls - before.Calls, Reads: after.Reads - before.Reads,
		Throttled: after.Throttled - before.Throttled, FailedRPCs: after.FailedRPCs - before.FailedRPCs,
		Lists: after.Lists - before.Lists, ListCalls: after.ListCalls - before.ListCalls, Republished: after.Republished - before.Republished,
	}, times, err
}

// totals counts everything so far.
func (c *Cluster) totals() Outcome {
	total := Outcome{FailedRPCs: int(c.failedRPCs.Load())}
	r := &c.reconciler
	r.locked(func() { total.Lists, total.ListCalls, total.Republished = r.lists, r.calls, r.republished })
	for action, calls := range c.cloud.Calls() {
		total.Calls += calls.Total
		total.Throttled += calls.Throttled
		if strings.HasPrefix(action, "Describe") {
			total.Reads += calls.Total
		}
	}
	return total
}
