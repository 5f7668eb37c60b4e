package ebs

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/devicename"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/ec2call"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/recent"
)

// resendInterval spaces the requests of an operation that asks EC2 again because reads contradict its answer.
const resendInterval = time.Second

// Connection is the long-lived client of one region under one identity. It implements cloud.Volumes.
type Connection struct {
	region string
	// prefix starts its handles. It is empty for the controller's own account and region.
	prefix           cloud.Location
	forceDetachAfter time.Duration
	observer         Observer

	ec2     *ec2call.Client
	read    *readers
	recent  *recent.Changes
	devices devicename.Allocator
	known   knownVolumes

	// These are for SageMaker, whose requests name the account.
	principal         atomic.Pointer[Principal]
	sageMakerEndpoint func(ctx context.Context, region string) (string, error)

	zones         zoneCache
	instanceTypes instanceTypeCache
	// blockReads is a semaphore for the pages of the EBS direct APIs.
	blockReads chan struct{}
}

// Endpoints replace the identity's own, where they are set.
type Endpoints struct{ EC2, EBS string }

// Tuning overrides the identity's options for one connection, where it is set.
type Tuning struct {
	LagBound         time.Duration
	ForceDetachAfter *time.Duration
}

// Connect returns a new connection, with the default credentials. Make one for each location, and share it.
func (i *Identity) Connect(at cloud.Location, tuning Tuning) *Connection {
	c := &Connection{
		region:           cmp.Or(at.Region, i.options.Region),
		forceDetachAfter: *cmp.Or(tuning.ForceDetachAfter, &i.options.ForceDetachAfter),
		observer:         i.options.Observer,
		recent:           recent.New(cmp.Or(tuning.LagBound, i.options.LagBound)),
		known:            knownVolumes{seen: map[cloud.VolumeID]time.Time{}},
		instanceTypes:    instanceTypeCache{limits: map[string]cachedLimit{}},
		blockReads:       make(chan struct{}, maxBlockReads),
	}
	if c.region != i.options.Region || at.Account != "" {
		c.prefix = cloud.Location{Account: at.Account, Region: c.region}
	}
	c.ec2, c.sageMakerEndpoint = i.newClient(c.region), i.sageMakerEndpoint
	c.read = newReaders(c)
	c.Use(i.Principal(Login{}), Endpoints{})
	return c
}

// Use sets the credentials and endpoints of all later calls.
func (c *Connection) Use(principal *Principal, endpoints Endpoints) {
	c.principal.Store(principal)
	c.ec2.Use(ec2call.Access{
		Credentials: principal.credentials, CredentialsAdvice: principal.advice, EC2Endpoint: endpoints.EC2, EBSEndpoint: endpoints.EBS,
	})
}

// Answered reports whether any call has succeeded.
func (c *Connection) Answered() bool { return c.ec2.Answered() }

// Actions lists the actions that a connection can call.
func Actions() []string { return ec2call.Actions() }
