package telemetry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/klog/v2"
)

const (
	// maxConcurrentScrapes limits memory, and the threads that a hung block device can block.
	maxConcurrentScrapes = 8
	scrapeTimeout        = 30 * time.Second
)

// Endpoint says where HTTP is served. With the two files it speaks TLS.
type Endpoint struct {
	Address           string
	CertFile, KeyFile string
}

// Serve serves /metrics in the background until stop is called.
func (m *Metrics) Serve(ctx context.Context, endpoint Endpoint) (address net.Addr, stop func(), err error) {
	return endpoint.Serve(ctx, "/metrics", m.handler())
}

// Serve serves one pattern of http.ServeMux in the background until stop is called.
func (e Endpoint) Serve(ctx context.Context, pattern string, handler http.Handler) (address net.Addr, stop func(), err error) {
	var secure *tls.Config
	if e.CertFile != "" {
		if secure, err = e.tlsConfig(); err != nil {
			return nil, nil, err
		}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", e.Address)
	if err != nil {
		return nil, nil, err
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	mux := http.NewServeMux()
	mux.Handle(pattern, handler)
	server := &http.Server{Handler: mux, ReadTimeout: scrapeTimeout, WriteTimeout: 2 * scrapeTimeout, IdleTimeout: 5 * time.Minute}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			klog.ErrorS(err, "The HTTP server has stopped", "pattern", pattern)
		}
	}()
	return listener.Addr(), func() { _ = server.Close() }, nil
}

func (m *Metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{
		ErrorLog: klog.NewStandardLogger("ERROR"), ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: maxConcurrentScrapes,
	})
}

// tlsConfig reads the files at each handshake, since certificates are renewed in place. While the two
// do not match, the last good pair serves.
func (e Endpoint) tlsConfig() (*tls.Config, error) {
	var latest atomic.Pointer[tls.Certificate]
	load := func() error {
		pair, err := tls.LoadX509KeyPair(e.CertFile, e.KeyFile)
		if err != nil {
			return fmt.Errorf("reading the certificate %q and its key %q: %w", e.CertFile, e.KeyFile, err)
		}
		latest.Store(&pair)
		return nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if err := load(); err != nil {
			klog.ErrorS(err, "Serving metrics with the previous certificate")
		}
		return latest.Load(), nil
	}}, load()
}
