package driver

import (
	"context"
	"sync"
	"time"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// edit is a growth, a change of attributes, or both.
type edit struct {
	size       cloud.GiB
	attributes attributes
}

// merger pairs a volume's growth with its change of attributes. Kubernetes sends them as two calls,
// and EC2 would make the second wait hours for the first.
type merger struct {
	window time.Duration

	mu      sync.Mutex
	waiting map[mergeKey]*mergeOffer
}

type mergeKey struct {
	volume cloud.VolumeID
	grows  bool
}

type mergeOffer struct {
	edit  edit
	taken bool
	done  chan struct{}

	volume cloud.Volume
	err    error
}

func newMerger(window time.Duration) *merger {
	return &merger{window: window, waiting: map[mergeKey]*mergeOffer{}}
}

// meet waits for an edit of the other kind. If one comes, apply runs once for both.
func (m *merger) meet(ctx context.Context, id cloud.VolumeID, mine edit, apply func(edit) (cloud.Volume, error)) (v cloud.Volume, merged bool, err error) {
	key, offer := mergeKey{id, mine.size > 0}, &mergeOffer{edit: mine, done: make(chan struct{})}
	if partner := m.takeOrOffer(key, offer); partner != nil {
		both := edit{size: partner.edit.size, attributes: mine.attributes}
		if key.grows {
			both = edit{size: mine.size, attributes: partner.edit.attributes}
		}
		partner.err = cause.Errorf(errInFlight, "the call that took over this change of volume %s panicked; retry", id)
		defer close(partner.done)
		partner.volume, partner.err = apply(both)
		return partner.volume, true, partner.err
	}

	window := m.window
	if deadline, set := ctx.Deadline(); set {
		window = min(window, time.Until(deadline)/2) // A caller with little time must still get on.
	}
	select {
	case <-offer.done:
	case <-ctx.Done():
	case <-time.After(window):
	}
	if m.withdraw(key, offer) {
		return v, false, nil
	}
	select {
	case <-offer.done:
		return offer.volume, true, offer.err
	case <-ctx.Done():
		return v, true, cause.Errorf(cloud.ErrPending, "volume %s is being modified, and time ran out; retry to carry on", id)
	}
}

func (m *merger) takeOrOffer(key mergeKey, offer *mergeOffer) *mergeOffer {
	m.mu.Lock()
	defer m.mu.Unlock()
	other := mergeKey{key.volume, !key.grows}
	partner := m.waiting[other]
	if partner == nil {
		m.waiting[key] = offer
		return nil
	}
	delete(m.waiting, other)
	partner.taken = true
	return partner
}

// withdraw reports whether the offer was still free.
func (m *merger) withdraw(key mergeKey, offer *mergeOffer) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.waiting[key] == offer {
		delete(m.waiting, key)
	}
	return !offer.taken
}
