package move

import (
	"context"
	"path"
	"slices"
	"time"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/inventory"
)

// copyParameters make the driver copy each of the move's snapshots, and report it ready only once the copy is complete.
func (d *Destination) copyParameters() map[string]any {
	parameters := map[string]any{"copySnapshotToRegion": d.Region}
	if d.Backend != "" {
		parameters = map[string]any{"copySnapshotToBackend": d.Backend}
	}
	if d.KMSKey != "" {
		parameters["copySnapshotEncrypted"], parameters["copySnapshotDestinationKmsKeyId"] = "true", d.KMSKey
	}
	return parameters
}

// copies returns those that the destination has of the old volume's snapshots. It needs no answer from the old backend.
func (v *mover) copies(ctx context.Context) ([]inventory.Snapshot, error) {
	return v.listSnapshots(ctx, inventory.Request{Copies: &inventory.CopiesRequest{In: v.record.Elsewhere.Location, Volume: v.handle}})
}

// copyOf returns the zero value if the snapshot has no copy yet, or if that cannot be read.
func (v *mover) copyOf(ctx context.Context, handle string) inventory.Snapshot {
	copies, _ := v.copies(ctx)
	if i := slices.IndexFunc(copies, func(s inventory.Snapshot) bool { return s.CopyOf == path.Base(handle) }); i >= 0 {
		return copies[i]
	}
	return inventory.Snapshot{}
}

// copiesSnapshots is false for a move from an earlier snapshot, which is in the destination already.
func (v *mover) copiesSnapshots() bool {
	return v.record.Elsewhere != nil && v.record.FromSnapshot == nil
}

func isPending(s inventory.Snapshot) bool { return s.Handle != "" && !s.Ready && s.Failure == "" }

// waitForCopy takes the VolumeSnapshot's error and creation time.
func (v *mover) waitForCopy(copied inventory.Snapshot, message string, created time.Time) *Waiting {
	to := v.record.Elsewhere
	waiting := waitFor("the driver to copy the snapshot of PVC %s to %s", v.name, to)
	switch {
	case isPending(copied):
		waiting = waitFor("EC2 to copy the snapshot of PVC %s to %s", v.name, to)
		waiting.Percent = &copied.Percent
	case copied.Failure != "":
		waiting.For, waiting.FailingSince = waiting.For+" again, since a copy has failed: "+copied.Failure, created
	case message != "":
		// The gRPC code is always one that the sidecar retries, since the snapshot exists.
		if waiting.For += ", which is being retried: " + message; cause.ReasonIn(message) != "" {
			waiting.FailingSince = created
		}
	}
	return waiting
}
