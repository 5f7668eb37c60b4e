package ebs

import "github.com/zonal-csi/zonal/pkg/cloud"

// snapshots is a connection's side for snapshots. It implements cloud.Snapshots.
type snapshots struct {
	cloud.Snapshots
	*Connection
}

func newSnapshots(c *Connection) *snapshots { return &snapshots{Connection: c} }

// Snapshots returns the client for the region's snapshots.
func (c *Connection) Snapshots() cloud.Snapshots { return c.snapshots.Snapshots }
