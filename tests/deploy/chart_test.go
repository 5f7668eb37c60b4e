package deploy

import (
	"path/filepath"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/zonal-csi/zonal/internal/testutil"
)

const (
	withSnapshotKinds = "--api-versions=snapshot.storage.k8s.io/v1"
	// withoutWindows leaves out the one workload that the kustomize manifests lack.
	withoutWindows = "--set=node.enableWindows=false"
)

// dropHelmLabels removes them in place, from selectors too.
func dropHelmLabels(value any) {
	switch value := value.(type) {
	case map[string]any:
		for _, label := range []string{
			"app.kubernetes.io/component", "app.kubernetes.io/instance", "app.kubernetes.io/managed-by", "app.kubernetes.io/version", "helm.sh/chart",
		} {
			delete(value, label)
		}
		for _, child := range value {
			dropHelmLabels(child)
		}
	case []any:
		for _, child := range value {
			dropHelmLabels(child)
		}
	}
}

func TestChartIsValidWithEachSampleOfValues(t *testing.T) {
	for _, path := range glob(t, chart+"/ci/*-values.yaml") {
		t.Run(filepath.Base(path), func(t *testing.T) { checkSound(t, charted(t, testutil.ReadFile(t, path), withoutWindows)) })
	}
}

func TestChartsSelectorsAreThoseThatAnUpgradeInPlaceNeeds(t *testing.T) {
	o := charted(t, `{nameOverride: ebs-driver, customLabels: {team: a}, additionalDaemonSets: {big: {}}, controller: {podLabels: {app: other}}}`)
	selector := func(app string) map[string]string {
		return map[string]string{"app": app, "app.kubernetes.io/name": "ebs-driver", "app.kubernetes.io/instance": "ebs"}
	}
	controller := get[appsv1.Deployment](t, o, controllerKey).Spec
	equal(t, controller.Selector.MatchLabels, selector("ebs-csi-controller"))
	equal(t, controller.Template.Labels["app"], "ebs-csi-controller")
	for _, name := range []string{"ebs-csi-node", "ebs-csi-node-big"} {
		equal(t, get[appsv1.DaemonSet](t, o, "DaemonSet/"+name).Spec.Selector.MatchLabels, selector(name))
	}
}

func TestTopologyValuesReachBothWorkloads(t *testing.T) {
	o := charted(t, `topology: {keys: [region, account], labels: [example.com/rack], segments: {example.com/row: 7, example.com/site: north}}`)
	for _, pod := range []corev1.PodSpec{o.controller(t), o.node(t)} {
		hasArgs(t, container(t, pod, "ebs-plugin"),
			"--topology-keys=region,account", "--topology-labels=example.com/rack", "--topology-segments=example.com/row=7,example.com/site=north")
	}
}

func TestAnAdditionalDaemonSetStartsFromTheNodesValues(t *testing.T) {
	o := charted(t, `
node: {reservedVolumeAttachments: 2, hostNetwork: true, logLevel: 4, nodeSelector: {pool: a, size: small}}
additionalDaemonSets:
  big: {volumeAttachLimit: 0, hostNetwork: false, nodeSelector: {size: big}}`)
	big := get[appsv1.DaemonSet](t, o, nodeKey+"-big").Spec.Template.Spec
	equal(t, big.NodeSelector, map[string]string{corev1.LabelOSStable: "linux", "pool": "a", "size": "big"})
	equal(t, big.Containers[0].Args[3:], []string{"--volume-attach-limit=0", "--v=4"})
	equal(t, o.node(t).Containers[0].Args[3:], []string{"--reserved-volume-attachments=2", "--v=4"})
	equal(t, []bool{o.node(t).HostNetwork, big.HostNetwork}, []bool{true, false})
}

func TestNodeComponentOnly(t *testing.T) {
	equal(t, charted(t, `{nodeComponentOnly: true, controller: {enableMetrics: true}}`).keys(), []string{
		"ClusterRole/ebs-csi-node-role", "ClusterRoleBinding/ebs-csi-node-getter-binding", nodeKey, windowsKey, "ServiceAccount/ebs-csi-node-sa",
	})
}

func TestAValueReplacesADefaultThatItCannotStandBeside(t *testing.T) {
	o := charted(t, `
controller:
  updateStrategy: {type: Recreate}
  socketDirVolume: {hostPath: {path: /run/zonal}}
  env: [{name: AWS_EC2_ENDPOINT, value: "https://ec2.test"}]
storageClasses: [{name: zonal, parameters: {type: io2}}]`)
	equal(t, get[appsv1.Deployment](t, o, controllerKey).Spec.Strategy, appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType})
	equal(t, volume(t, o.controller(t), "socket-dir").VolumeSource, corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/run/zonal"}})
	equal(t, o.controller(t).Containers[0].Env[4:], []corev1.EnvVar{{Name: "AWS_EC2_ENDPOINT", Value: "https://ec2.test"}})
	equal(t, get[storagev1.StorageClass](t, o, "StorageClass/zonal").Parameters, map[string]string{"type": "io2"})
}

func TestChartFitsWhatTheClusterHas(t *testing.T) {
	old := charted(t, `controller: {enableMetrics: true}`, "--kube-version=v1.32.9-eks-1234567")
	equal(t, get[storagev1.CSIDriver](t, old, "CSIDriver/ebs.csi.aws.com").Spec.NodeAllocatableUpdatePeriodSeconds, nil)
	equal(t, len(old.keys("ServiceMonitor")), 0)

	monitored := charted(t, `{controller: {enableMetrics: true}, node: {enableMetrics: true}}`, "--api-versions=monitoring.coreos.com/v1")
	for _, key := range monitored.keys("Service") {
		service := get[corev1.Service](t, monitored, key)
		app, _, err := unstructured.NestedString(monitored["ServiceMonitor/"+service.Name], "spec", "selector", "matchLabels", "app")
		if err != nil || app != service.Labels["app"] {
			t.Errorf("the monitor of %s selects %q (%v)", key, app, err)
		}
	}
	equal(t, len(monitored.keys("ServiceMonitor")), 9)
}

func TestAForcedSnapshotterBringsNoClassThatTheClusterWouldReject(t *testing.T) {
	o := charted(t, `sidecars: {snapshotter: {forceEnable: true}}`)
	container(t, o.controller(t), "csi-snapshotter")
	equal(t, len(o.keys("VolumeSnapshotClass")), 0)
}

func TestValuesBecomeTheDriversSettings(t *testing.T) {
	o := charted(t, testutil.ReadFile(t, chart+"/ci/everything-values.yaml"))
	controller := container(t, o.controller(t), "ebs-plugin")
	hasArgs(t, controller, "--extra-tags=claim={{ .PVCName }},team=storage", "--http-endpoint=0.0.0.0:8080", "--user-agent-extra=helm",
		"--enable-node-local-volumes", "--aws-sdk-debug-log", "--logging-format=json", "--enable-otel-tracing")
	equal(t, variable(t, controller, "OTEL_SERVICE_NAME").Value, "ebs-csi-controller")
	equal(t, variable(t, controller, "OTEL_EXPORTER_OTLP_ENDPOINT").Value, "http://collector.example.com:4317")
	equal(t, get[corev1.Service](t, o, "Service/ebs-csi-controller").Spec.Ports[0].Port, 8080)
	hasArgs(t, container(t, o.node(t), "ebs-plugin"), "--metadata-sources=kubernetes,imds", "--legacy-xfs", "--logging-format=json")
}

func TestThePluginToleratesTheTaintThatItLifts(t *testing.T) {
	tolerations := charted(t, `node: {tolerateAllTaints: false}`).node(t).Tolerations
	if !slices.Contains(tolerations, corev1.Toleration{Key: "ebs.csi.aws.com/agent-not-ready", Operator: corev1.TolerationOpExists}) {
		t.Errorf("got %v", tolerations)
	}
}

func TestWithoutMutationTheNodeNeitherMayNorTriesToPatch(t *testing.T) {
	o := charted(t, `node: {serviceAccount: {disableMutation: true}}`)
	equal(t, get[rbacv1.ClusterRole](t, o, "ClusterRole/ebs-csi-node-role").Rules[0].Verbs, []string{"get"})
	equal(t, variable(t, container(t, o.node(t), "ebs-plugin"), "DISABLE_TAINT_WATCHER").Value, "true")
}
