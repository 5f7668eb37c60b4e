package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/peak"
	"github.com/zonal-csi/zonal/internal/volumepolicy"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// checkWaste gives at most one note of each kind, which names the largest volumes. Kept volumes are for checkKept.
func (s *state) checkWaste(sub subject) []Finding {
	pvcs := slices.Compact(slices.SortedFunc(slices.Values(sub.pvcs), func(a, b *corev1.PersistentVolumeClaim) int {
		return cmp.Or(cmp.Compare(sizeOf(b), sizeOf(a)), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	}))
	return slices.Concat(s.checkUnattached(pvcs), s.checkGP2(pvcs), s.checkUnclaimed(sub))
}

// waste sums up some PVCs.
type waste struct {
	object Object
	names  []string
	size   cloud.GiB
	// scope is the flag of kubectl that covers them.
	scope string
}

func (s *state) wasteOf(pvcs []*corev1.PersistentVolumeClaim) waste {
	namespace := pvcs[0].Namespace
	w := waste{object: Object{Kind: "namespace", Name: namespace}, scope: "-n " + namespace}
	spread := slices.ContainsFunc(pvcs, func(pvc *corev1.PersistentVolumeClaim) bool { return pvc.Namespace != namespace })
	if spread {
		w.object, w.scope = Object{Kind: "csidriver", Name: s.driver}, "-A"
	} else if len(pvcs) == 1 {
		w.object = about("pvc", pvcs[0])
	}
	for _, pvc := range pvcs {
		name := pvc.Name
		if spread {
			name = keyOf(pvc).String()
		}
		w.names, w.size = append(w.names, name), w.size+sizeOf(pvc)
	}
	return w
}

// gp3ToMatch returns what the driver gives a gp2 volume that changes to gp3.
func gp3ToMatch(gp2 inventory.Volume) (iops, throughput int32) {
	v := cloud.Volume{Type: cloud.GP2, Size: cloud.GiB(gp2.SizeGiB), IOPS: gp2.IOPS}
	return peak.IOPS(v), peak.Throughput(v)
}

func (s *state) checkGP2(pvcs []*corev1.PersistentVolumeClaim) []Finding {
	pvcs = filter(pvcs, func(pvc *corev1.PersistentVolumeClaim) bool {
		return cloud.VolumeType(s.described[pvc.Spec.VolumeName].Type) == cloud.GP2 && pvc.DeletionTimestamp == nil && s.moveOf(keyOf(pvc)) == nil
	})
	if len(pvcs) == 0 {
		return nil
	}
	w := s.wasteOf(pvcs)
	var needs, advice []string
	for i, pvc := range pvcs {
		iops, throughput := gp3ToMatch(s.described[pvc.Spec.VolumeName])
		needs = append(needs, fmt.Sprintf("%s (%d IOPS, %d MiB/s)", w.names[i], iops, throughput))
	}
	isInTree := func(pvc *corev1.PersistentVolumeClaim) bool { return s.volumeOf(pvc).Spec.CSI == nil }
	if len(filter(pvcs, isInTree)) < len(pvcs) {
		advice = append(advice, "Name a VolumeAttributesClass with the parameter `type: gp3` in the PVC. The volume stays in use, and gets those figures unless the class sets iops or throughput.")
	}
	if i := slices.IndexFunc(pvcs, isInTree); i >= 0 {
		volume := s.described[pvcs[i].Spec.VolumeName]
		iops, throughput := gp3ToMatch(volume)
		advice = append(advice, fmt.Sprintf("An in-tree PV takes no VolumeAttributesClass, so change its volume in EC2, as for %s: "+
			"`aws ec2 modify-volume --region %s --volume-id %s --volume-type gp3 --iops %d --throughput %d`.", w.names[i], cmp.Or(s.regions[volume.Backend], "REGION"), volume.Handle, iops, throughput))
	}
	base := cloud.GP3.Limits()
	return []Finding{{
		Severity: Note, Code: GP2Volumes, Object: w.object,
		Problem: fmt.Sprintf("%dGi are on gp2, where gp3 costs up to 20%% less. To match gp2's peak, gp3 needs this for %s.", w.size, listed("PVC", needs)),
		Advice: fmt.Sprintf("%s Performance above %d IOPS and %d MiB/s is billed, which on a small volume can outweigh the saving. `kubectl zonal volumes %s` shows each type.",
			strings.Join(advice, " "), base.DefaultIOPS, base.MinThroughput, w.scope),
	}}
}

// unclaimed returns the PVs that have no PVC, that nothing will delete, and that no other finding names.
func (s *state) unclaimed(sub subject) (pvs []*corev1.PersistentVolume) {
	for key, retained := range s.retained {
		if pvc := s.pvcs.index[key]; sub.covers(key) && s.moveOf(key) == nil && (pvc == nil || len(s.checkEarlierVolumes(pvc)) == 0) {
			pvs = append(pvs, retained...)
		}
	}
	for _, pv := range s.volumes.items {
		var reservedFor types.NamespacedName
		if ref := pv.Spec.ClaimRef; ref != nil {
			reservedFor = types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}
		}
		since := cmp.Or(pv.Status.LastPhaseTransitionTime, &pv.CreationTimestamp)
		if pv.Status.Phase == corev1.VolumeAvailable && s.serves(pv) && !move.IsTemporary(pv) && s.records.ByVolume[pv.Name] == nil &&
			sub.covers(reservedFor) && s.moveOf(reservedFor) == nil && s.olderThan(*since, idleGrace) {
			pvs = append(pvs, pv)
		}
	}
	// A damaged record may be that of a move that needs its PV, and a move under way holds PVs under PVCs of its own.
	return filter(pvs, func(pv *corev1.PersistentVolume) bool {
		return pv.DeletionTimestamp == nil && !s.sharesVolume(pv) && !s.records.Restoring(pv) &&
			(pv.Annotations[move.Key] == "" || len(s.records.Unreadable) == 0)
	})
}

func (s *state) checkUnclaimed(sub subject) []Finding {
	if !sub.installation {
		return nil
	}
	pvs := s.unclaimed(sub)
	if len(pvs) == 0 {
		return nil
	}
	capacity := func(pv *corev1.PersistentVolume) cloud.GiB { return volumepolicy.RoundUp(*pv.Spec.Capacity.Storage()) }
	slices.SortFunc(pvs, func(a, b *corev1.PersistentVolume) int {
		return cmp.Or(cmp.Compare(capacity(b), capacity(a)), cmp.Compare(a.Name, b.Name))
	})
	var size cloud.GiB
	for _, pv := range pvs {
		size += capacity(pv)
	}
	f, name, scope := Finding{Severity: Note, Code: ReleasedVolumes, Object: Object{Kind: "csidriver", Name: s.driver}}, "PV", "-A"
	if sub.namespace != "" {
		f.Object, scope = Object{Kind: "namespace", Name: sub.namespace}, "-n "+sub.namespace
	}
	if len(pvs) == 1 {
		f.Object, name = about("pv", pvs[0]), pvs[0].Name
	}
	f.Problem = fmt.Sprintf("No PVC is bound to %s, and AWS bills for the %dGi. Such a volume may hold the only copy of its data.", named("PV", pvs), size)
	f.Advice = fmt.Sprintf("See `kubectl zonal volumes %s`.", scope)
	provisioned := filter(pvs, func(pv *corev1.PersistentVolume) bool {
		return s.released(pv) && pv.Annotations["pv.kubernetes.io/provisioned-by"] != ""
	})
	if len(provisioned) > 0 {
		f.Advice += fmt.Sprintf(" To delete a Released PV with its volume, run `kubectl patch pv %s -p '%s'`.", name, reclaimByDeleting)
	}
	if len(provisioned) < len(pvs) {
		f.Advice += " If a static or Available PV is not needed, delete it, and then its volume in EC2."
	}
	return []Finding{f}
}
