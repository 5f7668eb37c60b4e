package operator

import (
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/diff"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

func TestGroupSnapshotsAreLeftOutWithoutTheirCRDs(t *testing.T) {
	spec := v1alpha1.ZonalDriverSpec{VolumeGroupSnapshots: true}
	for lacks, cluster := range map[string]facts{"snapshot CRDs": {groupSnapshots: true}, "groupsnapshot.storage.k8s.io/v1 CRDs": {snapshots: true}} {
		controller, _ := pods(testutil.Must(newRenderer(nil).render(spec, cluster)))
		if args := controller.Spec.Containers[0].Args; slices.Contains(args, "--enable-group-snapshots") {
			t.Errorf("without the %s, the driver gets %q", lacks, args)
		}
		if err := checkCRDs(spec, cluster); err == nil || !strings.Contains(err.Error(), "spec.volumeGroupSnapshots needs the "+lacks) {
			t.Errorf("without the %s, got %v", lacks, err)
		}
	}
}

func TestTurningAFeatureOffLeavesNothingOfIt(t *testing.T) {
	c := newCluster(t).install()
	installed := func() map[string]string {
		contents := map[string]string{}
		for _, o := range c.driverObjects() {
			contents[keyOf(o).String()] = contentOf(o)
		}
		return contents
	}
	before := installed()
	for _, spec := range []string{"volumeModifier: true", "metadataLabeler: true", "proxy: true", "node: {selinux: true}"} {
		c.setSpec(spec)
		c.settle()
		c.expectCondition(v1alpha1.Degraded, "False")
		if maps.Equal(installed(), before) {
			t.Errorf("%s changes nothing", spec)
		}
		c.setSpec("{}")
		c.settle()
		if d := diff.Diff(before, installed()); d != "" {
			t.Errorf("%s leaves:\n%s", spec, d)
		}
	}
}

func TestTheSpecsProxyReplacesTheOperators(t *testing.T) {
	r := newRenderer(map[string]string{"HTTPS_PROXY": "http://olm.test"})
	for spec, want := range map[string]string{"{}": "http://olm.test", "proxy: true": "$(PROXY_URL)"} {
		controller, _ := pods(testutil.Must(r.try(spec, nil)))
		var got []string
		for _, variable := range controller.Spec.Containers[0].Env {
			if variable.Name == "HTTPS_PROXY" {
				got = append(got, variable.Value)
			}
		}
		if !slices.Equal(got, []string{want}) {
			t.Errorf("%s: got %q, want %s", spec, got, want)
		}
	}
}

func TestLabelerHasTheDriversImageAndReachesAWSAsItDoes(t *testing.T) {
	r := newRenderer(map[string]string{"HTTPS_PROXY": "http://olm.test"})
	r.manifests.componentDir = "../../deploy/kubernetes/overlays/local/operator/driver" // It sets the driver's endpoints.
	controller, _ := pods(testutil.Must(r.try(`
metadataLabeler: true
region: eu-west-1
images: {driver: {tag: v9}}
controller: {env: [{name: AWS_EC2_ENDPOINT, value: "https://ec2.test"}]}`, nil)))
	containers := controller.Spec.Containers
	plugin, labeler := containers[0], containers[slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == labelerName })]
	if d := diff.Diff(plugin.Env, labeler.Env) + diff.Diff(plugin.VolumeMounts, labeler.VolumeMounts); d != "" || labeler.Image != plugin.Image {
		t.Errorf("it runs %s, and differs from the driver by:\n%s", labeler.Image, d)
	}
}
