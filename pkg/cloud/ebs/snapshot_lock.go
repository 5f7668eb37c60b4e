package ebs

import (
	"cmp"
	"context"
	"regexp"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/ec2call"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/resource"
)

const (
	lockDay = 24 * time.Hour
	// lockSlack covers a lock whose days began a little after the snapshot completed. A retry must not
	// end before that one does, since EC2 does not shorten a compliance lock.
	lockSlack = 10 * time.Minute
)

var saysLocked = regexp.MustCompile(`(?i)\b(is|already) locked\b`)

// lock locks a snapshot that may be locked already.
func (s snapshots) lock(ctx context.Context, snapshot *resource.Snapshot, lock cloud.SnapshotLock, isNew bool) *ec2call.Error {
	in := &ec2.LockSnapshotInput{SnapshotId: aws.String(string(snapshot.Handle.ID)), LockMode: types.LockMode(lock.Mode)}
	// EC2 counts days from completion or from the request, whichever is later. A retry on a complete
	// snapshot would move the end each time, so it names the date instead.
	until := lock.Until
	if lock.Days > 0 && !isNew && !snapshot.Pending {
		until = cmp.Or(snapshot.CompletionTime, snapshot.Started).Add(time.Duration(lock.Days)*lockDay + lockSlack)
	}
	switch left := until.Sub(s.ec2.Now()); {
	case until.IsZero():
		in.LockDuration = aws.Int32(lock.Days)
	case left <= 0:
		klog.InfoS("Not locking a snapshot whose lock would have expired by now", "snapshot", snapshot.Handle.ID, "expiry", until)
		return nil
	case left < lockDay && lock.Days > 0:
		in.LockDuration = aws.Int32(1) // EC2 has no shorter lock.
	default:
		in.ExpirationDate = aws.Time(until)
	}
	if lock.CoolOffHours > 0 {
		in.CoolOffPeriod = aws.Int32(lock.CoolOffHours)
	}

	failure := s.sendLock(ctx, in)
	coolOff := time.Duration(lock.CoolOffHours) * time.Hour
	if mayBeAboutLock(failure) && coolOff > 0 && s.ec2.Now().Sub(snapshot.Started) >= coolOff {
		in.CoolOffPeriod = nil // EC2 rejects a second cooling-off period once the first is over.
		failure = s.sendLock(ctx, in)
	}
	if mayBeAboutLock(failure) && lock.Days > 0 && in.ExpirationDate != nil {
		in.ExpirationDate, in.LockDuration = nil, aws.Int32(lock.Days) // The same days from now shorten no lock of ours.
		failure = s.sendLock(ctx, in)
	}
	return failure
}

// sendLock succeeds if the snapshot already has a stronger lock. AWS documents
// no code for that, so the text counts too. Any other error is never mistaken for a lock.
func (s snapshots) sendLock(ctx context.Context, in *ec2.LockSnapshotInput) *ec2call.Error {
	_, failure := s.ec2.LockSnapshot.Call(ctx, in)
	if isLocked(failure) {
		return nil
	}
	return failure
}

func isLocked(failure *ec2call.Error) bool {
	return failure.HasCode(ec2call.CodeSnapshotLocked) || mayBeAboutLock(failure) && saysLocked.MatchString(failure.Message)
}

// mayBeAboutLock reports whether an error could be caused by an existing lock.
func mayBeAboutLock(failure *ec2call.Error) bool {
	return failure != nil && (failure.Kind == nil || failure.IsKind(cloud.ErrInvalid) || failure.HasCode(ec2call.CodeInvalidState, ec2call.CodeNotPermitted))
}
