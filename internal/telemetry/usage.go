package telemetry

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/zonal-csi/zonal/internal/usage/collect"
)

// Usage adds the metrics of the node's filesystems.
func (m *Metrics) Usage(volumes func(context.Context) ([]collect.Volume, error)) {
	gauge := func(name, help string) *prometheus.Desc {
		return m.computed("gauge", name, help, "persistentvolume", "volume_id")
	}
	var (
		usedBytes      = gauge("zonal_volume_used_bytes", "Bytes in use.")
		capacityBytes  = gauge("zonal_volume_capacity_bytes", "Bytes in use or available, without those reserved for root.")
		usedInodes     = gauge("zonal_volume_used_inodes", "Inodes in use.")
		capacityInodes = gauge("zonal_volume_capacity_inodes", "Inodes in use or available.")
		readOnly       = gauge("zonal_volume_read_only", "1 if no pod on this node can write to the filesystem.")
	)
	m.registry.MustRegister(onScrape(func(out chan<- prometheus.Metric) {
		ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
		defer cancel()
		found, err := volumes(ctx)
		if err != nil {
			out <- prometheus.NewInvalidMetric(usedBytes, err)
		}
		for _, v := range found {
			values := map[*prometheus.Desc]int64{
				usedBytes: v.Bytes.Used, capacityBytes: v.Bytes.Capacity(), usedInodes: v.Inodes.Used, capacityInodes: v.Inodes.Capacity(), readOnly: 0,
			}
			if v.ReadOnly {
				values[readOnly] = 1
			}
			for desc, value := range values {
				out <- sample(desc, prometheus.GaugeValue, float64(value), v.PersistentVolume, v.ID)
			}
		}
	}))
}
