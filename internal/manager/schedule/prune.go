package schedule

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/inventory"
)

const pruneTimeout = 10 * time.Minute

// prune has the driver delete this cluster's expired snapshots, which no VolumeSnapshot stands for.
func (c *controller) prune(ctx context.Context) {
	limited, cancel := context.WithTimeout(ctx, pruneTimeout)
	defer cancel()
	report, err := c.Inventory(limited, inventory.Request{Recovery: &inventory.RecoveryRequest{Prune: &inventory.Prune{}}})
	if err == nil {
		err = c.countPruned(report)
	}
	if err != nil && ctx.Err() == nil {
		klog.ErrorS(err, "Cannot delete every expired snapshot")
		c.metrics.pruneFailures.Inc()
	}
}

func (c *controller) countPruned(report inventory.Report) error {
	if report.Recovery == nil {
		return errors.New("the driver is older than the manager, and does not prune")
	}
	var errs []error
	for _, backend := range report.Backends {
		if backend.Error != "" {
			errs = append(errs, fmt.Errorf("backend %s: %s", backend.Name, backend.Error))
		}
	}
	for _, s := range report.Recovery.Snapshots {
		if s.PruneError == "" && !s.Locked {
			klog.InfoS("Deleted an expired snapshot", "snapshot", s.Handle, "expired", s.Expires)
			c.metrics.pruned.Inc()
		} else if !s.Locked {
			errs = append(errs, fmt.Errorf("snapshot %s: %s", s.Handle, s.PruneError))
		}
	}
	return errors.Join(errs...)
}
