package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/internal/suggest"
)

// find reads EC2, and returns an item for each PVC that the arguments name, with the snapshots that they allow.
func (r *restoration) find(ctx context.Context) (items []*item, err error) {
	request := inventory.RecoveryRequest{Namespace: r.fromNamespace, Regions: r.scope.Regions}
	if r.snapshot.ID != "" {
		if request.Namespace = ""; r.snapshot.Region != "" && r.snapshot.Account == "" {
			request.Regions = append(slices.Clip(request.Regions), r.snapshot.Region)
		}
	}
	if r.report, err = r.cluster.AskRecovery(ctx, r.cloud, request); err != nil {
		return nil, err
	}
	for _, b := range r.report.Backends {
		if b.Error != "" {
			r.warn("backend %s did not answer, and may hold newer snapshots, or those of other PVCs: %s", b.Name, b.Error)
		}
	}
	listed := plugin.SnapshotsOf(r.report.Recovery.Snapshots)
	if r.snapshot.ID != "" {
		it, err := r.findByHandle(ctx, listed)
		return []*item{it}, err
	}
	if r.all {
		r.warnOfUnlisted(listed)
	}
	cluster, err := r.chooseCluster(listed)
	if err != nil {
		return nil, err
	}
	r.index(listed, cluster, r.fromNamespace)
	names := r.names
	if r.all {
		names = slices.Sorted(maps.Keys(r.ofPVC))
	}
	for _, name := range names {
		it := &item{name: name, candidates: slices.DeleteFunc(slices.Clone(r.ofPVC[name]), r.isTooNew)}
		if items = append(items, it); len(r.ofPVC[name]) == 0 {
			it.fail(r.noSnapshotOf(name, listed))
		}
	}
	if r.all {
		return r.leaveOut(items)
	}
	return items, nil
}

// isTooNew compares whole seconds, so that a time that is copied from a list selects its snapshot.
func (r *restoration) isTooNew(s *plugin.Snapshot) bool {
	return !r.before.IsZero() && s.Time.Unix() > r.before.Unix()
}

func (r *restoration) index(listed []*plugin.Snapshot, cluster, namespace string) {
	r.ofPVC, r.groups = map[string][]*plugin.Snapshot{}, map[string][]*plugin.Snapshot{}
	for _, s := range listed {
		if s.PVC == nil || s.Cluster != cluster || s.PVC.Namespace != namespace {
			continue
		}
		r.snapshots, r.ofPVC[s.PVC.Name] = append(r.snapshots, s), append(r.ofPVC[s.PVC.Name], s)
		if s.Group != "" {
			r.groups[s.Group] = append(r.groups[s.Group], s)
		}
	}
}

// chooseCluster never lets one run mix clusters: staging and production often have the same names.
func (r *restoration) chooseCluster(listed []*plugin.Snapshot) (string, error) {
	var clusters, described []string
	newest := map[string]time.Time{}
	for _, s := range listed {
		if s.PVC != nil && (r.all || slices.Contains(r.names, s.PVC.Name)) && !slices.Contains(clusters, s.Cluster) {
			clusters, described = append(clusters, s.Cluster), append(described, fmt.Sprintf("%q (newest %s)", s.Cluster, plugin.Timestamp(s.Time)))
			newest[s.Cluster] = s.Time
		}
	}
	switch known := strings.Join(described, ", "); {
	case len(clusters) == 0 && r.all:
		return "", fmt.Errorf("found no snapshot of a PVC of namespace %s. %s", r.fromNamespace, whereElse)
	case len(clusters) == 0:
		return "", r.noSnapshotOf(r.names[0], listed)
	case r.scope.Cluster != nil && !slices.Contains(clusters, *r.scope.Cluster):
		return "", fmt.Errorf("found no such snapshot of cluster %q, only of %s", *r.scope.Cluster, known)
	case r.scope.Cluster != nil:
		return *r.scope.Cluster, nil
	case len(clusters) == 1:
		// A cluster with snapshots of its own in the namespace is no new one.
		if clusters[0] != r.report.ClusterID && slices.ContainsFunc(listed, func(s *plugin.Snapshot) bool { return s.PVC != nil && s.Cluster == r.report.ClusterID }) {
			return "", fmt.Errorf("this cluster has snapshots only of other PVCs. To use another cluster's, give --cluster-id: there is %s", known)
		}
		return clusters[0], nil
	// A standby cluster's own snapshots may be those of its last drill.
	case slices.Contains(clusters, r.report.ClusterID) && newest[clusters[0]].Sub(newest[r.report.ClusterID]) <= day:
		r.warn("using the snapshots of this cluster, %q. --cluster-id chooses among %s.", r.report.ClusterID, known)
		return r.report.ClusterID, nil
	default:
		return "", fmt.Errorf("several clusters have such snapshots: choose with --cluster-id among %s", known)
	}
}

const whereElse = "`kubectl zonal snapshots -A` lists all, --region searches another region, and --snapshot restores one that names no PVC"

func (r *restoration) noSnapshotOf(name string, listed []*plugin.Snapshot) error {
	var names []string
	for _, s := range listed {
		switch {
		case s.PVC == nil:
		case s.PVC.Name == name:
			return fmt.Errorf("its snapshots are of another cluster than the other PVCs': restore it by itself, with --cluster-id %q", s.Cluster)
		default:
			names = append(names, s.PVC.Name)
		}
	}
	if pvs := r.releasedVolumes()[name]; len(pvs) > 0 {
		return fmt.Errorf("found no snapshot of PVC %s/%s, but %s", r.fromNamespace, name, fateOf(pvs[0]))
	}
	if nearest := suggest.Nearest(name, names); nearest != "" {
		return fmt.Errorf("found no snapshot of PVC %s/%s: did you mean %s?", r.fromNamespace, name, nearest)
	}
	return fmt.Errorf("found no snapshot of PVC %s/%s. %s", r.fromNamespace, name, whereElse)
}

// findByHandle takes an original's handle to mean any of its locations, and a copy's to mean that copy.
func (r *restoration) findByHandle(ctx context.Context, listed []*plugin.Snapshot) (*item, error) {
	var found *plugin.Snapshot
	for _, s := range listed {
		if s.ID == string(r.snapshot.ID) {
			found = s
		} else if i := slices.IndexFunc(s.Locations, func(l plugin.Location) bool { return path.Base(l.Handle) == string(r.snapshot.ID) }); i >= 0 {
			found, s.Locations = s, s.Locations[i:i+1]
		}
	}
	if found == nil {
		var err error
		if found, err = r.describeUntagged(ctx); err != nil {
			return nil, err
		}
	}
	it := &item{name: r.newName, candidates: []*plugin.Snapshot{found}}
	if found.PVC == nil {
		r.snapshots = it.candidates
	} else {
		it.name = found.PVC.Name
		r.index(listed, found.Cluster, found.PVC.Namespace)
		if found.PVC.Namespace != r.fromNamespace || (len(r.names) > 0 && r.names[0] != it.name) {
			r.warn("snapshot %s is of another PVC, %s/%s.", r.snapshot, found.PVC.Namespace, it.name)
		}
	}
	if len(r.names) > 0 {
		r.newName = cmp.Or(r.newName, r.names[0])
	}
	if r.target(it.name) == "" {
		return nil, fmt.Errorf("snapshot %[1]s records no PVC, so name one: kubectl zonal restore pvc/NAME --snapshot %[1]s", r.snapshot)
	}
	return it, nil
}

// describeUntagged finds a snapshot that the driver did not take, or that is shared with the account.
func (r *restoration) describeUntagged(ctx context.Context) (*plugin.Snapshot, error) {
	report, err := r.cloud(ctx, inventory.Request{Snapshots: []string{r.snapshot.String()}})
	switch {
	case err != nil:
		return nil, err
	case report.SnapshotsError != "":
		return nil, errors.New(report.SnapshotsError)
	case len(report.Snapshots) == 0:
		return nil, fmt.Errorf("found no snapshot %s. One in another region is written REGION/%s", r.snapshot, r.snapshot.ID)
	}
	s := report.Snapshots[0]
	at := plugin.Location{Handle: s.Handle, Ready: s.Ready, Percent: s.Percent, Failure: s.Failure}
	// A handle with no region is in the controller's own, which the report does not mark. With one such backend it is plain.
	backends := slices.DeleteFunc(slices.Clone(r.report.Backends), func(b inventory.Backend) bool {
		return b.Account != r.snapshot.Account || (r.snapshot.Region != "" && b.Region != r.snapshot.Region)
	})
	if len(backends) == 1 {
		at.Backend = backends[0].Name
	}
	return &plugin.Snapshot{ID: string(r.snapshot.ID), Volume: path.Base(s.Source), Time: s.Started, SizeGiB: s.SizeGiB, Locations: []plugin.Location{at}}, nil
}
