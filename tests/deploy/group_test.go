package deploy

import (
	"strings"
	"testing"
)

// groupComponent changes the sidecar of the component snapshots, and so must follow it.
const groupComponent = "volume-group-snapshots"

func TestGroupSnapshotsReachTheDriverAndTheSidecar(t *testing.T) {
	o := kustomized(t, []string{"snapshots", groupComponent})
	checkSound(t, o)
	hasArgs(t, container(t, o.controller(t), "ebs-plugin"), "--enable-group-snapshots")
	hasArgs(t, container(t, o.controller(t), "csi-snapshotter"), "--feature-gates=CSIVolumeGroupSnapshot=true", "--resync-period=30s")
}

func TestGroupSnapshotsNeedTheSnapshotterInAnyPosition(t *testing.T) {
	first := kustomized(t, []string{"snapshots", groupComponent, "metadata-labeler", "volume-modifier", "manager"})
	last := kustomized(t, []string{"metadata-labeler", "volume-modifier", "manager", "snapshots", groupComponent})
	equal(t, withSortedFlags(last), withSortedFlags(first))
	if _, err := kustomize(kustomization(t, "base", []string{groupComponent})); err == nil || !strings.Contains(err.Error(), "csi-snapshotter") {
		t.Errorf("without the component snapshots, got %v", err)
	}
}
