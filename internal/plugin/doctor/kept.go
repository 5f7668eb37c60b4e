package doctor

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/zonal-csi/zonal/internal/move"
)

// expiryGrace is how long the manager may take to delete a kept volume whose time has come.
const expiryGrace = time.Hour

// checkKept gives one finding for a namespace's kept volumes, however many they are.
func (s *state) checkKept(sub subject) (findings []Finding) {
	byNamespace := map[string][]*move.Record{}
	for _, pv := range s.volumes.items {
		r := s.records.ByVolume[pv.Name]
		if r == nil || r.UnderWay() || pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
			continue
		}
		if sub.covers(types.NamespacedName{Namespace: r.Claim.Namespace, Name: r.Claim.Name}) {
			byNamespace[r.Claim.Namespace] = append(byNamespace[r.Claim.Namespace], r)
		}
	}
	for namespace, records := range byNamespace {
		findings = append(findings, s.describeKept(namespace, records))
	}
	return findings
}

func holdsLaterWrites(r *move.Record) bool {
	return r.FromSnapshot != nil || r.Reached == move.Abandoned
}

func (s *state) describeKept(namespace string, records []*move.Record) Finding {
	var (
		size               resource.Quantity
		pvcs               []string
		unlimited, overdue int
		last               time.Time
	)
	for _, r := range records {
		size.Add(*s.volumes.get("", r.Volume).Spec.Capacity.Storage())
		pvcs = append(pvcs, r.Claim.Name)
		switch {
		case r.KeepUntil == nil:
			unlimited++
		case s.olderThan(*r.KeepUntil, expiryGrace):
			overdue++
		case r.KeepUntil.After(last):
			last = r.KeepUntil.Time
		}
	}
	slices.Sort(pvcs)
	pvcs = slices.Compact(pvcs)
	f, pvc := Finding{Severity: Note, Code: KeptVolumes, Object: Object{Kind: "namespace", Name: namespace}}, "PVC"
	if len(pvcs) == 1 {
		f.Object, pvc = Object{Kind: "pvc", Namespace: namespace, Name: pvcs[0]}, pvcs[0]
	}
	f.Problem = fmt.Sprintf("Moves have kept %s of %s, and AWS bills for the %s.", counted(len(records), "old volume"), listed("PVC", pvcs), &size)
	if expiring := len(records) - unlimited - overdue; expiring > 0 {
		f.Problem += fmt.Sprintf(" %d will expire by %s.", expiring, last.UTC().Format(time.RFC3339))
	}
	if unlimited > 0 {
		f.Severity, f.Problem = Warning, f.Problem+fmt.Sprintf(" %d will never expire.", unlimited)
	}
	if slices.ContainsFunc(records, holdsLaterWrites) {
		f.Problem += " A volume that was replaced from an earlier snapshot, or given up in a rollback, may hold the only copy of some writes."
	}
	if overdue > 0 {
		f.Severity = Warning
		f.Problem += fmt.Sprintf(" %d should have been deleted by now, which needs the manager, and a new volume that is healthy and was mounted.", overdue)
	}
	f.Advice = fmt.Sprintf("`kubectl zonal volumes -n %[1]s` lists them. Once the data is as it should be, `kubectl zonal move %[2]s -n %[1]s --drop-old` deletes a PVC's old volumes.",
		namespace, pvc)
	return f
}
