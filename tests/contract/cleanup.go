package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

const longestCleanUp = 10 * time.Minute

// mayCleanUp makes dry runs, so that a caller who could not delete creates nothing. Only a denial counts, as the ids are missing.
func (s *session) mayCleanUp(ctx context.Context, p plan) error {
	var errs []error
	for _, at := range s.everywhere() {
		errs = append(errs,
			errorOf(at.ec2.DeleteVolume(ctx, &ec2.DeleteVolumeInput{VolumeId: new(missingVolume), DryRun: new(true)})),
			errorOf(at.ec2.DeleteSnapshot(ctx, &ec2.DeleteSnapshotInput{SnapshotId: new(missingSnapshot), DryRun: new(true)})))
	}
	if p.instances {
		errs = append(errs, errorOf(s.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{missingInstance}, DryRun: new(true)})))
	}
	if i := slices.IndexFunc(errs, lacksAccess); i >= 0 {
		return fmt.Errorf("nothing was created, because the clean-up would fail: in a dry run, %s; allow that action with no condition on tags", summary(errs[i]))
	}
	return nil
}

// cleanUp deletes what the run recorded, and what has its tag, such as a volume whose answer was lost.
// It ignores the cancellation of ctx, and periodically calls waiting with one resource that delays it.
func (s *session) cleanUp(ctx context.Context, waiting func(error)) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), longestCleanUp)
	defer cancel()
	all := s.everywhere()
	errs := make([]error, len(all))
	var cleaning sync.WaitGroup
	for i, at := range all {
		cleaning.Go(func() { errs[i] = at.deleteTagged(ctx, waiting) })
	}
	cleaning.Wait()
	return errors.Join(errs...)
}

// deleteTagged cleans up one region of one account.
func (s *session) deleteTagged(ctx context.Context, waiting func(error)) error {
	left, gone := map[string]error{}, map[string]bool{}
	for _, id := range s.made {
		left[id] = nil
	}
	for started, told := time.Now(), time.Now(); ; time.Sleep(2 * s.pollInterval()) {
		// Until then, "not found" may be said of something new.
		settled := time.Since(started) > 2*s.readLagBound
		tagged, listErr := s.tagged(ctx)
		for _, id := range tagged {
			if !gone[id] {
				left[id] = nil
			}
		}
		var pending error
		if transient(listErr) {
			pending = listErr
		}
		for _, id := range slices.Sorted(maps.Keys(left)) { // AMIs and instances sort before what they hold.
			err := s.remove(ctx, id)
			if err == nil || (settled && strings.HasSuffix(codeOf(err), ".NotFound")) {
				gone[id] = true
				delete(left, id)
				continue
			}
			if left[id] = fmt.Errorf("%s: %w", id, err); !lacksAccess(err) {
				pending = left[id]
			}
		}
		if (settled && pending == nil) || ctx.Err() != nil {
			return errors.Join(append(slices.Collect(maps.Values(left)), listErr)...)
		}
		if pending != nil && time.Since(told) > 3*s.readLagBound {
			waiting(pending)
			told = time.Now()
		}
	}
}

func (s *session) remove(ctx context.Context, id string) error {
	switch kind, _, _ := strings.Cut(id, "-"); kind {
	case "i":
		return errorOf(s.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{id}}))
	case "ami":
		if _, err := s.ec2.DeregisterImage(ctx, &ec2.DeregisterImageInput{ImageId: &id}); codeOf(err) != "InvalidAMIID.Unavailable" {
			return err
		}
		return nil // It has been deregistered.
	case "vol":
		return errorOf(s.ec2.DeleteVolume(ctx, &ec2.DeleteVolumeInput{VolumeId: &id}))
	}
	_, err := s.ec2.DeleteSnapshot(ctx, &ec2.DeleteSnapshotInput{SnapshotId: &id})
	if err != nil && codeOf(err) != "InvalidSnapshot.NotFound" {
		// The code for a lock is itself in question, as is that for an AMI, so any other error may mean either.
		// The next round deletes it.
		_, _ = s.ec2.UnlockSnapshot(ctx, &ec2.UnlockSnapshotInput{SnapshotId: &id})
		images, _ := s.taggedImages(ctx)
		for _, imageID := range images {
			_ = s.remove(ctx, imageID)
		}
	}
	return err
}

// tagged checks each tag itself, and does not trust EC2's filter, which is under test.
func (s *session) tagged(ctx context.Context) (ids []string, err error) {
	ours := filter("tag:"+runTag, s.id)
	take := func(id *string, tags []types.Tag) {
		if hasTag(tags, runTag, s.id) {
			ids = append(ids, aws.ToString(id))
		}
	}
	volumes, volumesErr := s.listVolumes(ctx, &ec2.DescribeVolumesInput{Filters: ours})
	for _, v := range volumes {
		take(v.VolumeId, v.Tags)
	}
	snapshots, snapshotsErr := s.listSnapshots(ctx, ours)
	for _, snapshot := range snapshots {
		take(snapshot.SnapshotId, snapshot.Tags)
	}
	instances, instancesErr := s.listInstances(ctx, ours)
	for _, instance := range instances {
		take(instance.InstanceId, instance.Tags)
	}
	return ids, errors.Join(volumesErr, snapshotsErr, instancesErr)
}
