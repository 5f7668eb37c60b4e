package main

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

const lagSamples = 3

// lag is how long after the answer to a change the last stale read was sent. It is 0 if none was stale.
type lag struct {
	action string
	stale  time.Duration
}

func readChecks() []check {
	return []check{
		{"lag-volumes", "Reads show a volume's creation, tags and deletion within the consistency window", func(p *probe) {
			for range lagSamples {
				id := must(p.createVolume(p.volumeRequest()))
				p.measure("CreateVolume", func() bool { return p.readVolume(id).VolumeId != nil })
				p.available(id)
				must(p.ec2.CreateTags(p.ctx, &ec2.CreateTagsInput{Resources: []string{id}, Tags: []types.Tag{tag("later", "yes")}}))
				p.measure("CreateTags", func() bool { return hasTag(p.readVolume(id).Tags, "later", "yes") })
				must(0, p.deleteVolume(id))
				p.measure("DeleteVolume", func() bool { return p.readVolume(id).State != types.VolumeStateAvailable })
			}
		}},
		{"lag-snapshots", "A filter on a tag shows a new snapshot within the consistency window", func(p *probe) {
			for range lagSamples {
				volume := p.volume()
				must(p.createSnapshot(volume, tag("name", volume)))
				p.measure("CreateSnapshot", func() bool { return len(must(p.listSnapshots(p.ctx, filter("tag:name", volume)))) > 0 })
			}
		}},
		{"filter-missing-id", "A filter on a missing id gives no result for it, and no error", func(p *probe) {
			present, gone := p.volume(), p.deleted(p.volume())
			p.lists([]string{present}, &ec2.DescribeVolumesInput{Filters: filter("volume-id", gone, present)})
		}},
		{"filter-200-values", "A filter takes 200 values", func(p *probe) {
			ids := []string{p.volume()}
			for n := 1; n < 200; n++ {
				ids = append(ids, fmt.Sprintf("vol-%017x", n))
			}
			p.lists(ids[:1], &ec2.DescribeVolumesInput{Filters: filter("volume-id", ids...)})
		}},
		{"filter-escapes", "A backslash makes a wildcard in a filter literal", func(p *probe) {
			starred := p.volume(tag(p.id, "a*"))
			p.volume(tag(p.id, "ab"))
			p.sleep(p.readLagBound)
			p.lists([]string{starred}, &ec2.DescribeVolumesInput{Filters: filter("tag:"+p.id, `a\*`)})
		}},
		{"filter-one-page", "A filter without MaxResults gives its matches in one page, even among public snapshots", filtersGiveOnePage},
		{"pages", "Following NextToken lists every match once", func(p *probe) {
			var ids []string
			for range 6 {
				ids = append(ids, must(p.createVolume(p.volumeRequest(tag("pages", p.id)))))
			}
			p.lists(ids, &ec2.DescribeVolumesInput{Filters: filter("tag:pages", p.id), MaxResults: aws.Int32(5)})
		}},
		{"pages-bad-token", "A page token that EC2 does not know is refused, and does not give the first page", func(p *probe) {
			in := &ec2.DescribeVolumesInput{Filters: filter("tag:"+runTag, p.id), MaxResults: aws.Int32(5), NextToken: new("bm90IGEgdG9rZW4=")}
			_, err := p.ec2.DescribeVolumes(p.ctx, in)
			// EC2 is reported to give the last for a token that it cannot parse. The driver sends only EC2's own.
			p.refused(err, "InvalidPaginationToken", "InvalidNextToken", "InvalidParameterValue")
			p.note("the code is %s", codeOf(err))
		}},
		{"status-missing-id", "DescribeVolumeStatus fails for a missing volume, and names only that one", func(p *probe) {
			present, gone := p.volume(), p.deleted(p.volume())
			_, err := p.ec2.DescribeVolumeStatus(p.ctx, &ec2.DescribeVolumeStatusInput{VolumeIds: []string{present, gone}})
			p.refused(err, "InvalidVolume.NotFound")
			expect(p.says(messageOf(err), `vol-[0-9a-f]+`)[0] == gone, "the message names the volume that exists")
		}},
		{"status-ok", "DescribeVolumeStatus reports a sound volume as ok, with its I/O enabled", func(p *probe) {
			in := &ec2.DescribeVolumeStatusInput{VolumeIds: []string{p.volume()}}
			p.sleep(p.readLagBound)
			var status *types.VolumeStatusInfo
			p.await("the first status checks", func() bool {
				for _, item := range accepted(p.ec2.DescribeVolumeStatus(p.ctx, in)).VolumeStatuses {
					status = item.VolumeStatus
				}
				return status != nil && status.Status != types.VolumeStatusInfoStatusInsufficientData
			})
			expect(status.Status == types.VolumeStatusInfoStatusOk && slices.ContainsFunc(status.Details, func(d types.VolumeStatusDetails) bool {
				return d.Name == types.VolumeStatusNameIoEnabled && aws.ToString(d.Status) == "passed"
			}), "the status is %q, or io-enabled has not passed", status.Status)
		}},
		{"tags-change", "CreateTags replaces a value, DeleteTags needs only the key, and other tags stay", func(p *probe) {
			id := p.volume(tag("changed", "old"), tag("removed", "old"))
			accepted(p.ec2.CreateTags(p.ctx, &ec2.CreateTagsInput{Resources: []string{id}, Tags: []types.Tag{tag("changed", "new")}}))
			accepted(p.ec2.DeleteTags(p.ctx, &ec2.DeleteTagsInput{Resources: []string{id}, Tags: []types.Tag{{Key: new("removed")}}}))
			p.eventually("those tags", func() bool {
				tags := p.readVolume(id).Tags
				return hasTag(tags, "changed", "new") && !hasTag(tags, "removed", "old") && hasTag(tags, runTag, p.id)
			})
		}},
		{"tags-missing-volume", "DeleteTags accepts a key that a volume lacks, and fails for a volume that has gone", func(p *probe) {
			remove := func(id string) (*ec2.DeleteTagsOutput, error) {
				return p.ec2.DeleteTags(p.ctx, &ec2.DeleteTagsInput{Resources: []string{id}, Tags: []types.Tag{{Key: new("unused")}}})
			}
			id := p.volume()
			accepted(remove(id))
			_, err := remove(p.deleted(id))
			p.refused(err, "InvalidVolume.NotFound")
		}},
		{"tags-concurrent", "Of concurrent CreateTags calls on a volume, each takes effect or is refused with a code that means to retry", concurrentTags},
		{"date-header", "The Date header tells the time of the clock that stamps resources, to a minute", func(p *probe) {
			ctx, cancel := p.uninterrupted()
			defer cancel()
			out := must(p.ec2.CreateVolume(ctx, p.volumeRequest()))
			p.record(out.VolumeId)
			date, _ := awsmiddleware.GetServerTime(out.ResultMetadata)
			expect(date.Sub(aws.ToTime(out.CreateTime)).Abs() < time.Minute, "the header is missing, or differs from a new volume's time")
		}},
		{"instance-type-limit", "DescribeInstanceTypes gives a type's attachment limit, and whether it is shared", func(p *probe) {
			out := accepted(p.ec2.DescribeInstanceTypes(p.ctx, &ec2.DescribeInstanceTypesInput{InstanceTypes: []types.InstanceType{types.InstanceTypeM5Large}}))
			expect(len(out.InstanceTypes) == 1 && out.InstanceTypes[0].EbsInfo != nil, "m5.large has no EbsInfo")
			info := out.InstanceTypes[0].EbsInfo
			limit := aws.ToInt32(info.MaximumEbsAttachments)
			expect(limit > 0 && info.AttachmentLimitType == types.AttachmentLimitTypeShared, "m5.large has a limit of %d, of type %q", limit, info.AttachmentLimitType)
			p.note("m5.large: %d", limit)
		}},
	}
}

func filtersGiveOnePage(p *probe) {
	volume := p.volume(tag("one-page", p.id))
	snapshot := p.snapshot(volume)
	p.sleep(p.readLagBound)
	complete := func(what string, got, want int, next *string) {
		expect(got == want && aws.ToString(next) == "", "the first page of %s has %d of %d matches, or a token", what, got, want)
	}
	for _, filters := range [][]types.Filter{filter("volume-id", volume), filter("tag:one-page", p.id)} {
		out := accepted(p.ec2.DescribeVolumes(p.ctx, &ec2.DescribeVolumesInput{Filters: filters}))
		complete("volumes", len(out.Volumes), 1, out.NextToken)
	}
	modifications := accepted(p.ec2.DescribeVolumesModifications(p.ctx, &ec2.DescribeVolumesModificationsInput{Filters: filter("volume-id", volume)}))
	complete("modifications", len(modifications.VolumesModifications), 0, modifications.NextToken)
	instances := accepted(p.ec2.DescribeInstances(p.ctx, &ec2.DescribeInstancesInput{Filters: filter("instance-id", "i-0123456789abcdef0")}))
	complete("instances", len(instances.Reservations), 0, instances.NextToken)
	began := time.Now()
	snapshots := accepted(p.ec2.DescribeSnapshots(p.ctx, &ec2.DescribeSnapshotsInput{Filters: filter("snapshot-id", snapshot)}))
	complete("snapshots", len(snapshots.Snapshots), 1, snapshots.NextToken)
	p.note("the snapshot's lookup took %v", time.Since(began).Round(time.Millisecond))
}

func concurrentTags(p *probe) {
	id, errs := p.volume(), make([]error, 5)
	var calls sync.WaitGroup
	for n := range errs {
		calls.Go(func() {
			_, errs[n] = p.ec2.CreateTags(p.ctx, &ec2.CreateTagsInput{Resources: []string{id}, Tags: []types.Tag{tag(strconv.Itoa(n), "set")}})
		})
	}
	calls.Wait()
	for n, err := range errs {
		if err != nil {
			p.refused(err, "ConcurrentTagAccess")
			p.note("one was refused")
			continue
		}
		p.eventually("a tag that was accepted", func() bool { return hasTag(p.readVolume(id).Tags, strconv.Itoa(n), "set") })
	}
}

// measure is called as a change is answered. It reads through the whole window, since a stale read can follow a fresh one.
func (p *probe) measure(action string, fresh func() bool) {
	sample, changed := lag{action: action}, time.Now()
	for age := time.Duration(0); age < 6*p.readLagBound; age = time.Since(changed) {
		if !fresh() {
			sample.stale = max(age, time.Millisecond)
		} else if age > p.readLagBound {
			break
		}
		p.sleep(p.pollInterval() / 2)
	}
	p.mu.Lock()
	p.lags = append(p.lags, sample)
	p.mu.Unlock()
	expect(sample.stale <= p.readLagBound, "a read was stale %v after %s: raise the driver's --read-lag-bound", sample.stale.Round(time.Millisecond), action)
}

// lists requires all the pages of a read to hold these volumes, once each, and no other.
func (p *probe) lists(want []string, in *ec2.DescribeVolumesInput) {
	p.eventually("the matching volumes, once each, and no other", func() bool {
		var got []string
		for _, v := range accepted(p.listVolumes(p.ctx, in)) {
			got = append(got, aws.ToString(v.VolumeId))
		}
		return slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	})
}
