package restore

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/internal/topology"
)

// usableIn returns the backends in which a snapshot is ready, and a node could use its volume.
func (r *restoration) usableIn(s *plugin.Snapshot) []string {
	class, _ := r.classFor(s) // A missing class is reported once the snapshot is chosen.
	return slices.DeleteFunc(r.readyIn(s), func(backend string) bool { return !slices.Contains(r.backendsWithNodes(class), backend) })
}

// backendsWithNodes returns those in which a ready node can have a volume of a class, which may be nil.
func (r *restoration) backendsWithNodes(class *storagev1.StorageClass) []string {
	backends, known := r.withNodes[class]
	if known {
		return backends
	}
	for _, b := range r.report.Backends {
		if pinned := move.ParameterOf(class, "backend"); (pinned == "" || strings.EqualFold(pinned, b.Name)) &&
			slices.ContainsFunc(r.nodes, func(node corev1.Node) bool { return isUsable(&node) && r.isIn(&node, b) && allows(class, &node) }) {
			backends = append(backends, b.Name)
		}
	}
	r.withNodes[class] = backends
	return backends
}

func isUsable(node *corev1.Node) bool {
	return !node.Spec.Unschedulable && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// isIn goes by a node's region and account. The controller's own account has no number here, so it gets the nodes that no other does.
func (r *restoration) isIn(node *corev1.Node, b inventory.Backend) bool {
	account := node.Labels[topology.Account]
	hasBackend := slices.ContainsFunc(r.report.Backends, func(other inventory.Backend) bool { return other.Region == b.Region && other.Account == account })
	return plugin.RegionOfNode(node) == b.Region && (b.Account == account || (!hasBackend && (account == "" || b.Account == "")))
}

func allows(class *storagev1.StorageClass, node *corev1.Node) bool {
	return class == nil || len(class.AllowedTopologies) == 0 || slices.ContainsFunc(class.AllowedTopologies, func(term corev1.TopologySelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchLabelExpressions, func(e corev1.TopologySelectorLabelRequirement) bool {
			return !slices.Contains(e.Values, node.Labels[e.Key])
		})
	})
}

// locate chooses among a snapshot and its copies, and returns the backends in which that one restores. An original restores
// wherever a copy is, but can be imported only while its own backend answers. A copy needs no other backend.
func (r *restoration) locate(s *plugin.Snapshot) (at plugin.Location, backends []string) {
	if backends = r.usableIn(s); len(backends) == 0 {
		backends = r.readyIn(s)
	}
	if original := s.Locations[0]; !original.IsCopy && original.Ready && (len(backends) > 1 || backends[0] == original.Backend) {
		return original, backends
	}
	return s.Locations[slices.IndexFunc(s.Locations, func(l plugin.Location) bool { return l.Ready && l.Backend == backends[0] })], backends[:1]
}

func (r *restoration) warnOfPlacement(class *storagev1.StorageClass, backends []string) {
	withNodes, where := r.backendsWithNodes(class), strings.Join(backends, " or ")
	switch {
	case where == "": // The backend of an untagged snapshot is not always known.
	case !slices.Contains(withNodes, backends[0]):
		r.warn("a snapshot restores only in %s, where no ready node can use StorageClass %s. Its PVC stays Pending until one can.", where, class.Name)
	case len(withNodes) > len(backends):
		r.warn("a snapshot restores only in %s, and StorageClass %s also allows nodes elsewhere. Keep its pod there, as with a nodeSelector.", where, class.Name)
	}
}
