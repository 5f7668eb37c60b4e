package backend

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

// Status is how a backend answered.
type Status struct {
	// Name is empty for one that the backends file does not list.
	Name     string
	Location cloud.Location
	Zones    []cloud.Zone
	Err      error
}

// Survey probes every listed backend, the controller's own region, and the given regions. Unlike All, it
// continues after a failure.
func (r *Registry) Survey(ctx context.Context, regions []string) []Status {
	t := r.table.Load()
	backends := slices.Clone(t.backends)
	if !r.lacksOwnCredentials(ctx, t, cloud.Location{}) {
		regions = append(slices.Clone(regions), "")
	}
	for _, region := range regions {
		region = cmp.Or(region, r.HomeRegion())
		if !slices.ContainsFunc(backends, func(b *backend) bool { return b.Ambient() && b.Region == region }) {
			backends = append(backends, r.withOwnCredentials(t, region))
		}
	}
	return r.statusesOf(ctx, backends)
}

// SurveyOwners probes only the backends that own the handles of some locations. It leaves out a location that has none.
func (r *Registry) SurveyOwners(ctx context.Context, locations []cloud.Location) []Status {
	t := r.table.Load()
	var backends []*backend
	for _, at := range locations {
		owner, err := r.owner(ctx, t, at)
		if err == nil && !slices.ContainsFunc(backends, func(b *backend) bool { return b.Name == owner.Name && b.Region == owner.Region }) {
			backends = append(backends, owner)
		}
	}
	return r.statusesOf(ctx, backends)
}

func (r *Registry) statusesOf(ctx context.Context, backends []*backend) []Status {
	statuses := make([]Status, len(backends))
	var tries sync.WaitGroup
	for i, b := range backends {
		tries.Go(func() { statuses[i] = r.statusOf(ctx, b) })
	}
	tries.Wait()
	return statuses
}

func (r *Registry) statusOf(ctx context.Context, b *backend) Status {
	s := Status{Name: b.Name}
	if s.Location, s.Err = r.locate(ctx, b); s.Err != nil {
		return s
	}
	connection, err := r.connectFor(ctx, s.Location, forStatus)
	if s.Err = err; err == nil {
		s.Zones, s.Err = connection.Zones(ctx, isAvailabilityZone)
	}
	return s
}
