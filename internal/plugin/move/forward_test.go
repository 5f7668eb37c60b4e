package move

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/zonal-csi/zonal/internal/inventory"
	engine "github.com/zonal-csi/zonal/internal/move"
)

func TestMoveDeletesNothingForAFailedVolumeAndRollsBack(t *testing.T) {
	for reached, rollback := range map[engine.Stage]string{engine.Restored: "--rollback`", engine.Reserved: "--rollback`", engine.Bound: "--rollback --discard-writes`"} {
		t.Run(string(reached), func(t *testing.T) {
			c := newCluster(t, reached)
			c.ec2["new"] = failed()
			c.fails(options{zone: "b"}, rollback)
			for _, action := range append(c.kube.Actions(), c.dynamic.Actions()...) {
				if action.GetVerb() == "delete" {
					t.Errorf("it deleted one of the %s", action.GetResource().Resource)
				}
			}
			c.succeeds(options{rollback: true, discardWrites: reached == engine.Bound})
			c.expectBoundTo("old")
		})
	}
}

func TestMoveFinishesOnAVolumeThatIsInitializingOrUnchecked(t *testing.T) {
	for _, volume := range []inventory.Volume{degraded(), unchecked()} {
		c := newCluster(t, engine.Restored)
		c.ec2["new"] = volume
		c.succeeds(options{zone: "b"})
		c.expectBoundTo("new")
		c.expectLeft("old", "new")
	}
}

func TestPVCIsNotDeletedIfItsReplacementWouldBeRefused(t *testing.T) {
	c, rejection := newCluster(t, engine.Reserved), "the label team is required"
	c.kube.PrependReactor("create", "persistentvolumeclaims", func(clienttesting.Action) (bool, runtime.Object, error) {
		_, err := c.kube.Tracker().Get(pvcResource(), "db", "data")
		if rejection == overQuota && apierrors.IsNotFound(err) {
			return false, nil, nil
		}
		return true, nil, apierrors.NewForbidden(corev1.Resource("persistentvolumeclaims"), "data", errors.New(rejection))
	})
	c.fails(options{zone: "b"}, rejection)
	if _, err := c.pvc(); err != nil {
		t.Fatal("the PVC is gone")
	}
	rejection = overQuota
	c.succeeds(options{zone: "b"})
	c.expectBoundTo("new")
}

const overQuota = "exceeded quota: storage, requested: persistentvolumeclaims=1"
