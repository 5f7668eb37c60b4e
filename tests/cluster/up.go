package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/zonal-csi/zonal/internal/cli"
)

// settings say which build of Kubernetes to run, and how to run it and the simulator.
type settings struct {
	folder, featureGates string
	simulator            []string
}

// upOrRun starts the cluster. A start that fails or is interrupted leaves only its logs.
func upOrRun(ctx context.Context, layout folders, oneCommand bool, args []string) error {
	flags := cli.NewFlagSet(usage)
	flags.SetInterspersed(false)
	nodes := flags.Int("nodes", 3, "number of nodes; they take zones a, b and c in turn")
	overlay := flags.String("overlay", "", "kustomize folder that installs the driver; without it there is none")
	images := flags.StringSlice("image", nil, "image archive that this cluster loads, besides those in bin/images")
	policies := flags.StringSlice("iam-policy", nil, "IAM policy files; the simulator allows only what one of them does")
	var chosen settings
	flags.StringVar(&chosen.folder, "kubernetes", "kubernetes", "folder in bin/deps that has the version of Kubernetes to run")
	flags.StringVar(&chosen.featureGates, "feature-gates", defaultFeatureGates, "feature gates of the API server and kubelet")
	flags.StringSliceVar(&chosen.simulator, "simulator", nil, "more flags for zonal-sim, such as --timing=realistic")
	switch err := cli.Parse(flags, args); {
	case err != nil:
		return err
	case *nodes < 3 || *nodes > maxNodes:
		return fmt.Errorf("--nodes must be from 3 to %d", maxNodes)
	case oneCommand != (flags.NArg() > 0):
		return fmt.Errorf("run takes a command, and up takes none\n%s", usage)
	}
	if err := os.Mkdir(layout.state(), 0o700); errors.Is(err, fs.ErrExist) {
		return errors.New("there is a cluster already, or what is left of one: run `make cluster-down` first")
	} else if err != nil {
		return err
	}

	if len(*policies) > 0 {
		chosen.simulator = append(chosen.simulator, "--iam-policy="+inside.state(policyFile))
	}
	err := inOrder(
		func() error { return addImages(ctx, layout, *images) },
		func() error { return joinPolicies(layout, *policies) },
		func() error { return up(ctx, layout, chosen, *nodes, *overlay, oneCommand) },
	)
	if err == nil && !oneCommand {
		fmt.Printf("\nUse it with: %s exec kubectl get nodes\n", os.Args[0])
		return nil
	}
	if err == nil {
		cmd := exec.CommandContext(ctx, layout.path("cluster"), append([]string{"exec"}, flags.Args()...)...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
		err = cmd.Run()
	}
	if err = errors.Join(err, down(layout)); err != nil {
		return fmt.Errorf("%w\nThe logs are in %s", err, layout.logs())
	}
	return os.RemoveAll(layout.logs())
}

func up(ctx context.Context, layout folders, chosen settings, nodes int, overlay string, diesWithUs bool) error {
	started := time.Now()
	r, err := prepare(layout, chosen, nodes)
	if err != nil {
		return err
	}
	if ctx, err = startControlPlane(ctx, layout, diesWithUs); err != nil {
		return err
	}
	kubectl := func(args ...string) func() error { return layout.kubectl(ctx, args...) }
	ready := []string{"wait", "--for=condition=Ready", "--timeout=10s"}
	for _, n := range r.initialNodes() {
		ready = append(ready, "node/"+n.name())
	}
	stages := append(controlPlaneStages(ctx, layout), stage{"the nodes", kubectl(ready...), false})
	if overlay != "" {
		stages = append(stages, []stage{
			{"the overlay", kubectl("apply", "-k", overlay), true},
			{"the node plugins", kubectl("-n", "kube-system", "rollout", "status", "--timeout=10s", "daemonset/ebs-csi-node"), false},
			{"the controller", kubectl("-n", "kube-system", "rollout", "status", "--timeout=10s", "deployment/ebs-csi-controller"), false},
		}...)
	}
	return runStages(ctx, started, stages)
}

// reset replaces the cluster with an empty one that has no running node. The simulator keeps its state.
func reset(ctx context.Context, layout folders) error {
	started := time.Now()
	if err := askControlPlane(ctx, layout, "reset"); err != nil {
		return err
	}
	return runStages(ctx, started, controlPlaneStages(ctx, layout))
}

// A stage of a start is repeated until it succeeds, unless it runs once.
type stage struct {
	what  string
	check func() error
	once  bool
}

func (f folders) kubectl(ctx context.Context, args ...string) func() error {
	return func() error {
		return command(ctx, f.path("cluster"), append([]string{"exec", "kubectl"}, args...)...)
	}
}

func controlPlaneStages(ctx context.Context, layout folders) []stage {
	return []stage{
		{"the control plane", layout.kubectl(ctx, "get", "serviceaccount", "default"), false},
		{"the snapshot CRDs", layout.kubectl(ctx, "apply", "--server-side", "-k", layout.deps("snapshot-crds")), true},
	}
}

func runStages(ctx context.Context, started time.Time, stages []stage) (err error) {
	for _, stage := range stages {
		if stage.once {
			err = stage.check()
		} else {
			err = await(ctx, stage.what, stage.check)
		}
		if err != nil {
			return err
		}
		fmt.Printf("%5.1f s  %s\n", time.Since(started).Seconds(), stage.what)
	}
	return nil
}

// addImages copies archives to where the nodes can read them. They are removed with the cluster.
func addImages(ctx context.Context, layout folders, archives []string) error {
	for i, archive := range archives {
		if err := command(ctx, "cp", "--", archive, layout.state(fmt.Sprintf("image-%d.tar", i))); err != nil {
			return err
		}
	}
	return nil
}

// prepare writes the state folder. It comes before anything that down would have to find.
func prepare(layout folders, chosen settings, nodes int) (r record, err error) {
	if _, err := os.Stat(layout.deps(chosen.folder, "bin", "kubelet")); err != nil {
		return r, fmt.Errorf("--kubernetes=%s: %w", chosen.folder, err)
	}
	r = record{ID: "zonal-cluster-" + rand.Text()[:8], FeatureGates: chosen.featureGates, SimulatorFlags: chosen.simulator, LoopsBefore: hostLoops()}
	for n := range node(nodes) {
		r.Nodes = append(r.Nodes, n+1)
	}
	r.Nodes = append(r.Nodes, partnerWest, partnerEast, standby, hyperPod)
	if r.Cgroups, err = planCgroups(r.ID); err != nil {
		return r, err
	}
	shim := layout.state("shims", "losetup")
	return r, inOrder(
		func() error { return os.RemoveAll(layout.logs()) },
		func() error { return os.MkdirAll(layout.logs(), 0o750) },
		func() error { return save(layout.state("cluster.json"), r) },
		func() error { return os.Mkdir(filepath.Dir(shim), 0o750) },
		func() error { return os.Symlink(inside.path("cluster"), shim) },
		// The link is relative, since the cluster sees the bin folder at another path.
		func() error { return os.Symlink(folders("..").deps(chosen.folder, "bin"), layout.kubernetes()) },
		func() error { return os.WriteFile(layout.state("audit.yaml"), []byte(auditPolicy), 0o600) },
		func() error { return os.WriteFile(layout.state("resolv.conf"), []byte(resolverConfig), 0o600) },
		func() error { return writeCredentials(layout, r.Nodes) },
	)
}

// startControlPlane returns a context that ends if the control plane does.
func startControlPlane(ctx context.Context, layout folders, diesWithUs bool) (context.Context, error) {
	cmd := daemon(layout.path("cluster"), controlPlaneWord)
	cmd.Env, cmd.Dir = environment(), "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Setsid:       true,
		Cloneflags:   unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
		Unshareflags: unix.CLONE_NEWNS, // Go also makes every mount private.
	}
	if diesWithUs {
		cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	}
	logPath := layout.logs(controlPlaneWord + ".log")
	if err := startLogged(cmd, logPath); err != nil {
		return nil, fmt.Errorf("making the namespaces: %w", err)
	}
	first, err := identify(cmd.Process.Pid)
	if err == nil {
		err = save(layout.state("process.json"), first)
	}
	if err != nil {
		return nil, errors.Join(err, cmd.Process.Kill())
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		_ = cmd.Wait()
		log, _ := os.ReadFile(logPath)
		cancel(fmt.Errorf("the cluster stopped: %s", log))
	}()
	return ctx, nil
}
