package e2e

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/zonal-csi/zonal/internal/testutil"
)

// noLeftoversOfMoves needs a cluster and an account that nothing else uses.
func (c *cluster) noLeftoversOfMoves(ctx context.Context) error {
	return testutil.Poll(ctx, "what moves created to be deleted", pollEvery, time.Minute, func() error {
		var left []string
		for _, resource := range []schema.GroupVersionResource{
			{Version: "v1", Resource: "persistentvolumes"},
			{Version: "v1", Resource: "persistentvolumeclaims"},
			{Group: "storage.k8s.io", Version: "v1", Resource: "storageclasses"},
			{Group: "snapshot.storage.k8s.io", Version: "v1", Resource: "volumesnapshots"},
			{Group: "snapshot.storage.k8s.io", Version: "v1", Resource: "volumesnapshotcontents"},
			{Group: "snapshot.storage.k8s.io", Version: "v1", Resource: "volumesnapshotclasses"},
			{Group: "zonal-csi.github.io", Version: "v1alpha1", Resource: "volumemoves"},
		} {
			list, err := c.dynamic.Resource(resource).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name!=" + shippedClass})
			if err != nil {
				return err
			}
			for _, object := range list.Items {
				left = append(left, resource.Resource+"/"+object.GetName())
			}
		}
		found, err := c.ec2.DescribeSnapshots(ctx, &ec2.DescribeSnapshotsInput{OwnerIds: []string{"self"}})
		if err != nil {
			return err
		}
		for _, snapshot := range found.Snapshots {
			left = append(left, aws.ToString(snapshot.SnapshotId))
		}
		if len(left) > 0 {
			return fmt.Errorf("these are left: %s", strings.Join(left, ", "))
		}
		return c.noVolumesOf(ctx, "*")
	})
}
