package schedule

import (
	"cmp"
	"slices"
	"time"
)

const (
	// With maxPending snapshots not ready, a run waits until the newest of them is pendingTimeout old.
	maxPending     = 3
	pendingTimeout = 6 * time.Hour

	firstRetryDelay, maxRetryDelay = time.Minute, time.Hour
	// minGracePeriod is the least time for noticing that a PVC was made again without its data.
	minGracePeriod = 30 * day
)

// history is the snapshots that one policy took of one PVC, newest first. A PVC that is made again starts another.
type history []*snapshot

func (h history) sort() {
	slices.SortFunc(h, func(a, b *snapshot) int {
		return cmp.Or(b.time().Compare(a.time()), cmp.Compare(b.run, a.run), cmp.Compare(b.retry, a.retry), cmp.Compare(a.name, b.name))
	})
}

// newestGood returns nil if there is none.
func (h history) newestGood() *snapshot {
	if i := slices.IndexFunc(h, (*snapshot).isGood); i >= 0 {
		return h[i]
	}
	return nil
}

// pending returns the snapshots since the newest good one that may yet become ready.
func (h history) pending(p *policy) (pending history) {
	for _, s := range h {
		if s.isGood() {
			break
		}
		if !s.isDeleting && !p.givesUp(s) {
			pending = append(pending, s)
		}
	}
	return pending
}

// attempt identifies a snapshot within a history.
type attempt struct {
	run   int64
	retry int32
}

func (a attempt) isAfter(b attempt) bool { return a.run > b.run || a.run == b.run && a.retry > b.retry }

// due returns the snapshot to take now, if any. It is for the latest run, however many were missed.
func (h history) due(p *policy, pvcCreated, now time.Time) (attempt, bool) {
	next := attempt{run: p.lastRun.Unix()}
	switch {
	case len(h) == 0:
		return next, !p.lastRun.Before(pvcCreated) && !p.lastRun.Before(p.created)
	case h[0].time().Before(p.lastRun):
	case p.givesUp(h[0]) && now.Sub(h[0].time()) >= min(firstRetryDelay<<min(max(h[0].retry, 0), 10), maxRetryDelay):
		next = attempt{h[0].run, h[0].retry + 1}
	default:
		return next, false
	}
	pending := h.pending(p)
	return next, len(pending) < maxPending || now.Sub(pending[0].time()) >= pendingTimeout
}

// unwanted returns what to delete from the history of a PVC that has the policy.
func (h history) unwanted(p *policy, now time.Time) (unwanted history) {
	var good history
	var times []time.Time
	for i, s := range h {
		switch {
		case s.isDeleting:
		case s.isReady:
			good, times = append(good, s), append(times, s.time())
		// A failed one stays until it is replaced, since it holds the count of retries.
		case p.givesUp(s) && i > 0, len(good) > 0 && now.Sub(s.time()) >= pendingTimeout:
			unwanted = append(unwanted, s)
		}
	}
	for i, isKept := range retained(times, p.Keep, p.schedule.zone) {
		if !isKept {
			unwanted = append(unwanted, good[i])
		}
	}
	// The oldest is the nearest to ready. The newest have the latest data, which is safe in its own region while a copy fails.
	if pending := h.pending(p); len(pending) > maxPending {
		newestTaken := slices.IndexFunc(pending, func(s *snapshot) bool { return s.taken != 0 })
		for i := maxPending - 1; i < len(pending)-1; i++ {
			if i != newestTaken {
				unwanted = append(unwanted, pending[i])
			}
		}
	}
	return unwanted
}

// failed returns what to delete from a history that gets no more snapshots. One that is not ready keeps its PVC from being deleted.
func (h history) failed() history {
	return slices.DeleteFunc(slices.Clone(h), func(s *snapshot) bool { return !s.hasFailed() })
}

// superseded returns what to delete from the history of an earlier PVC of the same name, or of the PVC's earlier
// policy. The new PVC may be empty, so its snapshots never replace the last of the old one.
func (h history) superseded(of pvcRef, by *scheduledPVC, now time.Time) history {
	// A snapshot names its PVC only by name, so one that had to wait may be of the new PVC.
	own := slices.DeleteFunc(slices.Clone(h), func(s *snapshot) bool { return of.UID != by.uid && s.taken >= by.created })
	last, successor := own.newestGood(), by.history.newestGood()
	grace := max(span(by.policy.Keep), minGracePeriod)
	if last == nil || successor == nil || now.Sub(time.Unix(by.created, 0)) < grace || successor.time().Sub(last.time()) < grace {
		return h.failed()
	}
	return slices.DeleteFunc(slices.Clone(h), func(s *snapshot) bool { return s == last || !s.hasFailed() && s.time().After(last.time()) })
}
