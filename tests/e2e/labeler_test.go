package e2e

import (
	"fmt"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/zonal-csi/zonal/internal/testutil"
)

const (
	interfacesLabel   = driverName + "/enis-count"
	otherVolumesLabel = driverName + "/non-csi-ebs-volumes-count"
)

// withoutIMDS turns instance metadata off for the node plugins.
func withoutIMDS() kustomizePatch {
	return kustomizePatch{
		Target: map[string]string{"kind": "DaemonSet", "name": string(nodePlugin)},
		Patch:  `[{"op": "add", "path": "/spec/template/spec/containers/0/env/-", "value": {"name": "AWS_EC2_METADATA_DISABLED", "value": "true"}}]`,
	}
}

// expectLimitFromLabels attaches a volume that has no PV, which neither of the other sources would count.
func (s *scenario) expectLimitFromLabels(node, zone string) {
	s.awaitOtherVolumes(node, 0)
	other := s.createVolume(zone)
	_, err := s.ec2.AttachVolume(s.ctx(), &ec2.AttachVolumeInput{VolumeId: &other, InstanceId: new(s.instanceOf(node)), Device: new("/dev/sdz")})
	testutil.NoError(s, err)
	s.afterwards(func() {
		_, err := s.ec2.DetachVolume(s.ctx(), &ec2.DetachVolumeInput{VolumeId: &other})
		testutil.NoError(s, err)
		s.awaitAvailable(other)
		testutil.NoError(s, s.deleteVolume(other))
	})
	s.mustKubectl("label", "node", node, otherVolumesLabel+"-")
	s.awaitOtherVolumes(node, 1)

	// Before Kubernetes 1.33, kubelet asks for the limit only when the plugin starts.
	s.kill(s.pluginOn(node))
	s.awaitAttachLimit(node, 25) // An m5.large has 27 slots. IMDS would give 26, and the Node alone 22.
}

func (s *scenario) awaitOtherVolumes(node string, want int) {
	s.Helper()
	s.await(fmt.Sprintf("the labeler to count %d volumes on %s", want, node), func() error {
		if labels := s.node(node).Labels; labels[otherVolumesLabel] != strconv.Itoa(want) {
			return fmt.Errorf("the labels are %v", labels)
		}
		return nil
	})
}
