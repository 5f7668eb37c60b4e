package ebs

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/batch"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/recent"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/resource"
)

// GetVolume implements cloud.Volumes.
func (c *Connection) GetVolume(ctx context.Context, id cloud.VolumeID) (cloud.Volume, error) {
	v, err := c.pollVolume(ctx, id)()
	if err != nil {
		return cloud.Volume{}, err
	}
	return v.Export(), nil
}

// getVolumes reads volumes in parallel. The result for one that does not exist is empty.
func (c *Connection) getVolumes(ctx context.Context, ids []cloud.VolumeID) ([]recent.Volume, error) {
	found := make([]recent.Volume, len(ids))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(batch.MaxKeys)
	for i, id := range ids {
		reads.Go(func() (err error) {
			if found[i], err = c.pollVolume(ctx, id)(); errors.Is(err, cloud.ErrNotFound) {
				return nil
			}
			return err
		})
	}
	return found, reads.Wait()
}

// pollVolume returns a function that gives the next read of a volume, with this process's changes laid over
// it, or ErrNotFound. It waits for a volume that is too new to show.
func (c *Connection) pollVolume(ctx context.Context, id cloud.VolumeID) func() (recent.Volume, error) {
	next := c.read.volume.Poll(ctx, id)
	return func() (recent.Volume, error) { return c.awaitVolume(id, next) }
}

// awaitVolume skips the reads that lack the volume, as long as they may have missed it.
func (c *Connection) awaitVolume(id cloud.VolumeID, next batch.Next[*resource.Volume]) (recent.Volume, error) {
	for {
		read, err := next()
		if err != nil {
			return recent.Volume{}, lookupError(err, "volume "+string(id))
		}
		if v := c.recent.Volume(read); !v.Gone() {
			return v, nil
		}
		if read.Value != nil || !c.recent.IsVolumeTooNew(id, read.Began) {
			return recent.Volume{}, c.missingVolume(id)
		}
	}
}

func (c *Connection) missingVolume(id cloud.VolumeID) error {
	return cause.Errorf(cloud.ErrNotFound, "volume %s does not exist in %s: check the handle and its region", id, c.region)
}
