//go:build recovery

package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

const (
	exampleSchedule = `"0 * * * *"`
	exampleKeep     = "{hourly: 24, daily: 7, weekly: 4}"
	// kept is the policy's keep.last.
	kept = 2
)

func TestRecoveryRetentionThroughFailuresAndKills(t *testing.T) {
	s := begin(t)
	destinations := []string{standbyRegion, partnerAccount + "/eu-west-1"}
	s.afterwards(s.applyRecoveryExample("snapshot-classes.yaml", "ToRegion: us-east-1", "ToBackend: east, vault"))
	// A snapshot under the AWS-managed key cannot be shared.
	s.afterwards(s.applyRecoveryExample("class.yaml", `encrypted: "true"`, `encrypted: "false"`, "Retention: 7d", `Retention: "0"`))
	s.createPVC("data", "databases")
	s.provisionOn(s.nodesByZone()[s.zones(1)[0]][0], "data")
	s.persistentVolume("data")
	// As for a static volume, only the PV now tells the manager whose the PVC is.
	s.mustKubectl("annotate", "--namespace="+s.namespace, "pvc/data", "volume.kubernetes.io/storage-provisioner-", "volume.beta.kubernetes.io/storage-provisioner-")
	s.apply("snapshot/snapshot.yaml", "volumeSnapshotClassName: zonal", "volumeSnapshotClassName: copied")
	s.awaitSnapshots("data", 1)

	schedule := func(when string) func() {
		return s.applyRecoveryExample("policy.yaml", exampleSchedule, when, exampleKeep, fmt.Sprintf("{last: %d}", kept), "volumeGroupSnapshotClassName: copied", "")
	}
	removePolicy := schedule(`"@every 5s"`)
	s.afterwards(removePolicy)
	w := s.watchRetention()

	t.Log("copies fail, are refused and lose their replies")
	s.injectAndAwait("CopySnapshot", 1, `"kind": "break"`)
	s.injectAndAwait("CopySnapshot", 1, `"kind": "refuse", "code": "ResourceLimitExceeded"`)
	s.injectAndAwait("CopySnapshot", 1, `"kind": "lose-reply"`)
	w.awaitMoreReady(kept)

	t.Log("more snapshots fail than the policy keeps, and the manager is killed")
	s.injectAndAwait("CreateSnapshot", kept+1, `"kind": "break"`)
	s.killInController("manager", "zonal-manager")

	t.Log("the driver is killed while a snapshot is shared, and its copy pending")
	s.inject(`{"action": "CopySnapshot", "kind": "stall", "region": "eu-west-1"}`)
	s.await("a copy to stall", func() error {
		if snapshots := s.simSnapshots(); !slices.ContainsFunc(snapshots, func(c simSnapshot) bool { return c.Next.Fault == "stall" }) {
			return fmt.Errorf("the cloud has %v", snapshots)
		}
		return nil
	})
	s.killInController(driverContainer, "zonal-driver")
	s.clearFaults()

	t.Log("both are killed between the deletions of a snapshot's copies")
	s.inject(`{"action": "DeleteSnapshot", "kind": "refuse", "code": "Unavailable", "region": "eu-west-1"}`)
	w.awaitMoreReady(1)
	s.awaitCalls("DeleteSnapshot", 2)
	s.killInController("manager", "zonal-manager")
	s.killInController(driverContainer, "zonal-driver")
	s.clearFaults()
	w.awaitMoreReady(1)

	schedule(`"@every 24h"`)
	s.await("retention to end with the newest snapshots and the user's own", func() error {
		names, err := w.onlyTheNewest()
		if err != nil {
			return err
		}
		return s.onlySnapshots(s.snapshotIDs(append(names, "backup")), destinations...)
	})
	w.stop()
	t.Logf("of %d scheduled VolumeSnapshots %d became ready, after %d calls of CopySnapshot", len(w.seen), len(w.everReady), s.calls("CopySnapshot"))
	if deleting := s.mustKubectl("get", "--namespace="+s.namespace, "volumesnapshot/backup", "--output=jsonpath={.metadata.deletionTimestamp}"); deleting != "" {
		t.Error("the user's own VolumeSnapshot is being deleted")
	}
	s.show("snapshots")

	removePolicy()
	s.mustKubectl("delete", "--namespace="+s.namespace, "volumesnapshots", "--all", "--wait=false")
	s.awaitOnlySnapshots()
}

// killInController sends SIGKILL to a container's process in every replica, and waits for kubelet to restart it.
func (s *scenario) killInController(container, program string) {
	s.Helper()
	testutil.NoError(s, s.captureLogs(s.ctx()))
	statusIn := func(pod *corev1.Pod) corev1.ContainerStatus {
		statuses := pod.Status.ContainerStatuses
		return statuses[slices.IndexFunc(statuses, func(status corev1.ContainerStatus) bool { return status.Name == container })]
	}
	before := s.driverPods(controller)
	var killing sync.WaitGroup
	for _, pod := range before {
		killing.Go(func() {
			// The shell sees only its pod's processes.
			if _, err := s.kubectl("", "exec", "--namespace="+pod.Namespace, pod.Name, "--container=shell", "--", "sh", "-ec", `kill -KILL "$(pidof `+program+`)"`); err != nil {
				s.Error(err)
			}
		})
	}
	killing.Wait()
	s.await(container+" to restart after SIGKILL", func() error {
		for i, pod := range s.driverPods(controller) {
			status := statusIn(pod)
			if last := status.LastTerminationState.Terminated; status.State.Running == nil || last == nil || last.ExitCode != 137 || status.RestartCount == statusIn(before[i]).RestartCount {
				return fmt.Errorf("in %s it is %v", pod.Name, &status)
			}
		}
		return nil
	})
}

func snapshotResource(name string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "snapshot.storage.k8s.io", Version: "v1", Resource: name}
}

// snapshotIDs leaves out a VolumeSnapshot that has none yet.
func (s *scenario) snapshotIDs(names []string) (ids []string) {
	s.Helper()
	contents, err := s.dynamic.Resource(snapshotResource("volumesnapshotcontents")).List(s.ctx(), metav1.ListOptions{})
	testutil.NoError(s, err)
	for _, content := range contents.Items {
		of, _, _ := unstructured.NestedStringMap(content.Object, "spec", "volumeSnapshotRef")
		if id, found, _ := unstructured.NestedString(content.Object, "status", "snapshotHandle"); found && of["namespace"] == s.namespace && slices.Contains(names, of["name"]) {
			ids = append(ids, id)
		}
	}
	return ids
}

// A retentionWatch follows the scheduled VolumeSnapshots of one PVC, and fails the test as soon as one that the policy keeps is deleted.
type retentionWatch struct {
	*scenario
	stop func()

	mu   sync.Mutex
	seen map[string]metav1.Time
	// everReady and present are in the order of creation.
	everReady, present []string
}

func (s *scenario) watchRetention() *retentionWatch {
	w := &retentionWatch{scenario: s, seen: map[string]metav1.Time{}}
	w.stop = s.repeat(pollEvery/2, func() {
		if err := errors.Join(w.look(), s.noDuplicateCopies()); err != nil && !s.Failed() {
			s.Error(err)
		}
	})
	return w
}

func (w *retentionWatch) look() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	list, err := w.dynamic.Resource(snapshotResource("volumesnapshots")).Namespace(w.namespace).List(w.ctx(), metav1.ListOptions{LabelSelector: v1alpha1.VolumePolicyAnnotation})
	if err != nil {
		return err
	}
	deleting := map[string]bool{}
	for _, snapshot := range list.Items {
		name := snapshot.GetName()
		w.seen[name], deleting[name] = snapshot.GetCreationTimestamp(), snapshot.GetDeletionTimestamp() != nil
		if ready, _, _ := unstructured.NestedBool(snapshot.Object, "status", "readyToUse"); ready && !deleting[name] && !slices.Contains(w.everReady, name) {
			w.everReady = append(w.everReady, name)
		}
	}
	byAge := func(a, b string) int { return cmp.Or(w.seen[a].Compare(w.seen[b].Time), strings.Compare(a, b)) }
	slices.SortFunc(w.everReady, byAge)
	w.present = slices.SortedFunc(maps.Keys(deleting), byAge)
	for _, name := range w.newest() {
		if going, present := deleting[name]; going || !present {
			return fmt.Errorf("%s was deleted, though the ready snapshots so far are %v", name, w.everReady)
		}
	}
	return nil
}

func (w *retentionWatch) newest() []string { return w.everReady[max(0, len(w.everReady)-kept):] }

func (w *retentionWatch) readyCount() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.everReady)
}

func (w *retentionWatch) awaitMoreReady(more int) {
	w.Helper()
	before := w.readyCount()
	w.await(fmt.Sprint(more, " more scheduled snapshots to be ready"), func() error {
		if w.readyCount() < before+more {
			return errors.New(w.mustKubectl("get", "--namespace="+w.namespace, "volumesnapshots"))
		}
		return nil
	})
}

// onlyTheNewest returns the VolumeSnapshots that the policy keeps, once it has no others.
func (w *retentionWatch) onlyTheNewest() ([]string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Equal(w.present, w.newest()) {
		return nil, fmt.Errorf("the VolumeSnapshots are %v, want %v", w.present, w.newest())
	}
	return slices.Clone(w.present), nil
}
