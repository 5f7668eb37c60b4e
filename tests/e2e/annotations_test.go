package e2e

import (
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

func (s *scenario) modifyByAnnotations(node string) {
	_, written := s.startWithData("app", node)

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
