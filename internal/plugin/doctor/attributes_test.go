package doctor

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

func TestAVolumeCreatedWithoutItsAttributesClassIsAFault(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*world)
		want   string
	}{
		"the class was ignored":          {func(*world) {}, "fault data AttributesClassIgnored"},
		"the class was applied":          {func(w *world) { w.pv.Spec.VolumeAttributesClassName = new("fast") }, "note data Waiting"},
		"the PVC names none":             {func(w *world) { w.pvc.Spec.VolumeAttributesClassName = new("") }, "note data Waiting"},
		"the volume is an earlier PVC's": {func(w *world) { w.pv.Spec.ClaimRef.UID = "earlier" }, "note data Waiting"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			w.unbind()
			w.pvc.Spec.VolumeAttributesClassName, w.pv.Spec.ClaimRef.UID = new("fast"), w.pvc.UID
			c.change(w)
			report, err := w.examine(t, "pvc/data")
			if got := summary(report); err != nil || got != c.want {
				t.Errorf("got %q and %v, want %q", got, err, c.want)
			}
		})
	}
}

func TestAChangeOfAttributesClassThatNeverBeginsIsAFaultWithoutTheV1API(t *testing.T) {
	for name, c := range map[string]struct {
		hasV1         bool
		current, want string
	}{
		"1.33":               {false, "slow", "fault data AttributesClassIgnored"},
		"1.33, once applied": {false, "fast", ""},
		"1.34":               {true, "slow", "note data Waiting"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			w.pvc.Spec.VolumeAttributesClassName, w.pvc.Status.CurrentVolumeAttributesClassName = new("fast"), &c.current
			kube := fake.NewClientset(w.pvc, w.pv, w.a)
			kube.PrependReactor("list", "volumeattributesclasses", func(action clienttesting.Action) (bool, runtime.Object, error) {
				return !c.hasV1, nil, apierrors.NewNotFound(action.GetResource().GroupResource(), "")
			})
			s, err := doctor{kube: kube, dynamic: w.custom(t), driver: driver, namespace: "shop"}.read(t.Context(), false)
			if err != nil {
				t.Fatal(err)
			}
			findings := s.checkPVC(w.pvc)
			if got := summary(Report{Findings: findings}); got != c.want {
				t.Fatalf("got %q, want %q", got, c.want)
			}
			if len(findings) > 0 && strings.Contains(findings[0].Advice, "public.ecr.aws/csi-components") == c.hasV1 {
				t.Errorf("the advice is %q", findings[0].Advice)
			}
		})
	}
}
