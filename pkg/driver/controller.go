package driver

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/recovery"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/mounter"
)

// ControllerConfig configures the controller service.
type ControllerConfig struct {
	Backends cloud.Backends
	// DefaultZone is the name or id of the Availability Zone for requests that name none.
	DefaultZone string
	// ZoneFallback tries the other allowed zones when EC2 definitely did not create the volume in the first.
	ZoneFallback bool
	// ClusterID, if set, goes into each volume's tags.
	ClusterID string
	// ExtraTags go on every volume and snapshot.
	ExtraTags ExtraTags
	// ClaimTags are added to a new volume, unless another tag has the same key.
	ClaimTags ClaimTags
	// SkipInvalidTags leaves an invalid tag off a new volume or snapshot, instead of rejecting the request.
	SkipInvalidTags bool
	// MergeWindow is how long an expansion waits for a modification of the same volume, and the reverse.
	MergeWindow time.Duration
	// NodeLocalVolumes serves handles that start with cloud.NodeLocalPrefix.
	NodeLocalVolumes bool
	// GroupSnapshots serves the GroupController service, which needs ec2:CreateSnapshots.
	GroupSnapshots bool
	// ListScope says which volumes ListVolumes and ControllerListVolumeHealth cover. Empty means ListCluster.
	ListScope ListScope
	// Inventory, if set, answers zonal-manager's questions about EC2 on the same endpoint.
	Inventory func(context.Context, inventory.Request) inventory.Report
	// FindPVC, if set, describes a volume's PVC, for the tags of its snapshots. It returns nil if there is none.
	FindPVC func(context.Context, recovery.PVQuery) (*recovery.PVC, error)
	// OnStop, if set, is called before Serve returns, once every call has finished and another controller may
	// take over. It is not called if Serve abandons a call.
	OnStop func(Handover)
}

type controller struct {
	csi.UnimplementedControllerServer
	ControllerConfig
	expansion     mounter.ExpansionMode
	exactTopology bool
	topology      TopologyConfig
	locks         *locks
	merger        *merger
	volumePages   *paginator[cloud.Report]
	healthPages   *paginator[cloud.Report]
	snapshotPages *paginator[cloud.Snapshot]
	otherBackends backendTimeout
	handover      handoverRecord
	// recovery is nil if Backends can neither copy snapshots nor take final ones.
	recovery recovery.Backends
	copying  copying
	outages  outages
	// attached has when each volume that gets a final snapshot was last seen attached.
	attached sync.Map
}

func newController(config Config) *controller {
	backends, _ := config.Controller.Backends.(recovery.Backends)
	return &controller{
		recovery:         backends,
		ControllerConfig: *config.Controller,
		expansion:        config.Expansion,
		exactTopology:    config.ExactTopology,
		topology:         config.Topology,
		merger:           newMerger(config.Controller.MergeWindow),
		volumePages:      newVolumePaginator(),
		healthPages:      newVolumePaginator(),
		snapshotPages:    newSnapshotPaginator(),
		handover:         handoverRecord{handover: Handover{LastSnapshot: time.Now()}},
		// A retry can arrive before the call that it replaces has returned, so it waits for the lock.
		locks: newLocks(defaultCallTimeout),
	}
}

func (c *controller) ControllerGetCapabilities(context.Context, *csi.ControllerGetCapabilitiesRequest) (*csi.ControllerGetCapabilitiesResponse, error) {
	reply := &csi.ControllerGetCapabilitiesResponse{}
	for _, kind := range []csi.ControllerServiceCapability_RPC_Type{
		csi.ControllerServiceCapability_RPC_CREATE_DELETE_VOLUME,
		csi.ControllerServiceCapability_RPC_PUBLISH_UNPUBLISH_VOLUME,
		csi.ControllerServiceCapability_RPC_EXPAND_VOLUME,
		csi.ControllerServiceCapability_RPC_MODIFY_VOLUME,
		csi.ControllerServiceCapability_RPC_CLONE_VOLUME,
		csi.ControllerServiceCapability_RPC_SINGLE_NODE_MULTI_WRITER,
		csi.ControllerServiceCapability_RPC_CREATE_DELETE_SNAPSHOT,
		csi.ControllerServiceCapability_RPC_LIST_SNAPSHOTS,
		csi.ControllerServiceCapability_RPC_GET_SNAPSHOT,
		csi.ControllerServiceCapability_RPC_PUBLISH_READONLY,
		csi.ControllerServiceCapability_RPC_LIST_VOLUMES,
		csi.ControllerServiceCapability_RPC_LIST_VOLUMES_PUBLISHED_NODES,
		csi.ControllerServiceCapability_RPC_GET_VOLUME,
		csi.ControllerServiceCapability_RPC_GET_CAPACITY,
		csi.ControllerServiceCapability_RPC_GET_VOLUME_HEALTH,
		csi.ControllerServiceCapability_RPC_LIST_VOLUME_HEALTH,
		controllerVolumeCondition,
	} {
		if c.ListScope == ListNone && listsVolumes(kind) {
			continue
		}
		reply.Capabilities = append(reply.Capabilities, &csi.ControllerServiceCapability{
			Type: &csi.ControllerServiceCapability_Rpc{Rpc: &csi.ControllerServiceCapability_RPC{Type: kind}},
		})
	}
	return reply, nil
}

// volumeOwner finds the backend that owns a handle.
func (c *controller) volumeOwner(ctx context.Context, volumeID string) (cloud.Volumes, cloud.Handle, error) {
	handle, err := cloud.ParseHandle(volumeID)
	if err != nil {
		return nil, handle, err
	}
	client, err := c.Backends.Volumes(ctx, handle.Location())
	return client, handle, err
}

func (c *controller) lockVolume(ctx context.Context, id cloud.VolumeID) (release func(), err error) {
	return c.locks.take(ctx, "volume "+string(id))
}

// withVolume runs work on the volume's backend, with the volume locked.
func (c *controller) withVolume(ctx context.Context, volumeID string, work func(cloud.Volumes, cloud.Handle) error) error {
	client, handle, err := c.volumeOwner(ctx, volumeID)
	if err != nil {
		return err
	}
	release, err := c.lockVolume(ctx, handle.ID)
	if err != nil {
		return err
	}
	defer release()
	return work(client, handle)
}

// lookUp reads a volume without locking it.
func (c *controller) lookUp(ctx context.Context, volumeID string) (cloud.Volumes, cloud.Volume, error) {
	client, handle, err := c.volumeOwner(ctx, volumeID)
	if err != nil {
		return nil, cloud.Volume{}, err
	}
	volume, err := client.GetVolume(ctx, handle.ID)
	return client, volume, err
}

// require checks that a field is set. Handlers check every field before they look anything up.
func require(field, value string) error {
	if strings.TrimSpace(value) == "" {
		return missing(field)
	}
	return nil
}

// ignoreNotFound makes a delete, detach or unmount idempotent: what does not exist is already gone.
func ignoreNotFound(err error) error {
	if errors.Is(err, cloud.ErrNotFound) {
		return nil
	}
	return err
}
