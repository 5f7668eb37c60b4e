package ebs

import (
	"context"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// GetVolume implements cloud.Volumes.
func (c *Connection) GetVolume(ctx context.Context, id cloud.VolumeID) (cloud.Volume, error) {
	v, err := c.existing(id, c.volumes.watch(ctx, id))
	if err != nil {
		return cloud.Volume{}, err
	}
	return v.export(), nil
}

// existing returns the next reading of a volume, corrected by what this process did lately, or
// ErrNotFound. It waits for a volume that is too new to show.
func (c *Connection) existing(id cloud.VolumeID, next func() (reading[*volume], error)) (*volume, error) {
	for {
		seen, err := next()
		switch {
		case err != nil:
			return nil, unread(err, "volume "+string(id))
		case seen.value == nil && c.lag.mayHide(c.created.get(id), seen.began) && !c.isDeleted(id):
			continue
		case seen.value.gone() || c.isDeleted(id):
			return nil, cause.Errorf(cloud.ErrNotFound, "volume %s does not exist in %s: check the handle and its region", id, c.region)
		}
		return c.corrected(seen), nil
	}
}

func (c *Connection) isDeleted(id cloud.VolumeID) bool { return !c.deleted.get(id).IsZero() }
