//go:build manager

package scale

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/usage"
)

// nodePlugins serves each node's usage, at that node's address.
type nodePlugins struct{ reads [nodes]atomic.Int64 }

func startNodePlugins(t *testing.T) *nodePlugins {
	t.Helper()
	p := &nodePlugins{}
	for n := range nodes {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", nodeIP(n)+":3310")
		testutil.NoError(t, err)
		server := &httptest.Server{Listener: listener, Config: &http.Server{
			ReadHeaderTimeout: time.Minute,
			Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				_ = json.NewEncoder(w).Encode(report(n, p.reads[n].Add(1))) // The manager may have been stopped.
			}),
		}}
		server.Start()
		t.Cleanup(server.Close)
	}
	return p
}

// report has usage that rises with each read, too slowly to matter.
func report(node int, reads int64) (r usage.Report) {
	for i := node; i < pvcs; i += nodes {
		capacity, percent := new(size(i)).Storage().Value(), int64(10+i%60)
		if isStuck(i) {
			percent = 90
		}
		used := capacity/100*percent + reads*4096
		r.Filesystems = append(r.Filesystems, usage.Filesystem{
			PersistentVolume: pvName(i), Bytes: usage.Counts{Used: used, Available: capacity - used}, Inodes: usage.Counts{Used: 2000, Available: 6_000_000},
		})
	}
	return r
}

// passes is how often the least read node has been read.
func (p *nodePlugins) passes() int64 {
	least := p.reads[0].Load()
	for n := range p.reads {
		least = min(least, p.reads[n].Load())
	}
	return least
}
