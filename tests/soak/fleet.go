package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

// A process is one run of a plugin, from its start to its kill.
type process struct {
	*testbed.Plugin
	name string
	// terminated is set once the process is dead and the simulator has finished its last request.
	terminated atomic.Bool
}

// A replica is a controller or node plugin that is restarted after each kill.
type replica struct {
	name    string
	metrics string
	command func(processName string) []string
	runs    int
	current atomic.Pointer[process]
	// instance is set only for a node plugin.
	instance sim.Instance
}

// A fleet is the controllers of two clusters, and the node plugins. The first of each kind is never killed,
// so that it shows any memory leak, and meets the other replicas' changes with stale cached state.
type fleet struct {
	*campaign
	controllers, nodes []*replica
	first, second      cluster
}

func startFleet(ctx context.Context, c *campaign) (*fleet, error) {
	f, primary := &fleet{campaign: c, first: cluster{id: "prod"}, second: cluster{id: "staging"}}, c.aws.primary
	for i, owner := range []*cluster{&f.first, &f.first, &f.second} {
		f.controllers = append(f.controllers, &replica{name: fmt.Sprint("controller-", i+1), command: func(name string) []string {
			return []string{
				"env", "AWS_REGION=" + primary.region, "AWS_ENDPOINT_URL=" + primary.endpoint, c.driver, "controller", "--v=2",
				"--backends-file=" + c.path("backends.yaml"), "--read-lag-bound=" + consistencyWindow.String(), "--zone-fallback",
				"--modify-volume-request-handler-timeout=20ms", "--user-agent-extra=" + name, "--k8s-tag-cluster-id=" + owner.id,
			}
		}})
		owner.controllers = append(owner.controllers, f.controllers[i])
	}
	for i, instance := range c.aws.loopBacked.cloud().Instances() {
		f.nodes = append(f.nodes, &replica{name: fmt.Sprint("node-", i+1), instance: instance, command: func(string) []string {
			return []string{
				testbed.Binary("zonal-sim"), "exec", "--state-dir", c.path("sim"), "--on", instance.ID, "--",
				"env", "PATH=" + c.tools.dir + ":" + os.Getenv("PATH"), c.driver, "node", "--v=2",
			}
		}})
	}
	// The network namespace is ours, so any port is free.
	f.controllers[0].metrics, f.nodes[0].metrics = "127.0.0.1:3301", "127.0.0.1:3302"
	for _, p := range slices.Concat(f.controllers, f.nodes) {
		if err := f.start(ctx, p); err != nil {
			return f, err
		}
	}
	return f, nil
}

func (f *fleet) start(ctx context.Context, p *replica) error {
	p.runs++
	name := fmt.Sprint(p.name, "-", p.runs)
	command := p.command(name)
	if p.metrics != "" {
		command = append(command, "--http-endpoint="+p.metrics)
	}
	plugin, err := testbed.Launch(ctx, f.path("logs"), name, command...)
	if err == nil {
		p.current.Store(&process{Plugin: plugin, name: name})
	}
	return err
}

// terminate also finds a crash, which the callers of the process cannot tell from a kill.
func (f *fleet) terminate(dying *process) error {
	crash := noCrash.unless(!dying.Exited(), "%s exited by itself: see %[1]s.log", dying.name)
	err := errors.Join(crash, dying.Close(), os.Remove(dying.Socket))
	f.aws.gates.named(dying.name).close()
	dying.terminated.Store(true)
	return err
}

func (f *fleet) killControllers(ctx, faultPhase context.Context, round int) error {
	return f.kill(ctx, faultPhase, newRNG(f.seed, fmt.Sprint("controller kills ", round)), controllerKill, f.first.controllers[1:])
}

func (f *fleet) killSecondCluster(ctx, faultPhase context.Context, round int) error {
	return f.kill(ctx, faultPhase, newRNG(f.seed, fmt.Sprint("second cluster's kills ", round)), "second cluster's controller", f.second.controllers)
}

func (f *fleet) killNodes(ctx, faultPhase context.Context, round int) error {
	return f.kill(ctx, faultPhase, newRNG(f.seed, fmt.Sprint("node kills ", round)), "node plugin", f.nodes[1:])
}

func (f *fleet) kill(ctx, faultPhase context.Context, d *rng, kind string, among []*replica) error {
	for pause(faultPhase, d.upTo(3*time.Second)) {
		p := pick(d, among...)
		if err := errors.Join(f.terminate(p.current.Load()), f.start(ctx, p)); err != nil {
			return err
		}
		f.counters.add(kills, kind)
	}
	return nil
}

func (f *fleet) close() (err error) {
	for _, p := range slices.Concat(f.controllers, f.nodes) {
		if current := p.current.Load(); current != nil && !current.terminated.Load() {
			err = errors.Join(err, f.terminate(current))
		}
	}
	return err
}
