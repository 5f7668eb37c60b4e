package backend

import (
	"maps"
	"sync"
	"time"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs"
)

const (
	// maxUnlistedRegions limits the connections to regions that only handles and topologies name. AWS has some forty.
	maxUnlistedRegions = 128
	// abandonedAfter is longer than any call, so that no call still uses a connection that is dropped.
	abandonedAfter = 10 * time.Minute
)

// pool keeps one connection for each location. A connection that has had an answer is never dropped: it
// remembers changes that eventually consistent reads may not show yet.
type pool struct {
	mu      sync.Mutex
	entries map[cloud.Location]pooled
}

type pooled struct {
	connection     *ebs.Connection
	unlisted       bool
	used           time.Time
	mayHaveVolumes bool
}

// purpose keeps a region that has only copies out of lists, which its outage would otherwise fail.
type purpose int

const (
	forVolumes purpose = iota
	forCopies
	forStatus
)

// get returns a location's connection. prepare runs under the lock, and is given nil if it is to make one.
func (p *pool) get(at cloud.Location, unlisted bool, use purpose, prepare func(*ebs.Connection) *ebs.Connection) (*ebs.Connection, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	entry, known := p.entries[at]
	if !known && unlisted && !p.makeRoom() {
		// The error must be retryable: the region may be real, and have the volume.
		return nil, cause.Errorf(cloud.ErrUnavailable, "cannot connect to %s: requests have named %d regions that the backends file does not list, "+
			"which is the limit; list this one there, or correct the handles and topologies that name no real region", at, maxUnlistedRegions)
	}
	if p.entries == nil {
		p.entries = map[cloud.Location]pooled{}
	}
	entry = pooled{connection: prepare(entry.connection), unlisted: unlisted, used: time.Now(), mayHaveVolumes: entry.mayHaveVolumes || use == forVolumes}
	p.entries[at] = entry
	return entry.connection, nil
}

// makeRoom drops idle connections to regions that never answered, and reports whether there is room for another.
func (p *pool) makeRoom() bool {
	kept := 0
	maps.DeleteFunc(p.entries, func(_ cloud.Location, entry pooled) bool {
		abandoned := entry.unlisted && !entry.connection.Answered() && time.Since(entry.used) > abandonedAfter
		if entry.unlisted && !abandoned {
			kept++
		}
		return abandoned
	})
	return kept < maxUnlistedRegions
}

// regionsInUse returns those that the controller's own credentials have reached for volumes. One that has never
// answered is probably mistyped.
func (p *pool) regionsInUse() (regions []cloud.Location) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for at, entry := range p.entries {
		if at.Account == "" && entry.mayHaveVolumes && entry.connection.Answered() {
			regions = append(regions, at)
		}
	}
	return regions
}

func (p *pool) all() map[cloud.Location]*ebs.Connection {
	p.mu.Lock()
	defer p.mu.Unlock()
	connections := make(map[cloud.Location]*ebs.Connection, len(p.entries))
	for at, entry := range p.entries {
		connections[at] = entry.connection
	}
	return connections
}
