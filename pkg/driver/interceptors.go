package driver

import (
	"context"
	"path"
	"runtime/debug"
	"strings"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/cause"
)

const (
	// defaultCallTimeout applies to a call that has no deadline.
	defaultCallTimeout = 6 * time.Minute
	// maxReplyMargin is the most time that is reserved, before a deadline, for sending the reply.
	maxReplyMargin = time.Second
)

// measure runs outside reportOutcome, so that it sees the code that the caller gets.
func measure(observer Observer) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		ctx, end := observer.Begin(ctx, path.Base(info.FullMethod))
		reply, err := handler(ctx, request)
		end(status.Code(err).String())
		return reply, err
	}
}

// rejectUnknownService answers the calls of services that are not registered.
func rejectUnknownService(_ any, stream grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(stream)
	return status.Errorf(codes.Unimplemented, "this plugin does not serve %.200q: check its mode, and the socket that the caller uses", cause.EscapeReasons(method))
}

// reportOutcome maps a call's error to its status, and logs the call. It logs chosen fields only: secrets,
// mount flags and contexts never reach the log.
func reportOutcome(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	started := time.Now()
	reply, err := handler(ctx, request)

	fields := []any{"method", path.Base(info.FullMethod), "took", time.Since(started).Round(time.Millisecond)}
	routine := klog.Level(5)
	if named, ok := request.(interface{ GetName() string }); ok {
		fields, routine = append(fields, "name", named.GetName()), 2
	}
	if volume, ok := request.(interface{ GetVolumeId() string }); ok {
		fields = append(fields, "volume", volume.GetVolumeId())
		if !strings.Contains(info.FullMethod, "GetVolume") { // Stats and health are polled.
			routine = 2
		}
	}
	if node, ok := request.(interface{ GetNodeId() string }); ok {
		fields = append(fields, "node", node.GetNodeId())
	}
	switch listing := request.(type) {
	case *csi.GetMetadataAllocatedRequest:
		fields, routine = append(fields, "snapshot", listing.GetSnapshotId(), "offset", listing.GetStartingOffset()), 2
	case *csi.GetMetadataDeltaRequest:
		fields, routine = append(fields, "base", listing.GetBaseSnapshotId(), "snapshot", listing.GetTargetSnapshotId(), "offset", listing.GetStartingOffset()), 2
	}
	for i, field := range fields {
		if text, isText := field.(string); isText {
			fields[i] = truncateMiddle(text, maxLoggedBytes)
		}
	}
	if err != nil {
		failure := statusOf(err, messageLimitFor(request))
		klog.ErrorS(nil, "Call failed", append(fields, "code", failure.Code().String(), "message", failure.Message())...)
		return nil, failure.Err()
	}
	klog.V(routine).InfoS("Call succeeded", fields...)
	return reply, nil
}

func messageLimitFor(request any) int {
	switch request.(type) {
	case *csi.ControllerPublishVolumeRequest, *csi.ControllerUnpublishVolumeRequest:
		return maxAttachMessageBytes
	}
	return maxMessageBytes
}

// isolate prevents one call from harming the others. It makes a panic fail the call, not the process.
func isolate(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (reply any, err error) {
	defer func() {
		if value := recover(); value != nil {
			klog.ErrorS(nil, "Call panicked", "method", info.FullMethod, "cause", value, "stack", string(debug.Stack()))
			err = status.Error(codes.Internal, "the driver panicked: report this with its log")
		}
	}()
	return handler(ctx, request)
}

// checkRequest rejects a request that exceeds the limits. It drops the secrets, which can be large and which no call reads.
func checkRequest(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	if err := checkLimits(request); err != nil {
		return nil, err
	}
	dropField(ctx, "secrets", 0)
	return handler(ctx, request)
}

// replyBeforeDeadline cancels the work shortly before the caller's deadline. The caller then learns what is
// pending and why, instead of a bare "deadline exceeded".
func replyBeforeDeadline(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	allowed := defaultCallTimeout
	if deadline, set := ctx.Deadline(); set {
		left := time.Until(deadline)
		allowed = left - min(left/10, maxReplyMargin)
	}
	ctx, cancel := context.WithTimeout(ctx, allowed)
	defer cancel()
	return handler(ctx, request)
}
