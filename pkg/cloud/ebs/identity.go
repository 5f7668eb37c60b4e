// Package ebs is the EC2 client: paced calls, one watcher per connection, and the logic that keeps
// every answer true although EC2's reads lag behind its changes.
package ebs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/zonal-csi/zonal/internal/version"
)

// DefaultLagBound is how far EC2's reads are taken to trail its changes at most.
const DefaultLagBound = 10 * time.Second

// Options configures an Identity.
type Options struct {
	// Region is home: its volumes have bare handles.
	Region string
	// Endpoint replaces EC2's own in every region.
	Endpoint string
	// LagBound defaults to DefaultLagBound.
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
	settings, err := config.LoadDefaultConfig(ctx, config.WithRegion(options.Region), config.WithLogger(sdkLog{}))
	if err != nil {
		return nil, fmt.Errorf("reading the AWS settings: %w", err)
	}
	options.LagBound = cmp.Or(options.LagBound, DefaultLagBound)
	if options.Observer == nil {
		options.Observer = unobserved{}
	}
	identity := &Identity{options: options, settings: settings}
	// The SDK would fail every call, in a way that looks like a network fault.
	if o := identity.client(options.Region).Options(); o.BaseEndpoint != nil && o.EndpointOptions.UseFIPSEndpoint == aws.FIPSEndpointStateEnabled {
		return nil, errors.New("AWS_USE_FIPS_ENDPOINT and an endpoint of your own (AWS_EC2_ENDPOINT, AWS_ENDPOINT_URL) exclude each other: " +
			"unset the endpoint, or make it a FIPS one and unset AWS_USE_FIPS_ENDPOINT")
	}
	return identity, nil
}

// Region returns the home region.
func (i *Identity) Region() string { return i.options.Region }

func (i *Identity) client(region string) *ec2.Client {
	return ec2.NewFromConfig(i.settings, func(o *ec2.Options) {
		o.Region = region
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
		if i.options.HTTPClient != nil {
			o.HTTPClient = i.options.HTTPClient
		}
		if i.options.LogRequests {
			o.HTTPClient = wireLog{next: o.HTTPClient}
		}
	})
}
