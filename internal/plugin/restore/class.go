package restore

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/plugin"
)

// classFor puts no other class in the place of a missing one: a PVC's class cannot be changed, and its manifest names it.
func (r *restoration) classFor(s *plugin.Snapshot) (*storagev1.StorageClass, error) {
	name := cmp.Or(r.class, recordOf(s).StorageClass)
	var (
		problem = fmt.Sprintf("its StorageClass, %s, does not exist", name)
		fitting []string
	)
	if name == "" {
		problem = "its snapshot records no StorageClass, and there is no default one"
	}
	for i := range r.classes {
		class := &r.classes[i]
		misfit := r.misfit(class, s)
		if class.Name == name || (name == "" && class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true") {
			if misfit == "" {
				return class, nil
			}
			problem = fmt.Sprintf("StorageClass %s %s", class.Name, misfit)
		} else if misfit == "" && !metav1.HasLabel(class.ObjectMeta, move.Key) {
			fitting = append(fitting, class.Name)
		}
	}
	if len(fitting) == 0 {
		return nil, fmt.Errorf("%s. Create a class that fits, and name it with --storage-class", problem)
	}
	return nil, fmt.Errorf("%s. Create a class that fits, or give --storage-class one of: %s", problem, strings.Join(fitting, ", "))
}

// misfit says why a class cannot restore a snapshot, or is "".
func (r *restoration) misfit(class *storagev1.StorageClass, s *plugin.Snapshot) string {
	// Kubernetes gives an in-tree class no dataSource, even after CSI migration.
	if class.Provisioner != r.cluster.DriverName {
		return fmt.Sprintf("has the provisioner %s, and not %s", class.Provisioner, r.cluster.DriverName)
	}
	has := normal(recordOf(s).Filesystem)
	mounts := normal(cmp.Or(move.ParameterOf(class, "csi.storage.k8s.io/fstype"), move.ParameterOf(class, "fstype"), r.defaultFilesystem))
	if has != "" && has != mounts && r.modeOf(s) != corev1.PersistentVolumeBlock {
		return fmt.Sprintf("is for %s, and the snapshot holds %s", mounts, has)
	}
	return ""
}

// checkEncryption fails for a class whose KMS key is in none of the regions in which the volume can be created.
func (r *restoration) checkEncryption(class *storagev1.StorageClass, at plugin.Location, backends []string) error {
	key := move.ParameterOf(class, "kmskeyid")
	if arn := strings.Split(key, ":"); len(arn) > 3 && arn[0] == "arn" && backends[0] != "" &&
		!slices.ContainsFunc(r.report.Backends, func(b inventory.Backend) bool { return b.Region == arn[3] && slices.Contains(backends, b.Name) }) {
		return fmt.Errorf("the KMS key of StorageClass %s is in %s, and the snapshot restores in %s: give --storage-class one with a key there",
			class.Name, arn[3], strings.Join(backends, " or "))
	}
	if at.Encrypted && move.AsksForNoEncryption(class) {
		r.warn("StorageClass %s asks for no encryption, but the volume of an encrypted snapshot is always encrypted.", class.Name)
	}
	return nil
}

func (r *restoration) bindsImmediately(pvc *corev1.PersistentVolumeClaim) bool {
	return slices.ContainsFunc(r.classes, func(class storagev1.StorageClass) bool {
		return class.Name == plugin.ClassName(pvc) && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingImmediate
	})
}
