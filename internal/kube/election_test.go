package kube

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// oneLease stores a Lease, and rejects a write that is based on an older version.
type oneLease struct {
	mu      sync.Mutex
	stored  lease
	version int
}

func (s *oneLease) serve(r *http.Request) *http.Response {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := httptest.NewRecorder()
	var sent lease
	switch {
	case r.Method == http.MethodGet && s.version == 0:
		w.WriteHeader(http.StatusNotFound)
	case r.Method == http.MethodGet:
	case json.NewDecoder(r.Body).Decode(&sent) != nil, sent.Metadata.ResourceVersion != s.stored.Metadata.ResourceVersion:
		w.WriteHeader(http.StatusConflict)
	default:
		s.version++
		s.stored = sent
		s.stored.Metadata.ResourceVersion = strconv.Itoa(s.version)
	}
	body, _ := json.Marshal(s.stored)
	w.Body.Write(body)
	return w.Result()
}

func TestOnePodLeadsAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var server oneLease
		var leader, cutOff atomic.Value
		leader.Store("")
		start := func(pod string) context.CancelFunc {
			ctx, stop := context.WithCancel(t.Context())
			client := clientOf(t, roundTripper(func(r *http.Request) (*http.Response, error) {
				if cutOff.Load() == pod {
					return nil, syscall.ECONNRESET
				}
				return server.serve(r), nil
			}))
			go client.Lead(ctx, Election{Driver: "d", Namespace: "ns", Hostname: pod}, Labeler, func(ctx context.Context) {
				if other := leader.Swap(pod); other != "" {
					t.Errorf("%s leads while %s does", pod, other)
				}
				<-ctx.Done()
				leader.Store("")
			})
			synctest.Wait()
			return stop
		}
		expect := func(after time.Duration, want string) {
			t.Helper()
			if time.Sleep(after); leader.Load() != want {
				t.Fatalf("the leader is %q, want %q", leader.Load(), want)
			}
		}
		start("a")
		stopB := start("b")
		expect(time.Minute, "a")
		cutOff.Store("a")
		expect(30*time.Second, "b")
		cutOff.Store("")
		expect(time.Minute, "b")
		stopB()
		expect(7*time.Second, "a") // Well before the Lease would expire.
	})
}
