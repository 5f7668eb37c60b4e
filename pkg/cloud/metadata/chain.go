// Package metadata learns the instance's identity from IMDSv2 or from its Kubernetes Node. It needs
// no AWS credentials.
package metadata

import (
	"context"
	"strings"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// retryBetter spaces out the tries of a source that has never answered, each of which may take seconds.
const retryBetter = time.Minute

// Source is one way to learn of the instance.
type Source struct {
	Name string
	cloud.Metadata
}

// Chain implements cloud.Metadata over several sources. It moves to a better source when that starts
// to answer, and never back: its last answer stands in, so that a passing fault changes nothing.
type Chain struct {
	sources []Source

	mu sync.Mutex
	// best is the index of the best source that has ever answered, or len(sources).
	best        int
	last        cloud.Instance
	stale       bool
	triedBetter time.Time
}

// NewChain takes the sources in order of preference.
func NewChain(sources ...Source) *Chain { return &Chain{sources: sources, best: len(sources)} }

// Instance implements cloud.Metadata.
func (c *Chain) Instance(ctx context.Context) (cloud.Instance, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	known, first := c.best < len(c.sources), c.best
	if !known || time.Since(c.triedBetter) >= retryBetter {
		first, c.triedBetter = 0, time.Now()
	}
	var faults []string
	for i := first; i <= c.best && i < len(c.sources); i++ {
		instance, err := c.sources[i].Instance(ctx)
		if err != nil {
			faults = append(faults, err.Error())
			continue
		}
		if i != c.best {
			klog.InfoS("Identified the instance", "source", c.sources[i].Name, "instance", instance.ID, "passedOver", faults)
		}
		c.best, c.last, c.stale = i, instance, false
		return instance, nil
	}
	err := cause.Errorf(cloud.ErrUnavailable, "%s", strings.Join(faults, "; and "))
	if !known {
		return cloud.Instance{}, err
	}
	if !c.stale {
		klog.ErrorS(err, "Keeping to what was last read of the instance", "source", c.sources[c.best].Name)
	}
	c.stale = true
	return c.last, nil
}
