//go:build move

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/testutil"
)

func TestVolumeMoveEncryptsEachReplicaInItsZone(t *testing.T) {
	t.Parallel()
	s := begin(t)
	class := func(name, encrypted string) string {
		class, err := s.kube.StorageV1().StorageClasses().Create(s.ctx(), &storagev1.StorageClass{
			ObjectMeta:  metav1.ObjectMeta{Name: s.sharedName(name), Labels: map[string]string{ownerLabel: s.namespace}},
			Provisioner: driverName, Parameters: map[string]string{"encrypted": encrypted}, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
		}, metav1.CreateOptions{})
		testutil.NoError(s, err)
		return class.Name
	}
	plain, encrypted := class("plain", "false"), class("encrypted", "true")
	s.apply("statefulset", "replicas: 3", "replicas: 2", "storageClassName: zonal", "storageClassName: "+plain)
	zones, written := map[string]string{}, map[string]proof{}
	for _, pod := range []string{"app-0", "app-1"} {
		zones[pod], written[pod] = s.zoneOf(s.awaitRunning(pod)), s.writeProof(pod)
		if aws.ToBool(s.cloudVolume("data-" + pod).Encrypted) {
			t.Fatalf("the volume of %s is encrypted already", pod)
		}
	}

	t.Log("\n" + s.mustPlugin("move", "sts/app", "--to-class", encrypted, "--keep-old-for", "5s"))
	for pod, zone := range zones {
		s.awaitRunning(pod)
		s.checkProof(pod, written[pod])
		s.expectZone("data-"+pod, zone)
		if got := s.persistentVolume("data-" + pod).Spec.StorageClassName; got != encrypted || !aws.ToBool(s.cloudVolume("data-"+pod).Encrypted) {
			t.Errorf("the volume of %s, of the class %s, is not an encrypted one of %s", pod, got, encrypted)
		}
	}
	s.awaitOnlyVolumesOf("data-app-0", "data-app-1")
}

func TestVolumeMoveTakesADeploymentToAnotherZone(t *testing.T) {
	t.Parallel()
	s := begin(t)
	s.apply("failover", "topology.kubernetes.io/zone: us-west-2a", corev1.LabelOSStable+": linux")
	pod := s.awaitFailoverPod("")
	written := s.writeProof(pod.Name)
	to := slices.DeleteFunc(s.zones(2), func(zone string) bool { return zone == s.zoneOf(pod) })[0]

	t.Log("\n" + s.mustPlugin("move", "deploy/app", "--to-zone", to, "--keep-old-for", "5s"))
	s.checkProof(s.awaitFailoverPod(pod.Spec.NodeName).Name, written)
	s.expectZone("data", to)
	s.awaitOnlyVolumesOf("data")
}

func TestVolumeMoveLeavesADeadZoneFromTheLatestSnapshot(t *testing.T) {
	s := begin(t)
	zones := s.zones(3)
	dead, to := s.nodesByZone()[zones[2]], zones[0]
	s.createPVC(movedPVC, shippedClass)
	s.provisionOn(dead[0], movedPVC)
	s.persistentVolume(movedPVC)
	s.apply("statefulset", "replicas: 3", "replicas: 1")
	s.awaitRunning(movedPod)
	old, saved := s.volumeID(movedPVC), s.writeProof(movedPod)
	s.apply("snapshot/snapshot.yaml", "persistentVolumeClaimName: data", "persistentVolumeClaimName: "+movedPVC)
	s.mustKubectl("wait", "--namespace="+s.namespace, "volumesnapshot/backup", "--for=jsonpath={.status.readyToUse}=true", "--timeout="+waitTimeout.String())
	snapshot, lost := s.awaitSnapshots(movedPVC, 1)[0], s.writeProof(movedPod)

	testutil.NoError(s, s.captureLogs(s.ctx()))
	revive := func() {
		for _, node := range dead {
			s.revive(node)
		}
		dead = nil
	}
	s.afterwards(revive)
	for _, node := range dead {
		s.operate(node, powerOff)
	}
	s.awaitPod(movedPod, "not ready", func(pod *corev1.Pod) bool { return !running(pod) })
	if _, err := s.plugin("move", "sts/app", "--to-zone", to); err == nil || !strings.Contains(err.Error(), "fromLatestSnapshot") {
		t.Fatalf("a move from a dead node gives %v, want a refusal that names the way out", err)
	}

	t.Log("\n" + s.mustPlugin("move", "sts/app", "--to-zone", to, "--from-latest-snapshot", "--keep-old-for", "1s"))
	s.awaitRunning(movedPod)
	s.expectZone(movedPVC, to)
	s.checkProof(movedPod, saved)
	s.checkNoProof(movedPod, lost)
	point := s.mustKubectl("get", "--namespace="+s.namespace, "volumemoves", "--output=jsonpath={.items[*].status.replicas[0].recoveryPoint}")
	if want := snapshot.StartTime.UTC().Format(time.RFC3339); point != want {
		t.Errorf("the recovery point is %q, want the snapshot's start, %s", point, want)
	}

	// The old volume alone has the lost writes, so it outlasts keepOldVolumesFor.
	revive()
	s.awaitAvailable(old)
	s.mustKubectl("delete", "--namespace="+s.namespace, "volumesnapshot/backup")
	s.mustPlugin("move", movedPVC, "--drop-old")
	s.awaitOnlyVolumesOf(movedPVC)
}

// awaitOnlyVolumesOf waits until the scenario has no EBS volume but those of the PVCs.
func (s *scenario) awaitOnlyVolumesOf(pvcs ...string) {
	s.Helper()
	var want []string
	for _, pvc := range pvcs {
		want = append(want, s.volumeID(pvc))
	}
	slices.Sort(want)
	s.await("the old volumes to be deleted", func() error {
		volumes, err := s.volumesOf(s.ctx(), s.namespace)
		var got []string
		for _, v := range volumes {
			got = append(got, aws.ToString(v.VolumeId))
		}
		if slices.Sort(got); err == nil && !slices.Equal(got, want) {
			err = fmt.Errorf("EC2 shows [%s], want only %v", describeVolumes(volumes...), want)
		}
		return err
	})
}
