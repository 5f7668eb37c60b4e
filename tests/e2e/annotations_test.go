package e2e

import (
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

func TestAnnotationsChangeAVolumeInUse(t *testing.T) {
	need(t, suite.overlay != "", "-overlay")
	s := begin(t)
	s.reconfigure(kustomization{
		Components: []string{componentFolder("volume-modifier")},
		Images:     []kustomizeImage{{Name: "public.ecr.aws/ebs-csi-driver/volume-modifier-for-k8s", NewName: "localhost/volume-modifier-for-k8s", NewTag: "dev"}},
	})
	s.createPVC("data", shippedClass)
	s.start(newPod("app", "data", nil))
	s.awaitRunning("app")
	written := s.writeProof("app")

	const throughput = driverName + "/throughput"
	annotate := func(value string) {
		s.mustKubectl("annotate", "--overwrite", "--namespace="+s.namespace, "pvc/data", driverName+"/volumeType=gp3", throughput+"="+value)
	}
	annotate("fast")
	s.awaitWarning("data", "not a whole number")

	annotate("250")
	s.awaitVolume("250 MiB/s", func(v types.Volume) bool { return aws.ToInt32(v.Throughput) == 250 })
	s.await("the sidecar to record the change", func() error {
		if recorded := s.persistentVolume("data").Annotations[throughput]; recorded != "250" {
			return fmt.Errorf("the PV has %q", recorded)
		}
		return nil
	})
	s.checkProof("app", written)
}
