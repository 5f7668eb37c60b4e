package e2e

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/zonal-csi/zonal/internal/testutil"
)

// auditManagerPermissions goes by the user agent, since the manager shares its service account with the sidecars.
func (c *cluster) auditManagerPermissions(ctx context.Context) error {
	holder := accountOf(c.driverNamespace, "ebs-csi-controller-sa")
	permissions, err := c.permissionsOf(ctx, holder)
	if err != nil {
		return err
	}
	permissions = slices.DeleteFunc(permissions, func(r permission) bool {
		return !slices.Contains([]string{"zonal-manager", "zonal-volume-moves"}, path.Base(r.role))
	})
	events, err := c.auditEvents(holder)
	if err != nil {
		return err
	}
	events = slices.DeleteFunc(events, func(e auditEvent) bool { return !strings.HasPrefix(e.UserAgent, "zonal-manager") })

	var borrowed []string
	for _, e := range events {
		if object := e.ObjectRef; object.Resource != "" && !slices.ContainsFunc(permissions, func(r permission) bool { return r.allows(e) }) {
			borrowed = append(borrowed, e.Verb+" "+path.Join(object.APIGroup, object.Resource, object.Subresource))
		}
	}
	if slices.Sort(borrowed); len(borrowed) > 0 {
		err = fmt.Errorf("the manager's own roles do not allow these requests of it:\n%s", strings.Join(slices.Compact(borrowed), "\n"))
	}
	return errors.Join(err, noUnusedPermissions(permissions, events))
}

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
