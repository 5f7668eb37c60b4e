package operator

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/yaml"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

func newRenderer(env map[string]string) *renderer {
	return &renderer{getenv: func(name string) string { return env[name] }, driverImage: "example.com/team/zonal-driver:v1"}
}

func (r *renderer) try(spec string, secret map[string][]byte) (objects, error) {
	var parsed v1alpha1.ZonalDriverSpec
	cluster := facts{snapshots: true, groupSnapshots: true, volumeMoves: true, volumePolicies: true}
	if err := yaml.UnmarshalStrict([]byte(spec), &parsed); err != nil {
		panic(err)
	}
	if err := cluster.readFromSecret(&corev1.Secret{Data: secret}, "salt"); err != nil {
		return nil, err
	}
	return r.render(parsed, cluster)
}

func pods(all objects) (controller, node corev1.PodTemplateSpec) {
	return testutil.Must(as[appsv1.Deployment](all.find(deploymentKind, controllerName))).Spec.Template,
		testutil.Must(as[appsv1.DaemonSet](all.find(daemonSetKind, nodeName))).Spec.Template
}

func TestEachChangeReachesOnlyThePodsThatNeedIt(t *testing.T) {
	r := newRenderer(nil)
	plainController, plainNode := pods(testutil.Must(r.try("{}", nil)))
	for _, c := range []struct {
		spec, secretKey string
		restarts        string
	}{
		{spec: "logLevel: 4", restarts: "controller node"},
		{spec: "logLevel: 2"},
		{spec: "expansionMode: Offline", restarts: "controller node"},
		{spec: "expansionMode: Online"},
		{spec: "listVolumes: None", restarts: "controller"},
		{spec: "listVolumes: Cluster"},
		{spec: "metrics: true", restarts: "controller node"},
		{spec: "volumeGroupSnapshots: true", restarts: "controller"},
		{spec: "volumeModifier: true", restarts: "controller"},
		{spec: "metadataLabeler: true", restarts: "controller node"},
		{spec: "proxy: true", restarts: "controller"},
		{spec: "node: {selinux: true}", restarts: "node"},
		{spec: "manager: {autoExpand: {enabled: true}}", restarts: "controller node"},
		{spec: "manager: {failover: {enabled: true}}", restarts: "controller"},
		{spec: "manager: {failover: {maxNodes: 5}}"},
		{spec: "topology: {keys: [account]}", restarts: "controller node"},
		{spec: "images: {pullSecrets: [{name: a}]}", restarts: "controller node"},
		{spec: "images: {registrar: {tag: v9}}", restarts: "node"},
		{spec: "images: {snapshotter: {tag: v9}}", restarts: "controller"},
		{spec: "tags: {team: db}", restarts: "controller"},
		{spec: "roleARN: arn:aws:iam::111122223333:role/a", restarts: "controller"},
		{spec: "claimTags: {labels: [team]}", restarts: "controller"},
		{spec: "region: us-west-2", restarts: "controller"},
		{spec: "controller: {tolerations: []}", restarts: "controller"},
		{spec: "controller: {replicas: 3}"},
		{spec: "controller: {sidecarResources: {}}", restarts: "controller"},
		{spec: movesOn, restarts: "controller"},
		{spec: "manager: {volumeMoves: {enabled: false}, resources: {}}"},
		{spec: "node: {nodeAffinity: {}}", restarts: "node"},
		{spec: "node: {kubeletDir: /data/kubelet}", restarts: "node"},
		{spec: "node: {kubeletDir: /var/lib/kubelet/}"},
		{spec: "config: {defaults: {readLagBound: 5s}}", restarts: "controller"},
		{spec: "config: {nodes: [{volumeAttachLimit: 5}]}"},
		{spec: "{storageClasses: [{name: a}], volumeSnapshotClass: {}, adopt: true}"},
		{spec: "{}", secretKey: "access_key", restarts: "controller"},
		{spec: "{}", secretKey: "topology"},
	} {
		controller, node := pods(testutil.Must(r.try(c.spec, map[string][]byte{c.secretKey: []byte("a: {region: us-west-2}")})))
		var restarts []string
		if digest(controller) != digest(plainController) {
			restarts = append(restarts, "controller")
		}
		if digest(node) != digest(plainNode) {
			restarts = append(restarts, "node")
		}
		if got := strings.Join(restarts, " "); got != c.restarts {
			t.Errorf("%+v restarts %q", c, got)
		}
	}
}

func TestNodeWinsOverBackendAndBackendOverDefaults(t *testing.T) {
	all := testutil.Must(newRenderer(nil).try(`
config:
  defaults: {reservedVolumeAttachments: 2, deviceWait: 20s}
  backends:
    - {name: Far, volumeAttachLimit: 10, readLagBound: 30s}
    - {name: rest, deviceWait: 40s}
  nodes:
    - {selector: {matchLabels: {size: big}}, volumeAttachLimit: 50, fsckPolicy: Never}
    - {selector: {matchExpressions: [{key: size, operator: Exists}]}, fsckPolicy: Auto}
`, map[string][]byte{"topology": []byte(`
far: {region: us-east-1, topologySelector: [{matchLabelExpressions: [{key: site, values: [far]}]}]}
near: {region: eu-west-1}
rest: {region: us-west-2, default: true}`)}))
	rules := rulesIn(all.find("ConfigMap", nodeConfigName))
	for want, node := range map[string]map[string]string{
		"--device-wait=40s --reserved-volume-attachments=2 --volume-attach-limit=-1":                     nil,
		"--device-wait=20s --reserved-volume-attachments=2 --volume-attach-limit=-1":                     {"topology.kubernetes.io/region": "eu-west-1"},
		"--device-wait=20s --reserved-volume-attachments=-1 --volume-attach-limit=10":                    {"site": "far"},
		"--device-wait=20s --fsck-policy=auto --reserved-volume-attachments=-1 --volume-attach-limit=50": {"site": "far", "size": "big"},
	} {
		if got := strings.Join(rules.For(node), " "); got != want {
			t.Errorf("%v: got %s, want %s", node, got, want)
		}
	}
	if controller, _ := pods(all); !slices.Contains(controller.Spec.Containers[0].Args, "--backend-read-lag-bound=Far=30s") {
		t.Errorf("got %v", controller.Spec.Containers[0].Args)
	}
}

func TestImagesComeFromTheSpecThenTheMirrorThenTheOperator(t *testing.T) {
	sum := "sha256:" + strings.Repeat("a", 64)
	controller, _ := pods(testutil.Must(newRenderer(map[string]string{"RELATED_IMAGE_ATTACHER": "example.com:5000/attacher:v1@" + sum}).try(`
images:
  mirror: mirror.example.com/csi/
  provisioner: {tag: v9}
  resizer: {repository: own.example.com/resizer, tag: "`+sum+`"}`, nil)))
	for i, want := range []string{
		"mirror.example.com/csi/team/zonal-driver:v1", "mirror.example.com/csi/sig-storage/csi-provisioner:v9",
		"mirror.example.com/csi/attacher@" + sum, "own.example.com/resizer@" + sum,
	} {
		if got := controller.Spec.Containers[i].Image; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	for own, want := range map[string]string{
		"a.example.com:5000/zonal-operator/zonal-operator:v2@" + sum: "a.example.com:5000/zonal-operator/zonal-driver:v2", "zonal-operator/proxy:1": "",
	} {
		if got := driverImageFor(own); got != want {
			t.Errorf("%s: got %q", own, got)
		}
	}
}

func TestClassesAreTheShippedOneUnlessTheSpecListsItsOwn(t *testing.T) {
	r := newRenderer(nil)
	for spec, want := range map[string]string{
		"{}": "StorageClass zonal", "storageClasses: []": "",
		"{storageClasses: [{name: a}, {name: b}], volumeSnapshotClass: {name: c}}": "StorageClass a,StorageClass b,VolumeSnapshotClass c",
	} {
		var classes []string
		for _, o := range testutil.Must(r.try(spec, nil)) {
			if keyOf(o).isClass() {
				classes = append(classes, keyOf(o).String())
			}
		}
		if got := strings.Join(classes, ","); got != want {
			t.Errorf("%s: got %q", spec, got)
		}
	}
	class := testutil.Must(as[storagev1.StorageClass](testutil.Must(r.try("storageClasses: [{name: a, default: true, parameters: {Type: io2}}]", nil)).find(storageClassKind, "a")))
	if digest(class.Parameters) != digest(map[string]string{"Type": "io2", "encrypted": "true"}) || len(class.Annotations) != 1 {
		t.Errorf("got %+v", class)
	}
}

func TestSpecThatWouldStopTheDriverIsRejected(t *testing.T) {
	for spec, want := range map[string]string{
		"claimTags: {annotations: ['*']}":                   "spec.claimTags.annotations",
		"topology: {labels: [topology.kubernetes.io/Zone]}": "spec.topology.labels",
		"topology: {labels: [rack-]}":                       "spec.topology.labels",
		"tags: {CSIVolumeName: a}":                          "spec.tags",
		`tags: {"a=b": c}`:                                  "equals sign",
		`tags: {a: "{{ .PVCName"}`:                          "spec.tags",
		"config: {defaults: {readLagBound: 0s}}":            "readLagBound",
		"config: {nodes: [{deviceWait: 0s}]}":               "deviceWait",
		"config: {nodes: [{selector: {matchExpressions: [{key: a, operator: Near}]}}]}": "nodes[0].selector",
	} {
		if _, err := newRenderer(nil).try(spec, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

func TestSpecWithTwoMistakesAlwaysGivesTheSameError(t *testing.T) {
	spec := v1alpha1.ZonalDriverSpec{ClaimTags: v1alpha1.ClaimTags{Labels: []string{"a="}, Annotations: []string{"*"}}}
	if _, err := controllerFlags(v1alpha1.ZonalDriverSpec{ClaimTags: v1alpha1.ClaimTags{Labels: spec.ClaimTags.Labels}}); err == nil {
		t.Fatal("the labels are valid")
	}
	for range 100 {
		if _, err := controllerFlags(spec); err == nil || !strings.Contains(err.Error(), "spec.claimTags.annotations") {
			t.Fatalf("got %v", err)
		}
	}
}

func TestSettingsReachThePluginWhenAComponentPatchesASidecar(t *testing.T) {
	r := newRenderer(nil)
	r.manifests.componentDir = t.TempDir()
	const component = `
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: ebs-csi-controller, namespace: kube-system}
      spec: {template: {spec: {containers: [{name: csi-attacher, workingDir: /tmp}]}}}
`
	if err := os.WriteFile(filepath.Join(r.manifests.componentDir, "kustomization.yaml"), []byte(component), 0o600); err != nil {
		t.Fatal(err)
	}
	controller, _ := pods(testutil.Must(r.try("{region: eu-west-1, tags: {team: db}}", nil)))
	for _, c := range controller.Spec.Containers {
		tags, region := slices.Contains(c.Args, "--extra-tags=team=db"), slices.Contains(c.Env, corev1.EnvVar{Name: "AWS_REGION", Value: "eu-west-1"})
		if want := c.Name == pluginName; tags != want || region != want {
			t.Errorf("%s has the tags: %t, the region: %t", c.Name, tags, region)
		}
	}
}

func TestComponentIsReadAsAConfigMapIsMountedAndAgainWhenItChanges(t *testing.T) {
	r, dir := newRenderer(nil), t.TempDir()
	r.manifests.componentDir = dir
	file := filepath.Join(dir, "..2026", "kustomization.yaml")
	if err := os.Mkdir(filepath.Dir(file), 0o750); err != nil || os.Symlink(file, filepath.Join(dir, "kustomization.yaml")) != nil {
		t.Fatal("cannot lay out the folder", err)
	}
	for _, site := range []string{"north", "south"} {
		if err := os.WriteFile(file, []byte("{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, commonAnnotations: {site: "+site+"}}"), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, node := pods(testutil.Must(r.try("{}", nil))); node.Annotations["site"] != site {
			t.Errorf("got %v, want %s", node.Annotations, site)
		}
	}
}
