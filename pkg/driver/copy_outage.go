package driver

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/recovery"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

const (
	// A destination that has kept a call waiting for outageAfter, in vain, is not called for outageCooldown.
	outageAfter    = 15 * time.Second
	outageCooldown = 30 * time.Second
)

// outages has the last such failure of each destination.
type outages struct{ byLocation sync.Map }

type outage struct {
	seen time.Time
	err  error
}

func isUnanswered(err error) bool {
	return errors.Is(err, cloud.ErrUnavailable) || errors.Is(err, cloud.ErrPending)
}

// inDestination fails at once during an outage. The snapshotter has ten workers, and new snapshots would
// otherwise queue behind every snapshot that waits for its copy to be made or deleted.
func (c *controller) inDestination(ctx context.Context, at cloud.Location, work func(recovery.Client) error) error {
	stored, _ := c.outages.byLocation.Load(at)
	if last, _ := stored.(outage); time.Since(last.seen) < outageCooldown {
		return cause.ReasonOf(last.err).Errorf(cloud.ErrUnavailable, "a call there has just failed: %v", last.err)
	}
	began := time.Now()
	client, err := c.recovery.Recovery(ctx, at)
	if err == nil {
		err = work(client)
	}
	if isUnanswered(err) && time.Since(began) >= outageAfter {
		c.outages.byLocation.Store(at, outage{time.Now(), err})
	}
	return err
}
