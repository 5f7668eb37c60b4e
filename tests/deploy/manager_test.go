package deploy

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/zonal-csi/zonal/internal/testutil"
)

const (
	movesOn    = "manager: {volumeMoves: {enabled: true}}"
	moveCRDKey = "CustomResourceDefinition/volumemoves.zonal-csi.github.io"
)

// managerComponents follow the component snapshots, in this order.
func managerComponents() []string { return []string{"manager", "volume-moves"} }

func withMoves(first ...string) []string {
	return slices.Concat([]string{"snapshots"}, first, managerComponents())
}

func TestEachFeatureBringsItsOwnFlagAndObjects(t *testing.T) {
	added := func(to, from objects) []string {
		return slices.DeleteFunc(to.keys(), func(key string) bool { return from[key] != nil })
	}
	off, idle, on := kustomized(t, []string{"snapshots"}), kustomized(t, []string{"snapshots", "manager"}), kustomized(t, withMoves(groupComponent))
	equal(t, added(idle, off), []string{"Role/zonal-manager", "RoleBinding/zonal-manager"})
	equal(t, added(on, idle), []string{
		"ClusterRole/zonal-volume-moves", "ClusterRole/zonal-volume-moves-edit", "ClusterRole/zonal-volume-moves-view",
		"ClusterRoleBinding/zonal-volume-moves", moveCRDKey, "Role/zonal-volume-moves", "RoleBinding/zonal-volume-moves",
	})
	for want, o := range map[string]objects{"false": idle, "true": on} {
		checkSound(t, o)
		equal(t, flagValue(container(t, o.controller(t), "manager"), "--enable-volume-moves="), want)
	}
}

func TestVolumeMovesFailsToBuildWithoutWhatItNeeds(t *testing.T) {
	for present, missing := range map[string]string{"snapshots": "name=manager", "manager": "name=csi-snapshotter"} {
		if _, err := kustomize(kustomization(t, "base", []string{present, "volume-moves"})); err == nil || !strings.Contains(err.Error(), missing) {
			t.Errorf("with only %s, got %v", present, err)
		}
	}
}

func TestOtherComponentsMayComeBeforeOrAfterTheManager(t *testing.T) {
	others := append(slices.DeleteFunc(components(t), func(name string) bool { return name == "snapshots" }), groupComponent)
	equal(t, withSortedFlags(kustomized(t, append(withMoves(), others...))), withSortedFlags(kustomized(t, withMoves(others...))))
}

// internal/operator compares the operator's with the same components.
func TestManagerIsTurnedOnAlikeByChartAndComponents(t *testing.T) {
	got := charted(t, movesOn, withSnapshotKinds, withoutWindows, "--set=controller.enableMetrics=true,node.enableMetrics=true")
	for _, object := range got {
		dropHelmLabels(object)
	}
	policy, _, _ := unstructured.NestedString(got[moveCRDKey], "metadata", "annotations", "helm.sh/resource-policy")
	equal(t, policy, "keep")
	unstructured.RemoveNestedField(got[moveCRDKey], "metadata", "annotations", "helm.sh/resource-policy")
	unstructured.RemoveNestedField(got[moveCRDKey], "metadata", "labels")
	equal(t, withSortedFlags(got), withSortedFlags(kustomized(t, withMoves("metrics"))))
}

// With --reuse-values, Helm puts the values of the installed chart in the place of values.yaml.
func TestManagerIsTheSameOverTheValuesOfAChartWithoutIt(t *testing.T) {
	var values map[string]any
	testutil.NoError(t, yaml.Unmarshal([]byte(testutil.ReadFile(t, chart+"/values.yaml")), &values))
	delete(values, "manager")
	reused := chartWith(t, "values.yaml", string(testutil.Must(yaml.Marshal(values))))
	for _, given := range []string{"", movesOn} {
		equal(t, chartedFrom(t, reused, given), charted(t, given))
	}
}

func TestChartNeedsSnapshotsForMoves(t *testing.T) {
	const cluster = "--api-versions=v1/Service"
	if _, err := template(t, movesOn, cluster); err == nil || !strings.Contains(err.Error(), "the cluster has no snapshot CRDs") {
		t.Errorf("got %v", err)
	}
	// helm template does not know what the cluster has.
	for _, flags := range [][]string{nil, {cluster, withSnapshotKinds}, {cluster, "--set=sidecars.snapshotter.forceEnable=true"}} {
		container(t, charted(t, movesOn, flags...).controller(t), "csi-snapshotter")
	}
	equal(t, charted(t, movesOn, cluster, "--set=nodeComponentOnly=true"), charted(t, "", cluster, "--set=nodeComponentOnly=true"))
}

func TestManagersValuesReachItsContainerAndItsNamespace(t *testing.T) {
	o := charted(t, testutil.ReadFile(t, chart+"/ci/everything-values.yaml"), "--namespace=storage")
	manager := container(t, o.controller(t), "manager")
	hasArgs(t, manager, "--v=4")
	equal(t, manager.Resources.Requests.Memory().String(), "64Mi")
	for _, key := range []string{"RoleBinding/zonal-manager", "RoleBinding/zonal-volume-moves"} {
		binding := get[rbacv1.RoleBinding](t, o, key)
		equal(t, []string{binding.Namespace, binding.Subjects[0].Namespace}, []string{"storage", "storage"})
	}
}

func TestManagerHasTheDriversImageButNoCredentialsAndNoReadinessProbe(t *testing.T) {
	for _, o := range []objects{
		kustomizedOver(t, "overlays/local", append([]string{"proxy"}, managerComponents()...)),
		kustomizedOver(t, "overlays/self-managed", withMoves()),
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

func TestUsersRolesCoverVolumeMovesButNotTheirStatus(t *testing.T) {
	o, verbs := kustomized(t, withMoves()), map[string][]string{}
	for _, key := range o.keys("ClusterRole") {
		role := get[rbacv1.ClusterRole](t, o, key)
		for label := range role.Labels {
			if builtIn, found := strings.CutPrefix(label, "rbac.authorization.k8s.io/aggregate-to-"); found {
				for _, rule := range role.Rules {
					equal(t, rule.Resources, []string{"volumemoves"})
					verbs[builtIn] = append(verbs[builtIn], rule.Verbs...)
				}
			}
		}
	}
	read := []string{"get", "list", "watch"}
	write := slices.Concat(read, []string{"create", "update", "patch", "delete", "deletecollection"})
	equal(t, verbs, map[string][]string{"view": read, "edit": write, "admin": write})
}

func TestBundlesVolumeMoveIsValidAndNeedsItsZone(t *testing.T) {
	props, sample := schemaOf(t, moveCRDKey), testutil.ReadFile(t, operatorManifests+"/sample-volumemove.yaml")
	testutil.NoError(t, admit(t, props, sample))
	if err := admit(t, props, strings.Replace(sample, "us-west-2b", `" "`, 1)); err == nil || !strings.Contains(err.Error(), "set zone, storageClassName or both") {
		t.Errorf("with a blank zone, got %v", err)
	}
}
