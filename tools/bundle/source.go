package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"
)

// source is what the bundle is made from.
type source struct {
	crds       []apiextensionsv1.CustomResourceDefinition
	deployment appsv1.Deployment
	service    corev1.Service
	// roles holds ClusterRoles too, which have no namespace.
	roles []rbacv1.Role
	// samples has one for each CRD, the ZonalDriver first.
	samples []json.RawMessage
	// images are by their names among the related images.
	images map[string]string
}

func load(deploy string) (*source, error) {
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), filepath.Join(deploy, "operator"))
	if err != nil {
		return nil, err
	}
	src := &source{}
	for _, object := range resources.Resources() {
		if err := src.add(object); err != nil {
			return nil, fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	for _, name := range []string{"sample.yaml", "sample-volumemove.yaml", "sample-volumepolicy.yaml"} {
		sample, err := os.ReadFile(filepath.Clean(filepath.Join(deploy, "operator", name)))
		if err != nil {
			return nil, err
		}
		if sample, err = yaml.YAMLToJSON(sample); err != nil {
			return nil, err
		}
		src.samples = append(src.samples, sample)
	}
	if src.images, err = driverImages(deploy); err != nil {
		return nil, err
	}
	src.images[operatorImage] = src.deployment.Spec.Template.Spec.Containers[0].Image
	return src, nil
}

func (s *source) add(object *resource.Resource) error {
	switch object.GetKind() {
	case "CustomResourceDefinition":
		s.crds = append(s.crds, apiextensionsv1.CustomResourceDefinition{})
		return decode(object, &s.crds[len(s.crds)-1])
	case "Deployment":
		return decode(object, &s.deployment)
	case "Service":
		return decode(object, &s.service)
	case "Role", "ClusterRole":
		s.roles = append(s.roles, rbacv1.Role{})
		return decode(object, &s.roles[len(s.roles)-1])
	case "Namespace", "ServiceAccount", "RoleBinding", "ClusterRoleBinding":
		return nil // OLM makes its own.
	default:
		return fmt.Errorf("the bundle has no place for a %s", object.GetKind())
	}
}

func decode(object *resource.Resource, into any) error {
	data, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	return yaml.UnmarshalStrict(data, into)
}
