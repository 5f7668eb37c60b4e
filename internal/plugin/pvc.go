package plugin

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// PVCNames reads arguments that are each NAME or pvc/NAME, or that follow the word pvc, as for kubectl.
func PVCNames(args []string) (names []string, err error) {
	kinds := []string{"pvc", "persistentvolumeclaim", "persistentvolumeclaims"}
	for i, arg := range args {
		name := strings.ToLower(strings.TrimSpace(arg))
		if i == 0 && len(args) > 1 && slices.Contains(kinds, name) {
			continue
		}
		if kind, rest, found := strings.Cut(name, "/"); found && slices.Contains(kinds, kind) {
			name = rest
		}
		if name == "" || strings.Contains(name, "/") {
			return nil, fmt.Errorf("%q does not name a PVC: give NAME or pvc/NAME, and its namespace with -n", arg)
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, nil
}

// ClassName returns the name of a PVC's StorageClass, or "" if it has none.
func ClassName(pvc *corev1.PersistentVolumeClaim) string {
	if name := pvc.Spec.StorageClassName; name != nil {
		return *name
	}
	return pvc.Annotations[corev1.BetaStorageClassAnnotation]
}

// IsBlock tells whether a PVC is a raw block volume, which has no usage.
func IsBlock(pvc *corev1.PersistentVolumeClaim) bool {
	return pvc.Spec.VolumeMode != nil && *pvc.Spec.VolumeMode == corev1.PersistentVolumeBlock
}
