package doctor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/zonal-csi/zonal/internal/cause"
)

const (
	// attachGrace is far more than EC2 needs. The attacher reports no error before its own timeout, of six minutes.
	attachGrace = 90 * time.Second

	adviceStalledAttach = "See whether EC2 shows the volume as attaching, and whether the instance passes its status checks. " +
		"If it stays so, cordon the node and delete the pod, so that it starts on another, or stop and start the instance."
)

// subjectOf returns the PVC of a PV, since users know that name best, or the PV itself if it is not bound.
func (s *state) subjectOf(volume string) Object {
	if r := s.records.ByVolume[volume]; r != nil && r.UnderWay() {
		return about("pvc", &r.Claim)
	}
	if pv := s.volumes.get("", volume); pv != nil && pv.Spec.ClaimRef != nil && pv.Status.Phase == corev1.VolumeBound {
		return Object{Kind: "pvc", Namespace: pv.Spec.ClaimRef.Namespace, Name: pv.Spec.ClaimRef.Name}
	}
	return Object{Kind: "pv", Name: volume}
}

func (s *state) checkAttachments(volume string) (findings []Finding) {
	for _, va := range s.attachmentsOf[volume] {
		findings = append(findings, s.checkAttachment(va)...)
	}
	return findings
}

// timedOut recognises the timeouts of gRPC and of kube-controller-manager.
func timedOut(message string) bool {
	return strings.Contains(message, "code = DeadlineExceeded") || strings.Contains(message, "timed out waiting for external-attacher")
}

func (s *state) attachStalled(va *storagev1.VolumeAttachment) bool {
	failure := va.Status.AttachError
	return va.DeletionTimestamp == nil && !va.Status.Attached && s.olderThan(va.CreationTimestamp, attachGrace) &&
		(failure == nil || (timedOut(failure.Message) && cause.ReasonIn(failure.Message) == ""))
}

func (s *state) stalledAttach(object Object, va *storagev1.VolumeAttachment) Finding {
	f := Finding{
		Severity: Fault, Code: AttachStalled, Object: object, Advice: adviceStalledAttach,
		Problem: fmt.Sprintf("The volume has been attaching to node %s for %s, where a few seconds are usual.", va.Spec.NodeName, s.age(va.CreationTimestamp)),
	}
	if va.Status.AttachError != nil {
		f.Evidence = withoutWrapping(va.Status.AttachError.Message)
	}
	if pv := s.volumes.get("", *va.Spec.Source.PersistentVolumeName); pv != nil && awaitsInitialization(pv) {
		f.Severity, f.Code = Note, Waiting
		f.Problem = fmt.Sprintf("The volume is attached to node %s only once it is initialized, as blockAttachUntilInitialized asks.", va.Spec.NodeName)
		f.Advice = "Wait. `aws ec2 describe-volume-status` shows the progress."
	}
	return f
}

func awaitsInitialization(pv *corev1.PersistentVolume) bool {
	if pv.Spec.CSI != nil {
		for key, value := range pv.Spec.CSI.VolumeAttributes {
			if strings.EqualFold(key, "blockAttachUntilInitialized") && strings.EqualFold(value, "true") {
				return true
			}
		}
	}
	return false
}

func (s *state) checkAttachment(va *storagev1.VolumeAttachment) []Finding {
	object, node := s.subjectOf(*va.Spec.Source.PersistentVolumeName), va.Spec.NodeName
	switch detaching := va.DeletionTimestamp != nil; {
	case detaching && va.Status.DetachError != nil:
		f := explain(object, "The volume is stuck detaching from node "+node, va.Status.DetachError.Message)
		if f.Code == OperationFailed {
			f.Code = StuckDetaching
		}
		if hasReason(va.Status.DetachError.Message, cause.DetachBusy) {
			f.Problem = fmt.Sprintf("The volume is stuck detaching from node %s, whose instance still has it mounted or open.", node)
			f.Advice = "Unmount it there, or stop the instance if the node does not answer. A forced detach can lose data."
		}
		return []Finding{f}
	case s.attachStalled(va):
		return []Finding{s.stalledAttach(object, va)}
	case !detaching && !va.Status.Attached && va.Status.AttachError != nil:
		return []Finding{explain(object, "The volume cannot be attached to node "+node, va.Status.AttachError.Message)}
	case !detaching && va.Status.Attached && s.down(node):
		return []Finding{{
			Severity: Fault, Code: NodeDown, Object: object,
			Problem: fmt.Sprintf("The volume is attached to node %s, which is not ready.", node), Advice: s.adviceDeadNode(node),
		}}
	}
	return nil
}

// checkAttachedElsewhere reports a volume that is attached to another node than that of the pod that waits for it.
func (s *state) checkAttachedElsewhere(pod *corev1.Pod, pvc *corev1.PersistentVolumeClaim) (findings []Finding) {
	modes := pvc.Status.AccessModes
	if pv := s.volumeOf(pvc); pv != nil {
		modes = pv.Spec.AccessModes
	}
	if slices.Contains(modes, corev1.ReadWriteMany) || slices.Contains(modes, corev1.ReadOnlyMany) {
		return nil
	}
	for _, va := range s.attachmentsOf[pvc.Spec.VolumeName] {
		node := va.Spec.NodeName
		if node == pod.Spec.NodeName {
			continue
		}
		f := Finding{
			Severity: Fault, Code: AttachedElsewhere, Object: about("pod", pod),
			Problem: fmt.Sprintf("The pod is on node %s, but the volume of PVC %s is attached to node %s", pod.Spec.NodeName, pvc.Name, node),
		}
		holders := filter(s.users[keyOf(pvc)], func(p *corev1.Pod) bool { return p.Spec.NodeName == node && p.DeletionTimestamp == nil })
		switch {
		case s.down(node):
			f.Problem, f.Advice = f.Problem+", which is not ready.", s.adviceDeadNode(node)
		case len(holders) > 0:
			f.Problem += fmt.Sprintf(", for %s.", named("pod", holders))
			f.Advice = "Stop one of the pods, or run them on one node. A Deployment with a volume needs the strategy Recreate."
		case va.Status.DetachError != nil:
			f.Problem, f.Advice = f.Problem+", and its detach fails.", "Fix the detach error, which the finding for the PVC describes."
		default:
			f.Severity, f.Code = Note, Waiting
			f.Problem, f.Advice = f.Problem+", which is releasing it.", "Wait. If this lasts, check whether kubelet on that node can unmount it."
		}
		findings = append(findings, f)
	}
	return findings
}
