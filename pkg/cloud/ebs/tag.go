package ebs

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

// TagVolume implements cloud.Volumes. It skips nothing on the word of a read, which may be old.
func (c *Connection) TagVolume(ctx context.Context, id cloud.VolumeID, remove []string, set []cloud.Tag) error {
	var refusal *callError
	if len(remove) > 0 { // With no keys, DeleteTags removes every tag.
		keys := make([]types.Tag, len(remove))
		for i, key := range remove {
			keys[i].Key = aws.String(key)
		}
		_, refusal = mutate(ctx, c, deleteTags, c.api.DeleteTags, &ec2.DeleteTagsInput{Resources: []string{string(id)}, Tags: keys})
	}
	if len(set) > 0 && refusal == nil {
		_, refusal = mutate(ctx, c, createTags, c.api.CreateTags, &ec2.CreateTagsInput{Resources: []string{string(id)}, Tags: tagsOf(set)})
	}
	if refusal != nil {
		return fmt.Errorf("cannot tag volume %s: %w", id, refusal)
	}
	return nil
}
