package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

const (
	// maxDestinations fit in one tag.
	maxDestinations = 5
	// destinationTimeout is the most that a destination that is down delays a snapshot.
	destinationTimeout = 3 * time.Second
)

// copyClass is the part of a VolumeSnapshotClass that asks for copies.
type copyClass struct {
	regions, backends []string
	encrypted         *bool
	kmsKeyID          string
}

func (c *copyClass) parameters() []parameter {
	return []parameter{
		{"copySnapshotToRegion", into(&c.regions, parseRegions)},
		{"copySnapshotToBackend", into(&c.backends, parseDestinations)},
		{"copySnapshotEncrypted", func(value string) error {
			c.encrypted = new(false)
			return into(c.encrypted, parseBool)(value)
		}},
		{"copySnapshotDestinationKmsKeyId", into(&c.kmsKeyID, parseText)},
	}
}

func parseDestinations(value string) ([]string, error) {
	names := splitNames(value)
	if len(names) == 0 || len(names) > maxDestinations {
		return nil, fmt.Errorf("write 1 to %d names, with commas between", maxDestinations)
	}
	return names, nil
}

func parseRegions(value string) ([]string, error) {
	regions, err := parseDestinations(value)
	for _, region := range regions {
		if cloud.RegionOf(region) != region {
			return nil, fmt.Errorf("%.64q is not a region name such as us-east-1", region)
		}
	}
	return regions, err
}

func (c *copyClass) isWanted() bool { return len(c.regions)+len(c.backends) > 0 }

// isEncrypted lets a key win over false, as a StorageClass does.
func (c *copyClass) isEncrypted() bool { return c.kmsKeyID != "" || c.encrypted != nil && *c.encrypted }

// check refuses a class whose author would believe that it makes copies.
func (c *copyClass) check() error {
	if c.isEncrypted() && !c.isWanted() {
		return invalid("the class says how to encrypt a copy, but asks for none: add copySnapshotToRegion or copySnapshotToBackend")
	}
	return nil
}

var errNoRecovery = invalid("this controller's backends can neither copy snapshots nor take final ones")

func (c *controller) checkCanCopy(class copyClass) error {
	if class.isWanted() && c.recovery == nil {
		return errNoRecovery
	}
	return nil
}

// destinations leaves out the source's own backend, so that one class can serve both of two regions.
func (c *controller) destinations(ctx context.Context, source cloud.Location, class copyClass) (destinations []cloud.Location, _ error) {
	named, err := c.namedDestinations(ctx, class)
	if err != nil {
		return nil, err
	}
	for _, at := range named {
		isSource, err := c.sameBackend(ctx, at, source)
		if err == nil && !isSource && !slices.Contains(destinations, at) {
			destinations, err = append(destinations, at), c.checkDestination(ctx, at, class.kmsKeyID)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot copy snapshots to %s: %w", at, err)
		}
	}
	if len(destinations) == 0 {
		return nil, invalid("the volume is in %s, which is where the class copies to: name another region or backend, or both", named[0])
	}
	return destinations, nil
}

func (c *controller) namedDestinations(ctx context.Context, class copyClass) (named []cloud.Location, _ error) {
	for _, name := range class.backends {
		at, err := c.recovery.LocationOf(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("parameter copySnapshotToBackend: %w", err)
		}
		named = append(named, at)
	}
	for _, region := range class.regions {
		switch {
		case len(class.backends) == 0:
			named = append(named, cloud.Location{Region: region})
		case !slices.ContainsFunc(named, func(at cloud.Location) bool { return at.Region == region }):
			return nil, invalid("copySnapshotToRegion has %s, and copySnapshotToBackend names no backend there: name only backends", region)
		}
	}
	return named, nil
}

func (c *controller) checkDestination(ctx context.Context, at cloud.Location, kmsKeyID string) error {
	// EC2 would accept the key, and fail every copy later.
	if parts := strings.Split(kmsKeyID, ":"); len(parts) >= 6 && parts[0] == "arn" && parts[3] != at.Region {
		return invalid("copySnapshotDestinationKmsKeyId is a key of %.32s: give one of the destination, or an alias that each destination has", parts[3])
	}
	ctx, cancel := context.WithTimeout(ctx, destinationTimeout)
	defer cancel()
	client, err := c.recovery.Recovery(ctx, at)
	if err == nil {
		err = client.CheckDestination(ctx)
	}
	if errors.Is(err, cloud.ErrUnavailable) {
		return nil
	}
	return err
}
