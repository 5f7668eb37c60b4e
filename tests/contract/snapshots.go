package main

import (
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ebs"
	ebstypes "github.com/aws/aws-sdk-go-v2/service/ebs/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

func snapshotChecks() []check {
	return []check{
		{"snapshot-rate", "An immediate second snapshot of a volume is refused with a code that means to retry", func(p *probe) {
			volume := p.volume()
			must(p.createSnapshot(volume))
			p.refused(errorOf(p.createSnapshot(volume)), "SnapshotCreationPerVolumeRateExceeded", "ConcurrentSnapshotLimitExceeded")
		}},
		{"snapshot-restore", "A snapshot outlives its volume, and restores in another zone at a larger size", func(p *probe) {
			volume := p.volume()
			in := p.volumeRequest()
			in.SnapshotId, in.AvailabilityZone, in.Size = new(p.snapshot(volume)), p.elsewhere.ZoneName, aws.Int32(2)
			p.deleted(volume)
			v := p.available(accepted(p.createVolume(in)))
			expect(aws.ToString(v.SnapshotId) == *in.SnapshotId && aws.ToInt32(v.Size) == 2, "the volume names another snapshot or size")
		}},
		{"snapshot-restore-smaller", "A snapshot does not restore to a smaller volume", func(p *probe) {
			source, in := p.volumeRequest(), p.volumeRequest()
			source.Size = aws.Int32(2)
			in.SnapshotId = new(p.snapshot(p.volumeFrom(source)))
			p.refused(errorOf(p.createVolume(in)), invalidCodes()...)
		}},
		{"snapshot-missing", "Deleting or restoring a snapshot that has gone, or a malformed id, says so", func(p *probe) {
			in := p.volumeRequest()
			in.SnapshotId = new(p.deletedSnapshot())
			p.refused(p.deleteSnapshot(*in.SnapshotId), "InvalidSnapshot.NotFound")
			p.refused(errorOf(p.createVolume(in)), "InvalidSnapshot.NotFound")
			p.refused(p.deleteSnapshot("snap-"+wrongLength), "InvalidSnapshotID.Malformed", "InvalidSnapshot.NotFound")
		}},
		{"snapshot-lock", "A snapshot with a governance lock can be tagged but not deleted, and the error says that it is locked", func(p *probe) {
			id := p.snapshot(p.volume())
			// Lock nothing that this caller could not unlock.
			if _, err := p.ec2.UnlockSnapshot(p.ctx, &ec2.UnlockSnapshotInput{SnapshotId: &id, DryRun: new(true)}); codeOf(err) != "DryRunOperation" {
				must(0, err)
			}
			accepted(p.ec2.LockSnapshot(p.ctx, &ec2.LockSnapshotInput{SnapshotId: &id, LockMode: types.LockModeGovernance, LockDuration: aws.Int32(1)}))
			p.sleep(p.readLagBound)
			accepted(p.ec2.CreateTags(p.ctx, &ec2.CreateTagsInput{Resources: []string{id}, Tags: []types.Tag{tag("locked", "yes")}}))
			err := p.deleteSnapshot(id)
			if err == nil || inconclusive(err) || codeOf(err) == "SnapshotLocked" {
				p.refused(err, "SnapshotLocked")
				return
			}
			p.says(messageOf(err), `(?i)\b(is|already) locked\b`)
			p.note("the code is %s", codeOf(err))
		}},
		{"snapshot-in-use", "A snapshot that an AMI uses cannot be deleted, and the error has a code of its own", snapshotInUse},
		{"snapshot-fast-restore", "Enabling fast snapshot restore again succeeds, or says that it is already on", fastRestore},
		{"blocks-list", "The EBS direct APIs list blocks of 512 KiB, and no change between snapshots of an idle volume", func(p *probe) {
			volume := p.volume()
			first, second := p.snapshot(volume), p.snapshot(volume)
			p.sleep(p.readLagBound)
			all := accepted(p.ebs.ListSnapshotBlocks(p.ctx, &ebs.ListSnapshotBlocksInput{SnapshotId: &first}))
			expect(aws.ToInt32(all.BlockSize) == 512<<10 && aws.ToInt64(all.VolumeSize) == 1,
				"blocks have %d bytes, and the volume %d GiB", aws.ToInt32(all.BlockSize), aws.ToInt64(all.VolumeSize))
			changed := accepted(p.ebs.ListChangedBlocks(p.ctx, &ebs.ListChangedBlocksInput{FirstSnapshotId: &first, SecondSnapshotId: &second}))
			expect(len(changed.ChangedBlocks) == 0, "%d blocks changed", len(changed.ChangedBlocks))
		}},
		{"blocks-unrelated", "Snapshots of two volumes cannot be compared, and the error gives that reason", func(p *probe) {
			in := &ebs.ListChangedBlocksInput{FirstSnapshotId: new(p.snapshot(p.volume())), SecondSnapshotId: new(p.snapshot(p.volume()))}
			p.sleep(p.readLagBound)
			p.invalidBecause(errorOf(p.ebs.ListChangedBlocks(p.ctx, in)), ebstypes.ValidationExceptionReasonUnrelatedSnapshots)
		}},
		{"blocks-bad-token", "A page token that EBS does not know is refused for that reason", func(p *probe) {
			in := &ebs.ListSnapshotBlocksInput{SnapshotId: new(p.snapshot(p.volume())), NextToken: new("bm90IGEgdG9rZW4=")}
			p.sleep(p.readLagBound)
			p.invalidBecause(errorOf(p.ebs.ListSnapshotBlocks(p.ctx, in)), ebstypes.ValidationExceptionReasonInvalidPageToken)
		}},
		{"blocks-missing", "Listing the blocks of a snapshot that has gone says so", func(p *probe) {
			in := &ebs.ListSnapshotBlocksInput{SnapshotId: new(p.deletedSnapshot())}
			p.refused(errorOf(p.ebs.ListSnapshotBlocks(p.ctx, in)), "ResourceNotFoundException")
		}},
	}
}

func fastRestore(p *probe) {
	id := p.snapshot(p.volume())
	// That turns it off. It is billed by the hour, so it does not wait for a clean-up that a kill would skip.
	defer p.deleteSnapshot(id) //nolint:errcheck // The clean-up tries again.
	in := &ec2.EnableFastSnapshotRestoresInput{SourceSnapshotIds: []string{id}, AvailabilityZones: []string{*p.home.ZoneName}}
	if len(must(p.ec2.EnableFastSnapshotRestores(p.ctx, in)).Successful) == 0 {
		giveUp("fast snapshot restore could not be enabled, as when its quota is used up")
	}
	again := accepted(p.ec2.EnableFastSnapshotRestores(p.ctx, in))
	expect(len(again.Successful)+len(again.Unsuccessful) > 0, "the snapshot is in neither list of the answer")
	for _, snapshot := range again.Unsuccessful {
		for _, zone := range snapshot.FastSnapshotRestoreStateErrors {
			p.says(aws.ToString(zone.Error.Message), `(?i)\balready (enabled|enabling|optimizing)\b`)
			p.note("the repeat is listed as unsuccessful, with %s", aws.ToString(zone.Error.Code))
		}
	}
}

func (p *probe) invalidBecause(err error, want ebstypes.ValidationExceptionReason) {
	p.refused(err, "ValidationException")
	invalid, _ := errors.AsType[*ebstypes.ValidationException](err)
	expect(invalid.Reason == want, "the reason is %q, and not %s", invalid.Reason, want)
	p.codes = append(p.codes, string(want))
}
