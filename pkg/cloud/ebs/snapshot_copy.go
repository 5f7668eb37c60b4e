package ebs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/internal/recovery"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/batch"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/ec2call"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/recent"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/resource"
)

// CheckDestination catches a mistyped region. Its snapshots could be neither copied nor deleted.
func (r recoveryClient) CheckDestination(ctx context.Context) error {
	_, err := r.Zones(ctx, isAnyZone)
	switch failure, _ := errors.AsType[*ec2call.Error](err); {
	case failure != nil && failure.NoSuchHost && !r.Answered():
		return cause.Errorf(cloud.ErrInvalid, "EC2 has no endpoint in %s: check the region's name", r.region)
	case failure != nil && failure.STSDown: // A role is assumed in its backend's region.
		return cause.Errorf(cloud.ErrUnavailable, "%v", err)
	}
	return err
}

func isAnyZone(cloud.Zone) bool { return true }

// Copy is idempotent although CopySnapshot has no client token, in the way that findOrCreate is. Duplicates
// hold the same data and no caller has their ids, so any of them will do.
func (r recoveryClient) Copy(ctx context.Context, source *recovery.Snapshot, spec recovery.CopySpec, offer func() error) (complete bool, err error) {
	id, volume := string(source.Handle.ID), cloud.Handle{Account: source.Owner.Account, Region: source.Owner.Region, ID: source.Source.ID}
	var offered recent.Window
	for failures := 1; ; failures++ {
		copies, err := r.readCopies(ctx, r.read.copiesOf, id, isUsable)
		if err != nil {
			return false, err
		}
		if len(copies) > 0 {
			return r.judgeCopies(ctx, source, spec, copies)
		}
		// A copy is incremental only if the volume's last one is complete.
		earlier, err := r.readCopies(ctx, r.read.copiesFrom, volume.String(), isPending)
		if err != nil || slices.ContainsFunc(earlier, isPending) {
			return false, err
		}
		if offered.IsZero() {
			if err := offer(); err != nil {
				return false, err
			}
			offered = r.recent.StartWindow()
		}
		sent := time.Now()
		switch failure := r.requestCopy(ctx, source, volume, spec); {
		case failure == nil:
			return false, nil
		case failure.HasCode(ec2call.CodeResourceLimit):
			klog.V(2).InfoS("A copy waits its turn under EC2's limit", "snapshot", source.Handle.String(), "region", r.region)
			return false, nil
		case failure.IsKind(cloud.ErrNotFound) && offered.Contains(sent): // A share is eventually consistent too.
		case !failure.ShouldRetry(failures):
			return false, failure
		}
		_ = ec2call.Sleep(ctx, ec2call.Backoff(failures)) // The next read reports an ended context.
	}
}

func isUsable(s *resource.Snapshot) bool  { return !s.Failed }
func isPending(s *resource.Snapshot) bool { return s.Pending }

// isOwnCopy is false for a copy that somebody made of the driver's, with its tags.
func isOwnCopy(s *resource.Snapshot) bool {
	return ec2tag.Value(s.Tags, recovery.CopyOfTag) != "" && strings.HasPrefix(s.Description, descriptionStart)
}

// readCopies returns a read that shows a copy that is enough, or else one that began too late to miss any request.
func (r recoveryClient) readCopies(
	ctx context.Context, reader *batch.Reader[string, []*resource.Snapshot], key string, isEnough func(*resource.Snapshot) bool,
) ([]*resource.Snapshot, error) {
	next := reader.Poll(ctx, key)
	for {
		read, err := next()
		if err != nil {
			return nil, interrupted(err, "a copy of %s may exist in %s", key, r.region)
		}
		copies, last := r.recent.Snapshots(read), r.recent.LastCopy(key)
		mayMiss := last.Sent.Contains(read.Began) && !containsSnapshot(copies, last.ID) && !r.recent.IsSnapshotDeleted(last.ID)
		if slices.ContainsFunc(copies, isEnough) || !mayMiss && !r.recent.JustStarted(read.Began) {
			return copies, nil
		}
	}
}

func (r recoveryClient) judgeCopies(ctx context.Context, source *recovery.Snapshot, spec recovery.CopySpec, copies []*resource.Snapshot) (complete bool, _ error) {
	switch best := bestCopy(copies); {
	case best.Failed:
		advice := "a retry makes another"
		if source.Encrypted || spec.Encrypted {
			advice += "; check that the KMS keys of the snapshot and of its copy are enabled, and that the destination's role may use both"
		}
		return false, errors.Join(cause.Errorf(cloud.ErrPrecondition, "copy %s failed (%s): %s", best.Handle, cmp.Or(best.Failure, "no reason given"), advice),
			r.deleteAll(ctx, copies))
	case best.Pending:
		return false, nil
	case source.Encrypted && !best.Encrypted:
		return false, cause.Errorf(cloud.ErrNeedsAttention, "copy %s is not encrypted, and its source is: delete it, and a retry makes another", best.Handle)
	default:
		// The lock comes last, so that a copy that fails can still be deleted.
		err := r.applyOptions(ctx, best, cloud.SnapshotSpec{Lock: spec.Lock}, false)
		return err == nil, err
	}
}

// bestCopy prefers a complete one, and then a pending one.
func bestCopy(copies []*resource.Snapshot) *resource.Snapshot {
	states := func(s *resource.Snapshot) int { return slices.Index([]bool{s.Ready, s.Pending, !s.Failed, true}, true) }
	return slices.MinFunc(copies, func(a, b *resource.Snapshot) int { return cmp.Compare(states(a), states(b)) })
}

func (r recoveryClient) requestCopy(ctx context.Context, source *recovery.Snapshot, volume cloud.Handle, spec recovery.CopySpec) *ec2call.Error {
	// With the name tags, a controller in the destination would take the copy for a snapshot of that name.
	tags := slices.DeleteFunc(slices.Clone(source.Tags), func(tag cloud.Tag) bool {
		return strings.HasPrefix(tag.Key, "aws:") || slices.Contains([]string{ec2tag.SnapshotName, resource.GroupNameTag, recovery.CopyToTag}, tag.Key)
	})
	tags = append(tags, recovery.CopyTags(source.Handle.ID, volume, source.Started)...)
	in := &ec2.CopySnapshotInput{
		SourceRegion: &source.Owner.Region, SourceSnapshotId: aws.String(string(source.Handle.ID)), KmsKeyId: ifGiven(spec.KMSKeyID),
		Description:       aws.String(descriptionStart + "volume " + string(volume.ID) + ", as a copy of " + string(source.Handle.ID) + " in " + source.Owner.Region),
		TagSpecifications: []types.TagSpecification{{ResourceType: types.ResourceTypeSnapshot, Tags: sdkTags(tags)}},
	}
	if source.Encrypted || spec.Encrypted { // EC2 does not accept false.
		in.Encrypted = aws.Bool(true)
	}
	out, failure := r.ec2.CopySnapshot.CallOnce(ctx, in)
	switch {
	case failure == nil:
		r.recent.CopyRequested(cloud.SnapshotID(aws.ToString(out.SnapshotId)), string(source.Handle.ID), volume.String())
	case failure.Uncertain:
		r.recent.CopyRequested("", string(source.Handle.ID), volume.String())
	case failure.IsKind(cloud.ErrInvalid):
		failure.Advice = "correct the VolumeSnapshotClass"
	}
	return failure
}

// FindCopy leaves out a locked copy of a deleted snapshot.
func (r recoveryClient) FindCopy(ctx context.Context, source cloud.SnapshotID) (*recovery.Snapshot, error) {
	read, err := r.read.copiesOf.Get(ctx, string(source))
	if err != nil {
		return nil, lookupError(err, fmt.Sprintf("the copies of snapshot %s in %s", source, r.region))
	}
	copies := slices.DeleteFunc(r.recent.Snapshots(read), func(s *resource.Snapshot) bool {
		return !s.Ready && !s.Pending || recoverable(s, r.region).Retention != nil
	})
	if len(copies) == 0 {
		return nil, nil
	}
	return recoverable(bestCopy(copies), r.region), nil
}

func (r recoveryClient) DeleteCopies(ctx context.Context, source cloud.SnapshotID) error {
	copies, err := r.readCopies(ctx, r.read.copiesOf, string(source), func(*resource.Snapshot) bool { return false })
	for _, s := range copies {
		if !isOwnCopy(s) {
			continue
		}
		locked, failure := r.Delete(ctx, s.Handle.ID)
		if locked {
			failure = r.markExpired(ctx, s.Handle)
		}
		err = errors.Join(err, failure)
	}
	return err
}

// markExpired gives a copy that outlives its source a way to be deleted, once its lock has ended.
func (r recoveryClient) markExpired(ctx context.Context, locked cloud.SnapshotHandle) error {
	tags := sdkTags([]cloud.Tag{{Key: recovery.RetentionTag, Value: recovery.FormatRetention(0)}})
	if _, failure := r.ec2.CreateTags.Call(ctx, &ec2.CreateTagsInput{Resources: []string{string(locked.ID)}, Tags: tags}); failure != nil {
		return fmt.Errorf("copy %s is locked, and cannot be tagged for later deletion: %w", locked, failure)
	}
	klog.InfoS("Keeping the locked copy of a deleted snapshot until it can be pruned", "copy", locked.String())
	return nil
}
