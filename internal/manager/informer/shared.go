package informer

import (
	"context"
	"iter"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// Shared is one watch for several controllers, each of which keeps its own fields of an O.
type Shared[O Object] struct {
	// Each of an object's values is a pointer to what the trim at that index has returned.
	informer *Informer[[]any]
	trims    []func(O) any
	start    sync.Once
}

// NewShared watches every object, once the first of its views is started.
func NewShared[L runtime.Object, O Object](client Client[L], example O) *Shared[O] {
	s := &Shared[O]{}
	s.informer = New(client, "", example, func(object O) []any {
		values := make([]any, len(s.trims))
		for i, trim := range s.trims {
			values[i] = trim(object)
		}
		return values
	})
	return s
}

// View is what one controller keeps of a Shared. Its methods are those of an Informer.
type View[T any] struct {
	informer *Informer[[]any]
	index    int
	start    *sync.Once
}

// NewView must be called before any view of s is started.
func NewView[O Object, T any](s *Shared[O], trim func(O) T) *View[T] {
	s.trims = append(s.trims, func(object O) any { return new(trim(object)) })
	return &View[T]{s.informer, len(s.trims) - 1, &s.start}
}

func (v *View[T]) run(ctx context.Context) cache.InformerSynced {
	v.start.Do(func() { v.informer.run(ctx) })
	return v.informer.controller.HasSynced
}

// All yields the cached values, in no order. They must not be changed.
func (v *View[T]) All() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for values := range v.informer.All() {
			if !yield((*values)[v.index].(*T)) {
				return
			}
		}
	}
}

// Changes returns a number that rises after each change of the cache.
func (v *View[T]) Changes() uint64 { return v.informer.Changes() }
