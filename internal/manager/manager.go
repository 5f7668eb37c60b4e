// Package manager holds the controllers of zonal-manager. All their state is in Kubernetes objects, so the process
// can be killed at any point.
package manager

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/kube"
	"github.com/zonal-csi/zonal/internal/manager/autoexpand"
	"github.com/zonal-csi/zonal/internal/manager/failover"
	"github.com/zonal-csi/zonal/internal/manager/informer"
	"github.com/zonal-csi/zonal/internal/manager/schedule"
	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

const (
	reportingController = "zonal-manager"
	// reconcileTimeout keeps a request that hangs from holding a worker.
	reconcileTimeout = 2 * time.Minute
	sweepInterval    = 30 * time.Second
)

// Options configures the manager.
type Options struct {
	// Namespace is the controller's. PodName is the identity under which the Lease is held, so that a container that
	// is restarted need not wait for its own Lease to expire.
	Namespace, PodName           string
	MetricsAddress, ProbeAddress string
	LeaderElection               bool
	VolumeMoves, AutoExpand      bool
	AutoExpandOptions            autoexpand.Options
	Failover                     bool
	FailoverOptions              failover.Options
	SnapshotSchedules            bool
	ScheduleOptions              schedule.Options
}

// Driver is the controller in the same pod.
type Driver interface {
	DriverName(ctx context.Context) (string, error)
	Inventory(ctx context.Context, request inventory.Request) (inventory.Report, error)
}

// Run reconciles until ctx ends.
func Run(ctx context.Context, restConfig *rest.Config, driver Driver, options Options) error {
	scheme := runtime.NewScheme()
	typed, typedErr := kubernetes.NewForConfig(restConfig)
	untyped, dynamicErr := dynamic.NewForConfig(restConfig)
	recorded, selectorErr := labels.Parse(move.Key)
	if err := errors.Join(typedErr, dynamicErr, selectorErr, corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return err
	}
	m, err := ctrl.NewManager(restConfig, ctrl.Options{
		Scheme: scheme, Metrics: metricsserver.Options{BindAddress: options.MetricsAddress}, HealthProbeBindAddress: options.ProbeAddress,
		Cache: cache.Options{DefaultTransform: cache.TransformStripManagedFields(), ByObject: map[client.Object]cache.ByObject{&corev1.PersistentVolume{}: {Label: recorded}}},
		// A step acts on what it reads, so VolumeMoves are cached only to trigger reconciles.
		Client:         client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&v1alpha1.VolumeMove{}}}},
		Controller:     config.Controller{ReconciliationTimeout: reconcileTimeout},
		LeaderElection: options.LeaderElection, LeaderElectionID: kube.ManagerLease, LeaderElectionReleaseOnCancel: true,
		LeaderElectionResourceLockInterface: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: options.Namespace, Name: kube.ManagerLease}, Client: typed.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: options.PodName},
		},
	})
	if err == nil {
		err = errors.Join(m.AddHealthzCheck("ping", healthz.Ping), m.AddReadyzCheck("ping", healthz.Ping))
	}
	if err != nil {
		return fmt.Errorf("cannot start: %w", err)
	}
	pvcs := informer.NewShared(typed.CoreV1().PersistentVolumeClaims(""), &corev1.PersistentVolumeClaim{})
	driverName, err := awaitDriver(ctx, driver)
	if err == nil && options.VolumeMoves {
		err = addVolumeMoves(m, &move.Engine{Kube: typed, Dynamic: untyped, Inventory: driver.Inventory, Driver: driverName, DriverNamespace: options.Namespace})
	}
	if err == nil && options.AutoExpand {
		err = autoexpand.Add(m, autoexpand.Dependencies{
			Kube: typed, PVCs: pvcs, Events: m.GetEventRecorder(reportingController), Inventory: driver.Inventory, Driver: driverName, Namespace: options.Namespace,
		}, options.AutoExpandOptions)
	}
	if err == nil && options.Failover {
		err = failover.Add(m, failover.Dependencies{Kube: typed, Events: m.GetEventRecorder(reportingController), Inventory: driver.Inventory, Driver: driverName}, options.FailoverOptions)
	}
	if err == nil && options.SnapshotSchedules {
		err = schedule.Add(m, schedule.Dependencies{
			Kube: typed, PVCs: pvcs, Dynamic: untyped, Events: m.GetEventRecorder(reportingController), Inventory: driver.Inventory, Driver: driverName,
		}, options.ScheduleOptions)
	}
	if err != nil {
		return err
	}
	return m.Start(ctx)
}

// awaitDriver returns the driver's name. The two containers start together.
func awaitDriver(ctx context.Context, driver Driver) (name string, err error) {
	if wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		name, err = driver.DriverName(ctx)
		return err == nil, nil
	}) != nil {
		return "", fmt.Errorf("the driver does not answer at --csi-address: %w", err)
	}
	return name, nil
}

func addVolumeMoves(m ctrl.Manager, engine *move.Engine) error {
	events := m.GetEventRecorder(reportingController)
	return errors.Join(
		(&moveReconciler{client: m.GetClient(), engine: engine, events: events}).watch(m),
		(&keptReconciler{client: m.GetClient(), engine: engine, events: events}).watch(m),
		m.Add(manager.RunnableFunc(func(ctx context.Context) error {
			wait.UntilWithContext(ctx, func(ctx context.Context) {
				if err := engine.Sweep(ctx); err != nil && ctx.Err() == nil {
					klog.ErrorS(err, "Cannot delete the temporary objects of earlier moves")
				}
			}, sweepInterval)
			return nil
		})),
	)
}
