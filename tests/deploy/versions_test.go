package deploy

import (
	"regexp"
	"strings"
	"testing"

	"github.com/zonal-csi/zonal/internal/testutil"
)

// stated returns what the pattern's group matches in a file.
func stated(t *testing.T, path, pattern string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(testutil.ReadFile(t, path))
	if match == nil {
		t.Fatalf("nothing in %s matches %s", path, pattern)
	}
	return match[1]
}

func TestChartBundleAndDocsStateTheOldestKubernetesThatIsRun(t *testing.T) {
	oldest := stated(t, chart+"/Chart.yaml", `kubeVersion: ">=(1\.\d+)\.0-0"`)
	for path, pattern := range map[string]string{
		"../../deploy/olm/manifests/zonal-operator.clusterserviceversion.yaml": `minKubeVersion: (1\.\d+)\.0\n`,
		"../../hack/make/oldest.mk":    `OLDEST_KUBERNETES := (1\.\d+)\.`,
		"../../README.md":              `supports Kubernetes (1\.\d+) and later`,
		"../../docs/guides/install.md": `supports Kubernetes (1\.\d+) and later`,
	} {
		if got := stated(t, path, pattern); got != oldest {
			t.Errorf("%s starts at Kubernetes %s, and the chart at %s", path, got, oldest)
		}
	}
	// EKS adds a suffix, which makes the version a pre-release.
	charted(t, "", "--kube-version=v"+oldest+".0-eks-1234567").controller(t)
}

// livenessprobe and node-driver-registrar are left out: their modules cannot be fetched by a release's tag.
func TestLocalClusterBuildsTheSidecarVersionsThatTheManifestsPin(t *testing.T) {
	pod := kustomized(t, []string{"snapshots", "volume-modifier"}).controller(t)
	for _, name := range []string{"provisioner", "attacher", "resizer", "snapshotter"} {
		t.Run(name, func(t *testing.T) {
			_, tag, _ := strings.Cut(container(t, pod, "csi-"+name).Image, ":")
			equal(t, stated(t, "../e2e/go.mod", `kubernetes-csi/external-`+name+`/v\d+ (v\S+)`), tag)
		})
	}
	_, tag, _ := strings.Cut(container(t, pod, "volumemodifier").Image, ":")
	version, _, _ := strings.Cut(tag, "-eksbuild.")
	equal(t, stated(t, "../e2e/go.mod", `volume-modifier-for-k8s (v\S+)`), version)
}
