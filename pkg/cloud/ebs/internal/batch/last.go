package batch

import (
	"maps"
	"time"
)

// rememberFor is how long Last returns a read.
const rememberFor = 10 * time.Second

// Remember makes a new reader keep, for Last, the results that are of use.
func (r *Reader[K, V]) Remember(isOfUse func(V) bool) *Reader[K, V] {
	r.last, r.isOfUse = map[K]Read[V]{}, isOfUse
	return r
}

func (r *Reader[K, V]) remember(key K, read Read[V]) {
	if r.last != nil && r.isOfUse(read.Value) {
		r.last[key] = read
	} else {
		delete(r.last, key) // An earlier read must not pass for the latest.
	}
}

// Last returns the latest read of key, or the zero Read if that was of no use or is more than a few seconds old.
func (r *Reader[K, V]) Last(key K) Read[V] {
	r.mu.Lock()
	defer r.mu.Unlock()
	if read := r.last[key]; time.Since(read.Began) < rememberFor {
		return read
	}
	return Read[V]{}
}

func (r *Reader[K, V]) forgetOld() {
	oldest := time.Now().Add(-rememberFor)
	maps.DeleteFunc(r.last, func(_ K, read Read[V]) bool { return read.Began.Before(oldest) })
}
