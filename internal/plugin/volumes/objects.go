package volumes

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/internal/topology"
)

// objects is what was read from Kubernetes.
type objects struct {
	namespace, driver string
	pvcs              map[types.NamespacedName]*corev1.PersistentVolumeClaim
	// volumes leaves out the temporary PVs of moves.
	volumes []*corev1.PersistentVolume
	moves   move.Index
	// pods are read only if a kept volume is overdue.
	pods      []*corev1.Pod
	podsKnown bool
	// forbidden is set if the user may not list PVs.
	forbidden error
	// nodes are names by instance id.
	nodes map[string]string
}

func read(ctx context.Context, c *plugin.Cluster) (objects, error) {
	o := objects{namespace: c.Namespace, driver: c.DriverName, pvcs: map[types.NamespacedName]*corev1.PersistentVolumeClaim{}, nodes: map[string]string{}}
	// PVCs come first: one that is bound meanwhile then shows as a PV.
	pvcs, err := c.Kube.CoreV1().PersistentVolumeClaims(c.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return o, err
	}
	for _, pvc := range pvcs.Items {
		o.pvcs[types.NamespacedName{Namespace: pvc.Namespace, Name: pvc.Name}] = &pvc
	}

	volumes, err := c.Kube.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if apierrors.IsForbidden(err) {
		o.forbidden = err
		return o, nil
	} else if err != nil {
		return o, err
	}
	for _, pv := range volumes.Items {
		if !move.IsTemporary(&pv) {
			o.volumes = append(o.volumes, &pv)
		}
	}
	o.moves = move.IndexOf(o.volumes)
	if slices.ContainsFunc(slices.Collect(maps.Values(o.moves.ByVolume)), isOverdue) {
		o.readPods(ctx, c)
	}

	nodes, err := c.Kube.StorageV1().CSINodes().List(ctx, metav1.ListOptions{})
	if apierrors.IsForbidden(err) {
		return o, nil // Instances are then shown by their ids.
	} else if err != nil {
		return o, err
	}
	for _, node := range nodes.Items {
		for _, driver := range node.Spec.Drivers {
			if driver.Name == c.DriverName {
				o.nodes[driver.NodeID] = node.Name
			}
		}
	}
	return o, nil
}

// readPods ignores an error, since the pods only explain a row.
func (o *objects) readPods(ctx context.Context, c *plugin.Cluster) {
	pods, err := c.Kube.CoreV1().Pods(c.Namespace).List(ctx, metav1.ListOptions{})
	if o.podsKnown = err == nil; o.podsKnown {
		for i := range pods.Items {
			o.pods = append(o.pods, &pods.Items[i])
		}
	}
}

// describeFromPods stands in for EC2, if the pods can be read: a volume is attached where a pod runs on it.
func describeFromPods(ctx context.Context, c *plugin.Cluster, rows []row) {
	pods, err := c.Kube.CoreV1().Pods(c.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return
	}
	bound := map[types.NamespacedName]*row{}
	for i, r := range rows {
		if r.Status == string(corev1.VolumeBound) {
			bound[types.NamespacedName{Namespace: r.Namespace, Name: r.Claim}] = &rows[i]
		}
	}
	for _, pod := range pods.Items {
		for _, v := range pod.Spec.Volumes {
			name := ""
			if v.PersistentVolumeClaim != nil {
				name = v.PersistentVolumeClaim.ClaimName
			} else if v.Ephemeral != nil {
				name = pod.Name + "-" + v.Name
			}
			r := bound[types.NamespacedName{Namespace: pod.Namespace, Name: name}]
			if r != nil && pod.Status.Phase == corev1.PodRunning && !slices.Contains(r.Nodes, pod.Spec.NodeName) {
				// Since 1.35, Kubernetes copies a node's zone label to its pods.
				r.Nodes, r.Zone = append(r.Nodes, pod.Spec.NodeName), cmp.Or(r.Zone, pod.Labels[topology.Zone])
			}
		}
	}
}
