package ebs

import (
	"cmp"
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

const (
	codeSnapshotLocked = "SnapshotLocked"

	lockDay = 24 * time.Hour
	// lockSlack covers a lock whose days began a little after the snapshot completed. A repeat must not
	// end before that one does, since EC2 refuses to shorten a compliance lock.
	lockSlack = 10 * time.Minute
)

// lock locks a snapshot that may be locked already.
func (s *snapshots) lock(ctx context.Context, one *snapshot, lock cloud.SnapshotLock, isNew bool) *callError {
	in := &ec2.LockSnapshotInput{SnapshotId: aws.String(string(one.Handle.ID)), LockMode: types.LockMode(lock.Mode)}
	// EC2 counts days from completion or from the request, whichever is later. A repeat on a complete
	// snapshot would move the end each time, so it names the date instead.
	until := lock.Until
	if lock.Days > 0 && !isNew && !one.pending() {
		until = cmp.Or(one.completed, one.Started).Add(time.Duration(lock.Days)*lockDay + lockSlack)
	}
	switch left := time.Until(until); {
	case until.IsZero():
		in.LockDuration = aws.Int32(lock.Days)
	case left <= 0:
		klog.InfoS("Not locking a snapshot whose lock would have expired by now", "snapshot", one.Handle.ID, "expiry", until)
		return nil
	case left < lockDay && lock.Days > 0:
		in.LockDuration = aws.Int32(1) // EC2 has no shorter lock.
	default:
		in.ExpirationDate = aws.Time(until)
	}
	if lock.CoolOffHours > 0 {
		in.CoolOffPeriod = aws.Int32(lock.CoolOffHours)
	}

	_, refusal := mutate(ctx, s.c, lockSnapshot, s.c.api.LockSnapshot, in)
	cooledOff := lock.CoolOffHours > 0 && time.Since(one.Started) >= time.Duration(lock.CoolOffHours)*time.Hour
	if refusal != nil && cooledOff && (refusal.kind == nil || refusal.is(cloud.ErrInvalid)) {
		in.CoolOffPeriod = nil // EC2 refuses a second cooling-off period once the first is over.
		_, refusal = mutate(ctx, s.c, lockSnapshot, s.c.api.LockSnapshot, in)
	}
	if refusal != nil && refusal.hasCode(codeSnapshotLocked) {
		return nil // It has a lock that this one would weaken.
	}
	return refusal
}
