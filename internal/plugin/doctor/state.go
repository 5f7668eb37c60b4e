package doctor

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

const controllerName = "ebs-csi-controller"

// A listing is the objects of one kind. known is false if they could not be listed, and then a missing object proves nothing.
type listing[T metav1.Object] struct {
	known bool
	items []T
	index map[types.NamespacedName]T
}

// get returns nil for an object that is not there.
func (l listing[T]) get(namespace, name string) T {
	return l.index[types.NamespacedName{Namespace: namespace, Name: name}]
}

// state is the cluster as it was read once. Every check is a function of it.
type state struct {
	driver string
	now    time.Time

	pvcs        listing[*corev1.PersistentVolumeClaim]
	pods        listing[*corev1.Pod]
	volumes     listing[*corev1.PersistentVolume]
	nodes       listing[*corev1.Node]
	csiNodes    listing[*storagev1.CSINode]
	csiDrivers  listing[*storagev1.CSIDriver]
	classes     listing[*storagev1.StorageClass]
	attachments listing[*storagev1.VolumeAttachment]
	controllers listing[*appsv1.Deployment]
	nodePlugins []*corev1.Pod
	// controllerPods are read only if failover is on.
	controllerPods listing[*corev1.Pod]

	snapshots, groupSnapshots listing[*unstructured.Unstructured]

	volumeMoves   listing[*v1alpha1.VolumeMove]
	managerLeases listing[*coordinationv1.Lease]
	records       move.Index
	temporaries   []temporary

	policies  listing[*v1alpha1.VolumePolicy]
	workloads workloads

	// usages and described are keyed by the name of the PV, and regions by that of the backend.
	usages    plugin.Usages
	described map[string]inventory.Volume
	regions   map[string]string

	events map[types.UID][]*corev1.Event
	// users holds the pods that name a PVC and have not ended.
	users map[types.NamespacedName][]*corev1.Pod
	// attachmentsOf is keyed by the name of the PV.
	attachmentsOf map[string][]*storagev1.VolumeAttachment
	// retained holds the Released PVs that no move accounts for and nothing will delete, under the name of their former PVC.
	retained map[types.NamespacedName][]*corev1.PersistentVolume
	// pvsOfVolume counts the PVs, of any driver, that name a volume id.
	pvsOfVolume map[string]int
	// lacksAttributesAPI is true before Kubernetes 1.34, the first release with VolumeAttributesClasses in storage.k8s.io/v1.
	lacksAttributesAPI bool

	skipped []string
}

func keyOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

func (s *state) olderThan(t metav1.Time, limit time.Duration) bool {
	return !t.IsZero() && s.now.Sub(t.Time) > limit
}

func (s *state) age(t metav1.Time) string { return duration.HumanDuration(s.now.Sub(t.Time)) }

func (s *state) link(events []*corev1.Event) {
	s.events = map[types.UID][]*corev1.Event{}
	for _, event := range events {
		// By UID, since a StatefulSet's pods and PVCs take the names of earlier ones.
		s.events[event.InvolvedObject.UID] = append(s.events[event.InvolvedObject.UID], event)
	}
	s.users = map[types.NamespacedName][]*corev1.Pod{}
	for _, pod := range s.pods.items {
		if ended(pod) {
			continue
		}
		for _, name := range pvcNames(pod) {
			key := types.NamespacedName{Namespace: pod.Namespace, Name: name}
			s.users[key] = append(s.users[key], pod)
		}
	}
	s.retained, s.pvsOfVolume = map[types.NamespacedName][]*corev1.PersistentVolume{}, map[string]int{}
	for _, pv := range s.volumes.items {
		s.pvsOfVolume[volumeID(pv)]++
		if ref := pv.Spec.ClaimRef; ref != nil && ref.UID != "" && s.released(pv) && !s.awaitsDeletion(pv) && s.records.ByVolume[pv.Name] == nil {
			key := types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}
			s.retained[key] = append(s.retained[key], pv)
		}
	}
	s.attachmentsOf = map[string][]*storagev1.VolumeAttachment{}
	for _, va := range s.attachments.items {
		if name := va.Spec.Source.PersistentVolumeName; name != nil && va.Spec.Attacher == s.driver {
			s.attachmentsOf[*name] = append(s.attachmentsOf[*name], va)
		}
	}
}
