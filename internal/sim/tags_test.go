package sim

import (
	"fmt"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

func tagsOf(keysAndValues ...string) (tags []types.Tag) {
	for pair := range slices.Chunk(keysAndValues, 2) {
		tags = append(tags, types.Tag{Key: &pair[0], Value: &pair[1]})
	}
	return tags
}

func (u user) tag(id string, keysAndValues ...string) error {
	_, err := u.CreateTags(u.t.Context(), &ec2.CreateTagsInput{Resources: []string{id}, Tags: tagsOf(keysAndValues...)})
	return err
}

func TestTagsAreOverwrittenAndDeletedByKeyOrValue(t *testing.T) {
	asUser(t, Config{}, func(u user) {
		id := u.create("old")
		u.expect("", u.tag(id, "name", "new", "a", "1", "b", "2", "c", "3"))
		_, err := u.DeleteTags(u.t.Context(), &ec2.DeleteTagsInput{Resources: []string{id}, Tags: append(tagsOf("a", "1", "b", ""), types.Tag{Key: new("c")})})
		u.expect("", err)
		_, err = u.CreateTags(u.t.Context(), &ec2.CreateTagsInput{Resources: []string{id, "vol-00000000"}, Tags: tagsOf("half", "done")})
		u.expect("InvalidVolume.NotFound", err)
		if v, _ := u.cloud.Volume(id); !slices.Equal(v.Tags, []Tag{{"name", "new"}, {"b", "2"}}) || len(u.described(id).Tags) != 2 {
			u.t.Fatalf("got %v", v.Tags)
		}

		snapshot := u.snapshot(id)
		u.expect("InvalidParameterValue", u.tag(snapshot, "aws:mine", ""))
		for i := range 49 {
			u.expect("", u.tag(snapshot, fmt.Sprint(i), ""))
		}
		u.expect("TagLimitExceeded", u.tag(snapshot, "one", "more"))
		_, err = u.DeleteTags(u.t.Context(), &ec2.DeleteTagsInput{Resources: []string{snapshot}})
		if u.expect("", err); len(u.cloud.Snapshots()[0].Tags) != 0 {
			u.t.Fatal("DeleteTags without keys left some")
		}
	})
}
