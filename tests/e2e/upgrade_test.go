//go:build upgrade

package e2e

import (
	"flag"
	"path/filepath"
	"testing"

	"github.com/zonal-csi/zonal/internal/testutil"
)

const (
	// earlierTag is the version of the earlier release's programs, and the tag of its images.
	earlierTag      = "earlier"
	driverImageName = "localhost/zonal-driver"
	earlierImage    = driverImageName + ":" + earlierTag
	currentImage    = driverImageName + ":dev"
	localOverlay    = "deploy/kubernetes/overlays/local"
)

var earlierRelease = flag.String("earlier-release", "", "A folder with the files of the release to upgrade from, and its programs in bin")

func beginUpgrade(t *testing.T) *scenario {
	t.Helper()
	need(t, *earlierRelease != "" && suite.operator != "" && suite.overlay != "", "the cluster of `make e2e-upgrade`")
	return begin(t)
}

// earlierKustomization returns a folder that is one of the earlier release's, with the tag of its image.
func (s *scenario) earlierKustomization(folder, image string) string {
	s.Helper()
	return s.write(kustomization{
		Resources: []string{filepath.Join(*earlierRelease, folder)},
		Images:    []kustomizeImage{{Name: image, NewName: image, NewTag: earlierTag}},
	})
}

func TestUpgradeByOperator(t *testing.T) {
	s := beginUpgrade(t)
	earlier := s.earlierKustomization(localOverlay+"/operator", "localhost/"+operatorName)
	s.afterwards(func() {
		s.describeOperator()
		testutil.NoError(s, s.captureLogs(s.ctx()))
		s.mustKubectl("delete", zonalDriver, "--ignore-not-found", "--timeout="+waitTimeout.String())
		s.mustKubectl("delete", "--ignore-not-found", "--kustomize="+s.operator)
		s.mustKubectl("delete", "--namespace="+s.driverNamespace, "--ignore-not-found", secret)
	})
	s.installOperator(earlier)
	s.mustKubectl("apply", "--filename=testdata/upgrade/zonaldriver.yaml")
	s.awaitSettled()

	// A class or a CSIDriver with another UID was missing for a moment.
	stored := func() string {
		return s.field(zonalDriver, "{.metadata.uid} {.metadata.generation} {.spec}") + "\n" +
			s.mustKubectl("get", "storageclass/"+shippedClass, "volumesnapshotclass/"+shippedClass, csiDriver, "--output=jsonpath={.items[*].metadata.uid}")
	}
	before := stored()
	changeOperator := func(folder string, toEarlier bool) {
		testutil.NoError(s, s.captureLogs(s.ctx()))
		s.mustKubectl("apply", "--kustomize="+folder)
		s.awaitStatus("of the other version", func(status driverStatus) bool { return (status.Version == earlierTag) == toEarlier })
		if toEarlier { // As the upgrade notes say, since the operator of 310d242 may not delete them.
			s.mustKubectl("delete", "--namespace="+s.driverNamespace, "--ignore-not-found", "services", "ebs-csi-controller-manager", "ebs-csi-controller-volumemodifier")
		}
		s.expectVersion(s.awaitSettled().Version)
		if got := stored(); got != before {
			t.Errorf("the resource and the UIDs are\n%s\nand were\n%s", got, before)
		}
		if !s.controllerHas("--k8s-tag-cluster-id=production") {
			t.Error("the controller lacks the resource's cluster id")
		}
	}
	writer := s.upgradeAndRollBack(upgradePath{
		upgrade:     func() { changeOperator(s.operator, false) },
		rollBack:    func() { changeOperator(earlier, true) },
		finishAfter: 2, rollBackAfter: 6,
	})

	// With a pinned tag, the earlier driver must work under the current operator's manifests.
	s.changeSpec(`{"images": {"driver": {"tag": "` + earlierTag + `"}}}`)
	testutil.NoError(s, s.captureLogs(s.ctx()))
	replaced := s.operatorPod()
	s.installOperator(s.operator)
	s.awaitDeleted(replaced)
	s.awaitOperator()
	s.awaitSettled()
	s.expectImage(earlierImage)
	writer.hostGuest("pinned")
	writer.expectUnbrokenWrites()
}

func TestUpgradeByKustomize(t *testing.T) {
	s := beginUpgrade(t)
	earlier := s.earlierKustomization(localOverlay, driverImageName)
	s.afterwards(func() {
		s.stopDriver()
		s.mustKubectl("delete", "--ignore-not-found", "--kustomize="+s.overlay)
	})
	s.install(earlier)

	s.upgradeAndRollBack(upgradePath{
		upgrade:     func() { s.install(s.overlay) },
		rollBack:    func() { s.install(earlier) },
		finishAfter: 3, rollBackAfter: 4,
	})
}

func TestUpgradeByHelm(t *testing.T) {
	s := beginUpgrade(t)
	namespace := "--namespace=" + s.driverNamespace
	const values = "--values=testdata/local-values.yaml,testdata/upgrade/values.yaml"
	helm := func(args ...string) {
		testutil.NoError(s, s.captureLogs(s.ctx()))
		s.mustHelm(append(args, namespace)...)
		s.awaitDriver()
	}
	s.afterwards(func() {
		s.stopDriver()
		s.mustHelm("uninstall", release, namespace, "--ignore-not-found")
		s.mustKubectl("delete", namespace, "--ignore-not-found", secret)
	})
	s.mustKubectl("create", "secret", "generic", "aws-secret", namespace, "--from-literal=key_id=dummy-access-key", "--from-literal=access_key=dummy-secret-key")
	helm("install", release, filepath.Join(*earlierRelease, "deploy/helm/zonal"), values, imageValues(earlierImage))

	var reused string
	writer := s.upgradeAndRollBack(upgradePath{
		upgrade: func() {
			helm("upgrade", release, zonalChart, "--reuse-values", imageValues(currentImage))
			reused = s.mustHelm("get", "manifest", release, namespace)
		},
		rollBack:    func() { helm("rollback", release) },
		finishAfter: 5, rollBackAfter: 2,
	})

	// --reuse-values also reuses the earlier chart's defaults, and a values file does not.
	helm("upgrade", release, zonalChart, values, imageValues(currentImage))
	s.expectImage(currentImage)
	writer.expectUnbrokenWrites()
	if got := s.mustHelm("get", "manifest", release, namespace); got != reused {
		t.Errorf("the values file gives\n%s\nand --reuse-values gave\n%s", got, reused)
	}
}
