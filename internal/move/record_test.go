package move

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A later release must finish or roll back a move that this one began.
func TestStoredRecordIsFrozen(t *testing.T) {
	const stored = `{"id":"abc","from":"us-west-2a","to":"us-west-2c","reached":"reserved","reclaimPolicy":"Delete",` +
		`"claim":{"metadata":{"name":"data","namespace":"db"},"spec":{"resources":{}},"status":{}},"newVolume":"pv-2","offered":true,"fsType":"xfs"}`
	want := Record{
		ID: "abc", From: "us-west-2a", To: "us-west-2c", Reached: Reserved, Policy: corev1.PersistentVolumeReclaimDelete,
		Claim:     corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data", Namespace: "db"}},
		NewVolume: "pv-2", Offered: true, Filesystem: "xfs",
	}
	var read Record
	if err := json.Unmarshal([]byte(stored), &read); err != nil || !reflect.DeepEqual(read, want) {
		t.Errorf("read %+v, %v", read, err)
	}
	var pv corev1.PersistentVolume
	if err := want.WriteTo(&pv); err != nil || pv.Annotations["zonal-csi.github.io/move"] != stored || pv.Labels["zonal-csi.github.io/move"] != "abc" {
		t.Errorf("wrote %v and %v, %v", pv.Annotations, pv.Labels, err)
	}

	stages := []Stage{Protected, Fenced, Snapshotted, Restored, Reserved, Bound, Finished, RollingBack, Abandoned}
	if !slices.Equal(stages, []Stage{"protected", "fenced", "snapshotted", "restored", "reserved", "bound", "finished", "rolling-back", "abandoned"}) {
		t.Errorf("the stages are %q", stages)
	}
	names := []string{want.className(), want.sourcePVC(), want.targetPVC(), want.firstSnapshot(), want.lastSnapshot()}
	if !slices.Equal(names, []string{"zonal-move-abc", "zonal-move-abc-source", "zonal-move-abc-target", "zonal-move-abc-first", "zonal-move-abc-last"}) {
		t.Errorf("a move makes %q", names)
	}
}

func TestOnlyPredecessorsOfThePVCsVolumeAreDroppedOldestFirst(t *testing.T) {
	records := []*Record{
		{Volume: "d", NewVolume: "e"},
		{Volume: "a", NewVolume: "b"}, // The PVC was deleted with b, and recreated with an empty c.
		{Volume: "c", NewVolume: "d"},
		{Volume: "abandoned", NewVolume: "d"},
	}
	var got []string
	for _, r := range predecessors(records, "e") {
		got = append(got, r.Volume)
	}
	if want := []string{"c", "abandoned", "d"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
