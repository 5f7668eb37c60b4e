package driver

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/container-storage-interface/spec/lib/go/csi"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/mounter"
)

// ControllerModifyVolume changes type and performance before tags. InvalidArgument promises that nothing was
// applied, and EC2 may still reject the modification as invalid.
func (c *controller) ControllerModifyVolume(ctx context.Context, request *csi.ControllerModifyVolumeRequest) (*csi.ControllerModifyVolumeResponse, error) {
	a, badAttributes := parseAttributes(request.GetMutableParameters())
	tags, badTags := a.tagging.templates.render(templateRunner(a.tagging.names), false)
	final, unsupported := c.finalSnapshotTags(a.volumeClass)
	if err := cmp.Or(require("volume_id", request.GetVolumeId()), badAttributes, badTags, unsupported); err != nil {
		return nil, err
	}
	tags.set(slices.Concat(a.ratioTags(), final)...)
	client, volume, err := c.lookUp(ctx, request.GetVolumeId())
	if err == nil {
		err = checkTagCount(volume, a.untag, tags)
	}
	if err == nil {
		_, err = c.modify(ctx, client, volume, modification{attributes: a})
	}
	if errors.Is(err, cloud.ErrOutOfRange) {
		return nil, invalid("%v", err) // This call has no such code.
	}
	if err != nil || len(a.untag)+len(tags) == 0 {
		return &csi.ControllerModifyVolumeResponse{}, err
	}
	err = c.withVolume(ctx, request.GetVolumeId(), func(client cloud.Volumes, handle cloud.Handle) error {
		return client.TagVolume(ctx, handle.ID, a.untag, tags)
	})
	if errors.Is(err, cloud.ErrInvalid) {
		err = cause.Errorf(cloud.ErrPrecondition, "the volume has its new type and performance, but: %v", err)
	}
	return &csi.ControllerModifyVolumeResponse{}, err
}

func checkTagCount(volume cloud.Volume, remove []string, set tagSet) error {
	after := tagSet(slices.DeleteFunc(slices.Clone(volume.Tags), func(tag cloud.Tag) bool {
		return slices.Contains(remove, tag.Key) || strings.HasPrefix(tag.Key, "aws:") // EC2 does not count its own.
	}))
	if after.set(set...); len(after) > ec2tag.MaxPerResource {
		return invalid("volume %s would have %d tags, and EC2 takes %d: remove some with tagDeletion", volume.Handle, len(after), ec2tag.MaxPerResource)
	}
	return nil
}

// modify applies a modification. It merges an expansion and a change of attributes that arrive together. It
// calls the cloud even if the volume seems to need no change, since EC2 shows new values before they are
// usable.
func (c *controller) modify(ctx context.Context, client cloud.Volumes, seen cloud.Volume, change modification) (cloud.Volume, error) {
	id := seen.Handle.ID
	apply := func(change modification) (_ cloud.Volume, err error) {
		if change.attributes.zoneIOPS, err = c.zoneIOPSFor(ctx, seen, change); err != nil {
			return cloud.Volume{}, err
		}
		release, err := c.lockVolume(ctx, id)
		if err != nil {
			return cloud.Volume{}, err
		}
		defer release()
		return client.ModifyVolume(ctx, id, func(v cloud.Volume) (cloud.Shape, error) {
			if err := c.checkExpansionAllowed(v, change.size); err != nil {
				return cloud.Shape{}, err
			}
			return change.attributes.shapeFor(v, change.size)
		})
	}
	// Attributes that do not fit the volume, or are capped by its size, may fit it once it is larger.
	wanted, misfit := change.attributes.shapeFor(seen, change.size)
	if misfit == nil && seen.Shape().Meets(wanted) && change.attributes.iops <= seen.IOPS {
		return apply(change)
	}
	volume, merged, err := c.merger.merge(ctx, id, change, apply)
	// If the merged modification was invalid, this call's half may still be valid alone.
	if !merged || errors.Is(err, cloud.ErrInvalid) || errors.Is(err, cloud.ErrOutOfRange) || errors.Is(err, mounter.ErrVolumeInUse) {
		return apply(change)
	}
	return volume, err
}

// zoneIOPSFor returns the maximum IOPS of a volume's zone, or 0 if the modification cannot exceed it.
func (c *controller) zoneIOPSFor(ctx context.Context, v cloud.Volume, change modification) (int32, error) {
	wanted, _ := change.attributes.shapeFor(v, change.size) // The modification itself reports the error.
	if wanted.IOPS <= iopsInEveryZone || v.Shape().Meets(wanted) {
		return 0, nil
	}
	zone, err := c.Backends.Zone(ctx, cloud.ZoneRef{Name: v.Zone, Beside: new(v.Handle.Location())})
	if err != nil {
		return 0, err
	}
	zone.Outpost = v.Outpost
	client, err := c.Backends.ForZone(ctx, zone)
	if err != nil {
		return 0, err
	}
	name := string(v.Handle.ID) // IAM checks the tags of a dry run too.
	return client.MaxIOPS(ctx, cloud.VolumeSpec{Name: name, Type: cmp.Or(wanted.Type, v.Type), Tags: c.ownerTags(name)})
}
