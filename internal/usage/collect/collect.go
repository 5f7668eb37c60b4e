// Package collect measures the filesystems that are mounted for this node's pods. It needs neither Kubernetes nor AWS.
package collect

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/usage"
	"github.com/zonal-csi/zonal/pkg/mounter"
)

// readTimeout is how long one stalled device can delay the usage of the others.
const readTimeout = 2 * time.Second

// Volume is a filesystem's usage, with EC2's id of its volume. A node-local volume has its handle instead.
type Volume struct {
	usage.Filesystem
	ID string
}

// Collector is safe for concurrent use.
type Collector struct {
	driver string
	stats  func(volumeID, path string) (mounter.Stats, error)
	// turn admits one collection at a time, so that many requests cost no more memory or threads than one.
	turn chan struct{}
	// reading has the name of each PV whose read has not returned.
	reading sync.Map
}

// New returns a Collector of the named driver's volumes. With no name, it takes every volume that has an EBS handle.
func New(driver string, m *mounter.Mounter) *Collector {
	return &Collector{driver: driver, stats: m.Stats, turn: make(chan struct{}, 1)}
}

// Volumes returns the volumes that respond, sorted by the name of their PV.
func (c *Collector) Volumes(ctx context.Context) ([]Volume, error) {
	volumes, _, err := c.collect(ctx)
	return volumes, err
}

func (c *Collector) collect(ctx context.Context) (volumes []Volume, unresponsive []string, err error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	found, err := findPublished(c.driver)
	if err != nil {
		return nil, nil, err
	}
	volumes, unresponsive = c.readAll(found)
	return volumes, unresponsive, nil
}

// readAll reads in parallel. It neither repeats nor waits for a read that an earlier collection gave up on.
func (c *Collector) readAll(found map[string]published) (volumes []Volume, unresponsive []string) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	type result struct {
		name   string
		volume *Volume
	}
	results, started := make(chan result, len(found)), 0
	for name, pv := range found {
		if _, stalled := c.reading.LoadOrStore(name, true); stalled {
			continue
		}
		started++
		go func() {
			volume := c.read(ctx, pv)
			c.reading.Delete(name)
			results <- result{name, volume}
		}()
	}
	unanswered := maps.Clone(found)
	for ; started > 0 && ctx.Err() == nil; started-- {
		select {
		case r := <-results:
			if delete(unanswered, r.name); r.volume != nil {
				volumes = append(volumes, *r.volume)
			}
		case <-ctx.Done():
		}
	}
	for _, pv := range unanswered {
		klog.V(2).InfoS("Cannot read the usage of a volume", "volume", pv.volumeID, "reason", "its device does not respond")
	}
	slices.SortFunc(volumes, func(a, b Volume) int { return strings.Compare(a.PersistentVolume, b.PersistentVolume) })
	return volumes, slices.Sorted(maps.Keys(unanswered))
}

// read tries each pod's mount, since any of them may have been unmounted by now. It returns nil if none can be read.
func (c *Collector) read(ctx context.Context, pv published) *Volume {
	for _, path := range pv.paths {
		stats, err := c.stats(pv.volumeID, path)
		if err == nil && !stats.Block {
			return &Volume{ID: pv.volumeID, Filesystem: usage.Filesystem{
				PersistentVolume: pv.persistentVolume, Bytes: countsOf(stats.Bytes), Inodes: countsOf(stats.Inodes), ReadOnly: !pv.writable,
			}}
		}
		klog.V(2).InfoS("Leaving a mount out of the usage report", "path", path, "reason", err)
		if ctx.Err() != nil {
			break
		}
	}
	return nil
}

func countsOf(u mounter.Usage) usage.Counts {
	return usage.Counts{Used: u.Used, Available: u.Available}
}

// Report is Volumes as other programs read it.
func (c *Collector) Report(ctx context.Context) (usage.Report, error) {
	volumes, unresponsive, err := c.collect(ctx)
	report := usage.Report{Filesystems: make([]usage.Filesystem, len(volumes)), Unresponsive: unresponsive}
	for i, volume := range volumes {
		report.Filesystems[i] = volume.Filesystem
	}
	return report, err
}

// ServeHTTP answers with the Report as JSON.
func (c *Collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	report, err := c.Report(r.Context())
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(report) // It fails only if the client has left.
}
