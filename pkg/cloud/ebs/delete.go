package ebs

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/batch"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/ec2call"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/resource"
)

// DeleteVolume implements cloud.Volumes. It waits for a read that shows the deletion. Otherwise a controller
// that took over could return the volume to a CreateVolume of the same name.
func (c *Connection) DeleteVolume(ctx context.Context, id cloud.VolumeID) error {
	next, began := c.read.volume.Poll(ctx, id), c.recent.StartWindow()
	for {
		sent := time.Now()
		_, failure := c.ec2.DeleteVolume.Call(ctx, &ec2.DeleteVolumeInput{VolumeId: aws.String(string(id))})
		switch {
		case failure == nil:
			c.recent.VolumeDeleted(id)
		case failure.IsKind(cloud.ErrDenied):
			err := unlessGone(fmt.Errorf("cannot delete volume %s: %w", id, failure), c.recent.VolumeDeleteWaits(id), next,
				func(read batch.Read[*resource.Volume]) (gone, conclusive bool) { return read.Value.Gone(), true })
			if err == nil {
				c.noteMissing(id)
			}
			return err
		case !failure.IsKind(cloud.ErrNotFound) && !failure.HasCode(ec2call.CodeIncorrectState):
			return fmt.Errorf("cannot delete volume %s: %w", id, failure)
		}
		deleted := c.recent.IsVolumeDeleted(id)
		// A mutating request can miss a new volume too.
		absent := failure.IsKind(cloud.ErrNotFound) && !c.recent.IsVolumeTooNew(id, sent)

		for answered := time.Now(); deleted || time.Since(answered) < resendInterval; {
			read, err := next()
			if err != nil {
				return interrupted(err, "volume %s is being deleted", id)
			}
			if read.Value.Gone() && (read.Value != nil || absent || deleted) {
				c.recent.VolumeDeleted(id)
				c.known.remove(id)
				return nil
			}
		}
		if !began.Contains(sent) {
			return cause.Errorf(cloud.ErrUnavailable, "volume %s is still there, and was not deleted: %v", id, failure)
		}
	}
}

func (c *Connection) noteMissing(id cloud.VolumeID) {
	c.recent.VolumeMissing(id)
	c.known.remove(id)
}
