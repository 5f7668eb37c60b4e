package evacuate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/suggest"
	"github.com/zonal-csi/zonal/internal/topology"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// A placement ranks the zones that a replica can move to.
type placement struct {
	candidates []string
	hasNodes   map[string]bool
	// volumes counts each zone's PVCs, and replicas has each replica's zone. Both include what is planned.
	volumes  map[string]int
	replicas map[workload]map[string]string
}

func (e *evacuation) newPlacement(ctx context.Context, s *survey, owners *owners) (*placement, error) {
	candidates, err := e.otherZones(s)
	if err != nil {
		return nil, err
	}
	nodes, err := e.kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	p := &placement{candidates: candidates, hasNodes: map[string]bool{}, volumes: map[string]int{}, replicas: map[workload]map[string]string{}}
	for _, node := range nodes.Items {
		p.hasNodes[node.Labels[topology.Zone]] = true
	}
	// Whoever names a zone expects it to get nodes.
	for _, zone := range e.toZones {
		p.hasNodes[zone] = true
	}
	for _, v := range s.volumes {
		if p.volumes[v.zone]++; v.zone != e.zone && v.zone != "" {
			p.place(owners.of(v.key()), v.zone, 0)
		}
	}
	return p, nil
}

// otherZones are those of the region, or those that --to-zone names. Each replica's checks judge one of another region.
func (e *evacuation) otherZones(s *survey) ([]string, error) {
	var known, region []string
	for _, backend := range s.report.Backends {
		if known = append(known, backend.Zones...); slices.Contains(backend.Zones, e.zone) {
			region = append(region, backend.Zones...)
		}
	}
	elsewhere := func(zone string) bool {
		return !slices.Contains([]string{"", cloud.RegionOf(e.zone)}, cloud.RegionOf(zone))
	}
	// A region that is down lists no zones, but the PersistentVolumes name theirs.
	if len(e.toZones) > 0 && !slices.ContainsFunc(e.toZones, func(zone string) bool { return !elsewhere(zone) }) &&
		slices.ContainsFunc(s.volumes, func(v volume) bool { return v.zone == e.zone }) {
		return sortedSet(e.toZones), nil
	}
	if len(region) == 0 {
		for _, backend := range s.report.Backends {
			if backend.Error != "" {
				return nil, fmt.Errorf("cannot find the zone %q, as backend %s could not be read: %s", e.zone, backend.Name, backend.Error)
			}
		}
		return nil, fmt.Errorf("unknown zone %q%s", e.zone, suggest.Choices(e.zone, sortedSet(known)))
	}
	others := slices.DeleteFunc(sortedSet(region), func(zone string) bool { return zone == e.zone })
	for _, zone := range e.toZones {
		if !slices.Contains(others, zone) && !elsewhere(zone) {
			return nil, fmt.Errorf("a volume in %s cannot move to %q%s", e.zone, zone, suggest.Choices("", others))
		}
	}
	if len(e.toZones) > 0 {
		return sortedSet(e.toZones), nil
	}
	if len(others) == 0 {
		return nil, fmt.Errorf("the region of %s has no other zone", e.zone)
	}
	return others, nil
}

func sortedSet(words []string) []string { return slices.Compact(slices.Sorted(slices.Values(words))) }

func (p *placement) place(o owner, zone string, volumes int) {
	if p.replicas[o.workload] == nil {
		p.replicas[o.workload] = map[string]string{}
	}
	p.replicas[o.workload][o.replica] = zone
	p.volumes[zone] += volumes
}

func lastIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// rank puts the best zone first. failed is a zone to which this replica has failed to move.
func (p *placement) rank(o owner, failed string) []string {
	// One pod mounts all of a replica's PVCs, so the rest must join those that are placed.
	if zone := p.replicas[o.workload][o.replica]; slices.Contains(p.candidates, zone) {
		return []string{zone}
	}
	siblings := map[string]int{}
	for _, zone := range p.replicas[o.workload] {
		siblings[zone]++
	}
	score := func(zone string) []int {
		return []int{lastIf(!p.hasNodes[zone]), siblings[zone], lastIf(zone == failed), p.volumes[zone]}
	}
	return slices.SortedFunc(slices.Values(p.candidates), func(a, b string) int {
		return cmp.Or(slices.Compare(score(a), score(b)), cmp.Compare(a, b))
	})
}
