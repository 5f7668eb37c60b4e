// Package collect reads the inventory from EC2, through a controller's backends.
package collect

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/backend"
)

const (
	// readTimeout applies to each backend, volume and snapshot.
	readTimeout = 30 * time.Second
	// concurrency is enough to fill the batched reads, and fits in the memory that the controller's
	// container has to spare.
	concurrency = 400
)

// Collector answers requests. Unless it is asked to prune it only reads, and it caches nothing: a backend keeps its own list of zones.
type Collector struct {
	Registry  *backend.Registry
	ClusterID string
	// Own matches this cluster's volumes.
	Own cloud.VolumeQuery
	// AllBackends reports every backend, whatever the request. Otherwise a request for given volumes, snapshots
	// or instances covers only theirs, so that it neither waits for a backend that is down nor tries its credentials again.
	AllBackends bool
}

// Report puts what could not be read in the report, beside what could.
func (c Collector) Report(ctx context.Context, request inventory.Request) inventory.Report {
	if request.Destination != nil {
		return inventory.Report{Destination: destination(ctx, c.Registry, *request.Destination)}
	}
	if request.Copies != nil {
		found, err := copies(ctx, c.Registry, *request.Copies)
		snapshots, firstError := merge([]snapshotRead{{found, err}})
		return inventory.Report{Snapshots: snapshots, SnapshotsError: firstError}
	}
	report, handles := inventory.Report{ClusterID: c.ClusterID}, slices.Clone(request.Handles)
	if request.Recovery != nil && request.Recovery.Handle != "" {
		return inventory.Report{Recovery: &inventory.Recovery{Snapshots: c.lookUp(ctx, request.Recovery.Handle)}}
	}
	statuses := c.survey(ctx, request)
	if request.Recovery != nil {
		report.Recovery, statuses = c.recovery(ctx, *request.Recovery, statuses)
	}
	for _, status := range statuses {
		if status.Err == nil && request.Tagged {
			var more []string
			more, status.Err = tagged(ctx, c.Registry, status.Location, c.Own, request.Handles)
			handles = append(handles, more...)
		}
		report.Backends = append(report.Backends, backendOf(status))
	}

	var reads errgroup.Group
	reads.SetLimit(concurrency)
	start := func(read func()) { reads.Go(func() error { read(); return nil }) }
	report.Volumes = make([]inventory.Volume, len(handles))
	for i, handle := range handles {
		start(func() {
			if report.Volumes[i] = describe(ctx, c.Registry, report.Backends, handle); request.Modifications {
				addModification(ctx, c.Registry, &report.Volumes[i])
			}
		})
	}
	report.Instances = make([]inventory.Instance, len(request.Instances))
	for i, ref := range request.Instances {
		start(func() { report.Instances[i] = instance(ctx, c.Registry, ref) })
	}
	found := make([]snapshotRead, len(request.SnapshotsOf)+len(request.Snapshots))
	for i, handle := range request.SnapshotsOf {
		start(func() { found[i].snapshots, found[i].err = snapshotsOf(ctx, c.Registry, handle) })
	}
	for i, handle := range request.Snapshots {
		i += len(request.SnapshotsOf)
		start(func() { found[i].snapshots, found[i].err = snapshot(ctx, c.Registry, handle) })
	}
	_ = reads.Wait() // No read returns an error.
	report.Snapshots, report.SnapshotsError = merge(found)
	return report
}

func (c Collector) survey(ctx context.Context, request inventory.Request) []backend.Status {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	locations := locationsOf(request)
	if len(locations)+len(request.Instances) > 0 && !request.Tagged && request.Recovery == nil && !c.AllBackends {
		return c.Registry.SurveyOwners(ctx, locations)
	}
	var regions []string
	if request.Recovery != nil {
		regions = slices.Clone(request.Recovery.Regions)
	}
	for _, at := range locations {
		if at.Account == "" {
			regions = append(regions, at.Region)
		}
	}
	return c.Registry.Survey(ctx, regions)
}

func locationsOf(request inventory.Request) (locations []cloud.Location) {
	add := func(at cloud.Location, err error) {
		if err == nil && !slices.Contains(locations, at) {
			locations = append(locations, at)
		}
	}
	for _, text := range slices.Concat(request.Handles, request.SnapshotsOf) {
		handle, err := cloud.ParseHandle(text)
		add(handle.Location(), err)
	}
	for _, text := range request.Snapshots {
		handle, err := cloud.ParseSnapshotHandle(text)
		add(handle.Location(), err)
	}
	return locations
}

func backendOf(status backend.Status) inventory.Backend {
	b := inventory.Backend{Name: cmp.Or(status.Name, status.Location.Region), Region: status.Location.Region, Account: status.Location.Account}
	for _, zone := range status.Zones {
		b.Zones = append(b.Zones, zone.Name)
	}
	if status.Err != nil {
		b.Error = withReason(status.Err)
	}
	return b
}

// withReason ends an error's text with its reason, as in a gRPC message, for the doctor to match.
func withReason(err error) string {
	return cause.EscapeReasons(err.Error()) + cause.ReasonOf(err).Suffix()
}
