package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// order is a CreateVolume request, parsed.
type order struct {
	class       volumeClass
	sizes       sizeRange
	spec        cloud.VolumeSpec
	requirement requirement
}

func (c *controller) CreateVolume(ctx context.Context, request *csi.CreateVolumeRequest) (*csi.CreateVolumeResponse, error) {
	o, err := c.parseOrder(request)
	if err != nil {
		return nil, err
	}
	where, err := c.place(ctx, o.spec.Name, o.requirement)
	if err != nil {
		return nil, err
	}
	release, err := c.locks.take(ctx, fmt.Sprintf("name %q", o.spec.Name))
	if err != nil {
		return nil, err
	}
	defer release()

	volume, err := c.provision(ctx, o.spec, where)
	if err != nil {
		return nil, err
	}
	difference := o.class.difference(volume, o.sizes)
	if !where.allows(volume.Zone) {
		difference = fmt.Sprintf("it is in %s, and the request allows %s", volume.Zone, where)
	}
	if difference != "" {
		return nil, cause.Errorf(errNameTaken, "volume %s already has the name %q, but %s: use another name, or delete that volume",
			volume.Handle, o.spec.Name, difference)
	}
	return &csi.CreateVolumeResponse{Volume: &csi.Volume{
		VolumeId:           volume.Handle.String(),
		CapacityBytes:      volume.Size.Bytes(),
		VolumeContext:      o.class.usage.context(),
		AccessibleTopology: []*csi.Topology{volumeTopology(volume.Zone, c.exactTopology)},
	}}, nil
}

func (c *controller) parseOrder(request *csi.CreateVolumeRequest) (o order, err error) {
	if err := cmp.Or(checkName(request.GetName()), checkCapabilities(request.GetVolumeCapabilities())); err != nil {
		return o, err
	}
	switch {
	case request.GetVolumeContentSource() != nil:
		return o, invalid("volume_content_source is not supported: Zonal cannot restore snapshots or clone volumes")
	case len(request.GetMutableParameters()) > 0:
		return o, invalid("mutable_parameters are not supported: put the values in the StorageClass")
	}
	if o.class, err = parseClass(request.GetParameters()); err != nil {
		return o, err
	}
	if err := cmp.Or(checkFilesystem(o.class.filesystem, request.GetVolumeCapabilities()), o.class.usage.check(request.GetVolumeCapabilities())); err != nil {
		return o, err
	}
	if o.requirement, err = parseRequirement(request.GetAccessibilityRequirements()); err != nil {
		return o, err
	}
	if o.sizes, err = parseCapacity(request.GetCapacityRange()); err != nil {
		return o, err
	}
	size, err := o.sizes.sizeFor(o.class.volumeType)
	if err != nil {
		return o, err
	}
	if o.spec, err = o.class.spec(request.GetName(), size); err != nil {
		return o, err
	}
	o.spec.Tags, err = c.volumeTags(request.GetName(), o.class)
	return o, err
}

// provision builds a client for the chosen zone, and moves on to the next only on a definite refusal.
func (c *controller) provision(ctx context.Context, spec cloud.VolumeSpec, where placement) (cloud.Volume, error) {
	zones, err := c.zonesToTry(ctx, spec.Name, where)
	if err != nil {
		return cloud.Volume{}, err
	}
	var refusals error
	for _, zone := range zones {
		client, err := c.Backends.ForZone(zone)
		if err != nil {
			return cloud.Volume{}, err
		}
		volume, err := client.CreateVolume(ctx, spec)
		// A refusal that hides a doubt is ErrUnavailable instead, and never changes the zone.
		if !errors.Is(err, cloud.ErrZoneRefused) {
			return volume, err
		}
		klog.InfoS("The zone refused the volume", "name", spec.Name, "zone", zone.Name, "reason", err.Error())
		refusals = errors.Join(refusals, err)
	}
	return cloud.Volume{}, refusals
}

// zonesToTry looks for the name in the other regions that the request allows, since a client token
// guards only its own region.
func (c *controller) zonesToTry(ctx context.Context, name string, where placement) ([]cloud.Zone, error) {
	searched := []string{where.zones[0].Region}
	for _, zone := range where.zones {
		if slices.Contains(searched, zone.Region) {
			continue
		}
		searched = append(searched, zone.Region)
		client, err := c.Backends.ForZone(zone)
		if err != nil {
			return nil, err
		}
		if exists, err := client.HasVolume(ctx, name); exists || err != nil {
			return []cloud.Zone{zone}, err
		}
	}
	if c.ZoneFallback {
		return where.zones, nil
	}
	return where.zones[:1], nil
}
