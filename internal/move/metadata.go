package move

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/topology"
)

const provisionedByKey = "pv.kubernetes.io/provisioned-by"

// isStatic is true of a PersistentVolume that came from a manifest. Any of its labels may be the one by which a GitOps
// tool finds the objects that it owns, and prunes those that are in no manifest.
func isStatic(pv *corev1.PersistentVolume) bool {
	return !metav1.HasAnnotation(pv.ObjectMeta, provisionedByKey)
}

// isInherited is false for the labels and annotations that are true only of the old PersistentVolume, and for those
// by which the usual tools track their objects.
func isInherited(key string) bool {
	return !slices.Contains([]string{
		topology.ZoneID, corev1.BetaStorageClassAnnotation, corev1.LastAppliedConfigAnnotation, "kubernetes.io/createdby",
		"app.kubernetes.io/instance", "app.kubernetes.io/managed-by",
	}, key) && !hasPrefix(key,
		"zonal-csi.github.io/", "pv.kubernetes.io/", "volume.kubernetes.io/", "applyset.kubernetes.io/", "config.k8s.io/owning-inventory",
		"argocd.argoproj.io/", "kustomize.toolkit.fluxcd.io/", "helm.toolkit.fluxcd.io/", "meta.helm.sh/", "kapp.k14s.io/", "objectset.rio.cattle.io/",
	)
}
