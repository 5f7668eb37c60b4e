package metadata

import (
	"strings"
	"testing"

	"github.com/zonal-csi/zonal/internal/kube"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

const instanceID = "i-0123456789abcdef0"

func TestNodeNamesItsInstance(t *testing.T) {
	const prefix = "topology.ebs.csi.aws.com/"
	for _, test := range []struct {
		providerID, zone string
		labels           map[string]string
		outpost          string
	}{
		{"aws:///us-west-2a/" + instanceID, "us-west-2a", nil, ""},
		{"aws:///us-west-2-lax-1a/" + instanceID, "us-west-2-lax-1a", nil, ""},
		{"aws:////" + instanceID, "us-west-2b", map[string]string{"topology.kubernetes.io/zone": "us-west-2b"}, ""},
		{"aws:///" + instanceID, "us-west-2b", map[string]string{"topology.kubernetes.io/zone": "us-west-2b"}, ""},
		{"aws:///us-west-2a/" + instanceID, "us-west-2a", map[string]string{
			prefix + "partition": "aws", prefix + "region": "us-west-2", prefix + "account-id": "111122223333", prefix + "outpost-id": "op-0abc",
		}, "arn:aws:outposts:us-west-2:111122223333:outpost/op-0abc"},
	} {
		got, err := InstanceOf(kube.Node{ProviderID: test.providerID, Labels: test.labels})
		if err != nil || got.ID != cloud.InstanceID(instanceID) || got.Zone != test.zone || got.Region != "us-west-2" || got.Outpost.ARN() != test.outpost {
			t.Errorf("%s: got %+v (%v)", test.providerID, got, err)
		}
	}
}

func TestNodeThatNamesNoInstanceSaysWhy(t *testing.T) {
	for providerID, words := range map[string]string{
		"":                          "spec.providerID",
		"kind://docker/kind/worker": "spec.providerID",
		"aws:///" + instanceID:      "topology.kubernetes.io/zone",
		"aws:///usw2-az2/sagemaker/cluster/hyperpod-abc-" + instanceID: "topology.kubernetes.io/zone",
	} {
		if _, err := InstanceOf(kube.Node{ProviderID: providerID}); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%q: got %v, want %q", providerID, err, words)
		}
	}
}
