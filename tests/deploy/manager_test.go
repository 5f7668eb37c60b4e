package deploy

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
	"github.com/zonal-csi/zonal/internal/usage"
)

const (
	movesOn      = "manager: {volumeMoves: {enabled: true}}"
	autoExpandOn = "manager: {autoExpand: {enabled: true}}"
	moveCRDKey   = "CustomResourceDefinition/volumemoves.zonal-csi.github.io"
	policyCRDKey = "CustomResourceDefinition/volumepolicies.zonal-csi.github.io"
)

// feature is one thing that the manager can do.
type feature struct {
	// value is its key under manager, in the chart.
	component, value string
	objects          []string
}

func features() []feature {
	return []feature{
		{"volume-moves", "volumeMoves", []string{
			"ClusterRole/zonal-volume-moves", "ClusterRole/zonal-volume-moves-edit", "ClusterRole/zonal-volume-moves-view",
			"ClusterRoleBinding/zonal-volume-moves", moveCRDKey, "Role/zonal-volume-moves", "RoleBinding/zonal-volume-moves",
		}},
		{"auto-expand", "autoExpand", []string{
			"ClusterRole/zonal-auto-expand", "ClusterRole/zonal-volume-policies-view", "ClusterRoleBinding/zonal-auto-expand",
			policyCRDKey, "Role/zonal-auto-expand", "RoleBinding/zonal-auto-expand",
		}},
		{"snapshot-schedules", "snapshotSchedules", []string{
			"ClusterRole/zonal-snapshot-schedules", "ClusterRole/zonal-volume-policies-view", "ClusterRoleBinding/zonal-snapshot-schedules", policyCRDKey,
		}},
		{"failover", "failover", []string{"ClusterRole/zonal-failover", "ClusterRoleBinding/zonal-failover"}},
	}
}

// eachCombination runs a test for each feature alone, for all but one, and for all. Only moves and schedules get the component snapshots.
func eachCombination(t *testing.T, test func(t *testing.T, on []feature, components []string)) {
	t.Helper()
	for set := 1; set < 1<<len(features()); set++ {
		var on []feature
		components := []string{"manager"}
		for i, f := range features() {
			if set&(1<<i) != 0 {
				on, components = append(on, f), append(components, f.component)
			}
		}
		if len(on) > 1 && len(on) < len(features())-1 {
			continue
		}
		if slices.Contains(components, "volume-moves") || slices.Contains(components, "snapshot-schedules") {
			components = slices.Insert(components, 0, "snapshots")
		}
		t.Run(strings.Join(components, ","), func(t *testing.T) {
			t.Parallel()
			test(t, on, components)
		})
	}
}

// managerComponents are the manager and every feature. They follow the component snapshots.
func managerComponents() []string {
	names := []string{"manager"}
	for _, f := range features() {
		names = append(names, f.component)
	}
	return names
}

func withManager(first ...string) []string {
	return slices.Concat([]string{"snapshots"}, first, managerComponents())
}

func TestEachFeatureBringsItsOwnFlagAndObjects(t *testing.T) {
	checkSound(t, kustomized(t, []string{"manager"}))
	checkSound(t, kustomized(t, withManager(groupComponent)))
	eachCombination(t, func(t *testing.T, on []feature, components []string) {
		o, without := kustomized(t, components), kustomized(t, components[:slices.Index(components, "manager")])
		want := []string{"Role/zonal-manager", "RoleBinding/zonal-manager"}
		for _, f := range on {
			want = append(want, f.objects...)
		}
		slices.Sort(want)
		equal(t, slices.DeleteFunc(o.keys(), func(key string) bool { return without[key] != nil }), slices.Compact(want))
		for _, f := range features() {
			enabled := flagValue(container(t, o.controller(t), "manager"), "--enable-"+f.component+"=") == "true"
			equal(t, enabled, slices.Contains(components, f.component))
		}
		equal(t, servesUsage(t, o.node(t)), slices.Contains(components, "auto-expand"))
	})
}

// servesUsage fails unless the node plugin listens on the port that the manager looks for, or has neither.
func servesUsage(t *testing.T, pod corev1.PodSpec) bool {
	t.Helper()
	plugin, address := container(t, pod, "ebs-plugin"), ""
	for _, port := range plugin.Ports {
		if port.Name == usage.PortName {
			address = fmt.Sprint(":", port.ContainerPort)
		}
	}
	equal(t, flagValue(plugin, "--usage-endpoint="), address)
	return address != ""
}

func TestFeaturesMayComeInAnyOrder(t *testing.T) {
	reversed := withManager()
	slices.Reverse(reversed[2:])
	equal(t, withSortedFlags(kustomized(t, reversed)), withSortedFlags(kustomized(t, withManager())))
}

// Each feature that reads VolumePolicies includes the component.
func TestVolumePoliciesMayBeIncludedTwice(t *testing.T) {
	equal(t, kustomized(t, []string{"manager", "volume-policies", "auto-expand", "volume-policies"}), kustomized(t, []string{"manager", "auto-expand"}))
}

// Pruning a CRD, once its feature is off, would delete every object of its kind. The chart's CRDs are compared with these.
func TestFeaturesCRDsAskNotToBePruned(t *testing.T) {
	o := kustomized(t, withManager())
	equal(t, o.keys("CustomResourceDefinition"), []string{moveCRDKey, policyCRDKey})
	for _, key := range o.keys("CustomResourceDefinition") {
		annotations := (&unstructured.Unstructured{Object: o[key]}).GetAnnotations()
		equal(t, annotations["argocd.argoproj.io/sync-options"], "Prune=false,Delete=false")
		equal(t, annotations["kustomize.toolkit.fluxcd.io/prune"], "disabled")
	}
}

func TestFeaturesFailToBuildBeforeTheManager(t *testing.T) {
	for _, name := range []string{"auto-expand", "snapshot-schedules", "failover"} {
		if _, err := kustomize(kustomization(t, "base", []string{name, "manager"})); err == nil || !strings.Contains(err.Error(), "zonal-manager") {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestVolumeMovesFailsToBuildWithoutWhatItNeeds(t *testing.T) {
	for present, missing := range map[string]string{"snapshots": "name=manager", "manager": "name=csi-snapshotter"} {
		if _, err := kustomize(kustomization(t, "base", []string{present, "volume-moves"})); err == nil || !strings.Contains(err.Error(), missing) {
			t.Errorf("with only %s, got %v", present, err)
		}
	}
}

func TestSnapshotSchedulesFailToBuildWithoutSnapshots(t *testing.T) {
	if _, err := kustomize(kustomization(t, "base", []string{"manager", "snapshot-schedules"})); err == nil || !strings.Contains(err.Error(), "name=csi-snapshotter") {
		t.Errorf("got %v", err)
	}
}

func TestOtherComponentsMayComeBeforeOrAfterTheManager(t *testing.T) {
	others := append(slices.DeleteFunc(components(t), func(name string) bool { return name == "snapshots" }), groupComponent)
	equal(t, withSortedFlags(kustomized(t, append(withManager(), others...))), withSortedFlags(kustomized(t, withManager(others...))))
}

func TestManagerIsTurnedOnAlikeByChartAndComponents(t *testing.T) {
	sandbox.NeedTools(t, "helm")
	eachCombination(t, func(t *testing.T, on []feature, components []string) {
		flags := []string{withoutWindows, "--set=controller.enableMetrics=true,node.enableMetrics=true"}
		for _, f := range on {
			flags = append(flags, "--set=manager."+f.value+".enabled=true")
		}
		if slices.Contains(components, "snapshots") {
			flags = append(flags, withSnapshotKinds)
		}
		got := withoutHelmMetadata(t, charted(t, "", flags...))
		equal(t, withSortedFlags(got), withSortedFlags(kustomized(t, append(components, "metrics"))))
	})
}

func TestEveryLinuxDaemonSetOfTheChartServesUsage(t *testing.T) {
	// With nodeComponentOnly, the manager is another release's.
	for _, nodesOnly := range []bool{false, true} {
		o := charted(t, autoExpandOn+"\nadditionalDaemonSets: {big: {hostNetwork: true}}", fmt.Sprint("--set=nodeComponentOnly=", nodesOnly))
		serving := map[string]bool{}
		for _, key := range o.keys("DaemonSet") {
			serving[key] = servesUsage(t, get[appsv1.DaemonSet](t, o, key).Spec.Template.Spec)
		}
		equal(t, serving, map[string]bool{nodeKey: true, nodeKey + "-big": true, nodeKey + "-windows": false, nodeKey + "-big-windows": false})
		equal(t, o["ClusterRole/zonal-auto-expand"] == nil, nodesOnly)
	}
}

func TestOnlyTheManagersMonitorHonorsLabels(t *testing.T) {
	o := charted(t, `{controller: {enableMetrics: true}, node: {enableMetrics: true}}`, "--api-versions=monitoring.coreos.com/v1")
	equal(t, slices.DeleteFunc(o.keys("ServiceMonitor"), func(key string) bool {
		endpoints, _, _ := unstructured.NestedSlice(o[key], "spec", "endpoints")
		return endpoints[0].(map[string]any)["honorLabels"] != true
	}), []string{"ServiceMonitor/ebs-csi-controller-manager"})
}

// With --reuse-values, Helm puts the values of the installed chart in the place of values.yaml.
func TestManagerIsTheSameOverTheValuesOfAnOlderChart(t *testing.T) {
	var values map[string]any
	testutil.NoError(t, yaml.Unmarshal([]byte(testutil.ReadFile(t, chart+"/values.yaml")), &values))
	for _, path := range [][]string{{"manager", "failover"}, {"manager", "autoExpand"}, {"manager", "snapshotSchedules"}, {"manager"}} {
		unstructured.RemoveNestedField(values, path...)
		reused := chartWith(t, "values.yaml", string(testutil.Must(yaml.Marshal(values))))
		for _, given := range []string{"", "manager: {volumeMoves: {enabled: true}, autoExpand: {enabled: true}, snapshotSchedules: {enabled: true}, failover: {enabled: true}}"} {
			equal(t, chartedFrom(t, reused, given), charted(t, given))
		}
	}
}

func TestChartNeedsSnapshotsForMovesAndSchedules(t *testing.T) {
	const cluster = "--api-versions=v1/Service"
	for _, on := range []string{movesOn, "manager: {snapshotSchedules: {enabled: true}}"} {
		if _, err := template(t, on, cluster); err == nil || !strings.Contains(err.Error(), "the cluster has no snapshot CRDs") {
			t.Errorf("got %v", err)
		}
		// helm template does not know what the cluster has.
		for _, flags := range [][]string{nil, {cluster, withSnapshotKinds}, {cluster, "--set=sidecars.snapshotter.forceEnable=true"}} {
			container(t, charted(t, on, flags...).controller(t), "csi-snapshotter")
		}
		equal(t, charted(t, on, cluster, "--set=nodeComponentOnly=true"), charted(t, "", cluster, "--set=nodeComponentOnly=true"))
	}
}

func TestManagersValuesReachItsContainerAndItsNamespace(t *testing.T) {
	o := charted(t, testutil.ReadFile(t, chart+"/ci/everything-values.yaml"), "--namespace=storage")
	manager := container(t, o.controller(t), "manager")
	hasArgs(t, manager, "--v=4", "--failover-max-nodes=5")
	equal(t, manager.Resources.Requests.Memory().String(), "64Mi")
	for _, key := range []string{"RoleBinding/zonal-manager", "RoleBinding/zonal-volume-moves", "RoleBinding/zonal-auto-expand"} {
		binding := get[rbacv1.RoleBinding](t, o, key)
		equal(t, []string{binding.Namespace, binding.Subjects[0].Namespace}, []string{"storage", "storage"})
	}
}

func TestManagerHasTheDriversImageButNoCredentialsAndNoReadinessProbe(t *testing.T) {
	for _, o := range []objects{
		kustomizedOver(t, "overlays/local", append([]string{"proxy"}, managerComponents()...)),
		kustomizedOver(t, "overlays/self-managed", withManager()),
		charted(t, testutil.ReadFile(t, chart+"/ci/everything-values.yaml")),
	} {
		pod := o.controller(t)
		manager := container(t, pod, "manager")
		equal(t, manager.Image, container(t, pod, "ebs-plugin").Image)
		if slices.ContainsFunc(manager.Env, func(v corev1.EnvVar) bool { return !strings.HasPrefix(v.Name, "POD_") }) ||
			len(manager.EnvFrom) > 0 || len(manager.VolumeMounts) != 1 || manager.ReadinessProbe != nil {
			t.Errorf("got %v", manager)
		}
	}
}

func TestUsersMayWriteVolumeMovesButNoStatusOrVolumePolicy(t *testing.T) {
	o, verbs := kustomized(t, withManager()), map[string][]string{}
	for _, key := range o.keys("ClusterRole") {
		role := get[rbacv1.ClusterRole](t, o, key)
		for label := range role.Labels {
			if builtIn, found := strings.CutPrefix(label, "rbac.authorization.k8s.io/aggregate-to-"); found {
				for _, rule := range role.Rules {
					what := builtIn + " " + strings.Join(rule.Resources, ",")
					verbs[what] = append(verbs[what], rule.Verbs...)
				}
			}
		}
	}
	read := []string{"get", "list", "watch"}
	write := slices.Concat(read, []string{"create", "update", "patch", "delete", "deletecollection"})
	equal(t, verbs, map[string][]string{"view volumemoves": read, "edit volumemoves": write, "admin volumemoves": write, "view volumepolicies": read})
}

func TestBundlesVolumeMoveIsValidAndNeedsItsZone(t *testing.T) {
	props, sample := schemaOf(t, moveCRDKey), testutil.ReadFile(t, operatorManifests+"/sample-volumemove.yaml")
	testutil.NoError(t, admit(t, props, sample))
	if err := admit(t, props, strings.Replace(sample, "us-west-2b", `" "`, 1)); err == nil || !strings.Contains(err.Error(), "set zone, storageClassName or both") {
		t.Errorf("with a blank zone, got %v", err)
	}
}

func TestShippedVolumePoliciesAreValidAndNeedTheirMaxSize(t *testing.T) {
	props := schemaOf(t, policyCRDKey)
	for _, file := range []string{operatorManifests + "/sample-volumepolicy.yaml", "../../examples/auto-expand/policy.yaml"} {
		policy := testutil.ReadFile(t, file)
		testutil.NoError(t, admit(t, props, policy))
		if err := admit(t, props, strings.Replace(policy, "maxSize:", "# maxSize:", 1)); err == nil || !strings.Contains(err.Error(), "maxSize: Required") {
			t.Errorf("%s without maxSize gave %v", file, err)
		}
	}
}

func TestVolumePolicyRefusesAMaxSizeThatRoundsToNothing(t *testing.T) {
	props := schemaOf(t, policyCRDKey)
	for size, isEnough := range map[string]bool{
		"1Gi": true, "1024Mi": true, "1074M": true, "1.1G": true, "0.5Ti": true, ".002T": true, "5.Gi": true,
		"0Gi": false, "0.9Gi": false, "1023Mi": false, "1073M": false, "1G": false, "0.001T": false, "0Ti": false,
	} {
		err := admit(t, props, policyWith("autoExpand: {maxSize: "+size+"}"))
		if isEnough != (err == nil) || err != nil && !strings.Contains(err.Error(), "at least 1Gi") {
			t.Errorf("%s gave %v", size, err)
		}
	}
}

func policyWith(spec string) string {
	return "{apiVersion: zonal-csi.github.io/v1alpha1, kind: VolumePolicy, metadata: {name: p}, spec: {" + spec + "}}"
}

func TestVolumePolicyValidatesItsSnapshots(t *testing.T) {
	props := schemaOf(t, policyCRDKey)
	testutil.NoError(t, admit(t, props, testutil.ReadFile(t, "../../examples/snapshot-schedule/policy.yaml")))
	for fields, want := range map[string]string{
		`schedule: " 0  2 * * MON-FRI\n", keep: {daily: 1}`:  "",
		`schedule: "@every 20s", keep: {last: 1, hourly: 0}`: "",
		`keep: {last: 1}`:                                    "schedule: Required",
		`schedule: "@daily"`:                                 "keep: Required",
		`schedule: "@daily", keep: {}`:                       "at least one of",
		`schedule: "@daily", keep: {weekly: 0}`:              "at least one of",
		`schedule: "@daily", keep: {last: 1, daily: -1}`:     "greater than or equal to 0",
		`schedule: "", keep: {last: 1}`:                      "five fields",
		`schedule: daily, keep: {last: 1}`:                   "five fields",
		`schedule: "0 0 2 * * *", keep: {last: 1}`:           "five fields",
		`schedule: "CRON_TZ=UTC 0 2 * * *", keep: {last: 1}`: "in timeZone",
	} {
		if err := admit(t, props, policyWith("snapshots: {"+fields+"}")); (want == "") != (err == nil) || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("{%s} gave %v, want %q", fields, err, want)
		}
	}
}
