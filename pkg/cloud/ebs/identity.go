package ebs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ebs"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/zonal-csi/zonal/internal/version"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/ec2call"
)

// DefaultLagBound is the default consistency window: how long after a change EC2's reads may still miss it.
const DefaultLagBound = 10 * time.Second

// Options configures an Identity.
type Options struct {
	// Region is the controller's own, whose volumes have plain ids as handles.
	Region string
	// Endpoint replaces EC2's own in every region.
	Endpoint string
	// SageMakerEndpoint replaces SageMaker's own in every region.
	SageMakerEndpoint string
	// LagBound is the consistency window. It defaults to DefaultLagBound.
	LagBound time.Duration
	// ForceDetachAfter, if set, is how long a detach may be pending before it is forced.
	ForceDetachAfter time.Duration
	// HTTPClient, if set, carries the EC2 calls.
	HTTPClient *http.Client
	// UserAgentExtra, if set, is added to the user agent.
	UserAgentExtra string
	// LogRequests logs each EC2 request and response, without credentials.
	LogRequests bool
	// Observer, if set, is told of each request and of what is pending.
	Observer Observer
}

// Identity is a set of credentials, from which connections to regions are made.
type Identity struct {
	options  Options
	settings aws.Config
	// ownHTTP carries the EC2 calls of the controller's own region, and sharedHTTP all other calls.
	ownHTTP, sharedHTTP aws.HTTPClient
	lastUnanswered      *atomic.Value
}

// ConfiguredRegion returns the region that the SDK's variables or files name, or "".
func ConfiguredRegion(ctx context.Context) (string, error) {
	settings, err := config.LoadDefaultConfig(ctx, config.WithCredentialsProvider(aws.AnonymousCredentials{}))
	if err != nil {
		return "", fmt.Errorf("reading the AWS settings: %w", err)
	}
	return settings.Region, nil
}

// NewIdentity uses the SDK's credential chain. Credentials are fetched on first use.
func NewIdentity(ctx context.Context, options Options) (*Identity, error) {
	settings, err := config.LoadDefaultConfig(ctx, config.WithRegion(options.Region), config.WithLogger(ec2call.SDKLogger{}))
	if err != nil {
		return nil, fmt.Errorf("reading the AWS settings: %w", err)
	}
	options.LagBound = cmp.Or(options.LagBound, DefaultLagBound)
	if options.Observer == nil {
		options.Observer = noObserver{}
	}
	identity := &Identity{options: options, settings: settings, lastUnanswered: new(atomic.Value)}
	identity.ownHTTP, identity.sharedHTTP = identity.newHTTPClient(), identity.newHTTPClient()
	// The SDK would fail every call, in a way that looks like a network error.
	if o := identity.sdkClient(options.Region, identity.ownHTTP).Options(); o.BaseEndpoint != nil && o.EndpointOptions.UseFIPSEndpoint == aws.FIPSEndpointStateEnabled {
		return nil, errors.New("AWS_USE_FIPS_ENDPOINT and an endpoint of your own (AWS_EC2_ENDPOINT, AWS_ENDPOINT_URL) exclude each other: " +
			"unset the endpoint, or make it a FIPS one and unset AWS_USE_FIPS_ENDPOINT")
	}
	return identity, nil
}

// Region returns the controller's own region.
func (i *Identity) Region() string { return i.options.Region }

func (i *Identity) newClient(region string) *ec2call.Client {
	httpClient := i.sharedHTTP
	if region == i.options.Region {
		httpClient = i.ownHTTP
	}
	sdk := i.sdkClient(region, httpClient)
	// The EBS direct APIs share EC2's transport and user agent, but not its endpoint.
	direct := ebs.NewFromConfig(i.settings, func(o *ebs.Options) {
		o.Region, o.HTTPClient, o.APIOptions = region, sdk.Options().HTTPClient, sdk.Options().APIOptions
		o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
	})
	sageMaker := ec2call.SageMaker{HTTPClient: sdk.Options().HTTPClient, APIOptions: sdk.Options().APIOptions}
	return ec2call.New(region, sdk, direct, sageMaker, callObserver{i.options.Observer, i.lastUnanswered})
}

func (i *Identity) sdkClient(region string, httpClient aws.HTTPClient) *ec2.Client {
	return ec2.NewFromConfig(i.settings, func(o *ec2.Options) {
		o.Region, o.HTTPClient = region, inMemoryBodies{httpClient}
		// We retry ourselves, since we must know whether any attempt may have taken effect.
		o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
		o.APIOptions = append(o.APIOptions, awsmiddleware.AddUserAgentKeyValue("zonal", version.String()))
		for word := range strings.FieldsSeq(i.options.UserAgentExtra) {
			if name, value, versioned := strings.Cut(word, "/"); versioned {
				o.APIOptions = append(o.APIOptions, awsmiddleware.AddUserAgentKeyValue(name, value))
			} else {
				o.APIOptions = append(o.APIOptions, awsmiddleware.AddUserAgentKey(word))
			}
		}
		if i.options.Endpoint != "" {
			o.BaseEndpoint = aws.String(i.options.Endpoint)
		}
		if i.options.LogRequests {
			o.HTTPClient = ec2call.LoggingClient{Next: o.HTTPClient}
		}
	})
}
