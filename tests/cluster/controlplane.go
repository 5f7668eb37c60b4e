package main

import (
	"context"
	"os"

	"github.com/zonal-csi/zonal/internal/sim"
)

const (
	bridge   = "cluster0"
	etcdData = "/run/etcd"
	// defaultFeatureGates lets kubelet ask again for a node's attach limit, as the CSIDriver object wants.
	defaultFeatureGates = "MutableCSINodeAllocatableCount=true"
	// resolverConfig names a port where nothing listens, so that a lookup fails at once. With the host's
	// resolver, which is out of reach, a pull of a missing image would wait for time-outs.
	resolverConfig = "nameserver " + loopbackAddress + "\n"
	// auditPolicy records the operator's and the driver's requests, so that a test can check
	// what they wrote, and which permissions they use.
	auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - {level: Metadata, users: ["system:serviceaccount:zonal-operator:zonal-operator"]}
  - level: Metadata
    users: ["system:serviceaccount:kube-system:ebs-csi-controller-sa", "system:serviceaccount:kube-system:ebs-csi-node-sa"]
    omitStages: [RequestReceived]
`
)

// runControlPlane is the first process of the outer namespaces. It ends if any of its daemons does.
func runControlPlane(ctx context.Context, layout folders) error {
	r, err := layout.record()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	cloud, kubernetes, machines := &daemons{fail: cancel}, &daemons{fail: cancel}, newMachines(r)
	resetKubernetes := func() error {
		kubernetes.kill()
		return inOrder(func() error { return os.RemoveAll(etcdData) }, func() error { return startKubernetes(ctx, kubernetes, r) })
	}

	err = inOrder(
		func() error { return shutOutHost(layout) },
		func() error { return makeNetwork(ctx, r.Nodes) },
		cloud.start(inside.path("zonal-sim"), append(simulatorArgs(r.Nodes), r.SimulatorFlags...)...),
		func() error { return startKubernetes(ctx, kubernetes, r) },
		func() error {
			return await(ctx, "the simulator", func() error { _, err := sim.ReadEndpoints(inside.state("sim")); return err })
		},
		func() error { return machines.serve(ctx, cancel, resetKubernetes) },
	)
	if err != nil {
		return err
	}
	return trackLoops(ctx, r)
}

func startKubernetes(ctx context.Context, d *daemons, r record) error {
	admin := "--kubeconfig=" + inside.kubeconfig("admin")
	kubectl := func(what string, args ...string) func() error {
		return func() error {
			return await(ctx, what, func() error { return command(ctx, "kubectl", append(args, admin)...) })
		}
	}
	err := inOrder(
		d.start("etcd", "--data-dir="+etcdData),
		d.start("kube-apiserver", apiServerArgs(r.FeatureGates)...),
		kubectl("the API server", "get", "--raw=/readyz"),
		d.start("kube-controller-manager", controllerManagerArgs()...),
		d.start("kube-scheduler", "--kubeconfig="+inside.kubeconfig("scheduler"), "--leader-elect=false", "--secure-port=0"),
	)
	if err != nil {
		return err
	}
	// The command that started the cluster applies the CRDs, once this has returned.
	go func() {
		if err := inOrder(
			kubectl("the snapshot CRDs", "get", "volumesnapshots,volumesnapshotcontents,volumesnapshotclasses"),
			// At its default rate, a test can delete a ready VolumeGroupSnapshot before it has its finalizer.
			d.start(inside.path("sidecars", "snapshot-controller"), admin, "--kube-api-qps=100", "--kube-api-burst=200"),
		); err != nil {
			d.fail(err)
		}
	}()
	return nil
}

// shutOutHost makes the root filesystem read-only, except for the bin folder.
func shutOutHost(layout folders) error {
	return mountAll(
		bound(layout.state("resolv.conf"), "/etc/resolv.conf"), bound(string(layout), string(inside)),
		readOnly("/"), fresh("proc", "/proc"), fresh("tmpfs", "/run"), fresh("tmpfs", "/tmp"),
	)
}

// makeNetwork makes the bridge that connects the nodes. It has no default route and no link to the host.
func makeNetwork(ctx context.Context, nodes []node) error {
	lines := []string{
		"link set lo up",
		// A bridge with no address of its own takes that of a port, and changes it as nodes stop.
		"link add " + bridge + " address 02:00:00:00:00:ff up type bridge",
		"address add " + controlAddress + "/24 dev " + bridge,
		"address add " + apiAddress + "/32 dev " + bridge,
	}
	for _, n := range nodes {
		lines = append(lines, "route add "+n.podRange()+" via "+n.address())
	}
	if err := ip(ctx, lines...); err != nil {
		return err
	}
	return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0o600) // Each network namespace has its own.
}

func simulatorArgs(nodes []node) []string {
	args := []string{
		"--listen=" + ec2Address, "--state-dir=" + inside.state("sim"), "--disks=loop", "--role=" + partnerRole, "--v=2",
		"--hyperpod-cluster=" + hyperPod.instance() + "=" + hyperPodCluster,
	}
	for _, n := range nodes {
		args = append(args, "--instance="+n.instance()+"="+n.zone()+":"+instanceType)
		if n.isPartners() {
			args = append(args, "--instance-account="+n.instance()+"="+partnerAccount)
		}
	}
	return args
}

func apiServerArgs(featureGates string) []string {
	certificate, key := inside.state("server.crt"), inside.state("server.key")
	return []string{
		"--etcd-servers=http://127.0.0.1:2379", "--secure-port=443", "--advertise-address=" + controlAddress,
		"--service-cluster-ip-range=" + serviceRange, "--allow-privileged", "--feature-gates=" + featureGates,
		"--audit-policy-file=" + inside.state("audit.yaml"), "--audit-log-path=" + inside.logs("audit.log"),
		"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction",
		"--client-ca-file=" + inside.state("ca.crt"), "--tls-cert-file=" + certificate, "--tls-private-key-file=" + key,
		"--kubelet-client-certificate=" + certificate, "--kubelet-client-key=" + key, "--kubelet-preferred-address-types=InternalIP",
		"--service-account-issuer=https://" + apiAddress, "--service-account-key-file=" + key, "--service-account-signing-key-file=" + key,
	}
}

func controllerManagerArgs() []string {
	return []string{
		"--kubeconfig=" + inside.kubeconfig("controller-manager"), "--leader-elect=false", "--secure-port=0",
		"--use-service-account-credentials", "--service-account-private-key-file=" + inside.state("server.key"),
		"--root-ca-file=" + inside.state("ca.crt"), "--flex-volume-plugin-dir=/run/flexvolume",
		"--node-monitor-grace-period=25s", // Half the default, to speed up the tests of dead nodes.
	}
}
