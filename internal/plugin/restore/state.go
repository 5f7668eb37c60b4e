package restore

import (
	"context"
	"errors"
	"fmt"
	"path"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/plugin"
)

// state is the cluster as it was read once.
type state struct {
	hasNamespace bool
	// pvcs and statefulSets are those of the namespace to restore into.
	pvcs              map[string]*corev1.PersistentVolumeClaim
	statefulSets      []appsv1.StatefulSet
	volumes           []*corev1.PersistentVolume
	moves             move.Index
	classes           []storagev1.StorageClass
	nodes             []corev1.Node
	defaultFilesystem string
}

func read(ctx context.Context, c *plugin.Cluster) (s state, err error) {
	core, all := c.Kube.CoreV1(), metav1.ListOptions{}
	if _, err := contents(c).List(ctx, metav1.ListOptions{Limit: 1}); apierrors.IsNotFound(err) {
		return s, errors.New(needsSnapshotter + ", and the CRDs are not installed")
	} else if err != nil {
		return s, fmt.Errorf("cannot read the cluster: %w", err)
	}
	_, namespaceErr := core.Namespaces().Get(ctx, c.Namespace, metav1.GetOptions{})
	if s.hasNamespace = namespaceErr == nil; apierrors.IsNotFound(namespaceErr) {
		namespaceErr = nil
	}
	pvcs, pvcErr := core.PersistentVolumeClaims(c.Namespace).List(ctx, all)
	sets, setErr := c.Kube.AppsV1().StatefulSets(c.Namespace).List(ctx, all)
	volumes, volumeErr := core.PersistentVolumes().List(ctx, all)
	classes, classErr := c.Kube.StorageV1().StorageClasses().List(ctx, all)
	nodes, nodeErr := core.Nodes().List(ctx, all)
	s.defaultFilesystem, err = c.DefaultFilesystem(ctx)
	if err = errors.Join(namespaceErr, pvcErr, setErr, volumeErr, classErr, nodeErr, err); err != nil {
		return s, fmt.Errorf("cannot read the cluster: %w", err)
	}
	s.pvcs, s.statefulSets, s.classes, s.nodes = map[string]*corev1.PersistentVolumeClaim{}, sets.Items, classes.Items, nodes.Items
	for _, pvc := range pvcs.Items {
		s.pvcs[pvc.Name] = &pvc
	}
	for _, pv := range volumes.Items {
		s.volumes = append(s.volumes, &pv)
	}
	s.moves = move.IndexOf(s.volumes)
	return s, nil
}

// volumeID returns "" for a PVC that has no EBS volume.
func (r *restoration) volumeID(pvc *corev1.PersistentVolumeClaim) string {
	for _, pv := range r.volumes {
		if pv.Name == pvc.Spec.VolumeName {
			return r.idOf(pv)
		}
	}
	return ""
}

func (r *restoration) idOf(pv *corev1.PersistentVolume) string {
	if handle := move.HandleOf(pv, r.cluster.DriverName); handle != "" {
		return path.Base(handle)
	}
	return ""
}
