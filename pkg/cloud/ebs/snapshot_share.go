package ebs

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/batch"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/ec2call"
)

// Offer waits until every read shows the snapshot. DeleteSnapshot finds the copies by the snapshot's tags, so a
// controller whose read missed it would leave them behind.
func (r recoveryClient) Offer(ctx context.Context, id cloud.SnapshotID, account string) error {
	for r.recent.IsSnapshotTooNew(id, time.Now()) {
		if ec2call.Sleep(ctx, resendInterval/4) != nil {
			return interrupted(batch.ErrTimeout, "snapshot %s is too new to be copied", id)
		}
	}
	if account == "" {
		return nil
	}
	failure := r.modifyShares(ctx, id, types.CreateVolumePermissionModifications{Add: []types.CreateVolumePermission{{UserId: &account}}})
	if failure == nil {
		return nil
	}
	if failure.HasCode(ec2call.CodeNotPermitted) || failure.IsKind(cloud.ErrInvalid) {
		failure.Advice = "a snapshot under the AWS managed key cannot be shared, so give the volume a customer managed key that the other account may use"
		return cause.KMSKeyUnusable.Errorf(cloud.ErrPrecondition, "cannot share snapshot %s with account %s: %v", id, account, failure)
	}
	return fmt.Errorf("cannot share snapshot %s with account %s: %w", id, account, failure)
}

func (r recoveryClient) Withdraw(ctx context.Context, id cloud.SnapshotID, account string) error {
	failure := r.modifyShares(ctx, id, types.CreateVolumePermissionModifications{Remove: []types.CreateVolumePermission{{UserId: &account}}})
	if failure != nil {
		return fmt.Errorf("cannot stop sharing snapshot %s with account %s: %w", id, account, failure)
	}
	return nil
}

func (r recoveryClient) modifyShares(ctx context.Context, id cloud.SnapshotID, change types.CreateVolumePermissionModifications) *ec2call.Error {
	_, failure := r.ec2.ModifySnapshotAttribute.Call(ctx, &ec2.ModifySnapshotAttributeInput{
		SnapshotId: aws.String(string(id)), Attribute: types.SnapshotAttributeNameCreateVolumePermission, CreateVolumePermission: &change,
	})
	return failure
}
