package deploy

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
)

const (
	manifests = "../../deploy/kubernetes"
	chart     = "../../deploy/helm/zonal"
)

func folders(t *testing.T, parent string) []string {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join(manifests, parent))
	if err != nil || len(entries) == 0 {
		t.Fatalf("no %s: %v", parent, err)
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// components are those that stand alone. The features that need volume-policies include it.
func components(t *testing.T) []string {
	t.Helper()
	return slices.DeleteFunc(folders(t, "components"), func(name string) bool {
		return name == groupComponent || name == "volume-policies" || slices.Contains(managerComponents(), name)
	})
}

func kustomize(dir string) ([]byte, error) {
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir)
	if err != nil {
		return nil, err
	}
	return resources.AsYaml()
}

func build(t *testing.T, dir string) objects {
	t.Helper()
	documents, err := kustomize(dir)
	if err != nil {
		t.Fatal(err)
	}
	return parse(t, documents)
}

// kustomized renders the base with components.
func kustomized(t *testing.T, components []string) objects {
	t.Helper()
	return kustomizedOver(t, "base", components)
}

// kustomizedOver renders a user's own kustomization over a folder of deploy/kubernetes.
func kustomizedOver(t *testing.T, folder string, components []string, patches ...types.Patch) objects {
	t.Helper()
	return build(t, kustomization(t, folder, components, patches...))
}

// kustomization writes it, and returns its folder.
func kustomization(t *testing.T, folder string, components []string, patches ...types.Patch) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(filepath.Join(dir, "zonal"), os.DirFS(manifests)); err != nil {
		t.Fatal(err)
	}
	own := types.Kustomization{Resources: []string{"zonal/" + folder}, Patches: patches}
	for _, name := range components {
		own.Components = append(own.Components, "zonal/components/"+name)
	}
	data, err := yaml.Marshal(own)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "kustomization.yaml"), data, 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

// template renders the chart as the release "ebs". It contacts no cluster.
func template(t *testing.T, values string, flags ...string) ([]byte, error) {
	t.Helper()
	return templateOf(t, chart, values, flags...)
}

func templateOf(t *testing.T, folder, values string, flags ...string) ([]byte, error) {
	t.Helper()
	sandbox.NeedTools(t, "helm")
	args := []string{"template", "ebs", folder, "--namespace=kube-system", "--kube-version=1.34.0", "--values=-"}
	cmd := exec.CommandContext(t.Context(), "helm", append(args, flags...)...)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = bytes.NewBufferString(values), &stderr
	documents, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, &stderr)
	}
	return documents, nil
}

func charted(t *testing.T, values string, flags ...string) objects {
	t.Helper()
	return chartedFrom(t, chart, values, flags...)
}

func chartedFrom(t *testing.T, folder, values string, flags ...string) objects {
	t.Helper()
	documents, err := templateOf(t, folder, values, flags...)
	if err != nil {
		t.Fatal(err)
	}
	return parse(t, documents)
}
