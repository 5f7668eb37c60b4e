package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/zonal-csi/zonal/internal/inventory"
)

// latestSnapshots returns a completed snapshot for each of the volumes. It prefers the newest that were taken
// together, since a database needs its data and its log from one point in time.
func (m *Move) latestSnapshots(ctx context.Context) (chosen []inventory.Snapshot, together bool, err error) {
	var handles []string
	for _, v := range m.movers {
		handles = append(handles, v.handle)
	}
	snapshots, err := m.restorable(ctx)
	if err != nil {
		return nil, false, fmt.Errorf("cannot list the snapshots: %w", err)
	}
	ready := slices.DeleteFunc(snapshots, func(s inventory.Snapshot) bool { return !s.Ready })
	slices.SortFunc(ready, func(a, b inventory.Snapshot) int { return b.Started.Compare(a.Started) })
	newest := func(match func(inventory.Snapshot) bool) (found []inventory.Snapshot) {
		for _, handle := range handles {
			if i := slices.IndexFunc(ready, func(s inventory.Snapshot) bool { return s.Source == handle && match(s) }); i >= 0 {
				found = append(found, ready[i])
			}
		}
		return found
	}
	for _, one := range ready {
		// The snapshots of one CreateSnapshots call have one start time, whoever made the call.
		if set := newest(func(s inventory.Snapshot) bool {
			return s.Started.Equal(one.Started) || s.Group != "" && s.Group == one.Group
		}); len(set) == len(handles) {
			return set, true, nil
		}
	}
	if chosen = newest(func(inventory.Snapshot) bool { return true }); len(chosen) < len(handles) {
		missing := slices.IndexFunc(handles, func(handle string) bool {
			return !slices.ContainsFunc(chosen, func(s inventory.Snapshot) bool { return s.Source == handle })
		})
		if to := m.movers[missing].record.Elsewhere; to != nil {
			return nil, false, permanent("volume %s has no snapshot with a completed copy in %s", handles[missing], to)
		}
		return nil, false, permanent("volume %s has no completed snapshot", handles[missing])
	}
	return chosen, false, nil
}

// restorable returns the volumes' snapshots or, for one that leaves its backend, their copies in the destination.
func (m *Move) restorable(ctx context.Context) (snapshots []inventory.Snapshot, err error) {
	var staying []string
	for _, v := range m.movers {
		if v.record.Elsewhere == nil {
			staying = append(staying, v.handle)
			continue
		}
		copies, err := v.copies(ctx)
		if snapshots = append(snapshots, copies...); err != nil {
			return nil, err
		}
	}
	if len(staying) == 0 {
		return snapshots, nil
	}
	found, err := m.engine.listSnapshots(ctx, inventory.Request{SnapshotsOf: staying})
	return append(snapshots, found...), err
}

func (e *Engine) listSnapshots(ctx context.Context, request inventory.Request) ([]inventory.Snapshot, error) {
	report, err := e.Inventory(ctx, request)
	if err == nil && report.SnapshotsError != "" {
		err = errors.New(report.SnapshotsError)
	}
	return report.Snapshots, err
}

// planForOutage makes a planned move start from the latest snapshots if its replica is out of reach, and otherwise
// leaves it to try new ones, which lose nothing.
func (m *Move) planForOutage(ctx context.Context) error {
	down, err := m.isOutOfReach(ctx)
	if down {
		return m.useLatestSnapshots(ctx)
	}
	return err
}

// isOutOfReach is true if no pod is Ready, and a pod cannot stop, a volume has failed or its region is down.
func (m *Move) isOutOfReach(ctx context.Context) (bool, error) {
	pods, err := m.users(ctx)
	if err != nil || slices.ContainsFunc(pods, isReady) {
		return false, err
	}
	if stranded, err := m.engine.onDeadNode(ctx, pods); err != nil || stranded != nil {
		return err == nil, err
	}
	for _, v := range m.movers {
		old, err := v.volume(ctx, v.record.Volume)
		if err != nil {
			return false, err
		}
		volume, report, health := v.describe(ctx, old)
		// A read that fails shows nothing, unless it is the second, and the move is out of that region.
		regionDown := health != nil && len(report.Volumes) > 0 && v.record.isSourceDown()
		if health = cmp.Or(health, healthOf(old, volume)); regionDown || errors.Is(health, errImpaired) || errors.Is(health, errMissing) {
			return true, nil
		}
	}
	return false, nil
}

// FallBack is for a move whose first step has failed. If the cause is that no new snapshot can be had, and no
// pod is Ready, it makes the move start from the latest ones, and returns true.
func (m *Move) FallBack(ctx context.Context) (bool, error) {
	pods, err := m.users(ctx)
	if err != nil || m.Stopping() || m.movers[0].record.FromSnapshot != nil || slices.ContainsFunc(pods, isReady) {
		return false, err
	}
	for _, v := range m.movers {
		snapshot, err := ifFound(v.snapshots().Get(ctx, v.record.firstSnapshot(), metav1.GetOptions{}))
		if err != nil {
			return false, err
		}
		if snapshot == nil || isReadyToUse(snapshot) {
			continue
		}
		// If only the copy fails, the volume is within reach, and no write need be lost.
		if inEC2, _, _ := v.followSnapshot(ctx, snapshot); !inEC2.Ready || !v.copiesSnapshots() {
			err := m.switchToLatestSnapshots(ctx)
			return err == nil, err
		}
	}
	return false, nil
}

func (m *Move) switchToLatestSnapshots(ctx context.Context) error {
	if err := m.useLatestSnapshots(ctx); err != nil {
		return err
	}
	return m.each(ctx, func(v *mover, ctx context.Context) error { return v.save(ctx, nil) })
}

func (m *Move) useLatestSnapshots(ctx context.Context) error {
	snapshots, together, err := m.latestSnapshots(ctx)
	if err != nil {
		return err
	}
	for i, v := range m.movers {
		s := snapshots[i]
		v.record.FromSnapshot = &EarlierSnapshot{Handle: s.Handle, Started: metav1.NewTime(s.Started)}
		m.warn("PVC %s is restored from %s, and loses every write since", v.name, describeSnapshot(s))
	}
	if !together {
		m.warn("these snapshots were not taken at one point in time, so the volumes may not be consistent with each other")
	}
	return nil
}

func describeSnapshot(s inventory.Snapshot) string {
	return fmt.Sprintf("snapshot %s of %s, which is %s old", s.Handle, s.Started.UTC().Format(time.RFC3339), duration.HumanDuration(time.Since(s.Started)))
}

// adviceOnOutage says what fromLatestSnapshot would do.
func (m *Move) adviceOnOutage(ctx context.Context) string {
	snapshots, _, err := m.latestSnapshots(ctx)
	if err != nil {
		return "fromLatestSnapshot cannot help: " + err.Error()
	}
	oldest := slices.MinFunc(snapshots, func(a, b inventory.Snapshot) int { return a.Started.Compare(b.Started) })
	return "fromLatestSnapshot (--from-latest-snapshot) would lose every write since " + describeSnapshot(oldest)
}
