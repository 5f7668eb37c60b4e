package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/testutil"
)

func TestDeadNodeKeepsItsVolumeUntilPoweredOff(t *testing.T) {
	need(t, suite.nodeCommand != "", "-node-command")
	s := begin(t)
	dead, written := s.startFailoverExample()
	s.strand(dead)

	// A second report shows that a retry does not force the detach either.
	first := s.awaitBusyDetach(dead, metav1.Time{})
	s.awaitBusyDetach(dead, first)
	s.awaitAttachment(dead, types.VolumeAttachmentStateBusy)
	s.awaitFinding("pvc/data", "fault", "StuckDetaching", dead)
	if pod, err := s.failoverPod(dead); err == nil {
		t.Fatalf("pod %s started while %s had the volume mounted", pod.Name, dead)
	}

	s.operate(dead, powerOff)
	s.expectFailover(dead, written)
	s.expectNoFindings("pvc/data")
}

func TestDeadNodeLosesItsVolumeToAForcedDetach(t *testing.T) {
	need(t, suite.nodeCommand != "", "-node-command")
	need(t, suite.overlay != "", "-overlay")
	s := begin(t)
	s.reconfigure(kustomization{Patches: []kustomizePatch{controllerFlag("--force-detach-after=3s")}})
	dead, written := s.startFailoverExample()

	s.strand(dead)
	s.expectFailover(dead, written)
}

func TestDeadNodeOfAControllerDoesNotStopThePlugin(t *testing.T) {
	need(t, suite.nodeCommand != "", "-node-command")
	need(t, suite.overlay != "", "-overlay")
	s := begin(t)
	// The local overlay keeps the controllers on one node.
	s.reconfigure(kustomization{Patches: []kustomizePatch{{
		Target: map[string]string{"kind": "Deployment", "name": string(controller)},
		Patch:  `[{"op": "replace", "path": "/spec/template/spec/nodeSelector", "value": {"kubernetes.io/os": "linux"}}]`,
	}}})
	replicas := s.driverPods(controller)
	need(t, len(replicas) == 2, "two controllers")
	s.await("the controllers to be on two nodes", func() error {
		if replicas = s.driverPods(controller); replicas[0].Spec.NodeName != replicas[1].Spec.NodeName {
			return nil
		}
		s.kill(replicas[0]) // Their spread is only a preference.
		return errors.New("they share one")
	})
	// The plugin asks the newest first, and of two that are as old, the first that is listed.
	first := slices.MaxFunc(replicas, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	dead, zone := first.Spec.NodeName, s.zoneOf(first)
	alone := len(s.nodesByZone()[zone]) == 1
	s.createPVC("data", s.createClass("there", atOnce, zone))
	id := s.volumeID("data")

	testutil.NoError(s, s.captureLogs(s.ctx()))
	s.afterwards(func() { s.revive(dead) })
	s.operate(dead, cutNetwork)
	began := time.Now()
	table := s.mustPlugin("volumes", "--zone="+zone)
	if t.Logf("after %s:\n%s", time.Since(began).Round(100*time.Millisecond), table); !strings.Contains(table, id) || !strings.Contains(table, "Healthy") {
		t.Error("the volume is not shown as healthy")
	}
	if alone {
		s.awaitFinding("pvc/data", "warning", "NoReadyNode", "only node "+dead)
	}
}

// startFailoverExample keeps clear of the controller, so that only the workload's node dies.
func (s *scenario) startFailoverExample() (node string, written proof) {
	s.Helper()
	s.apply("failover", "us-west-2a", s.zoneWithoutController(2))
	pod := s.awaitFailoverPod("")
	return pod.Spec.NodeName, s.writeProof(pod.Name)
}

// strand disconnects a node with its volumes mounted, and marks it out of service once the doctor advises that.
func (s *scenario) strand(node string) {
	s.Helper()
	testutil.NoError(s, s.captureLogs(s.ctx()))
	s.afterwards(func() { s.revive(node) })
	s.operate(node, cutNetwork)
	s.awaitFinding("pvc/data", "fault", "NodeDown", "kubectl taint node "+node)
	s.setOutOfService(node, true)
}

// revive power-cycles the node, so that no mount is left of a volume that was detached.
func (s *scenario) revive(node string) {
	s.operate(node, powerOff)
	poweredOn := metav1.Now().Rfc3339Copy()
	s.operate(node, powerOn)
	s.setOutOfService(node, false)
	s.awaitNodeBack(node, poweredOn)
}

func (s *scenario) awaitNodeBack(node string, poweredOn metav1.Time) {
	s.Helper()
	s.awaitPluginStartedSince(node, poweredOn)
	s.await(node+" to take pods", func() error {
		if now := s.node(node); !takesPods(now) {
			return fmt.Errorf("it has the taints %v", now.Spec.Taints)
		}
		return nil
	})
	s.awaitDriver()
	s.instanceOf(node)
}

// awaitPluginStartedSince is needed because the pod shows its old containers as ready until kubelet is back.
func (s *scenario) awaitPluginStartedSince(node string, since metav1.Time) {
	s.Helper()
	s.await("the node plugin to start again on "+node, func() error {
		pods, err := s.listDriverPods(s.ctx(), nodePlugin)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node && running(pod) })
		if i < 0 {
			return errors.New("it is not running")
		}
		for _, container := range pods[i].Status.ContainerStatuses {
			if now := container.State.Running; now == nil || now.StartedAt.Before(&since) {
				return fmt.Errorf("%s has not started since %s", container.Name, since)
			}
		}
		return nil
	})
}

func (s *scenario) expectFailover(dead string, written proof) {
	s.Helper()
	pod := s.awaitFailoverPod(dead)
	s.awaitAttachment(pod.Spec.NodeName, types.VolumeAttachmentStateAttached)
	s.checkProof(pod.Name, written)
}

// failoverPod finds the example's pod running on any node but one.
func (s *scenario) failoverPod(notOn string) (*corev1.Pod, error) {
	s.Helper()
	pods, err := s.kube.CoreV1().Pods(s.namespace).List(s.ctx(), metav1.ListOptions{})
	testutil.NoError(s, err)
	var states []string
	for _, pod := range pods.Items {
		if running(&pod) && pod.Spec.NodeName != notOn {
			return &pod, nil
		}
		states = append(states, describePod(&pod))
	}
	return nil, fmt.Errorf("the pods are %q", states)
}

func (s *scenario) awaitFailoverPod(notOn string) (pod *corev1.Pod) {
	s.Helper()
	s.await("the Deployment's pod to run", func() (err error) {
		pod, err = s.failoverPod(notOn)
		return err
	})
	return pod
}

// awaitBusyDetach waits for the attachment to report a busy detach after a time, and says when it did.
func (s *scenario) awaitBusyDetach(node string, after metav1.Time) (reported metav1.Time) {
	s.Helper()
	volume := s.persistentVolume("data").Name
	s.await("a report of a busy detach", func() error {
		attachments, err := s.kube.StorageV1().VolumeAttachments().List(s.ctx(), metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, va := range attachments.Items {
			if source := va.Spec.Source.PersistentVolumeName; source == nil || *source != volume || va.Spec.NodeName != node {
				continue
			}
			failure := va.Status.DetachError
			if failure == nil || !strings.Contains(failure.Message, "is busy") || !after.Before(&failure.Time) {
				return fmt.Errorf("the detach error is %v", failure)
			}
			s.Log(failure.Message)
			reported = failure.Time
			return nil
		}
		return errors.New("the attachment is gone")
	})
	return reported
}
