package kube

import (
	"cmp"
	"context"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/recovery"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// InTreeProvisioner is Kubernetes' former EBS plugin, whose work CSI migration gives to this driver.
const InTreeProvisioner = "kubernetes.io/aws-ebs"

// volumePolicyAnnotation is v1alpha1.VolumePolicyAnnotation, which the driver does not link.
const volumePolicyAnnotation = "zonal-csi.github.io/volume-policy"

// persistentVolume holds the fields that the driver reads.
type persistentVolume struct {
	Metadata struct{ Labels, Annotations map[string]string }
	Spec     struct {
		ClaimRef                  *struct{ Namespace, Name, UID string }
		Capacity                  struct{ Storage string }
		AccessModes               []string
		VolumeMode                string
		StorageClassName          string
		VolumeAttributesClassName string
		CSI, AWSElasticBlockStore struct{ Driver, VolumeHandle, VolumeID, FSType string }
	}
	Status struct {
		Phase                   string
		LastPhaseTransitionTime time.Time
	}
}

// volumeID is the end of a CSI handle, or of an in-tree id such as aws://ZONE/vol-….
func (pv *persistentVolume) volumeID() cloud.VolumeID {
	handle := strings.ToLower(strings.TrimSpace(pv.Spec.CSI.VolumeHandle + pv.Spec.AWSElasticBlockStore.VolumeID))
	return cloud.VolumeID(handle[strings.LastIndex(handle, "/")+1:])
}

// isOf needs a PVC too, since there can be a second PV of the volume that has none yet.
func (pv *persistentVolume) isOf(volume cloud.VolumeID) bool {
	return pv.Spec.ClaimRef != nil && pv.Metadata.Labels[moveTemporaryLabel] == "" && pv.volumeID() == volume
}

// PVVolumes returns the volumes of a driver's PVs, and of in-tree ones.
func (c *Client) PVVolumes(ctx context.Context, driver string) (sets.Set[cloud.VolumeID], error) {
	volumes := sets.New[cloud.VolumeID]()
	_, err := listAll(ctx, c, "persistentvolumes", func(pv *persistentVolume) {
		if pv.Spec.CSI.Driver == driver || pv.Spec.AWSElasticBlockStore.VolumeID != "" {
			volumes.Insert(pv.volumeID())
		}
	})
	return volumes, err
}

// PVCOf describes a volume's PVC by its PV, which outlives the PVC. It returns nil if no PV refers to the volume,
// or if the controller may not read PVs.
func (c *Client) PVCOf(ctx context.Context, query recovery.PVQuery) (*recovery.PVC, error) {
	volume := query.Volume
	pv, err := c.findPV(ctx, query)
	if apierrors.IsForbidden(err) {
		klog.InfoS("A snapshot cannot record all of its PVC", "volume", volume, "reason", err.Error())
		return nil, nil
	}
	if pv == nil {
		return nil, err
	}
	spec := &pv.Spec
	pvc := &recovery.PVC{
		Namespace: spec.ClaimRef.Namespace, Name: spec.ClaimRef.Name, UID: spec.ClaimRef.UID, StorageClass: spec.StorageClassName, Size: spec.Capacity.Storage,
		VolumeMode: spec.VolumeMode, AccessModes: spec.AccessModes, Filesystem: spec.CSI.FSType + spec.AWSElasticBlockStore.FSType, AttributesClass: spec.VolumeAttributesClassName,
	}
	if pvc.Discarded = pv.isDiscardedByMove(); pv.Status.Phase != "Bound" {
		pvc.Released = pv.Status.LastPhaseTransitionTime
	}
	if move := pv.fencedBy(); move != nil {
		pvc.Namespace, pvc.Name, pvc.Released = move.Claim.Metadata.Namespace, move.Claim.Metadata.Name, cmp.Or(move.FencedAt, pvc.Released)
	}
	if pv.Status.Phase != "Bound" {
		return pvc, nil
	}
	_, annotations, err := c.ClaimMetadata(ctx, pvc.Namespace, pvc.Name)
	if policy, isSet := annotations[volumePolicyAnnotation]; isSet {
		pvc.Policy = cmp.Or(strings.TrimSpace(policy), "none")
	}
	if err != nil {
		klog.InfoS("A snapshot cannot record its PVC's VolumePolicy", "volume", volume, "reason", err.Error())
	}
	return pvc, nil
}

// findPV lists the PVs only for a volume that was imported. It prefers one that is Bound.
func (c *Client) findPV(ctx context.Context, query recovery.PVQuery) (found *persistentVolume, _ error) {
	volume, name := query.Volume, query.LikelyName
	if len(validation.IsDNS1123Subdomain(name)) == 0 {
		var pv persistentVolume
		err := call(ctx, c.api.Get().AbsPath(coreAPI).Resource("persistentvolumes").Name(name), &pv)
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		if pv.isOf(volume) && (pv.Status.Phase == "Bound" || query.Deleting) {
			return &pv, nil
		}
	}
	_, err := listAll(ctx, c, "persistentvolumes", func(pv *persistentVolume) {
		if pv.isOf(volume) && (found == nil || pv.Status.Phase == "Bound" || found.Status.Phase != "Bound" && pv.Status.LastPhaseTransitionTime.After(found.Status.LastPhaseTransitionTime)) {
			found = pv
		}
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}
