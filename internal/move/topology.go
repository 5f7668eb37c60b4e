package move

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/topology"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

func isZoneKey(key string) bool {
	return slices.Contains([]string{topology.Zone, topology.DriverZone, topology.BetaZone}, key)
}

func isRegionKey(key string) bool { return key == topology.Region || key == topology.BetaRegion }

// topologyOf returns the keys for which a PersistentVolume's node affinity allows one value.
func topologyOf(pv *corev1.PersistentVolume) map[string]string {
	keys := map[string]string{}
	for _, e := range affinityOf(pv) {
		if e.Operator == corev1.NodeSelectorOpIn && len(e.Values) == 1 {
			keys[e.Key] = e.Values[0]
		}
	}
	return keys
}

// placement asks for the zone, and for whatever else chooses the backend, such as its account. It also returns the
// keys of the old volume's node affinity that the new one will lack.
func (v *mover) placement(ctx context.Context, old *corev1.PersistentVolume, zone string) (_ corev1.TopologySelectorTerm, lost []string, err error) {
	to := v.record.Elsewhere
	wanted := []corev1.TopologySelectorLabelRequirement{{Key: topology.Zone, Values: []string{zone}}}
	withinZone := []string{topology.ZoneID, topology.OutpostID, topology.OutpostAccount, topology.OutpostRegion, topology.OutpostPartition}
	var reported []string
	for _, e := range affinityOf(old) {
		known := slices.Contains(topology.Known(), e.Key)
		if to != nil && !known && to.Topology[e.Key] == "" {
			lost = append(lost, e.Key)
		}
		if to != nil || isZoneKey(e.Key) || slices.Contains(withinZone, e.Key) && zone != v.record.From {
			continue
		}
		if !known && reported == nil {
			if reported, err = v.topologyKeys(ctx); err != nil {
				return corev1.TopologySelectorTerm{}, nil, err
			}
		}
		if e.Operator == corev1.NodeSelectorOpIn && (known || slices.Contains(reported, e.Key)) {
			wanted = append(wanted, corev1.TopologySelectorLabelRequirement{Key: e.Key, Values: e.Values})
		} else {
			lost = append(lost, e.Key)
		}
	}
	if to != nil {
		for _, key := range slices.Sorted(maps.Keys(to.Topology)) {
			wanted = append(wanted, corev1.TopologySelectorLabelRequirement{Key: key, Values: []string{to.Topology[key]}})
		}
	}
	return corev1.TopologySelectorTerm{MatchLabelExpressions: wanted}, lost, nil
}

// topologyKeys returns those that the driver's nodes report.
func (e *Engine) topologyKeys(ctx context.Context) (keys []string, err error) {
	nodes, err := e.Kube.StorageV1().CSINodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, node := range nodes.Items {
		for _, driver := range node.Spec.Drivers {
			if driver.Name == e.Driver {
				keys = append(keys, driver.TopologyKeys...)
			}
		}
	}
	return keys, nil
}

// checkAllowed fails, or warns, if a class's allowedTopologies leave out a volume with the zone and the other keys.
func (v *mover) checkAllowed(ctx context.Context, class *storagev1.StorageClass, zone string, keys map[string]string) error {
	if _, allowed, err := v.allowedTerm(ctx, class, zone, keys); err != nil || allowed {
		return err
	}
	if account := keys[topology.Account]; account != "" {
		zone += " of account " + account
	}
	if v.move.Unattended {
		return permanent("the allowedTopologies of StorageClass %s leave out %s: name a StorageClass that allows it", class.Name, zone)
	}
	v.move.warn("the allowedTopologies of StorageClass %s leave out %s", class.Name, zone)
	return nil
}

// allowedTerm returns the first term of a class that allows such a volume. It learns the zone's id from its nodes.
func (e *Engine) allowedTerm(ctx context.Context, class *storagev1.StorageClass, zone string, keys map[string]string) (_ corev1.TopologySelectorTerm, allowed bool, _ error) {
	if class == nil || len(class.AllowedTopologies) == 0 {
		return corev1.TopologySelectorTerm{}, true, nil
	}
	nodes, err := e.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: topology.Zone + "=" + zone})
	if err != nil {
		return corev1.TopologySelectorTerm{}, false, err
	}
	allows := func(key, value string) bool {
		has, known := keys[key]
		switch {
		case isZoneKey(key) || key == topology.ZoneID:
			return normalKey(value) == zone || slices.ContainsFunc(nodes.Items, func(node corev1.Node) bool {
				account := node.Labels[topology.Account] // Each account has its own names for the ids.
				return node.Labels[topology.ZoneID] == value && (account == "" || keys[topology.Account] == "" || account == keys[topology.Account])
			})
		case isRegionKey(key):
			return normalKey(value) == cloud.RegionOf(zone)
		}
		return !known || value == has
	}
	for _, term := range class.AllowedTopologies {
		if !slices.ContainsFunc(term.MatchLabelExpressions, func(e corev1.TopologySelectorLabelRequirement) bool {
			return !slices.ContainsFunc(e.Values, func(value string) bool { return allows(e.Key, value) })
		}) {
			return term, true, nil
		}
	}
	return corev1.TopologySelectorTerm{}, false, nil
}
