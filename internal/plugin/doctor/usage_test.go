package doctor

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/internal/usage"
)

func (w *world) askNodes(_ context.Context, attached plugin.Attached) plugin.Usages {
	usages := plugin.Usages{}
	for node, pvs := range attached {
		for _, pv := range pvs {
			w.usage.Node = node
			usages[pv] = w.usage
		}
	}
	return usages
}

// fill makes the PVC one of 100Gi that may be expanded.
func (w *world) fill(bytesPercent, inodesPercent int64) {
	w.class.AllowVolumeExpansion = new(true)
	w.pvc.Spec.Resources.Requests, w.pvc.Status.Capacity = size("100Gi"), size("100Gi")
	w.usage.Bytes = usage.Counts{Used: bytesPercent << 30, Available: (100 - bytesPercent) << 30}
	w.usage.Inodes = usage.Counts{Used: inodesPercent * 1000, Available: (100 - inodesPercent) * 1000}
}

func (w *world) crash() {
	w.pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}}}
}

func TestAFullDisk(t *testing.T) {
	const (
		full, nearly = "fault data VolumeFull", "warning data VolumeNearlyFull"
		expand       = "`kubectl patch pvc data -n shop -p '{\"spec\":{\"resources\":{\"requests\":{\"storage\":\"150Gi\"}}}}'`"
	)
	situations := []situation{
		{"with room", func(w *world) { w.fill(89, 89) }, "", nil},
		{"nearly", func(w *world) { w.fill(93, 1) }, nearly, []string{"93% of its 100.0 GiB are used, and 7.0 GiB are left", expand, "A VolumePolicy"}},
		{"under a crash loop", func(w *world) { w.fill(100, 1); w.crash() }, full, []string{"the crashes of pod app", expand}},
		{"between two crashes", func(w *world) {
			w.fill(100, 1)
			exit := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, FinishedAt: ago(time.Minute)}}
			w.pod.Status.ContainerStatuses = []corev1.ContainerStatus{{LastTerminationState: exit}}
		}, full, []string{"the crashes of pod app"}},
		{"a crash with a GiB left", func(w *world) { w.fill(99, 1); w.usage.Bytes.Used *= 10; w.crash() }, nearly, nil},
		{"of inodes", func(w *world) { w.fill(5, 100) }, full, []string{"100% of its 100000 inodes", "adds inodes"}},
		{"nearly, of inodes", func(w *world) { w.fill(5, 95) }, nearly, []string{"5000 are left for new files"}},
		{"mounted read-only", func(w *world) { w.fill(100, 1); w.usage.ReadOnly = true }, "", nil},
		{"a raw block volume", func(w *world) { w.fill(100, 1); w.pvc.Spec.VolumeMode = new(corev1.PersistentVolumeBlock) }, "", nil},
		{"whose class forbids expansion", func(w *world) { w.fill(100, 1); w.class.AllowVolumeExpansion = nil }, full, []string{"kubectl patch storageclass zonal", expand}},
		{"with no class", func(w *world) { w.fill(100, 1); w.pvc.Spec.StorageClassName = new("") }, full, []string{"--to-class CLASS"}},
		{"being expanded", func(w *world) { w.fill(100, 1); w.pvc.Spec.Resources.Requests = size("120Gi") }, full + ", note data Waiting", []string{"expansion to 120Gi"}},
		{"at its type's limit", func(w *world) {
			w.fill(100, 1)
			w.volume.Type, w.pvc.Status.Capacity = "io1", size("16Ti")
		}, full, []string{"No volume of its type can be larger"}},
		{"for a user who may list little", func(w *world) {
			w.fill(100, 1)
			w.forbidden = []string{"persistentvolumes", "volumeattachments", "storageclasses", "nodes"}
		}, full, []string{expand}},
	}
	for _, args := range [][]string{nil, {"pvc/data"}, {"pod/app"}} {
		expectFindings(t, situations, args...)
	}
}

func TestUsageThatCannotBeReadIsSkipped(t *testing.T) {
	w := newWorld()
	w.fill(100, 100)
	w.usage.Err = errors.New("no exec")
	report, err := w.examine(t)
	if err != nil || len(report.Findings) > 0 || !slices.Equal(report.Skipped, []string{"the usage of 1 volume (on a: no exec)"}) {
		t.Errorf("got %+v and %v", report, err)
	}

	w.killNodeA()
	if report, err = w.examine(t); err != nil || len(report.Skipped) > 0 {
		t.Errorf("a dead node was asked: %+v, %v", report, err)
	}
}
