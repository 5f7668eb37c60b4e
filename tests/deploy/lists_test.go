package deploy

import (
	"testing"

	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
)

func TestAttacherPagesItsList(t *testing.T) {
	sandbox.NeedTools(t, "helm")
	for _, o := range []objects{kustomized(t, nil), charted(t, "")} {
		hasArgs(t, container(t, o.controller(t), "csi-attacher"), "--max-entries=500")
	}
	tooOld := charted(t, `sidecars: {attacher: {image: {tag: v4.3.0}}}`).controller(t)
	equal(t, flagValue(container(t, tooOld, "csi-attacher"), "--max-entries="), "")
}

func TestChartSetsTheScopeOfLists(t *testing.T) {
	sandbox.NeedTools(t, "helm")
	for value, want := range map[string]string{"Cluster": "", "Account": "account"} {
		pod := charted(t, "controller: {listVolumes: "+value+"}").controller(t)
		equal(t, flagValue(container(t, pod, "ebs-plugin"), "--list-volumes="), want)
	}
}
