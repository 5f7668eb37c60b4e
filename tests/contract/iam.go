package main

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ebs"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

const (
	// unknownKey is the example in AWS's documents, which no account has.
	unknownKey = "AKIAIOSFODNN7EXAMPLE"

	// sessionPolicy has the kinds of condition that the driver's policies rely on.
	sessionPolicy = `{"Version": "2012-10-17", "Statement": [
		{"Effect": "Allow", "Action": "ec2:CreateVolume", "Resource": "*", "Condition": {"StringEquals": {"aws:RequestTag/owner": "us"}}},
		{"Effect": "Allow", "Action": "ec2:CreateTags", "Resource": "*", "Condition": {"StringEquals": {"ec2:CreateAction": "CreateVolume"}}},
		{"Effect": "Allow", "Action": "ec2:DeleteVolume", "Resource": "*", "Condition": {"StringEquals": {"aws:ResourceTag/owner": "us"}}}]}`
	// copyPolicy tells a copy from its source by the ARN, as the driver's does.
	copyPolicy = `{"Version": "2012-10-17", "Statement": [
		{"Effect": "Allow", "Action": "ec2:CopySnapshot", "Resource": "arn:*:ec2:*:*:snapshot/snap-*",
			"Condition": {"StringEqualsIfExists": {"aws:ResourceTag/owner": "us"}}},
		{"Effect": "Allow", "Action": "ec2:CopySnapshot", "Resource": "arn:*:ec2:*:*:snapshot/*", "Condition": {"StringEquals": {"aws:RequestTag/owner": "us"}}},
		{"Effect": "Allow", "Action": "ec2:CreateTags", "Resource": "*", "Condition": {"StringEquals": {"ec2:CreateAction": "CopySnapshot"}}}]}`

	denied = "UnauthorizedOperation"
)

func iamChecks() []check {
	return []check{
		{"iam-unknown-key", "EC2, STS and the EBS direct APIs each refuse an unknown access key with their own code", func(p *probe) {
			config := p.withoutRetries()
			config.Credentials = credentials.NewStaticCredentialsProvider(unknownKey, "unknown", "")
			p.refused(errorOf(ec2.NewFromConfig(config).DescribeAvailabilityZones(p.ctx, nil)), "AuthFailure")
			p.refused(errorOf(sts.NewFromConfig(config).GetCallerIdentity(p.ctx, nil)), "InvalidClientTokenId")
			in := &ebs.ListSnapshotBlocksInput{SnapshotId: new(missingSnapshot)}
			p.refused(errorOf(ebs.NewFromConfig(config).ListSnapshotBlocks(p.ctx, in)), "UnrecognizedClientException")
		}},
		{"iam-caller", "GetCallerIdentity names the account that owns what the caller makes", func(p *probe) {
			id := must(p.createSnapshot(p.volume()))
			p.eventually("that account as a snapshot's owner", func() bool { return aws.ToString(p.readSnapshot(id).OwnerId) == aws.ToString(p.caller.Account) })
		}},
		{"iam-missing-role", "A role that cannot be assumed is AccessDenied", func(p *probe) {
			partition := strings.Split(aws.ToString(p.caller.Arn), ":")[1]
			role := "arn:" + partition + ":iam::" + aws.ToString(p.caller.Account) + ":role/zonal-contract-" + p.id
			p.refused(errorOf(p.sts.AssumeRole(p.ctx, &sts.AssumeRoleInput{RoleArn: &role, RoleSessionName: new(runTag)})), "AccessDenied")
		}},
		{"iam-dry-run", "A dry run that would be allowed is DryRunOperation, and changes nothing", func(p *probe) {
			id := p.volume()
			p.refused(errorOf(p.ec2.DeleteVolume(p.ctx, &ec2.DeleteVolumeInput{VolumeId: &id, DryRun: new(true)})), "DryRunOperation")
			p.sleep(p.readLagBound)
			expect(p.readVolume(id).State == "available", "the volume was deleted")
		}},
		{"iam-request-tag", "A condition on request tags decides a create, and ec2:CreateAction allows tags only then", func(p *probe) {
			restricted := p.restricted()
			ours, theirs := p.volumeRequest(tag("owner", "us")), p.volumeRequest(tag("owner", "them"))
			ours.DryRun, theirs.DryRun = new(true), new(true)
			expectAllowed(errorOf(p.createVolume(ours, restricted)))
			p.refused(errorOf(p.createVolume(theirs, restricted)), denied)
			in := &ec2.CreateTagsInput{Resources: []string{p.volume()}, Tags: ours.TagSpecifications[0].Tags}
			p.refused(errorOf(p.ec2.CreateTags(p.ctx, in, restricted)), denied)
		}},
		{"iam-resource-tag", "A condition on resource tags decides a delete", func(p *probe) {
			restricted := p.restricted()
			ours, theirs := p.volume(tag("owner", "us")), p.volume(tag("owner", "them"))
			p.sleep(p.readLagBound)
			p.refused(p.deleteVolume(theirs, restricted), denied)
			expectAllowed(p.deleteVolume(ours, restricted))
		}},
		{"iam-missing-resource", "Under a condition on its tags, a volume that has gone is denied or not found", func(p *probe) {
			restricted := p.restricted()
			err := p.deleteVolume(p.deleted(p.volume(tag("owner", "us"))), restricted)
			p.refused(err, denied, "InvalidVolume.NotFound")
			p.note("it is %s", codeOf(err))
		}},
		{"iam-snapshot-copy", "A condition on request tags decides a snapshot's copy, and one on resource tags its source", func(p *probe) {
			keys, there, source := p.assumeRole(copyPolicy), p.inCopyRegion(), p.snapshot(p.volume())
			tagSource := func(owner string) {
				must(p.ec2.CreateTags(p.ctx, &ec2.CreateTagsInput{Resources: []string{source}, Tags: []types.Tag{tag("owner", owner)}}))
				p.sleep(p.readLagBound)
			}
			tryCopy := func(owner string) error {
				in := p.copyRequest(source, tag("owner", owner))
				in.DryRun = new(true)
				return errorOf(there.copySnapshot(in, func(o *ec2.Options) { o.Credentials = keys }))
			}
			tagSource("us")
			expectAllowed(tryCopy("us"))
			p.refused(tryCopy("them"), denied)
			tagSource("them")
			p.refused(tryCopy("us"), denied)
		}},
		{"iam-blocks-denied", "The EBS direct APIs deny with AccessDeniedException", func(p *probe) {
			keys := p.assumeRole(sessionPolicy)
			p.refused(p.listBlocksAs(keys, p.snapshot(p.volume())), "AccessDeniedException")
		}},
	}
}

// restricted signs a call as the user's role under sessionPolicy. That needs no change to IAM.
func (p *probe) restricted() func(*ec2.Options) {
	keys := p.assumeRole(sessionPolicy)
	return func(o *ec2.Options) { o.Credentials = keys }
}

func (p *probe) assumeRole(policy string) credentials.StaticCredentialsProvider {
	if p.role == "" {
		giveUp("needs --role")
	}
	keys := must(p.sts.AssumeRole(p.ctx, &sts.AssumeRoleInput{RoleArn: &p.role, RoleSessionName: new(runTag), Policy: &policy})).Credentials
	return credentials.NewStaticCredentialsProvider(*keys.AccessKeyId, *keys.SecretAccessKey, *keys.SessionToken)
}

func (p *probe) listBlocksAs(keys aws.CredentialsProvider, snapshot string) error {
	return errorOf(p.ebs.ListSnapshotBlocks(p.ctx, &ebs.ListSnapshotBlocksInput{SnapshotId: &snapshot}, func(o *ebs.Options) { o.Credentials = keys }))
}

func expectAllowed(err error) {
	expect(codeOf(err) != denied, "a request that meets the condition was denied, unless the role itself lacks the action")
	if codeOf(err) != "DryRunOperation" {
		accepted(0, err)
	}
}
