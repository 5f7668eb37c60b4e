//go:build manager

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/testutil"
)

const managersTaint = corev1.TaintNodeOutOfService + "=zonal-manager:NoExecute"

// These tests are not parallel: they stop nodes, and count every read of an instance.

func TestManagerFailoverMovesTheStatefulSetOfAStoppedNode(t *testing.T) {
	s, old, written := beginFailover(t)
	dead, began, cloud := old.Spec.NodeName, time.Now(), s.watchCloud()

	s.operate(dead, powerOff)
	notReady := s.timeOf(dead+" to be not Ready", func() bool { return !isReady(s.node(dead)) })
	tainted := s.timeOf(dead+" to be tainted", func() bool { return s.outOfServiceTaint(dead) == managersTaint })
	var pod *corev1.Pod
	runs := s.timeOf("the pod to run on another node", func() bool {
		pod, _ = s.failoverPod(dead)
		return pod != nil
	})
	down := cloud.explain(interval{notReady, runs}, s.volumeID("data"))
	overhead := down.length() - down.simulated
	t.Logf("from not Ready, the taint took %.1f s, and the pod %s\noverhead: %.1f s", tainted.Sub(notReady).Seconds(), down, overhead.Seconds())
	if *maxOverhead > 0 && overhead > *maxOverhead {
		t.Errorf("the failover took %.1f s besides the simulator's time, want at most %s", overhead.Seconds(), *maxOverhead)
	}
	if pod.Name != old.Name || s.zoneOf(pod) != s.zoneOf(old) {
		t.Errorf("pod %s runs on %s", pod.Name, pod.Spec.NodeName)
	}
	s.awaitAttachment(pod.Spec.NodeName, types.VolumeAttachmentStateAttached)
	s.checkProof(pod.Name, written)
	s.awaitNodeEvent(dead, "OutOfService", began)

	poweredOn := metav1.Now().Rfc3339Copy()
	s.operate(dead, powerOn)
	s.awaitNodeEvent(dead, "BackInService", began)
	s.awaitNodeBack(dead, poweredOn)

	// The node has the old pod's folders, and must still be able to take the volume again.
	s.setTaint(pod.Spec.NodeName, corev1.Taint{Key: "e2e", Effect: corev1.TaintEffectNoSchedule}, true)
	s.afterwards(func() { s.setTaint(pod.Spec.NodeName, corev1.Taint{Key: "e2e"}, false) })
	s.stop(pod)
	s.checkProof(s.awaitFailoverPod(pod.Spec.NodeName).Name, written)
}

func TestManagerFailoverWaitsUntilACutOffNodeIsStoppedAndKeepsAnotherTaint(t *testing.T) {
	s, pod, written := beginFailover(t)
	node, began := pod.Spec.NodeName, time.Now()

	s.operate(node, cutNetwork)
	s.awaitNodeEvent(node, "InstanceNotStopped", began)
	// Reads are at least a second apart, so these span more than the consistency window.
	reads := s.instanceReads()
	s.timeOf("the manager to go on reading EC2", func() bool { return s.instanceReads() >= reads+12 })
	if taint := s.outOfServiceTaint(node); taint != "" {
		t.Fatalf("%s is running, and has the taint %s", node, taint)
	}
	if now, err := s.pod(pod.Name); err != nil || now.UID != pod.UID || now.DeletionTimestamp != nil {
		t.Fatalf("pod %s was evicted (%v)", pod.Name, err)
	}

	// The event's advice.
	s.operate(node, powerOff)
	s.awaitNodeEvent(node, "OutOfService", began)
	s.expectFailover(node, written)

	s.setOutOfService(node, true)
	theirs := s.outOfServiceTaint(node)
	poweredOn := metav1.Now().Rfc3339Copy()
	s.operate(node, powerOn)
	s.timeOf(node+" to be Ready", func() bool { return isReady(s.node(node)) })
	// Once the manager has lifted its own taint from the neighbour, it has seen this node Ready too.
	neighbour := s.nodesByZone()[s.zoneOf(pod)][0]
	s.setTaint(neighbour, corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: "zonal-manager", Effect: corev1.TaintEffectNoExecute}, true)
	s.awaitNodeEvent(neighbour, "BackInService", began)
	if taint := s.outOfServiceTaint(node); taint != theirs {
		t.Errorf("the taint of %s is %q, want %q", node, taint, theirs)
	}
	s.setOutOfService(node, false)
	s.awaitNodeBack(node, poweredOn)
}

// beginFailover runs a StatefulSet of one replica, in a zone that has a second node and no controller.
func beginFailover(t *testing.T) (*scenario, *corev1.Pod, proof) {
	t.Helper()
	need(t, suite.nodeCommand != "" && suite.simulator != "", "-node-command and -simulator")
	s := begin(t)
	s.createPVC("data", shippedClass)
	labels := map[string]string{"app": "db"}
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: newPod("", "data", inZone(s.zoneWithoutController(2))).Spec}
	_, err := s.kube.AppsV1().StatefulSets(s.namespace).Create(s.ctx(), &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: "db"},
		Spec:       appsv1.StatefulSetSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: template},
	}, metav1.CreateOptions{})
	testutil.NoError(t, err)
	pod := s.awaitRunning("db-0")
	written := s.writeProof(pod.Name)
	testutil.NoError(t, s.captureLogs(s.ctx()))
	s.afterwards(func() {
		if s.Failed() { // A test that passes has brought the node back.
			s.revive(pod.Spec.NodeName)
		}
	})
	return s, pod, written
}

// timeOf polls more often than await does, and returns when the condition first held.
func (s *scenario) timeOf(what string, condition func() bool) time.Time {
	s.Helper()
	testutil.NoError(s, testutil.Poll(s.ctx(), what, 100*time.Millisecond, waitTimeout, func() error {
		if s.stopIfInterrupted(); !condition() {
			return errors.New("not yet")
		}
		return nil
	}))
	return time.Now()
}

func isReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func (s *scenario) outOfServiceTaint(node string) string {
	s.Helper()
	for _, taint := range s.node(node).Spec.Taints {
		if taint.Key == corev1.TaintNodeOutOfService {
			return taint.ToString()
		}
	}
	return ""
}

func (s *scenario) instanceReads() int {
	s.Helper()
	var calls map[string]struct{ Total int }
	testutil.NoError(s, json.Unmarshal(s.control(http.MethodGet, "calls", ""), &calls))
	return calls["DescribeInstances"].Total
}

func (s *scenario) awaitNodeEvent(node, reason string, since time.Time) {
	s.Helper()
	s.await("the event "+reason+" on "+node, func() error {
		events, err := s.kube.CoreV1().Events("").List(s.ctx(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + node + ",reason=" + reason})
		if err != nil {
			return err
		}
		for _, event := range events.Items {
			if event.EventTime.After(since) || (event.Series != nil && event.Series.LastObservedTime.After(since)) {
				s.Logf("%s: %s: %s", node, reason, event.Message)
				return nil
			}
		}
		return fmt.Errorf("there are %d earlier ones", len(events.Items))
	})
}
