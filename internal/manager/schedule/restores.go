package schedule

import (
	"context"
	"fmt"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zonal-csi/zonal/internal/inventory"
)

// restoreSources are what pending PVCs are being restored from.
type restoreSources struct {
	// objects are VolumeSnapshots, and the group snapshots that own them.
	objects map[types.UID]bool
	// ids are the EBS snapshots behind pre-provisioned VolumeSnapshots, such as those of kubectl zonal restore. Kubernetes does
	// not know that deleting another VolumeSnapshot would delete them.
	ids map[string]bool
	// originals are those ids, by the imported handle.
	originals map[string]original
	err       error
}

func (p *pass) readRestoreSources(ctx context.Context) *restoreSources {
	sources := &restoreSources{objects: map[types.UID]bool{}, ids: map[string]bool{}, originals: map[string]original{}}
	for _, pvc := range p.pvcs {
		if name := pvc.settings.Value().source; name.Name != "" {
			if err := p.addRestoreSource(ctx, sources, name); client.IgnoreNotFound(err) != nil {
				return &restoreSources{err: fmt.Errorf("cannot tell what PVC %s is being restored from: %w", pvc, err)}
			}
		}
	}
	p.originals = sources.originals
	return sources
}

func (p *pass) addRestoreSource(ctx context.Context, sources *restoreSources, name types.NamespacedName) error {
	if len(content.IsPathSegmentName(name.Name)) > 0 { // Kubernetes does not validate it, and no snapshot has it.
		return nil
	}
	source, err := p.Dynamic.Resource(snapshotResource).Namespace(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	sources.objects[source.GetUID()] = true
	for _, owner := range source.GetOwnerReferences() {
		sources.objects[owner.UID] = true
	}
	contentName := field(source, "spec", "source", "volumeSnapshotContentName")
	if contentName == "" || len(content.IsPathSegmentName(contentName)) > 0 {
		return nil
	}
	imported, err := p.Dynamic.Resource(contentResource).Get(ctx, contentName, metav1.GetOptions{})
	if err != nil || field(imported, "spec", "driver") != p.Driver {
		return err
	}
	if id := imported.GetAnnotations()[inventory.RestoredFromKey]; id != "" { // EC2 may not answer when a restore is needed.
		sources.ids[id] = true
		return nil
	}
	handle := field(imported, "spec", "source", "snapshotHandle")
	found := p.originals[handle]
	if found.id == "" || found.failedRequest != nil && !found.failedRequest.isRecent(p.now()) {
		found = p.readOriginal(ctx, handle)
	}
	sources.ids[found.id], sources.originals[handle] = true, found
	return nil
}

// original is the snapshot that a handle names or, for a copy, the one whose deletion would delete it.
type original struct {
	id string
	// failedRequest is set if EC2 could not say, and id is then the handle's own. A mistyped handle must not stop retention.
	failedRequest *failedRequest
}

func (p *pass) readOriginal(ctx context.Context, handle string) original {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout/4)
	defer cancel()
	report, err := p.Inventory(ctx, inventory.Request{Recovery: &inventory.RecoveryRequest{Handle: handle}})
	if report.Recovery != nil && len(report.Recovery.Snapshots) == 1 {
		return original{id: report.Recovery.Snapshots[0].Original}
	}
	return original{path.Base(handle), &failedRequest{p.now(), err}}
}

func (p *pass) isRestoreSource(ctx context.Context, sources *restoreSources, s *snapshot) (bool, error) {
	if sources.err != nil || sources.objects[s.uid] || len(sources.ids) == 0 {
		return sources.objects[s.uid], sources.err
	}
	handles, err := p.readHandles(ctx, s)
	return slices.ContainsFunc(handles, func(handle string) bool { return handle != "" && sources.ids[path.Base(handle)] }), client.IgnoreNotFound(err)
}

// readHandles reads the content that the snapshot controller names after the snapshot's UID.
func (p *pass) readHandles(ctx context.Context, s *snapshot) (handles []string, err error) {
	resource, name := contentResource, "snapcontent-"+string(s.uid)
	if s.isGroup() {
		resource, name = p.groupAPI.WithResource("volumegroupsnapshotcontents"), "groupsnapcontent-"+string(s.uid)
	}
	object, err := p.Dynamic.Resource(resource).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	handles = append(handles, field(object, "status", "snapshotHandle"))
	for _, list := range []string{"volumeSnapshotInfoList", "volumeSnapshotHandlePairList"} { // The second is v1beta1's.
		members, _, _ := unstructured.NestedSlice(object.Object, "status", list)
		for _, member := range members {
			if fields, isObject := member.(map[string]any); isObject {
				handles = append(handles, field(&unstructured.Unstructured{Object: fields}, "snapshotHandle"))
			}
		}
	}
	return handles, nil
}
