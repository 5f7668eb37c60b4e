package operator

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/usage"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

const (
	movesOn       = "manager: {volumeMoves: {enabled: true}}"
	schedulesOn   = "manager: {snapshotSchedules: {enabled: true}}"
	allFeaturesOn = "manager: {volumeMoves: {enabled: true}, autoExpand: {enabled: true}, failover: {enabled: true}}"
)

func moveManifest(phase string) string {
	return fmt.Sprintf("{apiVersion: zonal-csi.github.io/v1alpha1, kind: VolumeMove, metadata: {namespace: db, name: pg}, status: {phase: %q}}", phase)
}

// managerIn returns nil if the controller has no such container.
func managerIn(all objects) *corev1.Container {
	controller, _ := pods(all)
	if i := slices.IndexFunc(controller.Spec.Containers, func(c corev1.Container) bool { return c.Name == managerName }); i >= 0 {
		return &controller.Spec.Containers[i]
	}
	return nil
}

func (c *cluster) expectManager(want bool) {
	c.Helper()
	all := c.driverObjects()
	if runs, may := managerIn(all) != nil, all.find("ClusterRole", movesRole) != nil; runs != want || may != want {
		c.Fatalf("the manager runs: %t, and has its role: %t; want %t", runs, may, want)
	}
}

// expectFeatures looks at the flags, the roles and the node plugin's port, which must agree.
func (c *cluster) expectFeatures(want ...string) {
	c.Helper()
	all := c.driverObjects()
	for _, feature := range []string{"volume-moves", "auto-expand", "snapshot-schedules", "failover"} {
		on := managerIn(all) != nil && slices.Contains(managerIn(all).Args, "--enable-"+feature+"=true")
		may := slices.ContainsFunc(all, func(o *object) bool { return o.GetName() == "zonal-"+feature })
		if on != slices.Contains(want, feature) || may != on {
			c.Fatalf("%s is on: %t, and has a role: %t; want %q", feature, on, may, want)
		}
	}
	_, node := pods(all)
	serves := slices.ContainsFunc(node.Spec.Containers[0].Ports, func(p corev1.ContainerPort) bool { return p.Name == usage.PortName })
	if serves != slices.Contains(want, "auto-expand") {
		c.Fatalf("the node plugin serves usage: %t; want %q", serves, want)
	}
}

func newClusterWithManager(t *testing.T) *cluster {
	t.Helper()
	c := newCluster(t, snapshotClasses()).install()
	c.setSpec(movesOn)
	c.settle()
	c.expectManager(true)
	return c
}

func TestManagerFollowsTheDriversImageButNotItsVariables(t *testing.T) {
	manager := managerIn(testutil.Must(newRenderer(map[string]string{"HTTPS_PROXY": "http://proxy.test"}).try(`
logLevel: 4
region: us-west-2
images: {mirror: m.test, driver: {tag: v9}}
controller: {env: [{name: AWS_SESSION_TOKEN, value: dummy}], sidecarResources: {limits: {memory: 1Gi}}}
manager: {volumeMoves: {enabled: true}, resources: {limits: {memory: 2Gi}}}`, nil)))
	if manager.Image != "m.test/team/zonal-driver:v9" || !slices.Contains(manager.Args, "--v=4") || manager.Resources.Limits.Memory().String() != "2Gi" ||
		slices.ContainsFunc(manager.Env, func(v corev1.EnvVar) bool { return !strings.HasPrefix(v.Name, "POD_") }) {
		t.Errorf("got %+v", manager)
	}
}

func TestMovesWithoutTheSnapshotCRDsLeaveTheRestInstalled(t *testing.T) {
	c := newCluster(t).install()
	c.setSpec("{" + movesOn + ", logLevel: 4}")
	c.settle()
	c.expectCondition(v1alpha1.Degraded, "True InvalidSpec: spec.manager.volumeMoves needs the snapshot CRDs")
	c.expectManager(false)
	if controller, _ := pods(c.driverObjects()); !slices.Contains(controller.Spec.Containers[0].Args, "--v=4") {
		t.Errorf("got %v", controller.Spec.Containers[0].Args)
	}
}

func TestFailoverGetsTheSpecsMaxNodes(t *testing.T) {
	args := managerIn(testutil.Must(newRenderer(nil).try("manager: {failover: {enabled: true, maxNodes: 12}}", nil))).Args
	if !slices.Contains(args, "--failover-max-nodes=12") || slices.Contains(args, "--failover-max-nodes=3") {
		t.Errorf("got %q", args)
	}
}

func TestSnapshotSchedulesNeedTheSnapshotCRDs(t *testing.T) {
	c := newCluster(t).install()
	c.setSpec(schedulesOn)
	c.settle()
	c.expectCondition(v1alpha1.Degraded, "True InvalidSpec: spec.manager.snapshotSchedules needs the snapshot CRDs")
	c.expectFeatures()

	c = newCluster(t, snapshotClasses()).install()
	c.setSpec(schedulesOn)
	c.settle()
	c.expectFeatures("snapshot-schedules")
	c.setSpec("{}")
	c.settle()
	c.expectFeatures()
}

func TestAutoExpandAndFailoverNeedNoSnapshots(t *testing.T) {
	c := newCluster(t).install()
	c.setSpec("manager: {autoExpand: {enabled: true}, failover: {enabled: true}}")
	c.settle()
	c.expectFeatures("auto-expand", "failover")
	c.expectCondition(v1alpha1.Degraded, "False")
}

// withoutKind is a cluster that lacks one CRD.
type withoutKind struct {
	meta.RESTMapper

	kind schema.GroupKind
}

func (m withoutKind) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	if kind == m.kind {
		return nil, &meta.NoKindMatchError{GroupKind: kind}
	}
	return m.RESTMapper.RESTMapping(kind, versions...)
}

type clientWithMapper struct {
	client.Client

	mapper meta.RESTMapper
}

func (c clientWithMapper) RESTMapper() meta.RESTMapper { return c.mapper }

func TestEachFeatureWithoutItsCRDIsNamedAndTheOthersRun(t *testing.T) {
	c := newCluster(t).install()
	withCRD := c.operator.client
	c.operator.client = clientWithMapper{withCRD, withoutKind{withCRD.RESTMapper(), volumePolicies().GroupKind()}}
	c.setSpec(allFeaturesOn)
	c.settle()
	c.expectFeatures("failover")
	c.expectCondition(v1alpha1.Degraded, "True InvalidSpec: spec.manager.volumeMoves needs the snapshot CRDs")
	c.expectCondition(v1alpha1.Degraded, "spec.manager.autoExpand needs the VolumePolicy CRD: apply the operator's manifests again")

	c.operator.client = withCRD
	c.settle()
	c.expectFeatures("auto-expand", "failover")
}

func TestFeatureThatIsTurnedOffTakesOnlyItsOwnRoles(t *testing.T) {
	c := newCluster(t, snapshotClasses()).install()
	c.setSpec(allFeaturesOn)
	c.settle()
	c.expectFeatures("volume-moves", "auto-expand", "failover")

	// A move keeps its own feature on, and no other.
	running := c.create(moveManifest("Running"))
	c.setSpec("manager: {failover: {enabled: true}}")
	c.settle()
	c.expectFeatures("volume-moves", "failover")
	c.expectDeleted("ClusterRole zonal-auto-expand", "ClusterRole zonal-volume-policies-view", "ClusterRoleBinding zonal-auto-expand",
		"Role zonal-auto-expand", "RoleBinding zonal-auto-expand")

	c.purge(running)
	c.settle()
	c.expectFeatures("failover")
}

func TestUninstallRemovesEveryFeatureAndKeepsVolumePolicies(t *testing.T) {
	c := newCluster(t, snapshotClasses()).install()
	c.setSpec(allFeaturesOn)
	c.settle()
	policy := c.create("{apiVersion: zonal-csi.github.io/v1alpha1, kind: VolumePolicy, metadata: {name: databases}}")
	c.deleteResource()
	c.settle()
	c.expectUninstalled()
	testutil.NoError(t, c.api.Get(t.Context(), client.ObjectKeyFromObject(policy), policy))
}

func TestManagerIsTurnedOffOnlyOnceItsMovesHaveEnded(t *testing.T) {
	c := newClusterWithManager(t)
	running := c.create(moveManifest("Running"))
	c.setSpec("{}")
	c.settle()
	c.expectManager(true)
	c.expectCondition(v1alpha1.Progressing, "True MovesUnderWay: The manager stays until these have ended: VolumeMove db/pg (Running)")

	testutil.NoError(c, c.api.Patch(t.Context(), running, client.RawPatch(types.MergePatchType, []byte(`{"status": {"phase": "Succeeded"}}`))))
	c.settle()
	c.expectManager(false)
	for _, o := range c.driverObjects() {
		if strings.HasPrefix(o.GetName(), "zonal-") {
			t.Errorf("%s is left", keyOf(o))
		}
	}
}

func TestVolumeMoveDoesNotTurnTheManagerOn(t *testing.T) {
	c := newCluster(t, snapshotClasses())
	c.create(moveManifest("Running"))
	c.install().expectManager(false)
}

func TestUninstallKeepsTheManagerForAMoveAndRemovesItsLease(t *testing.T) {
	c := newClusterWithManager(t)
	lease := c.create("{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {namespace: kube-system, name: zonal-manager}}")
	running, attached := c.create(moveManifest("Running")), c.create(attachment)
	c.deleteResource()
	c.settle()
	c.expectManager(true)
	c.expectCondition(v1alpha1.Progressing, "True MovesUnderWay: The driver stays")

	c.purge(running)
	c.purge(attached)
	c.settle()
	c.expectUninstalled()
	if err := c.api.Get(t.Context(), client.ObjectKeyFromObject(lease), lease); err == nil {
		t.Error("the Lease is left")
	}
}
