package move

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAnnotationsCountAsAppliedOnlyToAVolumeWithTheOldSettings(t *testing.T) {
	const driver, applied, other = "ebs.csi.aws.com", "ebs.csi.aws.com/iops", "example.com/team"
	old := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{provisionedByKey: driver, applied: "16000", other: "shop"}}}
	for name, test := range map[string]struct {
		record Record
		want   string
	}{
		"another zone":        {Record{}, "16000"},
		"another class":       {Record{Class: "encrypted"}, ""},
		"an earlier snapshot": {Record{FromSnapshot: &EarlierSnapshot{}}, ""},
	} {
		var pv corev1.PersistentVolume
		(&mover{Engine: &Engine{Driver: driver}, record: &test.record}).inherit(&pv, old)
		if pv.Annotations[applied] != test.want || pv.Annotations[other] != "shop" {
			t.Errorf("%s: the new PV has %v, want %s=%q and the user's own", name, pv.Annotations, applied, test.want)
		}
	}
}
