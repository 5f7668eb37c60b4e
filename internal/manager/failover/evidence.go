package failover

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/zonal-csi/zonal/internal/inventory"
)

// EC2 is polled at a tenth of the time for which a node has been silent, within these bounds.
const minPollInterval, maxPollInterval = time.Second, 30 * time.Second

// evidence is what EC2 has said of a node's instance since kubelet last wrote the node's status.
type evidence struct {
	began, nextRead time.Time
	// state is empty if the last read failed.
	state inventory.InstanceState
	// fresh is when the consistency window ends that began with the first answer "stopped". A read that begins
	// later is newer than that answer, and so than the node's last sign of life.
	fresh time.Time
	// down is set while the instance is known to be stopped or terminated.
	down bool
}

// observe takes in a read that began no sooner than asked, and ended no later than answered.
func (e *evidence) observe(instance inventory.Instance, asked, answered time.Time) {
	e.state, e.down = instance.State, false
	e.nextRead = answered.Add(min(max(answered.Sub(e.began)/10, minPollInterval), maxPollInterval))
	switch {
	case instance.State == "": // A failed read neither confirms nor contradicts the others.
	case instance.State == inventory.InstanceTerminated:
		e.down = true // No state follows this one, so it cannot be stale.
	case instance.State != inventory.InstanceStopped || instance.Hibernated:
		e.fresh = time.Time{}
	case e.fresh.IsZero():
		e.fresh = answered.Add(instance.ConsistencyWindow)
		e.nextRead = e.fresh
	case asked.After(e.fresh):
		e.down = true
	default:
		e.nextRead = e.fresh
	}
}

// readInstances asks about the nodes whose read is due. Others join the request, which costs no further call,
// unless their last read failed: a backend that is down would delay the rest. It returns the nodes that it has read.
func (c *controller) readInstances(ctx context.Context, nodes []*watchedNode) (read []*watchedNode) {
	var request inventory.Request
	asked, anyDue := c.now(), false
	for _, w := range nodes {
		due := asked.After(w.nextRead)
		switch {
		case w.instanceErr != nil:
			c.explain(w, "InstanceUnknown", "The node is not tainted, since %v", w.instanceErr)
		case w.state == inventory.InstanceTerminated: // EC2 soon stops listing it.
		case due || w.state != "":
			anyDue, read, request.Instances = anyDue || due, append(read, w), append(request.Instances, w.instance)
		}
	}
	if !anyDue {
		return nil
	}
	report, err := c.Inventory(ctx, request)
	if err == nil && len(report.Instances) != len(read) {
		err = fmt.Errorf("the driver reported %d of %d instances: run the manager and the driver at one version", len(report.Instances), len(read))
	}
	answered := c.now()
	for i, w := range read {
		var instance inventory.Instance
		if err != nil {
			instance.Error = err.Error()
		} else {
			instance = report.Instances[i]
		}
		w.observe(instance, asked, answered)
		c.explainInstance(w, instance)
	}
	return read
}

func (c *controller) explainInstance(w *watchedNode, instance inventory.Instance) {
	switch {
	case instance.State == "":
		c.explain(w, "InstanceUnknown", "The node is not tainted, since the state of instance %s is unknown: %.700s", w.instance.ID, instance.Error)
	case instance.Hibernated:
		c.explain(w, "InstanceHibernated", "The node is not tainted, since instance %s may be hibernated, and would resume with its volumes mounted", w.instance.ID)
	case instance.State != inventory.InstanceStopped && instance.State != inventory.InstanceTerminated:
		c.explain(w, "InstanceNotStopped", "The node is not tainted, since instance %s is %s. It will be once the instance is stopped", w.instance.ID, instance.State)
	}
}

// explain says why a node is left alone, but not for one whose kubelet still answers: every new node starts like that.
func (c *controller) explain(w *watchedNode, reason, format string, args ...any) {
	if w.ready == corev1.ConditionUnknown {
		c.warnOnce(w, reason, format, args...)
	}
}
