// Package backend turns a topology or a handle into a client. Clients are cheap values over one
// long-lived connection for each account and region, which survives any edit of the backends file.
package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/zonal-csi/zonal/internal/backendsfile"
	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs"
)

// Options configures a Registry.
type Options struct {
	// Identity holds the controller's own credentials and region.
	Identity *ebs.Identity
	// HomeIsConfigured says that the controller's own region was set explicitly, not read from instance metadata.
	// Only then are other backends served: if the controller moved to another region, handles without a region
	// would change their meaning.
	HomeIsConfigured bool
	// Tunings are keyed by backend name, in lower case. A connection keeps the tuning that it was created with.
	Tunings map[string]ebs.Tuning
}

// Registry implements cloud.Backends.
type Registry struct {
	options      Options
	ownPrincipal *ebs.Principal
	table        atomic.Pointer[table]
	pool         pool
}

// table is one version of the backends file, parsed.
type table struct {
	backends     []*backend
	selectorKeys []string
}

type backend struct {
	backendsfile.Backend
	principal *ebs.Principal
}

// New returns a registry with no backends file. It makes no call until it is used.
func New(options Options) *Registry {
	r := &Registry{options: options, ownPrincipal: options.Identity.Principal(ebs.Login{})}
	r.table.Store(&table{})
	return r
}

// HomeRegion implements cloud.Backends.
func (r *Registry) HomeRegion() string { return r.options.Identity.Region() }

// HomeAccount implements cloud.Backends.
func (r *Registry) HomeAccount(ctx context.Context) (string, error) {
	return r.withOwnCredentials(r.table.Load(), r.HomeRegion()).principal.Account(ctx)
}

// SelectorKeys implements cloud.Backends.
func (r *Registry) SelectorKeys() []string { return r.table.Load().selectorKeys }

// ForZone implements cloud.Backends.
func (r *Registry) ForZone(ctx context.Context, zone cloud.Zone) (cloud.Provisioner, error) {
	connection, err := r.connect(ctx, zone.Location())
	if err != nil {
		return nil, err
	}
	return connection.In(zone), nil
}

// Volumes implements cloud.Backends.
func (r *Registry) Volumes(ctx context.Context, at cloud.Location) (cloud.Volumes, error) {
	connection, err := r.connect(ctx, at)
	if err != nil {
		return nil, err
	}
	return connection, nil
}

// Snapshots implements cloud.Backends.
func (r *Registry) Snapshots(ctx context.Context, at cloud.Location) (cloud.Snapshots, error) {
	connection, err := r.connect(ctx, at)
	if err != nil {
		return nil, err
	}
	return connection.Snapshots(), nil
}

// Modifications returns a client of the backend that owns a location's handles.
func (r *Registry) Modifications(ctx context.Context, at cloud.Location) (cloud.Modifications, error) {
	connection, err := r.connect(ctx, at)
	if err != nil {
		return nil, err
	}
	return connection, nil
}

// connect returns the connection to a location, set to the current credentials. From then on All includes the location.
func (r *Registry) connect(ctx context.Context, at cloud.Location) (*ebs.Connection, error) {
	return r.connectFor(ctx, at, forVolumes)
}

func (r *Registry) connectFor(ctx context.Context, at cloud.Location, use purpose) (*ebs.Connection, error) {
	t := r.table.Load()
	b, err := r.owner(ctx, t, at)
	if err == nil {
		at, err = r.locate(ctx, b)
	}
	if err != nil {
		return nil, err
	}
	unlisted := b.Name == "" && b.Region != r.HomeRegion()
	return r.pool.get(at, unlisted, use, func(connection *ebs.Connection) *ebs.Connection {
		isNew := connection == nil
		if isNew {
			connection = r.options.Identity.Connect(at, r.options.Tunings[strings.ToLower(b.Name)])
		}
		if isNew || t == r.table.Load() { // A slow caller must not bring back keys that have been rotated.
			connection.Use(b.principal, ebs.Endpoints{EC2: b.Endpoint, EBS: b.EBSEndpoint})
		}
		return connection
	})
}

// owner finds the backend of a handle. Names, selectors and the default play no part.
func (r *Registry) owner(ctx context.Context, t *table, at cloud.Location) (*backend, error) {
	at.Region = cmp.Or(at.Region, r.HomeRegion())
	if at.Account == "" {
		return r.withOwnCredentials(t, at.Region), nil
	}
	var (
		found   *backend
		unknown []*backend
	)
	for _, b := range t.backends {
		switch account := cmp.Or(b.Account, b.principal.KnownAccount()); {
		case b.Region != at.Region || b.Ambient():
		case account == "":
			unknown = append(unknown, b)
		case account != at.Account:
		case found == nil:
			found = b
		case found.Credentials != b.Credentials || found.Endpoint != b.Endpoint || found.EBSEndpoint != b.EBSEndpoint:
			return nil, cause.Errorf(cloud.ErrPrecondition, "%s and %s both reach %s, in different ways: make them one backend", found, b, at)
		}
	}
	if found != nil {
		return found, nil
	}
	// Try the controller's own credentials too, so that a backend can move from keys to the controller's role.
	var lookupErrs error
	for _, b := range append(unknown, r.withOwnCredentials(t, at.Region)) {
		account, err := b.principal.Account(ctx)
		if account == at.Account {
			return b, nil
		}
		if err != nil && !b.Ambient() {
			lookupErrs = errors.Join(lookupErrs, fmt.Errorf("%s may be the backend of %s, but: %w", b, at, err))
		}
	}
	if lookupErrs != nil {
		return nil, lookupErrs
	}
	return nil, cause.NoBackend.Errorf(cloud.ErrPrecondition, "this controller has no backend for %s: add one to the backends file", at)
}

// withOwnCredentials returns the backend that reaches a region with the controller's own credentials, whether
// or not the backends file lists it.
func (r *Registry) withOwnCredentials(t *table, region string) *backend {
	for _, b := range t.backends {
		if b.Ambient() && b.Region == region {
			return b
		}
	}
	return &backend{Backend: backendsfile.Backend{Region: region}, principal: r.ownPrincipal}
}

// locate returns the account and region that a backend's handles start with. It first verifies which account
// the keys belong to: another account's keys would get "not found" for every volume, which DeleteVolume treats
// as success.
func (r *Registry) locate(ctx context.Context, b *backend) (cloud.Location, error) {
	at := cloud.Location{Region: b.Region}
	switch {
	case b.Region != r.HomeRegion() && !r.options.HomeIsConfigured:
		return at, cause.NoBackend.Errorf(cloud.ErrPrecondition,
			"region %s is not the controller's own (%s, from instance metadata): set AWS_REGION on the controller to serve other regions",
			b.Region, r.HomeRegion())
	case b.Ambient() && b.Account == "":
		return at, nil
	}
	account, err := b.account(ctx)
	if !b.Ambient() {
		at.Account = account
	}
	return at, err
}

func (b *backend) account(ctx context.Context) (string, error) {
	if b.Credentials.RoleARN != "" {
		return b.Account, nil
	}
	account, err := b.principal.Account(ctx)
	switch {
	case err != nil:
		return "", fmt.Errorf("%s: %w", b, err)
	case b.Account != "" && account != b.Account:
		return "", cause.Errorf(cloud.ErrPrecondition, "%s is for account %s, but its credentials belong to %s: correct the backends file", b, b.Account, account)
	}
	return account, nil
}

func (b *backend) String() string {
	if b.Name == "" {
		return "the controller's own backend"
	}
	return "backend " + b.Name
}
