package resource

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/internal/ownership"
	"github.com/zonal-csi/zonal/internal/recovery"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// Snapshot is an EBS snapshot.
type Snapshot struct {
	cloud.Snapshot
	// Name is empty for a copy, even if it has its source's name tag.
	Name string
	Tags []cloud.Tag
	// Account is the one that owns it.
	Account         string
	Owner           ownership.Owner
	GroupTags       GroupTags
	Pending, IsCopy bool
	// Description is set only for a copy.
	Description string
	// CompletionTime is zero where EC2 does not give it.
	CompletionTime time.Time
}

// SnapshotOf converts a description. Its handles start with prefix.
func SnapshotOf(prefix cloud.Location, from *types.Snapshot) *Snapshot {
	tags, name := tagsOf(from.Tags, ec2tag.SnapshotName)
	completed, archived := from.State == types.SnapshotStateCompleted, from.StorageTier == types.StorageTierArchive
	s := &Snapshot{
		Name: name, Tags: tags, Account: aws.ToString(from.OwnerId), Owner: ownership.Of(tags), GroupTags: parseGroupTags(tags),
		Pending: from.State == types.SnapshotStatePending, CompletionTime: aws.ToTime(from.CompletionTime),
		Snapshot: cloud.Snapshot{
			Handle:    cloud.SnapshotHandle{Account: prefix.Account, Region: prefix.Region, ID: cloud.SnapshotID(aws.ToString(from.SnapshotId))},
			Source:    cloud.Handle{Account: prefix.Account, Region: prefix.Region, ID: cloud.VolumeID(aws.ToString(from.VolumeId))},
			Size:      cloud.GiB(aws.ToInt32(from.VolumeSize)),
			Started:   aws.ToTime(from.StartTime),
			Ready:     completed && !archived,
			Failed:    from.State == types.SnapshotStateError,
			Failure:   aws.ToString(from.StateMessage),
			Encrypted: aws.ToBool(from.Encrypted),
			Empty:     completed && from.FullSnapshotSizeInBytes != nil && *from.FullSnapshotSizeInBytes == 0,
			Percent:   percentOf(aws.ToString(from.Progress), completed),
			Archived:  archived,
		},
	}
	if s.Source.ID == recovery.DummyVolume || ec2tag.Value(tags, recovery.CopyOfTag) != "" {
		if source, err := cloud.ParseHandle(ec2tag.Value(tags, recovery.SourceVolumeTag)); err == nil {
			s.Source = source
		}
		s.Name, s.GroupTags.Name, s.IsCopy, s.Description = "", "", true, aws.ToString(from.Description)
		return s
	}
	// A snapshot of a volume that was not asked for has the group's tags, but is not a member.
	if s.GroupTags.ID != "" && slices.Contains(s.GroupTags.Sources, s.Source.ID) {
		s.Group = cloud.GroupHandle{Account: prefix.Account, Region: prefix.Region, ID: s.GroupTags.ID}
	}
	return s
}

// percentOf reads text such as "45%". A new snapshot has none.
func percentOf(progress string, completed bool) int32 {
	if completed {
		return 100
	}
	percent, _ := strconv.ParseInt(strings.TrimSuffix(progress, "%"), 10, 32)
	return int32(min(max(percent, 0), 100))
}
