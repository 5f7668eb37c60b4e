// Package restore is the command that creates PVCs again from the snapshots that EC2's tags name.
//
// A PVC is created first, so that nothing else takes its name, and is the only record of its restore. The snapshot is
// then imported, as a VolumeSnapshot and a VolumeSnapshotContent that never deletes it.
package restore

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/internal/suggest"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

type options struct {
	names                         []string
	all, dryRun, wait             bool
	before                        time.Time
	snapshot                      cloud.SnapshotHandle
	scope                         plugin.Scope
	fromNamespace, newName, class string
	volumeMode                    corev1.PersistentVolumeMode
	timeout                       time.Duration
}

// Command returns `kubectl zonal restore`.
func Command(env *plugin.Env) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "restore (PVC... | --all | --snapshot HANDLE)",
		Short: "Create PVCs again from their snapshots",
		Long: `Create PVCs again from their newest ready snapshots, after they were deleted or in a new cluster.

The PVCs of a group snapshot are restored to one time. An existing PVC is never replaced, so restore
before you start a StatefulSet, which would create empty ones. If the command is interrupted, run it again.`,
		Example: `  # Undelete a PVC
  kubectl zonal restore pvc/data -n shop

  # Show what a lost namespace would be restored from
  kubectl zonal restore --all -n shop --dry-run

  # Look at earlier data, beside the PVC that is in use
  kubectl zonal restore pvc/data -n shop --before "yesterday 14:00" --name data-yesterday`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.complete(args); err != nil {
				return err
			}
			cluster, err := env.Connect()
			if err != nil {
				return err
			}
			return (&restoration{options: o, env: env, cluster: cluster, cloud: cluster.Inventory, now: time.Now()}).run(cmd.Context())
		},
	}
	o.addFlags(cmd)
	return cmd
}

func (o *options) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	name := func(to *string) func(string) error {
		return func(text string) error {
			*to = normal(text)
			return nil
		}
	}
	flags.BoolVar(&o.all, "all", false, "Restore every PVC that the namespace had at the time of its last snapshots")
	flags.Func("before", "Use the last snapshot at or before this `time`, such as \"2027-01-07 14:05\" (local), 2027-01-07T14:05:00Z or \"2h ago\"", func(text string) (err error) {
		o.before, err = parseTime(text, time.Now())
		return err
	})
	flags.Func("snapshot", "Use the EBS snapshot with this `handle`, which need not name a PVC", func(text string) (err error) {
		o.snapshot, err = cloud.ParseSnapshotHandle(text)
		return err
	})
	o.scope.AddFlags(flags, "Use the snapshots of the cluster with this `id`")
	flags.Func("from-namespace", "Use the snapshots of this `namespace`, instead of the one to restore into", name(&o.fromNamespace))
	flags.Func("name", "Give the PVC this `name`", name(&o.newName))
	flags.Func("storage-class", "Use this `StorageClass`, instead of the one that the PVC had", name(&o.class))
	flags.Func("volume-mode", "The `mode`, Filesystem or Block, for a snapshot that records none (default Filesystem)", func(text string) (err error) {
		o.volumeMode, err = suggest.OneOf("volume mode", text, []corev1.PersistentVolumeMode{corev1.PersistentVolumeFilesystem, corev1.PersistentVolumeBlock})
		return err
	})
	flags.BoolVar(&o.dryRun, "dry-run", false, "Run the checks and show the plan, but change nothing")
	flags.BoolVar(&o.wait, "wait", false, "Wait until the PVCs are bound, which may need their pods, and then remove the imported VolumeSnapshots")
	flags.DurationVar(&o.timeout, "timeout", 5*time.Minute, "Stop waiting after this long, or never for 0")
}

func (o *options) complete(args []string) (err error) {
	if o.names, err = plugin.PVCNames(args); err != nil {
		return err
	}
	if o.newName != "" {
		names, err := plugin.PVCNames([]string{o.newName})
		if err != nil {
			return fmt.Errorf("--name: %w", err)
		}
		o.newName = names[0]
	}
	switch several, byHandle := o.all || len(o.names) > 1, o.snapshot.ID != ""; {
	case o.all && len(o.names) > 0:
		return errors.New("give either PVCs or --all")
	case !o.all && len(o.names) == 0 && !byHandle:
		return errors.New("name a PVC, or give --all or --snapshot. `kubectl zonal snapshots` lists what can be restored")
	case several && o.newName != "":
		return errors.New("--name is for one PVC. To restore several beside their originals, use another namespace and --from-namespace")
	case several && byHandle:
		return errors.New("--snapshot restores one PVC. To restore several to its time, use --before")
	case byHandle && !o.before.IsZero():
		return errors.New("give only one of --snapshot and --before")
	}
	return nil
}

// target is the name that a snapshot's PVC is restored under.
func (o *options) target(name string) string { return cmp.Or(o.newName, name) }

func normal(text string) string { return strings.ToLower(strings.TrimSpace(text)) }
