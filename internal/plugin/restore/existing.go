package restore

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/zonal-csi/zonal/internal/plugin"
)

// examineExisting never changes a PVC. At most it has the import that an earlier run began finished.
func (r *restoration) examineExisting(it *item, pvc *corev1.PersistentVolumeClaim) {
	it.exists, it.err, it.result = true, nil, "exists"
	// Whoever may create PVCs can write the annotation, so it counts only for a snapshot that this run could have chosen.
	from := slices.IndexFunc(it.candidates, func(s *plugin.Snapshot) bool { return s.ID == pvc.Annotations[restoredFromKey] })
	waits := ImportOf(pvc) != ""
	switch {
	case pvc.DeletionTimestamp != nil:
		it.fail(errors.New("it is being deleted. Stop the pods that still use it, and run the command again once it is gone"))
	case from >= 0 && !waits:
		it.snapshot, it.result = it.candidates[from], "restored already"
		r.warnOfNewer(it, pvc, it.candidates[:from])
	case from >= 0 && len(r.readyIn(it.candidates[from])) > 0:
		it.snapshot, it.pvc, it.result = it.candidates[from], pvc, "created already"
		it.location, _ = r.locate(it.snapshot)
		r.warnOfNewer(it, pvc, it.candidates[:from])
	case waits:
		it.fail(fmt.Errorf("it is waiting for snapshot %s, which this command does not select or cannot find. "+
			"It has no volume yet, so to start again, delete it", pvc.Annotations[restoredFromKey]))
	default:
		r.warnOfReplacement(it, pvc)
		if !r.all {
			it.err = errors.New("it exists, and is never replaced. --name restores the snapshot under another name")
		}
	}
}

// warnOfNewer is for a PVC that an earlier run created. The snapshots of its own volume are no news, unless a time asks for one.
func (r *restoration) warnOfNewer(it *item, pvc *corev1.PersistentVolumeClaim, newer []*plugin.Snapshot) {
	volume := r.volumeID(pvc)
	if i := slices.IndexFunc(newer, func(s *plugin.Snapshot) bool { return s.Volume != volume || !r.before.IsZero() }); i >= 0 {
		r.warn("PVC %s keeps the snapshot of %s that an earlier run chose, although there is one of %s. For another, delete the PVC first, or use --name.",
			pvc.Name, plugin.Timestamp(it.snapshot.Time), plugin.Timestamp(newer[i].Time))
	}
}

// warnOfReplacement recognises a PVC that began with an empty volume, although its name has snapshots of another.
func (r *restoration) warnOfReplacement(it *item, pvc *corev1.PersistentVolumeClaim) {
	// The provisioner names a PV for its PVC's UID. That of a moved or a static PVC has another name.
	if pvc.Spec.DataSource != nil || pvc.Spec.DataSourceRef != nil || (pvc.Spec.VolumeName != "" && !strings.HasSuffix(pvc.Spec.VolumeName, string(pvc.UID))) {
		return
	}
	volume := r.volumeID(pvc)
	i := slices.IndexFunc(it.candidates, func(s *plugin.Snapshot) bool { return s.Volume != volume })
	if i < 0 || pvc.Name != it.name {
		return
	}
	creator, stop := "It was created", "stop its pods and whatever would create it again"
	for _, set := range r.statefulSets {
		for _, template := range set.Spec.VolumeClaimTemplates {
			if regexp.MustCompile(`^` + regexp.QuoteMeta(template.Name+"-"+set.Name) + `-\d+$`).MatchString(pvc.Name) {
				creator = "StatefulSet " + set.Name + " created it"
				stop = fmt.Sprintf("run `kubectl scale sts/%s -n %s --replicas=0`", set.Name, set.Namespace)
			}
		}
	}
	it.result = "exists, without the snapshots' data"
	// The time matters: by then the newest snapshot may be the replacement's own, scheduled or final.
	r.warn("PVC %s looks like an empty replacement. %s at %s, and the snapshot of %s is of another volume. "+
		"To get that data back, %s, save anything written since, delete the PVC, and run %s.",
		pvc.Name, creator, plugin.Timestamp(pvc.CreationTimestamp.Time), plugin.Timestamp(it.candidates[i].Time), stop, r.commandFor(it.candidates[i].Time, pvc.Name))
}

// warnOfOtherData points out data that the user may want rather than the chosen snapshot's.
func (r *restoration) warnOfOtherData(it *item) {
	if r.snapshot.ID != "" {
		return
	}
	// EC2 does not say whether a snapshot's volume began empty, or came from a move or a restore.
	for _, s := range r.ofPVC[it.name] {
		if s.Volume != it.snapshot.Volume && s.Time.Before(it.snapshot.Time) {
			words := []string{it.name}
			if r.newName != "" {
				words = append(words, "--name", r.newName)
			}
			r.warn("PVC %s had another volume at %s. If the one after it was an empty replacement, delete the restored PVC, and run %s.",
				it.name, plugin.Timestamp(s.Time), r.commandFor(s.Time, words...))
			break
		}
	}
	for _, pv := range r.releasedVolumes()[it.name] {
		if r.before.IsZero() && (!it.snapshot.Final || r.idOf(pv) != it.snapshot.Volume) {
			r.warn("the deleted PVC %s may have had newer data than its snapshot: %s.", it.name, fateOf(pv))
		}
	}
}

// releasedVolumes returns the PVs that deleted PVCs have left, by the PVC's name, without those that a move keeps.
func (r *restoration) releasedVolumes() map[string][]*corev1.PersistentVolume {
	released := map[string][]*corev1.PersistentVolume{}
	for _, pv := range r.volumes {
		if ref := pv.Spec.ClaimRef; (pv.Status.Phase == corev1.VolumeReleased || pv.Status.Phase == corev1.VolumeFailed) &&
			ref != nil && ref.Namespace == r.fromNamespace && r.moves.ByVolume[pv.Name] == nil {
			released[ref.Name] = append(released[ref.Name], pv)
		}
	}
	return released
}

func fateOf(pv *corev1.PersistentVolume) string {
	if pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain {
		return "its PersistentVolume " + pv.Name + " is retained, and can be bound again"
	}
	return "its PersistentVolume " + pv.Name + " is not deleted yet, so a final snapshot may still come"
}
