package move

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestRollbackNeedsDiscardWritesOnceThePVCMayHaveUsedTheNewVolume(t *testing.T) {
	m := &mover{move: &Move{}, namespace: "db", name: "data", record: &Record{ID: "abc"}}
	pv := &corev1.PersistentVolume{}
	m.setClaimRef(pv, m.name, "")
	if err := m.checkDiscardWrites(t.Context(), pv); err != nil {
		t.Errorf("a volume that is only reserved: %v", err)
	}
	m.record.Offered = true
	if m.checkDiscardWrites(t.Context(), pv) == nil {
		t.Error("a volume whose PVC may have come and gone needs no consent")
	}
}

func TestRollbackWaitsForARestoreThatMayHaveMadeAVolume(t *testing.T) {
	for warning, want := range map[string]bool{
		"": false,
		`storageclass.storage.k8s.io "zonal-move-x" not found`:                false,
		"failed to provision volume: rpc error: code = DeadlineExceeded desc": false,
		"failed to provision volume: rpc error: code = Unavailable desc":      false,
		"failed to provision volume: rpc error: code = InvalidArgument desc":  true,
	} {
		if got := isFinal(warning); got != want {
			t.Errorf("%q is final: %t, want %t", warning, got, want)
		}
	}
}
