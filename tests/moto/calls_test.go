//go:build moto

package moto

import (
	"errors"
	"path"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

func TestVolumeIsCreatedOnceExpandedAndDeleted(t *testing.T) {
	r, pvc := newFixture(t), testbed.NewPVC("pvc-life", zoneB)
	pvc.Bytes = 20 * testbed.GiB
	pvc.Parameters = map[string]string{"iops": "4000", "throughput": "250", "encrypted": "true", "tagSpecification_1": "note=a=b & c"}
	for range 2 { // moto ignores client tokens, so the name's tag alone prevents a duplicate volume.
		testutil.NoError(r.t, r.Create(r.ctx, pvc))
	}
	volume := r.volume(pvc)
	expect(t, "the zone", aws.ToString(volume.AvailabilityZone), zoneB)
	expect(t, "the type", volume.VolumeType, types.VolumeTypeGp3)
	expect(t, "size, IOPS and throughput", [3]int32{*volume.Size, aws.ToInt32(volume.Iops), aws.ToInt32(volume.Throughput)}, [3]int32{20, 4000, 250})
	expect(t, "encryption", aws.ToBool(volume.Encrypted), true)
	expect(t, "the class's tag", tagValue(volume.Tags, "note"), "a=b & c")
	expect(t, "the cluster's tag", tagValue(volume.Tags, "kubernetes.io/cluster/prod"), "owned")

	pvc.Bytes = 30 * testbed.GiB
	for range 2 {
		testutil.NoError(r.t, r.Expand(r.ctx, pvc))
	}
	expect(t, "the size", *r.volume(pvc).Size, 30)

	for range 2 {
		testutil.NoError(r.t, r.Delete(r.ctx, pvc))
	}
	expect(t, "the number of volumes", len(r.volumesNamed(pvc.Name)), 0)
}

func TestVolumeAndItsTagsAreModified(t *testing.T) {
	r, pvc := newFixture(t), testbed.NewPVC("pvc-modified", zoneA)
	pvc.Bytes = 20 * testbed.GiB
	pvc.Parameters = map[string]string{"iops": "3000", "throughput": "125", "tagSpecification_1": "old=1"}
	testutil.NoError(r.t, r.Create(r.ctx, pvc))
	_, err := r.ControllerModifyVolume(r.ctx, &csi.ControllerModifyVolumeRequest{VolumeId: pvc.ID, MutableParameters: map[string]string{
		"iops": "5000", "throughput": "300", "tagSpecification_1": "new=2", "tagDeletion_1": "old",
	}})
	testutil.NoError(r.t, err)
	volume := r.volume(pvc)
	expect(t, "IOPS and throughput", [2]int32{aws.ToInt32(volume.Iops), aws.ToInt32(volume.Throughput)}, [2]int32{5000, 300})
	expect(t, "the old and new tags", [2]string{tagValue(volume.Tags, "old"), tagValue(volume.Tags, "new")}, [2]string{"", "2"})
}

func TestVolumeMovesBetweenInstances(t *testing.T) {
	r, pvc := newFixture(t), testbed.NewPVC("pvc-moving", zoneA)
	first, second := r.launch(zoneA), r.launch(zoneA)
	testutil.NoError(r.t, r.Create(r.ctx, pvc))
	expect(t, "the answer for a missing instance", status.Code(r.Attach(r.ctx, pvc, "i-0123456789abcdef0")), codes.NotFound)
	for instance, other := range map[string]string{first: second, second: first} {
		for range 2 {
			testutil.NoError(r.t, r.Attach(r.ctx, pvc, instance))
		}
		attachments := r.volume(pvc).Attachments
		if len(attachments) != 1 || *attachments[0].InstanceId != instance || *attachments[0].Device != pvc.PublishContext["devicePath"] {
			t.Fatalf("got %+v for %s at %v", attachments, instance, pvc.PublishContext)
		}
		expect(t, "the answer to a second instance", status.Code(r.Attach(r.ctx, pvc, other)), codes.FailedPrecondition)
		expect(t, "the answer to a delete", status.Code(r.Delete(r.ctx, pvc)), codes.FailedPrecondition)
		for range 2 {
			testutil.NoError(r.t, r.Detach(r.ctx, pvc, instance))
		}
		expect(t, "the state", r.volume(pvc).State, types.VolumeStateAvailable)
	}
	testutil.NoError(r.t, r.Delete(r.ctx, pvc))
}

func TestSnapshotIsTakenOnceListedRestoredAndDeleted(t *testing.T) {
	r, source := newFixture(t), testbed.NewPVC("pvc-source", zoneA)
	testutil.NoError(r.t, r.Create(r.ctx, source))
	inMoto := func() []types.Snapshot {
		found, err := r.ec2.DescribeSnapshots(r.ctx, &ec2.DescribeSnapshotsInput{Filters: []types.Filter{{Name: new("volume-id"), Values: []string{source.ID}}}})
		testutil.NoError(r.t, err)
		return found.Snapshots
	}
	var snapshot *csi.Snapshot
	for range 2 {
		reply, err := r.CreateSnapshot(r.ctx, &csi.CreateSnapshotRequest{
			Name: "snapshot-1", SourceVolumeId: source.ID, Parameters: map[string]string{"tagSpecification_1": "kept=7 days"},
		})
		testutil.NoError(r.t, err)
		snapshot = reply.GetSnapshot()
	}
	id, stored := snapshot.GetSnapshotId(), inMoto()
	if len(stored) != 1 || *stored[0].SnapshotId != id || !snapshot.GetReadyToUse() || snapshot.GetSizeBytes() != testbed.GiB {
		t.Fatalf("got %v, and moto has %d", snapshot, len(stored))
	}
	expect(t, "the class's tag", tagValue(stored[0].Tags, "kept"), "7 days")
	for _, request := range []*csi.ListSnapshotsRequest{{SnapshotId: id}, {SourceVolumeId: source.ID}} {
		listed, err := r.ListSnapshots(r.ctx, request)
		if entries := listed.GetEntries(); len(entries) != 1 || entries[0].GetSnapshot().GetSnapshotId() != id {
			t.Errorf("%v lists %v (%v)", request, listed, err)
		}
	}
	got, err := r.GetSnapshot(r.ctx, &csi.GetSnapshotRequest{SnapshotId: id})
	testutil.NoError(r.t, err)
	expect(t, "the source", got.GetSnapshot().GetSourceVolumeId(), source.ID)

	restored := testbed.NewPVC("pvc-restored", zoneB)
	restored.Bytes = 2 * testbed.GiB
	restored.Source = &csi.VolumeContentSource{Type: &csi.VolumeContentSource_Snapshot{Snapshot: &csi.VolumeContentSource_SnapshotSource{SnapshotId: id}}}
	testutil.NoError(r.t, r.Create(r.ctx, restored))
	volume := r.volume(restored)
	expect(t, "the snapshot and zone", [2]string{aws.ToString(volume.SnapshotId), aws.ToString(volume.AvailabilityZone)}, [2]string{id, zoneB})
	expect(t, "the size", *volume.Size, 2)

	for range 2 {
		_, err := r.DeleteSnapshot(r.ctx, &csi.DeleteSnapshotRequest{SnapshotId: id})
		testutil.NoError(r.t, err)
	}
	expect(t, "the number of snapshots", len(inMoto()), 0)
	_, err = r.GetSnapshot(r.ctx, &csi.GetSnapshotRequest{SnapshotId: id})
	expect(t, "the answer for a deleted snapshot", status.Code(err), codes.NotFound)
}

// moto copies no other account's snapshot, so this is the other region alone.
func TestSnapshotIsCopiedOnceRestoredThereAndDeletedWithItsCopy(t *testing.T) {
	const otherRegion = "us-east-1"
	r, source := newFixture(t), testbed.NewPVC("pvc-copied", zoneA)
	there := ec2.New(r.ec2.Options(), func(o *ec2.Options) { o.Region = otherRegion })
	testutil.NoError(r.t, r.Create(r.ctx, source))
	var id string
	take := func() error {
		reply, err := r.CreateSnapshot(r.ctx, &csi.CreateSnapshotRequest{
			Name: "snapshot-copied", SourceVolumeId: source.ID,
			Parameters: map[string]string{"copySnapshotToRegion": otherRegion, "copySnapshotDestinationKmsKeyId": "alias/backup", "tagSpecification_1": "kept=7 days"},
		})
		if id = reply.GetSnapshot().GetSnapshotId(); err == nil && !reply.GetSnapshot().GetReadyToUse() {
			return errors.New("it is not ready")
		}
		return err
	}
	copies := func() []types.Snapshot {
		found, err := there.DescribeSnapshots(r.ctx, &ec2.DescribeSnapshotsInput{Filters: []types.Filter{{Name: new("tag:ebs.csi.aws.com/copy-of"), Values: []string{id}}}})
		testutil.NoError(r.t, err)
		return found.Snapshots
	}
	for range 2 {
		testutil.NoError(r.t, testutil.Poll(r.ctx, "the copy", 50*time.Millisecond, time.Minute, take))
	}
	stored := copies()
	if len(stored) != 1 {
		t.Fatalf("moto has %d copies", len(stored))
	}
	expect(t, "the copy's key and tag", [2]string{aws.ToString(stored[0].KmsKeyId), tagValue(stored[0].Tags, "kept")}, [2]string{"alias/backup", "7 days"})

	restored := testbed.NewPVC("pvc-from-copy", otherRegion+"a")
	restored.Source = &csi.VolumeContentSource{Type: &csi.VolumeContentSource_Snapshot{Snapshot: &csi.VolumeContentSource_SnapshotSource{SnapshotId: id}}}
	testutil.NoError(r.t, r.Create(r.ctx, restored))
	volumes, err := there.DescribeVolumes(r.ctx, &ec2.DescribeVolumesInput{VolumeIds: []string{path.Base(restored.ID)}})
	testutil.NoError(r.t, err)
	expect(t, "the volume's snapshot", aws.ToString(volumes.Volumes[0].SnapshotId), *stored[0].SnapshotId)

	_, err = r.DeleteSnapshot(r.ctx, &csi.DeleteSnapshotRequest{SnapshotId: id})
	testutil.NoError(r.t, err)
	expect(t, "the number of copies", len(copies()), 0)
}
