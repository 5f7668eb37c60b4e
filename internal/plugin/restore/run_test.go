package restore

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	k8stesting "k8s.io/client-go/testing"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

func TestThePVCIsAsItWas(t *testing.T) {
	w := newWorld(t)
	w.must(w.dynamic.Tracker().Add(&unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "storage.k8s.io/v1", "kind": "VolumeAttributesClass", "metadata": map[string]any{"name": "fast"},
	}}))
	w.take("1", "data", hour, func(s *inventory.RecoverySnapshot) {
		s.SizeGiB, s.PVC.VolumeMode, s.PVC.Filesystem, s.PVC.AccessModes = 3, "Block", "", []string{"ReadWriteOncePod"}
		s.PVC.Policy, s.PVC.AttributesClass = "nightly", "fast"
	})
	w.take("2", "log", hour, func(s *inventory.RecoverySnapshot) { s.PVC.Size, s.PVC.AttributesClass = "5Gi", "gone" })
	w.expect("--all -n drill --from-namespace shop", false, "Namespace drill created", "VolumePolicy nightly does not exist", "VolumeAttributesClass gone", "Not bound yet: data, log")
	w.expectSources("data=snap-1 log=snap-2")
	if pvc := w.pvc("data"); pvc.Spec.Resources.Requests.Storage().String() != "3Gi" || *pvc.Spec.VolumeMode != "Block" || pvc.Spec.AccessModes[0] != "ReadWriteOncePod" ||
		*pvc.Spec.StorageClassName != "gp3" || *pvc.Spec.VolumeAttributesClassName != "fast" || pvc.Annotations[v1alpha1.VolumePolicyAnnotation] != "nightly" {
		t.Errorf("got %v", pvc)
	}
	if pvc := w.pvc("log"); pvc.Spec.Resources.Requests.Storage().String() != "5Gi" || pvc.Spec.VolumeAttributesClassName != nil || pvc.Spec.AccessModes[0] != "ReadWriteOnce" {
		t.Errorf("got %v", pvc)
	}
}

func TestADryRunChangesNothing(t *testing.T) {
	for _, namespace := range []string{"shop", "new"} {
		w := newWorld(t)
		w.takeGroup("1", hour)
		w.expect("--all --dry-run --from-namespace shop -n "+namespace, false, "snap-d1", "would be created")
		for _, action := range append(w.kube.Actions(), w.dynamic.Actions()...) {
			if create, ok := action.(k8stesting.CreateActionImpl); (!ok || len(create.CreateOptions.DryRun) == 0) && action.GetVerb() != "get" && action.GetVerb() != "list" {
				t.Errorf("it sent %v", action)
			}
		}
	}
}

// Each write in turn is the first to fail, and a newer group snapshot is taken before the next run.
func TestAnInterruptedRunIsFinishedFromOneGroup(t *testing.T) {
	for allowed := range 6 {
		w := newWorld(t)
		w.takeGroup("1", hour)
		left := allowed
		interrupt := func(action k8stesting.Action) (bool, runtime.Object, error) {
			if len(action.(k8stesting.CreateActionImpl).CreateOptions.DryRun) > 0 {
				return false, nil, nil
			}
			left--
			return left < 0, nil, errors.New("connection lost")
		}
		w.kube.PrependReactor("create", "*", interrupt)
		w.dynamic.PrependReactor("create", "*", interrupt)
		w.expect("--all", true, "connection lost")

		left = 100
		w.takeGroup("2", 0)
		w.expect("--all", false)
		if allowed == 0 {
			w.expectSources("data=snap-d2 wal=snap-e2")
		} else {
			w.expectSources("data=snap-d1 wal=snap-e1")
		}
		if got := w.imports(); got != 4 {
			t.Errorf("after %d writes, there are %d imported objects", allowed, got)
		}
	}
}

func TestASecondRunSaysThatItKeepsAnOlderSnapshot(t *testing.T) {
	const keeps = "keeps the snapshot of 2027-01-07T10:00:00Z"
	w := newWorld(t)
	w.take("1", "data", 2*hour)
	w.take("2", "data", hour)
	w.expect("data --before 2027-01-07T10:30:00Z", false)
	w.expect("data --before 2027-01-07T11:30:00Z", false, "created already", keeps)
	w.expectSources("data=snap-1")
	w.bind("data", "vol-new")
	w.expect("data", false, "restored already", keeps)
}

func TestAnInterruptedRunNamesItsTime(t *testing.T) {
	w := newWorld(t)
	w.take("1", "data", 2*hour)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	r := restoration{options: options{all: true, before: ago(hour)}, cluster: w.cluster, cloud: w.inventory, now: ago(0)}
	r.env = &plugin.Env{IOStreams: genericiooptions.NewTestIOStreamsDiscard()}
	if err := r.run(ctx); err == nil || !strings.Contains(err.Error(), "with --before 2027-01-07T11:00:00Z") {
		t.Errorf("got %v", err)
	}
}

func TestAGroupBindsOnlyUntilItsWorkloadHasRun(t *testing.T) {
	w := newWorld(t)
	w.takeGroup("1", 2*hour)
	w.expect("data", false)
	w.bind("data", "vol-new")
	w.takeGroup("2", hour)
	w.expect("wal", false, "from which the rest of its group was restored")
	w.expectSources("wal=snap-e1")

	w.deletePVC("wal")
	w.take("3", "data", 0, ofVolume("vol-new"))
	w.expect("wal", false, "of different times")
	w.expectSources("wal=snap-e2")
}

func (w *world) imports() int {
	snapshots, err := volumeSnapshots(w.cluster, "").List(w.t.Context(), metav1.ListOptions{})
	w.must(err)
	all, err := contents(w.cluster).List(w.t.Context(), metav1.ListOptions{})
	w.must(err)
	return len(snapshots.Items) + len(all.Items)
}

func TestImportsAreRemovedOnceNoPVCWaits(t *testing.T) {
	w := newWorld(t)
	for i, name := range []string{"bound", "deleted", "pending", "adopted"} {
		w.take(string(rune('1'+i)), name, hour)
	}
	w.expect("--all", false)
	content, err := contents(w.cluster).Get(t.Context(), ImportOf(w.pvc("adopted")), metav1.GetOptions{})
	w.must(err)
	w.must(unstructured.SetNestedField(content.Object, "Delete", "spec", "deletionPolicy"))
	_, err = contents(w.cluster).Update(t.Context(), content, metav1.UpdateOptions{})
	w.must(err)
	w.bind("adopted", "vol-1")
	w.bind("bound", "vol-2")
	w.deletePVC("deleted")

	w.must(errors.Join(RemoveImports(t.Context(), w.cluster, "", true, io.Discard), RemoveImports(t.Context(), w.cluster, "other", false, io.Discard)))
	if got := w.imports(); got != 8 {
		t.Fatalf("a dry run and another namespace's run left %d objects", got)
	}
	w.expect("bound", false, "restored already", "Removed")
	if w.expectSources("pending=snap-3"); w.imports() != 4 {
		t.Errorf("%d objects are left", w.imports())
	}
}

func TestWaiting(t *testing.T) {
	w := newWorld(t)
	w.take("1", "data", hour)
	w.expect("data --wait --timeout 1ms", true, "still waiting for its volume")
	w.importError = "access denied"
	w.expect("data --name other --timeout 1ms", true, "has the error: access denied")
}

func TestImmediateBindingLeavesNoImport(t *testing.T) {
	w := newWorld(t)
	immediate := class("immediate")
	immediate.VolumeBindingMode = new(storagev1.VolumeBindingImmediate)
	w.add(immediate)
	w.take("1", "data", hour)
	w.dynamic.PrependReactor("get", "volumesnapshots", func(k8stesting.Action) (bool, runtime.Object, error) {
		w.bind("data", "vol-new") // The command has just seen the PVC pending.
		return false, nil, nil
	})
	if out := w.expect("data --storage-class immediate", false, "waiting for its volume"); w.imports() != 0 {
		t.Errorf("it left its import:\n%s", out)
	}
}

func TestAnEmptyReplacementIsKeptAndItsAdviceWorks(t *testing.T) {
	w := newWorld(t)
	w.take("1", "data-pg-0", 2*hour, final)
	w.add(existing("data-pg-0", 2*hour), &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "pg"}, Spec: appsv1.StatefulSetSpec{
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}},
	}})
	w.bind("data-pg-0", "vol-empty")
	w.take("2", "data-pg-0", hour, ofVolume("vol-empty"))
	w.expect("--all", false, "empty replacement")
	out := w.expect("data-pg-0", true, "never replaced", "StatefulSet pg created it", "kubectl scale sts/pg -n shop --replicas=0")
	if w.pvc("data-pg-0").UID != "old" || w.imports() != 0 {
		t.Fatal("it changed something")
	}

	w.deletePVC("data-pg-0")
	w.take("3", "data-pg-0", 0, final, ofVolume("vol-empty"))
	_, advice, _ := strings.Cut(out, "`kubectl zonal restore ")
	advice, _, _ = strings.Cut(advice, "`")
	w.expect(advice, false)
	w.expectSources("data-pg-0=snap-1")
}

func TestExistingPVCs(t *testing.T) {
	with := func(edit func(*corev1.PersistentVolumeClaim)) func(*world) {
		return func(w *world) {
			pvc := existing("data", hour)
			edit(pvc)
			w.add(pvc)
		}
	}
	live := func(w *world) { w.add(existing("data", day)); w.bind("data", "us-west-2/vol-data") }
	runChoices(t, []choiceCase{
		{"in use", "--all", live, "", "", false},
		{"in use and named", "data", live, "", "--name restores", true},
		{"the way past that", "data --name pvc/copy", live, "copy=snap-1", "", false},
		{"moved", "--all", with(func(pvc *corev1.PersistentVolumeClaim) { pvc.Spec.VolumeName = "pvc-other" }), "", "", false},
		{"being deleted", "data", with(func(pvc *corev1.PersistentVolumeClaim) { pvc.DeletionTimestamp = new(metav1.Now()) }), "", "being deleted", true},
	})
}

func TestAnAnnotationImportsNoOtherNamespacesSnapshot(t *testing.T) {
	w := newWorld(t)
	w.take("1", "data", hour)
	w.take("2", "data", hour, func(s *inventory.RecoverySnapshot) { s.PVC.Namespace = "payroll" })
	pvc := existing("data", 0)
	pvc.Annotations, pvc.Spec.DataSource = map[string]string{restoredFromKey: "snap-2"}, &corev1.TypedLocalObjectReference{Name: importPrefix + "x"}
	w.add(pvc)
	if w.expect("--all", true, "does not select"); w.imports() != 0 {
		t.Error("it imported the snapshot")
	}
}

func TestAPolicyIsReadAsTheManagerReadsIt(t *testing.T) {
	with := func(policy string) func(*world) {
		return func(w *world) {
			w.must(w.dynamic.Tracker().Add(&unstructured.Unstructured{Object: map[string]any{
				"apiVersion": v1alpha1.GroupVersion().String(), "kind": "VolumePolicy", "metadata": map[string]any{"name": "hourly"},
			}}))
			w.listed[0].PVC.Policy = policy
		}
	}
	runChoices(t, []choiceCase{
		{"turned off", "data", with("none"), "data=snap-1", "", false},
		{"capitalized", "data", with("Hourly"), "data=snap-1", "", false},
		{"missing", "data", with("Daily"), "data=snap-1", "VolumePolicy daily does not exist", false},
	})
}

func TestASnapshotIsNamedAsItIsListed(t *testing.T) {
	w := newWorld(t)
	w.takeGroup("1", 2*hour)
	w.takeGroup("2", hour)
	w.copy("d1", func(s *inventory.RecoverySnapshot) { s.Expires = ago(-hour) })
	w.copy("e1")
	w.copy("d2", pending)
	w.copy("e2")
	w.onlyEast()
	w.down = west
	out := w.expect("--all", false, "newer snapshot, us-east-1/snap-cd2", "newer snapshot, us-east-1/snap-ce2", "us-east-1/snap-cd1 can be pruned")
	w.bind("data", "vol-new")
	out += w.expect("data", false, "restored already")
	out += w.expect("--snapshot us-east-1/snap-ce2 --name alone", false)
	if strings.Contains(out, "snap-d") || strings.Contains(out, "snap-e") {
		t.Errorf("it names an original that cannot be listed:\n%s", out)
	}
}
