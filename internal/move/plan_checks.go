package move

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/zonal-csi/zonal/internal/inventory"
)

func (v *mover) checkMovable(pvc *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume) error {
	source := csiSource(pv, v.Driver)
	// The provisioner writes the new volume's source, which cannot be edited afterwards.
	if source.FSType == "" && v.record.Filesystem == "" && ptr.Deref(pv.Spec.VolumeMode, "") != corev1.PersistentVolumeBlock {
		return permanent("the PersistentVolume %s names no filesystem, and the new one must: give it with --fs-type, or fsType", pv.Name)
	}
	if v.move.Unattended && isStatic(pv) && v.record.Policy != corev1.PersistentVolumeReclaimRetain {
		return permanent("PersistentVolume %s was not provisioned dynamically, and applying its manifest again would have the old volume deleted: "+
			"give it the reclaim policy Retain, there too", pv.Name)
	}
	if source.ReadOnly {
		return permanent("the PersistentVolume %s is read-only, which the new one would not be", pv.Name)
	}
	for key, value := range source.VolumeAttributes {
		if normalKey(key) == "partition" && strings.Trim(value, " 0") != "" {
			return permanent("the PersistentVolume %s names a partition, which the new one would not", pv.Name)
		}
	}
	if metav1.HasLabel(pvc.ObjectMeta, Key) {
		return permanent("PVC %s has the label %s, so it is a temporary one of another move", v.name, Key)
	}
	return v.checkBusy(pvc)
}

// checkBusy lets an expansion pass, since the new volume gets the size that is asked for. So it does a modification that is
// infeasible, or whose class does not exist. The manager does not wait for any: the resizer goes on with the new volume.
func (v *mover) checkBusy(pvc *corev1.PersistentVolumeClaim) error {
	modification, held := pvc.Status.ModifyVolumeStatus, blockingFinalizers(pvc)
	switch {
	case !v.move.Unattended && modification != nil && modification.Status == corev1.PersistentVolumeClaimModifyVolumeInProgress &&
		modification.TargetVolumeAttributesClassName == ptr.Deref(pvc.Spec.VolumeAttributesClassName, ""):
		return fmt.Errorf("PVC %s is being modified: let that finish", v.name)
	case len(held) == 0:
	case !v.move.Unattended:
		v.move.warn("PVC %s is replaced only once its finalizer %s is removed", v.name, held[0])
	case slices.Contains(held, cloneFinalizer):
		return waitUnbounded("PVC %s to be cloned", v.name)
	default:
		return permanent("PVC %s has the finalizer %s, which would keep it from being replaced: remove it first", v.name, held[0])
	}
	return nil
}

func checkZone(from, to string, report inventory.Report) error {
	reachable := zonesBeside(from, report)
	switch {
	case slices.Contains(reachable, to):
		return nil
	case len(reachable) == 0:
		return fmt.Errorf("the controller cannot list the zones of the region of %s", from)
	}
	return permanent("a volume in %s cannot move to %q: its region has %s", from, to, strings.Join(reachable, ", "))
}

// zonesBeside returns the zones of a zone's region.
func zonesBeside(zone string, report inventory.Report) (zones []string) {
	for _, backend := range report.Backends {
		if slices.Contains(backend.Zones, zone) {
			zones = append(zones, backend.Zones...)
		}
	}
	slices.Sort(zones)
	return slices.Compact(zones)
}

// checkClass returns the StorageClass that the new volume will have, or nil if the old one has none.
func (v *mover) checkClass(ctx context.Context, old *corev1.PersistentVolume) (*storagev1.StorageClass, error) {
	r := v.record
	class, err := v.storageClass(ctx, cmp.Or(r.Class, v.class))
	switch {
	case err != nil || r.Class == "":
	case class == nil:
		return nil, permanent("there is no StorageClass %s", r.Class)
	case class.Provisioner != v.Driver:
		return nil, permanent("the StorageClass %s has the provisioner %s, and not %s", r.Class, class.Provisioner, v.Driver)
	case !v.sameFilesystem(class, old):
		v.move.warn("PVC %s keeps its filesystem and mount options, although StorageClass %s would format a new volume with another", v.name, r.Class)
	}
	return class, err
}

// checkPods fails for a pod that the move could not stop, or would lose.
func (m *Move) checkPods(ctx context.Context, w workloads) error {
	var users []corev1.Pod
	for _, pod := range w.pods {
		for _, v := range m.movers {
			if isEphemeralIn(pod, v.name) {
				return permanent("PVC %s is an ephemeral volume of pod %s, and is deleted with it", v.name, pod.Name)
			}
			if uses(pod, v.name) && pod.Spec.NodeName != "" && named(users, pod.Name) == nil {
				users = append(users, pod)
			}
		}
	}
	if !m.Unattended {
		return nil
	}
	if i := slices.IndexFunc(users, func(pod corev1.Pod) bool { return metav1.GetControllerOf(&pod) == nil && !isTerminating(pod) }); i >= 0 {
		return barePodError(users[i])
	}
	for _, v := range m.movers {
		if pods := slices.DeleteFunc(w.templatePods(v.name), func(pod templatePod) bool { return pod.Spec.NodeName == "" }); len(pods) > 0 {
			return permanent("the template of %s has a nodeName, so its pod would not wait for the new volume: use a nodeSelector", pods[0].Name)
		}
	}
	if len(users) > 1 {
		m.warn("%d pods share PVC %s or its siblings, and are down together", len(users), m.movers[0].name)
	}
	stranded, err := m.engine.onDeadNode(ctx, users)
	if stranded == nil || m.movers[0].record.FromSnapshot != nil {
		return err
	}
	return permanent("pod %s cannot stop, since its node %s is not Ready. If the instance is off, taint the node %s, and try again. If the zone is down, %s",
		stranded.Name, stranded.Spec.NodeName, corev1.TaintNodeOutOfService, m.adviceOnOutage(ctx))
}

func (m *Move) checkSnapshotter(ctx context.Context) error {
	const needs = "a move needs the VolumeSnapshot CRDs, the snapshot controller and the driver's csi-snapshotter"
	if _, err := m.movers[0].snapshots().List(ctx, metav1.ListOptions{Limit: 1}); apierrors.IsNotFound(err) {
		return permanent("%s: %w", needs, err)
	} else if err != nil {
		return err
	}
	pods, err := m.engine.Kube.CoreV1().Pods(m.engine.DriverNamespace).List(ctx, metav1.ListOptions{LabelSelector: "app=ebs-csi-controller"})
	if err != nil || len(pods.Items) == 0 || slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
		return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return strings.Contains(c.Name+c.Image, "snapshotter") })
	}) {
		return err
	}
	return permanent("%s, and pod %s/%s has no such container", needs, pods.Items[0].Namespace, pods.Items[0].Name)
}

// checkRequests sends the objects that the move will create as dry runs, for authorization and admission to judge.
func (v *mover) checkRequests(ctx context.Context, old *corev1.PersistentVolume) error {
	r, dryRun := v.record, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	next := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: r.prefix()}, Spec: corev1.PersistentVolumeSpec{StorageClassName: cmp.Or(r.Class, v.class)}}
	if err := v.checkAdmission(ctx, next); err != nil {
		return err
	}
	pv, pvc := v.sourceObjects(old)
	return refusal(cmp.Or(
		ignoreAlreadyExists(v.Kube.CoreV1().PersistentVolumes().Create(ctx, pv, dryRun)),
		ignoreAlreadyExists(v.workPVCs().Create(ctx, pvc, dryRun)),
		v.requestVolume(ctx, old, r.targetPVC(), r.className(), r.lastSnapshot(), metav1.DryRunAll),
	), "cannot create the temporary objects for PVC %s, in the namespace %s", v.name, r.workNamespace())
}
