package failover

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/topology"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

const (
	// taintValue marks the taint as ours. Kubernetes goes by the key alone.
	taintValue = "zonal-manager"
	// nodeIDAnnotation is where kubelet copies the node ids of the CSINode. Unlike that object, it is covered by
	// the Node's resourceVersion.
	nodeIDAnnotation = "csi.volume.kubernetes.io/nodeid"
)

// node is what is cached of a Node.
type node struct {
	name, resourceVersion string
	uid                   types.UID
	ready                 corev1.ConditionStatus
	// heartbeat is when kubelet last wrote the status. It is only compared for equality.
	heartbeat  time.Time
	taints     []corev1.Taint
	hasVolumes bool
	// instance has no ID if instanceErr is set.
	instance    inventory.InstanceRef
	instanceErr error
}

// nodeOf returns nil for a Node that is none of our business: it does not have our taint, and is either Ready
// or out of service by somebody else's.
func nodeOf(from *corev1.Node, driver string) *node {
	n := &node{
		name: from.Name, resourceVersion: from.ResourceVersion, uid: from.UID,
		taints: from.Spec.Taints, hasVolumes: len(from.Status.VolumesAttached) > 0,
	}
	for _, condition := range from.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			n.ready, n.heartbeat = condition.Status, condition.LastHeartbeatTime.Time
		}
	}
	if !n.isTainted() && (n.isReady() || slices.ContainsFunc(n.taints, isOutOfService)) {
		return nil
	}
	n.instance, n.instanceErr = instanceOf(from, driver)
	return n
}

// instanceOf takes the id from spec.providerID or from the node plugin. They can disagree if a new instance has taken
// over the Node's name, since a provider id cannot change. The old instance's state then says nothing of the node.
func instanceOf(from *corev1.Node, driver string) (inventory.InstanceRef, error) {
	var provided cloud.InstanceID
	var zone string
	if path := strings.Split(from.Spec.ProviderID, "/"); len(path) > 2 && path[0] == "aws:" {
		provided = ec2Instance(path[len(path)-1])
		zone = path[len(path)-2]
	}
	var byDriver map[string]string
	_ = json.Unmarshal([]byte(from.Annotations[nodeIDAnnotation]), &byDriver) // It is absent until a plugin registers.
	registered := ec2Instance(byDriver[driver])
	switch {
	case provided == "" && registered == "":
		return inventory.InstanceRef{}, fmt.Errorf("neither its provider id %.200q nor its node plugin names an EC2 instance", from.Spec.ProviderID)
	case provided != "" && registered != "" && provided != registered:
		return inventory.InstanceRef{}, fmt.Errorf("its provider id names instance %s, but its node plugin runs on %s", provided, registered)
	}
	return inventory.InstanceRef{
		ID: string(cmp.Or(provided, registered)), Zone: cmp.Or(zone, from.Labels[topology.Zone], from.Labels[topology.DriverZone]),
	}, nil
}

// ec2Instance returns "" for a node whose state EC2 does not show, as on Fargate and HyperPod.
func ec2Instance(nodeID string) cloud.InstanceID {
	if id, err := cloud.ParseInstanceID(nodeID); err == nil && !id.IsHyperPod() {
		return id
	}
	return ""
}

func isOutOfService(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService }

func isOurs(t corev1.Taint) bool {
	return isOutOfService(t) && t.Value == taintValue && t.Effect == corev1.TaintEffectNoExecute
}

func (n *node) isReady() bool { return n.ready == corev1.ConditionTrue }

// isTainted reports whether the node has our taint.
func (n *node) isTainted() bool { return slices.ContainsFunc(n.taints, isOurs) }

// taintedAt is the zero time if the node does not have our taint.
func (n *node) taintedAt() time.Time {
	if i := slices.IndexFunc(n.taints, isOurs); i >= 0 && n.taints[i].TimeAdded != nil {
		return n.taints[i].TimeAdded.Time
	}
	return time.Time{}
}

// object is enough of the Node for an event.
func (n *node) object() *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.name, UID: n.uid}}
}
