package handover

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/zonal-csi/zonal/internal/testutil"
)

const (
	chartVariable = "ZONAL_INCUMBENT_CHART"
	zonalChart    = "../../deploy/helm/zonal"

	// placeholder, in a sample, becomes a number that only this setting has, and so shows where the value went.
	placeholder = "#"

	// everythingOn gives each value something to act on.
	everythingOn = `
image: {repository: registry.test/driver}
controller: {enableMetrics: true, serviceMonitor: {forceEnable: true}, volumeModificationFeature: {enabled: true}}
node: {enableMetrics: true, serviceMonitor: {forceEnable: true}, tolerateAllTaints: false}
sidecars: {metadataLabeler: {enabled: true}, snapshotter: {forceEnable: true}}
proxy: {http_proxy: "http://proxy.test"}
additionalDaemonSets: {more: {}}`
)

// samples are the values, in YAML, of the settings that not just any text or number suits. The key is the end of a path.
var samples = map[string]string{
	"additionalArgs":             "[--m#]",
	"additionalClusterRoleRules": "[{apiGroups: [m#], resources: [a], verbs: [get]}]",
	"affinity":                   "{podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: m#}]}}",
	"defaultFsType":              "xfs",
	"dnsConfig":                  "{searches: [m#]}",
	"env":                        "[{name: A, value: m#}]",
	"envFrom":                    "[{configMapRef: {name: m#}}]",
	"extraVolumeTags":            "{a: m#}",
	"httpEndpoint":               `":#"`,
	"imagePullSecrets":           "[m#]",
	"initContainers":             "[{name: a, image: m#}]",
	"kubeletPath":                "/m#",
	"livenessProbe":              "{periodSeconds: #}",
	"loggingFormat":              "json",
	"metadataSources":            "metadata-labeler",
	"pullPolicy":                 "Always",
	"relabelings":                "[{targetLabel: m#}]",
	"resources":                  "{limits: {cpu: #}}",
	"DirVolume":                  "{emptyDir: {sizeLimit: #}}",
	"ecurityContext":             "{runAsUser: #}",
	"storageClasses":             "[{name: a, parameters: {kmsKeyId: m#}}]",
	"tolerations":                "[{key: m#, operator: Exists}]",
	"topologySpreadConstraints":  "[{maxSkew: 1, topologyKey: m#, whenUnsatisfiable: DoNotSchedule}]",
	"unhealthyPodEvictionPolicy": "IfHealthyBudget",
	"updateStrategy":             "{rollingUpdate: {maxUnavailable: #}}",
	"volumeMounts":               "[{name: a, mountPath: /m#}]",
	"volumeSnapshotClasses":      "[{name: a, deletionPolicy: Retain, labels: {a: m#}}]",
	"volumes":                    "[{name: m#, emptyDir: {}}]",
}

// A chartDifference excuses the values that match paths from acting on the parts that match parts.
type chartDifference struct{ documentedAs, paths, parts string }

var chartDifferences = []chartDifference{
	{"`node.windowsImage`", `^image\.(repository|tag)$`, `-windows/ebs-plugin$`},
	{"| `controller.batching` |", `^controller\.batching$`, ``},
	{"| `sidecars.volumemodifier.leaderElection` |", `^sidecars\.volumemodifier\.leaderElection`, ``},
	{"| `node.probeDirVolume` |", `\.probeDirVolume$`, ``},
	{"| `controller.envFrom` |", `^controller\.envFrom$`, `^DaemonSet/`},
	{"| `proxy` |", `^proxy\.`, `^DaemonSet/|/(csi-\w+|volumemodifier)$`},
	{"| `leaderElection.enabled: false` |", `\.leaderElection\.enabled$`, ``},
	{"| `controller.enableMetrics` |", `snapshotter\.forceEnable$|volumeModificationFeature\.enabled$`, `^Service(Monitor)?/`},
	{"always serve metrics", `^controller\.enableMetrics$`, `/(csi-snapshotter|volumemodifier)$`},
}

func TestEveryValueOfTheIncumbentsChartActsOnTheSameParts(t *testing.T) {
	folder := os.Getenv(chartVariable)
	if folder == "" {
		t.Skip("set " + chartVariable + " to the absolute path of aws-ebs-csi-driver's chart")
	}
	var schema valueSchema
	testutil.NoError(t, json.Unmarshal([]byte(testutil.ReadFile(t, filepath.Join(folder, "values.schema.json"))), &schema))
	settings := schema.settings("")
	delete(settings, "additionalDaemonSets")
	maps.Copy(settings, schema.Properties["node"].settings("additionalDaemonSets.more."))
	if len(settings) < 200 {
		t.Fatalf("the schema has only %d values", len(settings))
	}

	theirsBefore, oursBefore := render(t, folder), render(t, zonalChart)
	for name, together := range renderings(settings) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			theirs := render(t, folder, together...)
			if together[0].value == "true" && maps.Equal(theirs, theirsBefore) {
				together[0].value = "false"
				theirs = render(t, folder, together...)
			}
			ours := render(t, zonalChart, together...)
			for _, s := range together {
				for _, part := range slices.Sorted(maps.Keys(s.actsOn(theirsBefore, theirs))) {
					if !s.actsOn(oursBefore, ours)[part] && !isDocumented(s.path, part) {
						t.Errorf("%s=%s acts on %s only in aws-ebs-csi-driver's chart", s.path, s.value, part)
					}
				}
			}
		})
	}
}

// A setting has a marker if its value can have one.
type setting struct{ path, value, marker string }

// renderings groups the settings with markers by section, since Helm is slow. Each of the others is rendered alone.
func renderings(samples map[string]string) map[string][]setting {
	groups := map[string][]setting{}
	for i, path := range slices.Sorted(maps.Keys(samples)) {
		s, group := setting{path: path, value: samples[path]}, path
		if strings.Contains(s.value, placeholder) {
			s.marker = strconv.Itoa(47000 + i)
			s.value = strings.ReplaceAll(s.value, placeholder, s.marker)
			// These exclude another value of their section.
			if !strings.HasSuffix(path, ".reservedVolumeAttachments") && !strings.HasSuffix(path, ".minAvailable") {
				group, _, _ = strings.Cut(path, ".")
			}
		}
		groups[group] = append(groups[group], s)
	}
	return groups
}

func (s setting) actsOn(before, after parts) map[string]bool {
	found := map[string]bool{}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after))) {
		if before[name] != after[name] && strings.Contains(after[name], s.marker) {
			found[name] = true
		}
	}
	return found
}

func isDocumented(path, part string) bool {
	return slices.ContainsFunc(chartDifferences, func(d chartDifference) bool {
		return regexp.MustCompile(d.paths).MatchString(path) && regexp.MustCompile(d.parts).MatchString(part)
	})
}

func TestManualListsEachDifferenceOfTheCharts(t *testing.T) {
	page := testutil.ReadFile(t, "../../docs/reference/helm-values.md")
	for _, d := range chartDifferences {
		if !strings.Contains(page, d.documentedAs) {
			t.Errorf("the page lacks %s", d.documentedAs)
		}
	}
}

type valueSchema struct {
	Type       json.RawMessage        `json:"type"`
	Properties map[string]valueSchema `json:"properties"`
}

// settings returns a sample for each value, by path.
func (s valueSchema) settings(prefix string) map[string]string {
	found := map[string]string{}
	for name, child := range s.Properties {
		// A sidecar is named livenessProbe, and so is a probe of the registrar, which goes to Kubernetes whole.
		if sample := sampleFor(name); sample != "" && prefix != "sidecars." {
			found[prefix+name] = sample
			continue
		}
		switch is := func(kind string) bool { return bytes.Contains(child.Type, []byte(kind)) }; {
		case len(child.Properties) > 0:
			maps.Copy(found, child.settings(prefix+name+"."))
		case is("boolean"):
			found[prefix+name] = "true"
		case is("integer"):
			found[prefix+name] = "#"
		case is("string"):
			found[prefix+name] = "m#"
		default:
			found[prefix+name] = "{a: m#}"
		}
	}
	return found
}

func sampleFor(name string) string {
	for end, sample := range samples {
		if strings.HasSuffix(name, end) {
			return sample
		}
	}
	return ""
}

// parts holds each object, as KIND/NAME, and apart from it each of its containers, as KIND/NAME/CONTAINER.
type parts map[string]string

func render(t *testing.T, chart string, settings ...setting) parts {
	t.Helper()
	args := []string{"template", "ebs", chart, "--namespace=kube-system", "--kube-version=1.34.0", "--no-hooks", "--values=-"}
	for _, s := range settings {
		args = append(args, fmt.Sprintf("--set-json=%s=%s", s.path, testutil.Must(yaml.YAMLToJSON([]byte(s.value)))))
	}
	helm := exec.CommandContext(t.Context(), "helm", args...)
	var problems strings.Builder
	helm.Stdin, helm.Stderr = strings.NewReader(everythingOn), &problems
	output, err := helm.Output()
	if err != nil {
		t.Fatalf("%s rejects the values: %s", chart, cmp.Or(problems.String(), err.Error()))
	}
	found := parts{}
	for document := range strings.SplitSeq(string(output), "\n---\n") {
		var object unstructured.Unstructured
		testutil.NoError(t, yaml.Unmarshal([]byte(document), &object.Object))
		name, field := object.GetKind()+"/"+object.GetName(), []string{"spec", "template", "spec", "containers"}
		containers, _, _ := unstructured.NestedSlice(object.Object, field...)
		for _, container := range containers {
			found[fmt.Sprint(name, "/", container.(map[string]any)["name"])] = fmt.Sprint(container)
		}
		unstructured.RemoveNestedField(object.Object, field...)
		found[name] = fmt.Sprint(object.Object)
	}
	return found
}
