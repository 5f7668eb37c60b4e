package backend

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// Zone implements cloud.Backends. An id is only ever looked up: az1 need not be zone a.
func (r *Registry) Zone(ctx context.Context, ref cloud.ZoneRef) (cloud.Zone, error) {
	region, err := regionOf(ref)
	if err != nil {
		return cloud.Zone{}, err
	}
	connection, err := r.connection(region)
	if err != nil {
		return cloud.Zone{}, err
	}
	named := func(zone cloud.Zone) bool {
		switch {
		case ref.Name != "":
			return zone.Name == ref.Name
		case ref.ID != "":
			return zone.ID == ref.ID
		}
		return len(zone.Name) == len(zone.Region)+1 // Local and Wavelength Zones have longer names.
	}
	zones, err := connection.Zones(ctx, named)
	if err != nil {
		return cloud.Zone{}, err
	}
	i := slices.IndexFunc(zones, named)
	if i < 0 {
		return cloud.Zone{}, unknownZone(ref, cmp.Or(region, r.options.Identity.Region()), zones)
	}
	if ref.ID != "" && zones[i].ID != ref.ID {
		return cloud.Zone{}, cause.Errorf(cloud.ErrInvalid,
			"zone name %s and zone id %.64q disagree: in this account %s is %s; give one of the two", ref.Name, ref.ID, ref.Name, zones[i].ID)
	}
	return zones[i], nil
}

// regionOf returns the region that ref points into, or "" for home.
func regionOf(ref cloud.ZoneRef) (string, error) {
	fromName := cloud.RegionOf(ref.Name)
	switch {
	case ref.Region != "" && cloud.RegionOf(ref.Region) != ref.Region:
		return "", cause.Errorf(cloud.ErrUnknownZone, "%.64q is not a region name such as us-west-2", ref.Region)
	case ref.Region != "" && fromName != "" && fromName != ref.Region:
		return "", cause.Errorf(cloud.ErrInvalid, "zone %s is not in region %s; give one of the two", ref.Name, ref.Region)
	}
	return cmp.Or(fromName, ref.Region), nil
}

func unknownZone(ref cloud.ZoneRef, region string, zones []cloud.Zone) error {
	names := make([]string, len(zones))
	for i, zone := range zones {
		names[i] = zone.Name + " (" + zone.ID + ")"
	}
	return cause.Errorf(cloud.ErrUnknownZone, "EC2 has no zone %.64q in %s for this account: use one of %s",
		cmp.Or(ref.Name, ref.ID), region, strings.Join(names, ", "))
}
