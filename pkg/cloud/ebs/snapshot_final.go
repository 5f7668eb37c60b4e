package ebs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/recovery"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// finalSnapshotMaxAge is how long after its completion a final snapshot still stands for its volume. EC2 does not say
// whether the volume has been used since. It is well above the sidecars' longest retry interval.
const finalSnapshotMaxAge = 2 * time.Hour

func (r recoveryClient) GetVolume(ctx context.Context, id cloud.VolumeID) (cloud.Volume, error) {
	v, err := r.awaitVolume(id, r.read.volume.Poll(ctx, id), func(id cloud.VolumeID, t time.Time) bool {
		return r.recent.IsVolumeTooNew(id, t) || r.recent.JustStarted(t) && !r.recent.IsVolumeDeleted(id)
	})
	if err != nil {
		return cloud.Volume{}, err
	}
	return v.Export(), nil
}

// TakeFinal follows a snapshot that is too old with another, which is incremental, and named after it. The old one
// is left to expire: if it were deleted, a stale read could still show it as complete.
func (r recoveryClient) TakeFinal(ctx context.Context, spec cloud.SnapshotSpec, retention time.Duration, lastAttached time.Time) error {
	spec.Tags = append(slices.Clip(spec.Tags), cloud.Tag{Key: recovery.RetentionTag, Value: recovery.FormatRetention(retention)})
	for {
		snapshot, isRecent, err := r.findOrCreate(ctx, spec)
		if errors.Is(err, cloud.ErrNotFound) { // DeleteVolume would take that for success.
			return cause.Errorf(cloud.ErrUnavailable, "%v", err)
		}
		if err != nil {
			return err
		}
		id := snapshot.Handle.ID
		// EC2's clock is known only to the second.
		missesWrites := !isRecent && !lastAttached.IsZero() && snapshot.Started.Add(-time.Second).Before(r.ec2.Now().Add(-time.Since(lastAttached)))
		for next := r.read.snapshot.PollLater(ctx, id); snapshot.Pending; {
			percent := snapshot.Percent
			isRecent = true
			if snapshot, err = r.nextRead(id, next); err != nil {
				return interrupted(err, "snapshot %s is %d%% "+cause.PercentComplete, id, percent)
			}
			if snapshot == nil {
				return cause.Errorf(cloud.ErrUnavailable, "snapshot %s was deleted before it was complete; a retry takes another", id)
			}
		}
		switch age := r.ec2.Now().Sub(cmp.Or(snapshot.CompletionTime, snapshot.Started)); {
		case snapshot.Source.ID != spec.Source:
			return cause.Errorf(cloud.ErrNeedsAttention, "snapshot %s has the name %q, but is of volume %s: retag it", id, spec.Name, snapshot.Source.ID)
		case snapshot.Failed:
			return errors.Join(cause.Errorf(cloud.ErrUnavailable, "snapshot %s failed (%s); a retry takes another", id, cmp.Or(snapshot.Failure, "no reason given")),
				r.DeleteSnapshot(ctx, id))
		case snapshot.Ready && !missesWrites && (isRecent || age < min(finalSnapshotMaxAge, retention/2)):
			return nil
		}
		spec.Name = recovery.FinalName(spec.Source) + "-after-" + string(id)
	}
}
