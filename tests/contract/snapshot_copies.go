package main

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

const managedKey = "alias/aws/ebs"

func snapshotCopyChecks() []check {
	return []check{
		{"snapshot-copy", "A copy has its request's tags and the volume id vol-ffffffff, and restores after its source is deleted", func(p *probe) {
			there, source := p.inCopyRegion(), p.snapshot(p.volume())
			copied := there.completedCopy(p.copyRequest(source, tag("copy-of", source)))
			expect(hasTag(copied.Tags, "copy-of", source), "the copy lacks a tag of the request")
			expect(aws.ToString(copied.VolumeId) == "vol-ffffffff", "the copy names another volume")
			must(0, p.deleteSnapshot(source))
			in := there.volumeRequest()
			in.SnapshotId = copied.SnapshotId
			there.available(accepted(there.createVolume(in)))
		}},
		{"snapshot-copy-lag", "Filters on a tag and on its key show a new copy within the consistency window", func(p *probe) {
			there, source := p.inCopyRegion(), p.snapshot(p.volume())
			must(there.copySnapshot(p.copyRequest(source, tag(source, "copy"))))
			p.measure("CopySnapshot", func() bool {
				return len(must(there.listSnapshots(p.ctx, filter("tag:"+source, "copy")))) > 0 && len(must(there.listSnapshots(p.ctx, filter("tag-key", source)))) > 0
			})
		}},
		{"snapshot-copy-missing", "A copy of a snapshot that has gone is refused as not found, or fails", func(p *probe) {
			p.cannotCopy(p.inCopyRegion(), p.copyRequest(p.deletedSnapshot()), "InvalidSnapshot.NotFound")
		}},
		{"snapshot-copy-cancel", "A copy can be deleted while it is pending", func(p *probe) {
			there := p.inCopyRegion()
			id := must(there.copySnapshot(p.copyRequest(p.snapshot(p.volume()))))
			var err error
			p.eventually("the new copy to DeleteSnapshot", func() bool {
				err = there.deleteSnapshot(id)
				return codeOf(err) != "InvalidSnapshot.NotFound"
			})
			accepted(0, err)
			p.sleep(p.readLagBound)
			p.await("the copy to go", func() bool { return there.readSnapshot(id).SnapshotId == nil })
		}},
		{"snapshot-completion-time", "A completed snapshot has a completion time, which is not before its start", func(p *probe) {
			s := p.shownAs(p.snapshot(p.volume()), types.SnapshotStateCompleted)
			expect(aws.ToTime(s.CompletionTime).Unix() >= aws.ToTime(s.StartTime).Unix(), "the completion time is missing, or too early")
		}},
		{"kms-snapshot-copy", "With Encrypted and no key, a copy is encrypted whether or not its source is", func(p *probe) {
			there := p.inCopyRegion()
			for _, volume := range []string{p.volumeUnderManagedKey(), p.volume()} {
				in := p.copyRequest(p.snapshot(volume))
				in.Encrypted = new(true)
				expect(aws.ToBool(there.completedCopy(in).Encrypted), "the copy is not encrypted")
			}
		}},
		{"kms-snapshot-copy-key", "With a key that cannot be used, a copy is refused or fails", func(p *probe) {
			in := p.copyRequest(p.snapshot(p.volume()))
			in.Encrypted, in.KmsKeyId = new(true), new(missingKey)
			p.cannotCopy(p.inCopyRegion(), in, unusableKeyCodes()...)
		}},
		{"share-copy", "Another account can copy a snapshot within the consistency window of its sharing, and the copy outlives the share", func(p *probe) {
			there, volume := p.inOtherAccount(), p.available(p.volume())
			if aws.ToBool(volume.Encrypted) {
				giveUp("needs a region in which encryption by default is off")
			}
			source := p.snapshot(*volume.VolumeId)
			for range 2 {
				accepted(0, p.changeShare(source, there, types.OperationTypeAdd))
			}
			p.sleep(p.readLagBound)
			copied := there.completedCopy(p.copyRequest(source))
			for range 2 {
				accepted(0, p.changeShare(source, there, types.OperationTypeRemove))
			}
			p.sleep(p.readLagBound)
			expect(there.readSnapshot(*copied.SnapshotId).State == types.SnapshotStateCompleted, "the copy did not outlive the share")
			p.cannotCopy(there, p.copyRequest(source), "InvalidSnapshot.NotFound")
		}},
		{"share-managed-key", "A snapshot under the AWS managed key cannot be shared", func(p *probe) {
			there := p.inOtherAccount()
			p.refused(p.changeShare(p.snapshot(p.volumeUnderManagedKey()), there, types.OperationTypeAdd), append([]string{"OperationNotPermitted"}, invalidCodes()...)...)
		}},
	}
}

// volumeUnderManagedKey needs the user to have named that key, since its first use in a region creates it.
func (p *probe) volumeUnderManagedKey() string {
	if p.kmsKey != managedKey {
		giveUp("needs --kms-key %s", managedKey)
	}
	return *p.encryptedVolume().VolumeId
}

// copyRequest is for a snapshot in p's region.
func (p *probe) copyRequest(source string, tags ...types.Tag) *ec2.CopySnapshotInput {
	return &ec2.CopySnapshotInput{SourceRegion: &p.config.Region, SourceSnapshotId: &source, TagSpecifications: p.tags(types.ResourceTypeSnapshot, tags...)}
}

func (p *probe) copySnapshot(in *ec2.CopySnapshotInput, options ...func(*ec2.Options)) (string, error) {
	ctx, cancel := p.uninterrupted()
	defer cancel()
	out, err := p.ec2.CopySnapshot(ctx, in, options...)
	if err != nil {
		return "", err
	}
	p.record(out.SnapshotId)
	return aws.ToString(out.SnapshotId), nil
}

// shownAs waits for a read that shows a snapshot in one of the states.
func (p *probe) shownAs(id string, states ...types.SnapshotState) (s types.Snapshot) {
	p.await("a snapshot to finish", func() bool {
		s = p.readSnapshot(id)
		return slices.Contains(states, s.State)
	})
	return s
}

func (p *probe) completedCopy(in *ec2.CopySnapshotInput) types.Snapshot {
	copied := p.shownAs(accepted(p.copySnapshot(in)), types.SnapshotStateCompleted, types.SnapshotStateError)
	expect(copied.State == types.SnapshotStateCompleted, "the copy failed")
	return copied
}

// cannotCopy accepts a late failure too, if the driver could find the failed copy by its tags and delete it.
func (p *probe) cannotCopy(there *probe, in *ec2.CopySnapshotInput, codes ...string) {
	id, err := there.copySnapshot(in)
	if err != nil {
		p.refused(err, codes...)
		p.note("it is refused with %s", codeOf(err))
		return
	}
	copied := there.shownAs(id, types.SnapshotStateCompleted, types.SnapshotStateError)
	expect(copied.State == types.SnapshotStateError, "the copy completed")
	expect(hasTag(copied.Tags, runTag, p.id), "the failed copy has lost its tags")
	accepted(0, there.deleteSnapshot(id))
	p.note("it is accepted, and the copy then fails")
}

func (p *probe) changeShare(id string, with *probe, operation types.OperationType) error {
	permissions := []types.CreateVolumePermission{{UserId: with.caller.Account}}
	change := types.CreateVolumePermissionModifications{Add: permissions}
	if operation == types.OperationTypeRemove {
		change = types.CreateVolumePermissionModifications{Remove: permissions}
	}
	return errorOf(p.ec2.ModifySnapshotAttribute(p.ctx, &ec2.ModifySnapshotAttributeInput{
		SnapshotId: &id, Attribute: types.SnapshotAttributeNameCreateVolumePermission, CreateVolumePermission: &change,
	}))
}
