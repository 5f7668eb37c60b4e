package ebs

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/ec2call"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/recent"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/resource"
)

// groupCall is one CreateGroup call.
type groupCall struct {
	snapshots
	spec     cloud.GroupSpec
	progress recent.GroupCreation
}

// CreateGroup implements cloud.Snapshots.
func (s snapshots) CreateGroup(ctx context.Context, spec cloud.GroupSpec) (cloud.Group, error) {
	call := &groupCall{snapshots: s, spec: spec, progress: s.recent.GroupCreation(spec.Each.Name)}
	defer func() { s.recent.SetGroupCreation(spec.Each.Name, call.progress) }()

	g, isNew, err := call.findOrCreateGroup(ctx)
	if err != nil {
		return cloud.Group{}, err
	}
	if call.progress.Unreported = false; !slices.Equal(g.Sources, spec.Sources) {
		return s.exportGroup(g), nil
	}
	if err := call.discard(ctx, g, g.extras, "their volumes were not asked for"); err != nil {
		return cloud.Group{}, err
	}
	for _, member := range g.members {
		if member.Failed {
			return cloud.Group{}, failedError(member, "VolumeGroupSnapshot")
		}
		if err := s.applyOptions(ctx, member, spec.Each, isNew); err != nil {
			return cloud.Group{}, err
		}
	}
	return s.exportGroup(g), nil
}

// findOrCreateGroup returns a complete group. Like findOrCreate, it sends a request only after a read that
// lacks the name, and that began too late to miss any earlier request.
func (call *groupCall) findOrCreateGroup(ctx context.Context) (g group, isNew bool, err error) {
	name := call.spec.Each.Name
	next := call.read.groupsNamed.Poll(ctx, name)
	var failure *ec2call.Error
	for failures := 0; ; {
		read, err := next()
		if err != nil {
			return group{}, false, call.mayExistError(err, name, failure)
		}
		found := groupsOf(ownedBy(call.spec.Each, call.recent.Snapshots(read)))
		if g, err = call.onlyComplete(found); g.complete() || err != nil {
			return g, false, err
		}
		if call.progress.Sent.Contains(read.Began) || call.recent.MayMissSnapshotOf(call.spec.Sources, read.Began) {
			continue
		}
		if len(found) > 0 {
			if err := call.deleteIncomplete(ctx, found[0]); err != nil {
				return group{}, false, err
			}
			continue
		}
		if g, failure, err = call.tryCreate(ctx); g.complete() || err != nil {
			return g, true, err
		}
		if failure != nil {
			if failures++; !failure.ShouldRetry(failures) {
				return group{}, false, fmt.Errorf("cannot take group snapshot %q: %w", name, failure)
			}
			_ = ec2call.Sleep(ctx, ec2call.Backoff(failures)) // The next read reports an ended context.
		}
	}
}

// onlyComplete returns the name's complete group, if there is one. It reports duplicates instead of picking one.
func (call *groupCall) onlyComplete(found []group) (group, error) {
	complete := slices.DeleteFunc(slices.Clone(found), func(g group) bool { return !g.complete() })
	switch {
	case len(complete) > 1:
		return group{}, cause.Errorf(cloud.ErrNeedsAttention, "%d group snapshots carry the tag %s=%q, %v: keep the one that is in use, and delete the rest",
			len(complete), resource.GroupNameTag, call.spec.Each.Name, complete)
	case len(complete) == 1:
		call.recordFound(complete[0])
		return complete[0], nil
	case len(found) > 0:
		call.recordFound(found[0])
	}
	return group{}, nil
}

// recordFound allows for a group that is so new that later reads miss it.
func (call *groupCall) recordFound(g group) {
	if call.progress.ID != g.ID {
		call.progress = recent.GroupCreation{Sent: call.recent.StartWindow(), ID: g.ID}
		call.recent.GroupCreated(g.ID)
	}
	for _, snapshot := range g.all() {
		call.recent.SnapshotFound(snapshot.Handle.ID, call.progress.Sent)
	}
}

// deleteIncomplete deletes a group that lacks a volume, if it is certain that no caller has been given it.
// Any other may be all that is left of a backup.
func (call *groupCall) deleteIncomplete(ctx context.Context, g group) error {
	if call.progress.ID != g.ID || !call.progress.Unreported {
		return cause.Errorf(cloud.ErrNeedsAttention, "group snapshot %s has no snapshot of %s, which was detached as it was taken or has been deleted since: "+
			"the rest may be all that is left of a backup, so copy any that you need; then delete the rest, and the next retry takes a new group snapshot",
			g, resource.JoinIDs(g.missing(), ", "))
	}
	return call.discard(ctx, g, g.all(), "a volume was detached as they were taken")
}

// discard never gives a final error, since the snapshots exist and the caller does not have their ids.
func (call *groupCall) discard(ctx context.Context, g group, unwanted []*resource.Snapshot, reason string) error {
	if len(unwanted) == 0 {
		return nil
	}
	klog.InfoS("Deleting snapshots that a group snapshot cannot use", "group", g.ID, "count", len(unwanted), "reason", reason)
	if err := call.deleteAll(ctx, unwanted); err != nil {
		return cause.Errorf(cloud.ErrUnavailable, "snapshots of %s must be deleted, since %s: %v", g, reason, err)
	}
	return nil
}

// tryCreate sends at most one request. If it returns no complete group and neither error, the caller reads again.
func (call *groupCall) tryCreate(ctx context.Context) (group, *ec2call.Error, error) {
	each := &call.spec.Each
	each.Source = call.spec.Sources[0]
	groupTags := resource.GroupTags{ID: newGroupID(), Name: each.Name, Sources: call.spec.Sources}
	if err := call.prepare(ctx, each, len(groupTags.Tags())); err != nil {
		return group{}, nil, err
	}
	began := time.Now()
	volumes, err := call.specifyVolumes(ctx, call.spec.Sources)
	if err != nil {
		return group{}, nil, fmt.Errorf("cannot take group snapshot %q: %w", each.Name, err)
	}
	if failure := call.progress.Rejection; failure != nil && volumes.Equal(call.progress.Rejected) {
		if call.progress.RejectedAt.Contains(began) {
			return group{}, nil, nil
		}
		call.progress.Rejection = nil // The reads have not changed, so stale ones were not the cause.
		return group{}, failure, nil
	}
	tags := append(groupTags.Tags(), each.Tags...)
	if len(tags) > ec2tag.MaxPerResource {
		return group{}, nil, cause.Errorf(cloud.ErrInvalid, "there would be %d tags, the driver's own included, and EC2 takes %d: remove some", len(tags), ec2tag.MaxPerResource)
	}
	g, failure := call.send(ctx, volumes, sdkTags(tags))
	if g.GroupTags = groupTags; failure == nil || failure.Uncertain {
		call.progress = recent.GroupCreation{Sent: call.recent.StartWindow(), ID: g.ID, Unreported: true}
		call.recent.GroupCreated(g.ID)
	}
	switch {
	case failure == nil && !g.complete():
		return group{}, nil, call.deleteIncomplete(ctx, g)
	case failure.IsKind(cloud.ErrInvalid), failure.IsKind(cloud.ErrNotFound):
		// This may be about a volume that has left the instance since it was read.
		failure.Advice = "check the VolumeGroupSnapshotClass, and that the volumes are attached"
		call.progress.Rejection, call.progress.Rejected, call.progress.RejectedAt = failure, volumes, call.recent.StartWindow()
		return group{}, nil, nil
	}
	return g, failure, nil
}

func newGroupID() cloud.GroupID {
	random := make([]byte, 10)
	_, _ = rand.Read(random) // It never fails.
	return cloud.GroupID("group-" + hex.EncodeToString(random))
}

func (call *groupCall) send(ctx context.Context, volumes resource.InstanceSpecification, tags []types.Tag) (group, *ec2call.Error) {
	in := &ec2.CreateSnapshotsInput{
		InstanceSpecification: &types.InstanceSpecification{InstanceId: aws.String(string(volumes.Instance)), ExcludeBootVolume: aws.Bool(!volumes.WithRoot)},
		Description:           aws.String(descriptionStart + "volumes of instance " + string(volumes.Instance)),
		OutpostArn:            ifGiven(call.spec.Each.Outpost.ARN()),
		TagSpecifications:     []types.TagSpecification{{ResourceType: types.ResourceTypeSnapshot, Tags: tags}},
	}
	for _, id := range volumes.Excluded {
		in.InstanceSpecification.ExcludeDataVolumeIds = append(in.InstanceSpecification.ExcludeDataVolumeIds, string(id))
	}
	out, failure := call.ec2.CreateSnapshots.CallOnce(ctx, in)
	if failure != nil {
		return group{}, failure
	}
	made := make([]*resource.Snapshot, len(out.Snapshots))
	for i, info := range out.Snapshots {
		made[i] = resource.SnapshotOf(call.prefix, &types.Snapshot{
			SnapshotId: info.SnapshotId, VolumeId: info.VolumeId, VolumeSize: info.VolumeSize, Encrypted: info.Encrypted,
			State: info.State, StartTime: info.StartTime, Tags: tags,
		})
		call.recent.SnapshotCreated(made[i])
	}
	return firstGroup(made), nil
}
