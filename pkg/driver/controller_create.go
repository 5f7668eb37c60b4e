package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/ownership"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// iopsInEveryZone is what every zone allows for the types with configurable IOPS. Only a request for more
// needs to ask EC2 for the zone's limit.
const iopsInEveryZone = 16000

// adviceNameTaken is cautious, since a resource with no owner tag can belong to any cluster.
const adviceNameTaken = "use another name, or delete it once you know that it is not another cluster's and that its data is not needed"

// topologiesField can have an entry for each node.
const topologiesField = "accessibility_requirements"

func (c *controller) CreateVolume(ctx context.Context, request *csi.CreateVolumeRequest) (*csi.CreateVolumeResponse, error) {
	req, err := c.parseCreateRequest(request)
	if err != nil {
		return nil, err
	}
	dropField(ctx, topologiesField, (len(req.requirement.preferred)+len(req.requirement.requisite))*parsedTopologyBytes)
	if req.tags, err = c.withPVCTags(ctx, req.tags, req.class.tagging.names); err != nil {
		return nil, c.retryableIfAttempted(req.name, err)
	}
	where, err := c.place(ctx, req.name, req.requirement)
	if err != nil {
		return nil, c.retryableIfAttempted(req.name, err)
	}
	req.requirement = requirement{}
	dropField(ctx, topologiesField, len(where.candidates)*parsedTopologyBytes)
	release, err := c.locks.take(ctx, fmt.Sprintf("name %q", req.name))
	if err != nil {
		return nil, err
	}
	defer release()

	volume, err := c.provision(ctx, req, where)
	if err != nil {
		return nil, err
	}
	if owner := ownership.Of(volume.Tags); !ownership.Of(req.tags).MayUse(owner) { // Only a client that is not a cloud.ClusterScoper returns such a volume.
		return nil, cause.Errorf(errNameTaken, "volume %s already has the name %q, but it belongs to cluster %s: use another name", volume.Handle, req.name, owner)
	}
	if difference := req.difference(volume, where); difference != "" {
		return nil, cause.Errorf(errNameTaken, "volume %s already has the name %q, but %s: "+adviceNameTaken,
			volume.Handle, req.name, difference)
	}
	chosen, _ := where.find(volume.Handle.Account, volume.Zone, volume.Outpost)
	accessible, err := c.topologyFor(ctx, volume, chosen.asked)
	if err != nil {
		return nil, err
	}
	return &csi.CreateVolumeResponse{Volume: &csi.Volume{
		VolumeId:           volume.Handle.String(),
		CapacityBytes:      volume.Size.Bytes(),
		VolumeContext:      req.volumeContext(volume),
		ContentSource:      request.GetVolumeContentSource(),
		AccessibleTopology: []*csi.Topology{accessible},
	}}, nil
}

// provision creates the volume, or returns the one that an earlier call created. It tries the next zone only
// if EC2 definitely created nothing. It updates req with what it learns of the source and the zone.
func (c *controller) provision(ctx context.Context, req *createRequest, where placement) (cloud.Volume, error) {
	narrowed, err := c.applySource(ctx, req, where)
	if err != nil {
		return c.findDespiteSourceError(ctx, req, where, err)
	}
	searched := narrowed
	if req.source.snapshot.ID != "" && c.recovery != nil { // An earlier call may have used a copy, or not had one yet.
		searched.candidates = slices.Concat(narrowed.candidates, where.candidates)
	}
	switch zone, elsewhere, err := c.findInOtherBackends(ctx, req, searched); {
	case err != nil:
		return cloud.Volume{}, err
	case elsewhere && narrowed.allows(zone.Account, zone.Name, zone.Outpost):
		return c.provisionIn(ctx, req, zone)
	case elsewhere:
		return c.findExisting(ctx, zone, req, cause.Errorf(cloud.ErrUnavailable, "volume %q has just disappeared from %s; retry", req.name, zone.Location()))
	}
	candidates := narrowed.candidates
	if !c.ZoneFallback {
		candidates = candidates[:1]
	}
	var zoneErrs error
	for i, zone := range candidates {
		volume, err := c.provisionIn(ctx, req, zone.Zone)
		if i > 0 {
			c.handover.noteZoneFallback()
		}
		// If the volume may have been created, the error is ErrUnavailable instead, and no other zone is tried.
		if !errors.Is(err, cloud.ErrZoneRefused) {
			return volume, err
		}
		klog.InfoS("Cannot create the volume in this zone", "name", req.name, "zone", zone.Name, "reason", err.Error())
		zoneErrs = errors.Join(zoneErrs, err)
	}
	return cloud.Volume{}, zoneErrs
}

func (c *controller) provisionIn(ctx context.Context, req *createRequest, zone cloud.Zone) (cloud.Volume, error) {
	client, err := c.Backends.ForZone(ctx, zone)
	if err != nil {
		return cloud.Volume{}, err
	}
	req.class.zoneIOPS = 0
	spec, err := req.spec()
	if err == nil && spec.IOPS > iopsInEveryZone {
		if req.class.zoneIOPS, err = client.MaxIOPS(ctx, spec); err == nil {
			spec, err = req.spec()
		}
	}
	if err != nil {
		return cloud.Volume{}, err
	}
	return client.CreateVolume(ctx, spec)
}
