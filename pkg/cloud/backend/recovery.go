package backend

import (
	"context"

	"github.com/zonal-csi/zonal/internal/recovery"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// Recovery returns a backend's client for copies and final snapshots. Its type is internal, and may change.
func (r *Registry) Recovery(ctx context.Context, at cloud.Location) (recovery.Client, error) {
	connection, err := r.connectFor(ctx, at, forCopies)
	if err != nil {
		return nil, err
	}
	return connection.Recovery(), nil
}

// LocationOf returns the account and region that a backend's handles start with.
func (r *Registry) LocationOf(ctx context.Context, name string) (cloud.Location, error) {
	b, err := r.table.Load().named(name)
	if err != nil {
		return cloud.Location{}, err
	}
	if b.Account != "" && !b.Ambient() { // Its STS may be down. Each connection verifies the account.
		return cloud.Location{Account: b.Account, Region: b.Region}, nil
	}
	return r.locate(ctx, b)
}
