package move

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// The ways in which a volume can fail checkHealth.
var (
	errMissing  = errors.New("EC2 does not show")
	errImpaired = errors.New("is impaired")
	// errDegraded is usual while a restored volume initializes.
	errDegraded = errors.New("is degraded")
	// errUnchecked is for a volume whose state is good, and whose status checks could not be read.
	errUnchecked = errors.New("has status checks that cannot be read")
)

// checkHealth succeeds only if EC2 shows the PV's volume, in a good state and with no failed status check.
func (v *mover) checkHealth(ctx context.Context, pv *corev1.PersistentVolume) error {
	volume, _, err := v.describe(ctx, pv)
	if err != nil {
		return err
	}
	return healthOf(pv, volume)
}

func healthOf(pv *corev1.PersistentVolume, volume inventory.Volume) error {
	verdict := errUnchecked
	switch volume.Health { //nolint:exhaustive // Any other value, such as a later controller's, counts as unchecked.
	case inventory.Healthy:
		return nil
	case inventory.Unhealthy:
		if verdict = errDegraded; IsImpaired(volume) {
			verdict = errImpaired
		}
	}
	return fmt.Errorf("volume %s of PersistentVolume %s %w (%s)", volume.Handle, pv.Name, verdict, volume.Problem)
}

// IsImpaired tells whether an unhealthy volume has a problem other than being slow.
func IsImpaired(volume inventory.Volume) bool {
	return slices.ContainsFunc(strings.Split(volume.Problem, "; "), func(problem string) bool {
		return !slices.Contains([]cloud.Problem{cloud.IODegraded, cloud.IOSeverelyDegraded, cloud.StatusWarning}, cloud.Problem(problem))
	})
}

// checkNewVolume comes before each step of a move that deletes something.
func (v *mover) checkNewVolume(ctx context.Context) error {
	pv, err := v.volume(ctx, v.record.NewVolume)
	if err != nil {
		return err
	}
	return v.stopsMove(v.checkHealth(ctx, pv))
}

// stopsMove returns an error if the new volume's health must stop the move. It is less strict than
// --drop-old, since the old volume is kept.
func (v *mover) stopsMove(health error) error {
	switch {
	case errors.Is(health, errDegraded), errors.Is(health, errUnchecked):
		return nil
	case errors.Is(health, errImpaired):
		rollback := "--rollback"
		if v.record.Offered {
			rollback += " --discard-writes"
		}
		return permanent("the new %w. VolumeSnapshot %s is kept. Undo the move with `%s`", health, v.record.lastSnapshot(), v.commandLine(rollback))
	}
	return health
}

// checkOldVolume comes before each step of a rollback that deletes a copy. A degraded volume
// passes, since it has lost no data. An unchecked volume does not, since it may have.
func (v *mover) checkOldVolume(ctx context.Context) error {
	old, err := v.oldVolume(ctx)
	if err != nil {
		return err
	}
	if err := v.checkHealth(ctx, old); !errors.Is(err, errDegraded) {
		return err
	}
	return nil
}

// describe gives EC2's view of a volume.
func (e *Engine) describe(ctx context.Context, pv *corev1.PersistentVolume) (inventory.Volume, inventory.Report, error) {
	handle := HandleOf(pv, e.Driver)
	if handle == "" {
		return inventory.Volume{}, inventory.Report{}, permanent("the PersistentVolume %s is not a volume of %s", pv.Name, e.Driver)
	}
	if !IsZonal(handle) {
		return inventory.Volume{}, inventory.Report{}, permanent("the PersistentVolume %s is node-local, and so is on every node already", pv.Name)
	}
	report, err := e.Inventory(ctx, inventory.Request{Handles: []string{handle}})
	if err != nil {
		return inventory.Volume{}, inventory.Report{}, err
	}
	if len(report.Volumes) == 0 {
		return inventory.Volume{}, report, fmt.Errorf("the controller did not report on %s", handle)
	}
	volume := report.Volumes[0]
	switch {
	case volume.Health == inventory.Missing:
		return volume, report, fmt.Errorf("%w %s, the volume of PersistentVolume %s: %s", errMissing, handle, pv.Name, volume.Problem)
	case volume.Zone == "":
		return volume, report, fmt.Errorf("cannot read %s, the volume of PersistentVolume %s: %s", handle, pv.Name, volume.Problem)
	}
	return volume, report, nil
}
