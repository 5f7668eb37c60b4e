//go:build move

package move

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/topology"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// kubelet stands in for that of every node. It starts a pod when kubelet would, and the pod then writes to each
// of its volumes as it starts and as it stops.
type kubelet struct {
	api client.Client
	ec2 *ec2

	mu    sync.Mutex
	nodes map[string]*node
	// lastWrite is by NAMESPACE/PVC.
	lastWrite map[string]int
	runs      []*podRun
	byUID     map[types.UID]*podRun
}

type node struct {
	instance, zone string
	// dead stops its kubelet, and unready keeps the pods that it starts from becoming Ready.
	dead, unready bool
}

// podRun is a pod that has started.
type podRun struct {
	namespace, name, zone string
	// volumes are the EBS volumes, by PVC.
	volumes map[string]string
	// lost describes each volume that lacked its PVC's last write.
	lost    []string
	stopped bool
	// othersRunning counts the namespace's other pods that ran when this one stopped.
	othersRunning int
}

func startKubelet(ctx context.Context, api client.WithWatch, ec2 *ec2) (*kubelet, error) {
	k := &kubelet{api: api, ec2: ec2, nodes: map[string]*node{}, lastWrite: map[string]int{}, byUID: map[types.UID]*podRun{}}
	pods := cache.NewSharedInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list := new(corev1.PodList)
			return list, api.List(ctx, list, &client.ListOptions{Raw: &options})
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return api.Watch(ctx, new(corev1.PodList), &client.ListOptions{Raw: &options})
		},
	}, new(corev1.Pod), 0)
	go pods.RunWithContext(ctx)
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, pod := range pods.GetStore().List() {
			_ = k.sync(ctx, pod.(*corev1.Pod)) // The next round tries again.
		}
	}, 250*time.Millisecond)
	if !cache.WaitForCacheSync(ctx.Done(), pods.HasSynced) {
		return nil, errors.New("cannot watch pods")
	}
	return k, nil
}

func (k *kubelet) sync(ctx context.Context, pod *corev1.Pod) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	on, run := k.nodes[pod.Spec.NodeName], k.byUID[pod.UID]
	switch {
	case on == nil || on.dead:
		return nil
	case pod.DeletionTimestamp != nil:
		if run != nil && !run.stopped {
			k.stop(run)
		}
		return k.api.Delete(ctx, pod.DeepCopy(), client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
	case run == nil:
		volumes, err := k.mount(ctx, pod, on)
		if err != nil {
			return err
		}
		k.start(pod, on, volumes)
	}
	if pod.Status.Phase == corev1.PodRunning && (isReady(pod) || on.unready) {
		return nil
	}
	return k.api.Status().Update(ctx, running(pod, !on.unready))
}

// mount makes kubelet's checks, which read the API server and not a cache.
func (k *kubelet) mount(ctx context.Context, pod *corev1.Pod, on *node) (map[string]string, error) {
	volumes := map[string]string{}
	for _, source := range pod.Spec.Volumes {
		if source.PersistentVolumeClaim == nil {
			continue
		}
		var (
			pvc corev1.PersistentVolumeClaim
			pv  corev1.PersistentVolume
		)
		if err := k.api.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: source.PersistentVolumeClaim.ClaimName}, &pvc); err != nil {
			return nil, err
		}
		if pvc.DeletionTimestamp != nil || pvc.Status.Phase != corev1.ClaimBound {
			return nil, errors.New("the PVC is not bound")
		}
		if err := k.api.Get(ctx, client.ObjectKey{Name: pvc.Spec.VolumeName}, &pv); err != nil {
			return nil, err
		}
		if pv.Spec.ClaimRef == nil || pv.Spec.ClaimRef.UID != pvc.UID {
			return nil, errors.New("the PV belongs to another PVC")
		}
		volume, _ := k.ec2.Volume(volumeOf(&pv))
		if at := volume.Attachment; at == nil || at.Instance != on.instance || at.State != "attached" {
			return nil, errors.New("the volume is not attached")
		}
		volumes[pvc.Name] = volume.ID
	}
	return volumes, nil
}

func volumeOf(pv *corev1.PersistentVolume) string {
	switch {
	case pv.Spec.CSI != nil:
		return path.Base(pv.Spec.CSI.VolumeHandle)
	case pv.Spec.AWSElasticBlockStore != nil:
		return path.Base(pv.Spec.AWSElasticBlockStore.VolumeID)
	}
	return ""
}

func (k *kubelet) start(pod *corev1.Pod, on *node, volumes map[string]string) {
	run := &podRun{namespace: pod.Namespace, name: pod.Name, zone: on.zone, volumes: volumes}
	for pvc, volume := range volumes {
		switch found := k.ec2.read(volume); found {
		case k.lastWrite[pod.Namespace+"/"+pvc]:
		case 0:
			run.lost = append(run.lost, pvc+" is empty")
		default:
			run.lost = append(run.lost, pvc+" lacks its last write")
		}
	}
	slices.Sort(run.lost)
	k.write(run)
	k.runs, k.byUID[pod.UID] = append(k.runs, run), run
}

func (k *kubelet) stop(run *podRun) {
	k.write(run)
	run.stopped = true
	for _, other := range k.runs {
		if other.namespace == run.namespace && !other.stopped {
			run.othersRunning++
		}
	}
}

func (k *kubelet) write(run *podRun) {
	for pvc, volume := range run.volumes {
		k.lastWrite[run.namespace+"/"+pvc] = k.ec2.write(volume)
	}
}

func running(pod *corev1.Pod, ready bool) *corev1.Pod {
	pod, now := pod.DeepCopy(), metav1.Now()
	status := map[bool]corev1.ConditionStatus{true: corev1.ConditionTrue, false: corev1.ConditionFalse}[ready]
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &now, QOSClass: pod.Status.QOSClass, Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: now},
		{Type: corev1.PodReadyToStartContainers, Status: corev1.ConditionTrue, LastTransitionTime: now},
		{Type: corev1.PodReady, Status: status, LastTransitionTime: now},
	}}
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Ready: ready, Started: new(true), State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		})
	}
	return pod
}

func isReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// addNode adds an instance, and registers it as kubelet and the node plugin would.
func (c *cluster) addNode(ctx context.Context, name, zone string, labels map[string]string) error {
	c.kubelet.mu.Lock()
	instance := fmt.Sprintf("i-%017x", len(c.kubelet.nodes)+1)
	c.kubelet.nodes[name] = &node{instance: instance, zone: zone}
	c.kubelet.mu.Unlock()

	metadata := metav1.ObjectMeta{
		Name:        name,
		Labels:      map[string]string{corev1.LabelHostname: name, topology.Zone: zone, topology.DriverZone: zone, topology.OS: "linux", topology.Region: cloud.RegionOf(zone)},
		Annotations: map[string]string{"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
	}
	maps.Copy(metadata.Labels, labels)
	keys := []string{topology.OS, topology.DriverZone, topology.Zone}
	if labels[topology.Account] != "" {
		keys = append(keys, topology.Account)
	}
	room := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("110"), corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourceMemory: resource.MustParse("8Gi")}
	return errors.Join(
		c.ec2.PutInstance(sim.Instance{ID: instance, Zone: zone, Account: labels[topology.Account]}),
		c.Create(ctx, &storagev1.CSINode{
			ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{corev1.MigratedPluginsAnnotationKey: "kubernetes.io/aws-ebs"}},
			Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{
				{Name: driverName, NodeID: instance, TopologyKeys: keys},
			}},
		}),
		c.Create(ctx, &corev1.Node{ObjectMeta: metadata, Status: corev1.NodeStatus{
			Capacity: room, Allocatable: room, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		}}),
	)
}
