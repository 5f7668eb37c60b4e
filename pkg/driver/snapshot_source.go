package driver

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/recovery"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// sourceTimeout is how long to wait for one backend's snapshot or copy, if another backend's might do.
const sourceTimeout = 10 * time.Second

// applySnapshotSource restores in the first choice's backend if that has a copy. Then it does not call the snapshot's
// own backend, which may be down.
func (c *controller) applySnapshotSource(ctx context.Context, req *createRequest, where *placement) error {
	handle := req.source.snapshot
	near, err := c.within(ctx, *where, handle.Location())
	if err != nil {
		return err
	}
	var others []cloud.Location
	for _, s := range where.candidates {
		if at := s.Location(); !slices.Contains(others, at) && (len(near.candidates) == 0 || at != near.candidates[0].Location()) {
			others = append(others, at)
		}
	}
	lookupCtx, cancel := ctx, func() {}
	if len(near.candidates) > 0 { // The snapshot's own backend comes before any but the first choice.
		others = slices.DeleteFunc(others, func(at cloud.Location) bool { return at != where.candidates[0].Location() })
		lookupCtx, cancel = context.WithTimeout(ctx, sourceTimeout)
	}
	defer cancel()
	// A first choice that is down may have the volume already, unless the snapshot was never copied.
	if used, err := c.applyCopy(lookupCtx, req, where, others); used || err != nil && (len(near.candidates) == 0 || c.mayHaveCopies(ctx, handle)) {
		return err
	}

	snapshot, err := c.getSnapshot(ctx, handle)
	if errors.Is(err, cloud.ErrNotFound) && len(near.candidates) > 0 { // The handle may be from a cluster whose own region is another.
		if used, err := c.applyCopy(ctx, req, where, []cloud.Location{near.candidates[0].Location()}); used || err != nil {
			return err
		}
	}
	switch {
	case err != nil:
		return err
	case snapshot.Failed:
		return invalid("snapshot %s is in EC2's error state, and cannot be restored: take another", handle)
	case !snapshot.Ready:
		return cause.SnapshotPending.Errorf(cloud.ErrUnavailable, "snapshot %s is not complete yet; retry", handle)
	case len(near.candidates) == 0:
		return cause.Errorf(cloud.ErrZoneRefused, "snapshot %s is in %s, and cannot be restored in %s, which is another backend's and has no copy of it: "+
			"run the workload there, or take a snapshot with copySnapshotToRegion or copySnapshotToBackend",
			handle, cloud.Location{Account: handle.Account, Region: cmp.Or(handle.Region, c.Backends.HomeRegion())}, where)
	}
	*where, req.emptySource = near, snapshot.Empty
	return req.raiseSizeTo(snapshot.Size, "snapshot "+handle.String())
}

func (c *controller) mayHaveCopies(ctx context.Context, handle cloud.SnapshotHandle) bool {
	_, source, _ := c.readSource(ctx, handle)
	return source == nil || len(source.CopyTo) > 0
}

// applyCopy uses the first of the backends that has a copy. Only the very first must answer.
func (c *controller) applyCopy(ctx context.Context, req *createRequest, where *placement, backends []cloud.Location) (used bool, _ error) {
	id := req.source.snapshot.ID
	for i, at := range backends {
		lookupCtx, finish := ctx, func([]error) {}
		if i > 0 {
			lookupCtx, finish = c.otherBackends.start(ctx)
		}
		found, err := c.findCopy(lookupCtx, at, id)
		switch finish([]error{err}); {
		case err != nil && i == 0:
			return false, err
		case found == nil:
			continue
		case !found.Ready:
			return false, cause.SnapshotPending.Errorf(cloud.ErrUnavailable, "the copy of snapshot %s in %s, %s, is not complete yet; retry", id, at, found.Handle.ID)
		}
		tags := tagSet(slices.Clone(req.tags))
		tags.set(cloud.Tag{Key: recovery.RestoredFromTag, Value: string(id)})
		req.tags, req.sourceCopy, req.emptySource = tags, found.Handle.ID, found.Empty
		*where, err = c.within(ctx, *where, at)
		return true, cmp.Or(err, tags.checkNew(), req.raiseSizeTo(found.Size, "snapshot "+req.source.snapshot.String()))
	}
	return false, nil
}

func (c *controller) findCopy(ctx context.Context, at cloud.Location, source cloud.SnapshotID) (*recovery.Snapshot, error) {
	if c.recovery == nil {
		return nil, nil
	}
	client, err := c.recovery.Recovery(ctx, at)
	if err != nil {
		return nil, err
	}
	return client.FindCopy(ctx, source)
}

// snapshotOrCopy lets a backup tool import a handle into a cluster that can reach only the snapshot's copy.
func (c *controller) snapshotOrCopy(ctx context.Context, handle cloud.SnapshotHandle) (cloud.Snapshot, error) {
	isRemote := handle.Location() != cloud.Location{}
	firstTry, cancel := ctx, func() {}
	if isRemote {
		firstTry, cancel = context.WithTimeout(ctx, sourceTimeout)
	}
	defer cancel()
	snapshot, err := c.getSnapshot(firstTry, handle)
	if err == nil || !isRemote && !errors.Is(err, cloud.ErrNotFound) {
		return snapshot, err
	}
	timedOut := isRemote && firstTry.Err() != nil
	if found, _ := c.findCopy(ctx, cloud.Location{}, handle.ID); found != nil { // If that fails too, the snapshot's own error says more.
		found.Handle, found.Started = handle, cmp.Or(found.SourceTime, found.Started)
		return found.Snapshot, nil
	}
	if timedOut {
		return c.getSnapshot(ctx, handle)
	}
	return snapshot, err
}
