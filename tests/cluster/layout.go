package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zonal-csi/zonal/internal/testutil/cgroup"
	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
)

const (
	region       = "us-west-2"
	instanceType = "m5.large"
	maxNodes     = 9

	// A second account, as examples/backends has it. Its nodes are off until they are started.
	partnerAccount      = "444455556666"
	partnerRole         = "arn:aws:iam::" + partnerAccount + ":role/zonal=example-external-id"
	partnerWest    node = maxNodes + 1
	partnerEast    node = maxNodes + 2
	// standby is the first account's node in another region. It is off too.
	standby node = maxNodes + 3
	// hyperPod is a node of a SageMaker HyperPod cluster, in the second zone. It is off too.
	hyperPod        node = maxNodes + 4
	hyperPodCluster      = "abcdef123456"

	controlAddress = "10.77.0.1"
	// apiAddress is the kubernetes Service's. The control plane holds it, so nodes need no kube-proxy.
	apiAddress   = "10.96.0.1"
	serviceRange = "10.96.0.0/16"
	ec2Address   = controlAddress + ":8773"
	// loopbackAddress is the API server's in every kubeconfig on disk. Outside the cluster's network
	// namespace, apiAddress may be that of a real cluster.
	loopbackAddress = "127.0.0.1"
	// metadataPort is where each node serves its own instance's metadata, in place of the real address.
	metadataPort = "8169"
)

// folders is the bin folder, where make puts what the cluster needs and the cluster keeps its own.
type folders string

// inside is where the cluster's processes see it. Nodes cover /run, /tmp and /var, where it may be.
const inside folders = "/mnt"

func (f folders) path(parts ...string) string {
	return filepath.Join(string(f), filepath.Join(parts...))
}
func (f folders) state(parts ...string) string {
	return f.path("cluster-state", filepath.Join(parts...))
}
func (f folders) logs(parts ...string) string {
	return f.path("logs", "cluster", filepath.Join(parts...))
}
func (f folders) deps(parts ...string) string { return f.path("deps", filepath.Join(parts...)) }

// kubernetes is a link to the programs of the version that the cluster was started with.
func (f folders) kubernetes() string { return f.state("kubernetes") }

func (f folders) kubeconfig(user string) string { return f.state(user + ".kubeconfig") }

// environment is all that the cluster's processes inherit: no proxy, token or AWS setting of the host's.
func environment() []string {
	return sandbox.AWSEnvironment([]string{
		"PATH=" + strings.Join([]string{
			inside.state("shims"), inside.kubernetes(), inside.deps("runtime", "usr", "bin"),
			inside.deps("runtime", "usr", "sbin"), "/usr/sbin:/usr/bin:/sbin:/bin",
		}, ":"),
		"HOME=" + inside.state(),
	})
}

// node is a node's number, from 1. Nodes take zones a, b and c in turn.
type node int

func (n node) name() string {
	if n == hyperPod {
		return "hyperpod-" + n.instance()
	}
	return n.link()
}

// link is the node's port on the bridge. The kernel would refuse a name as long as a HyperPod node's.
func (n node) link() string     { return fmt.Sprintf("node-%d", n) }
func (n node) instance() string { return fmt.Sprintf("i-%017x", int(n)) }
func (n node) address() string  { return fmt.Sprintf("10.77.0.1%d", n) }
func (n node) podRange() string { return fmt.Sprintf("10.244.%d.0/24", n) }

func (n node) isPartners() bool { return n == partnerWest || n == partnerEast }
func (n node) startsOff() bool  { return n > maxNodes }

func (n node) region() string {
	if n == partnerEast || n == standby {
		return "us-east-1"
	}
	return region
}

func (n node) zone() string {
	switch {
	case n == hyperPod:
		return region + "b"
	case n.startsOff():
		return n.region() + "a"
	}
	return region + string("abc"[(n-1)%3])
}

func (n node) providerID() string {
	if n == hyperPod {
		return "aws:///usw2-az1/sagemaker/cluster/hyperpod-" + hyperPodCluster + "-" + n.instance()
	}
	return "aws:///" + n.zone() + "/" + n.instance()
}

// labels are those that AWS would set, in the form of kubelet's flag.
func (n node) labels() string {
	location := "topology.kubernetes.io/region=" + n.region() + ",topology.kubernetes.io/zone=" + n.zone()
	if n == hyperPod {
		return location + ",node.kubernetes.io/instance-type=ml." + instanceType +
			",sagemaker.amazonaws.com/num-eni-attachments=3,sagemaker.amazonaws.com/num-block-device-mappings=1"
	}
	return location + ",node.kubernetes.io/instance-type=" + instanceType
}

// record is the state that up saves for the other commands.
type record struct {
	// ID tells this cluster's cgroups and loop devices from another's.
	ID    string
	Nodes []node
	// FeatureGates are for the API server and kubelet.
	FeatureGates string
	// SimulatorFlags follow the cluster's own.
	SimulatorFlags []string
	// Cgroups are the cluster's own, one in each hierarchy.
	Cgroups []cgroup.Group
	// LoopsBefore are the loop devices that the host had already.
	LoopsBefore []int
}

// initialNodes are those that start with the cluster.
func (r record) initialNodes() []node {
	return slices.DeleteFunc(slices.Clone(r.Nodes), node.startsOff)
}

func (r record) node(name string) (node, error) {
	for _, n := range r.Nodes {
		if n.name() == name {
			return n, nil
		}
	}
	return 0, fmt.Errorf("there is no %q: the nodes are node-1 to node-%d, %s to %s, and %s",
		name, len(r.initialNodes()), partnerWest.name(), standby.name(), hyperPod.name())
}

func (f folders) record() (record, error) { return load[record](f.state("cluster.json")) }

func load[T any](path string) (value T, err error) {
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &value)
	}
	return value, err
}

func save[T any](path string, value T) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
