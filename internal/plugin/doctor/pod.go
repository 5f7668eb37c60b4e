package doctor

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func pvcNames(pod *corev1.Pod) (names []string) {
	for _, v := range pod.Spec.Volumes {
		switch {
		case v.PersistentVolumeClaim != nil:
			names = append(names, v.PersistentVolumeClaim.ClaimName)
		case v.Ephemeral != nil:
			names = append(names, pod.Name+"-"+v.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// pvcsOf returns the pod's PVCs that are the driver's, and the names of any that do not exist.
func (s *state) pvcsOf(pod *corev1.Pod) (pvcs []*corev1.PersistentVolumeClaim, missing []string) {
	for _, name := range pvcNames(pod) {
		switch pvc := s.pvcs.get(pod.Namespace, name); {
		case pvc == nil:
			missing = append(missing, name)
		case !s.ofOtherDriver(pvc):
			pvcs = append(pvcs, pvc)
		}
	}
	return pvcs, missing
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

// mounted tells whether kubelet has mounted the pod's volumes, which it does before it creates the sandbox.
func mounted(pod *corev1.Pod) bool {
	return pod.Status.Phase != corev1.PodPending || podCondition(pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionTrue ||
		slices.ContainsFunc(pod.Status.InitContainerStatuses, func(c corev1.ContainerStatus) bool { return c.ContainerID != "" })
}

func (s *state) checkPod(pod *corev1.Pod) (findings []Finding) {
	object := about("pod", pod)
	pvcs, missing := s.pvcsOf(pod)
	switch held := s.checkHeld(pod); {
	case pod.Status.Reason == "VolumeAttachmentLimitExceeded":
		// The pod stays as a record after its owner has replaced it.
		return []Finding{{
			Severity: Warning, Code: NodeFull, Object: object, Evidence: pod.Status.Message,
			Problem: fmt.Sprintf("Kubelet failed the pod, because node %s had no free attachment slot.", pod.Spec.NodeName),
			Advice:  "Delete the pod, and start it again if nothing has replaced it.",
		}}
	case pod.DeletionTimestamp != nil || mounted(pod):
		return nil
	case len(held) > 0:
		return held
	case len(missing) > 0:
		return []Finding{{
			Severity: Fault, Code: NoClaim, Object: object,
			Problem: fmt.Sprintf("The pod needs a PVC that does not exist: %s.", inWords(missing)),
			Advice:  "Create it in the pod's namespace, or correct the name.",
		}}
	case len(pvcs) == 0:
		return nil
	case pod.Spec.NodeName == "":
		return s.checkScheduling(pod, pvcs)
	case s.down(pod.Spec.NodeName):
		return []Finding{{
			Severity: Fault, Code: NoReadyNode, Object: object,
			Problem: fmt.Sprintf("The pod is on node %s, which is not ready.", pod.Spec.NodeName), Advice: s.adviceDeadNode(pod.Spec.NodeName),
		}}
	}
	for _, pvc := range pvcs {
		findings = append(findings, s.checkAttachedElsewhere(pod, pvc)...)
		if class := s.classOf(pvc); class != nil && !bindsImmediately(class) && pvc.Spec.VolumeName == "" && pvc.Annotations[selectedNodeAnnotation] == "" {
			findings = append(findings, Finding{
				Severity: Fault, Code: Unschedulable, Object: object,
				Problem: fmt.Sprintf("The pod sets nodeName and so bypasses the scheduler, without which PVC %s gets no volume.", pvc.Name),
				Advice:  "Choose the node with a nodeSelector on kubernetes.io/hostname instead.",
			})
		}
	}
	if s.lacksPlugin(pod.Spec.NodeName) {
		findings = append(findings, s.noPlugin(object, Fault, pod.Spec.NodeName))
	}
	if len(findings) > 0 {
		return findings
	}
	return s.checkMounting(pod, pvcs)
}

func (s *state) checkMounting(pod *corev1.Pod, pvcs []*corev1.PersistentVolumeClaim) []Finding {
	object := about("pod", pod)
	ours := func(message string) bool {
		return slices.ContainsFunc(pvcs, func(c *corev1.PersistentVolumeClaim) bool {
			return strings.Contains(message, `"`+c.Spec.VolumeName+`"`)
		})
	}
	// A user who may not list VolumeAttachments can still see their errors as events.
	if failure := s.lastFailure(pod, "FailedAttachVolume", "SuccessfulAttachVolume"); !s.attachments.known && ours(failure) {
		f := explain(object, "A volume cannot be attached", failure)
		if strings.Contains(failure, "Multi-Attach error") {
			f.Code, f.Problem, f.Advice = AttachedElsewhere, "A volume is attached to another node.", "Stop the pod that uses it there."
		} else if f.Code == OperationFailed && timedOut(failure) {
			f.Code, f.Problem, f.Advice = AttachStalled, "A volume has not been attached in time.", adviceStalledAttach
		}
		return []Finding{f}
	}
	if failure := s.lastFailure(pod, "FailedMount", "SuccessfulAttachVolume"); ours(failure) {
		return []Finding{explain(object, "A volume cannot be mounted", failure)}
	}
	if failure := s.lastFailure(pod, "FailedMapVolume", "SuccessfulAttachVolume", "SuccessfulMountVolume"); ours(failure) {
		return []Finding{explain(object, "A raw block volume cannot be mapped into the pod", failure)}
	}
	for _, pvc := range pvcs {
		if slices.ContainsFunc(s.attachmentsOf[pvc.Spec.VolumeName], func(va *storagev1.VolumeAttachment) bool { return va.Status.AttachError != nil || s.attachStalled(va) }) {
			return nil // The PVC's finding covers it.
		}
	}
	return []Finding{{
		Severity: Note, Code: Waiting, Object: object,
		Problem: fmt.Sprintf("The pod waits for its volumes on node %s, and no attempt has failed.", pod.Spec.NodeName), Advice: "Wait.",
	}}
}
