package snapshots

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/internal/plugin/restore"
	"github.com/zonal-csi/zonal/internal/recovery"
)

func pruneCommand(env *plugin.Env) *cobra.Command {
	p, allNamespaces := pruning{env: env}, false
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Delete the final snapshots that have expired",
		Long: "Delete this cluster's final snapshots that have expired, and the copies that outlived their snapshot because of a lock,\n" +
			"in all namespaces unless -n names one. Also remove the VolumeSnapshots that restores no longer need.",
		Example: "  kubectl zonal snapshots prune --dry-run\n  kubectl zonal snapshots prune --cluster-id old-prod",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if allNamespaces && *env.Flags.Namespace != "" {
				return errors.New("give only one of --namespace and --all-namespaces")
			}
			if p.cluster, err = env.Connect(); err != nil {
				return err
			}
			// The kubeconfig's namespace does not count, or the other namespaces' snapshots would be billed for ever.
			p.cloud, p.namespace = p.cluster.Inventory, *env.Flags.Namespace
			return p.run(cmd.Context())
		},
	}
	cmd.Flags().BoolVar(&p.dryRun, "dry-run", false, "Show what would be deleted, but change nothing")
	cmd.Flags().BoolVarP(&allNamespaces, "all-namespaces", "A", false, "Prune in every namespace, which is the default")
	p.scope.AddFlags(cmd.Flags(), "Prune the snapshots of the cluster with this `id`, instead of this one's")
	return cmd
}

// A pruning is one run of the command.
type pruning struct {
	namespace string
	scope     plugin.Scope
	dryRun    bool

	env     *plugin.Env
	cluster *plugin.Cluster
	cloud   plugin.AskCloud
}

func (p pruning) run(ctx context.Context) error {
	prune := &inventory.Prune{DryRun: p.dryRun}
	if p.scope.Cluster != nil {
		// To the controller, an empty id means its own cluster.
		if prune.Cluster = *p.scope.Cluster; prune.Cluster == "" {
			return errors.New("--cluster-id needs an id: only a cluster with no id can prune the snapshots that have none")
		}
	}
	report, err := p.cluster.AskRecovery(ctx, p.cloud, inventory.RecoveryRequest{Namespace: p.namespace, Regions: p.scope.Regions, Prune: prune})
	if report.Recovery != nil {
		err = errors.Join(err, p.print(report.Recovery.Snapshots), plugin.BackendErrors(report))
	}
	return errors.Join(err, restore.RemoveImports(ctx, p.cluster, p.namespace, p.dryRun, p.env.Out))
}

// print also returns an error for each snapshot that should have been deleted.
func (p pruning) print(expired []inventory.RecoverySnapshot) (failures error) {
	if len(expired) == 0 {
		_, err := fmt.Fprintln(p.env.ErrOut, "No expired snapshots found.")
		return err
	}
	slices.SortFunc(expired, func(a, b inventory.RecoverySnapshot) int {
		return cmp.Or(a.Expires.Compare(b.Expires), cmp.Compare(a.Handle, b.Handle))
	})
	var lines [][]string
	for _, s := range expired {
		pvc, result := cmp.Or(s.PVC, &recovery.PVC{}), "deleted"
		switch {
		case s.Locked:
			result = "locked"
		case s.PruneError != "":
			result, failures = "failed", errors.Join(failures, fmt.Errorf("cannot delete snapshot %s: %s", s.Handle, s.PruneError))
		case p.dryRun:
			result = "would be deleted"
		}
		lines = append(lines, []string{pvc.Namespace, pvc.Name, s.Handle, plugin.Timestamp(s.Time), plugin.Timestamp(s.Expires), result})
	}
	return errors.Join(plugin.PrintTable(p.env.Out, strings.Fields("NAMESPACE PVC SNAPSHOT TIME EXPIRED RESULT"), nil, lines), failures)
}
