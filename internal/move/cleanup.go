package move

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
)

// beingCreatedKey is on a VolumeSnapshotContent from each CreateSnapshot call until one has had a final answer.
const beingCreatedKey = "snapshot.storage.kubernetes.io/volumesnapshot-being-created"

// temporaries are a move's objects in the namespace in which it works.
type temporaries struct {
	pvcs      []corev1.PersistentVolumeClaim
	snapshots []unstructured.Unstructured
}

func (e *Engine) temporaries(ctx context.Context, id, namespace string) (t temporaries, err error) {
	own := metav1.ListOptions{LabelSelector: Key + "=" + id}
	pvcs, err := e.Kube.CoreV1().PersistentVolumeClaims(namespace).List(ctx, own)
	if err != nil {
		return t, err
	}
	snapshots, err := e.snapshotResource("volumesnapshots").Namespace(namespace).List(ctx, own)
	if err != nil {
		return t, err
	}
	return temporaries{pvcs.Items, snapshots.Items}, nil
}

// cleanUp leaves to Sweep what the manager would have to wait for, since a zone that is down may not answer for hours.
func (v *mover) cleanUp(ctx context.Context) error {
	r := v.record
	if _, err := v.oldVolume(ctx); err != nil {
		return err
	}
	if err := v.deleteTemporaries(ctx, r.ID, r.workNamespace()); !v.move.Unattended || AsWaiting(err) == nil {
		return err
	}
	return v.leaveToSweep(ctx)
}

// deleteTemporaries deletes a move's temporary objects, but does not wait for their finalizers. It keeps those
// that a sidecar needs to learn the outcome of a request, or it could leak a volume or a snapshot.
func (e *Engine) deleteTemporaries(ctx context.Context, id, namespace string) error {
	t, err := e.temporaries(ctx, id, namespace)
	if err != nil {
		return err
	}
	var errs []error
	var waiting error
	var needed []string
	remove := func(object metav1.Object, del func(context.Context, string, metav1.DeleteOptions) error) {
		if object.GetDeletionTimestamp() == nil {
			errs = append(errs, ignoreNotFound(del(ctx, object.GetName(), metav1.DeleteOptions{})))
		}
	}
	for _, pvc := range t.pvcs {
		if !e.mayBeRestoring(ctx, &pvc, t.snapshots) {
			remove(&pvc, e.Kube.CoreV1().PersistentVolumeClaims(namespace).Delete)
			continue
		}
		waiting, needed = waitFor("the restore to end, so that its volume can be deleted"), append(needed, pvc.Spec.DataSource.Name)
	}
	for _, snapshot := range t.snapshots {
		if slices.Contains(needed, snapshot.GetName()) {
			continue
		}
		// Read before the deletion, so that the snapshotter has until the next pass to see it.
		content, err := ifFound(e.snapshotContents().Get(ctx, contentName(&snapshot), metav1.GetOptions{}))
		if !apierrors.IsForbidden(err) { // The one-PVC command works without that permission.
			errs = append(errs, err)
		}
		if content != nil && needsClass(content) {
			waiting = waitFor("the snapshotter to stop taking VolumeSnapshot %s, so that it can be deleted", snapshot.GetName())
		}
		remove(&snapshot, deleter(e.snapshotResource("volumesnapshots").Namespace(namespace)))
	}
	volumes, err := e.Kube.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{LabelSelector: TemporaryKey + "=" + id})
	if err != nil {
		return err
	}
	for _, pv := range volumes.Items {
		remove(&pv, e.Kube.CoreV1().PersistentVolumes().Delete)
	}
	if err := cmp.Or(errors.Join(errs...), waiting); err != nil {
		return err
	}
	return e.deleteClasses(ctx, metav1.ListOptions{LabelSelector: Key + "=" + id})
}

// needsClass is true while the snapshotter may call CreateSnapshot, as it does until the snapshot is ready or is being
// deleted. It deletes nothing while a call lacks a final answer, and cannot repeat that call without the class.
func needsClass(content *unstructured.Unstructured) bool {
	ready, _, _ := unstructured.NestedBool(content.Object, "status", "readyToUse")
	if ready || field(content, "spec", "source", "volumeHandle") == "" {
		return false
	}
	return content.GetDeletionTimestamp() == nil || content.GetAnnotations()[beingCreatedKey] != ""
}

// mayBeRestoring is false once the snapshot is going, since the provisioner then sends no further request.
func (e *Engine) mayBeRestoring(ctx context.Context, pvc *corev1.PersistentVolumeClaim, snapshots []unstructured.Unstructured) bool {
	if pvc.DeletionTimestamp != nil || pvc.Spec.VolumeName != "" || pvc.Spec.DataSource == nil {
		return false
	}
	snapshot := named(snapshots, pvc.Spec.DataSource.Name)
	return snapshot != nil && snapshot.GetDeletionTimestamp() == nil && !isFinal(e.lastWarning(ctx, pvc))
}

func deleter(resource dynamic.ResourceInterface) func(context.Context, string, metav1.DeleteOptions) error {
	return func(ctx context.Context, name string, options metav1.DeleteOptions) error {
		return resource.Delete(ctx, name, options)
	}
}

// deleteClasses ends with the VolumeSnapshotClass, which is the first object that a move creates. Sweep finds the others by it.
func (e *Engine) deleteClasses(ctx context.Context, own metav1.ListOptions) error {
	classes, err := e.Kube.StorageV1().StorageClasses().List(ctx, own)
	if err != nil {
		return err
	}
	for _, class := range classes.Items {
		if err := ignoreNotFound(e.Kube.StorageV1().StorageClasses().Delete(ctx, class.Name, metav1.DeleteOptions{})); err != nil {
			return err
		}
	}
	// Only the content of an earlier snapshot has the label. Its policy is Retain, so it does not go with its
	// VolumeSnapshot. The one-PVC command makes none, and needs no permission for it.
	if err := deleteAll(ctx, e.snapshotContents(), own); err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	return deleteAll(ctx, e.snapshotClasses(), own)
}

func deleteAll(ctx context.Context, resource dynamic.ResourceInterface, which metav1.ListOptions) error {
	objects, err := resource.List(ctx, which)
	if err != nil {
		return err
	}
	for _, object := range objects.Items {
		if object.GetDeletionTimestamp() == nil {
			err = errors.Join(err, ignoreNotFound(resource.Delete(ctx, object.GetName(), metav1.DeleteOptions{})))
		}
	}
	return err
}

// leaveToSweep is the positive evidence that the move needs its objects no longer. A missing record would not be.
func (v *mover) leaveToSweep(ctx context.Context) error {
	classes, err := v.snapshotClasses().List(ctx, metav1.ListOptions{LabelSelector: Key + "=" + v.record.ID + ",!" + EndedKey})
	if err != nil {
		return err
	}
	for _, class := range classes.Items {
		class.SetLabels(overlay(class.GetLabels(), map[string]string{EndedKey: v.record.workNamespace()}))
		if _, err := v.snapshotClasses().Update(ctx, &class, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// Sweep deletes what the VolumeMoves that have ended could not delete at the time.
func (e *Engine) Sweep(ctx context.Context) error {
	classes, err := ifFound(e.snapshotClasses().List(ctx, metav1.ListOptions{LabelSelector: EndedKey}))
	if classes == nil {
		return err
	}
	var errs []error
	for _, class := range classes.Items {
		if err := e.deleteTemporaries(ctx, class.GetLabels()[Key], class.GetLabels()[EndedKey]); AsWaiting(err) == nil {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
