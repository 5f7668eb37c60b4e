// Package labeler records on each Node how many network interfaces and other volumes its instance has, so that a node
// plugin without IMDS can compute its attach limit.
package labeler

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/kube"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

const (
	refreshPeriod = time.Hour
	// concurrentReads is as many values as a filter of DescribeInstances takes.
	concurrentReads = 200
	// readTimeout limits how long a backend that is down delays the Nodes of the others.
	readTimeout = 20 * time.Second
)

// Cluster is the part of kube.Client that the labeler uses.
type Cluster interface {
	WatchNodes(ctx context.Context, observer kube.NodeObserver)
	PVVolumes(ctx context.Context, driver string) (sets.Set[cloud.VolumeID], error)
	LabelNode(ctx context.Context, name string, labels map[string]string) error
}

// Labeler labels every Node at start and hourly, and a new one at once.
type Labeler struct {
	// Driver is the driver's name. The scheduler counts its PVs against the attach limit, so the labeler does not.
	Driver   string
	Cluster  Cluster
	Identify func(kube.Node) (cloud.Instance, error)
	// Attachments must batch concurrent calls.
	Attachments func(ctx context.Context, region string, id cloud.InstanceID) (cloud.InstanceAttachments, error)
}

// Run returns when ctx ends.
func (l Labeler) Run(ctx context.Context) {
	q := &queue{identify: l.Identify, wake: make(chan struct{}, 1), nodes: map[string]*entry{}}
	var watcher sync.WaitGroup
	defer watcher.Wait()
	watcher.Go(func() { l.Cluster.WatchNodes(ctx, q) })
	refresh := time.NewTicker(refreshPeriod)
	defer refresh.Stop()
	for all := false; ctx.Err() == nil; {
		due, wait := q.take(all)
		l.label(ctx, q, due)
		all = false
		select {
		case <-ctx.Done():
		case <-q.wake:
		case <-time.After(wait):
		case <-refresh.C:
			all = true
		}
	}
}

// label lists the PVs at most once, and after it has read EC2: a volume has its PV before it is attached.
func (l Labeler) label(ctx context.Context, q *queue, targets []target) {
	pvVolumes := sync.OnceValues(func() (sets.Set[cloud.VolumeID], error) { return l.Cluster.PVVolumes(ctx, l.Driver) })
	for _, r := range l.read(ctx, targets) {
		counts, err := Counts{Interfaces: r.Interfaces}, r.err
		if err == nil && len(r.Volumes) > 0 {
			var ofPVs sets.Set[cloud.VolumeID]
			ofPVs, err = pvVolumes()
			counts.Volumes = len(slices.DeleteFunc(slices.Clone(r.Volumes), ofPVs.Has))
		}
		if err == nil && q.needs(r.target, counts) {
			if err = l.Cluster.LabelNode(ctx, r.name, counts.labels()); err == nil {
				klog.InfoS("Labeled the Node", "node", r.name, "interfaces", counts.Interfaces, "nonCSIVolumes", counts.Volumes)
			}
		}
		if ctx.Err() != nil {
			return
		}
		q.finish(r.target, err)
	}
}

type reading struct {
	target
	cloud.InstanceAttachments
	err error
}

func (l Labeler) read(ctx context.Context, targets []target) []reading {
	readings := make([]reading, len(targets))
	for i, t := range targets {
		readings[i].target = t
	}
	for some := range slices.Chunk(readings, concurrentReads) {
		bounded, cancel := context.WithTimeout(ctx, readTimeout)
		var reads sync.WaitGroup
		for i := range some {
			r := &some[i]
			reads.Go(func() { r.InstanceAttachments, r.err = l.Attachments(bounded, r.region, r.instance) })
		}
		reads.Wait()
		cancel()
	}
	return readings
}
