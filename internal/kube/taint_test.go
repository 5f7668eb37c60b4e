package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// slowCluster has no socket, so that its hours pass under synctest.
type slowCluster struct{ tainted, counted atomic.Bool }

func (s *slowCluster) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method == http.MethodPatch {
		s.tainted.Store(false)
	}
	answer := httptest.NewRecorder()
	switch isCSINode := strings.Contains(r.URL.Path, "csinodes"); {
	case isCSINode && s.counted.Load():
		fmt.Fprint(answer, `{"spec": {"drivers": [{"name": "d", "allocatable": {"count": 3}}]}}`)
	case !isCSINode && s.tainted.Load():
		fmt.Fprint(answer, `{"spec": {"taints": [{"key": "d/agent-not-ready"}]}}`)
	default:
		fmt.Fprint(answer, `{}`)
	}
	return answer.Result(), nil
}

func TestLateTaintIsLiftedHoweverLongTheCountTakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := &slowCluster{}
		client := &Client{http: &http.Client{Transport: cluster}, server: &url.URL{Scheme: "http", Host: "cluster"}, nodeName: "n"}
		var done atomic.Bool
		go func() {
			client.Lift(t.Context(), StartupTaint{Driver: "d"})
			done.Store(true)
		}()
		time.Sleep(taintVigil / 2)
		cluster.tainted.Store(true)
		time.Sleep(time.Hour)
		if !cluster.tainted.Load() || done.Load() {
			t.Fatal("it did not wait for the count")
		}
		cluster.counted.Store(true)
		time.Sleep(time.Minute)
		if cluster.tainted.Load() || !done.Load() {
			t.Fatal("it did not lift the taint and stop")
		}
	})
}
