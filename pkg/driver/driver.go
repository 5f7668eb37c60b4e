// Package driver is the CSI plugin: it checks requests, picks zones, serialises work on a volume,
// and maps errors to gRPC codes. It is the only package that knows gRPC.
package driver

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/stats"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/inventory/inventorygrpc"
	"github.com/zonal-csi/zonal/internal/modifygrpc"
	"github.com/zonal-csi/zonal/pkg/mounter"
)

// DefaultName is aws-ebs-csi-driver's name, which existing volumes and classes refer to.
const DefaultName = "ebs.csi.aws.com"

// shutdownGrace fits within Kubernetes' default termination grace period of 30 s.
const shutdownGrace = 25 * time.Second

// Config says what to serve. At least one of Controller and Node is set.
type Config struct {
	// Name defaults to DefaultName.
	Name      string
	Expansion mounter.ExpansionMode
	// ExactTopology makes nodes and volumes report the same keys.
	ExactTopology bool
	Topology      TopologyConfig
	// ChangedBlocks turns the SnapshotMetadata service on.
	ChangedBlocks bool

	Controller *ControllerConfig
	Node       *NodeConfig

	// Observer, if set, is notified of each call.
	Observer Observer
	// Stats, if set, is the server's stats handler, which is how calls are traced.
	Stats stats.Handler
}

// Observer measures calls.
type Observer interface {
	// Begin returns the context to run a call in, and a function to call with its gRPC code.
	Begin(ctx context.Context, method string) (_ context.Context, end func(code string))
}

// Serve serves CSI on listener until ctx ends, and then gives the calls in flight a limited time to finish.
func Serve(ctx context.Context, listener net.Listener, config Config) error {
	streams := &streams{serving: ctx, observer: config.Observer}
	options := append(deferredReadOptions(),
		grpc.MaxRecvMsgSize(maxRequestBytes), grpc.UnknownServiceHandler(rejectUnknownService), grpc.ChainUnaryInterceptor(streams.countUnary),
	)
	if config.Stats != nil {
		options = append(options, grpc.StatsHandler(config.Stats))
	}
	if config.Observer != nil {
		options = append(options, grpc.ChainUnaryInterceptor(measure(config.Observer)))
	}
	server := grpc.NewServer(append(options, grpc.ChainUnaryInterceptor(reportOutcome, isolate, replyBeforeDeadline, newRequestMemory().admit, checkRequest))...)
	services := deferredReads{server}
	csi.RegisterIdentityServer(services, &identity{config: config})
	handOver := func() {}
	if config.Controller != nil {
		controller := newController(config)
		if controller.OnStop != nil {
			handOver = func() { controller.OnStop(controller.handover.read()) }
		}
		csi.RegisterControllerServer(services, controller)
		modifygrpc.Register(services, controller.modifyByAnnotations)
		if controller.GroupSnapshots {
			csi.RegisterGroupControllerServer(services, &groupController{c: controller})
		}
		if controller.Inventory != nil {
			inventorygrpc.Register(services, controller.Inventory)
		}
		csi.RegisterSnapshotMetadataServer(services, &snapshotMetadata{enabled: config.ChangedBlocks, backends: config.Controller.Backends, streams: streams})
	}
	if config.Node != nil {
		csi.RegisterNodeServer(services, newNode(config))
	}

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		server.Stop()
		return err
	case <-ctx.Done():
	}

	klog.InfoS("Stopping once the calls in flight have finished", "atMost", shutdownGrace)
	finished := make(chan struct{})
	go func() {
		server.GracefulStop()
		close(finished)
	}()
	go streams.dropStalled(server, finished)
	select {
	case <-finished:
		if err := <-failed; err != nil && !errors.Is(err, grpc.ErrServerStopped) {
			return err
		}
		handOver()
	case <-time.After(shutdownGrace):
		klog.InfoS("Abandoning the calls that are still running; their retries will carry on")
		go server.Stop() // It too can wait for a handler that is stuck in the kernel.
	}
	return nil
}
