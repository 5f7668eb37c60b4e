package metadata

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/kube"
	"github.com/zonal-csi/zonal/internal/topology"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// A Node does not say what uses its attachment slots. A limit that is too high strands pods, so we leave
// room for the interfaces that a pod network adds, and for an image with a data volume.
const (
	assumedInterfaces  = 4
	assumedBootVolumes = 2
)

// providerIDPattern finds the zone's name and the node id. A HyperPod node's has a zone id instead of the name.
var providerIDPattern = regexp.MustCompile(`^(?:aws://[^/]*/(?:([^/]*)/|[^/]*/sagemaker/cluster/)?)?((?:hyperpod-[a-z0-9]{1,64}-)?i-[0-9a-f]{8,17})$`)

// Kubernetes implements cloud.Metadata from the Node's provider id and labels.
type Kubernetes struct {
	Client *kube.Client
}

// Instance implements cloud.Metadata.
func (k Kubernetes) Instance(ctx context.Context) (instance cloud.Instance, err error) {
	node, err := k.Client.Node(ctx)
	if err == nil {
		instance, err = InstanceOf(node)
	}
	if err != nil {
		return cloud.Instance{}, cause.Errorf(cloud.ErrUnavailable, "cannot identify the instance from Node %s: %v", node.Name, err)
	}
	return instance, nil
}

// InstanceOf identifies the instance of any Node.
func InstanceOf(node kube.Node) (cloud.Instance, error) {
	parts := providerIDPattern.FindStringSubmatch(strings.TrimSpace(node.ProviderID))
	if parts == nil {
		return cloud.Instance{}, fmt.Errorf("its spec.providerID is %.200q, not aws:///ZONE/i-…, which the AWS cloud controller or kubelet's --provider-id sets", node.ProviderID)
	}
	instance := cloud.Instance{
		ID:   cloud.InstanceID(parts[2]),
		Type: node.Labels["node.kubernetes.io/instance-type"],
		Zone: cmp.Or(node.Labels[topology.Zone], parts[1]),

		ZoneID: node.Labels[topology.ZoneID], Account: node.Labels[topology.Account],
		Interfaces: assumedInterfaces, BootVolumes: assumedBootVolumes,
	}
	instance.Region = cmp.Or(node.Labels[topology.Region], cloud.RegionOf(instance.Zone))
	if instance.Zone == "" || instance.Region == "" {
		return cloud.Instance{}, errors.New("it needs the labels topology.kubernetes.io/zone and topology.kubernetes.io/region")
	}
	if instance.ID.IsHyperPod() {
		instance = withHyperPodLabels(instance, node)
	}
	// Kubelet made these labels from an earlier answer that came from IMDS.
	label := func(name string) string { return node.Labels["topology.ebs.csi.aws.com/"+name] }
	outpost := cloud.Outpost{Partition: label("partition"), Region: label("region"), Account: label("account-id"), ID: label("outpost-id")}
	if outpost.ID == "" {
		return instance, nil
	}
	var err error
	instance.Outpost, err = cloud.ParseOutpost(outpost.ARN())
	return instance, err
}
