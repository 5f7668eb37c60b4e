//go:build manager

package e2e

import (
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/volumepolicy"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

func TestManagerPolicyValidation(t *testing.T) {
	t.Parallel()
	s := begin(t)
	defaults := volumepolicy.AutoExpand{Threshold: 80, InodeThreshold: 80, Step: 20, MinStep: 1, MaxSize: 512}
	custom := volumepolicy.AutoExpand{Threshold: 75, InodeThreshold: 90, Step: 150, MinStep: 10, MaxSize: 512}
	for fields, want := range map[string]volumepolicy.AutoExpand{
		`maxSize: 512Gi`:               defaults,
		`maxSize: 0.5Ti`:               defaults,
		`maxSize: 550G, minStep: 500M`: defaults,
		`maxSize: 512Gi, threshold: 75%, inodeThreshold: 90%, step: 150%, minStep: 10Gi`:         custom,
		`maxSize: 512Gi, threshold: 75, inodeThreshold: 90, step: 150, minStep: 10G`:             custom,
		`maxSize: 512Gi, threshold: "75", inodeThreshold: "90 %", step: " 150% ", minStep: 10Gi`: custom,
	} {
		policy, err := s.tryPolicy(s.namespace, fields, metav1.DryRunAll)
		if err != nil {
			t.Errorf("{%s} is refused: %v", fields, err)
		} else if got := volumepolicy.ParseAutoExpand(policy.Spec.AutoExpand); got != want {
			t.Errorf("{%s} means %+v, want %+v", fields, got, want)
		}
	}
	for fields, want := range map[string]string{
		`threshold: 80%`:                   "maxSize: Required",
		`maxSize: 500`:                     "with its unit",
		`maxSize: "500"`:                   "with its unit",
		`maxSize: 500m`:                    "with its unit",
		`maxSize: -5Gi`:                    "with its unit",
		`maxSize: 500Mi`:                   "at least 1Gi",
		`maxSize: 500GB`:                   "maxSize",
		`maxSize: 1.2.3Gi`:                 "maxSize",
		`maxSize: 5Gi, minStep: 10`:        "with its unit",
		`maxSize: 5Gi, threshold: 0`:       "from 1 to 99,",
		`maxSize: 5Gi, threshold: 100%`:    "from 1 to 99,",
		`maxSize: 5Gi, threshold: 0.8`:     "threshold",
		`maxSize: 5Gi, inodeThreshold: -1`: "from 1 to 99,",
		`maxSize: 5Gi, step: 0%`:           "from 1 to 999",
		`maxSize: 5Gi, step: 10Gi`:         "use minStep",
	} {
		if _, err := s.tryPolicy(s.namespace, fields, metav1.DryRunAll); !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("{%s} gives %v, want an error with %q", fields, err, want)
		}
	}
	if _, err := s.tryPolicy("none", "maxSize: 5Gi", metav1.DryRunAll); !apierrors.IsInvalid(err) {
		t.Errorf("the name none gives %v", err)
	}
}

func (s *scenario) policies() dynamic.ResourceInterface {
	return s.dynamic.Resource(v1alpha1.GroupVersion().WithResource("volumepolicies"))
}

// tryPolicy creates a VolumePolicy. fields are those of autoExpand, in YAML's flow style.
func (s *scenario) tryPolicy(name, fields string, dryRun ...string) (policy v1alpha1.VolumePolicy, err error) {
	s.Helper()
	object := s.decode(fmt.Sprintf("{apiVersion: %s, kind: VolumePolicy, metadata: {name: %s}, spec: {autoExpand: {%s}}}", v1alpha1.GroupVersion(), name, fields))[0]
	if object, err = s.policies().Create(s.ctx(), object, metav1.CreateOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict}); err != nil {
		return policy, err
	}
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &policy)
	return policy, err
}

// setPolicy gives PVCs a new VolumePolicy, which has the name of their namespace.
func (s *scenario) setPolicy(fields string, pvcs ...string) {
	s.Helper()
	_, err := s.tryPolicy(s.namespace, fields)
	testutil.NoError(s, err)
	s.afterwards(func() { testutil.NoError(s, s.policies().Delete(s.ctx(), s.namespace, metav1.DeleteOptions{})) })
	for _, pvc := range pvcs {
		s.annotate(pvc, v1alpha1.VolumePolicyAnnotation+"="+s.namespace)
	}
}

func (s *scenario) annotate(pvc, annotation string) {
	s.Helper()
	s.mustKubectl("annotate", "--namespace="+s.namespace, "pvc/"+pvc, annotation)
}
