package ebs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/internal/recovery"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/batch"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/ec2call"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/resource"
)

// recoveryClient implements recovery.Client.
type recoveryClient struct{ snapshots }

// Recovery returns the client for copies and final snapshots. Its type is internal, and may change.
func (c *Connection) Recovery() recovery.Client { return recoveryClient{snapshots{c}} }

func (r recoveryClient) Get(ctx context.Context, id cloud.SnapshotID) (*recovery.Snapshot, error) {
	found, err := r.get(ctx, id)
	if err != nil {
		return nil, lookupError(err, "snapshot "+string(id))
	}
	return recoverable(found, r.region), nil
}

// recoverable returns nil for nil.
func recoverable(s *resource.Snapshot, region string) *recovery.Snapshot {
	if s == nil {
		return nil
	}
	r := &recovery.Snapshot{
		Snapshot: s.Snapshot, Record: recovery.RecordOf(s.Tags, s.Source.ID), Tags: s.Tags,
		Owner: cloud.Location{Account: s.Account, Region: region}, Cluster: s.Owner,
		Final: strings.HasPrefix(s.Name, recovery.FinalName(s.Source.ID)),
	}
	if slices.Contains(s.GroupTags.Sources, s.Source.ID) {
		r.GroupID, r.GroupSize = s.GroupTags.ID, len(s.GroupTags.Sources)
	}
	// The tag alone is not enough, since other programs copy tags.
	if r.Retention != nil && !s.Pending && (r.Final || isOwnCopy(s)) {
		r.Expires = cmp.Or(s.CompletionTime, s.Started).Add(*r.Retention)
	}
	return r
}

func (r recoveryClient) List(ctx context.Context, query recovery.Query) ([]recovery.Snapshot, error) {
	read, err := r.read.recoverable.Get(ctx, query)
	if err != nil {
		return nil, lookupError(err, "the snapshots in "+r.region)
	}
	return slices.DeleteFunc(slices.Clone(read.Value), func(s recovery.Snapshot) bool {
		listed := &resource.Snapshot{Snapshot: s.Snapshot, Pending: !s.Ready && !s.Failed && !s.Archived}
		return r.recent.Snapshot(batch.Read[*resource.Snapshot]{Value: listed, Began: read.Began}) == nil
	}), nil
}

// recoverable trims each page as it arrives, since an account can have 100,000 snapshots in a region.
func (f fetcher) recoverable(ctx context.Context, queries []recovery.Query) (map[recovery.Query][]recovery.Snapshot, *ec2call.Error) {
	found := map[recovery.Query][]recovery.Snapshot{}
	for _, query := range queries {
		in := &ec2.DescribeSnapshotsInput{Filters: literalFilter("tag-key", ec2tag.Driver), OwnerIds: []string{"self"}, MaxResults: aws.Int32(snapshotPageSize)}
		if query.Expired {
			in.Filters = literalFilter("tag-key", recovery.RetentionTag, recovery.CopyToTag)
		}
		if query.CopiesOf != "" { // The tag starts with the volume's account, which its handle may not name.
			in.Filters = []types.Filter{{Name: aws.String("tag:" + recovery.SourceVolumeTag), Values: []string{"*/" + string(query.CopiesOf)}}}
		}
		seen := map[cloud.SnapshotID]bool{}
		failure := f.ec2.DescribeSnapshots.EachPage(ctx, in, &in.NextToken, func(out *ec2.DescribeSnapshotsOutput) *string {
			for i := range out.Snapshots {
				s := recoverable(resource.SnapshotOf(f.prefix, &out.Snapshots[i]), f.region)
				inNamespace := query.Namespace == "" || s.PVC != nil && s.PVC.Namespace == query.Namespace
				s.Expired = !s.Expires.IsZero() && s.Expires.Before(f.ec2.Now())
				if s.Tags = nil; inNamespace && (!query.Expired || s.Expired || len(s.CopyTo) > 0) && !seen[s.Handle.ID] {
					found[query], seen[s.Handle.ID] = append(found[query], *s), true
				}
			}
			return out.NextToken
		})
		if failure != nil {
			return nil, failure
		}
	}
	return found, nil
}

func (r recoveryClient) Delete(ctx context.Context, id cloud.SnapshotID) (locked bool, err error) {
	err = r.DeleteSnapshot(ctx, id)
	if failure, _ := errors.AsType[*ec2call.Error](err); isLocked(failure) {
		return true, nil
	}
	return false, err
}
