package move

import (
	"context"
	"errors"
	"slices"
)

// ErrRestart is Retarget's error if the move has to be rolled back first.
var ErrRestart = errors.New("the move that is under way has to be rolled back first")

// Retarget makes the move that is under way match a request. Until the new volume is reserved, another zone
// needs only another restore.
func (m *Move) Retarget(ctx context.Context, request Request) error {
	if m.incomplete() && !m.Stopping() {
		return m.complete(ctx, request)
	}
	if restart, err := m.needsRestart(ctx, request); err != nil {
		return err
	} else if restart {
		return ErrRestart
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

// needsRestart is true if more than the target zone has changed.
func (m *Move) needsRestart(ctx context.Context, request Request) (bool, error) {
	if !request.Unattended {
		return request.Class != "" && slices.ContainsFunc(m.movers, func(v *mover) bool { return request.newClass(v.class) != v.record.Class }), nil
	}
	for _, v := range m.movers {
		if r := v.record; request.newClass(v.class) != r.Class || request.Zone == "" && r.To != r.From || r.FromSnapshot != nil && !request.FromLatestSnapshot {
			return true, nil
		}
	}
	if !request.FromLatestSnapshot || m.movers[0].record.FromSnapshot != nil || m.Reached(Fenced) {
		return false, nil
	}
	pods, err := m.users(ctx)
	if err != nil {
		return false, err
	}
	stranded, err := m.engine.onDeadNode(ctx, pods)
	return stranded != nil && !slices.ContainsFunc(pods, isReady), err
}

func (v *mover) checkRetarget(ctx context.Context, zone string) error {
	r := v.record
	if r.reached(Reserved) || zone == r.From {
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
	_, report, err := v.describe(ctx, old)
	if len(report.Backends) == 0 {
		return err
	}
	if err = checkZone(r.From, zone, report); err == nil {
		err = v.checkClass(ctx, old, zone)
	}
	if IsPermanent(err) && v.move.Unattended {
		return errors.Join(ErrRestart, err)
	}
	return err
}
