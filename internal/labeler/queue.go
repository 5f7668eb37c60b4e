package labeler

import (
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/kube"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// A new instance may not show in EC2 at once, so the first retry is soon.
const (
	firstRetry = 500 * time.Millisecond
	lastRetry  = 5 * time.Minute
)

// target is a Node to label.
type target struct {
	name, region string
	instance     cloud.InstanceID
}

type entry struct {
	target
	// counts is what the Node's labels say, or nil.
	counts *Counts
	// due is zero while the Node waits for the next refresh.
	due   time.Time
	retry time.Duration
}

// queue implements kube.NodeObserver. Unlike client-go's workqueue, it hands out all that is due at once.
type queue struct {
	identify func(kube.Node) (cloud.Instance, error)
	wake     chan struct{}

	mu    sync.Mutex
	nodes map[string]*entry
}

func (q *queue) Replace(nodes []kube.Node) {
	q.mu.Lock()
	defer q.mu.Unlock()
	listed := sets.New[string]()
	for _, node := range nodes {
		listed.Insert(node.Name)
		q.update(node)
	}
	maps.DeleteFunc(q.nodes, func(name string, _ *entry) bool { return !listed.Has(name) })
}

func (q *queue) Update(node kube.Node) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.update(node)
}

func (q *queue) Delete(name string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.nodes, name)
}

// update makes a Node due if its instance is new, or if it has lost its labels.
func (q *queue) update(node kube.Node) {
	instance, err := q.identify(node)
	if err != nil || instance.ID.IsHyperPod() { // EC2 does not show a HyperPod node's instance.
		klog.V(4).InfoS("Not labeling the Node, which names no EC2 instance", "node", node.Name, "providerID", node.ProviderID, "reason", err)
		delete(q.nodes, node.Name)
		return
	}
	var counts *Counts
	if labeled, err := CountsOf(node); err == nil {
		counts = &labeled
	}
	t, e := target{name: node.Name, region: instance.Region, instance: instance.ID}, q.nodes[node.Name]
	if e != nil && e.target == t && (counts != nil || e.counts == nil) {
		e.counts = counts
		return
	}
	q.nodes[node.Name] = &entry{target: t, counts: counts, due: time.Now()}
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// take returns the Nodes that are due, or all of them. If there are none, it says how long to wait at most.
func (q *queue) take(all bool) (due []target, wait time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	wait = refreshPeriod
	for _, e := range q.nodes {
		switch left := time.Until(e.due); {
		case all || !e.due.IsZero() && left <= 0:
			due, e.due, wait = append(due, e.target), time.Time{}, 0
		case !e.due.IsZero():
			wait = min(wait, left)
		}
	}
	return due, wait
}

// needs reports whether the Node is still that instance's, and its labels say something else.
func (q *queue) needs(t target, counts Counts) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	e := q.nodes[t.name]
	return e != nil && e.target == t && (e.counts == nil || *e.counts != counts)
}

// finish schedules a retry, with exponential backoff, unless err is nil.
func (q *queue) finish(t target, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch e := q.nodes[t.name]; {
	case e == nil || e.target != t:
	case err == nil:
		e.retry = 0
	default:
		e.retry = min(max(2*e.retry, firstRetry), lastRetry)
		e.due = time.Now().Add(e.retry)
		klog.ErrorS(err, "Cannot label the Node", "node", t.name, "instance", t.instance, "retryIn", e.retry)
	}
}
