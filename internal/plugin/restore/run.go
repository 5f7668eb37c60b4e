package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/plugin"
)

// A restoration is one run of the command.
type restoration struct {
	options
	state

	env     *plugin.Env
	cluster *plugin.Cluster
	cloud   plugin.AskCloud
	now     time.Time

	report inventory.Report
	// snapshots are those of one cluster and namespace, newest first. So are those in ofPVC, under a PVC's name.
	snapshots []*plugin.Snapshot
	ofPVC     map[string][]*plugin.Snapshot
	groups    map[string][]*plugin.Snapshot
	// withNodes caches backendsWithNodes.
	withNodes map[*storagev1.StorageClass][]string
	warnings  []string
}

// An item is one PVC of the plan.
type item struct {
	// name is the one that the snapshots record.
	name string
	// candidates are the snapshots that are still in the running, newest first.
	candidates []*plugin.Snapshot
	// heldBack is set once a candidate has been dropped for the sake of a group.
	heldBack bool
	snapshot *plugin.Snapshot
	location plugin.Location
	// pvc is set if there is something to do. It exists already if an earlier run created it.
	pvc    *corev1.PersistentVolumeClaim
	exists bool
	result string
	err    error
}

func (it *item) fail(err error) { it.pvc, it.result, it.err = nil, "failed", err }

func (r *restoration) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(r.warnings, text) {
		r.warnings = append(r.warnings, text)
	}
}

// run restores the PVCs that it can, since one that cannot be restored should not keep a whole namespace down.
func (r *restoration) run(ctx context.Context) (err error) {
	r.fromNamespace, r.withNodes = cmp.Or(r.fromNamespace, r.cluster.Namespace), map[*storagev1.StorageClass][]string{}
	if r.state, err = read(ctx, r.cluster); err != nil {
		return err
	}
	items, err := r.plan(ctx)
	if err == nil {
		err = errors.Join(r.create(ctx, items), r.print(items))
	}
	for _, text := range r.warnings {
		r.env.Warnf("%s", text)
	}
	if err == nil && !r.dryRun {
		err = errors.Join(r.await(ctx, items), RemoveImports(ctx, r.cluster, r.cluster.Namespace, false, r.env.Out))
	}
	if ctx.Err() != nil && !r.before.IsZero() { // "2h ago" will be another time.
		return fmt.Errorf("%w: run the command again to finish, with --before %s", ctx.Err(), plugin.Timestamp(r.before))
	} else if ctx.Err() != nil {
		return fmt.Errorf("%w: run the command again to finish", ctx.Err())
	}
	for _, it := range items {
		if it.err != nil {
			err = errors.Join(err, fmt.Errorf("PVC %s is not restored: %w", r.target(it.name), it.err))
		}
	}
	return err
}

func (r *restoration) plan(ctx context.Context) (items []*item, err error) {
	if items, err = r.find(ctx); err != nil {
		return nil, err
	}
	if r.before.After(r.now) {
		r.warn("%s is in the future, so --before leaves out no snapshot. Check its time zone.", plugin.Timestamp(r.before))
	}
	var missing []*item
	for _, it := range items {
		if pvc := r.pvcs[r.target(it.name)]; pvc != nil {
			r.examineExisting(it, pvc)
		} else if it.result == "" {
			missing = append(missing, it)
		}
	}
	r.choose(missing)
	for _, it := range missing {
		if it.err == nil {
			if it.pvc, err = r.newPVC(ctx, it); err != nil {
				it.fail(err)
			}
		}
	}
	for _, it := range missing {
		if it.err == nil {
			r.warnOfOtherData(it)
			r.warnOfGroup(it, items)
			r.warnOfSingles(it, items)
		}
	}
	return items, nil
}

// create makes all the PVCs before any import, to leave a StatefulSet the least time to take their names.
func (r *restoration) create(ctx context.Context, items []*item) error {
	var options metav1.CreateOptions
	done := "created"
	if r.dryRun {
		options.DryRun, done = []string{metav1.DryRunAll}, "would be created"
	}
	core := r.cluster.Kube.CoreV1()
	if !r.hasNamespace && slices.ContainsFunc(items, func(it *item) bool { return it.pvc != nil }) {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.cluster.Namespace}}
		if _, err := core.Namespaces().Create(ctx, namespace, options); err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("cannot create the namespace: %w", err)
		}
		fmt.Fprintln(r.env.Out, "Namespace", namespace.Name, done+".")
	}
	for _, it := range items {
		if it.pvc == nil || it.exists {
			continue
		}
		// A PVC whose snapshot may not be imported would never be bound.
		_, err := contents(r.cluster).Create(ctx, r.content(it), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if it.result = done; err == nil && (r.hasNamespace || !r.dryRun) {
			it.pvc, err = core.PersistentVolumeClaims(r.cluster.Namespace).Create(ctx, it.pvc, options)
		}
		if apierrors.IsAlreadyExists(err) {
			it.fail(errors.New("something else has just created it. Run the command again for advice"))
		} else if err != nil {
			it.fail(err)
		}
	}
	for _, it := range items {
		if it.pvc != nil && !r.dryRun {
			if err := r.importSnapshot(ctx, it); err != nil {
				it.fail(fmt.Errorf("cannot import its snapshot, so it stays Pending until the command is run again: %w", err))
			}
		}
	}
	return nil
}

func (r *restoration) print(items []*item) error {
	if !r.before.IsZero() {
		fmt.Fprintf(r.env.Out, "Using the last snapshots at or before %s.\n", plugin.Timestamp(r.before))
	}
	hidden := map[string]bool{"GROUP": true, "CLUSTER": true}
	var lines [][]string
	for _, it := range items {
		s, size, class := cmp.Or(it.snapshot, &plugin.Snapshot{Cluster: r.report.ClusterID}), "", ""
		if it.pvc != nil {
			size, class = it.pvc.Spec.Resources.Requests.Storage().String(), plugin.ClassName(it.pvc)
		}
		handle := it.location.Handle
		if handle == "" && it.snapshot != nil {
			handle = s.Shown().Handle
		}
		hidden["GROUP"] = hidden["GROUP"] && s.Group == ""
		hidden["CLUSTER"] = hidden["CLUSTER"] && (s.Cluster == r.report.ClusterID || s.PVC == nil)
		lines = append(lines, []string{r.target(it.name), handle, plugin.Timestamp(s.Time), size, class, s.Group, r.snapshots[0].Cluster, it.result})
	}
	return plugin.PrintTable(r.env.Out, strings.Fields("PVC SNAPSHOT TIME SIZE CLASS GROUP CLUSTER RESULT"), hidden, lines)
}

// commandFor is the command line that restores PVCs from this run's source, as they were at a time.
func (r *restoration) commandFor(at time.Time, names ...string) string {
	words := slices.Concat([]string{"kubectl zonal restore"}, names, []string{"-n", r.cluster.Namespace, "--before", plugin.Timestamp(at)})
	if s := r.snapshots[0]; s.PVC != nil && s.PVC.Namespace != r.cluster.Namespace {
		words = append(words, "--from-namespace", s.PVC.Namespace)
	}
	if cluster := r.snapshots[0].Cluster; cluster != r.report.ClusterID {
		words = append(words, "--cluster-id", cmp.Or(cluster, `""`))
	}
	if len(r.scope.Regions) > 0 {
		words = append(words, "--region", strings.Join(r.scope.Regions, ","))
	}
	if r.class != "" {
		words = append(words, "--storage-class", r.class)
	}
	return "`" + strings.Join(words, " ") + "`"
}
