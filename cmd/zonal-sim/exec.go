package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/zonal-csi/zonal/internal/cli"
	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
)

const execUsage = `Usage: zonal-sim exec --state-dir DIR --on INSTANCE|ZONE -- COMMAND...

Runs a command as if on a simulated instance: with dummy credentials, the simulator's endpoints,
and a /dev that holds that instance's block devices alone. AWS_REGION is kept; other AWS settings are not.`

// execOnInstance replaces this process with the command.
func execOnInstance(args []string) error {
	flags := cli.NewFlagSet(execUsage)
	flags.SetInterspersed(false)
	dir := flags.String("state-dir", "", "state folder of the running simulator")
	on := flags.String("on", "", "an instance id, or a zone for its first instance")
	if err := cli.Parse(flags, args); err != nil {
		return err
	}
	if *dir == "" || *on == "" || flags.NArg() == 0 {
		return errors.New("exec needs --state-dir, --on and a command")
	}
	endpoints, err := sim.ReadEndpoints(*dir)
	if err != nil {
		return err
	}
	instance, found := endpoints.Find(strings.ToLower(strings.TrimSpace(*on)))
	if !found {
		return fmt.Errorf("no simulated instance has the id or zone %q", *on)
	}
	program, err := exec.LookPath(flags.Arg(0))
	if err != nil {
		return err
	}

	cmd := exec.Cmd{Env: append(sandbox.AWSEnvironment(os.Environ()),
		"AWS_ENDPOINT_URL="+endpoints.EC2,
		"AWS_ENDPOINT_URL_STS="+endpoints.EC2,
		"AWS_ENDPOINT_URL_EBS="+endpoints.EC2,
		"AWS_ENDPOINT_URL_SAGEMAKER="+endpoints.EC2,
		"AWS_EC2_ENDPOINT="+endpoints.EC2,
		"AWS_SAGEMAKER_ENDPOINT="+endpoints.EC2,
		"AWS_EC2_METADATA_SERVICE_ENDPOINT="+instance.Metadata,
		"AWS_EC2_METADATA_DISABLED=false",
	)}
	if region := os.Getenv("AWS_REGION"); region != "" {
		cmd.Env = append(cmd.Env, "AWS_REGION="+region)
	}
	runtime.LockOSThread() // The new namespace belongs to this thread, which then becomes the command.
	if endpoints.LoopDevices {
		if err := replaceDev(sim.DevDir(*dir, instance.ID)); err != nil {
			return fmt.Errorf("giving the command the /dev of %s (this needs root): %w", instance.ID, err)
		}
	}
	return unix.Exec(program, flags.Args(), cmd.Environ()) // Environ keeps the last of each name.
}

// replaceDev mounts dir at /dev in a new mount namespace. Other mounts keep their propagation, so
// that what a node plugin mounts under a shared folder is seen outside, as on a real node.
func replaceDev(dir string) error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return err
	}
	// /dev must be a mount of its own, and private, or the next mount would reach the host.
	if err := unix.Mount("", "/dev", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	if err := unix.Mount(dir, "/dev", "", unix.MS_BIND, ""); err != nil {
		return err
	}
	if err := unix.Mount("", "/dev", "", unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	// The state folder may be on a nodev filesystem, as /tmp often is.
	return unix.Mount("", "/dev", "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_NOSUID, "")
}
