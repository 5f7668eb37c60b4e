package collect

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/recovery"
	"github.com/zonal-csi/zonal/internal/topology"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/backend"
)

func destination(ctx context.Context, registry *backend.Registry, request inventory.DestinationRequest) *inventory.Destination {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	found, err := findDestination(ctx, registry, request)
	if err != nil {
		refused := errors.Is(err, cloud.ErrInvalid) || errors.Is(err, cloud.ErrUnknownZone) || cause.ReasonOf(err) == cause.NoBackend
		return &inventory.Destination{Error: err.Error(), Refused: refused}
	}
	return &found
}

func findDestination(ctx context.Context, registry *backend.Registry, request inventory.DestinationRequest) (found inventory.Destination, err error) {
	volume, err := cloud.ParseHandle(request.Volume)
	if err != nil {
		return found, err
	}
	ref := cloud.ZoneRef{Name: request.Zone, Backend: request.Backend, Account: request.Topology[topology.Account]}
	for _, key := range slices.Sorted(maps.Keys(request.Topology)) {
		if key != topology.Account {
			ref.Segments = append(ref.Segments, cloud.Segment{Key: key, Value: request.Topology[key]})
		}
	}
	zone, err := registry.Zone(ctx, ref)
	if err != nil {
		return found, err
	}
	found.Backend, found.Region, found.Account = zone.Backend, cmp.Or(zone.Region, registry.HomeRegion()), zone.Account
	var own string
	if (zone.Account == "") != (volume.Account == "") { // A backend's role or keys can be of the controller's own account.
		own, err = registry.HomeAccount(ctx)
	}
	if account := cmp.Or(zone.Account, own); account != cmp.Or(volume.Account, own) {
		found.OtherAccount = account
	}
	return found, err
}

func copies(ctx context.Context, registry *backend.Registry, request inventory.CopiesRequest) (snapshots []inventory.Snapshot, _ error) {
	volume, err := cloud.ParseHandle(request.Volume)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	client, err := registry.Recovery(ctx, cloud.Location{Account: request.In.Account, Region: request.In.Region})
	if err != nil {
		return nil, err
	}
	listed, err := client.List(ctx, recovery.Query{CopiesOf: volume.ID})
	for _, found := range listed {
		if s := snapshotOf(found.Snapshot, request.Volume); !found.Archived {
			s.CopyOf, s.Group, s.Started = string(found.CopyOf), string(found.GroupID), cmp.Or(found.SourceTime, found.Started)
			snapshots = append(snapshots, s)
		}
	}
	return snapshots, err
}
