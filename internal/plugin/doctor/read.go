package doctor

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"

	"github.com/zonal-csi/zonal/internal/kube"
	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

const snapshotGroup = "snapshot.storage.k8s.io"

// reader keeps the first error, so that a series of reads needs one check.
type reader struct {
	skipped []string
	err     error
}

// list reads in pages. Forbidden is only noted, so that a user who may see just one namespace still gets a diagnosis.
func list[T metav1.Object, L runtime.Object](
	ctx context.Context, r *reader, what string, page func(context.Context, metav1.ListOptions) (L, error), options metav1.ListOptions,
) (l listing[T]) {
	if r.err != nil {
		return l
	}
	all, _, err := pager.New(func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return page(ctx, o) }).List(ctx, options)
	if apierrors.IsForbidden(err) {
		r.skipped = append(r.skipped, what+", which you may not list")
		return l
	}
	if err == nil {
		l.known, l.index = true, map[types.NamespacedName]T{}
		err = meta.EachListItem(all, func(object runtime.Object) error {
			item, ok := object.(T)
			if !ok {
				return fmt.Errorf("the list holds a %T", object)
			}
			l.items = append(l.items, item)
			l.index[keyOf(item)] = item
			return nil
		})
	}
	if err != nil {
		r.err = fmt.Errorf("cannot list %s: %w", what, err)
	}
	return l
}

// read lists the cluster-wide objects, and the PVCs, pods and events of a namespace ("" for all).
func (d doctor) read(ctx context.Context, installation bool) (*state, error) {
	core, storage, all, r := d.kube.CoreV1(), d.kube.StorageV1(), metav1.ListOptions{}, &reader{}
	s := &state{driver: d.driver, now: d.now}
	s.pvcs = list[*corev1.PersistentVolumeClaim](ctx, r, "PVCs", core.PersistentVolumeClaims(d.namespace).List, all)
	s.pods = list[*corev1.Pod](ctx, r, "pods", core.Pods(d.namespace).List, all)
	if r.err == nil && len(r.skipped) > 0 {
		return nil, fmt.Errorf("the doctor needs %s: name a namespace of yours with -n", r.skipped[0])
	}
	s.volumes = list[*corev1.PersistentVolume](ctx, r, "PersistentVolumes", core.PersistentVolumes().List, all)
	s.nodes = list[*corev1.Node](ctx, r, "Nodes", core.Nodes().List, all)
	s.csiNodes = list[*storagev1.CSINode](ctx, r, "CSINodes", storage.CSINodes().List, all)
	s.csiDrivers = list[*storagev1.CSIDriver](ctx, r, "CSIDrivers", storage.CSIDrivers().List, all)
	s.classes = list[*storagev1.StorageClass](ctx, r, "StorageClasses", storage.StorageClasses().List, all)
	s.attachments = list[*storagev1.VolumeAttachment](ctx, r, "VolumeAttachments", storage.VolumeAttachments().List, all)
	s.controllers = list[*appsv1.Deployment](ctx, r, "the controller's Deployment", d.kube.AppsV1().Deployments("").List,
		metav1.ListOptions{FieldSelector: "metadata.name=" + controllerName})
	for _, selector := range plugin.NodePluginSelectors() {
		pods := list[*corev1.Pod](ctx, r, "the node plugin's pods", core.Pods("").List, metav1.ListOptions{LabelSelector: selector})
		s.nodePlugins = append(s.nodePlugins, filter(pods.items, plugin.IsNodePlugin)...)
	}
	events := list[*corev1.Event](ctx, r, "events", core.Events(d.namespace).List, all).items
	s.volumeMoves = list[*v1alpha1.VolumeMove](ctx, r, "VolumeMoves", typed[v1alpha1.VolumeMoveList](d, "volumemoves", d.namespace), all)
	s.records = move.IndexOf(s.volumes.items)

	// The rest is read only if a check needs it.
	if s.namesPolicy() {
		s.policies = list[*v1alpha1.VolumePolicy](ctx, r, "VolumePolicies", typed[v1alpha1.VolumePolicyList](d, "volumepolicies", ""), all)
	}
	if s.namesPolicy() || slices.ContainsFunc(s.volumeMoves.items, needsManager) {
		s.managerLeases = list[*coordinationv1.Lease](ctx, r, "the manager's Lease", d.kube.CoordinationV1().Leases(s.driverNamespace()).List,
			metav1.ListOptions{FieldSelector: "metadata.name=" + kube.ManagerLease})
	}
	if installation && s.managerArgs(failover) != nil {
		s.controllerPods = list[*corev1.Pod](ctx, r, "the controller's pods", core.Pods(s.driverNamespace()).List, metav1.ListOptions{LabelSelector: "app=" + controllerName})
	}
	if installation {
		s.groupSnapshots = d.readGroupSnapshots(ctx, r)
	}
	if installation || slices.ContainsFunc(s.pvcs.items, func(pvc *corev1.PersistentVolumeClaim) bool { return sourceSnapshot(pvc) != "" }) {
		s.snapshots = list[*unstructured.Unstructured](ctx, r, "VolumeSnapshots", d.custom(snapshotResource("volumesnapshot"), d.namespace), all)
	}
	if installation && slices.ContainsFunc(s.volumes.items, s.awaitsDeletion) {
		events = append(events, list[*corev1.Event](ctx, r, "the events of PersistentVolumes", core.Events("").List,
			metav1.ListOptions{FieldSelector: "involvedObject.kind=PersistentVolume"}).items...)
	}
	if installation && s.volumes.known {
		d.readTemporaries(ctx, r, s)
	}
	s.link(events)
	if slices.ContainsFunc(s.pvcs.items, s.isIdle) {
		s.workloads = d.readWorkloads(ctx, r)
	}
	s.lacksAttributesAPI = lacksAttributesAPI(ctx, d.kube, s.pvcs.items)
	s.skipped = slices.Compact(r.skipped)
	return s, r.err
}

// readGroupSnapshots tries each version that a release of the snapshotter serves.
func (d doctor) readGroupSnapshots(ctx context.Context, r *reader) (groups listing[*unstructured.Unstructured]) {
	for _, version := range []string{"v1", "v1beta2", "v1beta1"} {
		resource := schema.GroupVersionResource{Group: "group" + snapshotGroup, Version: version, Resource: "volumegroupsnapshots"}
		// Few roles allow this kind, so a cluster that does not have it is not asked, and does not answer Forbidden.
		if _, err := d.kube.Discovery().ServerResourcesForGroupVersion(resource.GroupVersion().String()); err == nil {
			return list[*unstructured.Unstructured](ctx, r, "VolumeGroupSnapshots", d.custom(resource, d.namespace), metav1.ListOptions{})
		}
	}
	return groups
}

// readTemporaries comes after the PVs: a move deletes its objects before its record says that it has ended.
func (d doctor) readTemporaries(ctx context.Context, r *reader, s *state) {
	labelled := metav1.ListOptions{LabelSelector: move.Key}
	addTemporaries(s, "pv", move.TemporaryKey, s.volumes)
	addTemporaries(s, "pvc", move.Key, list[*corev1.PersistentVolumeClaim](ctx, r, "the PVCs of moves", d.kube.CoreV1().PersistentVolumeClaims("").List, labelled))
	addTemporaries(s, "storageclass", move.Key, s.classes)
	for _, kind := range []string{"volumesnapshot", "volumesnapshotcontent", "volumesnapshotclass"} {
		addTemporaries(s, kind, move.Key, list[*unstructured.Unstructured](ctx, r, "the "+plural(kind)+" of moves", d.custom(snapshotResource(kind), ""), labelled))
	}
}

func addTemporaries[T metav1.Object](s *state, kind, label string, objects listing[T]) {
	for _, object := range objects.items {
		if id, labelled := object.GetLabels()[label]; labelled {
			s.temporaries = append(s.temporaries, temporary{Object: object, kind: kind, id: id})
		}
	}
}

func snapshotResource(kind string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: snapshotGroup, Version: "v1", Resource: plural(kind)}
}

// custom lists a custom resource. Where its CRD is absent, there are none.
func (d doctor) custom(resource schema.GroupVersionResource, namespace string) func(context.Context, metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	return func(ctx context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
		page, err := d.dynamic.Resource(resource).Namespace(namespace).List(ctx, options)
		if apierrors.IsNotFound(err) {
			return &unstructured.UnstructuredList{}, nil
		}
		return page, err
	}
}

// typed lists one of the project's own kinds.
func typed[L any](d doctor, resource, namespace string) func(context.Context, metav1.ListOptions) (*L, error) {
	return func(ctx context.Context, options metav1.ListOptions) (*L, error) {
		page, err := d.custom(v1alpha1.GroupVersion().WithResource(resource), namespace)(ctx, options)
		if err != nil {
			return nil, err
		}
		converted := new(L)
		return converted, runtime.DefaultUnstructuredConverter.FromUnstructured(page.UnstructuredContent(), converted)
	}
}
