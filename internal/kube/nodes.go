package kube

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	watchtools "k8s.io/client-go/tools/watch"
	"k8s.io/klog/v2"
)

// listedNode holds the fields that a list or a watch of every Node keeps.
type listedNode struct {
	metav1.TypeMeta `json:",inline"`

	Metadata struct {
		Name            string            `json:"name"`
		ResourceVersion string            `json:"resourceVersion"`
		Labels          map[string]string `json:"labels"`
	} `json:"metadata"`
	Spec struct {
		ProviderID string `json:"providerID"`
	} `json:"spec"`
}

func (n *listedNode) DeepCopyObject() runtime.Object {
	clone := *n
	clone.Metadata.Labels = maps.Clone(n.Metadata.Labels)
	return &clone
}

func (n *listedNode) node() Node {
	return Node{Name: n.Metadata.Name, ProviderID: n.Spec.ProviderID, Labels: n.Metadata.Labels}
}

// NodeObserver is told of the cluster's Nodes, one call at a time.
type NodeObserver interface {
	// Replace gives every Node, at first and after a watch has failed.
	Replace(nodes []Node)
	Update(node Node)
	Delete(name string)
}

// WatchNodes keeps observer up to date until ctx ends.
func (c *Client) WatchNodes(ctx context.Context, observer NodeObserver) {
	_ = backoff(time.Second, 30*time.Second).DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) { // It fails only when ctx ends.
		var nodes []Node
		resourceVersion, err := listAll(ctx, c, "nodes", func(n *listedNode) { nodes = append(nodes, n.node()) })
		if err == nil {
			observer.Replace(nodes)
			err = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
				return false, c.watchNodes(ctx, &resourceVersion, observer)
			})
		}
		if ctx.Err() == nil && !apierrors.IsResourceExpired(err) {
			klog.ErrorS(err, "Cannot list or watch Nodes; retrying")
		}
		return false, nil
	})
}

// watchNodes advances resourceVersion, and returns nil if another watch can resume from it.
func (c *Client) watchNodes(ctx context.Context, resourceVersion *string, observer NodeObserver) error {
	ctx, cancel := context.WithTimeout(ctx, watchTimeout)
	defer cancel()
	// The server sends a bookmark before its own timeout, which is therefore the shorter.
	options := metav1.ListOptions{Watch: true, ResourceVersion: *resourceVersion, AllowWatchBookmarks: true, TimeoutSeconds: new(int64((watchTimeout - requestTimeout).Seconds()))}
	events, err := c.api.Get().AbsPath(coreAPI).Resource("nodes").
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).Watch(withoutBodyLogs(ctx))
	if err != nil {
		return err
	}
	_, err = watchtools.UntilWithoutRetry(ctx, events, func(event watch.Event) (bool, error) {
		n, isNode := event.Object.(*listedNode)
		if !isNode {
			return false, apierrors.FromObject(event.Object)
		}
		*resourceVersion = n.Metadata.ResourceVersion
		if event.Type == watch.Deleted {
			observer.Delete(n.Metadata.Name)
		} else if event.Type != watch.Bookmark {
			observer.Update(n.node())
		}
		return false, nil
	})
	if ctx.Err() != nil || errors.Is(err, watchtools.ErrWatchClosed) {
		return nil
	}
	return err
}

// LabelNode sets some of a Node's labels, and leaves the others alone.
func (c *Client) LabelNode(ctx context.Context, name string, labels map[string]string) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"labels": labels}})
	if err != nil {
		return err
	}
	return call(ctx, c.api.Patch(types.MergePatchType).AbsPath(coreAPI).Resource("nodes").Name(name).Body(patch), &struct{}{})
}
