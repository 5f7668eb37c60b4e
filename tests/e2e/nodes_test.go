package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/zonal-csi/zonal/internal/testutil"
)

func (s *scenario) node(name string) *corev1.Node {
	s.Helper()
	node, err := s.kube.CoreV1().Nodes().Get(s.ctx(), name, metav1.GetOptions{})
	testutil.NoError(s, err)
	return node
}

func (s *scenario) zoneOf(pod *corev1.Pod) string {
	s.Helper()
	return s.node(pod.Spec.NodeName).Labels[corev1.LabelTopologyZone]
}

// instanceOf waits for the node plugin to be registered, and returns the id that it gave.
func (s *scenario) instanceOf(node string) (id string) {
	s.Helper()
	s.await("the driver to register on "+node, func() error {
		registered, err := s.kube.StorageV1().CSINodes().Get(s.ctx(), node, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for _, driver := range registered.Spec.Drivers {
			if driver.Name == driverName {
				id = driver.NodeID
				return nil
			}
		}
		return fmt.Errorf("it has %v", registered.Spec.Drivers)
	})
	return id
}

// awaitAttachLimit waits for the limit that kubelet has given the scheduler.
func (s *scenario) awaitAttachLimit(node string, want int) {
	s.Helper()
	s.await(fmt.Sprintf("%s to have an attach limit of %d", node, want), func() error {
		got, err := s.kubectl("", "get", "csinode", node, "--output=jsonpath={.spec.drivers[*].allocatable.count}")
		if err == nil && got != strconv.Itoa(want) {
			err = fmt.Errorf("it has %q", got)
		}
		return err
	})
}

// nodesByZone names the nodes that run the node plugin and would take an ordinary pod.
func (s *scenario) nodesByZone() map[string][]string {
	s.Helper()
	zones := map[string][]string{}
	for _, plugin := range s.driverPods(nodePlugin) {
		if node := s.node(plugin.Spec.NodeName); takesPods(node) {
			zone := s.zoneOf(plugin)
			zones[zone] = append(zones[zone], node.Name)
			slices.Sort(zones[zone])
		}
	}
	return zones
}

// takesPods goes by taints, which also mark a node that is cordoned or not ready.
func takesPods(node *corev1.Node) bool {
	return !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule })
}

// zones returns the cluster's Availability Zones in order, and requires at least the given number.
func (s *scenario) zones(least int) []string {
	s.Helper()
	zones := slices.Sorted(maps.Keys(s.nodesByZone()))
	need(s.T, len(zones) >= least, fmt.Sprintf("nodes in %d zones", least))
	return zones
}

// zoneWithoutController returns the first zone that has enough nodes and no replica of the controller.
func (s *scenario) zoneWithoutController(nodes int) string {
	s.Helper()
	zones := s.nodesByZone()
	for _, replica := range s.driverPods(controller) {
		delete(zones, s.zoneOf(replica))
	}
	maps.DeleteFunc(zones, func(_ string, names []string) bool { return len(names) < nodes })
	need(s.T, len(zones) > 0, fmt.Sprintf("a zone with %d or more nodes and no controller", nodes))
	return slices.Min(slices.Collect(maps.Keys(zones)))
}

// neighbours returns two nodes of one zone.
func (s *scenario) neighbours() (string, string) {
	s.Helper()
	var nodes []string
	for _, names := range s.nodesByZone() {
		if len(names) > len(nodes) {
			nodes = names
		}
	}
	need(s.T, len(nodes) >= 2, "two nodes in one zone")
	return nodes[0], nodes[1]
}

type nodeAction string

const (
	cutNetwork nodeAction = "cut"
	powerOff   nodeAction = "stop"
	powerOn    nodeAction = "start"
)

func (s *scenario) operate(node string, action nodeAction) {
	s.Helper()
	_, err := s.run("", append(strings.Fields(s.nodeCommand), string(action), node)...)
	testutil.NoError(s, err)
}

// removeNodes leaves no trace of nodes that a test has started, since later rollouts would wait for their plugins.
func (s *scenario) removeNodes(nodes ...string) {
	s.Helper()
	for _, plugin := range s.driverPods(nodePlugin) {
		if !slices.Contains(nodes, plugin.Spec.NodeName) {
			continue
		}
		if err := s.capturePod(s.ctx(), plugin); err != nil {
			s.Error(err) // Not fatal, or the nodes would stay.
		}
	}
	for _, node := range nodes {
		s.operate(node, powerOff)
		s.mustKubectl("delete", "node", node, "--ignore-not-found")
	}
	// The pod collector would take a minute.
	for _, node := range nodes {
		testutil.NoError(s, s.kube.CoreV1().Pods(s.driverNamespace).DeleteCollection(s.ctx(), *metav1.NewDeleteOptions(0), metav1.ListOptions{FieldSelector: "spec.nodeName=" + node}))
	}
}

func (s *scenario) setOutOfService(name string, out bool) {
	s.Helper()
	s.setTaint(name, corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: corev1.TaintEffectNoExecute}, out)
}

func (s *scenario) setTaint(name string, taint corev1.Taint, on bool) {
	s.Helper()
	// Kubelet and the controllers update a node many times as it starts or stops.
	testutil.NoError(s, retry.RetryOnConflict(wait.Backoff{Steps: 50, Duration: 100 * time.Millisecond}, func() error {
		node := s.node(name)
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == taint.Key })
		if on {
			node.Spec.Taints = append(node.Spec.Taints, taint)
		}
		_, err := s.kube.CoreV1().Nodes().Update(s.ctx(), node, metav1.UpdateOptions{})
		return err
	}))
}
