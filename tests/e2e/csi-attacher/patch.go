package main

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// fields is part of a strategic merge patch, which adds or removes one finalizer and leaves the others.
type fields map[string]any

const removeFinalizers = "$deleteFromPrimitiveList/finalizers"

type patcher[T any] interface {
	Patch(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (T, error)
}

func patch[T any](ctx context.Context, client patcher[T], name string, change fields, subresource ...string) error {
	body, err := json.Marshal(change)
	if err != nil {
		return err
	}
	_, err = client.Patch(ctx, name, types.StrategicMergePatchType, body, metav1.PatchOptions{}, subresource...)
	return err
}

// finalizer is the real attacher's, so that either can take over from the other.
func (a *attacher) finalizer() string {
	return "external-attacher/" + strings.ReplaceAll(a.driver, ".", "-")
}

// hold keeps the attachment and its PV from going away before the volume is detached.
func (a *attacher) hold(ctx context.Context, va *storagev1.VolumeAttachment, pv *corev1.PersistentVolume, nodeID string) error {
	ours := []string{a.finalizer()}
	if err := patch(ctx, a.kube.CoreV1().PersistentVolumes(), pv.Name, fields{"metadata": fields{"finalizers": ours}}); err != nil {
		return err
	}
	return patch(ctx, a.kube.StorageV1().VolumeAttachments(), va.Name, fields{
		"metadata": fields{"finalizers": ours, "annotations": fields{nodeIDAnnotation: nodeID}},
	})
}

func (a *attacher) releaseAttachment(ctx context.Context, va *storagev1.VolumeAttachment) error {
	if err := a.patchStatus(ctx, va, fields{"attached": false, "attachmentMetadata": nil, "detachError": nil}); err != nil {
		return err
	}
	return patch(ctx, a.kube.StorageV1().VolumeAttachments(), va.Name, fields{"metadata": fields{removeFinalizers: []string{a.finalizer()}}})
}

// release lets go of a deleted PV once no attachment names it.
func (a *attacher) release(ctx context.Context, name string) error {
	volumes := a.kube.CoreV1().PersistentVolumes()
	pv, err := volumes.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	if pv.DeletionTimestamp == nil || !slices.Contains(pv.Finalizers, a.finalizer()) {
		return nil
	}
	attachments, err := a.kube.StorageV1().VolumeAttachments().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, va := range attachments.Items {
		if source := va.Spec.Source.PersistentVolumeName; source != nil && *source == name {
			return nil
		}
	}
	return patch(ctx, volumes, name, fields{"metadata": fields{removeFinalizers: []string{a.finalizer()}}})
}

func (a *attacher) patchStatus(ctx context.Context, va *storagev1.VolumeAttachment, change fields) error {
	return patch(ctx, a.kube.StorageV1().VolumeAttachments(), va.Name, fields{"status": change}, "status")
}

// volumeError is nil for no error, which clears the field in a patch.
func volumeError(err error) *storagev1.VolumeError {
	if err == nil {
		return nil
	}
	// The API server refuses a longer message.
	const longest = 1024
	message := err.Error()
	saved := &storagev1.VolumeError{Time: metav1.Now(), Message: strings.ToValidUTF8(message[:min(len(message), longest)], "")}
	if s, ok := status.FromError(err); ok {
		saved.ErrorCode = new(int32(s.Code()))
	}
	return saved
}
