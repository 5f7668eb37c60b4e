package metadata

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/kube"
	"github.com/zonal-csi/zonal/internal/labeler"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// A new Node's plugin can start before the labeler has reached it.
const (
	labelWait     = 5 * time.Second
	labelInterval = time.Second
)

// Labeler is Kubernetes with the counts that the metadata labeler has put on the Node.
type Labeler struct {
	Client *kube.Client
}

// Instance implements cloud.Metadata.
func (l Labeler) Instance(ctx context.Context) (cloud.Instance, error) {
	return awaitLabels(ctx, l.Client.Node)
}

func awaitLabels(ctx context.Context, read func(context.Context) (kube.Node, error)) (instance cloud.Instance, err error) {
	var node kube.Node
	// The wait's end does not cancel a read, whose own result says more than a timeout.
	_ = wait.PollUntilContextTimeout(ctx, labelInterval, labelWait, true, func(context.Context) (bool, error) {
		if node, err = read(ctx); err == nil {
			instance, err = InstanceOf(node)
		}
		if err != nil || instance.ID.IsHyperPod() { // SageMaker's own labels have the counts.
			return true, nil //nolint:nilerr // It is reported below.
		}
		var counts labeler.Counts
		if counts, err = labeler.CountsOf(node); err != nil {
			err = fmt.Errorf("%w: check that the controller's pod runs the container metadata-labeler, and read its log", err)
		}
		instance.Interfaces, instance.BootVolumes = counts.Interfaces, counts.Volumes+1
		return err == nil, nil
	})
	if err != nil {
		return cloud.Instance{}, cause.Errorf(cloud.ErrUnavailable, "cannot use the metadata labeler's labels on Node %s: %v", node.Name, err)
	}
	return instance, nil
}
