package labeler

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/zonal-csi/zonal/internal/kube"
)

// The labels are aws-ebs-csi-driver's. They describe the instance, so they do not follow --driver-name.
const (
	InterfacesLabel = "ebs.csi.aws.com/enis-count"
	VolumesLabel    = "ebs.csi.aws.com/non-csi-ebs-volumes-count"
)

// Counts say what takes up an instance's attachment slots without the scheduler's knowledge.
type Counts struct {
	Interfaces int
	// Volumes leaves out the root volume, and those of PVs.
	Volumes int
}

// CountsOf reads a Node's labels.
func CountsOf(node kube.Node) (Counts, error) {
	interfaces, interfacesErr := count(node, InterfacesLabel)
	volumes, volumesErr := count(node, VolumesLabel)
	return Counts{Interfaces: interfaces, Volumes: volumes}, cmp.Or(interfacesErr, volumesErr)
}

func count(node kube.Node, label string) (int, error) {
	text, isSet := node.Labels[label]
	if !isSet {
		return 0, fmt.Errorf("the label %s is missing", label)
	}
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0, fmt.Errorf("the label %s is %q, which is not a count", label, text)
	}
	return int(n), nil
}

func (c Counts) labels() map[string]string {
	return map[string]string{InterfacesLabel: strconv.Itoa(c.Interfaces), VolumesLabel: strconv.Itoa(c.Volumes)}
}
