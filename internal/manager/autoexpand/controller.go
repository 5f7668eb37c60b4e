// Package autoexpand raises a PVC's request before its filesystem is full, as its VolumePolicy says. The resizer and
// kubelet do the rest. docs/reference/volumepolicy.md has the rules, which plan.go applies.
package autoexpand

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/manager/informer"
	"github.com/zonal-csi/zonal/internal/usage"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// passTimeout bounds the age of the usage that a write is based on.
const passTimeout = 90 * time.Second

// Options configures automatic expansion.
type Options struct {
	// Interval is the time between two reads of usage.
	Interval time.Duration
	// MinModificationTime is the least that EC2 is assumed to take to complete a modification.
	MinModificationTime time.Duration
}

// Dependencies are what the manager provides.
type Dependencies struct {
	Kube      kubernetes.Interface
	PVCs      *informer.Shared[*corev1.PersistentVolumeClaim]
	Events    events.EventRecorder
	Inventory func(context.Context, inventory.Request) (inventory.Report, error)
	// Driver is the driver's name, and Namespace is that of its pods.
	Driver, Namespace string
}

type controller struct {
	Options
	Dependencies

	policies  client.Client
	now       func() time.Time
	readUsage func(ctx context.Context, url string) (usage.Report, error)
	metrics   *collector
	watched   map[types.UID]*watchedPVC
}

// Add has the manager's leader run automatic expansion.
func Add(m ctrl.Manager, dependencies Dependencies, options Options) error {
	c := &controller{Options: options, Dependencies: dependencies, policies: m.GetClient(), now: time.Now, readUsage: fetchUsage, metrics: newCollector()}
	if err := metrics.Registry.Register(c.metrics); err != nil {
		return err
	}
	pvcs := informer.NewView(c.PVCs, func(p *corev1.PersistentVolumeClaim) pvc { return pvcOf(p, c.Driver) })
	return m.Add(manager.RunnableFunc(func(ctx context.Context) error {
		objects := newInformers(c.Kube, pvcs, c.Driver, c.Namespace)
		if !objects.start(ctx) {
			return nil
		}
		wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
			ctx, cancel := context.WithTimeout(ctx, passTimeout)
			defer cancel()
			var policies v1alpha1.VolumePolicyList
			if err := c.policies.List(ctx, &policies); err != nil {
				klog.ErrorS(err, "Cannot list VolumePolicies")
				return
			}
			c.pass(ctx, objects.cluster(policies.Items))
		}, c.Interval)
		return nil
	}))
}
