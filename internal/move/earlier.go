package move

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/zonal-csi/zonal/internal/inventory"
)

// latestSnapshots returns a completed snapshot for each of the volumes. It prefers the newest that were taken
// together, since a database needs its data and its log from one point in time.
func (e *Engine) latestSnapshots(ctx context.Context, handles []string) (chosen []inventory.Snapshot, together bool, err error) {
	report, err := e.Inventory(ctx, inventory.Request{SnapshotsOf: handles})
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

// useLatestSnapshots makes a planned move start from them.
func (m *Move) useLatestSnapshots(ctx context.Context, handles []string) error {
	snapshots, together, err := m.engine.latestSnapshots(ctx, handles)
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
func (e *Engine) adviceOnOutage(ctx context.Context, handles []string) string {
	snapshots, _, err := e.latestSnapshots(ctx, handles)
	if err != nil {
		return "fromLatestSnapshot cannot help: " + err.Error()
	}
	oldest := slices.MinFunc(snapshots, func(a, b inventory.Snapshot) int { return a.Started.Compare(b.Started) })
	return "fromLatestSnapshot (--from-latest-snapshot) would lose every write since " + describeSnapshot(oldest)
}
