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
	return m.each(ctx, func(v *mover, ctx context.Context) error { return v.reach(ctx, Fenced) })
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

// fenceUID is the UID in the old volume's claimRef. No PVC has it, so the volume is Released.
func (r *Record) fenceUID() types.UID { return types.UID(r.ID) }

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
	source, err := v.workPVC(ctx, r.sourcePVC())
	if err != nil {
		return err
	}
	if !v.hasClaimRef(old, r.sourcePVC()) {
		if err := v.reservePlaceholders(ctx); err != nil {
			return err
		}
	}
	if err := v.save(ctx, func(pv *corev1.PersistentVolume) error {
		if !v.hasClaimRef(pv, v.name) && !v.hasClaimRef(pv, r.sourcePVC()) {
			return permanent("the old PersistentVolume %s has been given to another PVC", pv.Name)
		}
		if v.move.Unattended {
			v.labelMoving(pv)
		}
		v.setClaimRef(pv, r.sourcePVC(), cmp.Or(uidIfRequests(source, pv.Name), r.fenceUID()))
		return nil
	}); err != nil {
		return err
	}
	return v.editPVC(ctx, func(pvc *corev1.PersistentVolumeClaim) {
		metav1.SetMetaDataAnnotation(&pvc.ObjectMeta, movingKey, r.To)
	})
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
		if v.hasClaimRef(pv, v.record.sourcePVC()) {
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
	if err == nil && !v.hasClaimRef(old, v.record.sourcePVC()) {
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
