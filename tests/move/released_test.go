//go:build move

package move

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/testutil"
)

// releasedMove writes the objects of a move of the PVC data to zone b, as the plugin of release 310d242 did.
// It shares no code with the engine.
type releasedMove struct {
	*world
	id, old string
	record  map[string]any
}

const releasedKey = "zonal-csi.github.io/move"

// leaveReleasedMove returns once that plugin would have recorded a stage.
func (w *world) leaveReleasedMove(stage move.Stage) {
	w.t.Helper()
	pvc := w.pvc("data")
	for _, key := range []string{"pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller", "volume.kubernetes.io/selected-node"} {
		delete(pvc.Annotations, key)
	}
	m := &releasedMove{world: w, id: strings.ReplaceAll(w.namespace, "-", ""), old: pvc.Spec.VolumeName}
	m.record = map[string]any{"id": m.id, "from": zoneA, "to": zoneB, "reclaimPolicy": "Delete", "claim": corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: "data", UID: pvc.UID, Labels: pvc.Labels, Annotations: pvc.Annotations}, Spec: pvc.Spec,
	}}
	for _, step := range []struct {
		reaches move.Stage
		do      func()
	}{
		{"protected", m.protect}, {"fenced", m.fence}, {"snapshotted", func() { m.snapshot("last", m.name("source")) }},
		{"restored", m.restore}, {"reserved", m.reserve}, {"bound", m.handOver}, {"finished", m.finish},
	} {
		step.do()
		m.record["reached"] = step.reaches
		if m.save(func(*corev1.PersistentVolume) {}); step.reaches == stage {
			return
		}
	}
}

func (m *releasedMove) name(suffix string) string {
	return strings.TrimSuffix("zonal-move-"+m.id+"-"+suffix, "-")
}

func (m *releasedMove) manifest(apiVersion, kind, suffix, fields string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, labels: {%s: %s}}, %s}", apiVersion, kind, m.name(suffix), releasedKey, m.id, fields)
}

func (m *releasedMove) save(change func(*corev1.PersistentVolume)) {
	edit(m.world, m.old, func(pv *corev1.PersistentVolume) {
		metav1.SetMetaDataLabel(&pv.ObjectMeta, releasedKey, m.id)
		metav1.SetMetaDataAnnotation(&pv.ObjectMeta, releasedKey, string(testutil.Must(json.Marshal(m.record))))
		change(pv)
	})
}

func (m *releasedMove) point(pv *corev1.PersistentVolume, pvc string) {
	pv.Spec.ClaimRef = &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: m.namespace, Name: pvc}
}

func (m *releasedMove) awaitPVC(name string, phase corev1.PersistentVolumeClaimPhase) {
	m.awaitTrue("PVC "+name+" to be "+string(phase), func() bool { return m.pvc(name).Status.Phase == phase })
}

// protect includes the first snapshot of --prepare.
func (m *releasedMove) protect() {
	m.record["reached"] = "protected"
	m.save(func(pv *corev1.PersistentVolume) {
		pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
	})
	m.snapshot("first", "data")
}

func (m *releasedMove) fence() {
	m.save(func(pv *corev1.PersistentVolume) { m.point(pv, m.name("source")) })
	m.apply(m.manifest("v1", "PersistentVolumeClaim", "source", "spec: "+claimSpec("1Gi", "volumeName: "+m.old)))
	edit(m.world, "data", func(pvc *corev1.PersistentVolumeClaim) { pvc.Annotations["zonal-csi.github.io/moving-to"] = zoneB })
	m.awaitPVC(m.name("source"), corev1.ClaimBound)
	m.awaitPVC("data", corev1.ClaimLost)
	m.awaitTrue("the volume to detach", func() bool { return m.volumeOf("data").Attachment == nil })
}

func (m *releasedMove) snapshotObject(suffix string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": snapshotAPI, "kind": "VolumeSnapshot", "metadata": map[string]any{"namespace": m.namespace, "name": m.name(suffix)},
	}}
}

func (m *releasedMove) snapshot(suffix, pvc string) {
	m.apply(m.manifest(snapshotAPI, "VolumeSnapshotClass", "", "driver: ebs.csi.aws.com, deletionPolicy: Delete"))
	m.apply(m.manifest(snapshotAPI, "VolumeSnapshot", suffix, "spec: {volumeSnapshotClassName: "+m.name("")+", source: {persistentVolumeClaimName: "+pvc+"}}"))
	m.awaitTrue("the snapshot", func() bool {
		snapshot := m.snapshotObject(suffix)
		testutil.NoError(m.t, m.Get(m.ctx, client.ObjectKeyFromObject(snapshot), snapshot))
		ready, _, _ := unstructured.NestedBool(snapshot.Object, "status", "readyToUse")
		return ready
	})
}

func (m *releasedMove) restore() {
	m.apply(m.manifest("storage.k8s.io/v1", "StorageClass", "", `provisioner: ebs.csi.aws.com, reclaimPolicy: Delete, volumeBindingMode: Immediate,
  parameters: {type: gp3, iops: "3000", throughput: "125", claimName: data, csi.storage.k8s.io/fstype: ext4},
  allowedTopologies: [{matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [`+zoneB+`]}]}]`))
	spec := claimSpec("1Gi", "dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: "+m.name("last")+"}")
	m.apply(m.manifest("v1", "PersistentVolumeClaim", "target", "spec: "+strings.Replace(spec, "$NS", m.name(""), 1)))
	m.awaitPVC(m.name("target"), corev1.ClaimBound)
	m.record["newVolume"] = m.pvc(m.name("target")).Spec.VolumeName
}

func (m *releasedMove) newVolume() string { return fmt.Sprint(m.record["newVolume"]) }

func (m *releasedMove) reserve() {
	testutil.NoError(m.t, m.Delete(m.ctx, m.snapshotObject("first")))
	edit(m.world, m.newVolume(), func(pv *corev1.PersistentVolume) {
		pv.Spec.PersistentVolumeReclaimPolicy, pv.Spec.StorageClassName = corev1.PersistentVolumeReclaimRetain, m.namespace
		m.point(pv, "data")
	})
}

func (m *releasedMove) handOver() {
	m.record["offered"] = true
	testutil.NoError(m.t, m.Delete(m.ctx, m.pvc("data")))
	m.awaitTrue("the PVC to be deleted", func() bool { return find[corev1.PersistentVolumeClaim](m.world, "data") == nil })
	m.apply(pvcManifest("data", claimSpec("1Gi", "volumeName: "+m.newVolume())))
	m.awaitPVC("data", corev1.ClaimBound)
}

func (m *releasedMove) finish() {
	class := m.snapshotObject("")
	class.SetKind("VolumeSnapshotClass")
	for _, object := range []client.Object{m.pvc(m.name("target")), m.pvc(m.name("source")), m.snapshotObject("last"), get[storagev1.StorageClass](m.world, m.name(""))} {
		testutil.NoError(m.t, m.Delete(m.ctx, object))
	}
	m.awaitTrue("the snapshots to be deleted", func() bool { return len(m.snapshotsOfMoves()) == 0 })
	testutil.NoError(m.t, m.Delete(m.ctx, class))
	edit(m.world, m.newVolume(), func(pv *corev1.PersistentVolume) {
		pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimDelete
	})
}

func forEachReleasedStage(t *testing.T, testCase func(*world, move.Stage)) {
	t.Parallel()
	for _, stage := range []move.Stage{move.Protected, move.Fenced, move.Snapshotted, move.Restored, move.Reserved, move.Bound, move.Finished} {
		t.Run(string(stage), func(t *testing.T) {
			w := newWorld(t)
			w.startDeployment()
			w.scaleDeployment(0)
			w.leaveReleasedMove(stage)
			testCase(w, stage)
		})
	}
}

func TestCommandFinishesAMoveOfTheReleasedPlugin(t *testing.T) {
	forEachReleasedStage(t, func(w *world, _ move.Stage) {
		w.plugin("move", "data", "--to-zone", zoneB)
		w.scaleDeployment(1)
		w.expectRuns("web", zoneA, zoneB)
		w.expectOnly(1)
		w.plugin("move", "data", "--drop-old")
		w.expectOnly(0)
	})
}

func TestCommandRollsBackAMoveOfTheReleasedPlugin(t *testing.T) {
	forEachReleasedStage(t, func(w *world, stage move.Stage) {
		args, kept := []string{"move", "data", "--rollback"}, 0
		if stage == move.Bound || stage == move.Finished {
			w.pluginFails("--discard-writes", args...)
			args, kept = append(args, "--discard-writes"), 1
		}
		w.plugin(args...)
		w.scaleDeployment(1)
		w.expectBackOnOldVolumes("web")
		w.expectOnly(kept)
	})
}
