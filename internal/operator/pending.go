package operator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zonal-csi/zonal/internal/kube"
)

// maxNamed is how many objects a message names.
const maxNamed = 10

// pendingWork finds the work that only the driver can finish. The reason is empty if there is none. It checks in
// the order of a volume's lifecycle, so that a volume that moves on between two reads is seen by the second.
func (r *reconciler) pendingWork(ctx context.Context) (reason, message string, err error) {
	for _, work := range []struct {
		find                  func(context.Context) ([]string, error)
		reason, while, remedy string
	}{
		{r.pendingMoves, movesUnderWay, "volumes are being moved", "Let the moves finish, cancel them"},
		{r.attachedVolumes, "VolumesAttached", "volumes are attached", "Stop their pods"},
		{r.pendingVolumes, "VolumesPending", "volumes are to be created or deleted", "If this persists, delete the pod or pending PVC, give the PV the reclaim policy Retain"},
		{r.pendingSnapshots, "SnapshotsPending", "snapshots are to be created or deleted", "If this persists, see their events"},
	} {
		if names, err := work.find(ctx); err != nil || len(names) > 0 {
			return work.reason, fmt.Sprintf("The driver stays while %s: %s. %s, or remove the finalizer %s to uninstall without waiting.", work.while, summarize(names), work.remedy, finalizer), err
		}
	}
	return "", "", nil
}

func summarize(names []string) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	text := strings.Join(names[:min(len(names), maxNamed)], ", ")
	if len(names) > maxNamed {
		text += fmt.Sprintf(" and %d more", len(names)-maxNamed)
	}
	return text
}

func (r *reconciler) attachedVolumes(ctx context.Context) (names []string, err error) {
	err = each(ctx, r.client, &storagev1.VolumeAttachmentList{}, func(a *storagev1.VolumeAttachment) {
		if a.Spec.Attacher == driverName {
			names = append(names, ptr.Deref(a.Spec.Source.PersistentVolumeName, "an inline volume")+" on "+a.Spec.NodeName)
		}
	})
	return names, err
}

// terminatingNamespaces matter because their PVCs and snapshots are deleted only some time after their pods.
func (r *reconciler) terminatingNamespaces(ctx context.Context) (sets.Set[string], error) {
	names := sets.New[string]()
	return names, each(ctx, r.client, &corev1.NamespaceList{}, func(n *corev1.Namespace) {
		if n.DeletionTimestamp != nil {
			names.Insert(n.Name)
		}
	})
}

func (r *reconciler) pendingVolumes(ctx context.Context) (names []string, err error) {
	terminating, err := r.terminatingNamespaces(ctx)
	if err != nil {
		return nil, err
	}
	delayed := sets.New[string]()
	if err := each(ctx, r.client, &storagev1.StorageClassList{}, func(class *storagev1.StorageClass) {
		if ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer {
			delayed.Insert(class.Name)
		}
	}); err != nil {
		return nil, err
	}
	// releasing has an entry for every PVC: why it is about to release its volume, or "" if it is not.
	releasing := map[types.UID]string{}
	if err := each(ctx, r.client, &corev1.PersistentVolumeClaimList{}, func(pvc *corev1.PersistentVolumeClaim) {
		name := "PVC " + client.ObjectKeyFromObject(pvc).String()
		if isProvisioning(pvc, delayed) {
			names = append(names, name+" (being provisioned)")
		}
		switch pod := slices.IndexFunc(pvc.OwnerReferences, func(o metav1.OwnerReference) bool { return o.Kind == "Pod" }); {
		case pvc.DeletionTimestamp != nil || terminating.Has(pvc.Namespace):
			releasing[pvc.UID] = name + " is being deleted"
		case pod >= 0:
			releasing[pvc.UID] = name + " is deleted with pod " + pvc.OwnerReferences[pod].Name
		default:
			releasing[pvc.UID] = ""
		}
	}); err != nil {
		return nil, err
	}
	err = each(ctx, r.client, &corev1.PersistentVolumeList{}, func(pv *corev1.PersistentVolume) {
		if why := whyToBeDeleted(pv, releasing); why != "" {
			names = append(names, fmt.Sprintf("PV %s (%s)", pv.Name, why))
		}
	})
	return names, err
}

// isProvisioning excludes a WaitForFirstConsumer PVC that has no node yet, since nothing is created for it.
func isProvisioning(pvc *corev1.PersistentVolumeClaim, delayed sets.Set[string]) bool {
	provisioner := cmp.Or(pvc.Annotations[volume.AnnStorageProvisioner], pvc.Annotations[volume.AnnBetaStorageProvisioner])
	return pvc.Spec.VolumeName == "" && (provisioner == driverName || provisioner == kube.InTreeProvisioner) &&
		(pvc.Annotations[volume.AnnSelectedNode] != "" || !delayed.Has(volume.GetPersistentVolumeClaimClass(pvc)))
}

func whyToBeDeleted(pv *corev1.PersistentVolume, releasing map[types.UID]string) string {
	ours := pv.Spec.AWSElasticBlockStore != nil || pv.Spec.CSI != nil && pv.Spec.CSI.Driver == driverName
	switch {
	case !ours || pv.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete:
		return ""
	case pv.Status.Phase == corev1.VolumeReleased || pv.Status.Phase == corev1.VolumeFailed:
		return string(pv.Status.Phase)
	case pv.DeletionTimestamp != nil:
		return "being deleted"
	case pv.Spec.ClaimRef == nil || pv.Spec.ClaimRef.UID == "":
		return ""
	}
	if reason, exists := releasing[pv.Spec.ClaimRef.UID]; exists {
		return reason
	}
	return "its PVC is gone"
}

// A snapshotKind names the fields in which single and group snapshots differ.
type snapshotKind struct{ group, kind, ref, source, handle string }

func (r *reconciler) pendingSnapshots(ctx context.Context) (names []string, err error) {
	terminating, err := r.terminatingNamespaces(ctx)
	if err != nil {
		return nil, err
	}
	for _, k := range []snapshotKind{
		{"groupsnapshot.storage.k8s.io", "VolumeGroupSnapshot", "volumeGroupSnapshotRef", "volumeHandles", "volumeGroupSnapshotHandle"},
		{snapshotClasses().Group, "VolumeSnapshot", "volumeSnapshotRef", "volumeHandle", "snapshotHandle"},
	} {
		deleted := sets.New[string]()
		if err := r.eachCustom(ctx, schema.GroupKind{Group: k.group, Kind: k.kind}, func(snapshot *object) {
			if snapshot.GetDeletionTimestamp() != nil || terminating.Has(snapshot.GetNamespace()) {
				deleted.Insert(string(snapshot.GetUID()))
			}
		}); err != nil {
			return nil, err
		}
		if err := r.eachCustom(ctx, schema.GroupKind{Group: k.group, Kind: k.kind + "Content"}, func(content *object) {
			if why := k.whyPending(content, deleted); why != "" {
				names = append(names, fmt.Sprintf("%s (%s)", keyOf(content), why))
			}
		}); err != nil {
			return nil, err
		}
	}
	return names, nil
}

func (k snapshotKind) whyPending(content *object, deleted sets.Set[string]) string {
	text := func(path ...string) string {
		value, _, _ := unstructured.NestedString(content.Object, path...)
		return value
	}
	_, dynamic, _ := unstructured.NestedFieldNoCopy(content.Object, "spec", "source", k.source)
	switch {
	case text("spec", "driver") != driverName:
	case content.GetDeletionTimestamp() != nil, text("spec", "deletionPolicy") == "Delete" && deleted.Has(text("spec", k.ref, "uid")):
		return "being deleted"
	case dynamic && text("status", k.handle) == "": // EC2 may have a snapshot whose ID is not recorded yet.
		return "being created"
	}
	return ""
}
