package collect

import (
	"context"
	"fmt"
	"time"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/backend"
)

// instanceTimeout is short because a backend that is down holds up the report, and with it the failover of other nodes.
const instanceTimeout = 10 * time.Second

func instance(ctx context.Context, registry *backend.Registry, ref inventory.InstanceRef) inventory.Instance {
	status, err := inspectInstance(ctx, registry, ref)
	if err != nil {
		return inventory.Instance{ID: ref.ID, Error: withReason(err)}
	}
	return inventory.Instance{
		ID: ref.ID, State: inventory.InstanceState(status.State), Hibernated: status.Hibernated, ConsistencyWindow: status.ConsistencyWindow,
	}
}

func inspectInstance(ctx context.Context, registry *backend.Registry, ref inventory.InstanceRef) (cloud.InstanceStatus, error) {
	id, err := cloud.ParseInstanceID(ref.ID)
	if err != nil {
		return cloud.InstanceStatus{}, err
	}
	region := cloud.RegionOf(ref.Zone)
	if region == "" && ref.Zone != "" {
		return cloud.InstanceStatus{}, fmt.Errorf("%.64q is not a zone's name such as us-west-2a", ref.Zone)
	}
	ctx, cancel := context.WithTimeout(ctx, instanceTimeout)
	defer cancel()
	return registry.InspectInstance(ctx, region, id)
}
