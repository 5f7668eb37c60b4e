package autoexpand

import (
	"slices"
	"time"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/volumepolicy"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// EC2's rules for ModifyVolume.
const (
	modificationLimit = 4
	// The extra minute is for the time from a request to its modification, and for the difference between the clocks.
	modificationWindow = 24*time.Hour + time.Minute
	// AWS gives this as typical for a volume that is in full use.
	modificationTimePerGiB = 6 * time.Hour / 1024
	// sameModification is how far apart two records of one size can be, and still count as one. Counting one twice is
	// the safe mistake: it makes a step larger, where a missed one could leave a small step to last for a day.
	sameModification = 10 * time.Minute
)

// modifications are a volume's latest, oldest first.
type modifications []volumepolicy.Modification

// with returns a copy that includes m.
func (ms modifications) with(m volumepolicy.Modification) modifications {
	if slices.ContainsFunc(ms, func(known volumepolicy.Modification) bool {
		return known.Size == m.Size && known.Time.Sub(m.Time).Abs() < sameModification
	}) {
		return ms
	}
	return ms.plus(m)
}

func (ms modifications) plus(m volumepolicy.Modification) modifications {
	m.Time = m.Time.UTC().Truncate(time.Second)
	all := append(slices.Clone(ms), m)
	slices.SortStableFunc(all, func(a, b volumepolicy.Modification) int { return a.Time.Compare(b.Time) })
	return all[max(len(all)-modificationLimit, 0):]
}

// limitEnds returns how long it is until the limit allows another modification.
func (ms modifications) limitEnds(now time.Time) time.Duration {
	if len(ms) < modificationLimit {
		return 0
	}
	return max(ms[len(ms)-modificationLimit].Time.Add(modificationWindow).Sub(now), 0)
}

// modificationTime estimates how long a volume's next modification takes to complete.
func modificationTime(size cloud.GiB, latest *inventory.Modification, least time.Duration) time.Duration {
	estimate := max(time.Duration(size)*modificationTimePerGiB, least)
	if latest != nil && !latest.Ended.IsZero() {
		return max(estimate, latest.Ended.Sub(latest.Started))
	}
	return estimate
}

// timeToComplete estimates the rest of a modification that is in progress.
func timeToComplete(now time.Time, m *inventory.Modification, typical time.Duration) time.Duration {
	elapsed := max(now.Sub(m.Started), 0)
	rest := typical - elapsed
	if m.Percent > 0 {
		rest = elapsed / time.Duration(m.Percent) * time.Duration(100-m.Percent)
	}
	return max(rest, time.Second)
}
