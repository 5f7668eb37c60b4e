//go:build move

package move

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// startGitOpsReplica runs the replica db-0, whose PVCs have since been given another VolumeAttributesClass than both
// the StatefulSet's template and the manifest of one of them ask for. Those two also ask for more space. It returns
// a function that applies that manifest.
func (w *world) startGitOpsReplica() (reapply func()) {
	w.t.Helper()
	actual := claimSpec("1Gi", "volumeAttributesClassName: "+w.addAttributesClass("actual", `{throughput: "150"}`))
	declared := claimSpec("2Gi", "volumeAttributesClassName: "+w.addAttributesClass("declared", `{throughput: "200"}`))
	w.startInZoneA(strings.Join([]string{pvcManifest("data-db-0", actual), pvcManifest("wal-db-0", actual), statefulSetManifest(1, declared)}, "\n---\n"), "db-0")
	return func() {
		w.awaitDeletions("data-db-0", "wal-db-0")
		// An existing PVC is left alone, or it would be expanded and modified.
		if find[corev1.PersistentVolumeClaim](w, "wal-db-0") == nil {
			_ = w.tryApply(pvcManifest("wal-db-0", declared)) // The StatefulSet may be faster.
		}
		// A StatefulSet creates a missing PVC when its pod changes.
		if pod := find[corev1.Pod](w, "db-0"); pod != nil && find[corev1.PersistentVolumeClaim](w, "data-db-0") == nil {
			_ = w.Patch(w.ctx, pod, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{"seen":%q}}}`, pod.ResourceVersion)))
		}
		w.settle("data-db-0", "wal-db-0")
	}
}

func (w *world) awaitDeletions(pvcs ...string) {
	w.t.Helper()
	w.awaitTrue("deleted PVCs to be gone", func() bool {
		return !slices.ContainsFunc(pvcs, func(name string) bool {
			pvc := find[corev1.PersistentVolumeClaim](w, name)
			return pvc != nil && pvc.DeletionTimestamp != nil
		})
	})
}

// settle gives Kubernetes the time to do harm: to recreate a PVC, give it an empty volume and start a pod on it.
func (w *world) settle(pvcs ...string) {
	unsettled := func(pvc string) bool {
		found := find[corev1.PersistentVolumeClaim](w, pvc)
		return found == nil || found.Spec.VolumeName == ""
	}
	for i := 0; i < 15 && slices.ContainsFunc(pvcs, unsettled); i++ {
		time.Sleep(200 * time.Millisecond)
	}
}

// oneWrite lets a program make one write, whose answer it never gets.
type oneWrite struct {
	mu    sync.Mutex
	wrote bool
	made  []write
	// deletions counts those of each PVC.
	deletions map[string]int
}

func (o *oneWrite) hook(request write, send func() bool) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.wrote || !send() {
		return !o.wrote
	}
	if o.made = append(o.made, request); request.method == http.MethodDelete && strings.Contains(request.path, "/persistentvolumeclaims/") {
		o.deletions[request.path]++
	}
	// Replacing a PVC takes two writes. If somebody recreated it between them every time, no program could end.
	o.wrote = request.method != http.MethodDelete || o.deletions[request.path] <= 2
	return !o.wrote
}

// interrupt calls stop after each write of a program, and then resume, until ended is true.
func (w *world) interrupt(api *proxy, begin func(), ended func() bool, stop, resume func()) {
	w.t.Helper()
	o := &oneWrite{deletions: map[string]int{}}
	hasWritten := func() bool {
		o.mu.Lock()
		defer o.mu.Unlock()
		return o.wrote
	}
	api.setHook("", o.hook)
	defer api.setHook("", nil)
	begin()
	for kills := range 400 {
		for deadline := time.Now().Add(patience); !hasWritten(); time.Sleep(50 * time.Millisecond) {
			if ended() && !hasWritten() {
				w.t.Logf("The program was killed %d times.", kills)
				return
			}
			if time.Now().After(deadline) {
				w.t.Fatal("the program neither writes nor ends")
			}
		}
		stop()
		o.mu.Lock()
		o.wrote = false
		o.mu.Unlock()
		resume()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	w.t.Fatalf("the program writes without end: %v", o.made[len(o.made)-10:])
}

// killManagerAfterEachWrite does so from begin until the VolumeMove has ended.
func (w *world) killManagerAfterEachWrite(begin, reapply func()) {
	w.t.Helper()
	w.interrupt(w.managerAPI, begin, func() bool { return isFinal(get[v1alpha1.VolumeMove](w, moveName).Status.Phase) }, func() {
		w.running["manager"].Kill()
		reapply()
	}, func() { testutil.NoError(w.t, w.startContainer("manager")) })
}

func TestManagerKilledAfterEveryWriteStillMoves(t *testing.T) {
	w := newSerialWorld(t)
	reapply := w.startGitOpsReplica()
	w.killManagerAfterEachWrite(func() { w.startMove(statefulSet + toZoneB) }, reapply)
	w.awaitPhase(v1alpha1.MoveSucceeded)
	w.expectRuns("db-0", zoneA, zoneB)
	w.expectOnly(2)
}

func TestManagerKilledAfterEveryWriteStillRollsBack(t *testing.T) {
	w := newSerialWorld(t)
	reapply := w.startGitOpsReplica()
	// The longest way back is from PVCs that are bound to the new volumes, where no pod can run.
	reached, release := w.holdAt(w.managerAPI, move.Fenced)
	w.startMove(statefulSet + toZoneB)
	reached()
	edit(w, w.nodeIn(zoneB), func(n *corev1.Node) { n.Spec.Unschedulable = true })
	release()
	w.awaitStarting()
	w.killManagerAfterEachWrite(w.cancelMove, reapply)
	w.awaitPhase(v1alpha1.MoveCancelled)
	w.expectBackOnOldVolumes("db-0")
	w.expectOnly(2)
}

// killPluginAfterEachWrite runs it again and again, until it succeeds.
func (w *world) killPluginAfterEachWrite(reapply func(), args ...string) {
	w.t.Helper()
	var (
		kill   context.CancelFunc
		exited chan struct{}
		output []byte
		err    error
	)
	start := func() {
		ctx, cancel := context.WithCancel(w.t.Context())
		w.t.Cleanup(cancel)
		kill, exited = cancel, make(chan struct{})
		go func() {
			defer close(exited)
			output, err = w.pluginCommand(ctx, args...).CombinedOutput()
		}()
	}
	w.interrupt(w.pluginAPI, start, func() bool {
		select {
		case <-exited:
			return true
		default:
			return false
		}
	}, func() {
		kill()
		<-exited
		reapply()
	}, start)
	if err != nil {
		w.t.Fatalf("%v\n%s", err, output)
	}
}

func TestCommandKilledAfterEveryWriteStillMovesAndRollsBack(t *testing.T) {
	t.Parallel()
	for _, zone := range []string{zoneB, zoneEast} {
		t.Run(zone, func(t *testing.T) { newWorld(t).moveAndRollBackWithKills(zone) })
	}
}

func (w *world) moveAndRollBackWithKills(zone string) {
	actual := claimSpec("1Gi", "volumeAttributesClassName: "+w.addAttributesClass("actual", `{throughput: "150"}`))
	w.startInZoneA(pvcManifest("data", actual)+"\n---\n"+deploymentManifest(), "web")
	w.scaleDeployment(0)
	reapply := func() {
		w.awaitDeletions("data")
		if find[corev1.PersistentVolumeClaim](w, "data") == nil {
			w.apply(pvcManifest("data", claimSpec("2Gi", "")))
			// That is what the scheduler does for a pod that waits for the PVC.
			edit(w, "data", func(pvc *corev1.PersistentVolumeClaim) {
				metav1.SetMetaDataAnnotation(&pvc.ObjectMeta, "volume.kubernetes.io/selected-node", w.nodeIn(zoneC))
			})
		}
		w.settle("data")
	}
	w.killPluginAfterEachWrite(reapply, "move", "data", "--to-zone", zone)
	w.expectOnly(1)
	w.killPluginAfterEachWrite(reapply, "move", "data", "--rollback", "--discard-writes")
	w.scaleDeployment(1)
	w.expectBackOnOldVolumes("web")
	w.expectOnly(1)
}
