// Command kubectl-zonal is a kubectl plugin for the volumes of the driver.
package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/zonal-csi/zonal/internal/cli"
	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/internal/plugin/doctor"
	"github.com/zonal-csi/zonal/internal/plugin/evacuate"
	"github.com/zonal-csi/zonal/internal/plugin/move"
	"github.com/zonal-csi/zonal/internal/plugin/restore"
	"github.com/zonal-csi/zonal/internal/plugin/snapshots"
	"github.com/zonal-csi/zonal/internal/plugin/volumes"
	"github.com/zonal-csi/zonal/internal/version"
)

func main() { cli.Main("kubectl zonal", run) }

func run(ctx context.Context, args []string) error {
	env := &plugin.Env{
		Flags:     genericclioptions.NewConfigFlags(true),
		IOStreams: genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr},
	}
	root := &cobra.Command{
		Use:         "kubectl-zonal",
		Short:       "Inspect, diagnose, move and restore the EBS volumes of a cluster",
		Version:     version.String(),
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl zonal"},

		SilenceUsage: true, SilenceErrors: true,
	}
	env.Flags.AddFlags(root.PersistentFlags())
	root.PersistentFlags().StringVar(&env.DriverName, "driver-name", "ebs.csi.aws.com", "the name that the driver reports")
	if err := root.RegisterFlagCompletionFunc("namespace", env.CompleteNamespaces); err != nil {
		return err
	}
	root.AddCommand(doctor.Command(env))
	root.AddCommand(volumes.Command(env))
	root.AddCommand(move.Command(env))
	root.AddCommand(evacuate.Command(env))
	root.AddCommand(snapshots.Command(env))
	root.AddCommand(restore.Command(env))
	root.SetArgs(args)
	return root.ExecuteContext(ctx)
}
