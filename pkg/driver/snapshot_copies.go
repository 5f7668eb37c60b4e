package driver

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/recovery"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// copySnapshots takes the next step for each copy, and notes which snapshots still lack one.
//
// It reports an error only on every other call. While the snapshotter gets retryable errors it does not let its
// VolumeSnapshot be deleted, and after a final one it could delete it without ever having learnt the snapshot's id.
func (c *controller) copySnapshots(ctx context.Context, class snapshotClass, snapshots ...cloud.Snapshot) error {
	err := inParallel(snapshots, func(s cloud.Snapshot) (err error) {
		complete := !class.copies.isWanted()
		if !complete && s.Ready {
			complete, err = c.copySnapshot(ctx, s, class)
			c.handover.noteSnapshot()
		}
		c.copying.set(s.Handle.ID, !complete)
		return err
	})
	if !c.copying.shouldReport(snapshots[0].Handle.ID, err) {
		return nil
	}
	kind := cloud.ErrNeedsAttention
	if isUnanswered(err) {
		kind = cloud.ErrUnavailable
	}
	return cause.ReasonOf(err).Errorf(kind, "%v", err)
}

func inParallel[T any](items []T, work func(T) error) error {
	errs := make([]error, len(items))
	var all sync.WaitGroup
	for i, item := range items {
		all.Go(func() { errs[i] = work(item) })
	}
	all.Wait()
	return cmp.Or(errs...)
}

// copySnapshot takes the destinations from the snapshot's tag, and not from the class, since that is where DeleteSnapshot looks.
func (c *controller) copySnapshot(ctx context.Context, snapshot cloud.Snapshot, class snapshotClass) (complete bool, _ error) {
	release, err := c.locks.take(ctx, snapshotLock(snapshot.Handle.ID), "the copies of volume "+string(snapshot.Source.ID))
	if err != nil {
		return false, err
	}
	defer release()
	from, source, err := c.readSource(ctx, snapshot.Handle)
	if source == nil {
		return false, err
	}
	spec := recovery.CopySpec{Encrypted: class.copies.isEncrypted(), KMSKeyID: class.copies.kmsKeyID, Lock: class.lock}
	var mu sync.Mutex
	complete, stillShared := true, map[string]bool{}
	err = inParallel(source.CopyTo, func(at cloud.Location) error {
		var done bool
		account, err := c.otherAccount(ctx, source, at)
		if err == nil {
			err = c.inDestination(ctx, at, func(to recovery.Client) (err error) {
				done, err = to.Copy(ctx, source, spec, func() error { return from.Offer(ctx, source.Handle.ID, account) })
				return err
			})
		}
		mu.Lock()
		defer mu.Unlock()
		// A copy that is pending needs its source until it is complete.
		mayBePending := !done && (err == nil || isUnanswered(err))
		if complete = complete && done; account != "" {
			stillShared[account] = stillShared[account] || mayBePending
		}
		if err != nil {
			return fmt.Errorf("snapshot %s "+cause.CopyIncomplete+" %s is not: %w", source.Handle, at, err)
		}
		return nil
	})
	for account, isNeeded := range stillShared {
		if !isNeeded {
			err = cmp.Or(err, from.Withdraw(ctx, source.Handle.ID, account))
		}
	}
	return complete && err == nil, err
}

// readSource returns nil for a snapshot that does not exist.
func (c *controller) readSource(ctx context.Context, handle cloud.SnapshotHandle) (recovery.Client, *recovery.Snapshot, error) {
	client, err := c.recovery.Recovery(ctx, handle.Location())
	if err != nil {
		return nil, nil, err
	}
	source, err := client.Get(ctx, handle.ID)
	return client, source, err
}

// otherAccount returns a destination's account, or "" if that owns the source too.
func (c *controller) otherAccount(ctx context.Context, source *recovery.Snapshot, at cloud.Location) (account string, err error) {
	if account = at.Account; account == "" && source.Handle.Account != "" {
		account, err = c.Backends.HomeAccount(ctx)
	}
	if account == source.Owner.Account {
		return "", nil
	}
	return account, err
}

// deleteCopies comes before the deletion of the snapshots, whose tags are the only record of where the copies are.
// The caller holds the snapshots' locks.
func (c *controller) deleteCopies(ctx context.Context, snapshots ...cloud.SnapshotHandle) error {
	if c.recovery == nil {
		return nil
	}
	return inParallel(snapshots, func(handle cloud.SnapshotHandle) error {
		from, source, err := c.readSource(ctx, handle)
		if c.copying.set(handle.ID, false); source == nil {
			return err
		}
		return inParallel(source.CopyTo, func(at cloud.Location) error {
			if err := c.inDestination(ctx, at, func(to recovery.Client) error { return to.DeleteCopies(ctx, handle.ID) }); err != nil {
				return fmt.Errorf("snapshot %s is kept until its copy in %s is deleted; to leave the copy, remove the snapshot's tag %s: %w", handle, at, recovery.CopyToTag, err)
			}
			// The snapshot may be locked, and stay. But a controller that never could share it must still delete it.
			if account, _ := c.otherAccount(ctx, source, at); account != "" {
				if err := from.Withdraw(ctx, handle.ID, account); err != nil {
					klog.InfoS("A snapshot may stay shared until it is deleted", "reason", err.Error())
				}
			}
			return nil
		})
	})
}

// copyingLasts outlasts the sidecars' longest retry interval. After it, nobody is asking for the copy any longer.
const copyingLasts = time.Hour

// copying is the snapshots whose copies this process knows to be incomplete.
type copying struct {
	mu    sync.Mutex
	asked map[cloud.SnapshotID]time.Time
	// reported has the snapshots whose last call got an error.
	reported map[cloud.SnapshotID]bool
	swept    time.Time
}

func (c *copying) set(id cloud.SnapshotID, incomplete bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.swept) > copyingLasts {
		maps.DeleteFunc(c.asked, func(_ cloud.SnapshotID, asked time.Time) bool { return time.Since(asked) > copyingLasts })
		c.asked, c.reported, c.swept = maps.Collect(maps.All(c.asked)), map[cloud.SnapshotID]bool{}, time.Now()
	}
	if c.asked[id] = time.Now(); !incomplete {
		delete(c.asked, id)
	}
}

func (c *copying) has(id cloud.SnapshotID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Since(c.asked[id]) < copyingLasts
}

// shouldReport follows set.
func (c *copying) shouldReport(id cloud.SnapshotID, err error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil && !c.reported[id] {
		c.reported[id] = true
		return true
	}
	if delete(c.reported, id); err != nil {
		klog.InfoS("A snapshot's copy is still failing", "reason", err.Error())
	}
	return false
}
