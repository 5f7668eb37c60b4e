package testbed

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/zonal-csi/zonal/internal/modifygrpc"
)

// Plugin is a running driver.
type Plugin struct {
	*Process
	Client
	Socket     string
	connection *grpc.ClientConn
}

// ModifyByAnnotations makes the calls of volume-modifier-for-k8s.
func (p *Plugin) ModifyByAnnotations(ctx context.Context, handle string, annotations map[string]string) error {
	if err := p.connection.Invoke(ctx, modifygrpc.GetCapabilityMethod, new(emptypb.Empty), new(emptypb.Empty)); err != nil {
		return err
	}
	return p.connection.Invoke(ctx, modifygrpc.ModifyMethod, &modifygrpc.Request{Name: handle, Parameters: annotations}, new(emptypb.Empty))
}

// Launch runs a driver's command line with an --endpoint in dir, and waits until it listens.
func Launch(ctx context.Context, dir, name string, command ...string) (_ *Plugin, err error) {
	p := &Plugin{Socket: filepath.Join(dir, name+".sock")}
	if p.connection, err = grpc.NewClient("unix://"+p.Socket, grpc.WithTransportCredentials(insecure.NewCredentials())); err != nil {
		return nil, err
	}
	p.Client = NewClient(p.connection)
	if p.Process, err = StartProcess(dir, name, slices.Concat(command, []string{"--endpoint=unix://" + p.Socket})...); err != nil {
		return nil, errors.Join(err, p.connection.Close())
	}
	if err := p.await(ctx, func() bool {
		probe, err := new(net.Dialer).DialContext(ctx, "unix", p.Socket)
		return err == nil && probe.Close() == nil
	}); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// Close kills the driver and drops the connection to it.
func (p *Plugin) Close() error {
	p.Kill()
	return p.connection.Close()
}
