package metadata

import (
	"strconv"
	"strings"

	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/kube"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// The labels that SageMaker gives a HyperPod node.
const (
	hyperPodInterfacesLabel = "sagemaker.amazonaws.com/num-eni-attachments"
	hyperPodMappingsLabel   = "sagemaker.amazonaws.com/num-block-device-mappings"
)

// withHyperPodLabels replaces assumptions with what SageMaker says of the node.
func withHyperPodLabels(instance cloud.Instance, node kube.Node) cloud.Instance {
	count := func(label string) (int, bool) {
		n, err := strconv.ParseUint(strings.TrimSpace(node.Labels[label]), 10, 16)
		if err != nil {
			klog.V(2).InfoS("A label of the HyperPod node is missing or is not a count; assuming one", "label", label, "value", node.Labels[label])
		}
		return int(n), err == nil
	}
	instance.Type = strings.TrimPrefix(instance.Type, "ml.")
	if n, known := count(hyperPodInterfacesLabel); known {
		instance.Interfaces = max(n, 1)
	}
	if n, known := count(hyperPodMappingsLabel); known {
		instance.BootVolumes = n + 1 // The label may leave out the root, and a limit that is too high strands pods.
	}
	return instance
}
