package volumes

import (
	"regexp"
	"strings"

	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/internal/inventory"
)

var volumeIDPattern = regexp.MustCompile(`vol-[0-9a-f]+`)

// orphanRows leaves out a volume that any PV of any driver names, or that is being created for a PVC,
// either before or after EC2 was read.
func orphanRows(tagged []inventory.Volume, before, after objects) []row {
	named, awaited := map[string]bool{}, map[string]bool{}
	for _, o := range []objects{before, after} {
		for _, pv := range o.volumes {
			if pv.Spec.CSI != nil {
				named[volumeIDPattern.FindString(strings.ToLower(pv.Spec.CSI.VolumeHandle))] = true
			} else if pv.Spec.AWSElasticBlockStore != nil {
				named[volumeIDPattern.FindString(pv.Spec.AWSElasticBlockStore.VolumeID)] = true
			}
		}
		for _, pvc := range o.pvcs {
			if pvc.Spec.VolumeName == "" {
				awaited[string(pvc.UID)] = true
			}
		}
	}
	rows := []row{}
	for _, v := range tagged {
		const uidLength = 36 // The provisioner ends a volume's name with its PVC's UID.
		name, id := v.Tags[ec2tag.VolumeName], volumeIDPattern.FindString(v.Handle)
		if named[id] || awaited[name[max(len(name)-uidLength, 0):]] || v.Health == inventory.Missing {
			continue
		}
		named[id] = true // Two backends may reach one account.
		r := row{Namespace: v.Tags[ec2tag.PVCNamespace], Claim: v.Tags[ec2tag.PVCName], Status: "Orphaned"}
		after.setVolume(&r, v)
		rows = append(rows, r)
	}
	return sorted(rows)
}
