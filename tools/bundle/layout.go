package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/blang/semver/v4"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

const (
	channel = "candidate"
	header  = "# Generated from deploy/operator by `make generate`. DO NOT EDIT.\n"
)

// layout returns the files of a registry+v1 bundle, by their paths.
func layout(src *source, version semver.Version) (map[string][]byte, error) {
	csv, err := clusterServiceVersion(src, version)
	if err != nil {
		return nil, err
	}
	service := src.service.DeepCopy()
	service.Namespace = "" // OLM puts it beside the operator.

	objects := map[string]runtime.Object{packageName + ".clusterserviceversion": csv, service.Name + ".service": service}
	for _, crd := range src.crds {
		objects[crd.Name+".crd"] = &crd
	}
	files := map[string][]byte{}
	for name, object := range objects {
		if files["manifests/"+name+".yaml"], err = manifest(object); err != nil {
			return nil, err
		}
	}

	// The image's labels must repeat the annotations.
	const prefix = "operators.operatorframework.io.bundle."
	annotations := map[string]string{
		prefix + "mediatype.v1": "registry+v1", prefix + "manifests.v1": "manifests/", prefix + "metadata.v1": "metadata/",
		prefix + "package.v1": packageName, prefix + "channels.v1": channel, prefix + "channel.default.v1": channel,
	}
	dockerfile := []byte(header + "FROM scratch\n")
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		dockerfile = fmt.Appendf(dockerfile, "LABEL %s=%s\n", key, annotations[key])
	}
	files["bundle.Dockerfile"] = append(dockerfile, "COPY manifests /manifests/\nCOPY metadata /metadata/\n"...)
	files["metadata/annotations.yaml"], err = document(map[string]any{"annotations": annotations})
	return files, err
}

func manifest(object runtime.Object) ([]byte, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return nil, err
	}
	delete(fields, "status")
	return document(fields)
}

func document(fields map[string]any) ([]byte, error) {
	data, err := yaml.Marshal(fields)
	return append([]byte(header), data...), err
}
