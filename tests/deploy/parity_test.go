package deploy

import (
	"maps"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/zonal-csi/zonal/internal/operator"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// An offer says how the chart and the operator turn on what a kustomize component does.
type offer struct {
	component string
	// after are the components that it needs.
	after []string
	// values are the chart's, as PATH=VALUE. cluster are the flags that tell Helm what the cluster has.
	values, cluster []string
	// spec is the ZonalDriver's, and kinds are those that the operator finds in the cluster.
	spec  string
	kinds []string
}

// offers are in an order in which kustomize can apply them all.
func offers() []offer {
	return []offer{
		{component: "account-topology", values: []string{"topology.keys={account}"}, spec: "topology: {keys: [account]}"},
		{component: "before-1.33", cluster: []string{"--kube-version=1.32.0"}},
		// Where this kind is missing, only the chart drops ENABLE_VAC_FALLBACK, which upstream's sidecars ignore.
		{component: "before-1.27", after: []string{"before-1.33"}, cluster: []string{"--kube-version=1.26.0", "--api-versions=storage.k8s.io/v1/VolumeAttributesClass"}},
		{component: "kubelet-dir", values: []string{"node.kubeletPath=/var/lib/k0s/kubelet"}, spec: "node: {kubeletDir: /var/lib/k0s/kubelet}"},
		{component: "metrics", values: []string{"controller.enableMetrics=true", "node.enableMetrics=true"}, spec: "metrics: true"},
		{component: "offline-expansion", values: []string{"expansionMode=offline"}, spec: "expansionMode: Offline"},
		{component: "openshift", values: []string{"openshift=true"}, kinds: []string{"SecurityContextConstraints"}},
		{component: "proxy", values: []string{"proxy.configMap=ebs-csi-proxy", "proxy.caConfigMap=ebs-csi-ca"}, spec: "proxy: true"},
		{component: "selinux", values: []string{"node.selinux=true"}, spec: "node: {selinux: true}"},
		{component: "snapshots", cluster: []string{withSnapshotKinds}, spec: "volumeSnapshotClass: {}", kinds: []string{"VolumeSnapshotClass"}},
		{
			component: groupComponent, after: []string{"snapshots"},
			values: []string{"volumeGroupSnapshots=true"}, spec: "volumeGroupSnapshots: true", kinds: []string{"VolumeGroupSnapshotClass"},
		},
		{component: "volume-modifier", values: []string{"controller.volumeModificationFeature.enabled=true"}, spec: "volumeModifier: true"},
		{
			component: "metadata-labeler", spec: "metadataLabeler: true",
			values: []string{"sidecars.metadataLabeler.enabled=true", `node.metadataSources=imds\,metadata-labeler\,kubernetes`},
		},
		{component: "manager"},
		managerOffer("volume-moves", "volumeMoves", "VolumeMove", "snapshots"),
		managerOffer("auto-expand", "autoExpand", "VolumePolicy"),
		managerOffer("snapshot-schedules", "snapshotSchedules", "VolumePolicy", "snapshots"),
		managerOffer("failover", "failover", ""),
		{component: "volume-policies"},
	}
}

func managerOffer(component, key, kind string, after ...string) offer {
	return offer{
		component: component, after: append(after, "manager"),
		values: []string{"manager." + key + ".enabled=true"}, spec: "manager: {" + key + ": {enabled: true}}", kinds: []string{kind},
	}
}

// isPart is true of the components that only serve others, and do nothing alone.
func (o offer) isPart() bool { return o.component == "manager" || o.component == "volume-policies" }

func componentsOf(chosen []offer) (names []string) {
	for _, o := range chosen {
		names = append(names, o.component)
	}
	return names
}

func TestEveryComponentIsOfferedByTheChartAndTheOperator(t *testing.T) {
	equal(t, slices.Sorted(slices.Values(componentsOf(offers()))), folders(t, "components"))
}

// A field or value that turns a feature on needs a component and an offer. The lists hold those that do not.
func TestEveryFieldOfTheOperatorIsAComponentOrASetting(t *testing.T) {
	var offered []string
	props := resourceSchema(t)
	for _, o := range offers() {
		testutil.NoError(t, admit(t, props, "metadata: {name: cluster}\nspec: {"+o.spec+"}"))
		for path := range leaves(t, o.spec) {
			offered = append(offered, path)
		}
	}
	expectEachIsKnown(t, fieldsOf("", props.Properties["spec"]), offered, []string{
		"adopt",
		// Flags of the driver and the manager.
		"claimTags", "clusterID", "config", "listVolumes", "logLevel", "manager.failover.maxNodes", "tags", "topology.labels",
		// Fields of the manifests' objects.
		"controller.env", "controller.nodeAffinity", "controller.replicas", "controller.resources", "controller.sidecarResources", "controller.tolerations",
		"node.env", "node.nodeAffinity", "node.resources", "node.sidecarResources", "node.tolerations",
		"images", "manager.resources", "region", "roleARN", "storageClasses",
	})
}

func TestEverySwitchOfTheChartIsAComponentOrASetting(t *testing.T) {
	var switches, offered []string
	for path, value := range leaves(t, testutil.ReadFile(t, chart+"/values.yaml")) {
		// Every pod has these, and every sidecar the second.
		if _, isSwitch := value.(bool); isSwitch && !strings.Contains(strings.ToLower(path), "securitycontext.") && !strings.Contains(path, ".leaderElection.") {
			switches = append(switches, path)
		}
	}
	for _, o := range offers() {
		for _, value := range o.values {
			path, _, _ := strings.Cut(value, "=")
			offered = append(offered, path)
		}
	}
	expectEachIsKnown(t, switches, offered, []string{
		// Flags and variables of the driver and the sidecars.
		"controller.enableNodeLocalVolumes", "controller.extraCreateMetadata", "controller.sdkDebugLog", "debugLogs", "fips", "node.legacyXFS",
		// Fields of the manifests' objects, and objects to leave out.
		"controller.enablePrometheusAnnotations", "controller.podDisruptionBudget", "controller.serviceAccount",
		"node.enableLinux", "node.enablePrometheusAnnotations", "node.hostNetwork", "node.serviceAccount", "node.tolerateAllTaints",
		"defaultStorageClass", "nodeComponentOnly", "useOldCSIDriver", "zonalSnapshotClass", "zonalStorageClass",
		// The component snapshots, where Helm cannot see the cluster.
		"sidecars.snapshotter.forceEnable",
		// Only the chart has ServiceMonitors and aws-ebs-csi-driver's plugin for Windows: see docs/explanation/limitations.md.
		"controller.serviceMonitor", "node.serviceMonitor", "node.windowsHostProcess",
	})
}

func expectEachIsKnown(t *testing.T, paths, offered, settings []string) {
	t.Helper()
	within := func(path, parent string) bool { return strings.HasPrefix(path+".", parent+".") }
	for _, path := range paths {
		if !slices.ContainsFunc(slices.Concat(offered, settings), func(known string) bool { return within(path, known) }) {
			t.Errorf("%s is in no offer: give it a component and the same in the chart and the operator, or list it as a setting", path)
		}
	}
	for _, setting := range settings {
		if !slices.ContainsFunc(paths, func(path string) bool { return within(path, setting) }) {
			t.Errorf("%s is listed as a setting, and does not exist", setting)
		}
	}
}

func fieldsOf(path string, props apiextensions.JSONSchemaProps) (paths []string) {
	if len(props.Properties) == 0 {
		return []string{path[1:]}
	}
	for name, child := range props.Properties {
		paths = append(paths, fieldsOf(path+"."+name, child)...)
	}
	return paths
}

// leaves returns a YAML document's values by their dotted paths.
func leaves(t *testing.T, document string) map[string]any {
	t.Helper()
	var root map[string]any
	testutil.NoError(t, yaml.Unmarshal([]byte(document), &root))
	found := map[string]any{}
	var walk func(prefix string, fields map[string]any)
	walk = func(prefix string, fields map[string]any) {
		for name, value := range fields {
			if inner, _ := value.(map[string]any); len(inner) > 0 {
				walk(prefix+name+".", inner)
			} else {
				found[prefix+name] = value
			}
		}
	}
	walk("", root)
	return found
}

func TestKustomizeTheChartAndTheOperatorRenderAlike(t *testing.T) {
	cases := map[string][]offer{"base": nil, "all": offers()}
	for _, o := range slices.DeleteFunc(offers(), offer.isPart) {
		cases[o.component] = slices.DeleteFunc(offers(), func(other offer) bool {
			return other.component != o.component && !slices.Contains(o.after, other.component)
		})
	}
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			want := withSortedFlags(kustomized(t, componentsOf(cases[name])))
			t.Run("chart", func(t *testing.T) { equal(t, withSortedFlags(chartedWith(t, cases[name])), want) })
			t.Run("operator", func(t *testing.T) { expectOperatorRenders(t, cases[name], want) })
		})
	}
}

// chartedWith leaves out what only Helm needs.
func chartedWith(t *testing.T, chosen []offer) objects {
	t.Helper()
	flags := []string{withoutWindows}
	for _, o := range chosen {
		flags = append(flags, o.cluster...)
		for _, value := range o.values {
			flags = append(flags, "--set="+value)
		}
	}
	return withoutHelmMetadata(t, charted(t, "", flags...))
}

func withoutHelmMetadata(t *testing.T, o objects) objects {
	t.Helper()
	for _, object := range o {
		dropHelmLabels(object)
	}
	for _, key := range o.keys("CustomResourceDefinition") {
		policy, _, _ := unstructured.NestedString(o[key], "metadata", "annotations", "helm.sh/resource-policy")
		equal(t, policy, "keep")
		unstructured.RemoveNestedField(o[key], "metadata", "annotations", "helm.sh/resource-policy")
		unstructured.RemoveNestedField(o[key], "metadata", "labels")
	}
	return o
}

func operated(t *testing.T, chosen []offer) objects {
	t.Helper()
	var spec v1alpha1.ZonalDriverSpec
	var kinds []string
	for _, o := range chosen {
		testutil.NoError(t, yaml.UnmarshalStrict([]byte(o.spec), &spec))
		kinds = append(kinds, o.kinds...)
	}
	rendered, err := operator.Render(spec, kinds...)
	testutil.NoError(t, err)
	var documents []byte
	for _, object := range rendered {
		unstructured.RemoveNestedField(object.Object, "metadata", "labels", "app.kubernetes.io/managed-by")
		documents = append(append(documents, "---\n"...), testutil.Must(yaml.Marshal(object.Object))...)
	}
	return parse(t, documents)
}

// expectOperatorRenders allows only the differences that it names.
func expectOperatorRenders(t *testing.T, chosen []offer, kustomize objects) {
	t.Helper()
	got, want := withSortedFlags(operated(t, chosen)), maps.Clone(kustomize)
	for _, o := range chosen {
		// The operator sends these fields to any Kubernetes, and an older one drops them.
		switch o.component {
		case "before-1.33":
			unstructured.RemoveNestedField(got["CSIDriver/ebs.csi.aws.com"], "spec", "nodeAllocatableUpdatePeriodSeconds")
		case "before-1.27":
			unstructured.RemoveNestedField(got["PodDisruptionBudget/ebs-csi-controller"], "spec", "unhealthyPodEvictionPolicy")
		}
	}

	// It restarts the controller when the Secret changes.
	controller := get[appsv1.Deployment](t, got, controllerKey)
	delete(controller.Spec.Template.Annotations, "zonal-csi.github.io/credentials-hash")
	if len(controller.Spec.Template.Annotations) == 0 {
		controller.Spec.Template.Annotations = nil
	}
	equal(t, controller, get[appsv1.Deployment](t, want, controllerKey))

	// It gives the node plugin spec.config in a file.
	node := get[appsv1.DaemonSet](t, got, nodeKey)
	pod := &node.Spec.Template.Spec
	plugin := &pod.Containers[0]
	pod.Volumes = slices.DeleteFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == "node-config" })
	plugin.VolumeMounts = slices.DeleteFunc(plugin.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == "node-config" })
	plugin.Args = slices.DeleteFunc(plugin.Args, func(arg string) bool { return strings.HasPrefix(arg, "--node-config-file=") })
	equal(t, node, get[appsv1.DaemonSet](t, want, nodeKey))

	// The CRDs are installed with the operator.
	for _, key := range append(want.keys("CustomResourceDefinition"), controllerKey, nodeKey, "ConfigMap/ebs-csi-node-config") {
		delete(got, key)
		delete(want, key)
	}
	equal(t, got, want)
}
