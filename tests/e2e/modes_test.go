package e2e

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/testutil"
)

func TestRawBlock(t *testing.T) {
	t.Parallel()
	s := begin(t)
	s.apply("raw-block")
	writer := s.awaitRunning("app")
	s.expectOutput("app", "blockdev --getsize64 /dev/data", fmt.Sprint(1<<30))
	text := rand.Text()
	s.shell("app", "printf "+text+" | dd of=/dev/data conv=fsync")
	s.stop(writer)

	reader := newBlockPod("reader", "data")
	reader.Spec.Volumes[0].PersistentVolumeClaim.ReadOnly = true
	s.start(reader)
	s.awaitRunning("reader")
	// The device itself must refuse writes: the runtime's own guard does not hold a privileged pod.
	s.expectOutput("reader", "blockdev --getro /dev/data", "1")
	if _, err := s.tryShell("reader", "printf spoilt | dd of=/dev/data conv=fsync"); err == nil {
		t.Error("the reader wrote to the device")
	}
	s.expectOutput("reader", fmt.Sprintf("head -c %d /dev/data", len(text)), text)
}

func TestReadOnly(t *testing.T) {
	t.Parallel()
	s := begin(t)
	s.apply("read-only/claim.yaml")
	s.apply("read-only/writer.yaml")
	s.awaitPod("writer", "done", func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodSucceeded })
	s.apply("read-only/reader.yaml")
	reader := s.awaitRunning("reader")

	s.expectOutput("reader", "cat /data/greeting", "hello")
	if _, err := s.tryShell("reader", "touch /data/new"); err == nil || !strings.Contains(err.Error(), "Read-only file system") {
		t.Errorf("a write gives %v, want a read-only file system", err)
	}
	// The runtime makes the pod's view read-only whatever the driver did, so look at the driver's mount.
	mounts, err := s.kubectl("", "exec", "--namespace="+s.driverNamespace, s.pluginOn(reader.Spec.NodeName).Name, "--container="+driverContainer, "--", "mount")
	testutil.NoError(s, err)
	published := regexp.MustCompile(string(reader.UID) + `/volumes/kubernetes.io~csi/.*`).FindString(mounts)
	if !strings.Contains(published, "(ro,") {
		t.Errorf("the driver published %q, want a read-only mount", published)
	}
}

func TestFSGroup(t *testing.T) {
	t.Parallel()
	s := begin(t)
	s.apply("fs-group")
	s.awaitRunning("app")
	s.expectFilesystem("app", "ext4")
	s.expectOutput("app", "touch /data/new; stat -c %u:%g /data/new", "1000:2000")
}

func TestStaticVolumeIsUsedAndRetained(t *testing.T) {
	t.Parallel()
	s := begin(t)
	zones := s.zones(1)
	zone := zones[len(zones)-1]
	id := s.createVolume(zone)

	use := func() *corev1.Pod {
		s.apply("static-volume", "vol-0123456789abcdef0", id, "us-west-2a", zone)
		return s.awaitRunning("app")
	}
	release := func() {
		s.stop(s.awaitRunning("app"))
		pvcs := s.kube.CoreV1().PersistentVolumeClaims(s.namespace)
		testutil.NoError(s, pvcs.Delete(s.ctx(), "data", metav1.DeleteOptions{}))
		s.await("the PVC to be deleted", func() error { return gone(pvcs.Get(s.ctx(), "data", metav1.GetOptions{})) })
		testutil.NoError(s, s.kube.CoreV1().PersistentVolumes().Delete(s.ctx(), s.sharedName("existing-volume"), metav1.DeleteOptions{}))
		s.awaitNoPersistentVolumes()
		s.awaitAvailable(id)
	}

	written := s.writeProof(use().Name)
	release()
	s.checkProof(use().Name, written)
	release()
	testutil.NoError(s, s.deleteVolume(id))
}

func TestEphemeralVolumeGoesWithItsPod(t *testing.T) {
	t.Parallel()
	s := begin(t)
	s.apply("ephemeral")
	pod := s.awaitRunning("app")
	s.expectZone("app-data", s.zoneOf(pod))
	s.expectFilesystem("app", "ext4")
	s.checkProof("app", s.writeProof("app"))

	s.stop(pod)
	s.await("the volume to leave the cloud", func() error { return s.noVolumesOf(s.ctx(), s.namespace) })
}
