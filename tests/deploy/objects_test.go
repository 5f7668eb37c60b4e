// Package deploy renders the manifests and the chart, and checks them against each other and against
// the driver.
package deploy

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	kubejson "sigs.k8s.io/json"
	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/yaml"
)

const (
	controllerKey = "Deployment/ebs-csi-controller"
	nodeKey       = "DaemonSet/ebs-csi-node"
)

// objects is one installation, by KIND/NAME.
type objects map[string]map[string]any

func parse(t *testing.T, documents []byte) objects {
	t.Helper()
	nodes, err := kio.FromBytes(documents)
	if err != nil {
		t.Fatal(err)
	}
	parsed := objects{}
	for _, node := range nodes {
		key := node.GetKind() + "/" + node.GetName()
		if parsed[key] != nil {
			t.Fatal(key, "is there twice")
		}
		var object map[string]any
		if err := yaml.UnmarshalStrict([]byte(node.MustString()), &object); err != nil {
			t.Fatalf("%s: %v", key, err)
		}
		parsed[key] = object
	}
	return parsed
}

func (o objects) keys(kinds ...string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(o)), func(key string) bool {
		kind, _, _ := strings.Cut(key, "/")
		return len(kinds) > 0 && !slices.Contains(kinds, kind)
	})
}

// get decodes as the API server does: case matters, a number is no string, and an unknown field is an error.
func get[T any](t *testing.T, o objects, key string) T {
	t.Helper()
	if o[key] == nil {
		t.Fatalf("there is no %s among %v", key, o.keys())
	}
	data, err := json.Marshal(o[key])
	if err != nil {
		t.Fatal(err)
	}
	var object T
	if unknown, err := kubejson.UnmarshalStrict(data, &object); err != nil || len(unknown) > 0 {
		t.Fatalf("%s: %v", key, errors.Join(append(unknown, err)...))
	}
	return object
}

func (o objects) controller(t *testing.T) corev1.PodSpec {
	t.Helper()
	return get[appsv1.Deployment](t, o, controllerKey).Spec.Template.Spec
}

func (o objects) node(t *testing.T) corev1.PodSpec {
	t.Helper()
	return get[appsv1.DaemonSet](t, o, nodeKey).Spec.Template.Spec
}

func container(t *testing.T, pod corev1.PodSpec, name string) corev1.Container {
	t.Helper()
	return find(t, pod.Containers, name, func(c corev1.Container) string { return c.Name })
}

func variable(t *testing.T, c corev1.Container, name string) corev1.EnvVar {
	t.Helper()
	return find(t, c.Env, name, func(v corev1.EnvVar) string { return v.Name })
}

func volume(t *testing.T, pod corev1.PodSpec, name string) corev1.Volume {
	t.Helper()
	return find(t, pod.Volumes, name, func(v corev1.Volume) string { return v.Name })
}

func find[T any](t *testing.T, list []T, name string, nameOf func(T) string) T {
	t.Helper()
	i := slices.IndexFunc(list, func(item T) bool { return nameOf(item) == name })
	if i < 0 {
		t.Fatalf("there is no %T named %s", *new(T), name)
	}
	return list[i]
}

func hasArgs(t *testing.T, c corev1.Container, args ...string) {
	t.Helper()
	for _, arg := range args {
		if !slices.Contains(c.Args, arg) {
			t.Errorf("%s lacks %s: %q", c.Name, arg, c.Args)
		}
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
