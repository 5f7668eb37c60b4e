package deploy

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/yaml"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/zonal-csi/zonal/internal/testutil"
)

const (
	operatorGuide     = "../../docs/guides/install-with-the-operator.md"
	operatorReference = "../../docs/reference/zonaldriver.md"
)

func resourceSchema(t *testing.T) *apiextensions.JSONSchemaProps {
	t.Helper()
	return schemaOf(t, "CustomResourceDefinition/zonaldrivers.zonal-csi.github.io")
}

func schemaOf(t *testing.T, key string) *apiextensions.JSONSchemaProps {
	t.Helper()
	crd := get[apiextensionsv1.CustomResourceDefinition](t, build(t, operatorManifests), key)
	props := &apiextensions.JSONSchemaProps{}
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(crd.Spec.Versions[0].Schema.OpenAPIV3Schema, props, nil); err != nil {
		t.Fatal(err)
	}
	return props
}

// admit checks an object with the API server's own code.
func admit(t *testing.T, props *apiextensions.JSONSchemaProps, document string) error {
	t.Helper()
	return admitOver(t, props, document, "")
}

// admitOver checks an update of an earlier document, or a creation if that is empty.
func admitOver(t *testing.T, props *apiextensions.JSONSchemaProps, document, earlier string) error {
	t.Helper()
	var object map[string]any
	var old any
	if err := errors.Join(yaml.Unmarshal([]byte(document), &object), yaml.Unmarshal([]byte(earlier), &old)); err != nil {
		t.Fatal(err)
	}
	structural, err := schema.NewStructural(props)
	if err != nil {
		t.Fatal(err)
	}
	validator, _, err := validation.NewSchemaValidator(props)
	if err != nil {
		t.Fatal(err)
	}
	problems, _ := cel.NewValidator(structural, true, celconfig.PerCallLimit).Validate(t.Context(), nil, structural, object, old, celconfig.RuntimeCELCostBudget)
	problems = slices.Concat(problems, validation.ValidateCustomResource(nil, object, validator), listtype.ValidateListSetsAndMaps(nil, structural, object))
	for _, path := range pruning.PruneWithOptions(object, structural, true, schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}) {
		problems = append(problems, field.Forbidden(field.NewPath(path), "unknown field"))
	}
	return problems.ToAggregate()
}

// Each release adds a folder to testdata/released, and none is ever edited.
func TestSamplesOfEveryReleaseStayValid(t *testing.T) {
	props := resourceSchema(t)
	samples, err := filepath.Glob("testdata/released/*/*.yaml")
	if err != nil || len(samples) == 0 {
		t.Fatal("no samples:", err)
	}
	for _, sample := range append(samples, operatorManifests+"/sample.yaml") {
		if err := admit(t, props, testutil.ReadFile(t, sample)); err != nil {
			t.Errorf("%s: %v", sample, err)
		}
	}
}

func TestRegionCanBeSetButNotChanged(t *testing.T) {
	const named, west = "metadata: {name: cluster}\nspec: ", "{region: us-west-2}"
	props := resourceSchema(t)
	for change, allowed := range map[[2]string]bool{{"{}", west}: true, {west, west}: true, {west, "{}"}: false, {west, "{region: us-east-1}"}: false} {
		if err := admitOver(t, props, named+change[1], named+change[0]); (err == nil) != allowed {
			t.Errorf("from %s to %s: got %v, want allowed: %t", change[0], change[1], err, allowed)
		}
	}
}

func TestGuidesExamplesAreValid(t *testing.T) {
	pages := testutil.ReadFile(t, operatorGuide) + testutil.ReadFile(t, operatorReference)
	props, examples := resourceSchema(t), strings.Split(pages, "```yaml\nspec:")[1:]
	if len(examples) == 0 {
		t.Fatal("the pages have no example")
	}
	for _, example := range examples {
		spec, _, _ := strings.Cut(example, "```")
		if err := admit(t, props, "metadata: {name: cluster}\nspec:"+spec); err != nil {
			t.Errorf("%v in%s", err, spec)
		}
	}
}

func TestBadResourcesAreRefused(t *testing.T) {
	props := resourceSchema(t)
	const named = "metadata: {name: cluster}\nspec: "
	for document, want := range map[string]string{
		"metadata: {name: second}":                                                          "its name must be cluster",
		named + "{logLevel: 11}":                                                            "spec.logLevel",
		named + "{manager: {failover: {maxNodes: 0}}}":                                      "spec.manager.failover.maxNodes",
		named + "{loglevel: 1}":                                                             "unknown field",
		named + "{region: us-east-1a}":                                                      "spec.region",
		named + "{node: {kubeletDir: var/lib}}":                                             "spec.node.kubeletDir",
		named + "{images: {driver: {repository: 'example.com/zonal:v1'}}}":                  "spec.images.driver.repository",
		named + "{storageClasses: [{name: a}, {name: a}]}":                                  "Duplicate",
		named + "{config: {nodes: [{volumeAttachLimit: 1, reservedVolumeAttachments: 1}]}}": "exclude each other",
	} {
		if err := admit(t, props, document); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", document, err, want)
		}
	}
}

func TestEveryFieldIsDescribedAndInTheReference(t *testing.T) {
	reference := testutil.ReadFile(t, operatorReference)
	borrowed := []string{"allowedTopologies", "conditions", "env", "nodeAffinity", "pullSecrets", "resources", "selector", "sidecarResources", "tolerations"}
	var check func(path string, props apiextensions.JSONSchemaProps)
	check = func(path string, props apiextensions.JSONSchemaProps) {
		if props.Items != nil {
			props = *props.Items.Schema
		}
		for name, child := range props.Properties {
			if child.Description == "" {
				t.Errorf("%s.%s has no description", path, name)
			}
			if !strings.Contains(reference, "`"+name+"`") {
				t.Errorf("%s.%s is not in the reference", path, name)
			}
			if !slices.Contains(borrowed, name) {
				check(path+"."+name, child)
			}
		}
	}
	root := resourceSchema(t)
	check("spec", root.Properties["spec"])
	check("status", root.Properties["status"])
}
