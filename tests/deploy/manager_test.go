package deploy

import (
	"testing"
)

// managerComponents follow the component snapshots, in this order.
func managerComponents() []string { return []string{"manager", "volume-moves"} }

func withMoves(first ...string) []string {
	return append(append([]string{"snapshots"}, first...), managerComponents()...)
}

func TestVolumeMovesComponentTurnsTheFeatureOn(t *testing.T) {
	for want, o := range map[string]objects{
		"false": kustomized(t, []string{"manager"}),
		"true":  kustomized(t, withMoves(groupComponent, "metrics")),
	} {
		checkSound(t, o)
		equal(t, flagValue(container(t, o.controller(t), "manager"), "--enable-volume-moves="), want)
	}
}
