package volumes

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/internal/suggest"
)

// A filter picks rows. An empty list picks all.
type filter struct {
	names, zones []string
	selector     labels.Selector
}

func (o options) filter(args []string) (f filter, err error) {
	if f.names, err = plugin.PVCNames(args); err != nil {
		return f, err
	}
	for _, zone := range o.zones {
		if zone = strings.ToLower(strings.TrimSpace(zone)); zone != "" {
			f.zones = append(f.zones, zone)
		}
	}
	if f.selector, err = labels.Parse(o.selector); err != nil {
		return f, fmt.Errorf("invalid --selector: %w", err)
	}
	return f, nil
}

// byPVC also returns an error for each name that has no row.
func (f filter) byPVC(rows []row) (_ []row, err error) {
	for _, name := range f.names {
		if !slices.ContainsFunc(rows, func(r row) bool { return r.pvc().Name == name }) {
			err = errors.Join(err, fmt.Errorf("found no volume of a PVC named %s", name))
		}
	}
	return slices.DeleteFunc(rows, func(r row) bool {
		return (len(f.names) > 0 && !slices.Contains(f.names, r.pvc().Name)) || !f.selector.Matches(r.labels)
	}), err
}

// byZone also returns an error if the answer may mislead: a volume's zone is unknown, or a zone is misspelt.
func (f filter) byZone(rows []row, backends []inventory.Backend) (_ []row, err error) {
	if len(f.zones) == 0 {
		return rows, nil
	}
	var known []string
	for _, b := range backends {
		known = append(known, b.Zones...)
	}
	complete := len(known) > 0 && !slices.ContainsFunc(backends, func(b inventory.Backend) bool { return b.Error != "" })
	for _, r := range rows {
		if r.Zone != "" {
			known = append(known, r.Zone)
		} else if r.PersistentVolume != "" && err == nil && (r.Volume == nil || move.IsZonal(r.Volume.Handle)) {
			err = fmt.Errorf("the list may be incomplete: some volumes, such as that of PersistentVolume %s, are in an unknown zone", r.PersistentVolume)
		}
	}
	slices.Sort(known)
	for _, zone := range f.zones {
		if _, unknown := suggest.OneOf("zone", zone, slices.Compact(slices.Clone(known))); complete {
			err = errors.Join(err, unknown)
		}
	}
	return slices.DeleteFunc(rows, func(r row) bool { return !slices.Contains(f.zones, r.Zone) }), err
}
