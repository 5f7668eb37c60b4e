package collect

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/backend"
)

// tagged returns the handles of this cluster's volumes in a backend, except those in known.
func tagged(ctx context.Context, registry *backend.Registry, at cloud.Location, own cloud.VolumeQuery, known []string) (handles []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 4*readTimeout)
	defer cancel()
	client, err := registry.Volumes(ctx, at)
	if err != nil {
		return nil, err
	}
	listed, err := client.ListVolumes(ctx, own)
	known = slices.Sorted(slices.Values(known))
	for _, v := range listed {
		if _, found := slices.BinarySearch(known, v.Handle.String()); !found {
			handles = append(handles, v.Handle.String())
		}
	}
	slices.Sort(handles)
	return handles, err
}

func describe(ctx context.Context, registry *backend.Registry, backends []inventory.Backend, text string) inventory.Volume {
	described := inventory.Volume{Handle: text, Health: inventory.Unknown}
	handle, err := cloud.ParseHandle(text)
	if err != nil {
		described.Problem = withReason(err)
		return described
	}
	region := cmp.Or(handle.Region, registry.HomeRegion())
	if i := slices.IndexFunc(backends, func(b inventory.Backend) bool { return b.Account == handle.Account && b.Region == region }); i >= 0 {
		if described.Backend, described.Problem = backends[i].Name, backends[i].Error; len(backends[i].Zones) == 0 {
			return described
		}
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var seen cloud.Report
	client, err := registry.Volumes(ctx, handle.Location())
	if err == nil {
		seen, err = client.InspectVolume(ctx, handle.ID)
	}
	if err != nil {
		if described.Problem = withReason(err); errors.Is(err, cloud.ErrNotFound) {
			described.Health = inventory.Missing
		}
		return described
	}
	fill(&described, seen)
	return described
}

// addModification does not ask again about a volume that could not be read.
func addModification(ctx context.Context, registry *backend.Registry, v *inventory.Volume) {
	if v.Zone == "" {
		v.ModificationError = v.Problem
		return
	}
	switch m, err := latestModification(ctx, registry, v.Handle); {
	case err != nil:
		v.ModificationError = withReason(err)
	case m != nil:
		v.Modification = &inventory.Modification{InProgress: m.InProgress, SizeGiB: int32(m.Size), Started: m.Started, Ended: m.Ended, Percent: m.Percent}
	}
}

func latestModification(ctx context.Context, registry *backend.Registry, text string) (*cloud.Modification, error) {
	handle, err := cloud.ParseHandle(text)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	client, err := registry.Modifications(ctx, handle.Location())
	if err != nil {
		return nil, err
	}
	return client.LatestModification(ctx, handle.ID)
}

func fill(v *inventory.Volume, seen cloud.Report) {
	v.Zone, v.Type, v.SizeGiB, v.IOPS, v.Throughput = seen.Zone, string(seen.Type), int32(seen.Size), seen.IOPS, seen.Throughput
	v.Encrypted, v.KMSKeyID, v.MultiAttach, v.Tags = seen.Encrypted, seen.KMSKeyID, seen.MultiAttach, map[string]string{}
	for _, tag := range seen.Tags {
		v.Tags[tag.Key] = tag.Value
	}
	for _, a := range seen.Attachments {
		v.Attachments = append(v.Attachments, inventory.Attachment{Instance: string(a.Instance), Device: a.Device})
	}
	var problems []string
	for _, problem := range seen.Problems {
		problems = append(problems, string(problem))
	}
	switch v.Health, v.Problem = inventory.Healthy, strings.Join(problems, "; "); {
	case len(problems) > 0:
		v.Health = inventory.Unhealthy
	case seen.Unchecked != nil:
		v.Health, v.Problem = inventory.Unknown, withReason(seen.Unchecked)
	}
}
