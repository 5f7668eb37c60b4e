package restore

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/zonal-csi/zonal/internal/plugin"
)

// choose gives each item its snapshot, or an error.
func (r *restoration) choose(items []*item) {
	for _, it := range items {
		if err := r.narrow(it); err != nil {
			it.fail(err)
		}
	}
	items = slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return it.err != nil })
	for r.dropSplit(items) {
		items = slices.DeleteFunc(items, func(it *item) bool { return it.err != nil })
	}
	for _, it := range items {
		it.snapshot = it.candidates[0]
	}
}

// narrow leaves an item the candidates that can be restored, and says why a newer one cannot.
func (r *restoration) narrow(it *item) error {
	if len(it.candidates) == 0 {
		all := r.ofPVC[it.name]
		return fmt.Errorf("its oldest snapshot is of %s", plugin.Timestamp(all[len(all)-1].Time))
	}
	newest := it.candidates[0]
	if at := newest.Locations[0]; newest.Final && !at.Ready && !at.Archived && at.Failure == "" {
		return fmt.Errorf("its final snapshot, %s, is %d%% complete: wait for that, or choose an older one with --before", at.Handle, at.Percent)
	}
	ready := slices.DeleteFunc(slices.Clone(it.candidates), func(s *plugin.Snapshot) bool { return len(r.readyIn(s)) == 0 })
	if len(ready) == 0 {
		return fmt.Errorf("none of its snapshots can be restored. The newest, %s, %s", newest.Shown().Handle, r.whyUnready(newest))
	}
	if group := r.begunGroup(it.name, ready); group >= 0 {
		if it.candidates = ready[group:]; group > 0 {
			r.warn("PVC %s has newer snapshots, but gets that of %s, from which the rest of its group was restored.", it.name, plugin.Timestamp(ready[group].Time))
		}
		return nil
	}
	if ready[0] != newest {
		r.warn("PVC %s has a newer snapshot, %s of %s, which %s.", it.name, newest.Shown().Handle, plugin.Timestamp(newest.Time), r.whyUnready(newest))
	}
	it.candidates = slices.DeleteFunc(slices.Clone(ready), func(s *plugin.Snapshot) bool { return len(r.usableIn(s)) == 0 })
	if len(it.candidates) == 0 { // An autoscaler may yet add a node.
		it.candidates = ready
	} else if it.candidates[0] != ready[0] {
		r.warn("PVC %s has a newer snapshot, %s of %s, but only in %s, where no ready node can use it.",
			it.name, ready[0].Shown().Handle, plugin.Timestamp(ready[0].Time), strings.Join(r.readyIn(ready[0]), " and "))
	}
	return nil
}

// readyIn returns the backends in which a snapshot is ready, along with the rest of its group unless --snapshot asks for it alone.
func (r *restoration) readyIn(s *plugin.Snapshot) (backends []string) {
	members := []*plugin.Snapshot{s}
	if s.Group != "" && r.snapshot.ID == "" {
		if members = r.groups[s.Group]; len(members) < s.GroupSize {
			return nil
		}
	}
	for _, at := range s.Locations {
		if !slices.ContainsFunc(members, func(member *plugin.Snapshot) bool {
			return !slices.ContainsFunc(member.Locations, func(l plugin.Location) bool { return l.Backend == at.Backend && l.Ready })
		}) {
			backends = append(backends, at.Backend)
		}
	}
	return slices.Compact(backends)
}

// whyUnready continues a sentence about a snapshot.
func (r *restoration) whyUnready(s *plugin.Snapshot) string {
	const alone = ". --snapshot restores it without its group"
	switch found := len(r.groups[s.Group]); {
	case slices.ContainsFunc(s.Locations, func(l plugin.Location) bool { return l.Ready }):
		if found < s.GroupSize {
			return fmt.Sprintf("is in a group of %d, of which only %d can be found%s", s.GroupSize, found, alone)
		}
		return "is in a group that is not all ready in any one backend" + alone
	case s.Locations[0].Archived:
		return "is archived, until `aws ec2 restore-snapshot-tier` brings it back"
	}
	return "is not ready: " + s.Where()
}

// begunGroup returns the index of the snapshot from whose group an earlier run restored another PVC, or -1.
// That no longer binds a PVC once the workload has run on, as a later snapshot shows.
func (r *restoration) begunGroup(name string, snapshots []*plugin.Snapshot) int {
	return slices.IndexFunc(snapshots, func(s *plugin.Snapshot) bool {
		return slices.ContainsFunc(r.groups[s.Group], func(member *plugin.Snapshot) bool {
			pvc := r.pvcs[member.PVC.Name]
			if pvc == nil || member == s || r.newName != "" || pvc.Annotations[restoredFromKey] != member.ID {
				return false
			}
			volume := r.volumeID(pvc)
			return pvc.Status.Phase != corev1.ClaimBound || !slices.ContainsFunc(r.snapshots, func(later *plugin.Snapshot) bool {
				return later.Volume == volume || (later.Final && later.PVC.Name == name && later.Time.After(pvc.CreationTimestamp.Time))
			})
		})
	})
}

// dropSplit looks for a group that the items' first candidates would split. It drops the newer of the two that disagree.
func (r *restoration) dropSplit(items []*item) (dropped bool) {
	for _, it := range items {
		chosen := it.candidates[0]
		for _, member := range r.groups[chosen.Group] {
			i := slices.IndexFunc(items, func(other *item) bool { return other != it && other.name == member.PVC.Name })
			if i < 0 || items[i].candidates[0].Group == chosen.Group {
				continue
			}
			newer, older := it, items[i]
			if slices.Contains(older.candidates, member) {
				newer, older = older, newer
			}
			if len(newer.candidates) == 1 {
				newer.fail(errors.New("none of its snapshots is of the same time as that of " + older.name + ", which is in its group: restore it by itself"))
				return true
			}
			if first := newer.candidates[0]; !newer.heldBack {
				r.warn("PVC %s has a newer snapshot, %s of %s, which would part it from %s in its group.", newer.name, first.Shown().Handle, plugin.Timestamp(first.Time), older.name)
			}
			newer.candidates, newer.heldBack = newer.candidates[1:], true
			return true
		}
	}
	return false
}

// warnOfSingles is for the PVCs of a group that each get a later snapshot of their own. Two final ones hold all that was written.
func (r *restoration) warnOfSingles(it *item, items []*item) {
	i := slices.IndexFunc(it.candidates, func(s *plugin.Snapshot) bool { return s.Group != "" })
	if i <= 0 {
		return
	}
	grouped := it.candidates[i]
	var names []string
	allFinal := true
	for _, other := range items {
		if other.pvc != nil && !other.exists && slices.ContainsFunc(r.groups[grouped.Group], func(s *plugin.Snapshot) bool { return s.PVC.Name == other.name }) {
			names, allFinal = append(names, other.name), allFinal && other.snapshot.Final
		}
	}
	if len(names) > 1 && !allFinal {
		r.warn("PVCs %s were in a group, but get snapshots that were taken singly. If a pod wrote between those, delete the restored PVCs, and run %s.",
			strings.Join(names, " and "), r.commandFor(grouped.Time, names...))
	}
}

// warnOfGroup names the PVCs that belong with an item's, and that will not be of its time.
func (r *restoration) warnOfGroup(it *item, items []*item) {
	// A final snapshot is in no group, so the last group before it says what the PVC belonged with.
	i := slices.IndexFunc(r.ofPVC[it.name], func(s *plugin.Snapshot) bool {
		return s == it.snapshot && s.Group != "" || it.snapshot.Final && s.Group != "" && s.Time.Before(it.snapshot.Time)
	})
	if i < 0 {
		return
	}
	grouped := r.ofPVC[it.name][i]
	var absent, other []string
	for _, member := range r.groups[grouped.Group] {
		name := member.PVC.Name
		switch pvc := r.pvcs[name]; {
		case name == it.name, slices.ContainsFunc(items, func(o *item) bool { return o.name == name && o.pvc != nil && !o.exists }):
		case pvc == nil:
			absent = append(absent, name)
		case pvc.Annotations[restoredFromKey] != member.ID && grouped == it.snapshot:
			other = append(other, name)
		}
	}
	if slices.Sort(absent); len(absent) > 0 && grouped == it.snapshot {
		r.warn("PVC %s is in a group with %s. To restore the rest to the same time, run %s.", it.name, strings.Join(absent, " and "), r.commandFor(grouped.Time, absent...))
	} else if len(absent) > 0 {
		r.warn("PVC %s was in a group with %s, which is not restored with it.", it.name, strings.Join(absent, " and "))
	}
	if slices.Sort(other); len(other) > 0 {
		r.warn("PVC %s is in a group with %s, which exists and is not from that group snapshot. Their data will be of different times.", it.name, strings.Join(other, " and "))
	}
	if found := len(r.groups[it.snapshot.Group]); found < it.snapshot.GroupSize {
		r.warn("snapshot %s is in a group of %d, of which only %d can be found.", it.location.Handle, it.snapshot.GroupSize, found)
	}
}
