package e2e

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/testutil"
)

// shippedClass is the StorageClass that comes with the driver.
const shippedClass = "zonal"

func (s *scenario) createPVC(name, class string) {
	s.Helper()
	_, err := s.kube.CoreV1().PersistentVolumeClaims(s.namespace).Create(s.ctx(), &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: &class,
			AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		},
	}, metav1.CreateOptions{})
	testutil.NoError(s, err)
}

func (s *scenario) awaitPVC(name, state string, wanted func(corev1.PersistentVolumeClaimStatus) bool) (pvc *corev1.PersistentVolumeClaim) {
	s.Helper()
	s.await("PVC "+name+" to be "+state, func() (err error) {
		pvc, err = s.kube.CoreV1().PersistentVolumeClaims(s.namespace).Get(s.ctx(), name, metav1.GetOptions{})
		if err == nil && !wanted(pvc.Status) {
			err = fmt.Errorf("it is %s with %s and the conditions %v", pvc.Status.Phase, pvc.Status.Capacity.Storage(), pvc.Status.Conditions)
		}
		return err
	})
	return pvc
}

// persistentVolume waits for a PVC to be bound.
func (s *scenario) persistentVolume(pvc string) *corev1.PersistentVolume {
	s.Helper()
	bound := s.awaitPVC(pvc, "bound", func(status corev1.PersistentVolumeClaimStatus) bool { return status.Phase == corev1.ClaimBound })
	pv, err := s.kube.CoreV1().PersistentVolumes().Get(s.ctx(), bound.Spec.VolumeName, metav1.GetOptions{})
	testutil.NoError(s, err)
	return pv
}

func (s *scenario) volumeID(pvc string) string {
	s.Helper()
	return s.persistentVolume(pvc).Spec.CSI.VolumeHandle
}

// expectZone checks both where a PVC's volume is and where its PV says that it is.
func (s *scenario) expectZone(pvc, zone string) {
	s.Helper()
	if got := aws.ToString(s.cloudVolume(pvc).AvailabilityZone); got != zone {
		s.Errorf("the volume of PVC %s is in %s, want %s", pvc, got, zone)
	}
	want := &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}},
	}}}}
	if got := s.persistentVolume(pvc).Spec.NodeAffinity; !reflect.DeepEqual(got, want) {
		s.Errorf("the PV of PVC %s has the affinity %v, want %v", pvc, got, want)
	}
}

func (s *scenario) awaitNoPersistentVolumes() {
	s.Helper()
	s.await("the PVs to go", func() error {
		volumes, err := s.kube.CoreV1().PersistentVolumes().List(s.ctx(), metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, pv := range volumes.Items {
			if pvc := pv.Spec.ClaimRef; pvc != nil && pvc.Namespace == s.namespace {
				return fmt.Errorf("%s is %s, with the finalizers %v", pv.Name, pv.Status.Phase, pv.Finalizers)
			}
		}
		return nil
	})
}

// awaitWarning waits for a warning that `kubectl describe` would show for the named object.
func (s *scenario) awaitWarning(object, text string) {
	s.Helper()
	s.awaitEvent(object, "type=Warning", text)
}

// awaitEvent takes a field selector.
func (s *scenario) awaitEvent(object, selector, text string) {
	s.Helper()
	s.await(fmt.Sprintf("an event with %s and %q on %s", selector, text, object), func() error {
		events, err := s.kube.CoreV1().Events(s.namespace).List(s.ctx(), metav1.ListOptions{FieldSelector: selector + ",involvedObject.name=" + object})
		if err != nil {
			return err
		}
		for _, event := range events.Items {
			if strings.Contains(event.Message, text) {
				s.Logf("%s: %s: %s", object, event.Reason, event.Message)
				return nil
			}
		}
		return fmt.Errorf("it has %d others", len(events.Items))
	})
}
