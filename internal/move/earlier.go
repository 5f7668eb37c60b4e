package move

import (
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
	report, err := m.engine.Inventory(ctx, inventory.Request{SnapshotsOf: handles})
	if err == nil && report.SnapshotsError != "" {
		err = fmt.Errorf("cannot list the snapshots: %s", report.SnapshotsError)
	}
	if err != nil {
		return nil, false, err
	}
	ready := slices.DeleteFunc(report.Snapshots, func(s inventory.Snapshot) bool { return !s.Ready })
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
		return nil, false, permanent("volume %s has no completed snapshot", handles[missing])
	}
	return chosen, false, nil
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

// isOutOfReach is true if no pod is Ready, and a pod cannot stop or a volume has failed.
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
		// A read that fails shows nothing.
		if health := v.checkHealth(ctx, old); errors.Is(health, errImpaired) || errors.Is(health, errMissing) {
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
		if snapshot != nil && !isReadyToUse(snapshot) {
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
