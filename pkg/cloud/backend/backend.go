// Package backend turns a zone or a handle into a client. Clients are cheap values over one
// long-lived connection per region.
package backend

import (
	"context"
	"sync"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs"
)

// Options configures a Registry.
type Options struct {
	// Identity holds the ambient credentials. Its region is home.
	Identity *ebs.Identity
	// HomeIsConfigured says that the home region was set rather than read from instance metadata.
	// Only then are other regions served: a controller that moved would misread its bare handles.
	HomeIsConfigured bool
}

// Registry implements cloud.Backends.
type Registry struct {
	options Options

	mu          sync.Mutex
	connections map[string]*ebs.Connection
}

// New returns a registry. It makes no call until it is used.
func New(options Options) *Registry {
	return &Registry{options: options, connections: map[string]*ebs.Connection{}}
}

// ForZone implements cloud.Backends.
func (r *Registry) ForZone(zone cloud.Zone) (cloud.Provisioner, error) {
	connection, err := r.connection(zone.Region)
	if err != nil {
		return nil, err
	}
	return connection.In(zone), nil
}

// ForHandle implements cloud.Backends.
func (r *Registry) ForHandle(handle cloud.Handle) (cloud.Volumes, error) {
	connection, err := r.owner("volume "+handle.String(), handle.Account, handle.Region)
	if err != nil {
		return nil, err
	}
	return connection, nil
}

// Snapshots implements cloud.Backends.
func (r *Registry) Snapshots(handle cloud.SnapshotHandle) (cloud.Snapshots, error) {
	connection, err := r.owner("snapshot "+handle.String(), handle.Account, handle.Region)
	if err != nil {
		return nil, err
	}
	return connection.Snapshots(), nil
}

func (r *Registry) owner(subject, account, region string) (*ebs.Connection, error) {
	if account != "" {
		return nil, cause.Errorf(cloud.ErrPrecondition, "%s belongs to account %s, for which this controller has no backend", subject, account)
	}
	return r.connection(region)
}

// Ready implements cloud.Backends.
func (r *Registry) Ready(ctx context.Context) error {
	_, err := r.Zone(ctx, cloud.ZoneRef{})
	return err
}

// connection returns the connection to a region. The empty region is home.
func (r *Registry) connection(region string) (*ebs.Connection, error) {
	home := r.options.Identity.Region()
	if region == "" {
		region = home
	}
	if region != home && !r.options.HomeIsConfigured {
		return nil, cause.Errorf(cloud.ErrPrecondition,
			"region %s is not the controller's own (%s, from instance metadata): set AWS_REGION on the controller to serve other regions",
			region, home)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.connections[region] == nil {
		r.connections[region] = r.options.Identity.Connect(region)
	}
	return r.connections[region], nil
}
