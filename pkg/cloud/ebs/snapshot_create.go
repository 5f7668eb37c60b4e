package ebs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/internal/ownership"
	"github.com/zonal-csi/zonal/internal/recovery"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/batch"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/ec2call"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/recent"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/resource"
)

// descriptionStart is aws-ebs-csi-driver's, since clean-up scripts select snapshots by it.
const descriptionStart = "Created by AWS EBS CSI driver for "

// CreateSnapshot implements cloud.Snapshots.
func (s snapshots) CreateSnapshot(ctx context.Context, spec cloud.SnapshotSpec) (cloud.Snapshot, error) {
	snapshot, isNew, err := s.findOrCreate(ctx, spec)
	switch {
	case err != nil:
		return cloud.Snapshot{}, err
	case snapshot.Source.ID != spec.Source:
		return s.export(snapshot), nil
	case snapshot.Failed:
		return cloud.Snapshot{}, failedError(snapshot, "VolumeSnapshot")
	}
	if err := s.applyOptions(ctx, snapshot, spec, isNew); err != nil {
		return cloud.Snapshot{}, err
	}
	return s.export(snapshot), nil
}

// failedError is final, or the snapshotter would not let its object be deleted. It advises against a
// retry under the same name, since the snapshotter keeps the first handle that it was given.
func failedError(snapshot *resource.Snapshot, object string) error {
	return cause.Errorf(cloud.ErrPrecondition, "snapshot %s "+cause.InErrorState+" (%s): delete the %s, then the snapshot if EC2 still has it, "+
		"and take another under a new name", snapshot.Handle.ID, cmp.Or(snapshot.Failure, "no reason given"), object)
}

// findOrCreate is idempotent although CreateSnapshot has no client token. It sends a request only after a
// read that lacks the name, and that began too late to miss any earlier request.
func (s snapshots) findOrCreate(ctx context.Context, spec cloud.SnapshotSpec) (snapshot *resource.Snapshot, isNew bool, err error) {
	progress := s.recent.SnapshotCreation(spec.Name)
	defer func() { s.recent.SetSnapshotCreation(spec.Name, progress) }()

	next := s.read.snapshotsNamed.Poll(ctx, spec.Name)
	var failure *ec2call.Error
	for failures := 0; ; {
		read, err := next()
		if err != nil {
			return nil, false, s.mayExistError(err, spec.Name, failure)
		}
		if snapshot, err = s.onlyLive(ctx, spec, read, &progress); snapshot != nil || err != nil {
			return snapshot, false, err
		}
		if progress.Sent.Contains(read.Began) || s.recent.MayMissSnapshotOf([]cloud.VolumeID{spec.Source}, read.Began) {
			continue
		}
		if err := s.prepare(ctx, &spec, 1); err != nil {
			return nil, false, err
		}
		if snapshot, failure = s.request(ctx, spec, &progress); failure == nil {
			return snapshot, true, nil
		}
		failures++
		sourceTooNew := failure.IsKind(cloud.ErrNotFound) && s.recent.IsVolumeTooNew(spec.Source, read.Began)
		if !sourceTooNew && !failure.ShouldRetry(failures) {
			return nil, false, fmt.Errorf("cannot take snapshot %q of volume %s: %w", spec.Name, spec.Source, failure)
		}
		_ = ec2call.Sleep(ctx, ec2call.Backoff(failures)) // The next read reports an ended context.
	}
}

// prepare completes a spec just before its request. reserved is how many tags the request adds.
func (s snapshots) prepare(ctx context.Context, spec *cloud.SnapshotSpec, reserved int) error {
	if err := s.checkOptions(ctx, *spec); err != nil || spec.MoreTags == nil {
		return err
	}
	more, err := spec.MoreTags(ctx, ec2tag.MaxPerResource-reserved-len(spec.Tags))
	spec.Tags, spec.MoreTags = slices.Concat(spec.Tags, more), nil
	return err
}

func (s snapshots) mayExistError(err error, name string, last *ec2call.Error) error {
	if last != nil {
		return interrupted(err, "a snapshot named %q may exist in %s (%v)", name, s.region, last)
	}
	return interrupted(err, "a snapshot named %q may already exist in %s", name, s.region)
}

// onlyLive returns the cluster's one snapshot of a name, or nil. It reports duplicates instead of picking
// one, since it cannot know which a caller was given. No caller is given a final snapshot, so any of those will do.
func (s snapshots) onlyLive(
	ctx context.Context, spec cloud.SnapshotSpec, read batch.Read[[]*resource.Snapshot], progress *recent.SnapshotCreation,
) (*resource.Snapshot, error) {
	live := ownedBy(spec, s.recent.Snapshots(read))
	if progress.ID != "" && !containsSnapshot(live, progress.ID) {
		// Forgetting a snapshot leads to a new one, so that needs a read by id, and not only one by tag.
		known, err := s.get(ctx, progress.ID)
		switch {
		case err != nil:
			return nil, s.mayExistError(err, spec.Name, nil)
		case known != nil && known.Name == spec.Name && ownership.Of(spec.Tags).MayUse(known.Owner):
			read.Value = append(slices.Clip(live), known)
			live = ownedBy(spec, s.recent.Snapshots(read))
		default:
			*progress = recent.SnapshotCreation{}
		}
	}
	if len(live) > 1 && ec2tag.Value(spec.Tags, recovery.RetentionTag) != "" {
		i := max(0, slices.IndexFunc(live, func(other *resource.Snapshot) bool { return other.Handle.ID == progress.ID }))
		live = live[i : i+1]
	}
	switch len(live) {
	case 0:
		return nil, nil
	case 1:
		if id := live[0].Handle.ID; progress.ID != id {
			*progress = recent.SnapshotCreation{Sent: s.recent.StartWindow(), ID: id}
			s.recent.SnapshotFound(id, progress.Sent)
		}
		return live[0], nil
	}
	duplicates := make([]string, len(live))
	for i, other := range live {
		duplicates[i] = fmt.Sprintf("%s of %s, started %s", other.Handle.ID, other.Source.ID, other.Started.UTC().Format(time.RFC3339))
	}
	return nil, cause.Errorf(cloud.ErrNeedsAttention, "%d snapshots carry the tag %s=%q (%s): keep the one that is in use, and delete or retag the rest",
		len(live), ec2tag.SnapshotName, spec.Name, strings.Join(duplicates, "; "))
}

func (s snapshots) request(ctx context.Context, spec cloud.SnapshotSpec, progress *recent.SnapshotCreation) (*resource.Snapshot, *ec2call.Error) {
	in := &ec2.CreateSnapshotInput{
		VolumeId:    aws.String(string(spec.Source)),
		Description: aws.String(descriptionStart + "volume " + string(spec.Source)),
		OutpostArn:  ifGiven(spec.Outpost.ARN()),
		TagSpecifications: []types.TagSpecification{{
			ResourceType: types.ResourceTypeSnapshot,
			Tags:         sdkTags(append([]cloud.Tag{{Key: ec2tag.SnapshotName, Value: spec.Name}}, spec.Tags...)),
		}},
	}
	out, failure := s.ec2.CreateSnapshot.CallOnce(ctx, in)
	if failure != nil {
		if failure.Uncertain {
			progress.Sent = s.recent.StartWindow()
		}
		if failure.IsKind(cloud.ErrInvalid) {
			failure.Advice = "correct the VolumeSnapshotClass"
		}
		return nil, failure
	}
	snapshot := resource.SnapshotOf(s.prefix, &types.Snapshot{
		SnapshotId: out.SnapshotId, VolumeId: in.VolumeId, VolumeSize: out.VolumeSize, Encrypted: out.Encrypted,
		State: out.State, StateMessage: out.StateMessage, StartTime: out.StartTime, CompletionTime: out.CompletionTime,
	})
	*progress = recent.SnapshotCreation{Sent: s.recent.StartWindow(), ID: snapshot.Handle.ID}
	s.recent.SnapshotCreated(snapshot)
	return snapshot, nil
}
