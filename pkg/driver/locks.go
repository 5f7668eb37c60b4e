package driver

import (
	"context"
	"sync"
	"time"

	"github.com/zonal-csi/zonal/internal/cause"
)

// locks runs one call at a time for a name, a volume or a path.
type locks struct {
	// patience is how long a call queues behind another before it is answered Aborted.
	patience time.Duration

	mu   sync.Mutex
	held map[string]chan struct{}
}

func newLocks(patience time.Duration) *locks {
	return &locks{patience: patience, held: map[string]chan struct{}{}}
}

// take takes all the keys or none. A key reads as a phrase, such as "volume vol-0123".
func (l *locks) take(ctx context.Context, keys ...string) (release func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, l.patience)
	defer cancel()
	mine := make(chan struct{})
	for {
		blocked, released := l.try(keys, mine)
		if released == nil {
			return func() { l.release(keys, mine) }, nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return nil, cause.Errorf(errInFlight, "another call for %s is still running; retry", blocked)
		}
	}
}

func (l *locks) try(keys []string, mine chan struct{}) (blocked string, released <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, key := range keys {
		if holder := l.held[key]; holder != nil {
			return key, holder
		}
	}
	for _, key := range keys {
		l.held[key] = mine
	}
	return "", nil
}

func (l *locks) release(keys []string, mine chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, key := range keys {
		delete(l.held, key)
	}
	close(mine)
}
