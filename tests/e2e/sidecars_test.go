package e2e

import "testing"

// Its parts share one rollout, and each has a node of its own.
func TestOptionalSidecars(t *testing.T) {
	need(t, suite.overlay != "", "-overlay")
	s := begin(t)
	zones, nodes := s.zones(2), s.nodesByZone()
	labeled, modified := nodes[zones[0]][0], nodes[zones[1]][0]
	s.afterwards(func() {
		s.mustKubectl("label", "nodes", "--all", interfacesLabel+"-", otherVolumesLabel+"-")
		for _, plugin := range s.driverPods(nodePlugin) {
			s.instanceOf(plugin.Spec.NodeName) // The next test needs them registered again.
		}
	})
	s.reconfigure(kustomization{
		Components: []string{componentFolder("volume-modifier"), componentFolder("metadata-labeler")},
		Images:     []kustomizeImage{{Name: "public.ecr.aws/ebs-csi-driver/volume-modifier-for-k8s", NewName: "localhost/volume-modifier-for-k8s", NewTag: "dev"}},
		Patches:    []kustomizePatch{withoutIMDS()},
	})

	t.Run("AnnotationsChangeAVolumeInUse", func(t *testing.T) {
		t.Parallel()
		begin(t).modifyByAnnotations(modified)
	})
	t.Run("NodeWithoutIMDSGetsItsLimitFromTheLabeler", func(t *testing.T) {
		t.Parallel()
		need(t, suite.simulator != "", "-simulator")
		begin(t).expectLimitFromLabels(labeled, zones[0])
	})
}
