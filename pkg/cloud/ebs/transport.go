package ebs

import (
	"bytes"
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

// The limits on the idle connections of one HTTP client. docs/reference/maximum-sizes.md is checked against them.
const (
	maxIdleConnections        = 128
	maxIdleConnectionsPerHost = 32
)

// newHTTPClient returns a client for many of the SDK's clients to share. Left alone, each would keep idle
// connections of its own, and a backend has up to three.
func (i *Identity) newHTTPClient() aws.HTTPClient {
	if i.options.HTTPClient != nil {
		return i.options.HTTPClient
	}
	configured := ec2.NewFromConfig(i.settings).Options().HTTPClient // It has the CA bundle and the timeouts.
	if buildable, ok := configured.(*awshttp.BuildableClient); ok {
		return buildable.WithTransportOptions(func(t *http.Transport) {
			t.MaxIdleConns, t.MaxIdleConnsPerHost = maxIdleConnections, maxIdleConnectionsPerHost
		})
	}
	return configured
}

// inMemoryBodies sends a request's headers and body together. net/http spends a write on the headers if the body is one that it
// cannot tell is in memory, such as the SDK's.
type inMemoryBodies struct{ next aws.HTTPClient }

// Do implements aws.HTTPClient.
func (c inMemoryBodies) Do(request *http.Request) (*http.Response, error) {
	if request.ContentLength > 0 {
		body := make([]byte, request.ContentLength)
		if _, err := io.ReadFull(request.Body, body); err != nil {
			return nil, err
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	return c.next.Do(request)
}
