package recent

import (
	"time"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

// copyRecord is the last request for a copy of a snapshot, or of any snapshot of a volume.
type copyRecord SnapshotCreation

func (copyRecord) retention() time.Duration { return forReads }

// CopyRequested records a CopySnapshot that may have taken effect. id is empty if there was no answer.
func (c *Changes) CopyRequested(id cloud.SnapshotID, snapshot, volume string) {
	if id != "" {
		c.SnapshotFound(id, c.StartWindow())
	}
	defer c.lock()()
	for _, source := range []string{snapshot, volume} {
		c.copies.put(c, source, copyRecord{Sent: c.StartWindow(), ID: id})
	}
}

// LastCopy returns that request, for either of its sources.
func (c *Changes) LastCopy(source string) SnapshotCreation {
	defer c.lock()()
	return SnapshotCreation(c.copies.get(c, source))
}
