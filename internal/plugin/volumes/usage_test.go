package volumes

import (
	"context"
	"errors"
	"strings"
	"testing"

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

func (w *world) fill(bytesPercent, inodesPercent int64) {
	w.usage.Bytes = usage.Counts{Used: bytesPercent << 30, Available: (100 - bytesPercent) << 30}
	w.usage.Inodes = usage.Counts{Used: inodesPercent * 1000, Available: (100 - inodesPercent) * 1000}
}

// data returns the PVC of that name.
func (w *world) data() *corev1.PersistentVolumeClaim {
	return w.objects[1].(*corev1.PersistentVolumeClaim)
}

func expectParts(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s lacks %q", got, part)
		}
	}
}

const dataBeforeUsed = "data Bound vol-1a us-west-2a home gp3 2Gi node-1 Healthy "

func TestUsedSaysWhatIsFull(t *testing.T) {
	for want, percent := range map[string][2]int64{
		"42%": {42, 3}, "93% (NearlyFull)": {93, 3}, "100% (Full)": {100, 3}, "5% (inodes NearlyFull)": {5, 95}, "5% (inodes Full)": {5, 100},
	} {
		w := newWorld()
		w.fill(percent[0], percent[1])
		expect(t, w.run(t, options{}), header, dataBeforeUsed+want, logsRow, walRow)
	}
}

func TestUsageLeavesTheEarlierColumnsAndFieldsAsTheyWere(t *testing.T) {
	w := newWorld()
	w.fill(100, 3)
	expect(t, w.run(t, options{output: plugin.Wide}, "data"),
		"CLAIM STATUS VOLUME ZONE BACKEND TYPE SIZE NODE HEALTH IOPS THROUGHPUT ENCRYPTED PV PROBLEM USED IUSED", dataBeforeUsed+"- - false pv-0 - 100% (Full) 3%")
	expectParts(t, w.run(t, options{output: plugin.YAML}, "data"), "health: Healthy",
		"usage: | bytes: | available: 0 | used: 107374182400 | usedPercent: 100 | fullness: Full | inodes: | available: 97000 | used: 3000 | usedPercent: 3")
}

func TestUsageThatCannotBeReadIsOnlyAWarning(t *testing.T) {
	w := newWorld()
	w.usage.Err = errors.New("no exec")
	expect(t, w.run(t, options{}), header, dataBeforeUsed+"<unknown>", logsRow, walRow, "Warning: cannot read the usage of 1 volume (on node-1: no exec)")
	expectParts(t, w.run(t, options{output: plugin.YAML}), "usageError: no exec")

	w.data().Spec.VolumeMode = new(corev1.PersistentVolumeBlock)
	expect(t, w.run(t, options{}, "data"), header, dataBeforeUsed+"-")
}
