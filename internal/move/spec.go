package move

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/zonal-csi/zonal/internal/inventory"
)

const (
	filesystemKey = "csi.storage.k8s.io/fstype"
	retentionKey  = "finalSnapshotRetention"
)

// volumeSpec is what the provisioner is asked for.
type volumeSpec struct {
	parameters      map[string]string
	attributesClass *string
	sizeGiB         int32
	// like is the volume whose settings the new one must have, unless they come from a class.
	like *inventory.Volume
}

func (v *mover) volumeSpec(ctx context.Context, old *corev1.PersistentVolume) (spec volumeSpec, err error) {
	r, source := v.record, csiSource(old, v.Driver)
	volume, report, unreadable := v.move.describeOld(ctx, old)
	if unreadable != nil && (r.FromSnapshot == nil || len(report.Volumes) == 0) {
		return spec, unreadable
	}
	class, err := v.storageClass(ctx, cmp.Or(r.Class, old.Spec.StorageClassName))
	if err != nil {
		return spec, err
	}
	// The PVC may have asked for more since the move began.
	spec.sizeGiB = max(volume.SizeGiB, inGiB(old.Spec.Capacity.Storage()), inGiB(r.Claim.Spec.Resources.Requests.Storage()))
	volume.SizeGiB = spec.sizeGiB
	switch fromClass := r.Class != "" || unreadable != nil; {
	case fromClass && (class == nil || class.Provisioner != v.Driver) && unreadable != nil:
		return spec, permanent("%w: name a StorageClass of %s for the new volume", unreadable, v.Driver)
	case fromClass && class == nil:
		return spec, permanent("the StorageClass %s no longer exists", r.Class)
	case fromClass:
		spec.parameters, spec.attributesClass = classParameters(class, volume), old.Spec.VolumeAttributesClassName
	default:
		spec.parameters, _ = parametersFor(volume)
		spec.like = &volume
		if class != nil { // These two belong to the class, and leave no trace in EC2.
			copyKeys(spec.parameters, class.Parameters, "backend", "volumeinitializationrate")
		}
		copyKeys(spec.parameters, source.VolumeAttributes, "blockattachuntilinitialized")
	}
	if to := r.Elsewhere; to != nil && to.KMSKey != "" { // The class may have been replaced since the key was checked.
		maps.DeleteFunc(spec.parameters, func(key, _ string) bool { return normalKey(key) == "kmskeyid" })
		spec.parameters["kmsKeyId"] = to.KMSKey
	}
	if spec.parameters["claimName"] = v.name; r.workNamespace() != v.namespace {
		spec.parameters["claimNamespace"] = v.namespace
	}
	if filesystem := cmp.Or(source.FSType, r.Filesystem); filesystem != "" {
		spec.parameters[filesystemKey] = filesystem
	}
	return spec, nil
}

func inGiB(size *resource.Quantity) int32 { return int32((size.Value() + 1<<30 - 1) >> 30) }

func normalKey(key string) string { return strings.ToLower(strings.TrimSpace(key)) }

// copyKeys ignores the case of keys, as the driver does.
func copyKeys(to, from map[string]string, keys ...string) {
	for key, value := range from {
		if key = normalKey(key); slices.Contains(keys, key) {
			to[key] = value
		}
	}
}

// ParameterOf takes a key in lower case, and a class that may be nil.
func ParameterOf(class *storagev1.StorageClass, key string) string {
	named := map[string]string{}
	if class != nil {
		copyKeys(named, class.Parameters, key)
	}
	return strings.TrimSpace(named[key])
}

// classParameters are a class's, with the old volume's tags and final snapshot where the class does not set them. A
// restored volume is never formatted, so the filesystem and its options are left out.
func classParameters(class *storagev1.StorageClass, old inventory.Volume) map[string]string {
	parameters, tagged := map[string]string{}, map[string]bool{}
	for key, value := range class.Parameters {
		if strings.HasPrefix(normalKey(key), "tagspecification") {
			tag, _, _ := strings.Cut(value, "=")
			tagged[strings.TrimSpace(tag)] = true
		}
		if normalKey(key) == normalKey(retentionKey) && strings.TrimSpace(value) == "" {
			continue
		}
		if !slices.Contains([]string{
			filesystemKey, "fstype", "claimname", "claimnamespace",
			"blocksize", "inodesize", "bytesperinode", "numberofinodes", "ext4bigalloc", "ext4clustersize", "ext4encryptionsupport",
		}, normalKey(key)) {
			parameters[key] = value
		}
	}
	old.Tags = maps.Clone(old.Tags)
	maps.DeleteFunc(old.Tags, func(key, _ string) bool { return tagged[key] })
	copied, _ := parametersFor(old)
	for key, value := range copied {
		if suffix, isTag := strings.CutPrefix(key, "tagSpecification"); isTag {
			parameters["tagSpecification_moved"+suffix] = value
		} else if key == retentionKey && ParameterOf(class, normalKey(key)) == "" {
			parameters[key] = value
		}
	}
	return parameters
}

// sameFilesystem tells whether a class's mount options are meant for the old volume's filesystem.
func (v *mover) sameFilesystem(class *storagev1.StorageClass, old *corev1.PersistentVolume) bool {
	named := map[string]string{}
	copyKeys(named, class.Parameters, filesystemKey, "fstype")
	has := cmp.Or(csiSource(old, v.Driver).FSType, v.record.Filesystem)
	return has == "" || normalKey(has) == normalKey(cmp.Or(named[filesystemKey], named["fstype"], "ext4"))
}

// AsksForNoEncryption tells whether a class turns encryption off, which EBS cannot do for a restored volume.
func AsksForNoEncryption(class *storagev1.StorageClass) bool {
	return slices.Contains([]string{"false", "no", "n", "off", "0"}, normalKey(ParameterOf(class, "encrypted"))) && ParameterOf(class, "kmskeyid") == ""
}
