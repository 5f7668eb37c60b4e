// Package peak gives the most that a volume can deliver, which a change of its type must keep.
package peak

import "github.com/zonal-csi/zonal/pkg/cloud"

// BaselineIOPS is what gp3 has at any size, what gp2 bursts to, and EC2's default on a change of type.
const BaselineIOPS = 3000

// IOPS counts bursts, which workloads on small gp2 volumes depend on.
func IOPS(v cloud.Volume) int32 {
	if v.Type.Limits().MaxIOPS > 0 {
		return v.IOPS
	}
	return max(v.IOPS, BaselineIOPS)
}

// Throughput is a volume's maximum MiB/s according to the EBS User Guide. The API reports it only for gp3.
func Throughput(v cloud.Volume) int32 {
	const tib = 1024
	bySmallIO, byLargeIO := (v.IOPS+63)/64, (v.IOPS+3)/4 // 16 KiB and 256 KiB each.
	switch v.Type {
	case cloud.GP2:
		if v.Size <= 170 {
			return 128
		}
		return 250
	case cloud.IO1:
		return min(byLargeIO, max(bySmallIO, 500))
	case cloud.IO2:
		return byLargeIO
	case cloud.ST1:
		return min(250*int32(v.Size)/tib, 500)
	case cloud.SC1:
		return min(80*int32(v.Size)/tib, 250)
	default:
		return v.Throughput
	}
}
