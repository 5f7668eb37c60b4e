package driver

import (
	"sync"
	"time"
)

// Handover says when a controller last made each kind of request that is not idempotent for another controller:
// a retry there, within the consistency window, could create a duplicate.
type Handover struct {
	// LastZoneFallback is for a CreateVolume that went on to another zone. A retry would start with the first
	// zone again, and a client token may be valid in one zone only.
	LastZoneFallback time.Time
	// LastSnapshot is for a snapshot or a group snapshot, for which EC2 has no client token. It begins as the
	// time of the controller's start, since the process that it replaces may just have made such a request.
	LastSnapshot time.Time
	// LastFinalSnapshot is the same for the snapshot that DeleteVolume takes.
	LastFinalSnapshot time.Time
}

type handoverRecord struct {
	mu       sync.Mutex
	handover Handover
}

func (r *handoverRecord) noteZoneFallback() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.handover.LastZoneFallback = time.Now()
}

func (r *handoverRecord) noteSnapshot() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.handover.LastSnapshot = time.Now()
}

func (r *handoverRecord) noteFinalSnapshot() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.handover.LastFinalSnapshot = time.Now()
}

func (r *handoverRecord) read() Handover {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.handover
}
