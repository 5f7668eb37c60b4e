package resource

import (
	"slices"
	"strconv"
	"strings"

	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// EC2 has no group snapshots, and the IAM policy allows no tagging after a snapshot is created. So a group
// consists of the tags of its one CreateSnapshots request.
const (
	// GroupIDTag is new for each request, which tells two groups of one name apart.
	GroupIDTag   = ec2tag.Prefix + "group-snapshot"
	GroupNameTag = ec2tag.Prefix + "group-snapshot-name"
	// groupSourcesTag is followed by a number. These tags list the volumes that were asked for.
	groupSourcesTag = ec2tag.Prefix + "group-snapshot-volumes-"
	// sourcesPerTag ids of 21 characters fit in a tag's 256.
	sourcesPerTag = 11
)

// GroupTags is what a snapshot's tags say of the CreateSnapshots request that made it.
type GroupTags struct {
	ID      cloud.GroupID
	Name    string
	Sources []cloud.VolumeID
}

func parseGroupTags(tags []cloud.Tag) (g GroupTags) {
	for _, tag := range tags {
		switch {
		case tag.Key == GroupIDTag:
			g.ID = cloud.GroupID(tag.Value)
		case tag.Key == GroupNameTag:
			g.Name = tag.Value
		case strings.HasPrefix(tag.Key, groupSourcesTag):
			for id := range strings.FieldsSeq(tag.Value) {
				g.Sources = append(g.Sources, cloud.VolumeID(id))
			}
		}
	}
	slices.Sort(g.Sources)
	return g
}

// Tags returns the tags for the request.
func (g GroupTags) Tags() []cloud.Tag {
	tags := []cloud.Tag{{Key: GroupIDTag, Value: string(g.ID)}, {Key: GroupNameTag, Value: g.Name}}
	for i, some := range slices.Collect(slices.Chunk(g.Sources, sourcesPerTag)) {
		tags = append(tags, cloud.Tag{Key: groupSourcesTag + strconv.Itoa(i+1), Value: JoinIDs(some, " ")})
	}
	return tags
}

// JoinIDs is strings.Join for ids.
func JoinIDs[ID ~string](ids []ID, separator string) string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = string(id)
	}
	return strings.Join(texts, separator)
}

// InstanceSpecification names volumes as CreateSnapshots does: all of an instance's, except some.
type InstanceSpecification struct {
	Instance cloud.InstanceID
	WithRoot bool
	Excluded []cloud.VolumeID
}

// Equal expects Excluded to be sorted.
func (s InstanceSpecification) Equal(other InstanceSpecification) bool {
	return s.Instance == other.Instance && s.WithRoot == other.WithRoot && slices.Equal(s.Excluded, other.Excluded)
}
