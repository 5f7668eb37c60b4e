package move

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/testutil"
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
