package move

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// beingCreatedKey is on a VolumeSnapshotContent for as long as the snapshotter does not know whether EC2 has the snapshot.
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
	err := v.deleteTemporaries(ctx, r.ID, r.workNamespace())
	if v.move.Unattended && AsWaiting(err) != nil {
		return nil
	}
	return err
}

// Abandon deletes the temporary objects of a move that can neither finish nor be rolled back. The old volume keeps
// its record, and the command can go on from there.
func (m *Move) Abandon(ctx context.Context) error {
	return m.each(ctx, func(v *mover, ctx context.Context) error {
		if err := v.checkCopies(ctx); err != nil {
			return err
		}
		return v.deleteTemporaries(ctx, v.record.ID, v.record.workNamespace())
	})
}

// deleteTemporaries deletes a move's temporary objects, but does not wait for their finalizers. It keeps those
// that a sidecar needs to learn the outcome of a request, or it could leak a volume or a snapshot.
func (e *Engine) deleteTemporaries(ctx context.Context, id, namespace string) error {
	own, now := metav1.ListOptions{LabelSelector: Key + "=" + id}, metav1.DeleteOptions{}
	t, err := e.temporaries(ctx, id, namespace)
	if err != nil {
		return err
	}
	var errs []error
	var waiting error
	var restoring []string
	for _, pvc := range t.pvcs {
		switch {
		case pvc.DeletionTimestamp != nil:
		case pvc.Spec.VolumeName == "" && pvc.Spec.DataSource != nil && !isFinal(e.lastWarning(ctx, &pvc)):
			waiting, restoring = waitFor("the restore to end, so that its volume can be deleted"), append(restoring, pvc.Spec.DataSource.Name)
		default:
			errs = append(errs, ignoreNotFound(e.Kube.CoreV1().PersistentVolumeClaims(namespace).Delete(ctx, pvc.Name, now)))
		}
	}
	for _, snapshot := range t.snapshots {
		if slices.Contains(restoring, snapshot.GetName()) {
			continue
		}
		if snapshot.GetDeletionTimestamp() == nil {
			errs = append(errs, ignoreNotFound(e.snapshotResource("volumesnapshots").Namespace(namespace).Delete(ctx, snapshot.GetName(), now)))
		}
		switch content, _ := ifFound(e.snapshotContents().Get(ctx, contentName(&snapshot), metav1.GetOptions{})); {
		case content == nil:
		case content.GetLabels()[Key] == id: // Its policy is Retain, so it does not go with its VolumeSnapshot.
			errs = append(errs, ignoreNotFound(e.snapshotContents().Delete(ctx, content.GetName(), now)))
		case content.GetAnnotations()[beingCreatedKey] != "" && field(content, "status", "snapshotHandle") == "":
			waiting = waitFor("VolumeSnapshot %s to be taken, so that it can be deleted", snapshot.GetName())
		}
	}
	volumes, err := e.Kube.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{LabelSelector: TemporaryKey + "=" + id})
	if err != nil {
		return err
	}
	for _, pv := range volumes.Items {
		if pv.DeletionTimestamp == nil {
			errs = append(errs, ignoreNotFound(e.Kube.CoreV1().PersistentVolumes().Delete(ctx, pv.Name, now)))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	if waiting != nil {
		return waiting
	}
	return e.deleteClasses(ctx, own)
}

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
	// This is the first object that a move creates, and so the last to go: Sweep finds the others by it.
	snapshotClasses, err := e.snapshotClasses().List(ctx, own)
	if err != nil {
		return err
	}
	for _, class := range snapshotClasses.Items {
		if err := ignoreNotFound(e.snapshotClasses().Delete(ctx, class.GetName(), metav1.DeleteOptions{})); err != nil {
			return err
		}
	}
	return nil
}

// Sweep deletes what the VolumeMoves that have ended could not delete at the time.
func (e *Engine) Sweep(ctx context.Context) error {
	classes, err := ifFound(e.snapshotClasses().List(ctx, metav1.ListOptions{LabelSelector: ownerKey}))
	if classes == nil {
		return err
	}
	var errs []error
	for _, class := range classes.Items {
		// A record is written before its class is created, so this read cannot miss it.
		id := class.GetLabels()[Key]
		volumes, err := e.Kube.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{LabelSelector: Key + "=" + id})
		if err == nil && !slices.ContainsFunc(volumes.Items, func(pv corev1.PersistentVolume) bool {
			r, err := RecordOf(&pv)
			return err != nil || r.UnderWay()
		}) {
			err = e.deleteTemporaries(ctx, id, e.DriverNamespace)
		}
		if AsWaiting(err) == nil {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
