package kube

import (
	"context"
	"encoding/json"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
)

// These are the CSI sidecars' defaults.
const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 5 * time.Second
)

// Labeler is the metadata labeler. It is not among Sidecars, since it releases its own Lease.
const Labeler Sidecar = "metadata-labeler-"

type lease struct {
	metav1.TypeMeta `json:",inline"`

	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		HolderIdentity       string           `json:"holderIdentity"`
		LeaseDurationSeconds int              `json:"leaseDurationSeconds"`
		AcquireTime          metav1.MicroTime `json:"acquireTime"`
		RenewTime            metav1.MicroTime `json:"renewTime"`
		LeaseTransitions     int              `json:"leaseTransitions"`
	} `json:"spec"`
}

// candidate follows the protocol of client-go's leaderelection, which would link the typed clientset.
type candidate struct {
	client                    *Client
	namespace, name, identity string
	// The Lease expires by this process's clock, from when it was first seen at a resourceVersion.
	seenVersion string
	seenAt      time.Time
}

// Lead runs work whenever this pod holds the sidecar's Lease, and cancels it when the Lease cannot be renewed.
// When ctx ends, it waits for work and releases the Lease.
func (c *Client) Lead(ctx context.Context, election Election, sidecar Sidecar, work func(context.Context)) {
	me := &candidate{client: c, namespace: election.Namespace, name: sidecar.Lease(election.Driver), identity: sanitized(election.Hostname)}
	klog.InfoS("Waiting for the Lease", "lease", klog.KRef(me.namespace, me.name))
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		if !me.holds(ctx) {
			return
		}
		klog.InfoS("Acquired the Lease", "lease", me.name)
		leading, cancel := context.WithCancel(ctx)
		var worker wait.Group
		worker.StartWithContext(leading, work)
		me.renew(leading)
		cancel()
		worker.Wait()
	}, retryPeriod, 0.2, true)
	if err := c.releaseLease(context.WithoutCancel(ctx), election, me.name); err != nil {
		klog.ErrorS(err, "Cannot release the Lease, so another replica takes over only when it expires", "lease", me.name)
	}
}

// renew returns when ctx ends, or renewDeadline after the last renewal, which is before another pod may take over.
func (me *candidate) renew(ctx context.Context) {
	for {
		deadline, cancel := context.WithTimeout(ctx, renewDeadline)
		err := wait.PollUntilContextCancel(deadline, renewDeadline/3, false, func(ctx context.Context) (bool, error) { return me.holds(ctx), nil })
		cancel()
		if err != nil {
			klog.InfoS("No longer the leader", "lease", me.name)
			return
		}
	}
}

func (me *candidate) holds(ctx context.Context) bool {
	held, err := me.acquireOrRenew(ctx)
	if err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
		klog.ErrorS(err, "Cannot acquire or renew the Lease; retrying", "lease", me.name)
	}
	return held && err == nil
}

func (me *candidate) acquireOrRenew(ctx context.Context) (bool, error) {
	api := me.client.api
	l := lease{TypeMeta: metav1.TypeMeta{APIVersion: "coordination.k8s.io/v1", Kind: "Lease"}, Metadata: metav1.ObjectMeta{Name: me.name}}
	write := api.Put().Name(me.name) // The resourceVersion makes it fail if another pod was quicker.
	switch err := call(ctx, api.Get().AbsPath(coordinationAPI).Namespace(me.namespace).Resource("leases").Name(me.name), &l); {
	case apierrors.IsNotFound(err):
		write = api.Post()
	case err != nil:
		return false, err
	}
	now, spec := metav1.NowMicro(), &l.Spec
	if l.Metadata.ResourceVersion != me.seenVersion {
		me.seenVersion, me.seenAt = l.Metadata.ResourceVersion, now.Time
	}
	if spec.HolderIdentity != me.identity {
		if spec.HolderIdentity != "" && now.Sub(me.seenAt) < time.Duration(spec.LeaseDurationSeconds)*time.Second {
			return false, nil
		}
		spec.HolderIdentity, spec.AcquireTime = me.identity, now
		spec.LeaseTransitions++
	}
	spec.RenewTime, spec.LeaseDurationSeconds = now, int(leaseDuration/time.Second)
	body, err := json.Marshal(l)
	if err != nil {
		return false, err
	}
	return true, call(ctx, write.AbsPath(coordinationAPI).Namespace(me.namespace).Resource("leases").SetHeader("Content-Type", "application/json").Body(body), &l)
}
