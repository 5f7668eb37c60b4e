package sim

import "time"

// version is a volume as it was from some moment on.
type version struct {
	since  time.Time
	volume Volume
}

// remember adds v's present state to its versions, and drops those that no read can show any more.
func (c *Cloud) remember(v *Volume) {
	now := time.Now()
	versions := c.versions[v.ID]
	versions = append(versions, version{since: now, volume: v.clone()})
	for len(versions) > 1 && !versions[1].since.After(now.Add(-c.config.ReadLag)) {
		versions = versions[1:]
	}
	c.versions[v.ID] = versions
}

// readMoment picks the moment that one read shows.
func (c *Cloud) readMoment() time.Time {
	lag := c.config.ReadLag
	if c.config.ShuffleReads && lag > 0 {
		lag = time.Duration(c.random.Int64N(int64(lag) + 1))
	}
	return time.Now().Add(-lag)
}

// visible returns the volumes of a region as a read shows them.
func (c *Cloud) visible(region string) []*Volume {
	moment := c.readMoment()
	var volumes []*Volume
	for _, versions := range c.versions {
		for i := len(versions) - 1; i >= 0; i-- {
			if versions[i].since.After(moment) {
				continue
			}
			if v := &versions[i].volume; v.State != stateDeleted && c.regionOf(v.Zone) == region {
				volumes = append(volumes, v)
			}
			break
		}
	}
	return volumes
}
