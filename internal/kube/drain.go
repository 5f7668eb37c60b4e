package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"k8s.io/klog/v2"
)

const (
	attachmentsPath = "/apis/storage.k8s.io/v1/volumeattachments"
	pageSize        = "500"
	// watchSpan bounds how long a watch that has silently died can hide a change.
	watchSpan = time.Minute
	// nodeAttempts is small, so that an API server that is down does not hold up every restart.
	nodeAttempts = 4
)

type attachment struct {
	Metadata struct{ Name string }
	Spec     struct{ NodeName string }
}

// AwaitDrain returns at once unless the node is on its way out, and otherwise when it has no
// VolumeAttachment left. Until then the plugin must live, or its volumes could not be unmounted.
func (c *Client) AwaitDrain(ctx context.Context) error {
	leaving, err := c.isLeaving(ctx)
	if err != nil {
		return fmt.Errorf("cannot tell whether node %s is being drained: %w", c.nodeName, err)
	}
	if !leaving {
		klog.InfoS("The node is not being drained, so there is nothing to wait for", "node", c.nodeName)
		return nil
	}
	for pace := (backoff{next: 200 * time.Millisecond, longest: 5 * time.Second}); ; {
		left, version, err := c.listAttachments(ctx)
		if err == nil && len(left) == 0 {
			klog.InfoS("The node has no VolumeAttachment left", "node", c.nodeName)
			return nil
		}
		if err == nil {
			klog.InfoS("Waiting for volumes to leave the node", "node", c.nodeName, "volumeAttachments", slices.Sorted(maps.Keys(left)))
			err = c.watchAttachments(ctx, left, version)
		}
		if errors.Is(err, errForbidden) {
			return fmt.Errorf("the node's service account must be allowed to list and watch volumeattachments: %w", err)
		}
		if err != nil && ctx.Err() == nil {
			klog.ErrorS(err, "Cannot follow the VolumeAttachments; trying again")
		}
		if err := pace.wait(ctx); err != nil {
			return fmt.Errorf("stopped while node %s may still have volumes: %w", c.nodeName, err)
		}
	}
}

func (c *Client) isLeaving(ctx context.Context) (bool, error) {
	pace := backoff{next: 500 * time.Millisecond, longest: 2 * time.Second}
	for attempt := 1; ; attempt++ {
		node, err := c.node(ctx)
		switch {
		case err == nil:
			// The taint of a cordon trails its field.
			return node.Spec.Unschedulable || slices.ContainsFunc([]string{
				"node.kubernetes.io/unschedulable", "ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption",
			}, node.hasTaint), nil
		case errors.Is(err, errNotFound):
			return true, nil
		case errors.Is(err, errForbidden) || attempt == nodeAttempts || pace.wait(ctx) != nil:
			return false, err
		}
	}
}

// listAttachments reads the whole cluster's, in pages, since the API cannot select them by node.
func (c *Client) listAttachments(ctx context.Context) (names map[string]bool, version string, err error) {
	names = map[string]bool{}
	for query := (url.Values{"limit": {pageSize}}); ; {
		var page struct {
			Metadata struct{ ResourceVersion, Continue string }
			Items    []attachment
		}
		if err := c.call(ctx, http.MethodGet, attachmentsPath, query, nil, &page); err != nil {
			return nil, "", err
		}
		for _, item := range page.Items {
			if item.Spec.NodeName == c.nodeName {
				names[item.Metadata.Name] = true
			}
		}
		if page.Metadata.Continue == "" {
			return names, page.Metadata.ResourceVersion, nil
		}
		query.Set("continue", page.Metadata.Continue)
	}
}

// watchAttachments returns when it is worth listing again: all of left are gone, or the watch is over.
func (c *Client) watchAttachments(ctx context.Context, left map[string]bool, version string) error {
	ctx, cancel := context.WithTimeout(ctx, watchSpan)
	defer cancel()
	body, err := c.open(ctx, http.MethodGet, attachmentsPath, url.Values{"watch": {"true"}, "resourceVersion": {version}}, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	for events := json.NewDecoder(body); len(left) > 0; {
		var event struct {
			Type   string
			Object attachment
		}
		switch err := events.Decode(&event); {
		case errors.Is(err, io.EOF) || ctx.Err() != nil || event.Type == "ERROR":
			return nil
		case err != nil:
			return err
		case event.Type == "DELETED":
			delete(left, event.Object.Metadata.Name)
		}
	}
	return nil
}
