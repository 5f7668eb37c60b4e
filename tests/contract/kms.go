package main

import (
	"errors"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ebstypes "github.com/aws/aws-sdk-go-v2/service/ebs/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

const missingKey = "00000000-0000-4000-8000-000000000000"

// kmsChecks see KMS as the driver does, through EC2.
func kmsChecks() []check {
	return []check{
		{"kms-key-arn", "A volume shows its key's ARN, however the request named the key", func(p *probe) {
			v := p.encryptedVolume()
			key := aws.ToString(v.KmsKeyId)
			expect(aws.ToBool(v.Encrypted) && strings.HasPrefix(key, "arn:") && strings.Contains(key, ":key/"), "the volume shows no key's ARN")
		}},
		{"kms-restore", "A restore of an encrypted snapshot is encrypted, though the request does not ask", func(p *probe) {
			in := p.volumeRequest()
			in.SnapshotId = new(p.snapshot(*p.encryptedVolume().VolumeId))
			expect(aws.ToBool(p.available(accepted(p.createVolume(in))).Encrypted), "the volume is not encrypted")
		}},
		{"kms-copy", "CopyVolumes is idempotent, and the copy has its source's id, zone and key", func(p *probe) {
			source := p.encryptedVolume()
			in := &ec2.CopyVolumesInput{
				SourceVolumeId: source.VolumeId, VolumeType: types.VolumeTypeGp3, ClientToken: new("copy-" + p.id), TagSpecifications: p.tags(types.ResourceTypeVolume),
			}
			id := p.copyVolume(in)
			expect(p.copyVolume(in) == id, "a repeat made another copy")
			v := p.available(id)
			expect(aws.ToString(v.SourceVolumeId) == *source.VolumeId, "the copy does not name its source")
			expect(aws.ToString(v.KmsKeyId) == aws.ToString(source.KmsKeyId) && *v.AvailabilityZone == *source.AvailabilityZone, "the copy has another key or zone")
		}},
		{"kms-blocks-denied", "Without access to a snapshot's key, its blocks are listed or the error's reason names the key", blocksWithoutKey},
		{"kms-unusable-key", "With a key that cannot be used, a create is refused or its volume never becomes available", func(p *probe) {
			in := p.volumeRequest()
			in.Encrypted, in.KmsKeyId = new(true), new(missingKey)
			id, err := p.createVolume(in)
			if err != nil {
				p.refused(err, unusableKeyCodes()...)
				p.note("it is refused with %s", codeOf(err))
				return
			}
			p.sleep(p.readLagBound)
			p.await("the volume to fail", func() bool {
				state := p.readVolume(id).State
				expect(state != types.VolumeStateAvailable, "the volume became available")
				return state != types.VolumeStateCreating
			})
			p.note("it is accepted, and the volume then fails")
		}},
	}
}

func unusableKeyCodes() []string {
	return append(invalidCodes(), "InvalidKMSKey.Id", "InvalidKMSKey.InvalidState", "KMSKeyNotAccessibleFault", "CustomerKeyHasBeenRevoked")
}

// encryptedVolume uses only a key that the user names: the first use of the default key creates it, for good.
func (p *probe) encryptedVolume() types.Volume {
	if p.kmsKey == "" {
		giveUp("needs --kms-key")
	}
	in := p.volumeRequest()
	in.Encrypted, in.KmsKeyId = new(true), &p.kmsKey
	return p.available(must(p.createVolume(in)))
}

func (p *probe) copyVolume(in *ec2.CopyVolumesInput) string {
	copies := accepted(p.copyVolumes(in))
	expect(len(copies) == 1, "the answer has %d volumes", len(copies))
	return *copies[0].VolumeId
}

func (p *probe) copyVolumes(in *ec2.CopyVolumesInput) ([]types.Volume, error) {
	ctx, cancel := p.uninterrupted()
	defer cancel()
	out, err := p.ec2.CopyVolumes(ctx, in)
	if err != nil {
		return nil, err
	}
	for _, v := range out.Volumes {
		p.record(v.VolumeId)
	}
	return out.Volumes, nil
}

func blocksWithoutKey(p *probe) {
	const (
		withKey    = `{"Version": "2012-10-17", "Statement": {"Effect": "Allow", "Action": ["ebs:ListSnapshotBlocks", "kms:*"], "Resource": "*"}}`
		withoutKey = `{"Version": "2012-10-17", "Statement": [
			{"Effect": "Allow", "Action": "ebs:ListSnapshotBlocks", "Resource": "*"}, {"Effect": "Deny", "Action": "kms:*", "Resource": "*"}]}`
	)
	allowed, restricted := p.assumeRole(withKey), p.assumeRole(withoutKey)
	id := p.snapshot(*p.encryptedVolume().VolumeId)
	p.sleep(p.readLagBound)
	must(0, p.listBlocksAs(allowed, id)) // Otherwise the role is at fault, and not the key.
	err := p.listBlocksAs(restricted, id)
	switch denial, isDenial := errors.AsType[*ebstypes.AccessDeniedException](err); {
	case err == nil:
		p.note("a list needs no access to the key")
	case isDenial:
		expect(denial.Reason == ebstypes.AccessDeniedExceptionReasonDependencyAccessDenied, "the reason is %q", denial.Reason)
		p.codes = append(p.codes, string(denial.Reason))
	default:
		p.invalidBecause(err, ebstypes.ValidationExceptionReasonInvalidCustomerKey)
	}
}
