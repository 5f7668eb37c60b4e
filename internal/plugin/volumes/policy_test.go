package volumes

import (
	"errors"
	"slices"
	"testing"

	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/internal/volumepolicy"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

func (w *world) custom() dynamic.Interface {
	resource := v1alpha1.GroupVersion().WithResource("volumepolicies")
	var objects []runtime.Object
	for _, name := range w.policies {
		policy := &unstructured.Unstructured{}
		policy.SetGroupVersionKind(v1alpha1.GroupVersion().WithKind("VolumePolicy"))
		policy.SetName(name)
		objects = append(objects, policy)
	}
	client := dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{resource: "VolumePolicyList"}, objects...)
	client.PrependReactor("list", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		if slices.Contains(w.forbidden, resource.Resource) {
			return true, nil, apierrors.NewForbidden(resource.GroupResource(), "", errors.New("no"))
		}
		return len(objects) == 0, nil, apierrors.NewNotFound(resource.GroupResource(), "")
	})
	return client
}

func TestPolicy(t *testing.T) {
	w := newWorld()
	w.objects = append(w.objects, &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: "zonal", Annotations: map[string]string{v1alpha1.VolumePolicyAnnotation: "standard"}},
	})
	w.data().Spec.StorageClassName = new("zonal")
	annotations := w.data().Annotations
	shows := func(want string) {
		t.Helper()
		expect(t, w.run(t, options{}, "data", "wal"), header+" POLICY", dataRow+" "+want, walRow+" -")
	}
	shows("standard (PolicyNotFound)")
	w.policies = []string{"standard", "large"}
	shows("standard")

	w.forbidden = []string{"storageclasses"}
	expect(t, w.run(t, options{}, "data"), header, dataRow, "Warning: a policy that a StorageClass names is not shown: storageclasses.storage.k8s.io is forbidden: no")
	w.forbidden, annotations[v1alpha1.VolumePolicyAnnotation] = nil, "none"
	expect(t, w.run(t, options{}, "data"), header, dataRow)

	annotations[v1alpha1.VolumePolicyAnnotation] = "typo"
	shows("typo (PolicyNotFound)")
	w.forbidden = []string{"volumepolicies"}
	shows("typo")

	w.forbidden, annotations[v1alpha1.VolumePolicyAnnotation] = nil, " Large "
	record := func(s volumepolicy.Status) { annotations[volumepolicy.StatusAnnotation] = *s.Annotation() }
	record(volumepolicy.Status{Volume: "pv-0", Recommended: 3})
	shows("large (recommends 3Gi)")
	record(volumepolicy.Status{Volume: "an-earlier-pv", Problem: volumepolicy.QuotaReached})
	shows("large")
	record(volumepolicy.Status{Volume: "pv-0", Problem: volumepolicy.QuotaReached, Message: "no room"})
	shows("large (QuotaReached)")
	expectParts(t, w.run(t, options{output: plugin.YAML}), "policy: | message: no room | name: large | problem: QuotaReached")
}
