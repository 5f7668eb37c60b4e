package deploy

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/yaml"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
)

func TestValuesAreReadAsPeopleTypeThem(t *testing.T) {
	sandbox.NeedTools(t, "helm")
	for name, c := range map[string]struct{ typed, meant string }{
		"empty sections":    {"image:\ncontroller:\nnode:\nsidecars:\nproxy:\nawsAccessSecret:\nstorageClasses:\nadditionalDaemonSets:\ncustomLabels:", ""},
		"empty subsections": {"controller: {serviceAccount: null, env: null}\nsidecars: {resizer: null, attacher: {image: null}}", ""},
		"empty settings":    {`{image: {tag: ""}, controller: {replicaCount: null, region: null}, node: {tolerateAllTaints: null, volumeAttachLimit: ""}}`, ""},
		"quoted numbers": {
			`{controller: {replicaCount: "010", updateStrategy: {rollingUpdate: {maxUnavailable: "2"}}}, node: {volumeAttachLimit: " 25 ", logLevel: "0"}}`,
			`{controller: {replicaCount: 10, updateStrategy: {rollingUpdate: {maxUnavailable: 2}}}, node: {volumeAttachLimit: 25, logLevel: 0}}`,
		},
		"quoted switches": {`node: {selinux: "True", hostNetwork: "false", tolerateAllTaints: "No"}`, `node: {selinux: true, tolerateAllTaints: false}`},
		"unquoted text": {
			`{image: {tag: 20260101}, controller: {k8sTagClusterId: 111122223333, podLabels: {a: true}, env: [{name: A, value: 5000000}]}}`,
			`{image: {tag: "20260101"}, controller: {k8sTagClusterId: "111122223333", podLabels: {a: "true"}, env: [{name: A, value: "5000000"}]}}`,
		},
		"case and spaces": {
			`{expansionMode: Offline, controller: {region: " US-West-2 ", defaultFsType: XFS, listVolumes: " None"}, node: {kubeletPath: /k/}}`,
			`{expansionMode: offline, controller: {region: us-west-2, defaultFsType: xfs, listVolumes: none}, node: {kubeletPath: /k}}`,
		},
		"the manager":      {`manager: {volumeMoves: {enabled: " Yes"}, logLevel: "2", resources: null}`, movesOn},
		"an empty manager": {"manager:\n  volumeMoves:\n  autoExpand:\n  failover:", ""},
		"the manager's features": {
			`manager: {autoExpand: {enabled: "On"}, failover: {enabled: "TRUE", maxNodes: " 010 "}}`,
			`manager: {autoExpand: {enabled: true}, failover: {enabled: true, maxNodes: 10}}`,
		},
		"an override that changes nothing": {autoExpandOn + "\nnode: {namespaceOverride: kube-system}", autoExpandOn},
		"Windows file":                     {"\ufeffcontroller:\r\n  region: us-west-2\r\n", `controller: {region: us-west-2}`},
		"a period that is too short":       {`nodeAllocatableUpdatePeriodSeconds: 5`, `nodeAllocatableUpdatePeriodSeconds: 10`},
		"0 for unset":                      {`node: {volumeAttachLimit: 0, reservedVolumeAttachments: 2}`, `node: {reservedVolumeAttachments: 2}`},
		"an empty argument":                {`controller: {additionalArgs: [""]}`, ""},
		"pull secrets":                     {`imagePullSecrets: [{name: a}]`, `imagePullSecrets: [a]`},
		"already the case":                 {`{controller: {batching: true}, node: {enableWindows: true}}`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			equal(t, charted(t, c.typed), charted(t, c.meant))
		})
	}
}

func TestNullRemovesAKubernetesDefault(t *testing.T) {
	pod := charted(t, `controller: {affinity: null, securityContext: {runAsUser: null}, resources: {limits: null}}`).controller(t)
	if pod.Affinity != nil || pod.SecurityContext.RunAsUser != nil || pod.Containers[0].Resources.Limits != nil || !*pod.SecurityContext.RunAsNonRoot {
		t.Errorf("got %v", pod)
	}
}

func TestChartRefusesWhatItCannotHonourAndNamesIt(t *testing.T) {
	sandbox.NeedTools(t, "helm")
	for values, want := range map[string]string{
		`controler: {}`:                        "controler",
		`controller: {replicas: 3}`:            "replicas",
		`sidecars: {resizer: {imag: {}}}`:      "imag",
		`storageClasses: [{name: a, type: b}]`: "type",
		`controller: {replicaCount: two}`:      "replicaCount",
		`controller: {region: us-west-2a}`:     "region",
		`controller: {defaultFsType: fat}`:     "defaultFsType",
		`controller: {listVolumes: off}`:       "listVolumes",
		`manager: {volumeMoves: true}`:         "volumeMoves",
		`manager: {enabled: true}`:             "enabled",
		`node: {selinux: maybe}`:               "selinux",
		`node: {kubeletPath: kubelet}`:         "kubeletPath",
		`image: {tag: 1.10}`:                   "tag",

		`controller: {extraVolumeTags: {a: "b,c=d"}}`:   "controller.extraVolumeTags.a has a comma",
		`controller: {httpEndpoint: "8080"}`:            "httpEndpoint",
		`controller: {loggingFormat: xml}`:              "loggingFormat",
		`node: {otelTracing: {endpoint: a}}`:            "endpoint",
		`volumeSnapshotClasses: [{name: a}, {name: a}]`: "two classes named a",
		`a1CompatibilityDaemonSet: true`:                "a1 instances",

		`image: {repository: public.ecr.aws/ebs-csi-driver/aws-ebs-csi-driver}`: "is not Zonal",
		`node: {volumeAttachLimit: 9, reservedVolumeAttachments: 1}`:            "exclude each other",
		`proxy: {configMap: a, http_proxy: "http://proxy.test"}`:                "one or the other",
		`storageClasses: [{name: a, parameters: {encrypted: null}}]`:            "encrypted",
		`storageClasses: [{name: Fast Disks}]`:                                  "Fast Disks",
		`storageClasses: [{name: a}, {name: a}]`:                                "two classes named a",

		`manager: {autoExpand: true}`:                       "autoExpand",
		`manager: {failover: {maxNodes: 10%}}`:              "maxNodes",
		`manager: {failover: {enabled: true, maxNodes: 0}}`: "manager.failover.maxNodes is 0",
		autoExpandOn + "\nnode: {namespaceOverride: nodes}": "node.namespaceOverride is nodes",
	} {
		t.Run(values, func(t *testing.T) {
			t.Parallel()
			if _, err := template(t, values); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}

func TestValuesOfAnOptionalSidecarAreCheckedOnlyIfItRuns(t *testing.T) {
	const values = `sidecars: {volumemodifier: {resource: {}, image: {repo: a}, additionalArgs: --v=4}, metadataLabeler: {logLevel: debug}}`
	equal(t, charted(t, values), charted(t, ""))
	_, err := template(t, values, "--set=controller.volumeModificationFeature.enabled=true,sidecars.metadataLabeler.enabled=true")
	for _, want := range []string{"volumemodifier.resource is not", "volumemodifier.image.repo is not", "volumemodifier.additionalArgs must", "metadataLabeler.logLevel is debug"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestChartGivesAllItsRefusalsAtOnce(t *testing.T) {
	_, err := template(t, `
image: {repository: public.ecr.aws/ebs-csi-driver/aws-ebs-csi-driver}
controller: {region: us-west-2a}
additionalDaemonSets: {big: {volumeAttachLimit: 9, reservedVolumeAttachments: 1}}
volumeSnapshotClasses: [{name: a}, {name: a}]`)
	for _, want := range []string{"validation.yaml", "image.repository", "controller.region", "additionalDaemonSets.big.", "volumeSnapshotClasses"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLeaderElectionStaysOnWhereItIsNeeded(t *testing.T) {
	const off = "\nsidecars: {attacher: {leaderElection: {enabled: false}}, resizer: {leaderElection: {enabled: false}}}"
	equal(t, charted(t, off), charted(t, ""))
	alone := charted(t, `controller: {replicaCount: 1, volumeModificationFeature: {enabled: true}}`+off).controller(t)
	hasArgs(t, container(t, alone, "csi-attacher"), "--leader-election=false")
	hasArgs(t, container(t, alone, "csi-resizer"), "--leader-election=true")
}

func TestHelmTemplatesAreRenderedAndOtherProgramsAreNot(t *testing.T) {
	o := charted(t, `
global: {account: "111122223333", cluster: prod}
controller:
  k8sTagClusterId: '{{ printf "%s-%s" .Values.global.cluster .Release.Name }}'
  extraVolumeTags: {pvc: "{{ .PVCName }}"}
  serviceAccount: {annotations: {role: "arn:aws:iam::{{ .Values.global.account }}:role/ebs"}}
  podAnnotations:
    "{{ .Values.global.cluster }}/key": '{{ upper "a" }}'
    escaped: '{{ "{{ .Data }}" }}'
    vault: '{{ with secret "aws" }}{{ .Data.key }}{{ end }}'
node: {podAnnotations: {as-typed: "{{ .Release.Name }}"}}
storageClasses: [{name: a, parameters: {tagSpecification_1: "ns={{ .PVCNamespace }}"}}]`)
	hasArgs(t, container(t, o.controller(t), "ebs-plugin"), "--k8s-tag-cluster-id=prod-ebs", "--extra-tags=pvc={{ .PVCName }}")
	equal(t, get[corev1.ServiceAccount](t, o, "ServiceAccount/ebs-csi-controller-sa").Annotations["role"], "arn:aws:iam::111122223333:role/ebs")
	equal(t, get[appsv1.Deployment](t, o, controllerKey).Spec.Template.Annotations, map[string]string{
		"prod/key": "A", "escaped": "{{ .Data }}", "vault": `{{ with secret "aws" }}{{ .Data.key }}{{ end }}`,
	})
	equal(t, get[appsv1.DaemonSet](t, o, nodeKey).Spec.Template.Annotations["as-typed"], "{{ .Release.Name }}")
	equal(t, get[storagev1.StorageClass](t, o, "StorageClass/a").Parameters["tagSpecification_1"], "ns={{ .PVCNamespace }}")
}

// switches lists the booleans of a section of the values, by path.
func switches(section map[string]any, prefix string, found map[string]bool) {
	for key, value := range section {
		switch value := value.(type) {
		case bool:
			found[prefix+key] = value
		case map[string]any:
			// These go to Kubernetes whole.
			if !strings.HasSuffix(key, "ecurityContext") {
				switches(value, prefix+key+".", found)
			}
		}
	}
}

func TestEverySwitchActsOrIsRefused(t *testing.T) {
	var defaults map[string]any
	if err := yaml.Unmarshal([]byte(testutil.ReadFile(t, chart+"/values.yaml")), &defaults); err != nil {
		t.Fatal(err)
	}
	found := map[string]bool{}
	switches(defaults, "", found)
	// Some switches act only beside these.
	const values = `{controller: {enableMetrics: true, replicaCount: 1}, node: {enableMetrics: true}, sidecars: {snapshotter: {forceEnable: true}}}`
	found["controller.enableMetrics"], found["node.enableMetrics"], found["sidecars.snapshotter.forceEnable"] = true, true, true
	delete(found, "zonalSnapshotClass.enabled")
	equal(t, len(charted(t, `zonalSnapshotClass: {enabled: false}`, withSnapshotKinds).keys("VolumeSnapshotClass")), 0)
	before, err := template(t, values)
	if err != nil {
		t.Fatal(err)
	}
	for path, on := range found {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			after, err := template(t, values, fmt.Sprintf("--set=%s=%t", path, !on))
			if bytes.Equal(after, before) {
				t.Error("it changes nothing")
			}
			if err != nil && !strings.Contains(err.Error(), path+" is ") {
				t.Error("the error does not name it:", err)
			}
		})
	}
}

func TestATemplateWithFunctionsOfVaultsAgentStaysAsTyped(t *testing.T) {
	o := charted(t, `controller: {podAnnotations: {a: '{{ env "X" }}', b: '{{ key "x" }}', c: '{{ upper "key x" }}'}}`)
	equal(t, get[appsv1.Deployment](t, o, controllerKey).Spec.Template.Annotations, map[string]string{"a": `{{ env "X" }}`, "b": `{{ key "x" }}`, "c": "KEY X"})
}
