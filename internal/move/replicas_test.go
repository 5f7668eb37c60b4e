package move

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// database is a StatefulSet of three replicas that once had four, with Ready pods for some ordinals.
func database(t *testing.T, ready ...int32) (w workloads, pvcs []corev1.PersistentVolumeClaim) {
	w.sets = []appsv1.StatefulSet{fromYAML[appsv1.StatefulSet](t, "{metadata: {name: pg}, spec: {replicas: 3, volumeClaimTemplates: [{metadata: {name: data}}]}}")}
	for _, name := range []string{"data-pg-0", "data-pg-1", "data-pg-2", "data-pg-10", "data-pg-1-0"} {
		pvcs = append(pvcs, corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	for _, ordinal := range ready {
		pod := podOfSet(&w.sets[0], ordinal)
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		w.pods = append(w.pods, pod)
	}
	return w, pvcs
}

func TestReplicasThatAreDownMoveFirstInTheOrderOfTheirCreation(t *testing.T) {
	for _, c := range []struct {
		ready, given []int32
		want         string
	}{
		{ready: []int32{0, 1, 2}, want: "[pg-10 pg-2 pg-1 pg-0]"},
		{ready: []int32{1}, want: "[pg-0 pg-2 pg-10 pg-1]"},
		{ready: []int32{0, 1, 2}, given: []int32{0, 2, 0}, want: "[pg-0 pg-2]"},
	} {
		w, pvcs := database(t, c.ready...)
		replicas, err := w.replicasOfSet(&w.sets[0], c.given, pvcs)
		testutil.NoError(t, err)
		var names []string
		for _, replica := range replicas {
			names = append(names, replica.Name)
		}
		if fmt.Sprint(names) != c.want {
			t.Errorf("%+v: got %v", c, names)
		}
	}
}

func TestNoPodIsAwaitedThatTheStatefulSetWouldNotCreate(t *testing.T) {
	w, _ := database(t, 0)
	wanted := func() []string {
		return slices.DeleteFunc([]string{"data-pg-1", "data-pg-2", "data-pg-10"}, func(pvc string) bool { return !w.wantsPod(pvc) })
	}
	if got := wanted(); !slices.Equal(got, []string{"data-pg-1"}) {
		t.Errorf("with OrderedReady, pods are awaited for %v", got)
	}
	w.sets[0].Spec.PodManagementPolicy = appsv1.ParallelPodManagement
	if got := wanted(); !slices.Equal(got, []string{"data-pg-1", "data-pg-2"}) {
		t.Errorf("with Parallel, pods are awaited for %v", got)
	}
}

// sharing is a StatefulSet of two replicas, whose pods both have the PVC shared.
func sharing(t *testing.T, driver, handle string) *Engine {
	set := fromYAML[appsv1.StatefulSet](t, `{metadata: {namespace: db, name: pg}, spec: {replicas: 2, volumeClaimTemplates: [{metadata: {name: data}}],
		template: {spec: {volumes: [{name: shared, persistentVolumeClaim: {claimName: shared}}]}}}}`)
	kube := fake.NewClientset(&set)
	for name, source := range map[string]corev1.CSIPersistentVolumeSource{
		"data-pg-0": {Driver: "ebs", VolumeHandle: "vol-0"}, "data-pg-1": {Driver: "ebs", VolumeHandle: "vol-1"}, "shared": {Driver: driver, VolumeHandle: handle},
	} {
		pvc := fromYAML[corev1.PersistentVolumeClaim](t, fmt.Sprintf("{metadata: {namespace: db, name: %s}, spec: {volumeName: %[1]s}, status: {phase: Bound}}", name))
		pv := corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}}
		pv.Spec.CSI = &source
		testutil.NoError(t, errors.Join(kube.Tracker().Add(&pvc), kube.Tracker().Add(&pv)))
	}
	for ordinal := range int32(2) {
		pod := podOfSet(&set, ordinal)
		pod.Namespace = "db"
		testutil.NoError(t, kube.Tracker().Add(&pod))
	}
	return &Engine{Kube: kube, Driver: "ebs"}
}

func TestOnlyAVolumeThatMovesTiesReplicasTogether(t *testing.T) {
	set := v1alpha1.MoveSource{Kind: v1alpha1.MoveStatefulSet, Name: "pg", Ordinals: []int32{0}}
	for _, c := range []struct {
		driver, handle string
		source         v1alpha1.MoveSource
		want           string
	}{
		{"efs", "fs-1", set, "[{pg-0 [data-pg-0]}]"},
		{"efs", "fs-1", v1alpha1.MoveSource{Kind: v1alpha1.MovePVC, Name: "data-pg-0"}, "[{data-pg-0 [data-pg-0]}]"},
		{"efs", "fs-1", v1alpha1.MoveSource{Kind: v1alpha1.MovePVC, Name: "shared"}, "[{shared [shared]}]"},
		{"ebs", " Local-EBS://dev/xvdbz", set, "[{pg-0 [data-pg-0]}]"},
		{"ebs", "vol-2", set, "[{pg-0 [data-pg-0 data-pg-1 shared]}]"},
	} {
		replicas, err := sharing(t, c.driver, c.handle).Replicas(t.Context(), "db", v1alpha1.VolumeMoveSpec{Source: c.source, Zone: "us-west-2b"})
		if err != nil || fmt.Sprint(replicas) != c.want {
			t.Errorf("%+v: got %v and %v", c, replicas, err)
		}
	}
}

func TestANodeLocalVolumeIsRefusedForGood(t *testing.T) {
	engine := sharing(t, "ebs", "local-ebs://dev/xvdbz")
	engine.Inventory = func(context.Context, inventory.Request) (inventory.Report, error) {
		return inventory.Report{Volumes: []inventory.Volume{{Health: inventory.Unknown}}}, nil
	}
	_, err := engine.Plan(t.Context(), Request{Namespace: "db", PVCs: []string{"shared"}, Zone: "us-west-2b"})
	if !IsPermanent(err) || !strings.Contains(err.Error(), "node-local") {
		t.Errorf("got %v", err)
	}
}
