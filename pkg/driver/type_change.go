package driver

import (
	"github.com/zonal-csi/zonal/internal/peak"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// outpostThroughput is gp3's maximum on an Outpost, in MiB/s.
const outpostThroughput = 1000

// keepPerformance fills in a change of type with v's current IOPS and throughput, within the new type's
// limits. AWS's documents disagree on whether EC2 keeps or resets the values that a request leaves out.
func (c volumeClass) keepPerformance(v cloud.Volume, wanted cloud.Shape, iopsNamed bool) (cloud.Shape, error) {
	limits, size := c.volumeType.Limits(), max(v.Size, wanted.Size)
	if limits.MaxIOPS > 0 && !iopsNamed {
		c.iops = max(wanted.IOPS, peak.IOPS(v))
		wanted.IOPS, _ = c.iopsAt(size) // A modification raises IOPS to the minimum, so there is no error.
		if wanted.IOPS < min(v.IOPS, peak.BaselineIOPS) {
			return wanted, invalid("volume %s has %d IOPS, and %d GiB of %s allow %d: set the parameter iops to accept fewer, or expand the volume",
				v.Handle, v.IOPS, size, c.volumeType, wanted.IOPS)
		}
		c.logCap(v.Handle.String(), size, wanted.IOPS)
	}
	if limits.MaxThroughput > 0 && wanted.Throughput == 0 {
		limit := min(limits.MaxThroughput, wanted.IOPS/iopsPerThroughput)
		if v.Outpost.ID != "" {
			limit = min(limit, outpostThroughput)
		}
		wanted.Throughput = max(min(peak.Throughput(v), limit), limits.MinThroughput)
	}
	return wanted, c.checkThroughput(wanted.IOPS)
}
