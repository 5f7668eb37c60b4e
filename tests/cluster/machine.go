package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/zonal-csi/zonal/internal/sim"
)

const (
	// Without restrict_oom_score_adj, runc fails wherever CAP_SYS_RESOURCE is missing.
	containerdFormat = `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:dev"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {bin_dir = %q, conf_dir = "/run/cni-config"}
`
	networkFormat = `{"cniVersion": "1.0.0", "name": "pods", "plugins": [{
  "type": "bridge", "bridge": "pods0", "isDefaultGateway": true, "ipam": {"type": "host-local", "subnet": %q}
}]}`
	// The disk is the host's: its free space evicts nothing, and a collected image could not be pulled again.
	// Each mount and each detach waits for an update of the node's status, by default up to 10 s.
	kubeletFormat = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
providerID: %s
authentication:
  x509: {clientCAFile: %q}
volumePluginDir: /run/flexvolume
resolvConf: ""
makeIPTablesUtilChains: false
failSwapOn: false
oomScoreAdj: 0
evictionHard: {memory.available: 100Mi}
imageGCHighThresholdPercent: 100
syncFrequency: 5s
nodeStatusUpdateFrequency: 2s
nodeStatusReportFrequency: 5m
nodeLeaseDurationSeconds: 20
`
)

// runMachine is the first process of a node's namespaces.
func runMachine(ctx context.Context, name string) error {
	r, err := inside.record()
	if err != nil {
		return err
	}
	n, err := r.node(name)
	if err != nil {
		return err
	}
	daemons := map[int]*service{}
	start := func(args ...string) func() error {
		return func() error {
			return (&service{args: args, log: inside.logs(name + "-" + args[0] + ".log")}).start(daemons)
		}
	}
	err = inOrder(
		func() error { _, err := io.Copy(io.Discard, os.Stdin); return err },
		func() error { return unix.Sethostname([]byte(name)) },
		func() error { return setUpNodeFiles(r, n) },
		func() error {
			return ip(ctx, "link set lo up", "link set eth0 up", "address add "+n.address()+"/24 dev eth0", "route add default via "+controlAddress)
		},
		func() error { return serveMetadata(ctx, n) },
		func() error { return writeNodeConfiguration(n) },
		start("containerd", "--config=/run/containerd.toml"),
		func() error { return importImages(ctx) },
		start("kubelet", "--config=/run/kubelet.yaml", "--kubeconfig=/run/kubelet.kubeconfig", "--node-ip="+n.address(), "--feature-gates="+r.FeatureGates,
			"--container-runtime-endpoint=unix:///run/containerd/containerd.sock", // Before 1.27 it has no default, and is only a flag.
			"--node-labels="+n.labels()),
	)
	if err != nil {
		return err
	}
	return supervise(daemons)
}

func writeNodeConfiguration(n node) error {
	kubeconfig, err := kubeletKubeconfig(inside, n)
	err = errors.Join(err, os.Mkdir("/run/cni-config", 0o750))
	for path, content := range map[string]string{
		"/run/containerd.toml":          fmt.Sprintf(containerdFormat, inside.deps("runtime", "usr", "lib", "cni")),
		"/run/cni-config/pods.conflist": fmt.Sprintf(networkFormat, n.podRange()),
		"/run/kubelet.kubeconfig":       kubeconfig,
		"/run/kubelet.yaml":             fmt.Sprintf(kubeletFormat, n.providerID(), inside.state("ca.crt")),
	} {
		err = errors.Join(err, os.WriteFile(path, []byte(content), 0o600))
	}
	return err
}

// serveMetadata gives every node's instance metadata the same port, so that one DaemonSet can name it.
func serveMetadata(ctx context.Context, n node) error {
	endpoints, err := sim.ReadEndpoints(inside.state("sim"))
	if err != nil {
		return err
	}
	instance, _ := endpoints.Find(n.instance())
	target, err := url.Parse(instance.Metadata)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", ":"+metadataPort)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: httputil.NewSingleHostReverseProxy(target), ReadHeaderTimeout: time.Minute}
	go server.Serve(listener) //nolint:errcheck // It serves until the node ends.
	return nil
}

// importImages loads the archives that make has built, at the first boot. Nothing can be pulled.
func importImages(ctx context.Context) error {
	const done = "/var/lib/images-imported"
	if _, err := os.Stat(done); err == nil {
		return nil
	}
	if err := await(ctx, "containerd", func() error { return command(ctx, "ctr", "version") }); err != nil {
		return err
	}
	archives, _ := filepath.Glob(inside.path("images", "*.tar"))
	added, _ := filepath.Glob(inside.state("image-*.tar"))
	for _, archive := range append(slices.Concat(archives, added), inside.path("zonal-driver.tar")) {
		if err := command(ctx, "ctr", "--namespace=k8s.io", "images", "import", archive); err != nil {
			return err
		}
	}
	return os.WriteFile(done, nil, 0o600)
}
