// Package schedule takes and deletes the VolumeSnapshots that VolumePolicies ask for, and has the driver delete expired
// final snapshots. docs/reference/volumepolicy.md has the rules, which history.go and retention.go apply.
//
// The snapshots are the only state. What the process remembers saves requests, or keeps a report steady.
package schedule

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/manager/informer"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

const (
	// A pass follows a change or a run within minPassInterval. Without either, there is one every maxPassInterval.
	minPassInterval, maxPassInterval = 2 * time.Second, time.Minute
	// stepTimeout bounds each step of a pass, and so the age of what a write is based on. The next pass does the rest.
	stepTimeout = 20 * time.Second
)

// Options configures snapshot schedules.
type Options struct {
	// PruneInterval is the time between two deletions of expired snapshots.
	PruneInterval time.Duration
}

// Dependencies are what the manager provides.
type Dependencies struct {
	Kube      kubernetes.Interface
	PVCs      *informer.Shared[*corev1.PersistentVolumeClaim]
	Dynamic   dynamic.Interface
	Events    events.EventRecorder
	Inventory func(context.Context, inventory.Request) (inventory.Report, error)
	// Driver is the driver's name.
	Driver string
}

type controller struct {
	Dependencies

	policies client.Client
	now      func() time.Time
	metrics  *collector

	scheduled map[types.UID]*scheduledPVC
	// volumes has the PVCs whose PV had to be read.
	volumes map[types.UID]volumeKind
	// errors has the last error of each snapshot that is failing.
	errors map[types.UID]string
	// failedRequests has the snapshots that could not be deleted or updated.
	failedRequests map[types.UID]*failedRequest
	// originals saves a read of EC2 for each handle that a pending PVC is being restored from.
	originals map[string]original
}

func newController(dependencies Dependencies, policies client.Client, now func() time.Time) *controller {
	return &controller{Dependencies: dependencies, policies: policies, now: now, metrics: newCollector(now)}
}

// Add has the manager's leader run snapshot schedules.
func Add(m ctrl.Manager, dependencies Dependencies, options Options) error {
	c := newController(dependencies, m.GetClient(), time.Now)
	pvcs := viewPVCs(dependencies)
	return errors.Join(metrics.Registry.Register(c.metrics), m.Add(manager.RunnableFunc(func(ctx context.Context) error {
		go wait.UntilWithContext(ctx, c.prune, options.PruneInterval)
		c.run(ctx, pvcs)
		return nil
	})))
}

func (c *controller) run(ctx context.Context, pvcs *informer.View[pvc]) {
	objects := startInformers(ctx, c.Dependencies, pvcs)
	if objects == nil {
		return
	}
	var seen string
	var next time.Time
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		var policies v1alpha1.VolumePolicyList
		if err := c.policies.List(ctx, &policies); err != nil {
			klog.ErrorS(err, "Cannot list VolumePolicies")
		} else if version := objects.version(policies.Items); version != seen || !c.now().Before(next) {
			seen, next = version, c.pass(ctx, objects.cluster(policies.Items))
		}
	}, minPassInterval)
}
