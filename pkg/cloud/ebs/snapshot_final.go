package ebs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/internal/recovery"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/recent"
)

// finalSnapshotMaxAge is how long after its completion a final snapshot still stands for its volume. EC2 does not say
// whether the volume has been used since. It is well above the sidecars' longest retry interval.
const finalSnapshotMaxAge = 2 * time.Hour

// unusedTag is on no volume, so removing it only shows whether the volume exists.
const unusedTag = ec2tag.Prefix + "unused"

func (r recoveryClient) GetBeforeDelete(ctx context.Context, id cloud.VolumeID) (cloud.Volume, error) {
	r.recent.ForgetVolumeMissing(id)
	var window recent.Window
	for next := r.read.volume.Poll(ctx, id); ; {
		read, err := next()
		if err != nil && !window.IsZero() {
			return cloud.Volume{}, interrupted(err, "reads do not show volume %s, which is either deleted or very new", id)
		}
		if err != nil {
			return cloud.Volume{}, lookupError(err, "volume "+string(id))
		}
		switch v := r.recent.Volume(read); {
		case !v.Gone():
			return v.Export(), nil
		case read.Value != nil, r.recent.IsVolumeDeleted(id):
			return cloud.Volume{}, nil
		case r.recent.IsVolumeTooNew(id, read.Began):
			continue
		case window.IsZero(): // Another controller may just have created it.
			if window = r.recent.VolumeDeleteWaits(id); r.isMissing(ctx, id, window) {
				r.noteMissing(id)
				return cloud.Volume{}, r.missingVolume(id)
			}
		}
		if !window.Contains(read.Began) {
			return cloud.Volume{}, nil
		}
	}
}

// isMissing reports whether a mutating request, unlike a read, says before the window ends that there is no such volume.
func (r recoveryClient) isMissing(ctx context.Context, id cloud.VolumeID, window recent.Window) bool {
	ctx, cancel := context.WithDeadline(ctx, window.End())
	defer cancel()
	return errors.Is(r.TagVolume(ctx, id, []string{unusedTag}, nil), cloud.ErrNotFound)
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
