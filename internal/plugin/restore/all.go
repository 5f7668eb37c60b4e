package restore

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/plugin"
)

const (
	day = 24 * time.Hour
	// maxInterval bounds what is taken for the interval of a PVC's schedule.
	maxInterval = 7 * day
)

// leaveOut narrows --all to the PVCs that the namespace still had at the end. Snapshots outlive a PVC that is deleted on purpose.
func (r *restoration) leaveOut(items []*item) ([]*item, error) {
	items = slices.DeleteFunc(items, func(it *item) bool { return strings.HasPrefix(it.name, move.Prefix) })
	end := r.end(items)
	switch {
	case len(items) == 0:
		return nil, fmt.Errorf("namespace %s has snapshots only of the temporary PVCs of moves", r.fromNamespace)
	case end.IsZero():
		return nil, fmt.Errorf("namespace %s has no snapshot from before %s. `kubectl zonal snapshots` lists the later ones", r.fromNamespace, plugin.Timestamp(r.before))
	}
	for _, it := range items {
		if r.pvcs[it.name] != nil {
			continue
		}
		if len(it.candidates) == 0 {
			it.result = "left out: its snapshots are all later"
		} else if reason := r.whyGone(it.candidates, end); reason != "" {
			it.snapshot, it.result = it.candidates[0], "left out: "+reason
		}
		if it.result != "" {
			r.warn("--all leaves out the PVCs that seem to have been gone at %s. To restore one, name it.", plugin.Timestamp(end))
		}
	}
	return items, nil
}

// warnOfUnlisted names the deleted PVCs that --all cannot see, such as those whose final snapshot has not begun.
func (r *restoration) warnOfUnlisted(listed []*plugin.Snapshot) {
	released := r.releasedVolumes()
	for _, name := range slices.Sorted(maps.Keys(released)) {
		if r.pvcs[name] == nil && !strings.HasPrefix(name, move.Prefix) &&
			!slices.ContainsFunc(listed, func(s *plugin.Snapshot) bool { return recordOf(s).Name == name && s.Cluster == r.report.ClusterID }) {
			r.warn("the deleted PVC %s has no snapshot, but %s.", name, fateOf(released[name][0]))
		}
	}
}

// end is when the namespace was last known to be there: at its newest snapshot, or now if a PVC from that time is left.
func (r *restoration) end(items []*item) (end time.Time) {
	for _, it := range items {
		if len(it.candidates) > 0 && it.candidates[0].Time.After(end) {
			end = it.candidates[0].Time
		}
	}
	if r.before.IsZero() && r.fromNamespace == r.cluster.Namespace && r.snapshots[0].Cluster == r.report.ClusterID {
		for _, pvc := range r.pvcs {
			if pvc.CreationTimestamp.Time.Before(end) && pvc.DeletionTimestamp == nil && pvc.Annotations[restoredFromKey] == "" {
				return r.now
			}
		}
	}
	return end
}

// whyGone returns "" for a PVC that may have existed in the last day before the end.
func (r *restoration) whyGone(snapshots []*plugin.Snapshot, end time.Time) string {
	last := snapshots[0]
	age := end.Sub(last.Time)
	if last.Final || !last.PVC.Released.IsZero() {
		if age > day {
			return "deleted over a day earlier"
		}
	} else {
		// With the times of its last few snapshots, one that was taken by hand does not hide a schedule's interval.
		var interval time.Duration
		for i := 1; i < min(len(snapshots), 3); i++ {
			interval = max(interval, snapshots[i-1].Time.Sub(snapshots[i].Time))
		}
		if age > day+min(interval, maxInterval) {
			return "its snapshots stopped over a day earlier"
		}
	}
	// Restoring it would take the rest of its group back to the time when it left.
	for _, member := range r.groups[last.Group] {
		for _, later := range r.ofPVC[member.PVC.Name] {
			if later.Group != "" && later.Group != last.Group && later.Time.After(last.Time) && !r.isTooNew(later) && len(r.groups[later.Group]) >= later.GroupSize {
				return "no longer in the group of " + member.PVC.Name
			}
		}
	}
	return ""
}
