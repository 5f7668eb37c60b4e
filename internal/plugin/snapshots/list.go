// Package snapshots is the command that lists what can be recovered, from EC2's tags alone, and prunes what has expired.
package snapshots

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/internal/recovery"
)

// Command returns `kubectl zonal snapshots`.
func Command(env *plugin.Env) *cobra.Command {
	l := listing{env: env}
	cmd := &cobra.Command{
		Use:     "snapshots [PVC...]",
		Aliases: []string{"snapshot"},
		Short:   "List the snapshots that PVCs can be restored from, with their copies",
		Long: "List the snapshots that PVCs can be restored from, with their copies, in every backend. It reads only EC2's tags,\n" +
			"so it also finds those of a PVC or a cluster that is gone. It exits with 1 if a backend does not answer.",
		Example: "  kubectl zonal snapshots -n shop\n  kubectl zonal snapshots pvc/data-pg-0 -o wide\n  kubectl zonal snapshots -A --cluster-id prod --region us-east-1",
		Args:    cobra.ArbitraryArgs,

		ValidArgsFunction: func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return env.CompletePVCs(cmd, nil, typed)
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if l.names, err = plugin.PVCNames(args); err != nil {
				return err
			}
			if l.cluster, err = env.Connect(); err != nil {
				return err
			}
			l.cloud, l.now = l.cluster.Inventory, time.Now()
			return l.run(cmd.Context())
		},
	}
	cmd.Flags().BoolVarP(&l.allNamespaces, "all-namespaces", "A", false, "Show the snapshots of every namespace, and those that name no PVC")
	l.scope.AddFlags(cmd.Flags(), "Show only the snapshots of the cluster with this `id`")
	l.output.AddFlag(cmd)
	cmd.AddCommand(pruneCommand(env))
	return cmd
}

// A listing is one run of the command.
type listing struct {
	names         []string
	allNamespaces bool
	scope         plugin.Scope
	output        plugin.Output

	env     *plugin.Env
	cluster *plugin.Cluster
	cloud   plugin.AskCloud
	now     time.Time
}

func pvcOf(s *plugin.Snapshot) *recovery.PVC { return cmp.Or(s.PVC, &recovery.PVC{}) }

func (l listing) run(ctx context.Context) error {
	request := inventory.RecoveryRequest{Regions: l.scope.Regions}
	if !l.allNamespaces {
		request.Namespace = l.cluster.Namespace
	}
	report, err := l.cluster.AskRecovery(ctx, l.cloud, request)
	if err != nil {
		return err
	}
	snapshots := slices.DeleteFunc(plugin.SnapshotsOf(report.Recovery.Snapshots), func(s *plugin.Snapshot) bool {
		return (len(l.names) > 0 && !slices.Contains(l.names, pvcOf(s).Name)) || (l.scope.Cluster != nil && s.Cluster != *l.scope.Cluster)
	})
	slices.SortStableFunc(snapshots, func(a, b *plugin.Snapshot) int {
		return cmp.Or(cmp.Compare(pvcOf(a).Namespace, pvcOf(b).Namespace), cmp.Compare(pvcOf(a).Name, pvcOf(b).Name), cmp.Compare(a.Cluster, b.Cluster))
	})
	err = errors.Join(l.print(snapshots, report), plugin.BackendErrors(report))
	for _, name := range l.names {
		if !slices.ContainsFunc(snapshots, func(s *plugin.Snapshot) bool { return pvcOf(s).Name == name }) {
			err = errors.Join(err, fmt.Errorf("found no snapshot of a PVC named %s", name))
		}
	}
	return err
}

func (l listing) print(snapshots []*plugin.Snapshot, report inventory.Report) error {
	switch {
	case l.output.Structured():
		return plugin.Print(l.env.Out, l.output, struct {
			Items    []*plugin.Snapshot  `json:"items"`
			Backends []inventory.Backend `json:"backends"`
		}{snapshots, report.Backends})
	case len(snapshots) == 0 && l.allNamespaces:
		_, err := fmt.Fprintln(l.env.ErrOut, "No snapshots found. --region searches another region.")
		return err
	case len(snapshots) == 0:
		_, err := fmt.Fprintf(l.env.ErrOut, "No snapshots found in namespace %s. -A also shows those that name no PVC, and --region searches another region.\n", l.cluster.Namespace)
		return err
	}
	// A new column goes at the end, since scripts count them.
	header := strings.Fields("NAMESPACE PVC SNAPSHOT TIME AGE SIZE STATE BACKENDS GROUP EXPIRES CLUSTER CLASS FILESYSTEM VOLUME COPIES PROBLEM")
	wide := l.output == plugin.Wide
	hidden := map[string]bool{
		"NAMESPACE": !l.allNamespaces, "GROUP": !wide, "EXPIRES": !wide, "CLUSTER": !wide,
		"CLASS": !wide, "FILESYSTEM": !wide, "VOLUME": !wide, "COPIES": !wide, "PROBLEM": !wide,
	}
	var lines [][]string
	for _, s := range snapshots {
		pvc, shown := pvcOf(s), s.Shown()
		var copies, problems []string
		for _, at := range s.Locations {
			if at.IsCopy {
				copies = append(copies, at.Handle)
			}
			if at.Failure != "" {
				problems = append(problems, at.Backend+": "+at.Failure)
			}
		}
		hidden["GROUP"] = hidden["GROUP"] && s.Group == ""
		hidden["EXPIRES"] = hidden["EXPIRES"] && shown.Expires.IsZero()
		hidden["CLUSTER"] = hidden["CLUSTER"] && s.Cluster == report.ClusterID
		state, filesystem := shown.State(), pvc.Filesystem
		if s.Final {
			state += ",Final"
		}
		if pvc.VolumeMode == "Block" {
			filesystem = "<block>"
		}
		lines = append(lines, []string{
			pvc.Namespace, pvc.Name, shown.Handle, plugin.Timestamp(s.Time), duration.HumanDuration(max(0, l.now.Sub(s.Time))), fmt.Sprint(s.SizeGiB, "Gi"),
			state, s.Where(), s.Group, plugin.Timestamp(shown.Expires), s.Cluster,
			pvc.StorageClass, filesystem, s.Volume, strings.Join(copies, ","), strings.Join(problems, "; "),
		})
	}
	return plugin.PrintTable(l.env.Out, header, hidden, lines)
}
