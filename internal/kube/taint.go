package kube

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"k8s.io/klog/v2"
)

const (
	// taintVigil is how long after start-up a taint that arrives late, or comes back, is still lifted.
	taintVigil = 10 * time.Minute
	// quietStart is how long a missing count is too ordinary to log.
	quietStart = 30 * time.Second
)

var errNoCount = errors.New("CSINode does not show the attach limit yet: kubelet records it when the registrar has run")

// StartupTaint is the taint that keeps pods off a node until the scheduler knows its attach limit.
type StartupTaint struct {
	// Driver is the driver's name. The taint's key is Driver/agent-not-ready.
	Driver string
	// NoLimit is set when the node states no limit, so that CSINode will never show a count.
	NoLimit bool
}

func (t StartupTaint) key() string { return t.Driver + "/agent-not-ready" }

// Lift removes the taint once CSINode shows the driver's count. It returns when ctx ends, or when a
// read after the first ten minutes finds no taint: it never gives up on one that is there.
func (c *Client) Lift(ctx context.Context, t StartupTaint) {
	started := time.Now()
	var busy backoff
	idle := backoff{next: time.Second, longest: 30 * time.Second}
	var logged string
	for wasClear := true; ; {
		isClear, err := c.liftOnce(ctx, t)
		if isClear && time.Since(started) > taintVigil {
			return
		}
		ordinary := errors.Is(err, errNoCount) && time.Since(started) < quietStart
		if err != nil && !ordinary && ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			klog.ErrorS(err, "Cannot yet make sure that the start-up taint is gone; still trying", "node", c.nodeName, "taint", t.key())
		}
		if wasClear {
			busy = backoff{next: 200 * time.Millisecond, longest: 2 * time.Second}
		}
		if time.Since(started) > quietStart {
			busy.longest = 15 * time.Second
		}
		pace := &busy
		if wasClear = isClear; isClear {
			pace = &idle
		}
		if pace.wait(ctx) != nil {
			return
		}
	}
}

// liftOnce reports whether the node was without the taint. So a patch is confirmed by the next read.
func (c *Client) liftOnce(ctx context.Context, t StartupTaint) (isClear bool, err error) {
	node, err := c.node(ctx)
	if err != nil || !node.hasTaint(t.key()) {
		return err == nil, err
	}
	if err := c.checkCount(ctx, t); err != nil {
		return false, err
	}
	// With the version, a change to the list since our read is a conflict rather than undone.
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]string{"resourceVersion": node.Metadata.ResourceVersion},
		"spec":     map[string][]taint{"taints": slices.DeleteFunc(node.Spec.Taints, func(each taint) bool { return each.is(t.key()) })},
	})
	if err != nil {
		return false, err
	}
	var patched nodeObject
	switch err := c.call(ctx, http.MethodPatch, c.nodePath(), nil, patch, &patched); {
	case errors.Is(err, errConflict):
		klog.V(2).InfoS("The node changed while its start-up taint was being removed", "node", c.nodeName)
	case err != nil:
		return false, err
	case patched.hasTaint(t.key()):
		return false, errors.New("the taint is still there after its removal was accepted: look for an admission webhook that puts it back")
	default:
		klog.InfoS("Removed the start-up taint", "node", c.nodeName, "taint", t.key())
	}
	return false, nil
}

func (c *Client) checkCount(ctx context.Context, t StartupTaint) error {
	var csiNode struct {
		Spec struct {
			Drivers []struct {
				Name        string
				Allocatable struct{ Count *int32 }
			}
		}
	}
	err := c.call(ctx, http.MethodGet, "/apis/storage.k8s.io/v1/csinodes/"+url.PathEscape(c.nodeName), nil, nil, &csiNode)
	if err != nil && !errors.Is(err, errNotFound) {
		return err
	}
	for _, driver := range csiNode.Spec.Drivers {
		if driver.Name == t.Driver && (driver.Allocatable.Count != nil || t.NoLimit) {
			return nil
		}
	}
	return errNoCount
}
