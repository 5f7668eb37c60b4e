// Package evacuate is the command that moves every PVC out of an Availability Zone, with one VolumeMove for each replica.
package evacuate

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/internal/plugin/volumemove"
)

// Command returns `kubectl zonal evacuate`.
func Command(env *plugin.Env) *cobra.Command {
	var (
		e             = evacuation{out: env.Out}
		selector      string
		allNamespaces bool
		timeout       time.Duration
	)
	cmd := &cobra.Command{
		Use:   "evacuate ZONE",
		Short: "Move every PVC out of an Availability Zone",
		Long: `Move every PVC out of an Availability Zone, in all namespaces unless -n names one.

Each replica gets a VolumeMove, to the remaining zone that has the fewest replicas of its workload.
A workload has one replica down at a time. If the command is interrupted, run it again to resume.
It exits with 1 if a PVC is left in the zone. It needs zonal-manager, and cordons no node.`,
		Example: `  # Show where each replica would go, and what would be refused
  kubectl zonal evacuate us-west-2a --dry-run

  # Empty the zone, and keep new pods out of it
  kubectl zonal evacuate us-west-2a
  kubectl cordon -l topology.kubernetes.io/zone=us-west-2a`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one zone, as in: kubectl zonal evacuate us-west-2a")
			}
			return nil
		},
		ValidArgsFunction: env.CompleteZones,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			e.zone = strings.ToLower(strings.TrimSpace(args[0]))
			for i, zone := range e.toZones {
				e.toZones[i] = strings.ToLower(strings.TrimSpace(zone))
			}
			if e.selector, err = labels.Parse(selector); err != nil {
				return fmt.Errorf("--selector: %w", err)
			}
			// The kubeconfig's namespace does not count, or a zone would seem empty when it is not.
			e.namespace = *env.Flags.Namespace
			switch {
			case e.maxConcurrent < 1:
				return fmt.Errorf("--max-concurrent is %d, and must be at least 1", e.maxConcurrent)
			case allNamespaces && e.namespace != "":
				return errors.New("give only one of --namespace and --all-namespaces")
			}
			ctx, cancel := volumemove.WithTimeout(cmd.Context(), timeout)
			defer cancel()
			cluster, err := env.Connect()
			if err != nil {
				return err
			}
			engine, err := cluster.Engine(ctx)
			if apierrors.IsForbidden(err) {
				return fmt.Errorf("%w\nAn evacuation needs a cluster's administrator. A namespace's admin can run: kubectl zonal move sts/NAME --to-zone ZONE", err)
			} else if err != nil {
				return err
			}
			e.kube, e.driver, e.inventory, e.check = cluster.Kube, cluster.DriverName, cluster.Inventory, volumemove.PlanWith(engine)
			e.client = volumemove.Client{Dynamic: cluster.Dynamic, Discovery: cluster.Kube.Discovery()}
			return e.run(ctx)
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&e.toZones, "to-zone", nil, "The `zones` to choose from. The default is every other zone of the region.")
	flags.StringVarP(&selector, "selector", "l", "", "Move only the replicas that have a PVC with these `labels`")
	flags.BoolVarP(&allNamespaces, "all-namespaces", "A", false, "Move the PVCs of every namespace, which is the default")
	flags.IntVar(&e.maxConcurrent, "max-concurrent", 3, "How many replicas move at once. Two of one workload never do.")
	flags.BoolVar(&e.dryRun, "dry-run", false, "Run the checks and show the plan, but change nothing")
	flags.DurationVar(&timeout, "timeout", 0, "Start no further move, and stop waiting, after this long")
	e.apply = volumemove.AddSettings(flags).Apply
	_ = cmd.RegisterFlagCompletionFunc("to-zone", env.CompleteZones) // It fails only for a flag that is not there.
	return cmd
}
