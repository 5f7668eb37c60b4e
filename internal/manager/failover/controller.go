// Package failover taints a node out-of-service once its instance is stopped or terminated, so that its pods and
// volumes move, and lifts the taint when the node is Ready again. docs/guides/fail-over.md has the rules.
//
// The taint is the only state. What the process remembers is evidence, which a new leader gathers again.
package failover

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/manager/informer"
)

const (
	// passInterval can be short, since a pass that has nothing due only reads the cache.
	passInterval = 500 * time.Millisecond
	// passTimeout bounds the age of the read that a taint is based on.
	passTimeout = 30 * time.Second
)

// Options configures failover.
type Options struct {
	// MaxNodes is how many nodes may be failing over at once.
	MaxNodes int
}

// Dependencies are what the manager provides.
type Dependencies struct {
	Kube      kubernetes.Interface
	Events    events.EventRecorder
	Inventory func(context.Context, inventory.Request) (inventory.Report, error)
	// Driver is the driver's name.
	Driver string
}

type controller struct {
	Options
	Dependencies

	now         func() time.Time
	watched     map[types.UID]*watchedNode
	nodesMetric *prometheus.GaugeVec
	taintsTotal prometheus.Counter
}

func newController(dependencies Dependencies, options Options) *controller {
	return &controller{
		Options: options, Dependencies: dependencies, now: time.Now,
		nodesMetric: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "zonal_failover_nodes", Help: "Nodes that the manager has tainted, that wait for their turn, or that are not Ready and not known to be stopped.",
		}, []string{"state"}),
		taintsTotal: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "zonal_failover_taints_total", Help: "Times that the manager has tainted a node out-of-service.",
		}),
	}
}

// Add has the manager's leader run failover.
func Add(m ctrl.Manager, dependencies Dependencies, options Options) error {
	c := newController(dependencies, options)
	return errors.Join(metrics.Registry.Register(c.nodesMetric), metrics.Registry.Register(c.taintsTotal), m.Add(manager.RunnableFunc(c.run)))
}

func (c *controller) run(ctx context.Context) error {
	nodes := informer.New(c.Kube.CoreV1().Nodes(), "", &corev1.Node{}, func(n *corev1.Node) *node { return nodeOf(n, c.Driver) })
	if !informer.Start(ctx, nodes) {
		return nil
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, passTimeout)
		defer cancel()
		var troubled []*node
		for n := range nodes.All() {
			if *n != nil {
				troubled = append(troubled, *n)
			}
		}
		c.pass(ctx, troubled)
	}, passInterval)
	return nil
}
