package restore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/internal/plugin/volumemove"
)

const (
	snapshotGroup = "snapshot.storage.k8s.io"
	// ImportKey is the label of an imported VolumeSnapshot and its content, and importPrefix starts the name that they share.
	ImportKey    = "zonal-csi.github.io/restore"
	importPrefix = "zonal-restore-"

	needsSnapshotter = "a restore needs the VolumeSnapshot CRDs, the snapshot controller and the driver's csi-snapshotter"
	pollInterval     = 500 * time.Millisecond
)

func contents(c *plugin.Cluster) dynamic.ResourceInterface {
	return c.Dynamic.Resource(schema.GroupVersionResource{Group: snapshotGroup, Version: "v1", Resource: "volumesnapshotcontents"})
}

func volumeSnapshots(c *plugin.Cluster, namespace string) dynamic.ResourceInterface {
	return c.Dynamic.Resource(schema.GroupVersionResource{Group: snapshotGroup, Version: "v1", Resource: "volumesnapshots"}).Namespace(namespace)
}

func field(object *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(object.Object, path...)
	return value
}

// ImportOf names the import that a PVC still needs, or is "".
func ImportOf(pvc *corev1.PersistentVolumeClaim) string {
	if source := pvc.Spec.DataSource; source != nil && pvc.Spec.VolumeName == "" && strings.HasPrefix(source.Name, importPrefix) {
		return source.Name
	}
	return ""
}

func importObject(kind string, pvc *corev1.PersistentVolumeClaim, spec map[string]any) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": snapshotGroup + "/v1", "kind": kind, "spec": spec}}
	object.SetName(pvc.Spec.DataSource.Name)
	object.SetLabels(map[string]string{ImportKey: "true"})
	return object
}

func (r *restoration) content(it *item) *unstructured.Unstructured {
	content := importObject("VolumeSnapshotContent", it.pvc, map[string]any{
		"driver": r.cluster.DriverName, "deletionPolicy": "Retain", "sourceVolumeMode": string(r.modeOf(it.snapshot)),
		"source":            map[string]any{"snapshotHandle": it.location.Handle},
		"volumeSnapshotRef": map[string]any{"namespace": it.pvc.Namespace, "name": it.pvc.Spec.DataSource.Name},
	})
	content.SetAnnotations(map[string]string{restoredFromKey: it.snapshot.ID})
	return content
}

func (r *restoration) importSnapshot(ctx context.Context, it *item) error {
	content := r.content(it)
	if _, err := contents(r.cluster).Create(ctx, content, metav1.CreateOptions{}); apierrors.IsAlreadyExists(err) {
		if content, err = contents(r.cluster).Get(ctx, content.GetName(), metav1.GetOptions{}); err != nil {
			return err
		}
		it.location.Handle = field(content, "spec", "source", "snapshotHandle")
	} else if err != nil {
		return err
	}
	snapshot := importObject("VolumeSnapshot", it.pvc, map[string]any{"source": map[string]any{"volumeSnapshotContentName": content.GetName()}})
	snapshot.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "PersistentVolumeClaim", Name: it.pvc.Name, UID: it.pvc.UID}})
	if _, err := volumeSnapshots(r.cluster, it.pvc.Namespace).Create(ctx, snapshot, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

// await returns once each PVC is bound. Without --wait, one that needs a pod for that only has to have its import ready.
func (r *restoration) await(ctx context.Context, items []*item) error {
	items = slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return it.pvc == nil })
	waiting, cancel := volumemove.WithTimeout(ctx, r.timeout)
	defer cancel()
	var unbound []string
	for _, it := range items {
		var reason string
		err := wait.PollUntilContextCancel(waiting, pollInterval, true, func(context.Context) (bool, error) {
			now, err := r.waitsFor(ctx, it) // Not the context that times out, so that each PVC is looked at once.
			if now != reason && now != "" {
				fmt.Fprintf(r.env.Out, "PVC %s is waiting for %s.\n", it.pvc.Name, now)
			}
			reason = now
			return reason == "", err
		})
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case wait.Interrupted(err):
			it.err = fmt.Errorf("after %s it is still waiting for %s. That goes on without this command: see `kubectl zonal doctor pvc/%s -n %s`",
				r.timeout, reason, it.pvc.Name, it.pvc.Namespace)
		case err != nil:
			it.err = err
		case ImportOf(it.pvc) != "":
			unbound = append(unbound, it.pvc.Name)
		}
	}
	if len(unbound) > 0 {
		fmt.Fprintf(r.env.Out, "Not bound yet: %s. With WaitForFirstConsumer, a volume is created once a pod uses its PVC.\n"+
			"After that, this command or `kubectl zonal snapshots prune` removes the imported VolumeSnapshots.\n", strings.Join(unbound, ", "))
	}
	return nil
}

// waitsFor reads the item's PVC again, and returns "" if there is nothing to wait for.
func (r *restoration) waitsFor(ctx context.Context, it *item) (string, error) {
	pvc, err := r.cluster.Kube.CoreV1().PersistentVolumeClaims(it.pvc.Namespace).Get(ctx, it.pvc.Name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	if pvc.UID != it.pvc.UID {
		return "", errors.New("it has been deleted, and another has its name")
	}
	if it.pvc = pvc; ImportOf(pvc) == "" {
		return "", nil
	}
	snapshot, err := volumeSnapshots(r.cluster, pvc.Namespace).Get(ctx, ImportOf(pvc), metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	ready, _, _ := unstructured.NestedBool(snapshot.Object, "status", "readyToUse")
	switch failure := field(snapshot, "status", "error", "message"); {
	case ready && r.bindsImmediately(pvc):
		return "its volume", nil
	case ready && r.wait:
		return "its volume, which is created once a pod uses it", nil
	case ready:
		return "", nil
	case failure != "":
		return fmt.Sprintf("VolumeSnapshot %s, which has the error: %s", snapshot.GetName(), failure), nil
	}
	return "the snapshot controller and csi-snapshotter to import its snapshot", nil
}

// RemoveImports deletes the imported VolumeSnapshots and contents that no PVC waits for, in a namespace or in all ("").
// Their EBS snapshots stay.
func RemoveImports(ctx context.Context, c *plugin.Cluster, namespace string, dryRun bool, out io.Writer) error {
	const failed = "cannot remove the VolumeSnapshots that restores have imported: %w"
	imported, err := contents(c).List(ctx, metav1.ListOptions{LabelSelector: ImportKey})
	if apierrors.IsNotFound(err) || (err == nil && len(imported.Items) == 0) {
		return nil
	} else if err != nil {
		return fmt.Errorf(failed, err)
	}
	// A PVC is created before its import, so this later list has every PVC that needs one of those.
	pvcs, err := c.Kube.CoreV1().PersistentVolumeClaims(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf(failed, err)
	}
	for _, content := range imported.Items {
		name, in := content.GetName(), field(&content, "spec", "volumeSnapshotRef", "namespace")
		// Somebody who has changed the policy has made the snapshot their own, and deleting the object would delete it.
		if (namespace != "" && in != namespace) || field(&content, "spec", "deletionPolicy") != "Retain" || content.GetDeletionTimestamp() != nil ||
			slices.ContainsFunc(pvcs.Items, func(pvc corev1.PersistentVolumeClaim) bool { return pvc.Namespace == in && ImportOf(&pvc) == name }) {
			continue
		}
		if dryRun {
			fmt.Fprintf(out, "Would remove the imported VolumeSnapshot %s/%s. Its EBS snapshot stays.\n", in, name)
			continue
		}
		for _, resource := range []dynamic.ResourceInterface{volumeSnapshots(c, in), contents(c)} {
			if err := resource.Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf(failed, err)
			}
		}
		fmt.Fprintf(out, "Removed the imported VolumeSnapshot %s/%s. Its EBS snapshot stays.\n", in, name)
	}
	return nil
}
