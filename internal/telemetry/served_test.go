package telemetry

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zonal-csi/zonal/internal/nvme"
	"github.com/zonal-csi/zonal/internal/telemetry/waits"
	"github.com/zonal-csi/zonal/internal/usage/collect"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs"
)

// The docs, the alerts and make check-compatibility go by the declarations, and would miss a metric that is not registered.
func TestEveryDeclaredMetricIsServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := NewMetrics()
		m.BackendsFile()
		m.NVMe(func() (map[string]nvme.Stats, error) {
			bins := []nvme.Bin{{Upper: 100, Count: 1}}
			return map[string]nvme.Stats{"vol-1": {ReadLatency: bins, WriteLatency: bins}}, nil
		}, metadataFunc(func() (cloud.Instance, error) { return cloud.Instance{ID: "i-1"}, nil }))
		m.Usage(func(context.Context) ([]collect.Volume, error) { return []collect.Volume{{ID: "vol-1"}}, nil })

		ec2 := m.EC2(true)
		ec2.Paced("DetachVolume", time.Second)
		ec2.Sent(ebs.Request{Action: "DetachVolume", Throttled: true})
		ec2.Sent(ebs.Request{Action: "DetachVolume", Code: "IncorrectState"})
		ec2.Sent(ebs.Request{Action: "DetachVolume"})
		ec2.Saw(ebs.Sighting{Volume: "vol-1", Pending: []ebs.Pending{{Operation: ebs.Detach, Instance: "i-1", State: "busy"}}})

		ctx, end := m.Begin(t.Context(), "ControllerUnpublishVolume")
		waited := waits.On(ctx, waits.EC2)
		time.Sleep(2 * time.Minute)
		waited()
		end("OK")

		for _, d := range everyMetric() {
			expect(t, m, "# TYPE "+d.name+" "+d.kind)
		}
	})
}
