package driver

import (
	"context"
	"errors"
	"slices"

	"github.com/container-storage-interface/spec/lib/go/csi"

	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/internal/ownership"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

var errUnchecked = errors.New("the status checks cannot be read")

func (c *controller) ListVolumes(ctx context.Context, request *csi.ListVolumesRequest) (*csi.ListVolumesResponse, error) {
	page, next, err := c.volumePages.page(request, "", func() ([]cloud.Report, error) { return c.allVolumes(ctx) })
	if err != nil {
		return nil, err
	}
	reply := &csi.ListVolumesResponse{NextToken: next}
	for _, report := range page {
		volume, err := c.listedVolume(ctx, report.Volume)
		if err != nil {
			return nil, err
		}
		status := &csi.ListVolumesResponse_VolumeStatus{PublishedNodeIds: publishedNodes(report.Volume)}
		// Only ControllerGetVolume gives the full error: repeated in every entry, it could exceed gRPC's size limit.
		if report.Unchecked != nil {
			report.Unchecked = errUnchecked
		}
		setCondition(status, cloudHealth(report.Problems), report.Unchecked)
		reply.Entries = append(reply.Entries, &csi.ListVolumesResponse_Entry{Volume: volume, Status: status})
	}
	return reply, nil
}

func (c *controller) ControllerGetVolume(ctx context.Context, request *csi.ControllerGetVolumeRequest) (*csi.ControllerGetVolumeResponse, error) {
	report, err := c.inspect(ctx, request.GetVolumeId())
	if err != nil {
		return nil, err
	}
	volume, err := c.listedVolume(ctx, report.Volume)
	if err != nil {
		return nil, err
	}
	volume.VolumeId = request.GetVolumeId() // A handle may include the controller's own region.
	status := &csi.ControllerGetVolumeResponse_VolumeStatus{PublishedNodeIds: publishedNodes(report.Volume)}
	setCondition(status, cloudHealth(report.Problems), report.Unchecked)
	return &csi.ControllerGetVolumeResponse{Volume: volume, Status: status}, nil
}

func (c *controller) inspect(ctx context.Context, volumeID string) (cloud.Report, error) {
	if err := require("volume_id", volumeID); err != nil {
		return cloud.Report{}, err
	}
	client, handle, err := c.volumeOwner(ctx, volumeID)
	if err != nil {
		return cloud.Report{}, err
	}
	return client.InspectVolume(ctx, handle.ID)
}

// allVolumes includes more than the volumes with our tags, which a statically provisioned volume need not have:
// external-attacher publishes an unlisted volume again after each list.
func (c *controller) allVolumes(ctx context.Context) ([]cloud.Report, error) {
	if c.ListScope == ListNone {
		return nil, errListsOff
	}
	locations, err := c.Backends.All(ctx)
	if err != nil {
		return nil, err
	}
	query := c.OwnVolumes()
	query.Attached, query.Known, query.Checks = c.ListScope == ListAccount, c.ListScope != ListAccount, true
	return listBackends(ctx, locations, func(ctx context.Context, at cloud.Location) ([]cloud.Report, error) {
		client, err := c.Backends.Volumes(ctx, at)
		if err != nil {
			return nil, err
		}
		return client.ListVolumes(ctx, query)
	})
}

// OwnVolumes matches this cluster's volumes, by the tags that aws-ebs-csi-driver sets too.
func (c ControllerConfig) OwnVolumes() cloud.VolumeQuery {
	query := cloud.VolumeQuery{Driver: cloud.Tag{Key: ec2tag.Driver, Value: "true"}, NoCluster: c.ClusterID == ""}
	if c.ClusterID != "" {
		query.Cluster = cloud.Tag{Key: ownership.ClusterTagPrefix + c.ClusterID, Value: ownership.Owned}
	}
	return query
}

func (c *controller) listedVolume(ctx context.Context, volume cloud.Volume) (*csi.Volume, error) {
	topology, err := c.topologyOf(ctx, volume)
	if err != nil {
		return nil, err
	}
	listed := &csi.Volume{VolumeId: volume.Handle.String(), CapacityBytes: volume.Size.Bytes(), AccessibleTopology: []*csi.Topology{topology}}
	sourceHandle := volume.Handle
	switch {
	case volume.CloneOf != "":
		sourceHandle.ID = volume.CloneOf
		listed.ContentSource = &csi.VolumeContentSource{Type: &csi.VolumeContentSource_Volume{
			Volume: &csi.VolumeContentSource_VolumeSource{VolumeId: sourceHandle.String()},
		}}
	case volume.Snapshot != "":
		snapshot := cloud.SnapshotHandle{Account: sourceHandle.Account, Region: sourceHandle.Region, ID: volume.Snapshot}
		listed.ContentSource = &csi.VolumeContentSource{Type: &csi.VolumeContentSource_Snapshot{
			Snapshot: &csi.VolumeContentSource_SnapshotSource{SnapshotId: snapshot.String()},
		}}
	}
	return listed, nil
}

// publishedNodes counts an attachment from its start until it is gone.
func publishedNodes(volume cloud.Volume) (nodes []string) {
	for _, attachment := range volume.Attachments {
		if attachment.Instance != "" { // It is empty if an AWS service has the volume attached.
			nodes = append(nodes, string(attachment.Instance))
		}
	}
	slices.Sort(nodes)
	return nodes
}
