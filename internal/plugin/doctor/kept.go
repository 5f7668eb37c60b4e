package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/plugin"
)

// expiryGrace is how long the manager may take to delete a kept volume whose time has come.
const expiryGrace = 15 * time.Minute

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

// A fate is what becomes of a kept volume if nobody acts.
type fate struct {
	overdue, unlimited bool
	obstacle           plugin.Obstacle
}

func (s *state) fateOf(r *move.Record) fate {
	return fate{
		overdue: r.KeepUntil != nil && s.olderThan(*r.KeepUntil, 0), unlimited: r.KeepUntil == nil,
		obstacle: plugin.ObstacleTo(r, s.records, s.pvcs.get(r.Claim.Namespace, r.Claim.Name), s.pods.items),
	}
}

// stranded tells whether only a change of its reclaim policy deletes the volume.
func (f fate) stranded() bool {
	return f.obstacle == plugin.PVCGone || f.obstacle == plugin.OtherVolume
}

// describe says a sentence of n volumes, of which the last is kept until a time.
func (f fate) describe(n int, until time.Time) string {
	when, verb := until.UTC().Format(time.RFC3339), "are"
	if n == 1 {
		verb = "is"
	}
	switch {
	case f.overdue && f.obstacle != "":
		return fmt.Sprintf("%d %s overdue since %s, because %s.", n, verb, when, f.obstacle)
	case f.overdue:
		return fmt.Sprintf("%d %s overdue since %s: the deletion needs the manager, and a new volume that is healthy.", n, verb, when)
	case f.stranded():
		return fmt.Sprintf("%d will not expire, because %s.", n, f.obstacle)
	case f.unlimited:
		return fmt.Sprintf("%d will never expire.", n)
	case f.obstacle != "":
		return fmt.Sprintf("%d will expire by %s, but not while %s.", n, when, f.obstacle)
	}
	return fmt.Sprintf("%d will expire by %s.", n, when)
}

func (f fate) advice(namespace string, records []*move.Record) string {
	var pvs []string
	pvc := records[0].Claim.Name
	for _, r := range records {
		if pvs = append(pvs, r.Volume); r.Claim.Name != pvc {
			pvc = "PVC"
		}
	}
	drop := fmt.Sprintf("kubectl zonal move %s -n %s --drop-old", pvc, namespace)
	switch {
	case f.stranded():
		return fmt.Sprintf("Where %s, the old volume may be the only copy. To delete it anyway, run `kubectl patch pv %s -p '%s'`.",
			f.obstacle, strings.Join(pvs, " "), reclaimByDeleting)
	case f.obstacle == plugin.MovingAgain:
		return "Let the move that is under way end."
	case f.obstacle == plugin.NotMounted:
		return fmt.Sprintf("Start a pod that mounts the PVC. If one has, and you have seen the data, `%s --assume-mounted` deletes its old volumes.", drop)
	}
	return fmt.Sprintf("Once the data is as it should be, `%s` deletes a PVC's old volumes.", drop)
}

func (s *state) describeKept(namespace string, records []*move.Record) Finding {
	var (
		size               resource.Quantity
		pvcs, outlooks     []string
		byFate, byObstacle = map[fate][]*move.Record{}, map[plugin.Obstacle][]*move.Record{}
		last               = map[fate]time.Time{}
	)
	f := Finding{Severity: Note, Code: KeptVolumes, Object: Object{Kind: "namespace", Name: namespace}}
	for _, r := range records {
		size.Add(*s.volumes.get("", r.Volume).Spec.Capacity.Storage())
		pvcs = append(pvcs, r.Claim.Name)
		fate := s.fateOf(r)
		byFate[fate], byObstacle[fate.obstacle] = append(byFate[fate], r), append(byObstacle[fate.obstacle], r)
		if !fate.unlimited && r.KeepUntil.After(last[fate]) {
			last[fate] = r.KeepUntil.Time
		}
		if fate.unlimited || fate.stranded() || fate.overdue && (fate.obstacle != "" || s.olderThan(*r.KeepUntil, expiryGrace)) {
			f.Severity = Warning
		}
	}
	slices.Sort(pvcs)
	if pvcs = slices.Compact(pvcs); len(pvcs) == 1 {
		f.Object = Object{Kind: "pvc", Namespace: namespace, Name: pvcs[0]}
	}
	for fate, alike := range byFate {
		outlooks = append(outlooks, fate.describe(len(alike), last[fate]))
	}
	slices.Sort(outlooks)
	f.Problem = fmt.Sprintf("Moves have kept %s of %s, and AWS bills for the %s. %s", counted(len(records), "old volume"), listed("PVC", pvcs), &size, strings.Join(outlooks, " "))
	if slices.ContainsFunc(records, holdsLaterWrites) {
		f.Problem += " A volume that was replaced from an earlier snapshot, or given up in a rollback, may hold the only copy of some writes."
	}
	f.Advice = fmt.Sprintf("`kubectl zonal volumes -n %s` lists them.", namespace)
	for _, obstacle := range slices.Sorted(maps.Keys(byObstacle)) {
		f.Advice += " " + fate{obstacle: obstacle}.advice(namespace, byObstacle[obstacle])
	}
	return f
}
