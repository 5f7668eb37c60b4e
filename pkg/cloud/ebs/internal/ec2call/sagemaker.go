package ec2call

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithytime "github.com/aws/smithy-go/time"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

// SageMaker's own error codes, which do not say whether a volume is attached.
const (
	CodeSageMakerNotFound = "ResourceNotFound"
	CodeSageMakerInvalid  = "ValidationException"
)

const maxSageMakerReply = 64 << 10

// wrappedCode finds the error of EC2 that SageMaker passes on in a message.
var wrappedCode = regexp.MustCompile(`Ec2ErrCode: *(\w+(?:\.\w+)*)`)

// SageMaker is how a client reaches that service. Its SDK is too large to link for two calls.
type SageMaker struct {
	HTTPClient aws.HTTPClient
	// APIOptions set the user agent.
	APIOptions []func(*middleware.Stack) error
}

// NodeVolumeInput is the request of AttachClusterNodeVolume and DetachClusterNodeVolume.
type NodeVolumeInput struct {
	Endpoint   string           `json:"-"`
	ClusterARN string           `json:"ClusterArn"`
	Node       cloud.InstanceID `json:"NodeId"`
	Volume     cloud.VolumeID   `json:"VolumeId"`
}

// NodeVolumeOutput is their reply.
type NodeVolumeOutput struct {
	Device     string
	AttachTime time.Time
}

func isSageMaker(action string) bool { return strings.HasSuffix(action, "ClusterNodeVolume") }

func sageMakerAction(c *Client, name string, service SageMaker, category *category) *Action[NodeVolumeInput, NodeVolumeOutput] {
	c.limiters[name] = category.newLimiter()
	send := func(ctx context.Context, in *NodeVolumeInput, via *Access, record func(*middleware.Stack) error) (out *NodeVolumeOutput, err error) {
		stack := middleware.NewStack(name, smithyhttp.NewStackRequest)
		for _, add := range append(slices.Clip(service.APIOptions), record) {
			if err := add(stack); err != nil {
				return nil, err
			}
		}
		exchange := func(ctx context.Context, built any) (_ any, metadata middleware.Metadata, _ error) {
			request, err := signedRequest(ctx, name, c.region, in, via.Credentials, built.(*smithyhttp.Request).Header)
			if err != nil {
				return nil, metadata, err
			}
			response, err := service.HTTPClient.Do(request)
			if err != nil {
				return nil, metadata, err
			}
			defer response.Body.Close()
			awsmiddleware.SetRequestIDMetadata(&metadata, response.Header.Get("X-Amzn-Requestid"))
			out, err = decodeNodeVolume(response)
			return nil, metadata, err
		}
		_, _, err = stack.HandleMiddleware(middleware.WithOperationName(ctx, name), in, middleware.HandlerFunc(exchange))
		return out, err
	}
	return &Action[NodeVolumeInput, NodeVolumeOutput]{client: c, name: name, send: send}
}

// signedRequest speaks the protocol awsJson1_1.
func signedRequest(ctx context.Context, action, region string, in *NodeVolumeInput, provider aws.CredentialsProvider, header http.Header) (*http.Request, error) {
	body, badInput := json.Marshal(in)
	request, badURL := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(in.Endpoint, "/")+"/", bytes.NewReader(body))
	credentials, noCredentials := provider.Retrieve(ctx)
	if err := cmp.Or(badInput, badURL, noCredentials); err != nil {
		return nil, err
	}
	request.Header = header
	header.Set("Content-Type", "application/x-amz-json-1.1")
	header.Set("X-Amz-Target", "SageMaker."+action)
	hash := sha256.Sum256(body)
	return request, v4.NewSigner().SignHTTP(ctx, credentials, request, hex.EncodeToString(hash[:]), "sagemaker", region, time.Now())
}

// decodeNodeVolume gives an error that SageMaker passes on from EC2 the code that EC2 gave it.
func decodeNodeVolume(response *http.Response) (*NodeVolumeOutput, error) {
	var reply struct {
		DeviceName string
		AttachTime float64
		Type       string `json:"__type"`
		Message    string
	}
	err := json.NewDecoder(io.LimitReader(response.Body, maxSageMakerReply)).Decode(&reply)
	if response.StatusCode == http.StatusOK {
		if err != nil {
			return nil, fmt.Errorf("cannot decode the reply: %w", err)
		}
		return &NodeVolumeOutput{Device: reply.DeviceName, AttachTime: smithytime.ParseEpochSeconds(reply.AttachTime)}, nil
	}
	// The protocol allows NAMESPACE#NAME:URL.
	name, _, _ := strings.Cut(cmp.Or(response.Header.Get("X-Amzn-Errortype"), reply.Type, "UnknownError"), ":")
	name = name[strings.LastIndex(name, "#")+1:]
	if wrapped := wrappedCode.FindStringSubmatch(reply.Message); wrapped != nil {
		name = wrapped[1]
	}
	return nil, &smithyhttp.ResponseError{
		Response: &smithyhttp.Response{Response: response}, Err: &smithy.GenericAPIError{Code: name, Message: cmp.Or(reply.Message, response.Status)},
	}
}

// explainSageMaker refines an error of SageMaker.
func (e *Error) explainSageMaker() {
	switch e.Code {
	case "AccessDeniedException":
		e.Advice = "allow sagemaker:" + e.Action + " on the cluster in the controller's IAM policy, as hyperpod-policy.json does"
	case "UnauthorizedOperation":
		e.Advice = "allow the action of EC2 that the message names in the controller's IAM policy"
	case CodeSageMakerNotFound:
		e.Kind, e.Advice = cloud.ErrNotFound, "check that the HyperPod cluster and its node exist, in the volume's account and region"
	case CodeSageMakerInvalid:
		e.Kind, e.Advice = cloud.ErrPrecondition, "check that the HyperPod cluster is InService, and that the node is in it and in no restricted instance group"
	default:
		e.explainSignature()
	}
}
