package kube

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
	watchtools "k8s.io/client-go/tools/watch"
)

// watchTimeout limits how long a watch that has silently died can hide a change.
const watchTimeout = time.Minute

// attachment holds the fields of a VolumeAttachment that the driver reads.
type attachment struct {
	metav1.TypeMeta `json:",inline"`

	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Spec struct {
		NodeName string `json:"nodeName"`
	} `json:"spec"`
}

func (a *attachment) DeepCopyObject() runtime.Object { return new(*a) }

type attachmentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []attachment `json:"items"`
}

func (l *attachmentList) DeepCopyObject() runtime.Object {
	return &attachmentList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy(), Items: slices.Clone(l.Items)}
}

// newScheme has the only kinds that client-go decodes for us: API errors and the events of a watch.
func newScheme() *runtime.Scheme {
	scheme, storage := runtime.NewScheme(), schema.GroupVersion{Group: "storage.k8s.io", Version: "v1"}
	scheme.AddKnownTypeWithName(storage.WithKind("VolumeAttachment"), &attachment{})
	scheme.AddKnownTypes(storage, &metav1.WatchEvent{})
	scheme.AddKnownTypeWithName(metav1.Unversioned.WithKind("Node"), &listedNode{})
	scheme.AddKnownTypes(metav1.Unversioned, &metav1.WatchEvent{})
	scheme.AddUnversionedTypes(metav1.Unversioned, &metav1.Status{})
	return scheme
}

func (c *Client) attachments(options metav1.ListOptions) *rest.Request {
	return c.api.Get().AbsPath(storageAPI).Resource("volumeattachments").SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

// listAttachments names this node's VolumeAttachments. The API cannot select them by node, so it pages
// through the whole cluster's.
func (c *Client) listAttachments(ctx context.Context) (sets.Set[string], string, error) {
	names, resourceVersion := sets.New[string](), ""
	err := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		var page attachmentList
		err := call(ctx, c.attachments(options), &page)
		resourceVersion = page.ResourceVersion
		return &page, err
	}).EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		if a, ok := item.(*attachment); ok && a.Spec.NodeName == c.nodeName {
			names.Insert(a.Metadata.Name)
		}
		return nil
	})
	if err != nil {
		return nil, "", err
	}
	return names, resourceVersion, nil
}

// watchAttachments returns when it is time to list again: all of remaining are deleted, or the watch has ended.
func (c *Client) watchAttachments(ctx context.Context, remaining sets.Set[string], resourceVersion string) error {
	ctx, cancel := context.WithTimeout(ctx, watchTimeout)
	defer cancel()
	events, err := c.attachments(metav1.ListOptions{Watch: true, ResourceVersion: resourceVersion}).Watch(withoutBodyLogs(ctx))
	if err != nil {
		return err
	}
	_, err = watchtools.UntilWithoutRetry(ctx, events, func(event watch.Event) (bool, error) {
		if event.Type == watch.Error && ctx.Err() == nil {
			return false, apierrors.FromObject(event.Object)
		}
		if a, ok := event.Object.(*attachment); ok && event.Type == watch.Deleted {
			remaining.Delete(a.Metadata.Name)
		}
		return remaining.Len() == 0, nil
	})
	if wait.Interrupted(err) || errors.Is(err, watchtools.ErrWatchClosed) || apierrors.IsResourceExpired(err) {
		return nil
	}
	return err
}
