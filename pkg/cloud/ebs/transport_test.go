package ebs

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"google.golang.org/grpc/test/bufconn"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

func useDummyAWSSettings(t *testing.T) {
	t.Helper()
	for _, entry := range sandbox.AWSEnvironment(nil) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
}

func TestManyBackendsLeaveFewIdleConnectionsAndABusyOneKeepsItsOwn(t *testing.T) {
	useDummyAWSSettings(t)
	synctest.Test(t, func(t *testing.T) {
		var dialled, open, atOnce atomic.Int64
		listener := bufconn.Listen(4096)
		server := &http.Server{
			ReadHeaderTimeout: time.Hour,
			Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				time.Sleep(time.Duration(atOnce.Load()) * 50 * time.Millisecond) // Longer than the rate limiter takes to let all the requests out.
				_, _ = io.WriteString(w, "<r><GetCallerIdentityResult><Account>111122223333</Account></GetCallerIdentityResult></r>")
			}),
			ConnState: func(_ net.Conn, state http.ConnState) {
				open.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1}[state])
			},
		}
		go func() { _ = server.Serve(listener) }()
		defer server.Close()
		identity, err := NewIdentity(t.Context(), Options{Region: "us-west-2"})
		testutil.NoError(t, err)
		for _, client := range []*aws.HTTPClient{&identity.ownHTTP, &identity.sharedHTTP} {
			*client = (*client).(*awshttp.BuildableClient).WithTransportOptions(func(transport *http.Transport) {
				transport.Proxy, transport.DialContext = nil, func(ctx context.Context, _, _ string) (net.Conn, error) {
					dialled.Add(1)
					return listener.DialContext(ctx)
				}
			})
		}
		read := func(c *Connection, times int) {
			atOnce.Store(int64(times))
			var calls sync.WaitGroup
			for range times {
				calls.Go(func() {
					if _, err := c.ec2.DescribeVolumes.CallOnce(t.Context(), &ec2.DescribeVolumesInput{}); err != nil {
						t.Error(err)
					}
				})
			}
			calls.Wait()
			synctest.Wait()
		}
		expectNoDial := func(c *Connection) {
			t.Helper()
			before := dialled.Load()
			if read(c, maxIdleConnectionsPerHost); dialled.Load() != before {
				t.Errorf("a busy backend opened %d more connections", dialled.Load()-before)
			}
		}

		own := identity.Connect(cloud.Location{}, Tuning{})
		read(own, maxIdleConnectionsPerHost)
		var other *Connection
		for i := range 2 * maxIdleConnections {
			principal := identity.Principal(Login{STSEndpoint: fmt.Sprint("http://127.0.0.2:", i+1)})
			_, err := principal.Account(t.Context())
			testutil.NoError(t, err)
			other = identity.Connect(cloud.Location{Account: fmt.Sprint(i + 1), Region: "us-east-1"}, Tuning{})
			other.Use(principal, Endpoints{EC2: fmt.Sprint("http://127.0.0.3:", i+1)})
			read(other, 1)
		}
		if want := int64(maxIdleConnections + maxIdleConnectionsPerHost); open.Load() != want {
			t.Errorf("%d connections are open, want %d", open.Load(), want)
		}
		expectNoDial(own)
		read(other, maxIdleConnectionsPerHost)
		expectNoDial(other)
	})
}

type countedWrites struct {
	net.Conn
	count *atomic.Int64
}

func (c countedWrites) Write(data []byte) (int, error) {
	c.count.Add(1)
	return c.Conn.Write(data)
}

func TestRequestIsSentInOneWrite(t *testing.T) {
	useDummyAWSSettings(t)
	var writes atomic.Int64
	listener := bufconn.Listen(4096)
	server := &http.Server{ReadHeaderTimeout: time.Hour, Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if action := request.FormValue("Action"); action != "DescribeVolumes" {
			t.Errorf("the action is %q", action)
		}
		_, _ = io.WriteString(w, "<r/>")
	})}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	identity, err := NewIdentity(t.Context(), Options{Region: "us-west-2", HTTPClient: &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			conn, err := listener.DialContext(ctx)
			return countedWrites{conn, &writes}, err
		},
	}}})
	testutil.NoError(t, err)
	if _, err := identity.Connect(cloud.Location{}, Tuning{}).ec2.DescribeVolumes.CallOnce(t.Context(), &ec2.DescribeVolumesInput{}); err != nil || writes.Load() != 1 {
		t.Errorf("%d writes: %v", writes.Load(), err)
	}
}

func TestDocsStateTheLimitsOnIdleConnections(t *testing.T) {
	testbed.ExpectLimits(t, "../../../docs/reference/maximum-sizes.md", "Idle HTTP connections", map[string]int{
		"Idle connections in a pool": maxIdleConnections, "Idle connections to one host": maxIdleConnectionsPerHost,
	})
}
