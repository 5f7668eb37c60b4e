package main

import (
	"encoding/json"
	"strings"

	"github.com/blang/semver/v4"
	olmversion "github.com/operator-framework/api/pkg/lib/version"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	packageName = "zonal-operator"
	summary     = "Installs, configures, upgrades and removes Zonal, a CSI driver for Amazon EBS."
	description = summary + `

Create a ZonalDriver named cluster. An empty spec gives a working driver in kube-system, and a
StorageClass named zonal. The controller needs an AWS identity: the nodes' role, spec.roleARN, or
key_id and access_key in the Secret aws-secret in kube-system.

With spec.manager.volumeMoves.enabled, a VolumeMove moves a workload's volumes to another Availability
Zone or StorageClass. With spec.manager.autoExpand.enabled, a VolumePolicy expands PVCs before they fill.
With spec.manager.snapshotSchedules.enabled, it takes snapshots on a schedule.
With spec.manager.failover.enabled, the pods and volumes of a stopped or terminated instance move to other nodes.

To uninstall, delete the ZonalDriver before the operator. It waits while volumes are attached, and
never deletes a volume or snapshot.
`
)

func clusterServiceVersion(src *source, version semver.Version) (*olm.ClusterServiceVersion, error) {
	examples, err := json.Marshal(src.samples)
	if err != nil {
		return nil, err
	}
	csv := &olm.ClusterServiceVersion{
		TypeMeta: metav1.TypeMeta{APIVersion: olm.ClusterServiceVersionAPIVersion, Kind: olm.ClusterServiceVersionKind},
		ObjectMeta: metav1.ObjectMeta{
			Name: packageName + ".v" + version.String(),
			Annotations: map[string]string{
				"alm-examples":   string(examples),
				"capabilities":   "Seamless Upgrades",
				"categories":     "Storage",
				"containerImage": src.images[operatorImage],
				"description":    summary,
				// The API only gains fields, so any earlier release can upgrade straight to this one.
				"olm.skipRange": "<" + version.String(),
				"operatorframework.io/initialization-resource": string(src.samples[0]),
				"operatorframework.io/suggested-namespace":     src.deployment.Namespace,
				"features.operators.openshift.io/csi":          "true",
				"features.operators.openshift.io/proxy-aware":  "true",
			},
		},
		Spec: olm.ClusterServiceVersionSpec{
			DisplayName:    "Zonal",
			Description:    description,
			Keywords:       []string{"aws", "csi", "ebs", "storage"},
			Maturity:       "alpha",
			MinKubeVersion: "1.25.0",
			Provider:       olm.AppLink{Name: "Zonal"},
			Version:        olmversion.OperatorVersion{Version: version},
			InstallModes: []olm.InstallMode{
				{Type: olm.InstallModeTypeOwnNamespace},
				{Type: olm.InstallModeTypeSingleNamespace},
				{Type: olm.InstallModeTypeMultiNamespace},
				{Type: olm.InstallModeTypeAllNamespaces, Supported: true},
			},
			InstallStrategy:           olm.NamedInstallStrategy{StrategyName: olm.InstallStrategyNameDeployment, StrategySpec: strategy(src)},
			CustomResourceDefinitions: olm.CustomResourceDefinitions{Owned: ownedResources(src)},
		},
	}
	for _, name := range src.imageNames() {
		csv.Spec.RelatedImages = append(csv.Spec.RelatedImages, olm.RelatedImage{Name: name, Image: src.images[name]})
	}
	return csv, nil
}

func strategy(src *source) olm.StrategyDetailsDeployment {
	spec := src.deployment.Spec.DeepCopy()
	container := &spec.Template.Spec.Containers[0]
	container.Image = src.images[operatorImage]
	for _, name := range src.imageNames() {
		if name != operatorImage {
			variable := "RELATED_IMAGE_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
			container.Env = append(container.Env, corev1.EnvVar{Name: variable, Value: src.images[name]})
		}
	}
	own := olm.StrategyDeploymentPermissions{ServiceAccountName: spec.Template.Spec.ServiceAccountName}
	cluster := own
	for _, role := range src.roles {
		if role.Namespace == src.deployment.Namespace {
			own.Rules = append(own.Rules, role.Rules...)
		} else { // A bundle cannot put a Role in kube-system.
			cluster.Rules = append(cluster.Rules, role.Rules...)
		}
	}
	return olm.StrategyDetailsDeployment{
		DeploymentSpecs:    []olm.StrategyDeploymentSpec{{Name: src.deployment.Name, Label: src.deployment.Labels, Spec: *spec}},
		Permissions:        []olm.StrategyDeploymentPermissions{own},
		ClusterPermissions: []olm.StrategyDeploymentPermissions{cluster},
	}
}

func ownedResources(src *source) (owned []olm.CRDDescription) {
	// The kinds that the console lists under an object.
	resources := map[string][]olm.APIResourceReference{
		"ZonalDriver": {
			{Kind: "Deployment", Version: "v1"}, {Kind: "DaemonSet", Version: "v1"},
			{Kind: "CSIDriver", Version: "v1"}, {Kind: "StorageClass", Version: "v1"},
		},
	}
	for _, crd := range src.crds {
		for _, version := range crd.Spec.Versions {
			kind, schema := crd.Spec.Names.Kind, version.Schema.OpenAPIV3Schema
			owned = append(owned, olm.CRDDescription{
				Name: crd.Name, Version: version.Name, Kind: kind,
				DisplayName: words(kind), Description: oneLine(schema.Description), Resources: resources[kind],
				SpecDescriptors:   specDescriptors(schema.Properties["spec"]),
				StatusDescriptors: statusDescriptors(schema.Properties["status"]),
			})
		}
	}
	return owned
}
