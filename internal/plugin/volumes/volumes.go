// Package volumes is the command that shows PVCs beside their EBS volumes, and volumes that have no PV.
package volumes

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/plugin"
)

type options struct {
	allNamespaces, orphans bool
	zones                  []string
	selector               string
	output                 plugin.Output
}

// Command returns `kubectl zonal volumes`.
func Command(env *plugin.Env) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:     "volumes [PVC...]",
		Short:   "Show PVCs beside their EBS volumes and their usage, or volumes that have no PV",
		Example: "  kubectl zonal volumes -A --zone us-west-2a\n  kubectl zonal volumes -l app=pg\n  kubectl zonal volumes data-pg-0 wal-pg-0 -o wide",

		ValidArgsFunction: func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return env.CompletePVCs(cmd, nil, typed)
		},
		RunE: func(cmd *cobra.Command, names []string) error {
			f, err := o.filter(names)
			if err != nil {
				return err
			}
			cluster, err := env.Connect()
			if err != nil {
				return err
			}
			return listing{options: o, filter: f, env: env, cluster: cluster, cloud: cluster.Inventory, usage: cluster.Usage}.run(cmd.Context())
		},
	}
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "show the PVCs of every namespace")
	cmd.Flags().BoolVar(&o.orphans, "orphans", false, "show the volumes, in any backend, that carry this cluster's tags and have no PV")
	cmd.Flags().StringSliceVar(&o.zones, "zone", nil, "show only the volumes in these Availability Zones")
	cmd.Flags().StringVarP(&o.selector, "selector", "l", "", "show only the PVCs whose labels match this selector")
	cmd.MarkFlagsMutuallyExclusive("orphans", "selector") // An orphan has no labels.
	o.output.AddFlag(cmd)
	return cmd
}

// A listing is one run of the command.
type listing struct {
	options
	filter  filter
	env     *plugin.Env
	cluster *plugin.Cluster
	cloud   plugin.AskCloud
	usage   func(context.Context, plugin.Attached) plugin.Usages
}

func (l listing) run(ctx context.Context) error {
	if l.allNamespaces || l.orphans {
		l.cluster.Namespace = metav1.NamespaceAll
	}
	o, err := read(ctx, l.cluster)
	if err != nil {
		return err
	}
	for _, err := range o.moves.Unreadable {
		l.warn(err.Error())
	}
	if l.orphans {
		return l.showOrphans(ctx, o)
	}
	return l.showPVCs(ctx, o)
}

// showPVCs prints what Kubernetes knows even if EC2 cannot be asked. Only a lack of rights then leaves the exit status 0.
func (l listing) showPVCs(ctx context.Context, o objects) error {
	rows, unmatched := l.filter.byPVC(o.pvcRows())
	var report inventory.Report
	err := o.forbidden
	if err == nil {
		report, err = l.cloud(ctx, inventory.Request{Handles: handlesOf(rows)})
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err == nil:
		o.describe(rows, report.Volumes)
	default:
		describeFromPods(ctx, l.cluster, rows)
	}
	rows, unplaced := l.filter.byZone(rows, report.Backends)
	classErr := addPolicies(ctx, l.cluster, rows)
	if apierrors.IsForbidden(err) {
		l.warn("some columns are empty: " + err.Error())
		err = nil
	} else if classErr != nil {
		l.warn("a policy that a StorageClass names is not shown: " + classErr.Error())
	}
	if l.addUsage(ctx, rows); ctx.Err() != nil {
		return ctx.Err()
	}
	if slices.ContainsFunc(rows, func(r row) bool { return r.Move != nil && r.Move.Overdue }) {
		l.warn("a kept volume is overdue. `kubectl zonal doctor`, in its namespace, says how to delete it.")
	}
	return errors.Join(l.print(l.env, rows), err, plugin.BackendErrors(report), unmatched, unplaced)
}

func (l listing) showOrphans(ctx context.Context, before objects) error {
	if before.forbidden != nil {
		return before.forbidden
	}
	// Every PV is named, whatever the filter, since that says which regions to search.
	handles := handlesOf(before.pvcRows())
	report, err := l.cloud(ctx, inventory.Request{Handles: handles, Tagged: true})
	if err != nil {
		return err
	}
	// A volume that was created meanwhile has its PVC or PV by now.
	after, err := read(ctx, l.cluster)
	if err = errors.Join(err, after.forbidden); err != nil {
		return err
	}
	rows, unmatched := l.filter.byPVC(orphanRows(report.Volumes[len(handles):], before, after))
	rows, unplaced := l.filter.byZone(rows, report.Backends)
	if report.ClusterID == "" && len(rows) > 0 {
		l.warn("the controller has no --k8s-tag-cluster-id, so these may belong to another cluster of the same account that has none.")
	}
	return errors.Join(l.print(l.env, rows), plugin.BackendErrors(report), unmatched, unplaced)
}

func (l listing) warn(text string) { l.env.Warnf("%s", text) }
