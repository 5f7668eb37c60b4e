// Package informer caches only the fields that a controller needs. Whole PVCs and VolumeAttachments would take several
// times the manager's memory target in a large cluster.
package informer

import (
	"context"
	"errors"
	"iter"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

const pageSize = 250

// Client is a typed client of one resource, whose list is an L.
type Client[L runtime.Object] interface {
	List(ctx context.Context, options metav1.ListOptions) (L, error)
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// Object is an API object.
type Object interface {
	runtime.Object
	metav1.Object
}

// Informer holds a T for each object.
type Informer[T any] struct {
	store      cache.Store
	controller cache.Controller
	changes    atomic.Uint64
}

// entry is an object to the cache, without the size of an ObjectMeta.
type entry[T any] struct {
	namespace, name, resourceVersion string
	fields                           T
}

func (e *entry[T]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (e *entry[T]) DeepCopyObject() runtime.Object   { return e } // It never changes.

func (e *entry[T]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: e.namespace, Name: e.name, ResourceVersion: e.resourceVersion}
}

// New watches the objects that match a label selector, and keeps what trim returns.
func New[L runtime.Object, O Object, T any](client Client[L], selector string, example O, trim func(O) T) *Informer[T] {
	toEntry := func(object runtime.Object) runtime.Object {
		whole, isWhole := object.(O)
		if !isWhole {
			return object
		}
		return &entry[T]{whole.GetNamespace(), whole.GetName(), whole.GetResourceVersion(), trim(whole)}
	}
	source := &cache.ListWatch{
		// An API server that cannot stream a list ignores the page size too, unless the latest version is asked for.
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			page, err := client.List(ctx, metav1.ListOptions{LabelSelector: selector, Limit: pageSize, Continue: options.Continue})
			// On this error the reflector would ask for the whole list at once, and take our first page for that.
			if apierrors.IsResourceExpired(err) {
				return nil, errors.New("the list has expired, and starts again")
			}
			if err != nil {
				return nil, err
			}
			position, err := meta.ListAccessor(page)
			if err != nil {
				return nil, err
			}
			trimmed := &metainternalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: position.GetResourceVersion(), Continue: position.GetContinue()}}
			return trimmed, meta.EachListItem(page, func(object runtime.Object) error {
				trimmed.Items = append(trimmed.Items, toEntry(object))
				return nil
			})
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = selector
			return client.Watch(ctx, options)
		},
	}
	i := &Informer[T]{}
	count := func(any) { i.changes.Add(1) }
	i.store, i.controller = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: source, ObjectType: example,
		Handler:   cache.ResourceEventHandlerFuncs{AddFunc: count, DeleteFunc: count, UpdateFunc: func(_, object any) { count(object) }},
		Transform: func(object any) (any, error) { return toEntry(object.(runtime.Object)), nil },
	})
	return i
}

// Runnable is an Informer of any type.
type Runnable interface {
	run(ctx context.Context) cache.InformerSynced
}

func (i *Informer[T]) run(ctx context.Context) cache.InformerSynced {
	go i.controller.RunWithContext(ctx)
	return i.controller.HasSynced
}

// Start runs informers until ctx ends. It returns once they have listed their objects, or false if ctx ends first.
func Start(ctx context.Context, informers ...Runnable) bool {
	var synced []cache.InformerSynced
	for _, i := range informers {
		synced = append(synced, i.run(ctx))
	}
	return cache.WaitForCacheSync(ctx.Done(), synced...)
}

// All yields the cached values, in no order. They must not be changed.
func (i *Informer[T]) All() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for _, object := range i.store.List() {
			if !yield(&object.(*entry[T]).fields) {
				return
			}
		}
	}
}

// Changes returns a number that rises after each change of the cache.
func (i *Informer[T]) Changes() uint64 { return i.changes.Load() }
