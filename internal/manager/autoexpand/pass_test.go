package autoexpand

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	clienttesting "k8s.io/client-go/testing"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/usage"
	"github.com/zonal-csi/zonal/internal/volumepolicy"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

func resourceQuota(name corev1.ResourceName, hard, used string, spec corev1.ResourceQuotaSpec) []*quota {
	return []*quota{new(quotaOf(&corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "team"}, Spec: spec, Status: corev1.ResourceQuotaStatus{
		Hard: corev1.ResourceList{name: resource.MustParse(hard)}, Used: corev1.ResourceList{name: resource.MustParse(used)},
	}}))}
}

func TestRequest(t *testing.T) {
	const ofClass = ".storageclass.storage.k8s.io/requests.storage"
	for name, c := range map[string]struct {
		given func(*harness)
		want  cloud.GiB
	}{
		"at the threshold":           {func(*harness) {}, 120},
		"below the threshold":        {func(h *harness) { h.fillTo(79) }, 100},
		"at the threshold of inodes": {func(h *harness) { h.fillTo(10); h.inodePercent = 80 }, 120},
		"full":                       {func(h *harness) { h.fillTo(100) }, 127},
		"minStep":                    {func(h *harness) { h.policy.Spec.AutoExpand.MinStep = new(resource.MustParse("50G")) }, 147},
		"maxSize":                    {func(h *harness) { h.policy.Spec.AutoExpand.MaxSize = resource.MustParse("120G") }, 111},
		"quota": {func(h *harness) {
			h.quotas = resourceQuota("requests.storage", "310Gi", "300Gi", corev1.ResourceQuotaSpec{})
		}, 110},
		"quota of its class": {func(h *harness) {
			h.quotas = resourceQuota("gp3"+ofClass, "105Gi", "100Gi", corev1.ResourceQuotaSpec{})
		}, 105},
		"quota of another class": {func(h *harness) { h.quotas = resourceQuota("io2"+ofClass, "0", "0", corev1.ResourceQuotaSpec{}) }, 120},
		"quota that is exceeded": {func(h *harness) {
			h.quotas = resourceQuota("requests.storage", "10Gi", "300Gi", corev1.ResourceQuotaSpec{})
		}, 100},
		"quota of another scope": {func(h *harness) {
			h.quotas = resourceQuota("requests.storage", "0", "0", corev1.ResourceQuotaSpec{Scopes: []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeVolumeAttributesClass}})
		}, 120},
		"LimitRange": {func(h *harness) {
			h.quotas = []*quota{new(limitRangeOf(&corev1.LimitRange{Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{
				{Type: corev1.LimitTypePersistentVolumeClaim, Max: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("115Gi")}},
			}}}))}
		}, 115},
		"the type's limit": {func(h *harness) {
			h.volume.Type, h.policy.Spec.AutoExpand.MinStep = "standard", new(resource.MustParse("2Ti"))
		}, 1024},
		"the PVC's policy wins":    {func(h *harness) { h.class.choice = "none"; h.annotate(v1alpha1.VolumePolicyAnnotation, " Databases ") }, 120},
		"the PVC opts out":         {func(h *harness) { h.annotate(v1alpha1.VolumePolicyAnnotation, "none") }, 100},
		"a garbled status":         {func(h *harness) { h.annotate(volumepolicy.StatusAnnotation, "{") }, 120},
		"another autoscaler":       {func(h *harness) { h.annotate("resize.topolvm.io/storage_limit", "1Ti") }, 100},
		"another driver":           {func(h *harness) { h.annotate("volume.kubernetes.io/storage-provisioner", "efs.csi.aws.com") }, 100},
		"no usage":                 {func(h *harness) { h.usageErr = errors.New("connection refused") }, 100},
		"usage of an old mount":    {func(h *harness) { h.nodes = nil }, 100},
		"read-only":                {func(h *harness) { h.readOnly = true }, 100},
		"a modification under way": {func(h *harness) { h.volume.Modification = &inventory.Modification{InProgress: true, Started: h.now} }, 100},
		"raw block": {func(h *harness) {
			h.edit(func(p *corev1.PersistentVolumeClaim) { p.Spec.VolumeMode = new(corev1.PersistentVolumeBlock) })
		}, 100},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.fillTo(80)
			c.given(h)
			h.run(2 * time.Minute)
			h.wantRequest(c.want)
		})
	}
}

func TestProblemIsReportedOnce(t *testing.T) {
	for problem, given := range map[volumepolicy.Problem]func(*harness){
		volumepolicy.MaxSizeReached: func(h *harness) { h.policy.Spec.AutoExpand.MaxSize = resource.MustParse("100Gi") },
		volumepolicy.QuotaReached: func(h *harness) {
			h.quotas = resourceQuota("requests.storage", "100Gi", "100Gi", corev1.ResourceQuotaSpec{})
		},
		volumepolicy.ExpansionNotAllowed: func(h *harness) { h.class.allowsExpansion = false },
		volumepolicy.VolumeUnknown:       func(h *harness) { h.inventoryErr = errors.New("RequestLimitExceeded") },
		volumepolicy.ExpansionPending:    func(*harness) {},
		volumepolicy.FilesystemNotExpanded: func(h *harness) {
			h.run(time.Minute)
			h.complete()
			h.filesystemGiB = 100
		},
	} {
		t.Run(string(problem), func(t *testing.T) {
			h := newHarness(t)
			h.fillTo(100)
			given(h)
			h.run(10 * time.Minute)
			h.wantProblem(problem, "100% full", "no time left")
			writes, request := h.writes(), h.request()
			h.run(time.Hour)
			h.restart()
			h.run(time.Hour)
			if h.wantRequest(request); h.writes() != writes {
				t.Errorf("%d writes while nothing changed: %q", h.writes()-writes, h.events)
			}
		})
	}
}

func TestProblemEndsWithItsCause(t *testing.T) {
	h := newHarness(t)
	h.fillTo(90)
	h.policy.Spec.AutoExpand.MaxSize = resource.MustParse("100Gi")
	h.run(time.Minute)
	h.wantProblem(volumepolicy.MaxSizeReached)
	h.policy.Spec.AutoExpand.MaxSize = resource.MustParse("1Ti")
	h.run(time.Minute)
	if h.wantRequest(120); h.status().Problem != "" || h.policy.Status.Conditions[0].Status != metav1.ConditionFalse {
		t.Errorf("still %+v and %+v", h.status(), h.policy.Status)
	}
}

func TestIdleVolumeCostsNothing(t *testing.T) {
	h := newHarness(t)
	h.run(time.Hour)
	if h.writes() != 1 || h.inventoryReads > 0 || h.policy.Status.AutoExpand.PVCs != 1 {
		t.Errorf("%d writes and %d reads of EC2, want only the status of the policy: %+v", h.writes(), h.inventoryReads, h.policy.Status)
	}
}

func TestStepLastsUntilTheNextModification(t *testing.T) {
	h := newHarness(t)
	h.fillTo(70)
	h.bytesPerSecond = 20 * mib
	h.run(10 * time.Minute)
	if free, inAnHour := h.request().Bytes()-h.usedBytes, 3600*h.bytesPerSecond; free < inAnHour || free > 2*inAnHour {
		t.Errorf("%dGi leave %d bytes, for a writer of %d an hour", h.request(), free, inAnHour)
	}
}

func TestFourthModificationLastsADayThroughRestarts(t *testing.T) {
	h := newHarness(t)
	h.fillTo(79)
	h.bytesPerSecond = 4 * mib
	for range 4 {
		for h.restart(); int64(h.request()) == h.filesystemGiB; {
			h.run(tick)
		}
		h.complete()
	}
	request, limitEnds := h.request(), h.status().Modifications[0].Time.Add(24*time.Hour)
	if h.run(limitEnds.Sub(h.now)); h.usedBytes >= h.filesystemGiB*gib {
		t.Errorf("full before EC2 allows the next modification: %q", h.events)
	}
	h.wantRequest(request)
}

func TestOthersModificationsCountTowardsTheLimit(t *testing.T) {
	h := newHarness(t)
	h.fillTo(70)
	for size := range int64(4) {
		h.run(time.Minute)
		h.edit(func(p *corev1.PersistentVolumeClaim) {
			p.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: *resource.NewQuantity((101+size)*gib, resource.BinarySI)}
		})
		h.complete()
	}
	h.run(time.Minute)
	h.restart()
	h.bytesPerSecond = 4 * mib
	h.run(10 * time.Minute)
	h.wantProblem(volumepolicy.ModificationLimitReached, "four in 24 hours", "until about 2027-01-02 00:0", "has about 14")
	if h.usedBytes > h.filesystemGiB*gib*80/100 {
		t.Error("the warning was meant to come before the threshold")
	}
	left := float64(h.filesystemGiB*gib-h.usedBytes) / float64(h.bytesPerSecond)
	if got := h.gauge("zonal_auto_expand_time_left_seconds"); h.gauge("zonal_auto_expand_problem") != 1 || math.Abs(got-left) > 1 {
		t.Errorf("the metric has %.0f s left, want %.0f", got, left)
	}
	h.run(23 * time.Hour)
	h.wantRequest(104)
	if h.run(time.Hour); h.request() == 104 {
		t.Error("not expanded once the limit allows it")
	}
}

func TestOneLargeFileIsNoRate(t *testing.T) {
	h := newHarness(t)
	h.run(time.Minute)
	h.fillTo(85)
	h.run(time.Minute)
	h.wantRequest(120)
}

func TestRecommendOnly(t *testing.T) {
	h := newHarness(t)
	h.fillTo(85)
	h.policy.Spec.AutoExpand.RecommendOnly = true
	h.run(time.Hour)
	h.wantRequest(100)
	h.wantEvent("ExpansionRecommended", "to 120Gi")
	if len(h.events) != 1 || h.gauge("zonal_auto_expand_recommended_size_bytes") != 120*gib {
		t.Errorf("want one event, and the size as a metric: %q", h.events)
	}
	h.class.choice = ""
	if h.run(tick); len(h.pvc().Annotations) > 0 {
		t.Errorf("left without a policy: %v", h.pvc().Annotations)
	}
}

func TestRefusedRequestIsNoModification(t *testing.T) {
	h := newHarness(t)
	h.fillTo(85)
	h.refusePatches(apierrors.NewForbidden(corev1.Resource("persistentvolumeclaims"), "data", errors.New("a webhook says no")))
	h.run(time.Hour)
	h.wantProblem(volumepolicy.ExpansionNotAllowed, "a webhook says no")
	if len(h.status().Modifications) > 0 || len(h.events) != 1 {
		t.Errorf("%+v, with the events %q", h.status(), h.events)
	}
}

func TestUnresponsiveFilesystemIsNotTakenForUnmounted(t *testing.T) {
	h := newHarness(t)
	h.controller.readUsage = func(context.Context, string) (usage.Report, error) {
		return usage.Report{Unresponsive: []string{"pv"}}, nil
	}
	h.run(time.Minute)
	if c := h.policy.Status.Conditions[0]; c.Reason != string(volumepolicy.UsageUnknown) || !strings.Contains(c.Message, "node a: the filesystem does not respond") {
		t.Errorf("the condition is %+v", c)
	}
}

func TestUnwatchedPVCsAreReported(t *testing.T) {
	h := newHarness(t)
	h.usageErr = errors.New("connection refused")
	h.run(time.Minute)
	if c := h.policy.Status.Conditions[0]; c.Reason != string(volumepolicy.UsageUnknown) || !strings.Contains(c.Message, "node a: connection refused") {
		t.Errorf("the condition is %+v", c)
	}
	h.annotate(v1alpha1.VolumePolicyAnnotation, "databses")
	h.run(time.Minute)
	if h.wantEvent("PolicyNotFound", `"databses"`); len(h.events) != 1 {
		t.Errorf("want one event: %q", h.events)
	}
}

func TestFullXFSIsSizedByItsBytes(t *testing.T) {
	requestWith := func(files func(*harness) int64) cloud.GiB {
		h := newHarness(t)
		h.fillTo(90)
		h.policy.Spec.AutoExpand.MaxSize = resource.MustParse("1Ti")
		h.bytesPerSecond, h.xfsFiles = 20*mib, func() int64 { return files(h) }
		h.volume.Modification = &inventory.Modification{InProgress: true, Started: h.now, SizeGiB: 100}
		h.run(10 * time.Minute)
		h.volume.Modification = nil
		if h.run(tick); h.status().Problem == volumepolicy.MaxSizeReached {
			t.Errorf("1Ti is forecast to fill: %q", h.events)
		}
		return h.request()
	}
	oneFile := requestWith(func(*harness) int64 { return 100 })
	manyFiles := requestWith(func(h *harness) int64 { return 100 + (h.usedBytes-90*gib)/mib })
	if oneFile == 100 || manyFiles != oneFile {
		t.Errorf("%dGi for a writer of one file, and %dGi for the same bytes in files of 1 MiB", oneFile, manyFiles)
	}
}

func TestReplicasShareAQuota(t *testing.T) {
	h := newHarness(t)
	h.fillTo(80)
	h.quotas = resourceQuota("requests.storage", "230Gi", "200Gi", corev1.ResourceQuotaSpec{})
	h.replica = h.pvc()
	h.replica.Name, h.replica.UID, h.replica.Spec.VolumeName = "replica", "0", "pv-replica"
	if err := errors.Join(h.kube.Tracker().Add(h.replica), h.kube.Tracker().Add(&corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "pv-replica"},
		Spec:       corev1.PersistentVolumeSpec{PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{VolumeHandle: "vol-2"}}},
	})); err != nil {
		t.Fatal(err)
	}
	h.run(minSamples * tick)
	h.wantEvent("from 100Gi to 120Gi")
	h.wantRequest(110)
	if unused := h.quotas[0].unused[""]; unused.Value() != 30*gib {
		t.Errorf("the cached quota was changed, to %s", &unused)
	}
}

func TestRecommendationFollowsThePolicy(t *testing.T) {
	h := newHarness(t)
	h.fillTo(85)
	h.policy.Spec.AutoExpand.RecommendOnly = true
	for _, step := range []int32{50, 60, 10} {
		h.policy.Spec.AutoExpand.Step = new(intstr.FromInt32(step))
		if h.run(time.Minute); h.status().Recommended != cloud.GiB(100+step) {
			t.Errorf("%dGi is recommended with a step of %d%%", h.status().Recommended, step)
		}
	}
}

func TestPVCThatCannotBeWrittenIsReported(t *testing.T) {
	for name, refusal := range map[string]error{
		"forbidden":    apierrors.NewForbidden(corev1.Resource("persistentvolumeclaims"), "data", errors.New("a webhook is the cause")),
		"webhook down": apierrors.NewInternalError(errors.New("a webhook is the cause")),
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.fillTo(85)
			h.kube.PrependReactor("patch", "*", func(clienttesting.Action) (bool, runtime.Object, error) { return refusal != nil, nil, refusal })
			h.run(10 * time.Minute)
			h.wantEvent("ExpansionNotAllowed", "a webhook is the cause")
			if c := h.policy.Status.Conditions[0]; c.Reason != string(volumepolicy.ExpansionNotAllowed) || h.gauge("zonal_auto_expand_problem") != 1 || len(h.events) != 1 {
				t.Errorf("the condition is %+v, with the events %q", c, h.events)
			}
			refusal = nil
			h.run(2 * time.Minute)
			if h.wantRequest(120); h.policy.Status.Conditions[0].Status != metav1.ConditionFalse {
				t.Errorf("still %+v", h.policy.Status)
			}
		})
	}
}

func TestVolumeThatIsLargerThanItsPVCIsExpanded(t *testing.T) {
	h := newHarness(t)
	h.volume.SizeGiB, h.filesystemGiB = 120, 120
	h.fillTo(80)
	h.run(time.Minute)
	h.wantRequest(120)
	h.complete()
	h.run(time.Minute)
	h.wantRequest(144)
}
