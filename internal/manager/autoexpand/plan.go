package autoexpand

import (
	"fmt"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/usage"
	"github.com/zonal-csi/zonal/internal/volumepolicy"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

const (
	// expansionTime is from a raised request to a larger filesystem. Most of it is the wait for kubelet's next sync of the pod.
	expansionTime = 3 * time.Minute
	// pendingTooLong is when a request that has not been met becomes a problem.
	pendingTooLong = 5 * time.Minute
	// notice is how long before a volume is full a problem is reported.
	notice = 24 * time.Hour
	// earlyFrom is the usage, in percent, from which a fast writer's volume is expanded before its threshold.
	earlyFrom = 50
	// acceleration is how much more than the forecast a step allows for.
	acceleration = 1.25
	// largestInode is XFS's, in bytes.
	largestInode = 2048
)

// situation is all that is known of one PVC. It does no I/O, so that it also runs on virtual time.
type situation struct {
	now    time.Time
	policy volumepolicy.AutoExpand
	// size is the PVC's capacity, and requested is larger while an expansion is pending.
	size, requested cloud.GiB
	pendingFor      time.Duration
	// limit is the lowest that Kubernetes and the policy set.
	limit         limit
	usage         usage.Filesystem
	forecast      forecast
	modifications modifications
	// volume is nil unless needsVolume.
	volume              *inventory.Volume
	minModificationTime time.Duration
}

// decision is what to do for a PVC.
type decision struct {
	// expandTo is 0 if the request stays as it is. why is for the event.
	expandTo cloud.GiB
	why      string
	problem  volumepolicy.Problem
	message  string
	timeLeft time.Duration
	// modifications includes the latest that EC2 shows.
	modifications modifications
}

// needsVolume says whether the decision depends on EC2.
func (s *situation) needsVolume() bool {
	return s.requested <= s.size && s.size < s.limit.size && s.needsAttention()
}

func (s *situation) needsAttention() bool { return s.isDue() || s.timeLeft(s.size) < notice }

func (s *situation) isDue() bool {
	bytes, inodes := s.usage.Bytes.Percent(), s.usage.Inodes.Percent()
	return bytes >= s.policy.Threshold || inodes >= s.policy.InodeThreshold || max(bytes, inodes) >= earlyFrom && s.timeLeft(s.size) < expansionTime
}

// timeLeft returns how long the volume would take to fill if it had a size. Inodes are in proportion to the size too.
func (s *situation) timeLeft(size cloud.GiB) time.Duration {
	if size <= s.size && isFull(s.usage) {
		return 0
	}
	room := func(c usage.Counts) float64 {
		return float64(c.Capacity())*float64(max(size, s.size))/float64(s.size) - float64(c.Used)
	}
	left := s.forecast.bytes.timeToWrite(room(s.usage.Bytes))
	if s.inodesFollowBytes() {
		return left
	}
	return min(left, s.forecast.inodes.timeToWrite(room(s.usage.Inodes)))
}

// inodesFollowBytes is true if the free bytes are all that limits the free inodes. XFS makes inodes from free space, so
// when it is full it shows hardly any, and that is no measure of how many a larger volume would have.
func (s *situation) inodesFollowBytes() bool {
	return s.usage.Inodes.Available >= s.usage.Bytes.Available/largestInode
}

func (s *situation) decide() decision {
	d := decision{modifications: s.modifications}
	report := func(problem volumepolicy.Problem, format string, args ...any) decision {
		d.problem, d.message, d.timeLeft = problem, fmt.Sprintf(format, args...), s.timeLeft(s.size)
		return d
	}
	switch {
	case !s.needsAttention():
		return d
	case s.requested > s.size && s.pendingFor < pendingTooLong:
		return d
	case s.requested > s.size:
		return report(volumepolicy.ExpansionPending, "the request for %dGi has still not been met: see the PVC's other events", s.requested)
	case s.size >= s.limit.size:
		return report(s.limit.problem, "%s", s.limit.message)
	case s.volume.SizeGiB == 0 || s.volume.ModificationError != "":
		return report(volumepolicy.VolumeUnknown, "cannot read the volume from EC2: %s%s", s.volume.Problem, s.volume.ModificationError)
	case s.wasNotExpanded():
		return report(volumepolicy.FilesystemNotExpanded, "the volume has %dGi, but its last expansion left the filesystem as it was", s.size)
	}

	latest, ceiling := s.volume.Modification, s.limit.lower(typeLimit(cloud.VolumeType(s.volume.Type)))
	if s.size >= ceiling.size {
		return report(ceiling.problem, "%s", ceiling.message)
	}
	if latest != nil && s.now.Sub(latest.Started) < modificationWindow {
		d.modifications = d.modifications.with(volumepolicy.Modification{Time: latest.Started, Size: cloud.GiB(latest.SizeGiB)})
	}
	typical := modificationTime(s.size, latest, s.minModificationTime)
	wait, reason := d.modifications.limitEnds(s.now), "the volume has had four in 24 hours"
	if latest != nil && latest.InProgress && timeToComplete(s.now, latest, typical) > wait {
		wait, reason = timeToComplete(s.now, latest, typical), "the last one is still in progress"
	}
	if wait > 0 && s.timeLeft(s.size) < wait {
		return report(volumepolicy.ModificationLimitReached, "EC2 allows no modification until about %s, since %s",
			s.now.Add(wait).UTC().Format("2006-01-02 15:04 MST"), reason)
	}
	if wait == 0 && s.isDue() {
		next := max(typical, d.modifications.plus(volumepolicy.Modification{Time: s.now}).limitEnds(s.now))
		d.expandTo, d.why = s.step(next)
		d.expandTo = min(d.expandTo, ceiling.size)
	}
	if left := s.timeLeft(ceiling.size); left < notice {
		d.problem, d.message, d.timeLeft = ceiling.problem, ceiling.message, left
	}
	return d
}

func (s *situation) modificationTo(size cloud.GiB) volumepolicy.Modification {
	return volumepolicy.Modification{Time: s.now, Size: size, UsedBytes: s.usage.Bytes.Used, UsedInodes: s.usage.Inodes.Used, CapacityBytes: s.usage.Bytes.Capacity()}
}

// wasNotExpanded also keeps usage from before an expansion from causing another.
func (s *situation) wasNotExpanded() bool {
	for _, m := range s.modifications {
		// XFS's reserve makes the capacity vary a little.
		if m.Size == s.size && m.CapacityBytes > 0 && s.usage.Bytes.Capacity() < m.CapacityBytes+cloud.GiB(1).Bytes()/4 {
			return true
		}
	}
	return false
}

// step returns the size that brings usage below both thresholds, and adds room for what is written until the next
// expansion can have taken effect.
func (s *situation) step(next time.Duration) (size cloud.GiB, why string) {
	needed := func(c usage.Counts, rs rates, threshold int) float64 {
		if c.Capacity() == 0 {
			return 0
		}
		// A percentage is rounded up, so it is below the threshold only from a whole point less.
		belowThreshold := float64(c.Used) * 100 / max(float64(threshold-1), 0.5)
		return float64(s.size) * (belowThreshold + acceleration*rs.written(next+expansionTime)) / float64(c.Capacity())
	}
	least := float64(s.size) + max(float64(s.size)*float64(s.policy.Step)/100, float64(s.policy.MinStep), 1)
	forecast := needed(s.usage.Bytes, s.forecast.bytes, s.policy.Threshold)
	if !s.inodesFollowBytes() {
		forecast = max(forecast, needed(s.usage.Inodes, s.forecast.inodes, s.policy.InodeThreshold))
	}
	why = "That is the policy's step"
	if math.Ceil(forecast) > math.Ceil(least) {
		why = "That is below the threshold, and lasts until EC2 allows the next modification, in about " + duration.HumanDuration(next)
	}
	return cloud.GiB(math.Ceil(min(max(least, forecast), float64(cloud.LargestVolume)))), why
}
