package ebs

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/internal/recovery"
	"github.com/zonal-csi/zonal/internal/slots"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/batch"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/ec2call"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/resource"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/volumexml"
)

const (
	pageSize         = 500
	snapshotPageSize = 1000
)

// readers has one batched reader for each kind of read. They use filters wherever EC2 has one, since one
// missing id in a list of ids would fail the whole call.
type readers struct {
	volume         *batch.Reader[cloud.VolumeID, *resource.Volume]
	volumesNamed   *batch.Reader[string, []*resource.Volume]
	volumeList     *batch.Reader[cloud.VolumeQuery, volumeList]
	knownVolumes   *batch.Reader[*[]cloud.VolumeID, volumesByID]
	modification   *batch.Reader[cloud.VolumeID, *resource.Modification]
	status         *batch.Reader[cloud.VolumeID, *volumeStatus]
	failedChecks   *batch.Reader[struct{}, problemsByVolume]
	instance       *batch.Reader[cloud.InstanceID, *resource.Instance]
	instanceStatus *batch.Reader[cloud.InstanceID, cloud.InstanceStatus]
	attachments    *batch.Reader[cloud.InstanceID, *cloud.InstanceAttachments]
	instanceLimit  *batch.Reader[string, *slots.Limit]
	zones          *batch.Reader[struct{}, []cloud.Zone]

	snapshot       *batch.Reader[cloud.SnapshotID, *resource.Snapshot]
	snapshotsNamed *batch.Reader[string, []*resource.Snapshot]
	snapshotsOf    *batch.Reader[cloud.VolumeID, []*resource.Snapshot]
	allSnapshots   *batch.Reader[struct{}, []*resource.Snapshot]
	group          *batch.Reader[cloud.GroupID, []*resource.Snapshot]
	groupsNamed    *batch.Reader[string, []*resource.Snapshot]
	// copiesOf is by the source snapshot's id, and copiesFrom by the whole handle of its volume.
	copiesOf, copiesFrom *batch.Reader[string, []*resource.Snapshot]
	recoverable          *batch.Reader[recovery.Query, []recovery.Snapshot]
}

type volumesByID = map[cloud.VolumeID]*resource.Volume

// fetcher has the Describe calls behind the readers.
type fetcher struct {
	ec2      *ec2call.Client
	region   string
	prefix   cloud.Location
	observer Observer
	decoder  *volumexml.Decoder
}

func newReaders(c *Connection) *readers {
	f := fetcher{c.ec2, c.region, c.prefix, c.observer, volumexml.NewDecoder(c.prefix)}
	return &readers{
		volume:         newReader(c, f.volumes).Remember(isUnattached).Skip(isStillInProgress),
		volumesNamed:   newReader(c, f.volumesNamed),
		volumeList:     newReader(c, f.volumeLists),
		knownVolumes:   newReader(c, f.knownVolumes),
		modification:   newReader(c, f.modifications),
		status:         newReader(c, f.statuses),
		failedChecks:   newReader(c, unkeyed(f.failedChecks)),
		instance:       newReader(c, instancesAs(f, resource.InstanceOf)).Remember(func(i *resource.Instance) bool { return i != nil }),
		instanceStatus: newReader(c, instancesAs(f, resource.InstanceStatusOf)),
		attachments:    newReader(c, instancesAs(f, attachmentsOf)),
		instanceLimit:  newReader(c, f.instanceLimits),
		zones:          newReader(c, unkeyed(f.zones)),

		snapshot:       newReader(c, f.snapshots),
		snapshotsNamed: newReader(c, ownSnapshotsBy(f, "tag:"+ec2tag.SnapshotName, func(s *resource.Snapshot) string { return s.Name })),
		snapshotsOf:    newReader(c, f.snapshotsOf),
		allSnapshots:   newReader(c, unkeyed(f.ownSnapshots)),
		group:          newReader(c, ownSnapshotsBy(f, "tag:"+resource.GroupIDTag, func(s *resource.Snapshot) cloud.GroupID { return s.GroupTags.ID })),
		groupsNamed:    newReader(c, ownSnapshotsBy(f, "tag:"+resource.GroupNameTag, func(s *resource.Snapshot) string { return s.GroupTags.Name })),
		copiesOf:       newReader(c, ownSnapshotsTagged(f, recovery.CopyOfTag)),
		copiesFrom:     newReader(c, ownSnapshotsTagged(f, recovery.SourceVolumeTag)),
		recoverable:    newReader(c, f.recoverable),
	}
}

// isUnattached is true for the only volumes whose last read can spare an attach its first one.
func isUnattached(v *resource.Volume) bool { return v != nil && len(v.Attachments) == 0 }

// isStillInProgress is true if a create, attach or detach has not moved on. Reads share an unchanged volume.
func isStillInProgress(previous, latest *resource.Volume) bool {
	if latest == nil || latest != previous {
		return false
	}
	return latest.State == types.VolumeStateCreating ||
		len(latest.Attachments) == 1 && (latest.Attachments[0].State == stateAttaching || latest.Attachments[0].State == stateDetaching)
}

func newReader[K comparable, V any](c *Connection, fetch batch.Fetch[K, V]) *batch.Reader[K, V] {
	return batch.New(func(ctx context.Context, keys []K) (map[K]V, *ec2call.Error) {
		defer c.recent.BeginRead()()
		return fetch(ctx, keys)
	})
}

// unkeyed adapts a read that gives every caller the same result.
func unkeyed[V any](fetch func(context.Context) (V, *ec2call.Error)) batch.Fetch[struct{}, V] {
	return func(ctx context.Context, _ []struct{}) (map[struct{}]V, *ec2call.Error) {
		value, failure := fetch(ctx)
		return map[struct{}]V{{}: value}, failure
	}
}

var wildcardEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`)

// literalFilter matches values exactly, although EC2 treats * and ? as wildcards.
func literalFilter[S ~string](name string, values ...S) []types.Filter {
	escaped := make([]string, len(values))
	for i, value := range values {
		escaped[i] = wildcardEscaper.Replace(string(value))
	}
	return []types.Filter{{Name: aws.String(name), Values: escaped}}
}

func groupBy[K comparable, V any](values []V, keyOf func(V) K) map[K][]V {
	grouped := map[K][]V{}
	for _, value := range values {
		grouped[keyOf(value)] = append(grouped[keyOf(value)], value)
	}
	return grouped
}

// describeVolumes returns the volumes that match the filters and that keep accepts. keep may trim a volume.
func (f fetcher) describeVolumes(ctx context.Context, filters []types.Filter, keep func(*resource.Volume) bool) (volumeList, *ec2call.Error) {
	return f.collectVolumes(ctx, &ec2.DescribeVolumesInput{Filters: filters, MaxResults: aws.Int32(pageSize)}, keep)
}

// lookUpVolumes is describeVolumes for a filter of ids or names.
func (f fetcher) lookUpVolumes(ctx context.Context, filters []types.Filter) (volumesByID, *ec2call.Error) {
	found, failure := f.collectVolumes(ctx, &ec2.DescribeVolumesInput{Filters: filters, MaxResults: f.ec2.DescribeVolumes.LookupPageSize(pageSize)}, nil)
	return found.volumes, failure
}

func (f fetcher) collectVolumes(ctx context.Context, in *ec2.DescribeVolumesInput, keep func(*resource.Volume) bool) (volumeList, *ec2call.Error) {
	found := volumeList{volumes: volumesByID{}}
	failure := f.ec2.DescribeVolumes.EachPage(ctx, in, &in.NextToken, func(out *ec2.DescribeVolumesOutput) *string {
		found.pages++
		for i := range out.Volumes {
			if v := resource.VolumeOf(f.prefix, &out.Volumes[i]); keep == nil || keep(v) {
				found.volumes[v.Handle.ID] = v
			}
		}
		return out.NextToken
	})
	return found, failure
}

// pollVolumes is lookUpVolumes for volumes that are read again and again. Reads share the unchanged ones.
func (f fetcher) pollVolumes(ctx context.Context, filters []types.Filter) (volumesByID, *ec2call.Error) {
	described, failure := f.decoder.Describe(ctx, f.ec2, &ec2.DescribeVolumesInput{Filters: filters, MaxResults: f.ec2.DescribeVolumes.LookupPageSize(pageSize)})
	found := make(volumesByID, len(described))
	for _, v := range described {
		found[v.Handle.ID] = v
	}
	return found, failure
}

func (f fetcher) volumes(ctx context.Context, ids []cloud.VolumeID) (volumesByID, *ec2call.Error) {
	found, failure := f.pollVolumes(ctx, literalFilter("volume-id", ids...))
	if failure != nil {
		return nil, failure
	}
	for _, id := range ids {
		f.observer.Saw(volumeSighting(id, found[id]))
	}
	return found, nil
}

func (f fetcher) volumesNamed(ctx context.Context, names []string) (map[string][]*resource.Volume, *ec2call.Error) {
	found, failure := f.pollVolumes(ctx, literalFilter("tag:"+ec2tag.VolumeName, names...))
	return groupBy(slices.Collect(maps.Values(found)), func(v *resource.Volume) string { return v.Name }), failure
}

// instancesAs looks up instances, and keeps what convert makes of each.
func instancesAs[V any](f fetcher, convert func(*types.Instance) V) batch.Fetch[cloud.InstanceID, V] {
	return func(ctx context.Context, ids []cloud.InstanceID) (map[cloud.InstanceID]V, *ec2call.Error) {
		found := map[cloud.InstanceID]V{}
		in := &ec2.DescribeInstancesInput{Filters: literalFilter("instance-id", ids...), MaxResults: f.ec2.DescribeInstances.LookupPageSize(pageSize)}
		return found, f.ec2.DescribeInstances.EachPage(ctx, in, &in.NextToken, func(out *ec2.DescribeInstancesOutput) *string {
			for _, reservation := range out.Reservations {
				for i := range reservation.Instances {
					found[cloud.InstanceID(aws.ToString(reservation.Instances[i].InstanceId))] = convert(&reservation.Instances[i])
				}
			}
			return out.NextToken
		})
	}
}

func (f fetcher) modifications(ctx context.Context, ids []cloud.VolumeID) (map[cloud.VolumeID]*resource.Modification, *ec2call.Error) {
	latest := map[cloud.VolumeID]*resource.Modification{}
	in := &ec2.DescribeVolumesModificationsInput{Filters: literalFilter("volume-id", ids...), MaxResults: f.ec2.DescribeVolumesModifications.LookupPageSize(pageSize)}
	failure := f.ec2.DescribeVolumesModifications.EachPage(ctx, in, &in.NextToken, func(out *ec2.DescribeVolumesModificationsOutput) *string {
		for i := range out.VolumesModifications {
			id, m := cloud.VolumeID(aws.ToString(out.VolumesModifications[i].VolumeId)), resource.ModificationOf(&out.VolumesModifications[i])
			if latest[id] == nil || !m.StartTime.Before(latest[id].StartTime) {
				latest[id] = m
			}
		}
		return out.NextToken
	})
	if failure != nil {
		return nil, failure
	}
	for _, id := range ids {
		f.observer.Saw(modificationSighting(id, latest[id]))
	}
	return latest, nil
}

// describeSnapshots returns snapshots in the order of their ids, each once.
func (f fetcher) describeSnapshots(ctx context.Context, filters []types.Filter, maxResults *int32, owners ...string) ([]*resource.Snapshot, *ec2call.Error) {
	var found []*resource.Snapshot
	in := &ec2.DescribeSnapshotsInput{Filters: filters, OwnerIds: owners, MaxResults: maxResults}
	failure := f.ec2.DescribeSnapshots.EachPage(ctx, in, &in.NextToken, func(out *ec2.DescribeSnapshotsOutput) *string {
		for i := range out.Snapshots {
			s := resource.SnapshotOf(f.prefix, &out.Snapshots[i])
			if found = append(found, s); filters == nil {
				s.Tags, s.Account = nil, "" // They would be most of the memory of a whole account's list.
			}
		}
		return out.NextToken
	})
	slices.SortFunc(found, func(a, b *resource.Snapshot) int { return cmp.Compare(a.Handle.ID, b.Handle.ID) })
	return slices.CompactFunc(found, func(a, b *resource.Snapshot) bool { return a.Handle == b.Handle }), failure
}

// snapshots names no owner, since a snapshot that another account shares can be restored too.
func (f fetcher) snapshots(ctx context.Context, ids []cloud.SnapshotID) (map[cloud.SnapshotID]*resource.Snapshot, *ec2call.Error) {
	described, failure := f.describeSnapshots(ctx, literalFilter("snapshot-id", ids...), f.ec2.DescribeSnapshots.LookupPageSize(snapshotPageSize))
	found := map[cloud.SnapshotID]*resource.Snapshot{}
	for _, s := range described {
		found[s.Handle.ID] = s
	}
	return found, failure
}

func (f fetcher) ownSnapshots(ctx context.Context) ([]*resource.Snapshot, *ec2call.Error) {
	return f.describeSnapshots(ctx, nil, aws.Int32(snapshotPageSize), "self")
}

// snapshotsOf is paginated as a list is, since a volume can have any number of snapshots.
func (f fetcher) snapshotsOf(ctx context.Context, ids []cloud.VolumeID) (map[cloud.VolumeID][]*resource.Snapshot, *ec2call.Error) {
	described, failure := f.describeSnapshots(ctx, literalFilter("volume-id", ids...), aws.Int32(snapshotPageSize), "self")
	return groupBy(described, func(s *resource.Snapshot) cloud.VolumeID { return s.Source.ID }), failure
}

// ownSnapshotsBy looks up the account's snapshots by a filter. keyOf is the field that the filter matches.
func ownSnapshotsBy[K ~string](f fetcher, filter string, keyOf func(*resource.Snapshot) K) batch.Fetch[K, []*resource.Snapshot] {
	return func(ctx context.Context, keys []K) (map[K][]*resource.Snapshot, *ec2call.Error) {
		described, failure := f.describeSnapshots(ctx, literalFilter(filter, keys...), f.ec2.DescribeSnapshots.LookupPageSize(snapshotPageSize), "self")
		return groupBy(described, keyOf), failure
	}
}

func ownSnapshotsTagged(f fetcher, key string) batch.Fetch[string, []*resource.Snapshot] {
	return ownSnapshotsBy(f, "tag:"+key, func(s *resource.Snapshot) string { return ec2tag.Value(s.Tags, key) })
}
