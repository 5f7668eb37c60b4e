package deploy

import "testing"

// groupComponent changes the sidecar of the component snapshots, and so must follow it.
const groupComponent = "volume-group-snapshots"

func TestGroupSnapshotsReachTheDriverAndTheSidecar(t *testing.T) {
	o := kustomized(t, []string{"snapshots", groupComponent})
	checkSound(t, o)
	hasArgs(t, container(t, o.controller(t), "ebs-plugin"), "--enable-group-snapshots")
	hasArgs(t, container(t, o.controller(t), "csi-snapshotter"), "--feature-gates=CSIVolumeGroupSnapshot=true", "--resync-period=30s")
}
