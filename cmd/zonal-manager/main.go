// Command zonal-manager runs beside the controller. It moves, expands and snapshots volumes, and fails over from stopped nodes.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/zonal-csi/zonal/internal/cli"
	"github.com/zonal-csi/zonal/internal/inventory/inventorygrpc"
	"github.com/zonal-csi/zonal/internal/manager"
	"github.com/zonal-csi/zonal/internal/memorylimit"
	"github.com/zonal-csi/zonal/internal/version"
)

const usage = `Usage: zonal-manager [flags]

Serves VolumeMoves and VolumePolicies, and fails over from stopped nodes. It runs in the controller's pod, whose name
and namespace are in POD_NAME and POD_NAMESPACE, and reads EC2 through the driver's socket.`

// gcPercent is low because the heap is mostly caches, which the default would double, and little is allocated once they are full.
const gcPercent = 30

func main() { cli.Main("zonal-manager", run) }

func run(ctx context.Context, args []string) error {
	options := manager.Options{Namespace: os.Getenv("POD_NAMESPACE"), PodName: os.Getenv("POD_NAME")}
	loading := clientcmd.NewDefaultClientConfigLoadingRules()
	flags := cli.NewFlagSet(usage)
	address := flags.String("csi-address", "/var/lib/csi/sockets/pluginproxy/csi.sock", "the controller's socket")
	flags.BoolVar(&options.VolumeMoves, "enable-volume-moves", false, "serve VolumeMoves, and delete the volumes that they keep once these expire")
	flags.BoolVar(&options.AutoExpand, "enable-auto-expand", false, "expand the PVCs whose VolumePolicy has autoExpand")
	flags.DurationVar(&options.AutoExpandOptions.Interval, "usage-interval", 15*time.Second, "how often to read those PVCs' usage from the node plugins")
	flags.DurationVar(&options.AutoExpandOptions.MinModificationTime, "min-modification-time", time.Hour,
		"the least time that EC2 is assumed to take to complete a modification, which each expansion must last for")
	flags.BoolVar(&options.SnapshotSchedules, "enable-snapshot-schedules", false,
		"take and delete the snapshots of the PVCs whose VolumePolicy has snapshots, and delete expired final snapshots")
	flags.DurationVar(&options.ScheduleOptions.PruneInterval, "prune-interval", time.Hour, "how often to delete expired final snapshots")
	flags.BoolVar(&options.Failover, "enable-failover", false, "taint a node out-of-service when it is not Ready and its instance is stopped or terminated")
	flags.IntVar(&options.FailoverOptions.MaxNodes, "failover-max-nodes", 3, "how many nodes may be failing over at once")
	flags.BoolVar(&options.LeaderElection, "leader-elect", true, "act only while holding the Lease zonal-manager")
	flags.StringVar(&options.MetricsAddress, "metrics-bind-address", ":3309", "where to serve /metrics; 0 to disable")
	flags.StringVar(&options.ProbeAddress, "health-probe-bind-address", ":9809", "where to serve /healthz and /readyz; 0 to disable")
	flags.StringVar(&loading.ExplicitPath, "kubeconfig", "", "kubeconfig file, for running outside a pod")
	printVersion := flags.Bool("version", false, "print the version as JSON and exit")
	cli.AddLogFlags(flags)
	switch err := cli.Parse(flags, args); {
	case err != nil:
		return err
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q: there are only flags", flags.Arg(0))
	case *printVersion:
		return version.Print(os.Stdout)
	case options.AutoExpandOptions.Interval <= 0:
		return errors.New("--usage-interval must be positive")
	case options.AutoExpandOptions.MinModificationTime < 0:
		return errors.New("--min-modification-time must not be negative")
	case options.ScheduleOptions.PruneInterval <= 0:
		return errors.New("--prune-interval must be positive")
	case options.FailoverOptions.MaxNodes < 1:
		return errors.New("--failover-max-nodes must be at least 1")
	case options.Namespace == "":
		return errors.New("set POD_NAMESPACE to the controller's namespace")
	case options.PodName == "" && options.LeaderElection:
		return errors.New("set POD_NAME to the name under which to hold the Lease")
	}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(loading, nil).ClientConfig()
	if err != nil {
		return fmt.Errorf("cannot reach Kubernetes: %w", err)
	}
	config.QPS = -1 // API Priority and Fairness does the rate limiting.
	driver, err := inventorygrpc.Dial(*address)
	if err != nil {
		return fmt.Errorf("--csi-address: %w", err)
	}
	defer driver.Close()
	memorylimit.Apply()
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	ctrl.SetLogger(klog.NewKlogr())
	return manager.Run(ctx, config, driver, options)
}
