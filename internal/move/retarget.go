package move

import (
	"context"
	"errors"
	"slices"
)

// ErrRestart is Retarget's error if the move has to be rolled back first.
var ErrRestart = errors.New("the move that is under way has to be rolled back first")

// Retarget makes the move that is under way match a request. Until the new volume is reserved, another zone
// of the same backend needs only another restore.
func (m *Move) Retarget(ctx context.Context, request Request) error {
	if m.incomplete() && !m.Stopping() {
		return m.complete(ctx, request)
	}
	if m.needsRestart(request) {
		return ErrRestart
	}
	if request.FromLatestSnapshot {
		if err := m.followOutage(ctx); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(m.Records(), func(r *Record) bool { return request.Zone != "" && r.To != request.Zone }) {
		return nil
	}
	if err := m.each(ctx, func(v *mover, ctx context.Context) error { return v.checkRetarget(ctx, request.Zone) }); err != nil {
		return err
	}
	if err := m.checkPlacement(ctx, request, request.Zone); IsPermanent(err) {
		return errors.Join(ErrRestart, err)
	} else if err != nil {
		return err
	}
	return m.each(ctx, func(v *mover, ctx context.Context) error {
		r := v.record
		if r.To == request.Zone {
			return nil
		}
		if r.To, r.NewVolume, r.Rehearsed = request.Zone, "", false; r.Reached == Restored {
			r.Reached = Snapshotted
		}
		r.Retries.Restore++
		if m.DryRun {
			return nil
		}
		return v.save(ctx, nil)
	})
}

// complete plans again a move that was interrupted in its first step.
func (m *Move) complete(ctx context.Context, request Request) error {
	planned, err := m.engine.plan(ctx, request, m.Records())
	if err != nil && !IsPermanent(err) {
		return err
	}
	if planned == nil || slices.ContainsFunc(m.Records(), func(r *Record) bool {
		return !slices.ContainsFunc(planned.Records(), func(other *Record) bool { return other.ID == r.ID })
	}) {
		return errors.Join(ErrRestart, err)
	}
	m.movers, m.warnings = planned.movers, planned.warnings
	for _, v := range m.movers {
		v.move = m
	}
	return nil
}

// needsRestart is true if more than the target zone has changed. The command may resume a move by its zone alone.
func (m *Move) needsRestart(request Request) bool {
	return slices.ContainsFunc(m.movers, func(v *mover) bool {
		r := v.record
		if !request.Unattended {
			return request.Class != "" && request.newClass(v.class) != r.Class
		}
		return request.newClass(v.class) != r.Class || request.Zone == "" && r.To != r.From || r.FromSnapshot != nil && !request.FromLatestSnapshot
	})
}

// followOutage makes the move start from the latest snapshots if its replica has gone out of reach since it began.
func (m *Move) followOutage(ctx context.Context) (err error) {
	records := m.Records()
	if m.Reached(Fenced) || !slices.ContainsFunc(records, func(r *Record) bool { return r.FromSnapshot == nil }) {
		return nil
	}
	down := slices.ContainsFunc(records, func(r *Record) bool { return r.FromSnapshot != nil }) // The switch was interrupted.
	if !down {
		down, err = m.isOutOfReach(ctx)
	}
	if down {
		err = m.switchToLatestSnapshots(ctx)
	}
	if IsPermanent(err) {
		return errors.Join(ErrRestart, err)
	}
	return err
}

func (v *mover) checkRetarget(ctx context.Context, zone string) error {
	r := v.record
	if r.To == zone {
		return nil
	}
	// Each earlier restore may hold a volume until the move ends.
	if r.reached(Reserved) || zone == r.From || v.move.Unattended && r.Retries.Restore >= maxRetries {
		return ErrRestart
	}
	if r.NewVolume != "" { // It is reserved before the record says so.
		if pv, err := v.volume(ctx, r.NewVolume); ignoreNotFound(err) != nil {
			return err
		} else if err == nil && v.hasClaimRef(pv, v.name) {
			return ErrRestart
		}
	}
	old, err := v.oldVolume(ctx)
	if err != nil {
		return err
	}
	volume, report, err := v.move.describeOld(ctx, old)
	if len(report.Backends) == 0 && !r.isSourceDown() {
		return err
	}
	to, err := v.checkDestination(ctx, old, volume, report, zone)
	if err == nil && !to.equals(r.Elsewhere) { // The snapshots' copies are elsewhere.
		return ErrRestart
	}
	if IsPermanent(err) && v.move.Unattended {
		return errors.Join(ErrRestart, err)
	}
	return err
}
