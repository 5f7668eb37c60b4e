package backend

import (
	"cmp"
	"context"
	"errors"

	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs"
)

// InspectInstance asks every backend of a region, or of the controller's own for "", since an instance's id does not
// name its account. The first to list the instance answers, so that one that is down delays no other.
// The error is ErrNotFound only if all have answered.
func (r *Registry) InspectInstance(ctx context.Context, region string, id cloud.InstanceID) (cloud.InstanceStatus, error) {
	return findInstance(ctx, r, region, id, (*ebs.Connection).InspectInstance)
}

// InstanceAttachments finds the instance as InspectInstance does.
func (r *Registry) InstanceAttachments(ctx context.Context, region string, id cloud.InstanceID) (cloud.InstanceAttachments, error) {
	return findInstance(ctx, r, region, id, (*ebs.Connection).InstanceAttachments)
}

func findInstance[V any](ctx context.Context, r *Registry, region string, id cloud.InstanceID,
	read func(*ebs.Connection, context.Context, cloud.InstanceID) (V, error),
) (none V, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		value V
		err   error
	}
	backends := r.backendsIn(cmp.Or(region, r.HomeRegion()))
	answers := make(chan answer, len(backends))
	for _, b := range backends {
		go func() {
			var value V
			connection, err := r.connectTo(ctx, b)
			if err == nil {
				value, err = read(connection, ctx, id)
			}
			answers <- answer{value, err}
		}()
	}
	var failure error
	for range backends {
		switch got := <-answers; {
		case got.err == nil:
			return got.value, nil
		case failure == nil || errors.Is(failure, cloud.ErrNotFound):
			failure = got.err
		}
	}
	return none, failure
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

func (r *Registry) connectTo(ctx context.Context, b *backend) (*ebs.Connection, error) {
	at, err := r.locate(ctx, b)
	if err != nil {
		return nil, err
	}
	return r.connect(ctx, at)
}
