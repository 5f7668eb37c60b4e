package driver

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zonal-csi/zonal/internal/suggest"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// EC2's limits on a lock.
const (
	maxLockDays     = 36500
	maxCoolOffHours = 72
)

// snapshotClass is a VolumeSnapshotClass's parameters. A zero value means that the parameter was not given.
type snapshotClass struct {
	fastRestoreZones []string
	outpost          cloud.Outpost
	lock             cloud.SnapshotLock
	copies           copyClass
	tagging          snapshotTagging
}

// parameters declares each key once. docs/reference/parameters.md is checked against it.
func (c *snapshotClass) parameters() []parameter {
	return slices.Concat([]parameter{
		{"fastSnapshotRestoreAvailabilityZones", into(&c.fastRestoreZones, parseZoneNames)},
		{"outpostArn", into(&c.outpost, cloud.ParseOutpost)},
		{"lockMode", into(&c.lock.Mode, parseLockMode)},
		{"lockDuration", into(&c.lock.Days, parsePeriod(maxLockDays, "days"))},
		{"lockExpirationDate", into(&c.lock.Until, parseDate)},
		{"lockCoolOffPeriod", into(&c.lock.CoolOffHours, parsePeriod(maxCoolOffHours, "hours"))},
	}, c.copies.parameters(), c.tagging.parameters())
}

func parseSnapshotClass(given map[string]string) (class snapshotClass, err error) {
	if err := applyParameters(given, class.parameters()); err != nil {
		return class, err
	}
	return class, class.check()
}

func (c *snapshotClass) check() error {
	if c.copies.isWanted() && c.outpost.ID != "" {
		return invalid("EC2 cannot copy a snapshot that is on an Outpost: remove outpostArn, or the copy's parameters")
	}
	return cmp.Or(checkLock(c.lock), c.copies.check())
}

func checkLock(lock cloud.SnapshotLock) error {
	switch {
	case lock == (cloud.SnapshotLock{}):
		return nil
	case lock.Mode == "":
		return invalid("a lock needs the parameter lockMode: set it to %s or %s", cloud.Governance, cloud.Compliance)
	case lock.Days == 0 && lock.Until.IsZero():
		return invalid("a lock needs the parameter lockDuration or lockExpirationDate")
	case lock.Days > 0 && !lock.Until.IsZero():
		return invalid("parameters lockDuration and lockExpirationDate exclude each other: remove one")
	case lock.CoolOffHours > 0 && lock.Mode != cloud.Compliance:
		return invalid("only a %s lock takes lockCoolOffPeriod: remove the parameter", cloud.Compliance)
	case time.Until(lock.Until) > maxLockDays*24*time.Hour:
		return invalid("lockExpirationDate is more than %d days away, which is the longest lock: give an earlier one", maxLockDays)
	}
	return nil
}

// parseZoneNames leaves it to the cloud to say whether they are zones of the volume's region.
func parseZoneNames(value string) ([]string, error) {
	names := splitNames(value)
	if len(names) == 0 && value != "" {
		return nil, errors.New("the list has no zone: write names such as us-west-2a,us-west-2b")
	}
	return names, nil
}

// splitNames returns a list's names in lower case, sorted, and each once.
func splitNames(value string) []string {
	names := strings.Fields(strings.ToLower(strings.ReplaceAll(value, ",", " ")))
	slices.Sort(names)
	return slices.Compact(names)
}

func parseLockMode(value string) (cloud.LockMode, error) {
	return suggest.OneOf("lock mode", value, []cloud.LockMode{cloud.Governance, cloud.Compliance})
}

func parsePeriod(limit int32, unit string) func(string) (int32, error) {
	return func(value string) (int32, error) {
		count, err := parseCount(value)
		if err != nil || count < 1 || count > limit {
			return 0, fmt.Errorf("%.32q is not a whole number of %s from 1 to %d: write digits only", value, unit, limit)
		}
		return count, nil
	}
}

func parseDate(value string) (time.Time, error) {
	date, err := time.Parse(time.RFC3339, strings.ToUpper(value))
	if err != nil || date.IsZero() {
		return time.Time{}, fmt.Errorf("%.64q is not an RFC 3339 date such as 2030-12-31T23:59:59Z", value)
	}
	return date.UTC(), nil
}
