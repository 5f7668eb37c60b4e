package schedule

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/ephemeral"
)

const podPageSize = 100

// group is PVCs of one policy that are taken together. EC2 needs their volumes to be on one instance.
type group struct {
	node string
	// members are sorted by name.
	members []*scheduledPVC
}

// podGroups are those of one namespace.
type podGroups struct {
	// byPVC lacks the PVCs that no running pod has.
	byPVC map[*scheduledPVC]*group
	err   error
}

// readPods lists them only when a group snapshot is due, since a cache of all pods would be the manager's largest.
func (p *pass) readPods(ctx context.Context, namespace string) *podGroups {
	groups, byName := &podGroups{byPVC: map[*scheduledPVC]*group{}}, map[string]*scheduledPVC{}
	for _, s := range p.scheduled {
		if s.namespace == namespace && p.isActive(s) {
			byName[s.name] = s
		}
	}
	for options := (metav1.ListOptions{FieldSelector: "status.phase=Running", Limit: podPageSize}); ; {
		page, err := p.Kube.CoreV1().Pods(namespace).List(ctx, options)
		if err != nil {
			return &podGroups{err: fmt.Errorf("cannot list the pods, to find the PVCs of a group: %w", err)}
		}
		for i := range page.Items {
			groups.add(&page.Items[i], byName)
		}
		if options.Continue = page.Continue; options.Continue == "" {
			return groups
		}
	}
}

// add merges the groups of pods that share a PVC on one node. A Multi-Attach volume stays with its first node's.
func (g *podGroups) add(pod *corev1.Pod, byName map[string]*scheduledPVC) {
	byPolicy := map[*policy]*group{}
	for _, volume := range pod.Spec.Volumes {
		var s *scheduledPVC
		if volume.PersistentVolumeClaim != nil {
			s = byName[volume.PersistentVolumeClaim.ClaimName]
		} else if volume.Ephemeral != nil {
			s = byName[ephemeral.VolumeClaimName(pod, &volume)]
		}
		if s == nil {
			continue
		}
		if byPolicy[s.policy] == nil {
			byPolicy[s.policy] = &group{node: pod.Spec.NodeName}
		}
		merged, old := byPolicy[s.policy], cmp.Or(g.byPVC[s], &group{pod.Spec.NodeName, []*scheduledPVC{s}})
		if old == merged || old.node != merged.node {
			continue
		}
		for _, member := range old.members {
			g.byPVC[member], merged.members = merged, append(merged.members, member)
		}
		slices.SortFunc(merged.members, func(a, b *scheduledPVC) int { return cmp.Compare(a.name, b.name) })
	}
}

// labelGroup gives the label to the members, and takes it from any other PVC, such as one made from a member's manifest.
func (p *pass) labelGroup(ctx context.Context, members []*scheduledPVC, value string) error {
	for _, pvc := range p.pvcs {
		if pvc.namespace != members[0].namespace {
			continue
		}
		isMember := slices.ContainsFunc(members, func(s *scheduledPVC) bool { return s.pvc == pvc })
		if isMember == (pvc.settings.Value().group == value) {
			continue
		}
		label := "null"
		if isMember {
			label = strconv.Quote(value)
		}
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"labels":{%q:%s}}}`, pvc.uid, groupLabel, label)
		if _, err := p.Kube.CoreV1().PersistentVolumeClaims(pvc.namespace).Patch(ctx, pvc.name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return fmt.Errorf("cannot label PVC %s for its group: %w", pvc.name, err)
		}
	}
	return nil
}
