package ebs

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/resource"
)

// group is the snapshots that one CreateSnapshots request made.
type group struct {
	resource.GroupTags
	members []*resource.Snapshot
	// extras are of volumes that were attached too late to be excluded.
	extras []*resource.Snapshot
}

// groupsOf sorts snapshots into their groups.
func groupsOf(list []*resource.Snapshot) []group {
	byID := map[cloud.GroupID]group{}
	for _, snapshot := range list {
		if snapshot.IsCopy {
			continue
		}
		g := byID[snapshot.GroupTags.ID]
		if g.GroupTags = snapshot.GroupTags; snapshot.Group.ID != "" {
			g.members = append(g.members, snapshot)
		} else {
			g.extras = append(g.extras, snapshot)
		}
		byID[g.ID] = g
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b group) int { return cmp.Compare(a.ID, b.ID) })
}

func firstGroup(list []*resource.Snapshot) group {
	if groups := groupsOf(list); len(groups) > 0 {
		return groups[0]
	}
	return group{}
}

// missing returns the volumes that were asked for, and have no snapshot.
func (g group) missing() []cloud.VolumeID {
	return slices.DeleteFunc(slices.Clone(g.Sources), func(id cloud.VolumeID) bool {
		return slices.ContainsFunc(g.members, func(member *resource.Snapshot) bool { return member.Source.ID == id })
	})
}

func (g group) complete() bool { return len(g.members) > 0 && len(g.missing()) == 0 }

func (g group) all() []*resource.Snapshot { return slices.Concat(g.extras, g.members) }

// String names the group and its snapshots, for messages.
func (g group) String() string {
	var ids []cloud.SnapshotID
	for _, snapshot := range g.all() {
		ids = append(ids, snapshot.Handle.ID)
	}
	return string(g.ID) + " (" + resource.JoinIDs(ids, ", ") + ")"
}

func (s snapshots) exportGroup(g group) cloud.Group {
	exported := cloud.Group{Handle: cloud.GroupHandle{Account: s.prefix.Account, Region: s.prefix.Region, ID: g.ID}, Sources: g.Sources}
	for _, member := range g.members {
		exported.Members = append(exported.Members, s.export(member))
	}
	slices.SortFunc(exported.Members, func(a, b cloud.Snapshot) int { return cmp.Compare(a.Source.ID, b.Source.ID) })
	return exported
}

// getGroup returns what is left of a group. It waits for snapshots that are too new to show.
func (s snapshots) getGroup(ctx context.Context, id cloud.GroupID) (group, error) {
	next := s.read.group.Poll(ctx, id)
	for {
		read, err := next()
		if err != nil {
			return group{}, lookupError(err, "group snapshot "+string(id))
		}
		if found := firstGroup(s.recent.Snapshots(read)); found.complete() || !s.recent.IsGroupTooNew(id, read.Began) {
			return found, nil
		}
	}
}

// GetGroup implements cloud.Snapshots.
func (s snapshots) GetGroup(ctx context.Context, id cloud.GroupID) (cloud.Group, error) {
	found, err := s.getGroup(ctx, id)
	if err == nil && len(found.members) == 0 {
		err = cause.Errorf(cloud.ErrNotFound, "group snapshot %s does not exist in %s: check the handle and its region", id, s.region)
	}
	return s.exportGroup(found), err
}

// GroupOf implements cloud.Snapshots.
func (s snapshots) GroupOf(ctx context.Context, id cloud.SnapshotID) (cloud.GroupHandle, error) {
	next := s.read.snapshot.Poll(ctx, id)
	for {
		read, err := next()
		switch found := s.recent.Snapshot(read); {
		case err != nil:
			return cloud.GroupHandle{}, lookupError(err, "snapshot "+string(id))
		case found != nil:
			return found.Group, nil
		case s.recent.IsSnapshotDeleted(id), !s.recent.IsSnapshotTooNew(id, read.Began) && !s.recent.JustStarted(read.Began):
			return cloud.GroupHandle{}, nil
		}
	}
}

// DeleteGroup implements cloud.Snapshots.
func (s snapshots) DeleteGroup(ctx context.Context, id cloud.GroupID) error {
	found, err := s.getGroup(ctx, id)
	if err == nil {
		err = s.deleteAll(ctx, found.all())
	}
	if err == nil {
		s.recent.GroupDeleted(id)
	}
	return err
}

// deleteAll tries every snapshot, even if some fail.
func (s snapshots) deleteAll(ctx context.Context, list []*resource.Snapshot) error {
	var deletions errgroup.Group
	for _, snapshot := range list {
		deletions.Go(func() error { return s.DeleteSnapshot(ctx, snapshot.Handle.ID) })
	}
	return deletions.Wait()
}
