package ebs

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/ec2call"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/resource"
)

// requestOnHyperPod is request for a HyperPod node. SageMaker chooses the device name.
func (call *attachCall) requestOnHyperPod(ctx context.Context) error {
	in, err := call.nodeVolume(ctx, call.volume, call.instance)
	if err != nil {
		return err
	}
	out, failure := call.ec2.AttachClusterNodeVolume.Call(ctx, in)
	switch {
	case failure == nil && out.AttachTime.Unix() > 0: // Nothing else tells this attachment from an earlier one.
		call.recent.AttachAccepted(call.instance, resource.Mapping{Volume: call.volume, Device: out.Device}, call.mode, out.AttachTime)
	case failure == nil || failure.Uncertain:
		call.recent.AttachUncertain(call.instance, resource.Mapping{Volume: call.volume}, call.mode)
	}
	if call.advance(failure) {
		return nil
	}
	return fmt.Errorf("cannot attach volume %s to node %s: %w", call.volume, call.instance, failure)
}

// requestOnHyperPod is request for a HyperPod node. err is set if no request was made.
func (call *detachCall) requestOnHyperPod(ctx context.Context) (detaching resource.Attachment, failure *ec2call.Error, err error) {
	in, err := call.nodeVolume(ctx, call.volume, call.instance)
	if err != nil {
		return detaching, nil, err
	}
	out, failure := call.ec2.DetachClusterNodeVolume.Call(ctx, in)
	if failure == nil {
		detaching = resource.Attachment{Attachment: cloud.Attachment{Instance: call.instance, Device: out.Device}, AttachTime: out.AttachTime}
	}
	return detaching, failure, nil
}

// nodeVolume takes the cluster to be in the volume's account and region, since a node's id names neither.
func (c *Connection) nodeVolume(ctx context.Context, volume cloud.VolumeID, node cloud.InstanceID) (*ec2call.NodeVolumeInput, error) {
	endpoint, err := c.sageMakerEndpoint(ctx, c.region)
	if err != nil {
		return nil, err
	}
	principal := c.principal.Load()
	account, err := principal.Account(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot name the cluster of node %s: %w", node, err)
	}
	cluster, instance := node.SplitHyperPod()
	return &ec2call.NodeVolumeInput{Endpoint: endpoint, Node: instance, Volume: volume, ClusterARN: arn.ARN{
		Partition: aws.ToString(principal.partition.Load()), Service: "sagemaker", Region: c.region, AccountID: account, Resource: "cluster/" + cluster,
	}.String()}, nil
}

// sageMakerEndpoint follows the endpoint rules of SageMaker's SDK.
func (i *Identity) sageMakerEndpoint(ctx context.Context, region string) (string, error) {
	variant := i.sdkClient(region, i.sharedHTTP).Options().EndpointOptions
	fips, dualStack := variant.UseFIPSEndpoint == aws.FIPSEndpointStateEnabled, variant.UseDualStackEndpoint == aws.DualStackEndpointStateEnabled
	switch custom := i.customSageMakerEndpoint(ctx); {
	case custom != "" && fips:
		return "", cause.Errorf(cloud.ErrPrecondition, "AWS_USE_FIPS_ENDPOINT and a SageMaker endpoint of your own exclude each other: unset one of them")
	case custom != "":
		return custom, nil
	}
	// All services of a partition share its DNS suffixes, which the SDK exports only through an endpoint.
	ofEC2, err := ec2.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, ec2.EndpointParameters{Region: &region, UseDualStack: &dualStack})
	if err != nil {
		return "", cause.Errorf(cloud.ErrPrecondition, "SageMaker has no endpoint in %s: %v", region, err)
	}
	domain, service := strings.TrimPrefix(ofEC2.URI.Host, "ec2."), "api.sagemaker"
	switch {
	case fips && domain == region+".amazonaws.com":
		service = "api-fips.sagemaker"
	case fips:
		service = "api.sagemaker-fips"
	}
	return "https://" + service + "." + domain, nil
}

// customSageMakerEndpoint has the SDK's order: the service's variable, AWS_ENDPOINT_URL, and then the same two in a profile.
func (i *Identity) customSageMakerEndpoint(ctx context.Context) string {
	if i.options.SageMakerEndpoint != "" {
		return i.options.SageMakerEndpoint
	}
	type endpointSource interface {
		GetIgnoreConfiguredEndpoints(context.Context) (ignore, found bool, err error)
		GetServiceBaseEndpoint(ctx context.Context, serviceID string) (endpoint string, found bool, err error)
	}
	var forService string
	for _, source := range i.settings.ConfigSources {
		if source, has := source.(endpointSource); has {
			if ignore, _, _ := source.GetIgnoreConfiguredEndpoints(ctx); ignore {
				return ""
			}
			if forService == "" {
				forService, _, _ = source.GetServiceBaseEndpoint(ctx, "SageMaker") // Neither source can fail.
			}
		}
	}
	if forService == "" || (os.Getenv("AWS_ENDPOINT_URL") != "" && os.Getenv("AWS_ENDPOINT_URL_SAGEMAKER") == "") {
		return aws.ToString(i.settings.BaseEndpoint)
	}
	return forService
}

// hiddenInstanceError is for what needs DescribeInstances.
func hiddenInstanceError(node cloud.InstanceID, what string) error {
	return cause.Errorf(cloud.ErrPrecondition, "%s is a SageMaker HyperPod node, whose instance EC2 does not show to this account: %s needs an ordinary EC2 node", node, what)
}
