// Command cluster runs a real Kubernetes cluster on one host, with zonal-sim as its cloud. It lives
// in namespaces of its own, with no route out and a read-only view of the host's files.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/zonal-csi/zonal/internal/cli"
)

const usage = `Usage: cluster up [--nodes N] [--overlay DIR]               start, and install Zonal from DIR
       cluster down                                       stop, and remove everything but the logs
       cluster run [--nodes N] [--overlay DIR] COMMAND... up, exec and down
       cluster exec COMMAND...                            run kubectl or anything else on its network
       cluster node cut|stop|start NAME                   unplug a node, power it off, or bring it back
       cluster reset                                      power off every node and lose every object, but keep the cloud`

// The first process of each set of namespaces is this program again, with one of these subcommands.
const (
	controlPlaneWord = "control-plane"
	machineWord      = "machine"
)

// Namespaces are entered by thread, and the main thread is the one that stands for the process.
func init() { runtime.LockOSThread() }

func main() { cli.Main("cluster", run) }

func run(ctx context.Context, args []string) error {
	if filepath.Base(os.Args[0]) == "losetup" {
		return losetup(args)
	}
	if len(args) == 0 || args[0] == "--help" || args[0] == "-h" {
		fmt.Println(usage)
		return nil
	}
	if os.Geteuid() != 0 {
		return errors.New("the cluster's namespaces need root")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return runSubcommand(ctx, folders(filepath.Dir(self)), args)
}

func runSubcommand(ctx context.Context, layout folders, args []string) error {
	switch word, rest := args[0], args[1:]; {
	case word == "up" || word == "run":
		return upOrRun(ctx, layout, word == "run", rest)
	case word == "down" && len(rest) == 0:
		return down(layout)
	case word == "exec" && len(rest) > 0:
		return execInside(layout, rest)
	case word == "node" && len(rest) == 2:
		return askControlPlane(ctx, layout, rest[0]+"/"+rest[1])
	case word == "reset" && len(rest) == 0:
		return reset(ctx, layout)
	case word == controlPlaneWord && os.Getpid() == 1:
		return runControlPlane(ctx, layout)
	case word == machineWord && os.Getpid() == 1 && len(rest) == 1:
		return runMachine(ctx, rest[0])
	}
	return fmt.Errorf("cannot make sense of %q\n%s", args, usage)
}
