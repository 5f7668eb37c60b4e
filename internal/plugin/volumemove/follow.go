package volumemove

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

const (
	pollInterval = 500 * time.Millisecond
	// managerNotice is how long the manager may be silent before the user is told.
	managerNotice = 5 * time.Second
	// patience outlasts a failover of the manager or of the API server, both likely when a zone is down.
	patience = time.Minute
)

var (
	// ErrNoManager means that nothing reconciles VolumeMoves.
	ErrNoManager = errors.New("zonal-manager is not running, or has volume moves turned off. " + howToEnable)
	// ErrDeleted means that somebody deleted the VolumeMove.
	ErrDeleted = errors.New("was deleted, which cancels it")
)

// A Follower prints a line for each change in a VolumeMove's progress.
type Follower struct {
	// Move is as it was last read.
	Move *v1alpha1.VolumeMove
	// Created is set if this command created the move, which is then deleted again if there is no manager.
	Created bool

	client   Client
	progress progress
	// lastRead is when the move was last read, and lastObserved when its status was last current.
	lastRead, lastObserved time.Time
}

// Follow starts each line's subject with prefix.
func (c Client) Follow(m *v1alpha1.VolumeMove, out io.Writer, prefix string) *Follower {
	now := time.Now()
	return &Follower{Move: m, client: c, progress: progress{out: out, prefix: prefix, shown: map[topic]string{}}, lastRead: now, lastObserved: now}
}

// Until polls until the move has ended, or done is true of it.
func (f *Follower) Until(ctx context.Context, done func(*v1alpha1.VolumeMove) bool) error {
	for {
		if err := f.Poll(ctx); err != nil || !Active(f.Move) || Observed(f.Move) && done(f.Move) {
			return err
		}
		if err := Sleep(ctx); err != nil {
			return err
		}
	}
}

// Sleep waits between two polls.
func Sleep(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(pollInterval):
		return nil
	}
}

// Poll reads the move once, and prints what is new.
func (f *Follower) Poll(ctx context.Context) error {
	name := f.Move.Name
	m, err := decode(f.client.in(f.Move.Namespace).Get(ctx, name, metav1.GetOptions{}))
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case apierrors.IsNotFound(err) || err == nil && m.UID != f.Move.UID:
		return fmt.Errorf("VolumeMove %s %w", name, ErrDeleted)
	case apierrors.IsForbidden(err) || err != nil && time.Since(f.lastRead) > patience:
		return fmt.Errorf("cannot read VolumeMove %s: %w", name, err)
	case err != nil:
		f.progress.say(topic{name, "read"}, "cannot be read, trying again: "+err.Error())
	case Observed(m) || Finished(m):
		f.Move, f.lastRead, f.lastObserved = m, time.Now(), time.Now()
		f.progress.show(m)
	default:
		f.Move, f.lastRead = m, time.Now()
		return f.awaitManager(ctx)
	}
	return nil
}

// awaitManager goes by the status alone, since a namespace's admin cannot see the manager's pod or Lease.
func (f *Follower) awaitManager(ctx context.Context) error {
	m, silence := f.Move, time.Since(f.lastObserved)
	if silence > managerNotice {
		f.progress.say(topic{m.Name, "manager"}, "zonal-manager has not answered yet. Is it running, with volume moves turned on?")
	}
	// The manager sets its finalizer before it starts on the checks, which can take minutes.
	if silence <= patience || len(m.Finalizers) > 0 && silence <= 5*patience {
		return nil
	}
	if deleted, err := f.Withdraw(ctx); deleted {
		return fmt.Errorf("%w.\nVolumeMove %s was deleted again, and changed nothing", ErrNoManager, m.Name)
	} else if apierrors.IsConflict(err) {
		return nil
	}
	return fmt.Errorf("%w.\nVolumeMove %s goes on when the manager runs", ErrNoManager, m.Name)
}

// Withdraw deletes a move that this command created and that no manager has seen. Left behind, it would stop pods
// whenever somebody turns the manager on.
func (f *Follower) Withdraw(ctx context.Context) (deleted bool, err error) {
	m := f.Move
	if !f.Created || len(m.Finalizers) > 0 || m.Status.Phase != "" {
		return false, nil
	}
	err = f.client.in(m.Namespace).Delete(ctx, m.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &m.UID, ResourceVersion: &m.ResourceVersion}})
	return err == nil, err
}
