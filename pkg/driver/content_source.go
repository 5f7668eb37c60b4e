package driver

import (
	"context"
	"slices"
	"strings"

	"github.com/container-storage-interface/spec/lib/go/csi"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// source is volume_content_source, parsed. At most one of the two has an id.
type source struct {
	snapshot cloud.SnapshotHandle
	volume   cloud.Handle
}

func parseSource(given *csi.VolumeContentSource) (s source, err error) {
	snapshotID, volumeID := given.GetSnapshot().GetSnapshotId(), given.GetVolume().GetVolumeId()
	switch {
	case given == nil:
	case strings.TrimSpace(snapshotID) != "":
		s.snapshot, err = cloud.ParseSnapshotHandle(snapshotID)
	case strings.TrimSpace(volumeID) != "":
		s.volume, err = cloud.ParseHandle(volumeID)
	default:
		err = missing("a snapshot_id or volume_id in volume_content_source")
	}
	return s, err
}

// location is the source's backend, or nil if there is no source.
func (s source) location() *cloud.Location {
	switch {
	case s.snapshot.ID != "":
		return new(s.snapshot.Location())
	case s.volume.ID != "":
		return new(s.volume.Location())
	}
	return nil
}

// applySource adjusts a request and its candidate zones to the snapshot or volume that it copies.
// If it fails, the request is unchanged.
func (c *controller) applySource(ctx context.Context, req *createRequest, where placement) (placement, error) {
	var err error
	fitted := *req
	switch {
	case req.source.snapshot.ID != "":
		err = c.applySnapshotSource(ctx, &fitted, &where)
	case req.source.volume.ID != "":
		err = c.applyVolumeSource(ctx, &fitted, &where)
	}
	if err == nil {
		*req = fitted
	}
	return where, err
}

func (c *controller) applyVolumeSource(ctx context.Context, req *createRequest, where *placement) error {
	_, original, err := c.lookUp(ctx, req.source.volume.String())
	if err != nil {
		return err
	}
	near, err := c.within(ctx, *where, original.Handle.Location())
	asked := map[string]bool{} // Check each account once, to avoid quadratic time with thousands of candidates.
	allowed := slices.IndexFunc(near.candidates, func(s candidate) bool {
		first := !asked[s.Account]
		asked[s.Account] = true
		return first && near.allows(s.Account, original.Zone, original.Outpost)
	})
	switch {
	case err != nil:
		return err
	case original.Outpost.ID != "":
		return invalid("volume %s is on an Outpost, where EC2 cannot clone: restore a snapshot of it instead", original.Handle)
	case allowed < 0:
		return cause.Errorf(cloud.ErrZoneRefused, "a clone of volume %s must be in its zone, %s, and the request allows %s: "+
			"run the workload there, or restore a snapshot instead", original.Handle, placeName(original.Handle.Account, original.Zone, original.Outpost), where)
	}
	zone, err := c.Backends.Zone(ctx, cloud.ZoneRef{Name: original.Zone, Beside: new(near.candidates[allowed].Location())})
	if err != nil {
		return err
	}
	where.candidates = []candidate{{Zone: zone}}
	key := req.class.kmsKeyID
	req.inheritsEncryption = original.Encrypted && !strings.Contains(key, "alias/") && keyMayMatch(key, original.KMSKeyID)
	return req.raiseSizeTo(original.Size, "volume "+original.Handle.String())
}

// within narrows a placement to one backend.
func (c *controller) within(ctx context.Context, where placement, at cloud.Location) (placement, error) {
	near := placement{anyZone: where.anyZone}
	for _, s := range where.candidates {
		same, err := c.sameBackend(ctx, s.Location(), at)
		if err != nil {
			return placement{}, err
		}
		if same {
			near.candidates = append(near.candidates, s)
		}
	}
	return near, nil
}

// raiseSizeTo raises the minimum size to the source's, as far as limit_bytes allows.
func (req *createRequest) raiseSizeTo(size cloud.GiB, name string) error {
	if size > req.sizes.max {
		return cause.Errorf(cloud.ErrOutOfRange, "%s has %d GiB, which is above limit_bytes: raise the limit", name, size)
	}
	if req.sizes.min == 0 {
		size = min(max(size, req.class.volumeType.Limits().MinSize), req.sizes.max)
	}
	req.sizes.min = max(req.sizes.min, size)
	return nil
}
