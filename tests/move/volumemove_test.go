//go:build move

package move

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

const (
	moveName = "move"
	// The sources of VolumeMoves, in flow style.
	statefulSet = "source: {kind: StatefulSet, name: db}, "
	deployment  = "source: {kind: Deployment, name: web}, "
	toZoneB     = "zone: " + zoneB + ", "
)

func moveManifest(name, spec string) string {
	return `{apiVersion: zonal-csi.github.io/v1alpha1, kind: VolumeMove, metadata: {name: ` + name + `}, spec: {` + spec + `}}`
}

func (w *world) startMove(spec string) {
	w.t.Helper()
	w.apply(moveManifest(moveName, spec))
}

func (w *world) editMove(change func(*v1alpha1.VolumeMoveSpec)) {
	w.t.Helper()
	edit(w, moveName, func(m *v1alpha1.VolumeMove) { change(&m.Spec) })
}

func (w *world) cancelMove() {
	w.t.Helper()
	w.editMove(func(spec *v1alpha1.VolumeMoveSpec) { spec.Cancelled = true })
}

func (w *world) deleteMove() {
	w.t.Helper()
	testutil.NoError(w.t, w.Delete(w.ctx, get[v1alpha1.VolumeMove](w, moveName)))
	w.awaitMoveGone()
}

func (w *world) awaitMoveGone() {
	w.t.Helper()
	w.awaitTrue("the VolumeMove to be deleted", func() bool { return find[v1alpha1.VolumeMove](w, moveName) == nil })
}

func isFinal(phase v1alpha1.MovePhase) bool {
	return phase == v1alpha1.MoveSucceeded || phase == v1alpha1.MoveFailed || phase == v1alpha1.MoveCancelled
}

// awaitStatus waits for a status of the current spec. It gives up if the move ends without it.
func (w *world) awaitStatus(what string, wanted func(v1alpha1.VolumeMoveStatus) bool) (status v1alpha1.VolumeMoveStatus) {
	w.t.Helper()
	w.await(what, func() error {
		m := get[v1alpha1.VolumeMove](w, moveName)
		if status = m.Status; status.ObservedGeneration == m.Generation {
			if wanted(status) {
				return nil
			}
			if isFinal(status.Phase) {
				w.t.Fatalf("waiting for %s: the move is %s: %s", what, status.Phase, status.Message)
			}
		}
		return fmt.Errorf("the move is %s: %s", status.Phase, status.Message)
	})
	return status
}

func (w *world) awaitPhase(phase v1alpha1.MovePhase) v1alpha1.VolumeMoveStatus {
	w.t.Helper()
	return w.awaitStatus("the phase "+string(phase), func(s v1alpha1.VolumeMoveStatus) bool { return s.Phase == phase })
}

// awaitStarting waits until the PVCs of the replica that moves first are on their new volumes.
func (w *world) awaitStarting() v1alpha1.VolumeMoveStatus {
	w.t.Helper()
	return w.awaitStatus("a replica that is Starting", func(s v1alpha1.VolumeMoveStatus) bool {
		return len(s.Replicas) > 0 && s.Replicas[0].Phase == v1alpha1.ReplicaStarting
	})
}

func (w *world) awaitMessage(part string) {
	w.t.Helper()
	w.awaitStatus("a message with "+part, func(s v1alpha1.VolumeMoveStatus) bool { return strings.Contains(s.Message, part) })
}

// holdAt stops the program behind a proxy once it has recorded a stage: its further writes for this namespace, except to a
// VolumeMove, fail until release is called. reached waits for that.
func (w *world) holdAt(api *proxy, stage move.Stage) (reached, release func()) {
	var (
		mu   sync.Mutex
		held bool
	)
	api.setHook(w.namespace, func(request write, send func() bool) bool {
		mu.Lock()
		defer mu.Unlock()
		if strings.Contains(request.path, "/volumemoves/") {
			send()
			return true
		}
		if !held {
			held = send() && strings.Contains(request.body, `"reached":"`+string(stage)+`"`)
		}
		return !held
	})
	return func() {
			w.t.Helper()
			w.awaitTrue("the stage "+string(stage), func() bool {
				mu.Lock()
				defer mu.Unlock()
				return held
			})
		}, func() {
			if find[v1alpha1.VolumeMove](w, moveName) != nil { // No reconcile of an earlier spec may be left.
				w.awaitStatus("the manager to see the spec", func(v1alpha1.VolumeMoveStatus) bool { return true })
			}
			api.setHook(w.namespace, nil)
		}
}

// recordOf returns the zero value for a PV that has none.
func (w *world) recordOf(pv *corev1.PersistentVolume) move.Record {
	record, err := move.RecordOf(pv)
	if testutil.NoError(w.t, err); record == nil {
		return move.Record{}
	}
	return *record
}

// pvs returns those that are or were for the namespace's PVCs, and the temporary ones of its moves.
func (w *world) pvs() []corev1.PersistentVolume {
	var list corev1.PersistentVolumeList
	testutil.NoError(w.t, w.List(w.ctx, &list))
	return slices.DeleteFunc(list.Items, func(pv corev1.PersistentVolume) bool {
		return !strings.HasPrefix(claimOf(&pv), w.namespace+"/") && !w.owns(volumeOf(&pv))
	})
}

// expectOnly waits until nothing is left of the namespace's moves, in Kubernetes or EC2, but a number of kept volumes.
// Each PVC must then be bound, with the reclaim policy of its class.
func (w *world) expectOnly(kept int) {
	w.t.Helper()
	w.await("the move to leave nothing behind", func() error {
		var pvcs corev1.PersistentVolumeClaimList
		testutil.NoError(w.t, w.List(w.ctx, &pvcs, client.InNamespace(w.namespace)))
		left, found := w.temporaryObjects(), 0
		for _, pvc := range pvcs.Items {
			if pvc.Status.Phase != corev1.ClaimBound || pvc.Annotations["zonal-csi.github.io/moving-to"] != "" {
				left = append(left, "the fence of PVC "+pvc.Name)
			}
		}
		owned := map[string]bool{}
		for _, pv := range w.pvs() {
			owned[volumeOf(&pv)] = true
			record, state := w.recordOf(&pv), fmt.Sprint(pv.Status.Phase, " ", pv.Spec.PersistentVolumeReclaimPolicy)
			switch {
			case record.ID != "" && !record.UnderWay() && state == "Released Retain":
				found++
			case record.ID != "" || state != "Bound Delete" || pv.Labels[corev1.LabelTopologyZone] == "moving":
				left = append(left, "PV "+pv.Name+", "+state)
			}
		}
		for _, volume := range w.ec2.Volumes() {
			if w.owns(volume.ID) && !owned[volume.ID] {
				left = append(left, volume.ID)
			}
		}
		if left = append(left, w.snapshotsOfMoves()...); len(left) > 0 || found != kept {
			return fmt.Errorf("%d volumes are kept, not %d, and there is %q", found, kept, left)
		}
		return nil
	})
}

// snapshotsOfMoves leaves out those that are deleted but, being pending for ever, stay in EC2.
func (w *world) snapshotsOfMoves() (ids []string) {
	for _, snapshot := range w.ec2.Snapshots() {
		if w.owns(snapshot.ID) && !snapshot.Doomed && snapshot.Tag("backup") == "" {
			ids = append(ids, snapshot.ID)
		}
	}
	return ids
}

// temporaryObjects returns those of the moves that the namespace's PVs have had a record of.
func (w *world) temporaryObjects() (names []string) {
	ids := w.managerAPI.movesOf(w.namespace)
	ids = append(ids, w.pluginAPI.movesOf(w.namespace)...)
	for _, pv := range w.pvs() {
		ids = append(ids, w.recordOf(&pv).ID)
	}
	for _, kind := range [][2]string{
		{"v1", "PersistentVolume"}, {"v1", "PersistentVolumeClaim"}, {"storage.k8s.io/v1", "StorageClass"},
		{snapshotAPI, "VolumeSnapshotClass"}, {snapshotAPI, "VolumeSnapshot"}, {snapshotAPI, "VolumeSnapshotContent"},
	} {
		list := metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: kind[0], Kind: kind[1] + "List"}}
		label := map[bool]string{true: move.TemporaryKey, false: move.Key}[kind[1] == "PersistentVolume"]
		testutil.NoError(w.t, w.List(w.ctx, &list, client.HasLabels{label}))
		for _, object := range list.Items {
			if slices.Contains(ids, object.Labels[label]) && !awaitsOnlyTheProvisioner(object) {
				names = append(names, kind[1]+" "+object.Name)
			}
		}
	}
	return names
}

// awaitsOnlyTheProvisioner is true of a deleted VolumeSnapshot whose restore has failed, until the provisioner's next sweep.
func awaitsOnlyTheProvisioner(object metav1.PartialObjectMetadata) bool {
	return object.DeletionTimestamp != nil && slices.Equal(object.Finalizers, []string{"provisioner.storage.kubernetes.io/volumesnapshot-as-source-protection"})
}

const snapshotAPI = "snapshot.storage.k8s.io/v1"
