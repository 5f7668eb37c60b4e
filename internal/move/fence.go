package move

import (
	"cmp"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// fence ends with the old volumes detached and out of every pod's reach. Kubelet reads the binding
// from the API server before it mounts, so only a pod that had a node before the fence can write.
// That is why fence looks for pods both before and after raiseFence.
func (m *Move) fence(ctx context.Context) error {
	if err := m.each(ctx, (*mover).checkNotDeleted); err != nil {
		return err
	}
	if err := m.stopPods(ctx); err != nil {
		return err
	}
	if err := m.each(ctx, (*mover).raiseFence); err != nil {
		return err
	}
	if err := m.stopPods(ctx); err != nil {
		return err
	}
	if err := m.each(ctx, (*mover).awaitQuiesced); err != nil {
		return err
	}
	return m.each(ctx, func(v *mover, ctx context.Context) error {
		v.record.FencedAt = new(metav1.Now())
		return v.reach(ctx, Fenced)
	})
}

// stopPods succeeds once no pod on a node has the PVCs.
func (m *Move) stopPods(ctx context.Context) error {
	pods, err := m.users(ctx)
	switch {
	case err != nil || len(pods) == 0:
		return err
	case m.Unattended:
		return m.evict(ctx, pods)
	}
	err = m.awaitStopped(ctx, pods)
	if errors.Is(err, ErrInUse) {
		return cmp.Or(m.each(ctx, (*mover).liftFence), err)
	}
	return err
}

// releasedUID is a UID that no PVC has. In a claimRef, it keeps the volume Released.
func (r *Record) releasedUID() types.UID { return types.UID(r.ID) }

// isFenced is true of the old volume from the fence on. Release 310d242 fenced it with the source PVC.
func (r *Record) isFenced(old *corev1.PersistentVolume) bool {
	ref := old.Spec.ClaimRef
	return ref != nil && (ref.Name == r.fencePVC() && ref.Namespace == r.workNamespace() || ref.Name == r.sourcePVC() && ref.Namespace == r.Claim.Namespace)
}

func (v *mover) raiseFence(ctx context.Context) error {
	r := v.record
	old, err := v.oldVolume(ctx)
	if err != nil {
		return err
	}
	pvc, err := v.pvc(ctx, v.name)
	if err != nil {
		return err
	}
	if pvc != nil && pvc.UID == r.Claim.UID {
		r.Claim = reusableFields(pvc)
	}
	if !r.isFenced(old) {
		if err := v.reservePlaceholders(ctx); err != nil {
			return err
		}
	}
	holder, err := v.fencePVC(ctx, old)
	if err != nil {
		return err
	}
	if err := v.save(ctx, func(pv *corev1.PersistentVolume) error {
		if !v.hasClaimRef(pv, v.name) && !r.isFenced(pv) {
			return permanent("the old PersistentVolume %s has been given to another PVC", pv.Name)
		}
		if v.move.Unattended {
			v.labelMoving(pv)
		}
		if ref := pv.Spec.ClaimRef; ref.UID != holder.UID || ref.Name != holder.Name {
			pv.Spec.ClaimRef = claimRef(r.workNamespace(), holder.Name, holder.UID)
		}
		return nil
	}); err != nil {
		return err
	}
	return v.editPVC(ctx, func(pvc *corev1.PersistentVolumeClaim) {
		metav1.SetMetaDataAnnotation(&pvc.ObjectMeta, movingKey, r.To)
	})
}

// fencePVC returns the temporary PVC that the old volume is bound to. A Released volume would be deleted at once
// by whoever deleted its PersistentVolume or reset its reclaim policy.
func (v *mover) fencePVC(ctx context.Context, old *corev1.PersistentVolume) (*corev1.PersistentVolumeClaim, error) {
	r := v.record
	for _, name := range []string{r.fencePVC(), r.sourcePVC()} {
		if pvc, err := v.workPVC(ctx, name); err != nil || uidIfRequests(pvc, old.Name) != "" {
			return pvc, err
		}
	}
	_, pvc := v.sourceObjects(old)
	pvc.Name, pvc.Spec.VolumeName, pvc.Spec.VolumeAttributesClassName = r.fencePVC(), old.Name, old.Spec.VolumeAttributesClassName
	return v.workPVCs().Create(ctx, pvc, metav1.CreateOptions{})
}

// awaitQuiesced succeeds once a snapshot is sure to hold the last write.
func (v *mover) awaitQuiesced(ctx context.Context) error {
	old, err := v.checkFence(ctx)
	if err != nil {
		return err
	}
	pvc, err := v.pvc(ctx, v.name)
	if err != nil {
		return err
	}
	if uidIfRequests(pvc, old.Name) != "" && pvc.Status.Phase == corev1.ClaimBound {
		return cmp.Or[error](resync(ctx, v.pvcs(), pvc), waitFor("Kubernetes to unbind the volume from PVC %s", v.name))
	}
	attached, err := v.attachment(ctx, old)
	if attached != "" {
		return waitFor("the volume of PVC %s to detach from %s", v.name, attached)
	}
	return err
}

// attachment names what the volume is still attached to. A pod that was deleted by force has left
// the API, but may write for as long as the volume is attached.
func (v *mover) attachment(ctx context.Context, pv *corev1.PersistentVolume) (string, error) {
	if v.record.FromSnapshot != nil {
		return "", nil // It may never detach, and no write to it is taken along.
	}
	// EC2 comes first, since the list of all VolumeAttachments is too large to poll.
	volume, _, err := v.describe(ctx, pv)
	if err != nil {
		return "", err
	}
	if len(volume.Attachments) > 0 {
		return "instance " + volume.Attachments[0].Instance, nil
	}
	attachments, err := v.Kube.StorageV1().VolumeAttachments().List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	for _, a := range attachments.Items {
		if name := a.Spec.Source.PersistentVolumeName; name != nil && *name == pv.Name {
			return "node " + a.Spec.NodeName, nil
		}
	}
	return "", nil
}

// liftFence gives the volume back to a pod that started just before the fence.
func (v *mover) liftFence(ctx context.Context) error {
	pvc, err := v.pvc(ctx, v.name)
	if err != nil {
		return err
	}
	v.record.Reached = Protected
	if err := v.save(ctx, func(pv *corev1.PersistentVolume) error {
		if v.record.isFenced(pv) {
			v.setClaimRef(pv, v.name, uidIfRequests(pvc, pv.Name))
		}
		return nil
	}); err != nil {
		return err
	}
	if err := v.unlabel(ctx); err != nil {
		return err
	}
	return v.editPVC(ctx, removeMoveAnnotations)
}

// fencedVolume returns the old volume, if it is still fenced.
func (v *mover) fencedVolume(ctx context.Context) (*corev1.PersistentVolume, error) {
	old, err := v.oldVolume(ctx)
	if err == nil && !v.record.isFenced(old) {
		return nil, permanent("the old PersistentVolume %s was rebound, so it may hold writes that the snapshot lacks: run `%s`, and start again",
			old.Name, v.commandLine("--rollback"))
	}
	return old, err
}

// checkFence is fencedVolume for the steps before the new volume is reserved. It also holds the PVC's name: if the
// workload's PVC has been deleted, it creates one that cannot bind.
func (v *mover) checkFence(ctx context.Context) (*corev1.PersistentVolume, error) {
	old, err := v.fencedVolume(ctx)
	if err != nil {
		return nil, err
	}
	switch pvc, err := v.pvc(ctx, v.name); {
	case err != nil:
		return nil, err
	case pvc == nil:
		return old, v.createPVC(ctx, old)
	case pvc.Spec.VolumeName == "":
		return old, v.preBindPVC(ctx, old.Name)
	case pvc.Spec.VolumeName != old.Name && !v.record.isPlaceholder(pvc.Spec.VolumeName):
		return nil, v.replacedError(pvc)
	}
	return old, nil
}

// wasDeleted is true if the workload's PVC has been deleted while it still had the old volume, as to give a replica
// an empty one. The command, which a user runs, creates that PVC again. The manager must not.
func (v *mover) wasDeleted(ctx context.Context) (bool, error) {
	r := v.record
	if !v.move.Unattended || r.Offered {
		return false, nil
	}
	old, err := v.volume(ctx, r.Volume)
	if err != nil || !v.hasClaimRef(old, v.name) || old.Spec.ClaimRef.UID != r.Claim.UID {
		return false, err
	}
	pvc, err := v.pvc(ctx, v.name)
	return err == nil && (pvc == nil || pvc.UID != r.Claim.UID || pvc.DeletionTimestamp != nil), err
}

func (v *mover) checkNotDeleted(ctx context.Context) error {
	deleted, err := v.wasDeleted(ctx)
	if deleted {
		return permanent("PVC %s has been deleted. Its PersistentVolume %s is left with the reclaim policy Retain", v.name, v.record.Volume)
	}
	return err
}
