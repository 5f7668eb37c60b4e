package doctor

import (
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/zonal-csi/zonal/internal/kube"
	"github.com/zonal-csi/zonal/internal/volumepolicy"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

func (w *world) manager(args ...string) {
	w.controller.Spec.Template.Spec.Containers = []corev1.Container{{Name: "manager", Args: args}}
}

// policy adds a manager, and gives the PVC's class a policy.
func (w *world) policy(usedPercent int64, maxSize string) *v1alpha1.AutoExpand {
	w.fill(usedPercent, 1)
	w.manager("--enable-auto-expand")
	w.class.Annotations, w.pvc.Annotations = map[string]string{v1alpha1.VolumePolicyAnnotation: "standard"}, map[string]string{}
	threshold := new(intstr.FromString("80%"))
	spec := &v1alpha1.AutoExpand{Threshold: threshold, InodeThreshold: threshold, Step: new(intstr.FromInt32(20)), MaxSize: resource.MustParse(maxSize)}
	w.customObjects = append(w.customObjects, &v1alpha1.VolumePolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion().String(), Kind: "VolumePolicy"},
		ObjectMeta: metav1.ObjectMeta{Name: "standard"}, Spec: v1alpha1.VolumePolicySpec{AutoExpand: spec},
	})
	return spec
}

func (w *world) record(status volumepolicy.Status) {
	status.Volume = "pv"
	w.pvc.Annotations[volumepolicy.StatusAnnotation] = *status.Annotation()
}

func TestAPolicyThatDoesNotExpand(t *testing.T) {
	quota := volumepolicy.Status{Problem: volumepolicy.QuotaReached}
	expectFindings(t, []situation{
		{"one that does", func(w *world) { w.policy(50, "1Ti") }, "", nil},
		{"below a high threshold", func(w *world) { w.policy(92, "1Ti").Threshold = new(intstr.FromInt32(95)) }, "", nil},
		{"above its threshold", func(w *world) { w.policy(92, "1Ti") }, "warning data VolumeNearlyFull", []string{"standard should expand it shortly"}},
		{"at its maximum, with room", func(w *world) { w.policy(50, "100Gi") }, "note data MaxSizeReached", []string{"kubectl patch volumepolicy standard", `"maxSize":"200Gi"`}},
		{"at its maximum, above its threshold", func(w *world) { w.policy(85, "100Gi") }, "warning data MaxSizeReached", nil},
		{"at its maximum, and full", func(w *world) { w.policy(100, "100Gi") }, "fault data VolumeFull, warning data MaxSizeReached", nil},
		{"that only recommends", func(w *world) {
			w.policy(85, "1Ti").RecommendOnly = true
			w.record(volumepolicy.Status{Recommended: 120})
		}, "note data ExpansionRecommended", []string{`"storage":"120Gi"`}},
		{"beside another autoscaler", func(w *world) {
			w.policy(50, "1Ti")
			w.pvc.Annotations["resize.topolvm.io/storage_limit"] = "1Ti"
		}, "warning data OtherAutoscaler", []string{"resize.topolvm.io/storage_limit"}},
		{"misspelt on the PVC", func(w *world) {
			w.policy(50, "1Ti")
			w.pvc.Annotations[v1alpha1.VolumePolicyAnnotation] = "standart"
		}, "warning data PolicyNotFound", []string{"The cluster has VolumePolicy standard"}},
		{"turned off on the PVC", func(w *world) { w.policy(85, "100Gi"); w.pvc.Annotations[v1alpha1.VolumePolicyAnnotation] = "None" }, "", nil},
		{"for a raw block volume", func(w *world) { w.policy(85, "100Gi"); w.pvc.Spec.VolumeMode = new(corev1.PersistentVolumeBlock) }, "", nil},
		{"with no CRD or manager", func(w *world) {
			w.policy(50, "1Ti")
			w.manager()
			w.customObjects = nil
		}, "warning zonal PolicyNotFound", []string{"manager.autoExpand.enabled", "manager.snapshotSchedules.enabled"}},
		{"with the feature off, and an old record", func(w *world) {
			w.policy(50, "1Ti")
			w.record(quota)
			w.manager("--enable-auto-expand", "--enable-auto-expand=False")
		}, "warning standard NoManager", []string{"components manager and auto-expand"}},
		{"with a manager that has died", func(w *world) {
			w.policy(50, "1Ti")
			w.more = append(w.more, &coordinationv1.Lease{
				ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: kube.ManagerLease},
				Spec:       coordinationv1.LeaseSpec{RenewTime: new(metav1.MicroTime(ago(time.Hour)))},
			})
		}, "warning standard NoManager", []string{"renewed its Lease"}},
		{"for a namespace's admin", func(w *world) {
			w.policy(50, "1Ti")
			w.record(quota)
			w.forbidden = []string{"volumepolicies", "storageclasses", "deployments", "leases"}
		}, "warning data QuotaReached", nil},
		{"that may not be listed", func(w *world) { w.policy(50, "1Ti"); w.forbidden = []string{"volumepolicies"} }, "", nil},
		{"with a damaged record", func(w *world) { w.policy(50, "1Ti"); w.pvc.Annotations[volumepolicy.StatusAnnotation] = "{" }, "", nil},
	})
}

func TestEachProblemThatTheManagerRecordsHasItsOwnAdvice(t *testing.T) {
	for problem, advice := range map[volumepolicy.Problem]string{
		volumepolicy.MaxSizeReached:           `"maxSize":"2048Gi"`,
		volumepolicy.VolumeTypeLimitReached:   "a type that can be larger",
		volumepolicy.QuotaReached:             "kubectl describe resourcequota,limitrange -n shop",
		volumepolicy.ModificationLimitReached: "a larger step",
		volumepolicy.ExpansionPending:         "what that waits for",
		volumepolicy.ExpansionNotAllowed:      "Remove the cause",
		volumepolicy.FilesystemNotExpanded:    "copy the data",
		volumepolicy.VolumeUnknown:            "Fix the cause",
	} {
		expectFindings(t, []situation{{string(problem), func(w *world) {
			w.policy(85, "1Ti")
			w.record(volumepolicy.Status{Problem: problem, Message: "its own words", FullAt: ago(-time.Hour).Time})
		}, "warning data " + string(problem), []string{advice, "its own words", "full at 2001-09-09T02:46:40Z"}}})
	}
}

func TestAPolicyThatTakesNoSnapshots(t *testing.T) {
	scheduled := func(args ...string) func(*world) {
		return func(w *world) {
			w.policy(50, "1Ti")
			w.customObjects[0].(*v1alpha1.VolumePolicy).Spec = v1alpha1.VolumePolicySpec{Snapshots: &v1alpha1.SnapshotSchedule{}}
			w.manager(args...)
		}
	}
	expectFindings(t, []situation{
		{"one that does", scheduled("--enable-snapshot-schedules"), "", nil},
		{"with the feature off", scheduled("--enable-auto-expand"), "warning standard NoManager", []string{"takes no snapshots", "components manager and snapshot-schedules"}},
		{"of a raw block volume", func(w *world) { scheduled()(w); w.pvc.Spec.VolumeMode = new(corev1.PersistentVolumeBlock) }, "warning standard NoManager", nil},
	})

	w := newWorld()
	scheduled("--enable-snapshot-schedules")(w)
	w.pvc.Annotations[v1alpha1.VolumePolicyAnnotation] = "standart"
	if report, err := w.examine(t); err != nil || summary(report) != "warning data PolicyNotFound" || strings.Contains(report.Findings[0].Advice, "auto-expand") {
		t.Errorf("a misspelt policy gives %+v and %v", report, err)
	}
}
