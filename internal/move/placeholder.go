package move

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// A PVC cannot be replaced in one request, and in the gap a StatefulSet or a GitOps tool may create it again.
// Kubernetes gives such a PVC a volume that is reserved for its name only if the size and the VolumeAttributesClass
// fit, and otherwise provisions an empty one. So a placeholder is reserved for each PVC that might be created. No
// pod can start on a placeholder, and a PVC that is bound to one is replaced.

const placeholderDriver = "placeholder.zonal-csi.github.io"

func (r *Record) placeholderPrefix() string { return r.prefix() + "-placeholder-" }

func (r *Record) isPlaceholder(volume string) bool {
	return strings.HasPrefix(volume, r.placeholderPrefix())
}

// reservePlaceholders creates them, and frees any that an earlier PVC was bound to.
func (v *mover) reservePlaceholders(ctx context.Context) error {
	r := v.record
	w, err := v.workloads(ctx, v.namespace)
	if err != nil {
		return err
	}
	// A manifest that has been applied to the PVC has its VolumeAttributesClass, or none.
	specs := append([]corev1.PersistentVolumeClaimSpec{r.Claim.Spec}, w.templatesOf(v.name)...)
	classes, modes := []string{""}, []corev1.PersistentVolumeAccessMode{}
	for _, spec := range specs {
		classes, modes = append(classes, ptr.Deref(spec.VolumeAttributesClassName, "")), append(modes, spec.AccessModes...)
	}
	slices.Sort(classes)
	if slices.Sort(modes); slices.Contains(modes, corev1.ReadWriteOncePod) { // It cannot be combined with another.
		modes = r.Claim.Spec.AccessModes
	}
	for _, class := range slices.Compact(classes) {
		pv := r.temporaryVolume(fmt.Sprintf("%s%.4x", r.placeholderPrefix(), sha256.Sum256([]byte(class))), v.namespace, v.name)
		pv.Spec.Capacity = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Pi")}
		pv.Spec.AccessModes, pv.Spec.VolumeMode = slices.Compact(slices.Clone(modes)), r.Claim.Spec.VolumeMode
		pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: placeholderDriver, VolumeHandle: "none"}
		if class != "" {
			pv.Spec.VolumeAttributesClassName = &class
		}
		_, err := v.editVolume(ctx, pv.Name, func(pv *corev1.PersistentVolume) error {
			v.setClaimRef(pv, v.name, "")
			return nil
		})
		if apierrors.IsNotFound(err) {
			err = ignoreAlreadyExists(v.Kube.CoreV1().PersistentVolumes().Create(ctx, pv, metav1.CreateOptions{}))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
