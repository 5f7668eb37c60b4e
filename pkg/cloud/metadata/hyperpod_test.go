package metadata

import (
	"testing"

	"github.com/zonal-csi/zonal/internal/kube"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

func TestHyperPodNodeIsReadFromItsLabels(t *testing.T) {
	const id = "hyperpod-abcdef123456-" + instanceID
	for _, test := range []struct {
		interfaces, mappings     string
		wantInterfaces, wantBoot int
	}{{"3", " 2", 3, 3}, {"0", "0", 1, 1}, {"", "-1", assumedInterfaces, assumedBootVolumes}} {
		got, err := InstanceOf(kube.Node{ProviderID: "aws:///usw2-az2/sagemaker/cluster/" + id, Labels: map[string]string{
			"topology.kubernetes.io/zone": "us-west-2b", "node.kubernetes.io/instance-type": "ml.m5.xlarge",
			"sagemaker.amazonaws.com/num-eni-attachments": test.interfaces, "sagemaker.amazonaws.com/num-block-device-mappings": test.mappings,
		}})
		want := cloud.Instance{ID: id, Type: "m5.xlarge", Zone: "us-west-2b", Region: "us-west-2", Interfaces: test.wantInterfaces, BootVolumes: test.wantBoot}
		if err != nil || got != want {
			t.Errorf("got %+v (%v), want %+v", got, err, want)
		}
	}
}
