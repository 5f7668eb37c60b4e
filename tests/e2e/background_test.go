//go:build move || manager || recovery

package e2e

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/zonal-csi/zonal/internal/testutil"
)

// repeat calls f in the background, once a period, until stop is called or the test ends. stop lets the last call finish.
func (s *scenario) repeat(period time.Duration, f func()) (stop func()) {
	ctx, cancel := context.WithCancel(s.ctx())
	var calling sync.WaitGroup
	calling.Go(func() { wait.NonSlidingUntil(f, period, ctx.Done()) })
	stop = func() {
		cancel()
		calling.Wait()
	}
	s.afterwards(stop)
	return stop
}

// serverForPods returns a server, not yet started, at the simulator's host, which the local cluster's pods can reach.
func (s *scenario) serverForPods(handler http.HandlerFunc) *httptest.Server {
	s.Helper()
	simulator, err := url.Parse(s.simulator)
	testutil.NoError(s, err)
	listener, err := new(net.ListenConfig).Listen(s.ctx(), "tcp", net.JoinHostPort(simulator.Hostname(), "0"))
	testutil.NoError(s, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}}
	s.afterwards(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server
}
