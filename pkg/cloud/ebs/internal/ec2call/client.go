// Package ec2call makes one call to EC2, the EBS direct APIs or SageMaker: it applies the rate limit, retries,
// classifies the error, and reports the request to metrics and traces.
package ec2call

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ebs"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

// Client calls one region with one set of credentials.
type Client struct {
	api
	region   string
	observer Observer
	limiters map[string]*limiter
	account  account

	access   atomic.Pointer[Access]
	answered atomic.Bool
	// clockSkew is how far EC2's clock is ahead of ours, in nanoseconds.
	clockSkew atomic.Int64
}

// Access is how a client reaches AWS. It can change while calls are in flight.
type Access struct {
	Credentials aws.CredentialsProvider
	// CredentialsAdvice says what to do when the provider fails.
	CredentialsAdvice string
	// The endpoints replace those of the SDK's clients, where they are set.
	EC2Endpoint, EBSEndpoint string
}

// New returns a client that is ready once Use has been called. The SDK's clients must not retry.
func New(region string, sdk *ec2.Client, direct *ebs.Client, sageMaker SageMaker, observer Observer) *Client {
	c := &Client{region: region, observer: observer, limiters: map[string]*limiter{}}
	c.api = newAPI(c, sdk, direct, sageMaker)
	return c
}

// Actions lists the actions that a client can call.
func Actions() []string {
	return slices.Sorted(maps.Keys(New("", nil, nil, SageMaker{}, nil).limiters))
}

// Use sets the credentials and endpoints of all later requests.
func (c *Client) Use(access Access) { c.access.Store(&access) }

// Answered reports whether any call has succeeded.
func (c *Client) Answered() bool { return c.answered.Load() }

// Now estimates EC2's clock from the last reply's Date header. It is too coarse to order events by.
func (c *Client) Now() time.Time { return time.Now().Add(time.Duration(c.clockSkew.Load())) }

// checkCredentials fetches them ahead of a request, so that their absence is not mistaken for a lost request.
func (a *Access) checkCredentials(ctx context.Context, action string) *Error {
	bounded, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	_, err := a.Credentials.Retrieve(bounded)
	if err == nil || ctx.Err() != nil {
		return nil
	}
	return &Error{Action: action, Message: "no AWS credentials: " + WithoutSecrets(err), meaning: meaning{
		cloud.ErrUnauthenticated, credentialsReason(err), a.CredentialsAdvice,
	}, STSDown: Classify("AssumeRole", err).Transient}
}
