// Package modifygrpc is the gRPC service modify.v1.Modify, through which the sidecar volume-modifier-for-k8s applies
// a PVC's annotations. Only one of its messages has fields, so nothing is generated.
package modifygrpc

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/emptypb"
)

const serviceName = "modify.v1.Modify"

// The full names of the methods. Both reply with an empty message.
const (
	GetCapabilityMethod = "/" + serviceName + "/" + getCapability
	ModifyMethod        = "/" + serviceName + "/" + modify

	getCapability = "GetCSIDriverModificationCapability"
	modify        = "ModifyVolumeProperties"
)

// Request is a ModifyVolumePropertiesRequest, without field 3, a context that the sidecar leaves empty.
type Request struct {
	// Name is the volume's handle.
	Name string `protobuf:"bytes,1,opt,name=name,proto3"`
	// Parameters are the annotations whose prefix is the driver's name, without that prefix.
	Parameters map[string]string `protobuf:"bytes,2,rep,name=parameters,proto3" protobuf_key:"bytes,1,opt,name=key,proto3" protobuf_val:"bytes,2,opt,name=value,proto3"`
}

// GetVolumeId names the volume as CSI's requests do, for the log.
func (r *Request) GetVolumeId() string { return r.Name } //nolint:revive // The spelling is CSI's.

// ProtoReflect makes a Request a proto.Message.
func (r *Request) ProtoReflect() protoreflect.Message {
	return protoadapt.MessageV2Of((*tagged)(r)).ProtoReflect()
}

// tagged has the methods of protobuf's first API, for which the descriptor is derived from the struct's tags.
type tagged Request

func (t *tagged) Reset()         { *t = tagged{} }
func (t *tagged) String() string { return t.Name }
func (*tagged) ProtoMessage()    {}

// Register serves apply. The capability call only has to succeed.
func Register(server grpc.ServiceRegistrar, apply func(context.Context, *Request) error) {
	server.RegisterService(&grpc.ServiceDesc{ServiceName: serviceName, Methods: []grpc.MethodDesc{
		method(getCapability, func(context.Context, *emptypb.Empty) error { return nil }),
		method(modify, apply),
	}}, nil)
}

func method[R any](name string, serve func(context.Context, *R) error) grpc.MethodDesc {
	info := &grpc.UnaryServerInfo{FullMethod: "/" + serviceName + "/" + name}
	return grpc.MethodDesc{MethodName: name, Handler: func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
		request := new(R)
		if err := decode(request); err != nil {
			return nil, err
		}
		answer := func(ctx context.Context, _ any) (any, error) { return new(emptypb.Empty), serve(ctx, request) }
		if intercept == nil {
			return answer(ctx, request)
		}
		return intercept(ctx, request, info, answer)
	}}
}
