package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

const (
	// finalizer also says that the operator has begun to install.
	finalizer = ownPrefix + "volumes-attached"
	// resyncInterval catches what no watch reports, such as new CRDs. pollInterval applies while waiting for something.
	resyncInterval = time.Minute
	pollInterval   = 2 * time.Second
)

// The reasons for Degraded.
const (
	invalidSpec   = "InvalidSpec"
	invalidSecret = "InvalidSecret"
	foreign       = "ForeignInstallation"
	applyFailed   = "ApplyFailed"
	rolloutStuck  = "RolloutStuck"
	nodesNotReady = "NodesNotReady"
	podsNotReady  = "PodsNotReady"
)

type reconciler struct {
	client   client.Client
	cached   client.Reader
	events   events.EventRecorder
	renderer *renderer
	verified map[objectKey]digests
}

// pass is what one reconcile found and did.
type pass struct {
	resource *v1alpha1.ZonalDriver
	live     objects
	// listed is set once live is known. Until then, an empty live says nothing about the driver.
	listed bool
	// applied is set if the workloads match the spec.
	applied bool
	// staleNodes counts the node pods that run with old settings.
	staleNodes int
	unready    unready
	// socketTaken keeps the DaemonSet as it is, since another node plugin would share its socket.
	socketTaken bool
	// missing holds each kind that has a wanted object not yet in place. No object of such a kind is
	// pruned, since the missing object may be its replacement.
	missing []string
	// waiting says what is in progress, other than a rollout.
	waiting, waitingReason string
	// problem is the first error that needs an administrator.
	problem       error
	problemReason string
}

func (p *pass) fail(reason string, err error) {
	if p.problem == nil && err != nil {
		p.problem, p.problemReason = err, reason
	}
}

func retries() workqueue.TypedRateLimiter[ctrl.Request] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](100*time.Millisecond, resyncInterval)
}

// Reconcile implements reconcile.Reconciler.
func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	p := &pass{resource: &v1alpha1.ZonalDriver{}}
	if err := r.client.Get(ctx, request.NamespacedName, p.resource); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	var err error
	if p.resource.DeletionTimestamp == nil {
		err = r.install(ctx, p)
	} else if err = r.uninstall(ctx, p); !controllerutil.ContainsFinalizer(p.resource, finalizer) && err == nil {
		return ctrl.Result{}, nil
	}
	if !lostRace(err) {
		p.fail(applyFailed, err)
		err = errors.Join(err, r.report(ctx, p))
	}
	switch {
	case lostRace(err):
		return ctrl.Result{RequeueAfter: pollInterval / 10}, nil
	case err != nil:
		return ctrl.Result{}, err
	case p.waiting != "":
		return ctrl.Result{RequeueAfter: pollInterval}, nil
	}
	return ctrl.Result{RequeueAfter: resyncInterval}, nil
}

var errResourceChanged = errors.New("the resource was deleted during the reconcile")

func lostRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || errors.Is(err, errResourceChanged)
}

// readLive fills in the pass's live objects. A deletion with --cascade=orphan may have orphaned them since the
// resource was read, and restoring their owner would make the garbage collector delete them.
func (r *reconciler) readLive(ctx context.Context, p *pass, wanted objects) error {
	live, err := r.listLive(ctx, wanted)
	if err != nil {
		return err
	}
	p.live, p.listed = live, true
	var now v1alpha1.ZonalDriver
	if err := r.client.Get(ctx, client.ObjectKeyFromObject(p.resource), &now); client.IgnoreNotFound(err) != nil {
		return err
	}
	if now.UID != p.resource.UID || !now.DeletionTimestamp.Equal(p.resource.DeletionTimestamp) || orphaning(&now) != orphaning(p.resource) {
		return errResourceChanged
	}
	return nil
}

// install returns the errors that a retry may fix. Errors that need an administrator are recorded in the pass.
func (r *reconciler) install(ctx context.Context, p *pass) error {
	secret, err := r.readSecret(ctx)
	if err != nil {
		return err
	}
	cluster, err := discover(r.serves)
	if err != nil {
		return err
	}
	spec := p.resource.Spec
	moves, err := r.movesThatKeepTheManager(ctx, spec.Manager)
	if err != nil {
		return err
	}
	spec.Manager.VolumeMoves.Enabled = spec.Manager.VolumeMoves.Enabled || len(moves) > 0
	// An invalid Secret blocks rollouts: a running controller keeps its last valid backends, but a new one would not start.
	p.fail(invalidSecret, cluster.readFromSecret(secret, string(p.resource.UID)))
	wanted, err := r.renderer.render(spec, cluster)
	if p.fail(invalidSpec, err); err == nil {
		p.fail(invalidSpec, checkRegion(wanted, cluster.backends))
	}
	if err := r.readLive(ctx, p, wanted); err != nil || p.problem != nil {
		return err
	}
	if wanted = p.withoutForeign(wanted); wanted == nil {
		return nil
	}
	err = r.checkSocket(ctx, wanted.find(daemonSetKind, nodeName), p.live.find(daemonSetKind, nodeName))
	switch p.socketTaken = err != nil; {
	case errors.Is(err, errSocketTaken):
		if p.fail(foreign, err); !controllerutil.ContainsFinalizer(p.resource, finalizer) {
			return nil
		}
	case errors.Is(err, errNotYet):
		p.waitingReason, p.waiting = "Replacing", "The pods of another node plugin have not stopped yet."
	case err != nil:
		return err
	}
	p.fail(invalidSpec, checkBackendNames(spec.Config, cluster.backends))
	p.fail(invalidSpec, checkCRDs(spec, cluster))
	if err := r.setFinalizer(ctx, p.resource, controllerutil.AddFinalizer); err != nil {
		return err
	}
	if secret == nil {
		if err := r.createSecret(ctx); err != nil {
			return err
		}
	}
	err = r.apply(ctx, p, wanted)
	if len(moves) > 0 && p.waiting == "" {
		p.waitingReason, p.waiting = movesUnderWay, "The manager stays until these have ended: "+summarize(moves)+". Wait for them, or cancel them."
	}
	return err
}

// withoutForeign returns nil if another installation blocks ours. Once ours is installed, an object that has
// lost its owner is drift and is repaired, except a class or Service, which a user may have created.
func (p *pass) withoutForeign(wanted objects) objects {
	installed := controllerutil.ContainsFinalizer(p.resource, finalizer)
	var names []string
	blocked := false
	wanted = slices.DeleteFunc(wanted, func(want *object) bool {
		key := keyOf(want)
		live := p.live.find(key.kind, key.name)
		if live != nil && driverOf(live) != driverOf(want) {
			p.fail(foreign, fmt.Errorf("%s belongs to another driver, and is never taken over: give the class in the spec another name", key))
			p.missing = append(p.missing, key.kind)
			return true
		}
		if live == nil || owned(live) || p.resource.Spec.Adopt || (installed && !key.isOptional()) {
			return false
		}
		names, blocked = append(names, key.String()), blocked || !key.isOptional()
		p.missing = append(p.missing, key.kind)
		return true
	})
	if len(names) > 0 {
		p.fail(foreign, fmt.Errorf("the operator did not create these objects, and takes them over only with spec.adopt: %s", strings.Join(names, ", ")))
	}
	if blocked {
		return nil
	}
	return wanted
}

func (r *reconciler) setFinalizer(ctx context.Context, resource *v1alpha1.ZonalDriver, change func(client.Object, string) bool) error {
	patch := client.MergeFromWithOptions(resource.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if !change(resource, finalizer) {
		return nil
	}
	return r.client.Patch(ctx, resource, patch)
}

// apply continues past an object that fails, so that one bad class does not block the repair of the driver.
func (r *reconciler) apply(ctx context.Context, p *pass, wanted objects) error {
	wantedRules := rulesIn(wanted.find("ConfigMap", nodeConfigName))
	pods, stale, err := r.annotateNodePods(ctx, rulesIn(p.live.find("ConfigMap", nodeConfigName)), wantedRules)
	if err != nil {
		return err
	}
	before := p.live
	p.live, p.staleNodes = nil, len(stale)
	var errs error
	for _, want := range wanted {
		key := keyOf(want)
		live, err := before.find(key.kind, key.name), error(nil)
		held := key.kind == daemonSetKind && p.socketTaken
		if live == nil && key.kind == daemonSetKind {
			err = r.awaitOldNodePods(ctx)
		}
		if err == nil && !held {
			// A workload's dependencies are applied first. If any failed, it is not replaced, since new pods might not start.
			live, err = r.ensure(ctx, p.resource, want, live, errs == nil || !key.isWorkload())
		}
		if live != nil {
			p.live = append(p.live, live)
		}
		if errors.Is(err, errNotYet) {
			p.waitingReason, p.waiting = "Replacing", key.String()+" is being replaced."
			p.missing = append(p.missing, key.kind)
		} else if err != nil {
			errs = errors.Join(errs, fmt.Errorf("cannot apply %s: %w", key, err))
		}
	}
	if errs != nil || p.socketTaken {
		return errs
	}
	if p.unready, err = r.findUnready(ctx); err != nil {
		return err
	}
	p.applied = true
	errs = r.removeAll(ctx, p.unwanted(before, wanted))
	set, err := as[appsv1.DaemonSet](p.live.find(daemonSetKind, nodeName))
	if err == nil && p.waiting == "" {
		err = r.restartNodePods(ctx, &set, pods, stale, p.unready.outdated)
	}
	return errors.Join(errs, err)
}

func (p *pass) unwanted(live, wanted objects) objects {
	return slices.DeleteFunc(slices.Clone(live), func(o *object) bool {
		return !owned(o) || wanted.find(o.GetKind(), o.GetName()) != nil || slices.Contains(p.missing, o.GetKind())
	})
}
