package batch

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/ec2call"
)

const readTime = 80 * time.Millisecond

// echoReader's reads take readTime, and show each key as itself.
func echoReader(t *testing.T, reads *atomic.Int32) *Reader[int, int] {
	t.Helper()
	return New(func(_ context.Context, keys []int) (map[int]int, *ec2call.Error) {
		reads.Add(1)
		if len(keys) > MaxKeys {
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

func TestFirstLookupIsSentAtOnceAndLaterOnesAreBatched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads atomic.Int32
		w, started := echoReader(t, &reads), time.Now()
		first := w.Prefetch(t.Context(), 0)
		time.Sleep(readTime / 2)

		var callers sync.WaitGroup
		for key := range 50 {
			callers.Go(func() {
				asked := time.Now()
				if seen, err := w.Get(t.Context(), key); err != nil || seen.Value != key || seen.Began.Before(asked) {
					t.Errorf("key %d, asked for at %s, got %+v, %v", key, asked, seen, err)
				}
			})
		}
		callers.Wait()
		if seen, _ := first(); !seen.Began.Equal(started) || reads.Load() != 2 || time.Since(started) != 2*readTime+readGap {
			t.Fatalf("%d reads in %s, the first after %s", reads.Load(), time.Since(started), seen.Began.Sub(started))
		}
	})
}

func TestWaitersShareFiveReadsASecondAndNoneWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads atomic.Int32
		w := echoReader(t, &reads)
		var callers sync.WaitGroup
		for key := range 1000 {
			callers.Go(func() {
				// Callers leave at different times, which must not affect the others.
				limit := time.Duration(10+key%21) * time.Second
				ctx, cancel := context.WithTimeout(t.Context(), limit)
				defer cancel()
				next, served := w.Poll(ctx, key), 0
				_, err := next()
				for ; err == nil; _, err = next() {
					served++
				}
				if !errors.Is(err, ErrTimeout) || served < int(limit.Seconds())*8/10 {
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
		w := New(func(_ context.Context, keys []int) (map[int]int, *ec2call.Error) {
			return map[int]int{1: 1 / keys[0]}, nil
		})
		if _, err := w.Get(t.Context(), 0); err == nil {
			t.Fatal("no error")
		}
		if seen, err := w.Get(t.Context(), 1); err != nil || seen.Value != 1 {
			t.Fatalf("got %+v, %v", seen, err)
		}
	})
}

func TestLastForgetsAReadOnceALaterOneIsOfNoUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads atomic.Int32
		r := echoReader(t, &reads).Remember(func(int) bool { return reads.Load() == 1 })
		for _, want := range []int{7, 0} {
			if _, err := r.Get(t.Context(), 7); err != nil || r.Last(7).Value != want {
				t.Errorf("after read %d, Last is %+v, want %d: %v", reads.Load(), r.Last(7), want, err)
			}
		}
	})
}

func TestPollSkipsReadsOnlyUntilAChangeOrForASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var state atomic.Int32
		r := New(func(context.Context, []int) (map[int]int32, *ec2call.Error) {
			return map[int]int32{0: state.Load()}, nil
		}).Skip(func(previous, latest int32) bool { return latest == previous })
		next := r.Poll(t.Context(), 0)
		expect := func(want int32, after time.Duration) {
			t.Helper()
			asked := time.Now()
			if read, err := next(); err != nil || read.Value != want || read.Began.Sub(asked) != after {
				t.Errorf("got %d after %s, want %d after %s: %v", read.Value, read.Began.Sub(asked), want, after, err)
			}
		}
		state.Store(1)
		expect(1, 0)
		expect(1, maxSkip)
		time.AfterFunc(3*pollInterval/2, func() { state.Store(2) })
		expect(2, 2*pollInterval)
	})
}

func TestSkippedReadsDoNotHoldUpOtherKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads atomic.Int32
		r := echoReader(t, &reads).Skip(func(_, latest int) bool { return latest < MaxKeys })
		for key := range MaxKeys {
			r.Prefetch(t.Context(), key)
		}
		time.Sleep(pollInterval)
		before := reads.Load()
		if _, err := r.Get(t.Context(), MaxKeys); err != nil || reads.Load()-before > 2 {
			t.Errorf("it was served after %d reads: %v", reads.Load()-before, err)
		}
		time.Sleep(2 * maxSkip)
	})
}
