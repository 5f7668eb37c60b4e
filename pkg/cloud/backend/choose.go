package backend

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/suggest"
	"github.com/zonal-csi/zonal/internal/topology"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// choose picks the backend for a topology whose region, if it has one, is filled in.
func (r *Registry) choose(ctx context.Context, t *table, ref cloud.ZoneRef) (*backend, error) {
	switch {
	case ref.Backend != "":
		return t.pinned(ref)
	case ref.Beside != nil:
		return r.owner(ctx, t, *ref.Beside)
	case len(t.backends) == 0 && ref.Region != "":
		return r.withOwnCredentials(t, ref.Region), nil
	}
	segments := segmentsOf(ref)
	switch matches := t.filter(func(b *backend) bool { return b.Selector.Matches(segments) }); len(matches) {
	case 0:
		return r.withoutSelector(ctx, t, ref)
	case 1:
		return matches[0], nil
	default:
		return nil, cause.Errorf(cloud.ErrInvalid, "%s and %s both match %s: narrow a topologySelector, or set the parameter backend",
			matches[0], matches[1], describe(ref))
	}
}

// withoutSelector picks the backend for a topology that no selector matches. That is the default backend,
// unless the topology's region or account can only mean another backend that has no selector.
func (r *Registry) withoutSelector(ctx context.Context, t *table, ref cloud.ZoneRef) (*backend, error) {
	fallback := r.withOwnCredentials(t, r.HomeRegion())
	if defaults := t.filter(func(b *backend) bool { return b.Default }); len(defaults) > 0 {
		fallback = defaults[0]
	}
	candidates := t.filter(func(b *backend) bool {
		return len(b.Selector) == 0 && b.Region == ref.Region && b.Name != fallback.Name
	})
	if own := r.withOwnCredentials(t, r.HomeRegion()); own.Name == "" && own.Region == ref.Region && (ref.Account != "" || len(candidates) == 0) {
		candidates = append(candidates, own)
	}
	if ref.Account == "" {
		if fallback.Region != ref.Region && len(candidates) == 1 {
			return candidates[0], nil
		}
		return fallback, nil
	}
	var lookupErr error
	for _, b := range slices.Insert(candidates, 0, fallback) {
		switch err := b.serves(ctx, ref); {
		case err == nil:
			return b, nil
		case !errors.Is(err, cloud.ErrUnknownZone):
			lookupErr = err
		}
	}
	return fallback, lookupErr
}

func (t *table) named(typed string) (*backend, error) {
	var names []string
	for _, b := range t.backends {
		names = append(names, b.Name)
	}
	if len(names) == 0 {
		return nil, cause.NoBackend.Errorf(cloud.ErrInvalid, "%.64q is named, but the controller has no backends: see --backends-file", typed)
	}
	name, err := suggest.OneOf("backend", typed, names)
	if err != nil {
		return nil, cause.Errorf(cloud.ErrInvalid, "%v", err)
	}
	return t.backends[slices.Index(names, name)], nil
}

func (t *table) pinned(ref cloud.ZoneRef) (*backend, error) {
	b, err := t.named(ref.Backend)
	if err != nil {
		return nil, fmt.Errorf("parameter backend: %w", err)
	}
	// The backend parameter overrides a selector's zones. The selector's other keys still say which nodes can attach.
	if b.Selector.Excludes(ref.Segments) {
		return nil, cause.NoBackend.Errorf(cloud.ErrUnknownZone, "the topologySelector of %s excludes %s", b, describe(ref))
	}
	return b, nil
}

func (t *table) filter(wanted func(*backend) bool) []*backend {
	return slices.DeleteFunc(slices.Clone(t.backends), func(b *backend) bool { return !wanted(b) })
}

// serves rejects a topology whose nodes could not attach the backend's volumes.
func (b *backend) serves(ctx context.Context, ref cloud.ZoneRef) error {
	unserved := func(where string) error {
		return cause.NoBackend.Errorf(cloud.ErrUnknownZone, "no backend serves %s: that falls to %s, which is in %s; add a backend with a topologySelector for it",
			describe(ref), b, where)
	}
	switch {
	case ref.Region != "" && ref.Region != b.Region:
		return unserved(b.Region)
	case ref.Account == "":
		return nil
	case b.Account != "" && b.Account != ref.Account:
		return unserved("account " + b.Account)
	}
	account, err := b.account(ctx)
	if err == nil && account != ref.Account {
		return unserved("account " + account)
	}
	return err
}

// segmentsOf is a topology as selectors see it.
func segmentsOf(ref cloud.ZoneRef) []cloud.Segment {
	return slices.DeleteFunc(append([]cloud.Segment{
		{Key: topology.Zone, Value: ref.Name}, {Key: topology.ZoneID, Value: ref.ID},
		{Key: topology.Region, Value: ref.Region}, {Key: topology.Account, Value: ref.Account},
		{Key: topology.OutpostPartition, Value: ref.Outpost.Partition}, {Key: topology.OutpostRegion, Value: ref.Outpost.Region},
		{Key: topology.OutpostAccount, Value: ref.Outpost.Account}, {Key: topology.OutpostID, Value: ref.Outpost.ID},
	}, ref.Segments...), func(s cloud.Segment) bool { return s.Value == "" })
}

func describe(ref cloud.ZoneRef) string {
	var parts []string
	for _, s := range segmentsOf(ref) {
		parts = append(parts, fmt.Sprintf("%s=%.64s", s.Key[strings.LastIndex(s.Key, "/")+1:], s.Value))
	}
	return "the topology {" + strings.Join(parts, ", ") + "}"
}
