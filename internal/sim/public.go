package sim

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"time"
)

const (
	publisherAccount = "999988887777"
	// copiedVolumeID is what EC2 gives as the volume of a snapshot that is a copy.
	copiedVolumeID = "vol-ffffffff"
)

// publicSnapshots returns those of a region, which are the same for every account and after a restart.
// They have no tags, since EC2 shows an account only its own.
func (c *Cloud) publicSnapshots(region region) []*Snapshot {
	snapshots := make([]*Snapshot, c.config.PublicSnapshots)
	for n := range snapshots {
		sum := sha256.Sum256(fmt.Append(nil, region.name, n))
		snapshots[n] = &Snapshot{
			ID: fmt.Sprintf("snap-0%x", sum[:8]), Account: publisherAccount, Region: region.name, VolumeID: copiedVolumeID,
			State: stateCompleted, SizeGiB: bootVolumeGiB, Description: "A public image", Started: time.Unix(0, 0),
		}
	}
	return snapshots
}

func (c *Cloud) publicSnapshot(region region, id string) *Snapshot {
	for _, s := range c.publicSnapshots(region) {
		if s.ID == id {
			return s
		}
	}
	return nil
}

// restorableSnapshot finds a public or shared snapshot too. Calls that would change one do not find it.
func (c *Cloud) restorableSnapshot(region region, id string) (*Snapshot, *apiError) {
	if s := cmp.Or(c.publicSnapshot(region, id), c.sharedSnapshot(region, id)); s != nil {
		return s, nil
	}
	return c.snapshotIn(region, id)
}
