package ebs

import (
	"context"
	"errors"
	"time"

	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/batch"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/ec2call"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/recent"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/resource"
)

// A resource that no longer exists has no tags, so under an IAM policy with a condition on resource tags EC2
// may answer UnauthorizedOperation instead of "not found". Reads then decide, once they cannot be stale.

// unlessGone returns the denial if a read after the window of the first denial shows that there is something
// left to do. It returns nil once such a read is conclusive that there is not.
func unlessGone[V any](denial error, first recent.Window, next batch.Next[V], judge func(batch.Read[V]) (gone, conclusive bool)) error {
	for {
		read, err := next()
		if err != nil {
			if failure, isCall := errors.AsType[*ec2call.Error](err); errors.Is(err, batch.ErrTimeout) || (isCall && failure.Throttled) {
				return interrupted(err, "%v; reads have yet to show whether there is anything left to do", denial)
			}
			return denial
		}
		switch gone, conclusive := judge(read); {
		case first.Contains(read.Began):
		case !gone:
			return denial
		case conclusive:
			return nil
		}
	}
}

// unlessDetached returns the denial unless reads confirm the detach. Unlike a deleted resource, an attachment
// can come back between retries, as long as its volume and instance exist.
func (call *detachCall) unlessDetached(ctx context.Context, denial error) error {
	first, latest := call.recent.DetachDenied(call.volume, call.instance), call.recent.StartWindow()
	if _, uncertain := call.recent.LastAttach(call.volume, call.instance); uncertain.Contains(time.Now()) {
		latest = call.recent.WindowAfter(uncertain)
	}
	terminated := false
	if call.instance != "" && !call.instance.IsHyperPod() && !first.Contains(time.Now()) {
		host, err := call.read.instance.Get(ctx, call.instance)
		terminated = err == nil && host.Value == nil
	}
	return unlessGone(denial, first, call.read.volume.Poll(ctx, call.volume), func(read batch.Read[*resource.Volume]) (gone, conclusive bool) {
		return read.Value.AttachmentTo(call.instance).State == "", terminated || read.Value == nil || !latest.Contains(read.Began)
	})
}
