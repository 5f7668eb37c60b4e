//go:build move

package move

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

func TestOldVolumeIsDeletedOnlyOnceItHasExpiredAndItsSuccessorIsHealthy(t *testing.T) {
	w := newWorld(t)
	w.startDeployment()
	old := w.pvOf("data").Name
	w.startMove(deployment + toZoneB + "keepOldVolumesFor: 1d 12h")
	w.awaitPhase(v1alpha1.MoveSucceeded)
	w.deleteMove()
	w.expectOnly(1)
	until := w.recordOf(get[corev1.PersistentVolume](w, old)).KeepUntil
	if until == nil || time.Until(until.Time).Round(time.Hour) != 36*time.Hour {
		t.Fatalf("the volume is kept until %v", until)
	}

	successor := w.volumeOf("data").ID
	testutil.NoError(t, w.ec2.SetStatus(successor, sim.StatusIODisabled))
	edit(w, old, func(pv *corev1.PersistentVolume) {
		record := w.recordOf(pv)
		record.KeepUntil = new(metav1.Now())
		testutil.NoError(t, record.WriteTo(pv))
	})
	w.awaitKept(old, successor)
	w.expectOnly(1)

	testutil.NoError(t, w.ec2.SetStatus(successor, sim.StatusOK))
	w.expectOnly(0)
}

func TestOldVolumeIsKeptUntilAPodHasMountedItsSuccessor(t *testing.T) {
	w := newWorld(t)
	w.startDeployment()
	w.scaleDeployment(0)
	old := w.pvOf("data").Name
	w.startMove(deployment + toZoneB + "keepOldVolumesFor: 0s")
	w.awaitPhase(v1alpha1.MoveSucceeded)
	w.awaitKept(old, "mounted")
	w.expectOnly(1)

	w.scaleDeployment(1)
	w.expectOnly(0)
	w.expectRuns("web", zoneA, zoneB)
}

// awaitKept waits for the event that says why an expired volume is not deleted.
func (w *world) awaitKept(pv, words string) {
	w.t.Helper()
	w.awaitTrue("an event with "+words, func() bool {
		var events corev1.EventList
		testutil.NoError(w.t, w.List(w.ctx, &events, client.MatchingFields{"involvedObject.name": pv}))
		return slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return strings.Contains(e.Message, words) })
	})
}
