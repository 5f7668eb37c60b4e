package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/operator-framework/api/pkg/manifests"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"github.com/operator-framework/api/pkg/validation"
	interfaces "github.com/operator-framework/api/pkg/validation/interfaces"
	corev1 "k8s.io/api/core/v1"
)

const deploy = "../../deploy"

func validated(t *testing.T, dir string) *olm.ClusterServiceVersion {
	t.Helper()
	bundle, err := manifests.GetBundleFromDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	// Left out: the multi-architecture validator, which pulls images, and the deprecated ones.
	validators := slices.Concat(validation.DefaultBundleValidators, interfaces.Validators{
		validation.ObjectValidator, validation.OperatorHubV2Validator, validation.StandardCategoriesValidator,
		validation.StandardCapabilitiesValidator, validation.AlphaDeprecatedAPIsValidator, validation.GoodPracticesValidator,
	})
	for _, result := range validators.Validate(bundle.ObjectsToValidate()...) {
		for _, problem := range slices.Concat(result.Errors, result.Warnings) {
			if !strings.Contains(problem.Detail, "csv.Spec.Icon not specified") { // Zonal has no logo.
				t.Error(problem)
			}
		}
	}
	return bundle.CSV
}

func TestCommittedBundlePassesOperatorFrameworksValidators(t *testing.T) {
	csv := validated(t, deploy+"/olm")
	if got := csv.Annotations["categories"]; got != "Storage" {
		t.Errorf("the category is %q", got)
	}
	owned := csv.Spec.CustomResourceDefinitions.Owned
	if len(owned) != 3 || owned[0].Kind != "ZonalDriver" || owned[1].Kind != "VolumeMove" || owned[2].Kind != "VolumePolicy" {
		t.Fatalf("the bundle owns %v", owned)
	}
	descriptors := owned[0].SpecDescriptors
	for path, widget := range map[string]string{
		"adopt": "booleanSwitch", "controller.replicas": "podCount", "config.nodes[0].volumeAttachLimit": "number",
		"manager.volumeMoves.enabled": "booleanSwitch", "manager.autoExpand.enabled": "booleanSwitch", "manager.failover.maxNodes": "number",
	} {
		if !slices.ContainsFunc(descriptors, func(d olm.SpecDescriptor) bool {
			return d.Path == path && d.Description != "" && slices.Contains(d.XDescriptors, console+widget)
		}) {
			t.Errorf("%s is not described as a %s", path, widget)
		}
	}
}

func TestReleaseNamesItsOwnVersionAndImages(t *testing.T) {
	const operator, probe = "registry.example.com/zonal-operator:v1.2.3", "registry.example.com/probe:v9"
	dir := t.TempDir()
	if err := run([]string{"--deploy", deploy, "--output", dir, "--version=v1.2.3", "--image=operator=" + operator, "--image=liveness-probe=" + probe}); err != nil {
		t.Fatal(err)
	}
	csv := validated(t, dir)
	container := csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs[0].Spec.Template.Spec.Containers[0]
	if csv.Name != "zonal-operator.v1.2.3" || container.Image != operator {
		t.Errorf("%s runs %s", csv.Name, container.Image)
	}
	if !slices.Contains(container.Env, corev1.EnvVar{Name: "RELATED_IMAGE_LIVENESS_PROBE", Value: probe}) {
		t.Errorf("the operator is not told of the image: %v", container.Env)
	}
	if !slices.Contains(csv.Spec.RelatedImages, olm.RelatedImage{Name: "liveness-probe", Image: probe}) {
		t.Errorf("a mirror would miss the image: %v", csv.Spec.RelatedImages)
	}
}

func TestBadOptionsAreRejected(t *testing.T) {
	for arg, want := range map[string]string{
		"--version=dev": "not a version", "--image=atacher=x": "is none of", "--image=driver": "not NAME=IMAGE",
	} {
		err := run([]string{"--deploy", deploy, "--output", t.TempDir(), "--version=1.0.0", arg})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", arg, err, want)
		}
	}
}
