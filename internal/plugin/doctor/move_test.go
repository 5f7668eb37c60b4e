package doctor

import (
	"fmt"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/kube"
	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

func writeRecord(pv *corev1.PersistentVolume, r move.Record) {
	if err := r.WriteTo(pv); err != nil {
		panic(err)
	}
}

// moving puts the PVC data at a stage of its move to zone b.
func (w *world) moving(stage move.Stage, edit func(*move.Record)) {
	r := move.Record{ID: "x1", From: "us-west-2a", To: "us-west-2b", Reached: stage, Claim: *w.pvc}
	if len(w.customObjects) > 0 {
		r.Owner = &move.Owner{Name: "evacuate", UID: "evacuate"}
	}
	if edit != nil {
		edit(&r)
	}
	writeRecord(w.pv, r)
	if stage != move.Protected {
		w.pv.Spec.ClaimRef.Name, w.pvc.Status.Phase = "zonal-move-x1-source", corev1.ClaimLost
		w.pvc.Annotations = map[string]string{"zonal-csi.github.io/moving-to": r.To}
		w.unschedule("persistentvolumeclaim data bound to non-existent persistentvolume")
	}
}

// bindTo puts the PVC on another PV, in zone b.
func (w *world) bindTo(name string) *corev1.PersistentVolume {
	pv := newWorld().pv
	pv.Name, pv.Spec.NodeAffinity, pv.Spec.CSI.VolumeHandle = name, inZone("us-west-2b"), name
	w.pvc.Spec.VolumeName, w.pvc.Status.Phase, w.pvc.Annotations = name, corev1.ClaimBound, nil
	w.more = append(w.more, pv)
	return pv
}

// volumeMove adds a healthy manager, and a VolumeMove with its replica in a phase.
func (w *world) volumeMove(phase v1alpha1.ReplicaPhase) *v1alpha1.VolumeMove {
	w.controller.Spec.Template.Spec.Containers = []corev1.Container{{Name: "manager", Args: []string{"--enable-volume-moves"}}}
	vm := &v1alpha1.VolumeMove{
		TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion().String(), Kind: "VolumeMove"}, ObjectMeta: inShop("evacuate"),
		Spec: v1alpha1.VolumeMoveSpec{Source: v1alpha1.MoveSource{Kind: v1alpha1.MoveDeployment, Name: "app"}, Zone: "us-west-2b", ProgressDeadlineSeconds: 600},
		Status: v1alpha1.VolumeMoveStatus{Phase: v1alpha1.MoveRunning, Replicas: []v1alpha1.ReplicaMove{
			{Name: "app", PVCs: []string{"data"}, Phase: phase, LastProgressTime: new(ago(time.Minute))},
		}},
	}
	vm.CreationTimestamp = ago(time.Hour)
	w.customObjects = append(w.customObjects, vm)
	return vm
}

func TestAPVCInMidMoveIsBlamedOnItsMove(t *testing.T) {
	const (
		resume, rollback = "`kubectl zonal move data -n shop --to-zone us-west-2b`", "`kubectl zonal move data -n shop --rollback`"
		follow           = "`kubectl zonal move volumemove/evacuate -n shop`"
		held, managed    = "fault data Moving, note app Moving", "note app Moving, note data Moving"
	)
	fenced := func(w *world) { w.moving(move.Fenced, nil) }
	owned := func(w *world) {
		w.volumeMove(v1alpha1.ReplicaMoving).Status.Message = "app: waiting for EC2"
		fenced(w)
	}
	offered := func(r *move.Record) { r.NewVolume, r.Offered = "new", true }
	situations := []situation{
		{"prepared", func(w *world) { w.moving(move.Protected, nil) }, "note data Moving", []string{"can be used", resume}},
		{"fenced", fenced, held, []string{"kept in PersistentVolume pv", resume, rollback}},
		{"fenced, for a namespace's admin", func(w *world) { fenced(w); w.forbidden = []string{"persistentvolumes"} }, held, []string{resume, rollback}},
		{"fenced, for a new class", func(w *world) {
			w.moving(move.Fenced, func(r *move.Record) { r.Class = "fast" })
		}, held, []string{"--to-zone us-west-2b --to-class fast`"}},
		{"rolling back", func(w *world) { w.moving(move.RollingBack, nil) }, held, []string{"finish with " + rollback}},
		{"being deleted", func(w *world) { fenced(w); w.pvc.DeletionTimestamp = new(ago(0)) }, held, nil},
		{"deleted", func(w *world) { w.moving(move.Reserved, offered); w.pvc.Namespace = "other" }, held, []string{"--rollback --discard-writes"}},
		{"created again", func(w *world) { w.moving(move.Reserved, offered); w.unbind() }, held, nil},
		{"with a detach that fails", func(w *world) { fenced(w); failDetach(w, "is busy") }, "fault data Moving, fault data StuckDetaching, note app Moving", nil},
		{"given an empty volume", func(w *world) { fenced(w); w.bindTo("empty"); w.pod.Status.Phase = corev1.PodRunning }, "fault data EarlierVolume", []string{"Its data is in PersistentVolume pv"}},
		{"by a VolumeMove", owned, managed, []string{follow, "--cancel", "waiting for EC2"}},
		{"by a VolumeMove, for a namespace's admin", func(w *world) { owned(w); w.forbidden = []string{"persistentvolumes"} }, managed, []string{follow}},
		{"by a VolumeMove that may not be read", func(w *world) { owned(w); w.forbidden = []string{"volumemoves"} }, managed, []string{follow}},
		{"by a VolumeMove that is gone", func(w *world) { owned(w); w.customObjects = nil }, held, []string{"evacuate, which is gone", resume, rollback}},
		{"by an earlier VolumeMove of the name", func(w *world) { w.volumeMove(v1alpha1.ReplicaPreparing).UID = "later"; fenced(w) }, held, []string{resume}},
		{"with its pod evicted", func(w *world) {
			w.volumeMove(v1alpha1.ReplicaMoving)
			w.moving(move.Protected, func(r *move.Record) { r.ZoneLabel = new("") })
			w.unschedule("2 node(s) had no available volume zone")
		}, managed, nil},
		{"caught by a placeholder", func(w *world) {
			owned(w)
			pv := w.bindTo("placeholder")
			pv.Labels, pv.Spec.NodeAffinity, w.volume.Health = map[string]string{move.TemporaryKey: "x1"}, inZone("nowhere"), "Missing"
		}, managed, nil},
		{"on its new volume, where the pod may not run", func(w *world) {
			w.volumeMove(v1alpha1.ReplicaStarting)
			w.moving(move.Bound, offered)
			w.bindTo("new")
			w.pod.Spec.NodeSelector = w.a.Labels
		}, "fault app ZoneConflict, note data Moving", []string{"end the move that is under way"}},
	}
	for _, args := range [][]string{nil, {"data"}, {"pod/app"}} {
		expectFindings(t, situations, args...)
	}
}

func TestAVolumeMoveThatDoesNotGoOn(t *testing.T) {
	lease := func(w *world, age time.Duration) {
		w.more = append(w.more, &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: kube.ManagerLease}, Spec: coordinationv1.LeaseSpec{RenewTime: new(metav1.MicroTime(ago(age)))},
		})
	}
	stalled := func(w *world, phase v1alpha1.ReplicaPhase) *v1alpha1.VolumeMove {
		vm := w.volumeMove(phase)
		vm.Status.Replicas[0].LastProgressTime, vm.Status.Message = new(ago(20*time.Minute)), "waiting for pod db-1"
		return vm
	}
	const retried = "waiting for the new volume of PVC data, which is being retried: rpc error: code = Internal desc = "
	failing := func(phase v1alpha1.ReplicaPhase, message string) func(*world) {
		return func(w *world) { w.volumeMove(phase).Status.Replicas[0].Message = message }
	}
	disable := func(w *world) { w.controller.Spec.Template.Spec.Containers[0].Args[0] += "=false" }
	situations := []situation{
		{"healthy", func(w *world) { w.volumeMove(v1alpha1.ReplicaMoving); lease(w, time.Second) }, "", nil},
		{"failed", func(w *world) { stalled(w, v1alpha1.ReplicaRolledBack).Status.Phase = v1alpha1.MoveFailed }, "warning evacuate MoveFailed", []string{"pod db-1", "--resume"}},
		{"stalled with its pod down", func(w *world) { stalled(w, v1alpha1.ReplicaStarting) }, "fault evacuate MoveStalled", []string{"no progress for 20m"}},
		{"stalled with its pod running", func(w *world) { stalled(w, v1alpha1.ReplicaPreparing) }, "warning evacuate MoveStalled", nil},
		{"stalled between replicas", func(w *world) { stalled(w, v1alpha1.ReplicaPending) }, "warning evacuate MoveStalled", []string{"pod db-1"}},
		{"stalled, by the manager's word", func(w *world) {
			w.volumeMove(v1alpha1.ReplicaStarting).Status.Conditions = []metav1.Condition{{Type: v1alpha1.Progressing, Reason: "Stalled"}}
		}, "fault evacuate MoveStalled", []string{"nor roll it back"}},
		{"waiting for another replica", func(w *world) {
			replica := &stalled(w, v1alpha1.ReplicaPreparing).Status.Replicas[0]
			replica.LastProgressTime, replica.Message = nil, "waiting for pod db-1"
		}, "note evacuate Waiting", []string{"pod db-1"}},
		{"with no capacity, and its pod down", failing(v1alpha1.ReplicaMoving, retried+"no room (reason: ZoneCapacity)"), "fault evacuate ZoneRefused", []string{"no room", "another zone", "--cancel"}},
		{"with a bad class, and its pod running", failing(v1alpha1.ReplicaPreparing, retried+"unknown parameter"), "warning evacuate OperationFailed", []string{"unknown parameter"}},
		{"with an error of its own", failing(v1alpha1.ReplicaMoving, "pods is forbidden"), "fault evacuate OperationFailed", []string{"pods is forbidden"}},
		{"with a snapshot that is pending", failing(v1alpha1.ReplicaMoving, retried+"not yet (reason: SnapshotPending)"), "note evacuate Waiting", nil},
		{"in a plain wait", failing(v1alpha1.ReplicaMoving, "waiting for pod app to stop"), "", nil},
		{"just resumed", func(w *world) {
			stalled(w, v1alpha1.ReplicaPending).Status.Conditions = []metav1.Condition{{Type: v1alpha1.Progressing, LastTransitionTime: ago(time.Second)}}
		}, "", nil},
		{"within a long deadline", func(w *world) { stalled(w, v1alpha1.ReplicaMoving).Spec.ProgressDeadlineSeconds = 3600 }, "", nil},
		{"paused", func(w *world) { stalled(w, v1alpha1.ReplicaPreparing).Status.Phase = v1alpha1.MovePaused }, "", nil},
		{"with moves turned off", func(w *world) { w.volumeMove(v1alpha1.ReplicaPending); disable(w) }, "fault evacuate NoManager", []string{"components manager and volume-moves, or set manager.volumeMoves.enabled"}},
		{"finished, with moves turned off", func(w *world) { stalled(w, v1alpha1.ReplicaMoved).Status.Phase = v1alpha1.MoveSucceeded; disable(w) }, "", nil},
		{"with a manager that has stopped", func(w *world) { w.volumeMove(v1alpha1.ReplicaMoving); lease(w, 3*time.Minute) }, "fault evacuate NoManager", []string{"for 3m", "-c manager"}},
		{"never seen", func(w *world) {
			vm := w.volumeMove("")
			vm.Status, vm.Spec.Source = v1alpha1.VolumeMoveStatus{}, v1alpha1.MoveSource{Kind: v1alpha1.MovePVC, Name: "data"}
			w.forbidden = []string{"deployments", "leases"}
		}, "fault evacuate NoManager", []string{"seen it in 60m"}},
	}
	for _, args := range [][]string{nil, {"pvc/data"}, {"VolumeMove/evacuate"}} {
		expectFindings(t, situations, args...)
	}
	expectFindings(t, []situation{{"of another PVC", func(w *world) { stalled(w, v1alpha1.ReplicaMoving).Status.Replicas[0].PVCs = nil }, "", nil}}, "pvc/data")
}

func TestKeptVolumesAreOneFinding(t *testing.T) {
	keep := func(w *world, pvc string, until *metav1.Time) *corev1.PersistentVolume {
		pv := w.earlier(corev1.PersistentVolumeReclaimRetain)
		pv.Name, pv.Spec.Capacity = fmt.Sprint("kept-", len(w.more)), size("10Gi")
		writeRecord(pv, move.Record{ID: pv.Name, Reached: move.Finished, Claim: corev1.PersistentVolumeClaim{ObjectMeta: inShop(pvc)}, KeepUntil: until, NewVolume: "pv"})
		return pv
	}
	due := new(ago(time.Minute))
	nineteen := func(w *world) {
		keep(w, "data", new(ago(-24*time.Hour)))
		for i := range 18 {
			keep(w, fmt.Sprint("db-", i), nil)
		}
	}
	expectFindings(t, []situation{
		{"nineteen", nineteen, "warning shop KeptVolumes", []string{"19 old volumes", "190Gi", "1 will expire by 2001-09-10T01:46:40Z", "18 will not expire, because the PVC is gone", "move data -n shop --drop-old"}},
		{"with no limit", func(w *world) { keep(w, "data", nil) }, "warning data KeptVolumes", []string{"1 will never expire"}},
		{"just due", func(w *world) { keep(w, "data", due) }, "note data KeptVolumes", []string{"1 is overdue"}},
		{"with no PVC", func(w *world) { keep(w, "gone", due) }, "warning gone KeptVolumes", []string{"overdue since 2001-09-09T01:45:40Z, because the PVC is gone", "kubectl patch pv kept-1 -p"}},
		{"with the PVC on another volume", func(w *world) {
			writeRecord(keep(w, "data", due), move.Record{Reached: move.Finished, Claim: *w.pvc, KeepUntil: due, NewVolume: "other"})
		}, "warning data KeptVolumes", []string{"because the PVC is on another volume", "kubectl patch pv"}},
		{"moved twice", func(w *world) {
			writeRecord(keep(w, "data", due), move.Record{Reached: move.Finished, Claim: *w.pvc, KeepUntil: due, NewVolume: keep(w, "data", due).Name})
		}, "note data KeptVolumes", []string{"2 are overdue"}},
		{"never mounted", func(w *world) { keep(w, "data", due); w.pod.Spec.Volumes = nil }, "warning data KeptVolumes", []string{"because no pod has mounted", "--drop-old --assume-mounted"}},
		{"named, but by no container", func(w *world) { keep(w, "data", due); w.pod.Spec.Containers = nil }, "warning data KeptVolumes", []string{"because no pod has mounted"}},
		{"overdue", func(w *world) { keep(w, "data", new(ago(24*time.Hour))) }, "warning data KeptVolumes", []string{"1 is overdue", "needs the manager"}},
		{"after a rollback", func(w *world) {
			writeRecord(keep(w, "data", nil), move.Record{Reached: move.Abandoned, Claim: *w.pvc})
		}, "warning data KeptVolumes", []string{"the only copy of some writes"}},
		{"dropped", func(w *world) {
			keep(w, "data", nil).Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimDelete
		}, "", nil},
		{"in use again", func(w *world) { keep(w, "data", nil).Status.Phase = corev1.VolumeBound }, "", nil},
	})
	expectFindings(t, []situation{{"of one PVC", nineteen, "note data KeptVolumes", []string{"1 old volume of PVC data", "move data -n shop --drop-old"}}}, "pvc/data")
}

func TestTemporaryObjectsAreFindingsOnlyOnceTheirMoveHasEnded(t *testing.T) {
	temporaries := func(age time.Duration, deleted *metav1.Time) func(*world) {
		return func(w *world) {
			pv, pvc, class := w.pv.DeepCopy(), w.pvc.DeepCopy(), w.class.DeepCopy()
			pv.Name, pv.Status.Phase, pv.Spec.ClaimRef.UID = "source", corev1.VolumeReleased, "earlier"
			pvc.Name, pvc.Spec.VolumeName, pvc.Status.Phase = "target", "", corev1.ClaimPending
			class.Name, class.VolumeBindingMode = "class", nil
			for _, object := range []metav1.Object{pv, pvc, class, w.snapshotObject("VolumeSnapshot", "kube-system", "first")} {
				object.SetLabels(map[string]string{move.Key: "x1"})
				object.SetCreationTimestamp(ago(age))
				object.SetDeletionTimestamp(deleted)
			}
			pv.Labels = map[string]string{move.TemporaryKey: "x1"}
			w.more = append(w.more, pv, pvc, class)
		}
	}
	leftover := func(w *world, kind, namespace string) metav1.Object {
		object := w.snapshotObject(kind, namespace, "left")
		object.SetLabels(map[string]string{move.Key: "x1"})
		object.SetCreationTimestamp(ago(time.Hour))
		return object
	}
	sweeping := func(w *world) {
		leftover(w, "VolumeSnapshot", "shop")
		leftover(w, "VolumeSnapshotClass", "").SetLabels(map[string]string{move.Key: "x1", move.EndedKey: "shop"})
	}
	const all = "warning source MoveLeftover, warning target MoveLeftover, warning class MoveLeftover, warning first MoveLeftover"
	expectFindings(t, []situation{
		{"under way", func(w *world) { w.moving(move.Protected, nil); temporaries(time.Hour, nil)(w) }, "note data Moving", nil},
		{"just begun", temporaries(time.Second, nil), "", nil},
		{"just deleted", temporaries(time.Hour, new(ago(time.Second))), "", nil},
		{"ended", temporaries(time.Hour, nil), all, []string{"`kubectl delete pv source`", "`kubectl delete volumesnapshot first -n kube-system`"}},
		{"of another namespace", func(w *world) { leftover(w, "VolumeSnapshot", "kube-system") }, "", nil},
		{"of this namespace, by its kept volume", func(w *world) {
			leftover(w, "VolumeSnapshot", "kube-system")
			writeRecord(w.earlier(corev1.PersistentVolumeReclaimDelete), move.Record{ID: "x1", Reached: move.Finished, Claim: *w.pvc})
		}, "warning left MoveLeftover", nil},
		{"being cleaned up", func(w *world) { sweeping(w); w.volumeMove(v1alpha1.ReplicaMoving) }, "", nil},
		{"left for a manager that is not there", sweeping, "warning left MoveLeftover, warning left MoveLeftover", nil},
		{"held by a finalizer", temporaries(time.Hour, new(ago(time.Hour))), all, []string{"`kubectl describe pvc target -n shop`"}},
		{"with a damaged record", func(w *world) {
			w.moving(move.Protected, nil)
			temporaries(time.Hour, nil)(w)
			w.pv.Annotations[move.Key] = "{"
		}, "warning " + driver + " MoveLeftover", []string{"PersistentVolume pv", "Delete nothing"}},
	})
}
