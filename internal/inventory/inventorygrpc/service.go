// Package inventorygrpc carries the inventory over the controller's CSI socket. Its one method takes and returns the
// JSON of package inventory, in a BytesValue, so that the fields are declared once.
package inventorygrpc

import (
	"context"
	"encoding/json"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/zonal-csi/zonal/internal/inventory"
)

const (
	serviceName = "zonal.v1.Inventory"
	methodName  = "GetInventory"
	fullMethod  = "/" + serviceName + "/" + methodName
)

// Register serves report.
func Register(server grpc.ServiceRegistrar, report func(context.Context, inventory.Request) inventory.Report) {
	answer := func(ctx context.Context, message any) (any, error) {
		encoded, _ := message.(*wrapperspb.BytesValue)
		var request inventory.Request
		if err := json.Unmarshal(encoded.GetValue(), &request); err != nil {
			return nil, status.Errorf(codes.InvalidArgument, "the request must be JSON, such as {\"tagged\": true}: %.200v", err)
		}
		reply, err := json.Marshal(report(ctx, request))
		return wrapperspb.Bytes(reply), err
	}
	handler := func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
		message := new(wrapperspb.BytesValue)
		if err := decode(message); err != nil {
			return nil, err
		}
		if intercept == nil {
			return answer(ctx, message)
		}
		return intercept(ctx, message, &grpc.UnaryServerInfo{FullMethod: fullMethod}, answer)
	}
	server.RegisterService(&grpc.ServiceDesc{ServiceName: serviceName, Methods: []grpc.MethodDesc{{MethodName: methodName, Handler: handler}}}, nil)
}
