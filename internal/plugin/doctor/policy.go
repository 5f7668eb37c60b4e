package doctor

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/internal/volumepolicy"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// A pvcPolicy is what is known of the automatic expansion of one PVC.
type pvcPolicy struct {
	// name is "" for a PVC that has no policy, or whose StorageClass cannot be read.
	name string
	// namedBy has the annotation.
	namedBy Object
	missing bool
	// autoExpand is nil unless the policy can be read and has it.
	autoExpand *volumepolicy.AutoExpand
	// inert is set if the policy is known to ask nothing for this PVC.
	inert           bool
	otherAutoscaler string
	unserved        bool
	// status is the manager's record, and is empty where no manager keeps it up to date.
	status                   volumepolicy.Status
	atMaxSize, overThreshold bool
}

func (s *state) policyOf(pvc *corev1.PersistentVolumeClaim) pvcPolicy {
	p := pvcPolicy{namedBy: about("pvc", pvc), otherAutoscaler: volumepolicy.OtherAutoscaler(pvc.Annotations)}
	own, ofClass := volumepolicy.ChoiceOf(pvc.Annotations), volumepolicy.Choice("")
	if class := s.classOf(pvc); class != nil && own == "" {
		ofClass, p.namedBy = volumepolicy.ChoiceOf(class.Annotations), about("storageclass", class)
	}
	if p.name = volumepolicy.Name(own, ofClass); p.name == "" && (own != "" || s.classes.known) {
		return p
	}
	policy := s.policies.get("", p.name)
	p.missing = p.name != "" && s.policies.known && policy == nil
	p.inert = plugin.IsBlock(pvc) || policy != nil && policy.Spec.AutoExpand == nil
	why, _ := s.whyNoManager(autoExpand)
	if p.unserved = why != ""; !p.unserved && !p.missing && !p.inert && p.otherAutoscaler == "" {
		p.status = volumepolicy.StatusOf(pvc.Annotations, pvc.Spec.VolumeName)
	}
	if policy != nil && !p.inert {
		p.compare(s, pvc, volumepolicy.ParseAutoExpand(policy.Spec.AutoExpand))
	}
	return p
}

func (p *pvcPolicy) compare(s *state, pvc *corev1.PersistentVolumeClaim, settings volumepolicy.AutoExpand) {
	u, known := s.usageOf(pvc)
	p.autoExpand, p.atMaxSize = &settings, sizeOf(pvc) >= settings.MaxSize
	p.overThreshold = known && (u.Bytes.Percent() >= settings.Threshold || u.Inodes.Percent() >= settings.InodeThreshold)
}

// acts tells whether the manager is known to expand the PVC at the policy's threshold.
func (p pvcPolicy) acts() bool {
	return p.autoExpand != nil && !p.autoExpand.RecommendOnly && !p.unserved && !p.atMaxSize && p.otherAutoscaler == "" && p.status.Problem == ""
}

// whyIdle ends a sentence about a policy that has not expanded a PVC.
func (p pvcPolicy) whyIdle() string {
	switch {
	case p.inert:
		return "since it has no autoExpand"
	case p.missing || p.unserved || p.atMaxSize || p.status.Problem != "":
		return "for the reason in another finding"
	case p.autoExpand == nil:
		return "so far"
	case p.autoExpand.RecommendOnly:
		return "since it has recommendOnly"
	}
	return "since its threshold is higher"
}

// namesPolicy tells whether any VolumePolicy needs to be read.
func (s *state) namesPolicy() bool {
	names := func(annotations map[string]string) bool {
		return volumepolicy.Name(volumepolicy.ChoiceOf(annotations), "") != ""
	}
	return slices.ContainsFunc(s.pvcs.items, func(pvc *corev1.PersistentVolumeClaim) bool { return names(pvc.Annotations) }) ||
		slices.ContainsFunc(s.ownClasses(), func(class *storagev1.StorageClass) bool { return names(class.Annotations) })
}

// checkPolicy reports what many PVCs share against their class or their policy, so that it is reported once.
func (s *state) checkPolicy(pvc *corev1.PersistentVolumeClaim) []Finding {
	switch p := s.policyOf(pvc); {
	case p.missing:
		return []Finding{s.policyNotFound(p.namedBy, p.name)}
	case p.inert:
		return nil
	case p.name != "" && p.otherAutoscaler != "":
		return []Finding{{
			Severity: Warning, Code: OtherAutoscaler, Object: about("pvc", pvc),
			Problem: fmt.Sprintf("The PVC has VolumePolicy %s, but the manager leaves it alone, because the annotation %s is another autoscaler's.", p.name, p.otherAutoscaler),
			Advice: fmt.Sprintf("Turn that autoscaler off for the PVC, and remove its annotations. Or keep it, and run `kubectl annotate pvc %s -n %s %s=none --overwrite`.",
				pvc.Name, pvc.Namespace, v1alpha1.VolumePolicyAnnotation),
		}}
	case p.name != "" && p.unserved:
		why, advice := s.whyNoManager(autoExpand)
		return []Finding{{
			Severity: Warning, Code: NoManager, Object: Object{Kind: "volumepolicy", Name: p.name},
			Problem: "The policy expands no PVC: " + why + ".", Advice: advice,
		}}
	case p.status.Problem != "":
		return []Finding{s.recordedProblem(pvc, p)}
	case p.atMaxSize:
		f := Finding{Severity: Note, Code: MaxSizeReached, Object: about("pvc", pvc)}
		if f.Problem, f.Advice = s.describeMaxSize(pvc, p); p.overThreshold {
			f.Severity = Warning
		}
		return []Finding{f}
	case p.status.Recommended > volumepolicy.RoundUp(*pvc.Spec.Resources.Requests.Storage()):
		return []Finding{{
			Severity: Note, Code: ExpansionRecommended, Object: about("pvc", pvc),
			Problem: fmt.Sprintf("The PVC's VolumePolicy has recommendOnly, and would have expanded it to %dGi.", p.status.Recommended),
			Advice:  s.adviceToExpand(pvc, p.status.Recommended),
		}}
	}
	return nil
}

// checkSchedule finds a policy whose snapshots no manager takes.
func (s *state) checkSchedule(pvc *corev1.PersistentVolumeClaim) []Finding {
	policy := s.policies.get("", s.policyOf(pvc).name)
	why, advice := s.whyNoManager(schedules)
	if policy == nil || policy.Spec.Snapshots == nil || why == "" {
		return nil
	}
	return []Finding{{Severity: Warning, Code: NoManager, Object: about("volumepolicy", policy), Problem: "The policy takes no snapshots: " + why + ".", Advice: advice}}
}

func (s *state) checkPolicyOfClass(class *storagev1.StorageClass) []Finding {
	if name := volumepolicy.Name("", volumepolicy.ChoiceOf(class.Annotations)); name != "" && s.policies.known && s.policies.get("", name) == nil {
		return []Finding{s.policyNotFound(about("storageclass", class), name)}
	}
	return nil
}

func (s *state) policyNotFound(namedBy Object, name string) Finding {
	f := Finding{
		Severity: Warning, Code: PolicyNotFound, Object: namedBy, Advice: "Create the policy, or correct the annotation.",
		Problem: fmt.Sprintf("The annotation %s names the VolumePolicy %q, which does not exist, so nothing is expanded or snapshotted.", v1alpha1.VolumePolicyAnnotation, name),
	}
	if len(s.policies.items) > 0 {
		f.Advice += fmt.Sprintf(" The cluster has %s.", named("VolumePolicy", s.policies.items))
	}
	if len(s.controllers.items) > 0 && s.managerArgs(autoExpand) == nil && s.managerArgs(schedules) == nil {
		f.Advice = fmt.Sprintf("No manager serves policies. For automatic expansion, %s. For snapshots, %s. %s", autoExpand.howToEnable(), schedules.howToEnable(), f.Advice)
	}
	return f
}

func (s *state) describeMaxSize(pvc *corev1.PersistentVolumeClaim, p pvcPolicy) (problem, advice string) {
	if p.autoExpand == nil {
		return "The PVC needs more than its VolumePolicy's maxSize.", "Have the policy's maxSize raised, give the PVC another policy, or delete files."
	}
	problem = fmt.Sprintf("The PVC needs more than the %dGi that VolumePolicy %s allows.", p.autoExpand.MaxSize, p.name)
	if p.atMaxSize {
		problem = fmt.Sprintf("The PVC has %dGi, and VolumePolicy %s expands none beyond %dGi.", sizeOf(pvc), p.name, p.autoExpand.MaxSize)
	}
	larger := min(2*max(p.autoExpand.MaxSize, sizeOf(pvc)), s.largestSize(pvc))
	if larger <= sizeOf(pvc) {
		return problem, s.adviceToExpand(pvc, larger)
	}
	return problem, fmt.Sprintf("Give the PVC another policy, or raise the maximum for all of this one's PVCs: "+
		"`kubectl patch volumepolicy %s --type=merge -p '{\"spec\":{\"autoExpand\":{\"maxSize\":\"%dGi\"}}}'`.", p.name, larger)
}

// recordedProblem quotes the manager.
func (s *state) recordedProblem(pvc *corev1.PersistentVolumeClaim, p pvcPolicy) Finding {
	f := Finding{
		Severity: Warning, Code: Code(p.status.Problem), Object: about("pvc", pvc), Evidence: p.status.Message,
		Problem: "The manager cannot keep the volume from filling.", Advice: "See " + s.managerLogs() + ".",
	}
	switch p.status.Problem {
	case volumepolicy.MaxSizeReached:
		f.Problem, f.Advice = s.describeMaxSize(pvc, p)
	case volumepolicy.VolumeTypeLimitReached:
		f.Problem = "The PVC needs more than the largest volume of its type."
		f.Advice = "Delete files, spread the data over several PVCs, or change to a type that can be larger."
	case volumepolicy.QuotaReached:
		f.Problem = "The namespace's quota has no room for the expansion that the PVC needs."
		f.Advice = fmt.Sprintf("Raise the quota, or delete other PVCs: see `kubectl describe resourcequota,limitrange -n %s`.", pvc.Namespace)
	case volumepolicy.ModificationLimitReached:
		f.Problem = "The volume will fill before EC2 allows its next modification."
		f.Advice = "Delete files, or slow the writer. For the future, give the policy a larger step or a lower threshold."
	case volumepolicy.ExpansionPending:
		f.Problem = "The manager cannot expand the PVC again until its last expansion has finished."
		f.Advice = fmt.Sprintf("See what that waits for, in the PVC's other findings or in `kubectl describe pvc %s -n %s`.", pvc.Name, pvc.Namespace)
	case volumepolicy.ExpansionNotAllowed:
		f.Problem, f.Advice = "The manager is not allowed to raise the PVC's request.", "Remove the cause that the message names. The manager then retries by itself."
		if !s.mayExpand(pvc) {
			f.Advice = s.adviceToExpand(pvc, halfAgain(pvc))
		}
	case volumepolicy.FilesystemNotExpanded:
		f.Problem = "The last expansion gave the filesystem no more room, so the manager makes no other."
		f.Advice = fmt.Sprintf("See the events in `kubectl describe pvc %s -n %s`. If the filesystem is at one of its limits, copy the data to a new volume.", pvc.Name, pvc.Namespace)
	case volumepolicy.VolumeUnknown:
		f.Problem, f.Advice = "The manager cannot read the volume from EC2.", "Fix the cause that the message names, or see "+s.managerLogs()+"."
	}
	if at := p.status.FullAt; at.After(s.now) {
		f.Problem += fmt.Sprintf(" The manager expects it to be full at %s.", at.UTC().Format(time.RFC3339))
	}
	return f
}
