package move

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/zonal-csi/zonal/internal/inventory"
)

const (
	snapshotGroup = "snapshot.storage.k8s.io"
	// maxRetries bounds the snapshots that replace a failed or stale one, and the restores in another zone.
	maxRetries = 3
)

func (e *Engine) snapshotResource(name string) dynamic.NamespaceableResourceInterface {
	return e.Dynamic.Resource(schema.GroupVersionResource{Group: snapshotGroup, Version: "v1", Resource: name})
}

func (e *Engine) snapshotClasses() dynamic.ResourceInterface {
	return e.snapshotResource("volumesnapshotclasses")
}

func (e *Engine) snapshotContents() dynamic.ResourceInterface {
	return e.snapshotResource("volumesnapshotcontents")
}

func (v *mover) snapshots() dynamic.ResourceInterface {
	return v.snapshotResource("volumesnapshots").Namespace(v.record.workNamespace())
}

func (r *Record) snapshotObject(kind, name string, fields map[string]any) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: fields}
	object.SetAPIVersion(snapshotGroup + "/v1")
	object.SetKind(kind)
	object.SetName(name)
	object.SetLabels(r.meta(name).Labels)
	return object
}

func field(object *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(object.Object, path...)
	return value
}

func isReadyToUse(snapshot *unstructured.Unstructured) bool {
	ready, _, _ := unstructured.NestedBool(snapshot.Object, "status", "readyToUse")
	return ready && snapshot.GetDeletionTimestamp() == nil
}

// contentName is known before the snapshot's status shows it.
func contentName(snapshot *unstructured.Unstructured) string {
	return cmp.Or(field(snapshot, "spec", "source", "volumeSnapshotContentName"), "snapcontent-"+string(snapshot.GetUID()))
}

func (v *mover) takeLastSnapshot(ctx context.Context) error {
	old, err := v.checkFence(ctx)
	if err != nil {
		return err
	}
	_, err = v.snapshot(ctx, old, v.record.lastSnapshot(), &v.record.Retries.LastSnapshot)
	return err
}

// snapshot returns a VolumeSnapshot once it is ready. It creates it if need be, and counts a retry if it has failed.
func (v *mover) snapshot(ctx context.Context, old *corev1.PersistentVolume, name string, retries *int) (*unstructured.Unstructured, error) {
	waiting := waitFor("VolumeSnapshot %s/%s", v.record.workNamespace(), name)
	found, err := ifFound(v.snapshots().Get(ctx, name, metav1.GetOptions{}))
	switch {
	case err != nil:
		return nil, err
	case found == nil:
		return nil, cmp.Or[error](v.createSnapshot(ctx, old, name), waiting)
	case isReadyToUse(found):
		return found, nil
	}
	message := field(found, "status", "error", "message")
	inEC2, copied, picked := v.followSnapshot(ctx, found)
	failure := inEC2.Failure
	if grpcCode(message) == "FailedPrecondition" {
		failure = cmp.Or(failure, message)
	}
	switch {
	case failure != "" && (*retries >= maxRetries || v.record.FromSnapshot != nil):
		return nil, permanent("no snapshot of PVC %s succeeds: %s", v.name, failure)
	case failure != "":
		*retries++
		return nil, cmp.Or[error](v.save(ctx, nil), waitFor("another snapshot, since VolumeSnapshot %s has failed: %s", name, failure))
	case inEC2.Ready && v.copiesSnapshots():
		waiting = v.waitForCopy(copied, message, found.GetCreationTimestamp().Time)
	case inEC2.Ready: // The snapshotter is about to see that.
	case inEC2.Handle != "":
		waiting = waitFor("EC2 to complete the snapshot of PVC %s", v.name)
		waiting.Percent = &inEC2.Percent
	case message != "":
		if waiting.For += ", which is being retried: " + message; isFinal(message) {
			waiting.FailingSince = found.GetCreationTimestamp().Time
		}
	case !picked:
		waiting.For = "the snapshot controller and the driver's csi-snapshotter to begin " + waiting.For
		waiting.FailingSince = found.GetCreationTimestamp().Time
	}
	return nil, waiting
}

// followSnapshot returns EC2's view of a snapshot and its copy if that can be had, and whether a snapshotter has begun
// to take it. It only adds to what the VolumeSnapshot says, and so ignores errors.
func (v *mover) followSnapshot(ctx context.Context, snapshot *unstructured.Unstructured) (inEC2, copied inventory.Snapshot, picked bool) {
	content, err := ifFound(v.snapshotContents().Get(ctx, contentName(snapshot), metav1.GetOptions{}))
	if content == nil {
		return inEC2, copied, err != nil
	}
	handle := field(content, "status", "snapshotHandle")
	if handle == "" {
		return inEC2, copied, content.GetAnnotations()[beingCreatedKey] != ""
	}
	if report, err := v.Inventory(ctx, inventory.Request{Snapshots: []string{handle}}); err == nil && len(report.Snapshots) == 1 {
		inEC2 = report.Snapshots[0]
	}
	if inEC2.Ready && v.copiesSnapshots() {
		copied = v.copyOf(ctx, handle)
	}
	// The snapshotter backs off for up to five minutes between its looks at a pending snapshot, but an edit makes it
	// look. The driver begins a copy only at such a look.
	due := inEC2.Ready && !isPending(copied)
	if now := time.Now().UTC().Format(time.RFC3339); due && content.GetAnnotations()[resyncKey] != now && !isReadyToUse(content) {
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, resyncKey, now)
		_, _ = v.snapshotContents().Patch(ctx, content.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return inEC2, copied, true
}

// createSnapshot uses a VolumeSnapshotClass of its own, since the cluster's classes may lock or retain snapshots.
func (v *mover) createSnapshot(ctx context.Context, old *corev1.PersistentVolume, name string) error {
	r := v.record
	class := r.snapshotObject("VolumeSnapshotClass", r.prefix(), map[string]any{"driver": v.Driver, "deletionPolicy": "Delete"})
	if v.copiesSnapshots() {
		class.Object["parameters"] = r.Elsewhere.copyParameters()
	}
	if err := ignoreAlreadyExists(v.snapshotClasses().Create(ctx, class, metav1.CreateOptions{})); err != nil {
		return err
	}
	source := map[string]any{"persistentVolumeClaimName": r.sourcePVC()}
	if r.FromSnapshot == nil {
		if err := v.bindSource(ctx, old); err != nil {
			return err
		}
	} else {
		source = map[string]any{"volumeSnapshotContentName": name}
		// The snapshot is not the move's to delete.
		content := r.snapshotObject("VolumeSnapshotContent", name, map[string]any{"spec": map[string]any{
			"driver": v.Driver, "deletionPolicy": "Retain", "source": map[string]any{"snapshotHandle": r.FromSnapshot.Handle},
			"volumeSnapshotRef": map[string]any{"namespace": r.workNamespace(), "name": name},
		}})
		if err := ignoreAlreadyExists(v.snapshotContents().Create(ctx, content, metav1.CreateOptions{})); err != nil {
			return err
		}
	}
	return ignoreAlreadyExists(v.snapshots().Create(ctx, r.snapshotObject("VolumeSnapshot", name, map[string]any{"spec": map[string]any{
		"volumeSnapshotClassName": class.GetName(), "source": source,
	}}), metav1.CreateOptions{}))
}

var grpcError = regexp.MustCompile(`rpc error: code = (\w+)`)

// grpcCode returns the code in a sidecar's message, or "".
func grpcCode(message string) string {
	if found := grpcError.FindStringSubmatch(message); found != nil {
		return found[1]
	}
	return ""
}

// isFinal tells whether a sidecar's message has a gRPC code that means that the driver created nothing.
func isFinal(message string) bool {
	return !slices.Contains([]string{"", "Aborted", "Canceled", "DeadlineExceeded", "Unavailable"}, grpcCode(message))
}
