package doctor

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/kube"
	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/plugin"
)

const (
	provisionerAnnotation  = "volume.kubernetes.io/storage-provisioner"
	selectedNodeAnnotation = "volume.kubernetes.io/selected-node"
	migratedAnnotation     = "pv.kubernetes.io/migrated-to"
	// CSI migration sends the StorageClasses of the in-tree plugin to the driver of this name.
	migrationDriver = "ebs.csi.aws.com"
)

func (s *state) classOf(pvc *corev1.PersistentVolumeClaim) *storagev1.StorageClass {
	return s.classes.get("", plugin.ClassName(pvc))
}

func (s *state) volumeOf(pvc *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	return s.volumes.get("", pvc.Spec.VolumeName)
}

func (s *state) provisions(class *storagev1.StorageClass) bool {
	return class.Provisioner == s.driver || (class.Provisioner == kube.InTreeProvisioner && s.driver == migrationDriver)
}

// ownClasses leaves out the temporary classes of moves.
func (s *state) ownClasses() []*storagev1.StorageClass {
	return filter(s.classes.items, func(c *storagev1.StorageClass) bool {
		return s.provisions(c) && !metav1.HasLabel(c.ObjectMeta, move.Key)
	})
}

func (s *state) serves(pv *corev1.PersistentVolume) bool {
	return (pv.Spec.CSI != nil && pv.Spec.CSI.Driver == s.driver) || pv.Annotations[migratedAnnotation] == s.driver
}

func bindsImmediately(class *storagev1.StorageClass) bool {
	return class.VolumeBindingMode == nil || *class.VolumeBindingMode == storagev1.VolumeBindingImmediate
}

// ofOtherDriver tells whether a PVC is known to be another driver's. A PVC with no class may be meant for any driver.
func (s *state) ofOtherDriver(pvc *corev1.PersistentVolumeClaim) bool {
	if pv := s.volumeOf(pvc); pv != nil {
		return !s.serves(pv) && !move.IsTemporary(pv)
	}
	if class := s.classOf(pvc); class != nil {
		return !s.provisions(class)
	}
	return cmp.Or(pvc.Annotations[provisionerAnnotation], s.driver) != s.driver
}

func (s *state) checkPVC(pvc *corev1.PersistentVolumeClaim) []Finding {
	object, m := about("pvc", pvc), s.moveOf(keyOf(pvc))
	var earlier []Finding
	if m == nil {
		earlier = s.checkEarlierVolumes(pvc)
	}
	switch users := s.users[keyOf(pvc)]; {
	case metav1.HasLabel(pvc.ObjectMeta, move.Key):
		return []Finding{{
			Severity: Note, Code: Moving, Object: object, Evidence: withoutWrapping(s.lastFailure(pvc, "ProvisioningFailed", "ProvisioningSucceeded")),
			Problem: "It is a temporary PVC of a move.", Advice: "Leave it to the move. `kubectl zonal doctor -A` says whether that is still under way.",
		}}
	case m != nil && m.holds:
		// Being Lost, deleted or unbound is part of the move. A detach that fails is not.
		if m.record != nil {
			return s.checkAttachments(m.record.Volume)
		}
		return nil
	case pvc.DeletionTimestamp != nil && len(users) > 0:
		return []Finding{{
			Severity: Note, Code: Waiting, Object: object,
			Problem: fmt.Sprintf("The PVC is being deleted, and is held by %s.", named("pod", users)),
			Advice:  "Stop the pods that use it, and the deletion completes.",
		}}
	case pvc.Status.Phase == corev1.ClaimLost:
		return []Finding{{
			Severity: Fault, Code: VolumeMissing, Object: object,
			Problem: fmt.Sprintf("The PVC has lost its PersistentVolume, %s.", pvc.Spec.VolumeName),
			Advice:  "If `kubectl zonal volumes --orphans` shows its EBS volume, create the PersistentVolume again under that name.",
		}}
	case pvc.Status.Phase != corev1.ClaimBound:
		if slices.ContainsFunc(earlier, func(f Finding) bool { return f.Severity == Fault }) {
			return earlier
		}
		return append(earlier, s.checkUnbound(pvc)...)
	}
	return slices.Concat(earlier, s.checkExpansion(pvc), s.checkModification(pvc), s.checkZone(pvc), s.checkAttachments(pvc.Spec.VolumeName),
		s.checkUsage(pvc), s.checkPolicy(pvc), s.checkSchedule(pvc))
}

// checkZone finds a volume that no node can attach.
func (s *state) checkZone(pvc *corev1.PersistentVolumeClaim) []Finding {
	object, pv := about("pvc", pvc), s.volumeOf(pvc)
	if pv == nil {
		return nil
	}
	if s.hasNoNodeIn(placeOfVolume(pv)) {
		return []Finding{{
			Severity: s.severityOfUnusable(pvc), Code: NoNodeInZone, Object: object,
			Problem: fmt.Sprintf("The volume is in %s, where the cluster has no node. Its nodes are in %s.", placeOfVolume(pv), inWords(zonesOf(s.nodes.items))),
			Advice:  "Add a node there, or " + s.adviceToMove(pvc, "ZONE") + ".",
		}}
	}
	if nodes := placeOfVolume(pv).among(s.nodes.items); s.allDown(nodes) {
		return []Finding{{
			Severity: s.severityOfUnusable(pvc), Code: NoReadyNode, Object: object,
			Problem: fmt.Sprintf("The volume is in %s, where no node is ready: there is only %s.", placeOfVolume(pv), named("node", nodes)),
			Advice: "Bring a node back, or add one there. Or, once the volume is detached, " + s.adviceToMove(pvc, "ZONE") +
				". If the whole zone is down, a VolumeMove with fromLatestSnapshot restores the newest snapshot elsewhere, and loses the writes since.",
		}}
	}
	return nil
}

// severityOfUnusable is only a warning while no pod uses the PVC: an autoscaler may add a node once a pod does.
func (s *state) severityOfUnusable(pvc *corev1.PersistentVolumeClaim) Severity {
	if len(s.users[keyOf(pvc)]) == 0 {
		return Warning
	}
	return Fault
}

func (s *state) checkUnbound(pvc *corev1.PersistentVolumeClaim) []Finding {
	object, class := about("pvc", pvc), s.classOf(pvc)
	waiting := func(problem, advice string) []Finding {
		return []Finding{{Severity: Note, Code: Waiting, Object: object, Problem: problem, Advice: advice}}
	}
	switch {
	case pvc.Spec.VolumeName != "":
		return waiting(fmt.Sprintf("The PVC waits to be bound to PersistentVolume %s.", pvc.Spec.VolumeName),
			"If this lasts, check that it exists, is unbound, and has the PVC's class, size and access modes.")
	case class == nil && s.classes.known:
		return []Finding{s.noClass(pvc)}
	}

	findings := s.checkCreatedWithoutClass(pvc)
	if class != nil && s.hasNoNodeIn(placeOfClass(class)) {
		findings = append(findings, s.classWithoutNodes(object, s.severityOfUnusable(pvc), class))
	}
	if source := s.checkSourceSnapshot(pvc); len(source) > 0 {
		return append(findings, source...)
	}
	forPod := class != nil && !bindsImmediately(class) && pvc.Annotations[selectedNodeAnnotation] == ""
	if forPod && len(s.users[keyOf(pvc)]) == 0 {
		return append(findings, waiting("The volume is created once a pod uses the PVC, and no pod does yet.", "Start a pod that uses it.")...)
	}
	if failure := s.lastFailure(pvc, "ProvisioningFailed", "ProvisioningSucceeded"); failure != "" {
		findings = append(findings, explain(object, "The volume cannot be created", failure))
	}
	switch {
	case len(findings) > 0:
		return findings
	case forPod:
		return waiting(fmt.Sprintf("The volume is created once there is a node for %s.", named("pod", s.users[keyOf(pvc)])), "Fix what keeps the pod from being scheduled.")
	}
	return waiting("The volume is being created, and no attempt has failed.", "Wait.")
}

func (s *state) noClass(pvc *corev1.PersistentVolumeClaim) Finding {
	problem := fmt.Sprintf("The PVC names the StorageClass %s, which does not exist.", plugin.ClassName(pvc))
	if plugin.ClassName(pvc) == "" {
		problem = "The PVC has no StorageClass, and no PersistentVolume matches it."
	}
	advice := "Create a StorageClass for " + s.driver + "."
	if ours := s.ownClasses(); len(ours) > 0 {
		advice = fmt.Sprintf("Create the class, or recreate the PVC with a class that exists. The driver has the %s.", named("class", ours))
	}
	return Finding{Severity: Fault, Code: NoClass, Object: about("pvc", pvc), Problem: problem, Advice: advice}
}

func (s *state) classWithoutNodes(object Object, severity Severity, class *storagev1.StorageClass) Finding {
	return Finding{
		Severity: severity, Code: NoNodeInZone, Object: object,
		Problem: fmt.Sprintf("StorageClass %s allows only %s, where the cluster has no node. Its nodes are in %s.",
			class.Name, placeOfClass(class), inWords(zonesOf(s.nodes.items))),
		Advice: "Add a node there, or recreate the class with other allowedTopologies.",
	}
}
