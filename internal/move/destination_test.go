package move

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/topology"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

const ownAccount, partnerAccount = "111122223333", "444455556666"

// answerDestination has the backend partner in every region.
func answerDestination(_ context.Context, request inventory.Request) (inventory.Report, error) {
	asked := request.Destination
	found := &inventory.Destination{Location: inventory.Location{Region: cloud.RegionOf(asked.Zone)}, Backend: asked.Backend}
	if asked.Backend == "partner" {
		found.Account, found.OtherAccount = partnerAccount, partnerAccount
		found.Refused = asked.Topology[topology.Account] == ownAccount
	}
	return inventory.Report{Destination: found}, nil
}

func allowing(keysAndValues ...string) []corev1.TopologySelectorTerm {
	var term corev1.TopologySelectorTerm
	for i := 0; i < len(keysAndValues); i += 2 {
		term.MatchLabelExpressions = append(term.MatchLabelExpressions, corev1.TopologySelectorLabelRequirement{Key: keysAndValues[i], Values: keysAndValues[i+1 : i+2]})
	}
	return []corev1.TopologySelectorTerm{term}
}

func TestWhereAVolumeMayGo(t *testing.T) {
	const oldKey = "arn:aws:kms:us-west-2:" + ownAccount + ":key/"
	type parameters = map[string]string
	open := metav1.ObjectMeta{Annotations: map[string]string{otherAccountsKey: " True"}}
	partner := parameters{"Backend": " partner"}
	for name, test := range map[string]struct {
		zone, key  string
		class      storagev1.StorageClass
		byCommand  bool
		want, fail string
	}{
		"a region with a node": {want: "us-east-1 map[account:" + ownAccount + "] "},
		"a region with none":   {zone: "eu-west-1a", fail: "no node in eu-west-1"},
		"there by the command": {zone: "eu-west-1a", byCommand: true, want: "eu-west-1"},
		"there by the class":   {zone: "eu-west-1a", class: storagev1.StorageClass{AllowedTopologies: allowing(topology.Region, "eu-west-1")}, want: "eu-west-1"},
		"a class that names no place": {
			zone: "eu-west-1a", class: storagev1.StorageClass{AllowedTopologies: allowing(topology.OS, "linux")}, fail: "no node in eu-west-1",
		},
		"a class for the old region": {class: storagev1.StorageClass{AllowedTopologies: allowing(topology.Region, "us-west-2")}, fail: "leave out us-east-1a"},
		"a selector's key":           {class: storagev1.StorageClass{AllowedTopologies: allowing("example.com/site", "south")}, want: "site:south"},

		"another account":      {zone: "us-west-2a", class: storagev1.StorageClass{Parameters: partner}, fail: otherAccountsKey},
		"one that is allowed":  {zone: "us-west-2a", class: storagev1.StorageClass{ObjectMeta: open, Parameters: partner}, want: "map[account:" + partnerAccount + "]"},
		"one by the command":   {class: storagev1.StorageClass{Parameters: partner}, byCommand: true, want: "us-east-1 of account " + partnerAccount},
		"the account's region": {zone: "us-west-2b", class: storagev1.StorageClass{Parameters: parameters{"backend": "alias"}}, want: "no copy"},
		"a class for the old account": {
			class: storagev1.StorageClass{ObjectMeta: open, Parameters: partner, AllowedTopologies: allowing(topology.Account, ownAccount)}, fail: "of account " + partnerAccount,
		},

		"no key":              {key: "1234", class: storagev1.StorageClass{Parameters: parameters{"encrypted": "true"}}, fail: "needs a key in us-east-1"},
		"the old key's ARN":   {key: "1234", class: storagev1.StorageClass{Parameters: parameters{"kmsKeyId": oldKey + "1234"}}, fail: "is not in us-east-1"},
		"the old key's id":    {key: "1234", class: storagev1.StorageClass{Parameters: parameters{"kmsKeyId": "1234"}}, fail: "is not in us-east-1"},
		"a multi-Region key":  {key: "mrk-12", class: storagev1.StorageClass{Parameters: parameters{"kmsKeyId": "mrk-12"}}, want: "] mrk-12"},
		"the AWS managed key": {key: "1234", class: storagev1.StorageClass{Parameters: parameters{"KMSKeyID": "alias/aws/ebs "}}, want: "] alias/aws/ebs"},
	} {
		t.Run(name, func(t *testing.T) {
			test.class.Name, test.class.Provisioner = "new", "driver"
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "east", Labels: map[string]string{topology.Zone: "us-east-1b"}}}
			engine := &Engine{Kube: fake.NewSimpleClientset(&test.class, node), Inventory: answerDestination, Driver: "driver"}
			old := &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{
				PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "driver", VolumeHandle: "vol-1"}},
				NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
					MatchExpressions: []corev1.NodeSelectorRequirement{
						{Key: topology.Account, Operator: corev1.NodeSelectorOpIn, Values: []string{ownAccount}},
						{Key: topology.Region, Operator: corev1.NodeSelectorOpIn, Values: []string{"us-west-2"}},
						{Key: "example.com/site", Operator: corev1.NodeSelectorOpIn, Values: []string{"north"}},
					},
				}}}},
			}}
			volume := inventory.Volume{Type: "gp3", Backend: "us-west-2"}
			if test.key != "" {
				volume.Encrypted, volume.KMSKeyID = true, oldKey+test.key
			}
			v := (&Move{engine: engine, Options: Options{Unattended: !test.byCommand}}).add(&Record{From: "us-west-2a", Class: "new"}, old)
			to, err := v.checkDestination(t.Context(), old, volume, inventory.Report{}, cmp.Or(test.zone, "us-east-1a"))
			got := "no copy"
			if to != nil {
				got = strings.NewReplacer("topology.ebs.csi.aws.com/", "", "example.com/", "").Replace(fmt.Sprint(to, " ", to.Topology, " ", to.KMSKey))
			}
			if test.fail != "" && (!IsPermanent(err) || !strings.Contains(err.Error(), test.fail)) || test.fail == "" && (err != nil || !strings.Contains(got, test.want)) {
				t.Errorf("got %q and the error %v, want %q and %q", got, err, test.want, test.fail)
			}
		})
	}
}

func TestNewVolumeMustHaveTheChosenKey(t *testing.T) {
	encrypted := inventory.Volume{Encrypted: true, KMSKeyID: "arn:aws:kms:us-east-1:" + ownAccount + ":key/1234"}
	for key, want := range map[string]bool{"1234": true, encrypted.KMSKeyID: true, "alias/db": true, "5678": false} {
		if to := (&Destination{KMSKey: key}); to.hasKey(encrypted) != want || to.hasKey(inventory.Volume{}) {
			t.Errorf("the key %s is judged wrongly", key)
		}
	}
}
