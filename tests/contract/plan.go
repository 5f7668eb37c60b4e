package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// The maximum that a run creates. A test checks these limits.
const (
	maxVolumes       = 125
	maxSnapshots     = 45
	maxInstances     = 2
	maxCopies        = 3
	maxBlockLists    = 100
	largestGiB       = 4
	rootGiB          = 8
	provisionedIOPS  = 100
	provisionedMiBps = 3
)

// The list prices of us-east-1, in US dollars. docs/guides/check-assumptions-on-aws.md gives their sources.
const (
	volumeGiBMonth   = 0.125 // io2, the dearest type
	snapshotGiBMonth = 0.05
	io2IOPSMonth     = 0.065
	gp3MiBpsMonth    = 0.04
	instanceHour     = 0.0104
	fastRestoreHour  = 0.75
	blockList        = 0.0006 / 1000
	// copyGiB is an estimate, and not a list price.
	copyGiB = 0.01

	hoursInMonth = 720
	// regionFactor allows for dearer regions: gp3 costs 1.9 times as much in sa-east-1.
	regionFactor = 2
)

// plan is what the chosen checks create beyond volumes and snapshots.
type plan struct{ instances, fastRestore, lock, image bool }

func planOf(checks []check) plan {
	has := func(name string) bool {
		return slices.ContainsFunc(checks, func(c check) bool { return c.name == name })
	}
	return plan{slices.ContainsFunc(checks, check.attaches), has("snapshot-fast-restore"), has("snapshot-lock"), has("snapshot-in-use")}
}

// maxCost is in US dollars. It bills everything for an hour, which is longer than a run and its clean-up can take.
func (p plan) maxCost() float64 {
	monthly := maxVolumes*largestGiB*volumeGiBMonth + maxSnapshots*largestGiB*snapshotGiBMonth + provisionedIOPS*io2IOPSMonth + provisionedMiBps*gp3MiBpsMonth
	cost := monthly/hoursInMonth + maxCopies*copyGiB + maxBlockLists*blockList
	if p.instances {
		cost += maxInstances * (instanceHour + rootGiB*volumeGiBMonth/hoursInMonth)
	}
	if p.fastRestore {
		cost += fastRestoreHour
	}
	return math.Ceil(10*regionFactor*cost) / 10
}

func (s *session) describePlan(checks []check) string {
	p := planOf(checks)
	items := []string{fmt.Sprintf("%d volumes of up to %d GiB", maxVolumes, largestGiB), fmt.Sprintf("%d snapshots of them, copies included", maxSnapshots)}
	for _, at := range s.everywhere()[1:] {
		items = append(items, "of those, a few in "+at.location())
	}
	if p.lock {
		items = append(items, "1 governance lock on a snapshot")
	}
	if p.image {
		items = append(items, "1 private AMI of a snapshot")
	}
	if p.fastRestore {
		items = append(items, fmt.Sprintf("1 fast snapshot restore, which is billed for an hour ($%.2f in us-east-1)", fastRestoreHour))
	}
	if p.instances {
		items = append(items, fmt.Sprintf("%d %s instances with root volumes of %d GiB and no public address, which end themselves after 45 minutes",
			maxInstances, instanceType, rootGiB))
	}
	return fmt.Sprintf(`This runs %d of %d checks in account %s, in %s and %s. It creates at most:

  %s

Each resource has the tag %s=%s, and is deleted at the end or after Ctrl-C.
Nothing else is changed. The cost is under $%.2f.
If this program is killed, run it again with: %s

`, len(checks), len(allChecks()), s.account(), *s.home.ZoneName, *s.elsewhere.ZoneName, strings.Join(items, "\n  "),
		runTag, s.id, p.maxCost(), s.cleanUpFlags())
}

func (s *session) cleanUpFlags() string {
	flags := fmt.Sprintf("--run-on-aws --region %s --clean-up %s", s.config.Region, s.id)
	if s.copyRegion != "" {
		flags += " --copy-region " + s.copyRegion
	}
	if s.copyRole != "" {
		flags += " --copy-role " + s.copyRole
	}
	return flags
}
