package ebs

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const readTime = 80 * time.Millisecond

// echoWatcher's reads take readTime, and show each key as itself.
func echoWatcher(t *testing.T, reads *atomic.Int32) *watcher[int, int] {
	t.Helper()
	return newWatcher(func(_ context.Context, keys []int) (map[int]int, *callError) {
		reads.Add(1)
		if len(keys) > keysPerRead {
			t.Errorf("a read has %d keys", len(keys))
		}
		time.Sleep(readTime)
		values := map[int]int{}
		for _, key := range keys {
			values[key] = key
		}
		return values, nil
	})
}

func TestFirstLookupGoesAtOnceAndLaterOnesArePooled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads atomic.Int32
		w, started := echoWatcher(t, &reads), time.Now()
		first := w.lookAhead(t.Context(), 0)
		time.Sleep(readTime / 2)

		var callers sync.WaitGroup
		for key := range 50 {
			callers.Go(func() {
				asked := time.Now()
				if seen, err := w.lookup(t.Context(), key); err != nil || seen.value != key || seen.began.Before(asked) {
					t.Errorf("key %d, asked for at %s, got %+v, %v", key, asked, seen, err)
				}
			})
		}
		callers.Wait()
		if seen, _ := first(); !seen.began.Equal(started) || reads.Load() != 2 || time.Since(started) != 2*readTime {
			t.Fatalf("%d reads in %s, the first after %s", reads.Load(), time.Since(started), seen.began.Sub(started))
		}
	})
}

func TestWaitersShareFiveReadsASecondAndNoneWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads atomic.Int32
		w := echoWatcher(t, &reads)
		var callers sync.WaitGroup
		for key := range 1000 {
			callers.Go(func() {
				// Callers leave at different times, which must trouble nobody else.
				limit := time.Duration(10+key%21) * time.Second
				ctx, cancel := context.WithTimeout(t.Context(), limit)
				defer cancel()
				next, served := w.watch(ctx, key), 0
				_, err := next()
				for ; err == nil; _, err = next() {
					served++
				}
				if !errors.Is(err, errTimeUp) || served < int(limit.Seconds())*8/10 {
					t.Errorf("key %d was served %d times in %s: %v", key, served, limit, err)
				}
			})
		}
		callers.Wait()
		time.Sleep(time.Hour)
		if got := reads.Load(); got > 5*30+lookupBurst {
			t.Fatalf("%d reads for 30 s of waiting", got)
		}
	})
}

func TestPanicInAReadFailsOnlyThatRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWatcher(func(_ context.Context, keys []int) (map[int]int, *callError) { return map[int]int{1: 1 / keys[0]}, nil })
		if _, err := w.lookup(t.Context(), 0); err == nil {
			t.Fatal("no error")
		}
		if seen, err := w.lookup(t.Context(), 1); err != nil || seen.value != 1 {
			t.Fatalf("got %+v, %v", seen, err)
		}
	})
}
