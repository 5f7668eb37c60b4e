// Package recent is where the driver deals with EC2's eventual consistency.
//
// A Describe call may miss any change that was made less than the consistency window before the call began.
// Changes keeps one record for each volume, attachment and snapshot that this process has changed or is
// waiting for. Operations tell it events, such as AttachAccepted, and pass each read through the overlay for
// its kind (Volume, Instance, Modification or Snapshot), which adds the changes that the read may have missed.
//
// All times are by this process's clock unless they are named for a field of EC2's, such as AttachTime. The
// two clocks are never compared.
package recent

import (
	"sync"
	"time"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

// Changes is what one connection has done recently. It relies on its callers to run one operation at a
// time for each volume and for each name.
type Changes struct {
	window time.Duration
	// started covers what a previous controller may have sent just before this one replaced it.
	started Window

	mu sync.Mutex
	// reads has the start of each read whose result may still be used, oldest first.
	reads []time.Time
	// changeLog has the recent attaches and detaches, oldest first. It spares Instance a scan of every volume.
	changeLog []loggedChange

	volumes       table[cloud.VolumeID, volumeRecord]
	volumeNames   table[string, volumeNameRecord]
	snapshots     table[cloud.SnapshotID, snapshotRecord]
	snapshotNames table[string, SnapshotCreation]
	copies        table[string, copyRecord]
	groups        table[cloud.GroupID, groupRecord]
	groupNames    table[string, GroupCreation]
}

// New returns an empty record of changes, for a consistency window of the given length.
func New(window time.Duration) *Changes {
	c := &Changes{window: window}
	c.started = c.StartWindow()
	return c
}

// WindowLength is the length that New was given.
func (c *Changes) WindowLength() time.Duration { return c.window }

// StartWindow returns the window of an event that happens now.
func (c *Changes) StartWindow() Window { return c.windowFrom(time.Now()) }

// WindowAfter returns the window of an event that may happen as late as the end of w.
func (c *Changes) WindowAfter(w Window) Window { return c.windowFrom(w.End()) }

func (c *Changes) windowFrom(event time.Time) Window { return Window{instantOf(event.Add(c.window))} }

// IsOutdated reports whether a read that began at t is older than the window.
func (c *Changes) IsOutdated(t time.Time) bool { return !c.windowFrom(t).Contains(time.Now()) }

// JustStarted reports whether a read that began at t may miss a previous controller's changes.
func (c *Changes) JustStarted(t time.Time) bool { return c.started.Contains(t) }

func (c *Changes) lock() (unlock func()) {
	c.mu.Lock()
	return c.mu.Unlock
}
