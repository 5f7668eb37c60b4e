package backend

import (
	"cmp"
	"context"
	"errors"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

// InspectInstance asks every backend of a region, or of the controller's own for "", since an instance's id does not
// name its account. The first to list the instance answers, so that one that is down delays no other.
// The error is ErrNotFound only if all have answered.
func (r *Registry) InspectInstance(ctx context.Context, region string, id cloud.InstanceID) (cloud.InstanceStatus, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		status cloud.InstanceStatus
		err    error
	}
	backends := r.backendsIn(cmp.Or(region, r.HomeRegion()))
	answers := make(chan answer, len(backends))
	for _, b := range backends {
		go func() {
			status, err := r.inspectInstanceIn(ctx, b, id)
			answers <- answer{status, err}
		}()
	}
	var failure error
	for range backends {
		switch got := <-answers; {
		case got.err == nil:
			return got.status, nil
		case failure == nil || errors.Is(failure, cloud.ErrNotFound):
			failure = got.err
		}
	}
	return cloud.InstanceStatus{}, failure
}

// backendsIn has the controller's own credentials in its own region, and in one that the backends file does not list.
func (r *Registry) backendsIn(region string) []*backend {
	t := r.table.Load()
	backends := t.filter(func(b *backend) bool { return b.Region == region })
	if own := r.withOwnCredentials(t, region); own.Name == "" && (len(backends) == 0 || region == r.HomeRegion()) {
		backends = append(backends, own)
	}
	return backends
}

func (r *Registry) inspectInstanceIn(ctx context.Context, b *backend, id cloud.InstanceID) (cloud.InstanceStatus, error) {
	at, err := r.locate(ctx, b)
	if err != nil {
		return cloud.InstanceStatus{}, err
	}
	connection, err := r.connect(ctx, at)
	if err != nil {
		return cloud.InstanceStatus{}, err
	}
	return connection.InspectInstance(ctx, id)
}
