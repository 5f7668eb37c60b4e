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
)

// restoreSources are what pending PVCs are being restored from.
type restoreSources struct {
	// objects are VolumeSnapshots, and the group snapshots that own them.
	objects map[types.UID]bool
	// ids are the EBS snapshots behind pre-provisioned VolumeSnapshots, such as those of kubectl zonal restore. Kubernetes does
	// not know that deleting another VolumeSnapshot would delete them.
	ids map[string]bool
	err error
}

func (p *pass) readRestoreSources(ctx context.Context) *restoreSources {
	sources := &restoreSources{objects: map[types.UID]bool{}, ids: map[string]bool{}}
	for _, pvc := range p.pvcs {
		if name := pvc.settings.Value().source; name.Name != "" {
			if err := p.addRestoreSource(ctx, sources, name); client.IgnoreNotFound(err) != nil {
				return &restoreSources{err: fmt.Errorf("cannot tell what PVC %s is being restored from: %w", pvc, err)}
			}
		}
	}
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
	if err == nil && field(imported, "spec", "driver") == p.Driver {
		sources.ids[path.Base(field(imported, "spec", "source", "snapshotHandle"))] = true
	}
	return err
}

func (p *pass) isRestoreSource(ctx context.Context, sources *restoreSources, s *snapshot) (bool, error) {
	if sources.err != nil || sources.objects[s.uid] || len(sources.ids) == 0 {
		return sources.objects[s.uid], sources.err
	}
	handles, err := p.readHandles(ctx, s)
	return slices.ContainsFunc(handles, func(handle string) bool { return sources.ids[path.Base(handle)] }), client.IgnoreNotFound(err)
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
