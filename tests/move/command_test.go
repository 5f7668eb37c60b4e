//go:build move

package move

import (
	"bufio"
	"context"
	"strings"
	"testing"

	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/testutil"
)

func TestCommandMovesOnePVCAndDropsItsOldVolume(t *testing.T) {
	w := newWorld(t)
	w.startDeployment()
	w.pluginFails("web", "move", "data", "--to-zone", zoneB)
	w.plugin("move", "data", "--to-zone", zoneB, "--prepare")
	w.scaleDeployment(0)
	w.plugin("move", "data", "--to-zone", zoneB)
	w.pluginFails("--assume-mounted", "move", "data", "--drop-old")
	w.scaleDeployment(1)
	w.expectRuns("web", zoneA, zoneB)
	w.expectOnly(1)
	w.plugin("move", "data", "--drop-old")
	w.expectOnly(0)
}

func TestCommandWarnsOfAPodThatCouldNotStartInTheNewZone(t *testing.T) {
	w := newWorld(t)
	w.startInZoneA(pinnedToZoneA(statefulSetManifest(1, claimSpec("1Gi", ""))), "db-0")
	w.expectContains(w.plugin("move", "data-db-0", "--to-zone", zoneB, "--dry-run"), "nodeSelector", "also has PVC wal-db-0")
	w.expectUndisturbed("db-0")
}

func TestCommandWorksWithinAQuotaThatHasNoRoom(t *testing.T) {
	w := newWorld(t)
	w.startDeployment()
	w.scaleDeployment(0)
	w.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: tight}, spec: {hard: {persistentvolumeclaims: 1, requests.storage: 1Gi}}}`)
	w.awaitQuota("tight")
	w.plugin("move", "data", "--to-zone", zoneB)
	w.scaleDeployment(1)
	w.expectRuns("web", zoneA, zoneB)
	w.expectOnly(1)
}

func TestCommandDoesNotResumeOnceThePVCWasReboundByHand(t *testing.T) {
	w := newWorld(t)
	w.startDeployment()
	w.scaleDeployment(0)
	reached, release := w.holdAt(w.pluginAPI, move.Reserved)
	w.pluginFails("dropped", "move", "data", "--to-zone", zoneB)
	reached()
	release()
	w.rebindByHand("data")
	w.scaleDeployment(1)
	w.scaleDeployment(0)

	w.pluginFails("was rebound", "move", "data", "--to-zone", zoneB)
	w.plugin("move", "data", "--rollback")
	w.scaleDeployment(1)
	w.expectRuns("web", zoneA, zoneA, zoneA)
	w.expectOnly(0)
}

func TestCommandRollsBackOrRetargetsAtOnceFromAZoneWithNoCapacity(t *testing.T) {
	w := newWorld(t)
	w.startDeployment()
	w.scaleDeployment(0)
	w.inject(failing("CreateVolume", noCapacity(), "AvailabilityZone", zoneB))
	w.interruptPluginAt("InsufficientVolumeCapacity", "move", "data", "--to-zone", zoneB)
	w.plugin("move", "data", "--rollback")
	w.expectOnly(0)

	w.interruptPluginAt("InsufficientVolumeCapacity", "move", "data", "--to-zone", zoneB)
	w.plugin("move", "data", "--to-zone", zoneC)
	w.scaleDeployment(1)
	w.expectRuns("web", zoneA, zoneC)
	w.expectOnly(1)
}

// interruptPluginAt kills the plugin once it has printed some words.
func (w *world) interruptPluginAt(words string, args ...string) {
	w.t.Helper()
	ctx, kill := context.WithTimeout(w.ctx, patience)
	command := w.pluginCommand(ctx, args...)
	output := testutil.Must(command.StdoutPipe())
	command.Stderr = command.Stdout
	testutil.NoError(w.t, command.Start())
	printed := ""
	for lines := bufio.NewScanner(output); !strings.Contains(printed, words) && lines.Scan(); {
		printed += lines.Text() + "\n"
	}
	kill()
	_ = command.Wait() // It was killed.
	w.expectContains(printed, words)
}
