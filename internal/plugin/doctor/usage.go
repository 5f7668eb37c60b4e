package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/internal/volumepolicy"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// askNodes gets the node plugins' view.
type askNodes func(context.Context, plugin.Attached) plugin.Usages

// mountedVolumes returns the subject's filesystems that a pod has mounted. It leaves out those that checkAttachment
// reports as on a dead node.
func (s *state) mountedVolumes(sub subject) plugin.Attached {
	attached := plugin.Attached{}
	for _, pvc := range sub.pvcs {
		if pvc.Status.Phase != corev1.ClaimBound || plugin.IsBlock(pvc) {
			continue
		}
		for _, pod := range s.users[keyOf(pvc)] {
			node, pv := pod.Spec.NodeName, pvc.Spec.VolumeName
			there := !s.attachments.known || !s.down(node) && slices.ContainsFunc(s.attachmentsOf[pv], func(va *storagev1.VolumeAttachment) bool {
				return va.Spec.NodeName == node && va.Status.Attached
			})
			if there && mounted(pod) && pod.DeletionTimestamp == nil && !slices.Contains(attached[node], pv) {
				attached[node] = append(attached[node], pv)
			}
		}
	}
	return attached
}

// usageOf is not known for a volume that is not mounted, and is of no interest for one that nothing can write to.
func (s *state) usageOf(pvc *corev1.PersistentVolumeClaim) (_ plugin.VolumeUsage, known bool) {
	u, asked := s.usages[pvc.Spec.VolumeName]
	return u, asked && u.Err == nil && !u.ReadOnly
}

func (s *state) checkUsage(pvc *corev1.PersistentVolumeClaim) []Finding {
	u, known := s.usageOf(pvc)
	fullness, ofInodes := plugin.FullnessOf(u.Filesystem)
	if !known || fullness == "" {
		return nil
	}
	policy := s.policyOf(pvc)
	if fullness == plugin.NearlyFull && policy.acts() && !policy.overThreshold {
		return nil // The policy's author wants it this full.
	}

	left := fmt.Sprintf("%d%% of its %s are used, and %s are left", u.Bytes.Percent(), inBytes(u.Bytes.Capacity()), inBytes(u.Bytes.Available))
	if ofInodes {
		left = fmt.Sprintf("%d%% of its %d inodes are used, and %d are left for new files", u.Inodes.Percent(), u.Inodes.Capacity(), u.Inodes.Available)
	}
	f := Finding{
		Severity: Warning, Code: VolumeNearlyFull, Object: about("pvc", pvc),
		Problem: "The filesystem is nearly full: " + left + ".", Advice: s.adviceForRoom(pvc, policy),
	}
	if fullness == plugin.Full {
		f.Severity, f.Code, f.Problem = Fault, VolumeFull, "The filesystem is full: "+left+"."
		if crashing := filter(s.users[keyOf(pvc)], s.crashes); len(crashing) > 0 {
			f.Problem += fmt.Sprintf(" That is the likely cause of the crashes of %s.", named("pod", crashing))
		}
	}
	if ofInodes {
		f.Advice += " An expansion adds inodes in proportion."
	}
	return []Finding{f}
}

// crashes also recognises a crash loop in the moments in which the container runs, or has just exited.
func (s *state) crashes(pod *corev1.Pod) bool {
	const backoffReset = 10 * time.Minute // Kubelet's.
	return slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(c corev1.ContainerStatus) bool {
		if waiting := c.State.Waiting; waiting != nil && waiting.Reason == "CrashLoopBackOff" {
			return true
		}
		last := c.State.Terminated
		if last == nil {
			last = c.LastTerminationState.Terminated
		}
		return last != nil && last.ExitCode != 0 && !s.olderThan(last.FinishedAt, backoffReset)
	})
}

func (s *state) adviceForRoom(pvc *corev1.PersistentVolumeClaim, policy pvcPolicy) string {
	const meanwhile = " Until then, only deleting files makes room."
	if wanted := pvc.Spec.Resources.Requests.Storage(); wanted.Cmp(*pvc.Status.Capacity.Storage()) > 0 {
		return fmt.Sprintf("Let the expansion to %s finish: the PVC's other findings say what it waits for.", wanted) + meanwhile
	}
	if s.moveOf(keyOf(pvc)) != nil {
		return "Let the move that is under way end, and then expand the PVC." + meanwhile
	}
	byHand := s.adviceToExpand(pvc, halfAgain(pvc))
	switch problem := policy.status.Problem; {
	case sizeOf(pvc) >= s.largestSize(pvc) || !s.mayExpand(pvc):
		return byHand
	case problem == volumepolicy.ModificationLimitReached || problem == volumepolicy.QuotaReached || problem == volumepolicy.FilesystemNotExpanded:
		return fmt.Sprintf("See the PVC's finding %s, which holds up an expansion by hand too.", problem) + meanwhile
	case policy.acts() && policy.overThreshold:
		return fmt.Sprintf("VolumePolicy %s should expand it shortly. If it does not, see %s. %s", policy.name, s.managerLogs(), byHand)
	case policy.otherAutoscaler != "":
		return fmt.Sprintf("See why the autoscaler of the annotation %s has not expanded it. %s", policy.otherAutoscaler, byHand)
	case policy.name != "":
		return fmt.Sprintf("%s VolumePolicy %s does not, %s.", byHand, policy.name, policy.whyIdle())
	}
	return fmt.Sprintf("%s A VolumePolicy, named in the annotation %s, does that unattended.", byHand, v1alpha1.VolumePolicyAnnotation)
}

func sizeOf(pvc *corev1.PersistentVolumeClaim) cloud.GiB {
	return volumepolicy.RoundUp(*pvc.Status.Capacity.Storage())
}

// halfAgain is a large step, since EC2 allows only four modifications a day.
func halfAgain(pvc *corev1.PersistentVolumeClaim) cloud.GiB { return sizeOf(pvc) + (sizeOf(pvc)+1)/2 }

// largestSize is that of any type, if EC2 could not be asked.
func (s *state) largestSize(pvc *corev1.PersistentVolumeClaim) cloud.GiB {
	return cloud.VolumeType(s.described[pvc.Spec.VolumeName].Type).Limits().MaxSize
}

// mayExpand is false if the API server is known to reject a larger request.
func (s *state) mayExpand(pvc *corev1.PersistentVolumeClaim) bool {
	if class := s.classOf(pvc); class != nil {
		return ptr.Deref(class.AllowVolumeExpansion, false)
	}
	return !s.classes.known && plugin.ClassName(pvc) != ""
}

// adviceToExpand includes whatever must come before the request.
func (s *state) adviceToExpand(pvc *corev1.PersistentVolumeClaim, size cloud.GiB) string {
	largest, class := s.largestSize(pvc), plugin.ClassName(pvc)
	request := fmt.Sprintf("`kubectl patch pvc %s -n %s -p '{\"spec\":{\"resources\":{\"requests\":{\"storage\":\"%dGi\"}}}}'`", pvc.Name, pvc.Namespace, min(size, largest))
	switch {
	case sizeOf(pvc) >= cloud.LargestVolume:
		return "No EBS volume can be larger. Delete files, or spread the data over several PVCs."
	case sizeOf(pvc) >= largest:
		return fmt.Sprintf("No volume of its type can be larger. Delete files, or change it to gp3, which takes %d GiB.", cloud.GP3.Limits().MaxSize)
	case s.mayExpand(pvc):
		return "To expand it now, run " + request + "."
	case class == "":
		return fmt.Sprintf("Kubernetes expands no PVC that has no StorageClass. Delete files, or stop its pods, give it a class with "+
			"`kubectl zonal move %s -n %s --to-class CLASS`, and then run %s.", pvc.Name, pvc.Namespace, request)
	case s.classOf(pvc) == nil:
		return fmt.Sprintf("Create the StorageClass %s, which is gone, with allowVolumeExpansion: true. Then run %s.", class, request)
	}
	return fmt.Sprintf("Its StorageClass does not allow expansion. Run `kubectl patch storageclass %s -p '{\"allowVolumeExpansion\":true}'`, and then %s.", class, request)
}
