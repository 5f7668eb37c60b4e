package backend

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

// All implements cloud.Backends.
func (r *Registry) All(ctx context.Context) ([]cloud.Location, error) {
	var all []cloud.Location
	t := r.table.Load()
	for _, b := range t.backends {
		at, err := r.locate(ctx, b)
		if err != nil {
			return nil, err
		}
		all = append(all, at)
	}
	all = append(all, r.pool.regionsInUse()...)
	if own := (cloud.Location{Region: r.HomeRegion()}); !slices.Contains(all, own) && !r.lacksOwnCredentials(ctx, t, own) {
		all = append(all, own)
	}
	slices.SortFunc(all, func(a, b cloud.Location) int {
		return cmp.Or(cmp.Compare(a.Account, b.Account), cmp.Compare(a.Region, b.Region))
	})
	return slices.Compact(all), nil
}

// lacksOwnCredentials reports whether every backend has keys in the backends file, and the controller's own
// credentials do not work at a location.
func (r *Registry) lacksOwnCredentials(ctx context.Context, t *table, at cloud.Location) bool {
	hasKeys := func(b *backend) bool { return b.Credentials.AccessKeyID != "" }
	if len(t.backends) == 0 || len(t.filter(hasKeys)) < len(t.backends) {
		return false
	}
	err := r.probe(ctx, at)
	return errors.Is(err, cloud.ErrUnauthenticated) || errors.Is(err, cloud.ErrDenied)
}

// Attempted implements cloud.Backends.
func (r *Registry) Attempted(name string) (zones []cloud.Zone) {
	for at, connection := range r.pool.all() {
		if zone := connection.AttemptedIn(name); zone != "" {
			zones = append(zones, cloud.Zone{Name: zone, Region: at.Region, Account: at.Account})
		}
	}
	return zones
}
