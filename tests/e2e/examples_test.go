package e2e

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/zonal-csi/zonal/internal/testutil"
)

// apply creates what a file or folder below examples/ holds. changes are pairs of old and new text,
// for zones and ids. Names that the whole cluster shares get the scenario's namespace in front.
func (s *scenario) apply(example string, changes ...string) {
	s.Helper()
	text := s.readExample(example, changes...)
	folder, _, _ := strings.Cut(example, "/")
	for _, object := range s.decode(s.readExample(folder)) {
		if clusterWide(object) {
			changes = append(changes, object.GetName(), s.sharedName(object.GetName()))
		}
	}
	for _, object := range s.decode(strings.NewReplacer(changes...).Replace(text)) {
		namespace := s.namespace
		if clusterWide(object) {
			namespace = ""
			object.SetLabels(map[string]string{ownerLabel: s.namespace})
		}
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		_, err := s.dynamic.Resource(resource).Namespace(namespace).Create(s.ctx(), object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
		testutil.NoError(s, err)
	}
}

func (s *scenario) sharedName(name string) string { return s.namespace + "-" + name }

func clusterWide(object *unstructured.Unstructured) bool {
	return slices.Contains([]string{"PersistentVolume", "StorageClass", "VolumeAttributesClass", "VolumeGroupSnapshotClass"}, object.GetKind())
}

// readExample fails if the old text of a change is not there.
func (s *scenario) readExample(example string, changes ...string) string {
	s.Helper()
	pattern := filepath.Join(repository, "examples", example)
	if filepath.Ext(example) == "" {
		pattern = filepath.Join(pattern, "*.yaml")
	}
	var documents []string
	for _, file := range s.glob(pattern) {
		text, err := os.ReadFile(file)
		testutil.NoError(s, err)
		documents = append(documents, string(text))
	}
	text := strings.Join(documents, "\n---\n")
	for i := 0; i < len(changes); i += 2 {
		if !strings.Contains(text, changes[i]) {
			s.Fatalf("examples/%s does not mention %s", example, changes[i])
		}
	}
	return text
}

// glob fails on no match, which would otherwise leave a test with nothing to check.
func (s *scenario) glob(pattern string) []string {
	s.Helper()
	paths, err := filepath.Glob(pattern)
	testutil.NoError(s, err)
	if len(paths) == 0 {
		s.Fatalf("nothing matches %s: run the suite in the folder tests/e2e", pattern)
	}
	return paths
}

func (s *scenario) decode(manifests string) []*unstructured.Unstructured {
	s.Helper()
	var objects []*unstructured.Unstructured
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests)); ; {
		var fields map[string]any
		err := decoder.Decode(&fields)
		if errors.Is(err, io.EOF) {
			return objects
		}
		testutil.NoError(s, err)
		if len(fields) > 0 {
			objects = append(objects, &unstructured.Unstructured{Object: fields})
		}
	}
}
