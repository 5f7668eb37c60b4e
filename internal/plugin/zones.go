package plugin

import (
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/topology"
)

// CompleteZones completes with the zones that have a node.
func (e *Env) CompleteZones(cmd *cobra.Command, _ []string, _ string) (zones []string, _ cobra.ShellCompDirective) {
	if c, err := e.Connect(); err == nil {
		if nodes, err := c.Kube.CoreV1().Nodes().List(cmd.Context(), metav1.ListOptions{LabelSelector: topology.Zone}); err == nil {
			for _, node := range nodes.Items {
				zones = append(zones, node.Labels[topology.Zone])
			}
		}
	}
	slices.Sort(zones)
	return slices.Compact(zones), cobra.ShellCompDirectiveNoFileComp
}
