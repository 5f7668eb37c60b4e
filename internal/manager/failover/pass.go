package failover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/inventory"
)

// A node counts towards MaxNodes from when it is tainted until it lists no attached volume, within these bounds.
// Kubernetes takes a volume off that list as the detach begins, and never if a pod that tolerates the taint uses it.
const minFailoverTime, maxFailoverTime = 30 * time.Second, 10 * time.Minute

// watchedNode is a node that is not Ready or has our taint.
type watchedNode struct {
	*node
	evidence

	// outdated is a resourceVersion that a write has shown the cache to be behind.
	outdated string
	// retryAt follows a request that failed.
	retryAt time.Time
	// taintSent is when a taint may last have been written. The cache shows it later.
	taintSent time.Time
	// warned holds the reasons of the events so far.
	warned []string
}

func (w *watchedNode) isFailingOver(now time.Time) bool {
	age := now.Sub(w.taintedAt())
	return now.Sub(w.taintSent) < minFailoverTime || age < minFailoverTime || (w.hasVolumes && age < maxFailoverTime)
}

func (w *watchedNode) mayWrite(now time.Time) bool {
	return w.resourceVersion != w.outdated && !now.Before(w.retryAt)
}

// pass is given every node that is not Ready or has our taint.
func (c *controller) pass(ctx context.Context, nodes []*node) {
	c.watch(nodes)
	var untainted []*watchedNode
	room := c.MaxNodes
	for _, w := range c.watched {
		switch {
		case w.isReady():
			c.lift(ctx, w)
			continue
		case w.isTainted():
			c.deleteTerminatingPods(ctx, w)
		case w.resourceVersion != w.outdated:
			untainted = append(untainted, w)
		}
		if w.isFailingOver(c.now()) {
			room--
		}
	}
	waiting := c.failOver(ctx, untainted, room)

	tainted := 0
	for _, w := range c.watched {
		if w.isTainted() || (w.resourceVersion == w.outdated && w.isFailingOver(c.now())) {
			tainted++
		}
	}
	c.nodesMetric.WithLabelValues("tainted").Set(float64(tainted))
	c.nodesMetric.WithLabelValues("waiting").Set(float64(waiting))
	c.nodesMetric.WithLabelValues("unreachable").Set(float64(len(c.watched) - tainted - waiting))
}

// watch forgets the nodes that are back or deleted, and the evidence that kubelet has outlived or a taint has used.
func (c *controller) watch(nodes []*node) {
	watched := make(map[types.UID]*watchedNode, len(nodes))
	for _, n := range nodes {
		w := c.watched[n.uid]
		if w == nil {
			w = &watchedNode{}
		}
		if w.node == nil || !w.heartbeat.Equal(n.heartbeat) || w.instance != n.instance || w.isTainted() {
			w.evidence = evidence{began: c.now()}
		}
		w.node, watched[n.uid] = n, w
	}
	c.watched = watched
}

// failOver taints the nodes whose instances are down, as far as there is room, and counts those that must wait.
func (c *controller) failOver(ctx context.Context, nodes []*watchedNode, room int) (waiting int) {
	slices.SortFunc(nodes, byUrgency)
	// A node whose taint got no answer has its place already.
	hasPlace := func(w *watchedNode) bool { return room > 0 || w.isFailingOver(c.now()) }
	for _, w := range nodes {
		if w.down && hasPlace(w) && w.mayWrite(c.now()) {
			w.nextRead = time.Time{} // The instance may have started while the node waited.
		}
	}
	read := c.readInstances(ctx, nodes)
	for _, w := range nodes {
		switch {
		case !w.down:
		case !hasPlace(w):
			waiting++
			c.warnOnce(w, "FailoverWaiting", "Instance %s is %s, but the node must wait: --failover-max-nodes allows %d at once", w.instance.ID, w.state, c.MaxNodes)
		case w.mayWrite(c.now()) && (w.state == inventory.InstanceTerminated || slices.Contains(read, w)):
			counted := w.isFailingOver(c.now())
			if c.taint(ctx, w); !counted && w.isFailingOver(c.now()) {
				room--
			}
		}
	}
	return waiting
}

// byUrgency puts the nodes that hold volumes first, and then those that have been silent longest.
func byUrgency(a, b *watchedNode) int {
	switch {
	case a.hasVolumes == b.hasVolumes:
		return cmp.Or(a.began.Compare(b.began), cmp.Compare(a.name, b.name))
	case a.hasVolumes:
		return -1
	}
	return 1
}

func (c *controller) warnOnce(w *watchedNode, reason, format string, args ...any) {
	if !slices.Contains(w.warned, reason) {
		w.warned = append(w.warned, reason)
		c.record(w, corev1.EventTypeWarning, reason, format, args...)
	}
}

func (c *controller) record(w *watchedNode, eventType, reason, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	klog.InfoS(message, "node", w.name, "reason", reason)
	c.Events.Eventf(w.object(), nil, eventType, reason, "Failover", "%s", message)
}
