package driver

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// requirement is accessibility_requirements, parsed.
type requirement struct{ preferred, requisite []cloud.ZoneRef }

func parseRequirement(given *csi.TopologyRequirement) (r requirement, err error) {
	if r.preferred, err = parseTopologies(given.GetPreferred()); err != nil {
		return r, err
	}
	r.requisite, err = parseTopologies(given.GetRequisite())
	return r, err
}

// placement is where a volume may go.
type placement struct {
	// zones are in the order to try them. There is at least one.
	zones []cloud.Zone
	// regions are those in which any zone will do, and "" stands for all.
	regions []string
}

func (p placement) allows(zone string, outpost cloud.Outpost) bool {
	return slices.ContainsFunc(p.zones, func(z cloud.Zone) bool { return z.Name == zone && z.Outpost == outpost }) ||
		slices.Contains(p.regions, "") || slices.Contains(p.regions, cloud.RegionOf(zone))
}

func placeName(zone string, outpost cloud.Outpost) string {
	if outpost.ID != "" {
		return zone + " on Outpost " + outpost.ID
	}
	return zone
}

func (p placement) String() string {
	names := make([]string, len(p.zones))
	for i, zone := range p.zones {
		names[i] = placeName(zone.Name, zone.Outpost)
	}
	return strings.Join(names, ", ")
}

// place resolves a requirement: the preferred zones in order, then the rest of the requisite ones.
func (c *controller) place(ctx context.Context, name string, r requirement) (placement, error) {
	preferred, err := c.resolve(ctx, r.preferred, true)
	if err != nil {
		return placement{}, err
	}
	requisite, err := c.resolve(ctx, r.requisite, len(r.preferred) == 0)
	if err != nil {
		return placement{}, err
	}
	for _, zone := range preferred.zones {
		if len(r.requisite) > 0 && !requisite.allows(zone.Name, zone.Outpost) {
			return placement{}, invalid("preferred zone %s is not among the requisite zones (%s): add it there, or do not prefer it", zone.Name, requisite)
		}
	}

	all := placement{zones: preferred.zones, regions: append(preferred.regions, requisite.regions...)}
	for _, zone := range requisite.zones {
		if !slices.Contains(all.zones, zone) {
			all.zones = append(all.zones, zone)
		}
	}
	if first := slices.Concat(r.preferred, r.requisite)[0]; first.Name == "" && first.ID == "" {
		klog.InfoS("The request names no zone, so the default is used", "name", name, "zone", all.zones[0].Name)
	}
	return all, nil
}

// resolve looks refs up. A zone that EC2 does not have is an error only as the first choice: further
// down it is one alternative fewer, such as a node outside AWS.
func (c *controller) resolve(ctx context.Context, refs []cloud.ZoneRef, holdsFirstChoice bool) (placement, error) {
	var p placement
	for i, ref := range refs {
		outpost := ref.Outpost
		if ref.Name == "" && ref.ID == "" {
			if outpost.ID == "" {
				p.regions = append(p.regions, ref.Region)
			}
			ref = c.defaultZoneIn(cmp.Or(ref.Region, outpost.Region))
		}
		zone, err := c.Backends.Zone(ctx, ref)
		zone.Outpost = outpost
		switch {
		case err == nil && !slices.Contains(p.zones, zone):
			p.zones = append(p.zones, zone)
		case err == nil:
		case errors.Is(err, cloud.ErrUnknownZone) && (i > 0 || !holdsFirstChoice):
		case errors.Is(err, cloud.ErrUnknownZone), errors.Is(err, cloud.ErrInvalid), errors.Is(err, cloud.ErrPrecondition):
			return placement{}, err
		default:
			// An earlier call may have made the volume, so the code must not be final.
			return placement{}, cause.Errorf(cloud.ErrUnavailable, "%v", err)
		}
	}
	return p, nil
}

func (c *controller) defaultZoneIn(region string) cloud.ZoneRef {
	switch home := cloud.RegionOf(c.DefaultZone); {
	case home == "" && region == "":
		return cloud.ZoneRef{ID: c.DefaultZone}
	case home != "" && (region == "" || region == home):
		return cloud.ZoneRef{Name: c.DefaultZone}
	}
	return cloud.ZoneRef{Region: region}
}
