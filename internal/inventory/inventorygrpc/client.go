package inventorygrpc

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/zonal-csi/zonal/internal/inventory"
)

// Client calls a controller. Its calls fail at once while the controller is not listening.
type Client struct {
	socket     string
	connection *grpc.ClientConn
}

// Dial takes a socket's path, or an address that starts with unix: as the driver's --endpoint does. It does not
// connect until the first call.
func Dial(address string) (*Client, error) {
	socket := strings.TrimSpace(address)
	scheme, rest, hasScheme := strings.Cut(socket, ":")
	switch {
	case strings.EqualFold(scheme, "unix") && strings.Trim(rest, "/") != "":
		socket = filepath.Join("/", rest)
	case socket == "" || (hasScheme && !strings.Contains(scheme, "/")):
		return nil, fmt.Errorf("%q is neither a socket's path nor unix://PATH", address)
	}
	socket, err := filepath.Abs(socket)
	if err != nil {
		return nil, err
	}
	// gRPC's own backoff would miss a restarted driver for up to two minutes.
	retries := backoff.DefaultConfig
	retries.BaseDelay, retries.MaxDelay = 100*time.Millisecond, time.Second
	connection, err := grpc.NewClient("unix://"+socket,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retries, MinConnectTimeout: 20 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return nil, err
	}
	return &Client{socket: socket, connection: connection}, nil
}

// Inventory returns EC2's view. If the request names volumes, snapshots or instances and is not Tagged,
// the report has only the backends of those volumes and snapshots.
func (c *Client) Inventory(ctx context.Context, request inventory.Request) (report inventory.Report, err error) {
	encoded, err := json.Marshal(request)
	if err != nil {
		return report, err
	}
	var reply wrapperspb.BytesValue
	if err = c.connection.Invoke(ctx, fullMethod, wrapperspb.Bytes(encoded), &reply); err == nil {
		err = json.Unmarshal(reply.GetValue(), &report)
	}
	if err != nil {
		return inventory.Report{}, fmt.Errorf("asking the driver at %s about EC2: %w", c.socket, err)
	}
	return report, nil
}

// DriverName returns the name that PVs and StorageClasses know the driver by.
func (c *Client) DriverName(ctx context.Context) (string, error) {
	info, err := csi.NewIdentityClient(c.connection).GetPluginInfo(ctx, &csi.GetPluginInfoRequest{})
	if err != nil {
		return "", fmt.Errorf("asking the driver at %s for its name: %w", c.socket, err)
	}
	return info.GetName(), nil
}

// Close drops the connection.
func (c *Client) Close() error { return c.connection.Close() }
