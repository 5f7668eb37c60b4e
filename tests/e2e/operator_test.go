package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/zonal-csi/zonal/internal/testutil"
)

const (
	secret          = "secret/aws-secret"
	csiDriver       = "csidriver/" + driverName
	controllerOwner = "deployment/" + string(controller)
	pluginOwner     = "daemonset/" + string(nodePlugin)
)

// additionalDaemonSet is shaped like those of aws-ebs-csi-driver's chart, for a pool that has no node yet.
const additionalDaemonSet = `apiVersion: apps/v1
kind: DaemonSet
metadata: {name: ebs-csi-node-big, namespace: kube-system}
spec:
  selector: {matchLabels: {app: ebs-csi-node-big}}
  template:
    metadata: {labels: {app: ebs-csi-node-big}}
    spec:
      nodeSelector: {kubernetes.io/os: linux, pool: big}
      containers: [{name: ebs-plugin, image: aws-ebs-csi-driver}]
      volumes: [{name: plugin-dir, hostPath: {path: /var/lib/kubelet/plugins/ebs.csi.aws.com/}}]
`

// TestOperator is one sequence, since each step needs the installation that the last one left.
func TestOperator(t *testing.T) {
	need(t, suite.operator != "" && suite.overlay != "" && suite.auditLog != "", "the cluster of `make e2e-operator`")
	s := begin(t)
	s.afterwards(s.describeOperator)
	step := func(name string, take func()) {
		t.Helper()
		started := time.Now()
		take()
		t.Logf("%s: %s", name, time.Since(started).Round(time.Second))
	}

	step("install the operator", func() { s.installOperator(s.operator) })
	step("bad resources are rejected", s.rejectBadResources)
	before := s.inventory()
	step("an empty resource", s.installByEmptyResource)
	written := s.writeProof("app")
	for _, change := range []struct {
		name string
		make func()
	}{
		{"the log level", s.changeLogLevel},
		{"one node's limit", s.limitOneNode},
		{"the Secret", s.editSecret},
		{"an error in applying", s.provokeApplyError},
		{"drift and immutable fields", s.provokeRepairs},
		{"a deleted DaemonSet", s.deleteDaemonSet},
		{"nothing to change", s.reconcileWhenIdle},
		{"upgrade", s.upgradeOperator},
		{"a pinned tag", s.pinTag},
		{"the manager off", s.turnManagerOff},
	} {
		step(change.name, change.make)
		s.expectUnbrokenWrites()
	}
	step("uninstall", func() { s.uninstallUnderPod(before) })
	step("reinstall and adopt", s.adoptForeignInstallation)

	s.start(newPod("reader", "data", nil))
	s.awaitRunning("reader")
	s.checkProof("reader", written)
	step("uninstall that keeps the driver", s.orphanDriver)
	s.expectNoDenials()
	testutil.NoError(s, s.auditOperatorPermissions(s.ctx()))
}

func (s *scenario) rejectBadResources() {
	for _, bad := range []struct{ name, spec, complaint string }{
		{"second", "{}", "its name must be cluster"},
		{"cluster", "{logLevel: 11}", "spec.logLevel"},
		{"cluster", "{logLevl: 4}", `unknown field "spec.logLevl"`},
		{"cluster", "{config: {defaults: {volumeAttachLimit: 5, reservedVolumeAttachments: 1}}}", "exclude each other"},
	} {
		manifest := fmt.Sprintf("apiVersion: zonal-csi.github.io/v1alpha1\nkind: ZonalDriver\nmetadata: {name: %s}\nspec: %s\n", bad.name, bad.spec)
		if _, err := s.kubectl(manifest, "create", "--filename=-"); err == nil || !strings.Contains(err.Error(), bad.complaint) {
			s.Fatalf("creating %s with %s gives %v, want %q", bad.name, bad.spec, err, bad.complaint)
		}
	}
}

func (s *scenario) installByEmptyResource() {
	s.mustKubectl("apply", "--filename="+sampleResource)
	status := s.awaitSettled()
	if nodes := len(s.driverPods(nodePlugin)); status.Controller.Ready != 2 || status.Node.Ready != nodes {
		s.Fatalf("the status is %+v, want 2 controllers and %d nodes ready", status, nodes)
	}
	s.expectVersion(status.Version)
	s.expectField(secret, "{.data}{.metadata.ownerReferences}", "")
	s.apply("online-expansion", "storageClassName: zonal-xfs", "storageClassName: "+shippedClass)
	s.awaitRunning("app")
}

func (s *scenario) changeLogLevel() {
	// The backends of a later step need the region, and the audit of permissions needs an object of every kind.
	// Here they cost no rollout of their own.
	s.expectRestarts(s.allDriverPods(), func() {
		s.changeSpec(`{"logLevel": 4, "region": "us-west-2", "metrics": true, "volumeGroupSnapshots": true, "metadataLabeler": true, "volumeSnapshotClass": {"name": "kept"},
			"manager": {"volumeMoves": {"enabled": true}, "autoExpand": {"enabled": true}, "snapshotSchedules": {"enabled": true}, "failover": {"enabled": true}}}`)
	})
	s.expectField("volumesnapshotclass/kept", "{.driver}", driverName)
	s.expectField("service/"+string(controller), "{.spec.selector.app}", string(controller))
	for _, pod := range s.allDriverPods() {
		if args := pod.Spec.Containers[0].Args; !slices.Contains(args, "--v=4") {
			s.Fatalf("%s has the arguments %v, want --v=4", pod.Name, args)
		}
	}
}

func (s *scenario) limitOneNode() {
	node := s.awaitRunning("app").Spec.NodeName
	const limit = "{.spec.drivers[0].allocatable.count}"
	limits := map[string]string{}
	for _, plugin := range s.driverPods(nodePlugin) {
		s.instanceOf(plugin.Spec.NodeName)
		limits[plugin.Spec.NodeName] = s.field("csinode/"+plugin.Spec.NodeName, limit)
	}
	limits[node] = "7"
	s.expectRestarts([]*corev1.Pod{s.pluginOn(node)}, func() {
		s.changeSpec(fmt.Sprintf(`{"config": {"nodes": [{"selector": {"matchLabels": {%q: %q}}, "volumeAttachLimit": 7}]}}`, corev1.LabelHostname, node))
	})
	for name, want := range limits {
		s.awaitField("csinode/"+name, limit, want)
	}
}

func (s *scenario) editSecret() {
	s.expectRestarts(s.driverPods(controller), func() {
		s.patch(secret, `{"stringData": {"key_id": "edited-dummy-key", "access_key": "edited-dummy-secret"}}`)
	})
	// The way back from Degraded shows that the operator has read the good backends.
	s.expectRestarts(nil, func() {
		s.patch(secret, `{"stringData": {"topology": "east: {region: nowhere}"}}`)
		s.awaitCondition("Degraded", "InvalidSecret", "nowhere")
		s.patch(secret, fmt.Sprintf(`{"stringData": {"topology": %q}}`,
			"east: {region: us-east-1, topologySelector: [{matchLabelExpressions: [{key: topology.kubernetes.io/region, values: [us-east-1]}]}]}"))
	})
}

// provokeApplyError asks for what the CRD allows and a Deployment does not. The API server calls that
// invalid, as it does a change to an immutable field, but here the old Deployment must stay.
func (s *scenario) provokeApplyError() {
	s.expectRestarts(nil, func() {
		s.changeSpec(`{"controller": {"resources": {"requests": {"memory": "2Gi"}, "limits": {"memory": "1Gi"}}}}`)
		s.awaitCondition("Degraded", "must be less than or equal to memory limit")
		s.awaitOperatorEvent("must be less than or equal to memory limit")
		s.changeSpec(`{"controller": null}`)
	})
}

func (s *scenario) provokeRepairs() {
	const class, role = "storageclass/" + shippedClass, "clusterrole/ebs-external-resizer-role"
	s.expectRestarts(nil, func() {
		rules := s.field(role, "{.rules}")
		s.mustKubectl("patch", role, "--type=json", `--patch=[{"op": "add", "path": "/rules/-", "value": {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}}]`)
		s.awaitField(role, "{.rules}", rules)
		s.patch(csiDriver, `{"spec": {"fsGroupPolicy": "None"}}`)
		s.awaitField(csiDriver, "{.spec.fsGroupPolicy}", "File")

		s.changeSpec(`{"storageClasses": [{"name": "zonal", "parameters": {"iops": "4000"}}]}`)
		s.awaitField(class, "{.parameters.type} {.parameters.iops}", "gp3 4000")
	})
}

func (s *scenario) deleteDaemonSet() {
	s.expectRestarts(s.driverPods(nodePlugin), func() { s.mustKubectl("delete", "--namespace="+s.driverNamespace, pluginOwner) })
}

func (s *scenario) reconcileWhenIdle() {
	// Once a later reconcile has finished, so have those that the last step's pods triggered.
	s.provokeReconcile()
	before := len(s.operatorWrites())
	if before == 0 {
		s.Fatal("the audit log shows none of the writes so far, so it would show no other")
	}
	s.expectRestarts(nil, func() {
		s.provokeReconcile()
		s.provokeReconcile()
		// A new process remembers nothing of what it has applied.
		s.mustKubectl("delete", "pod", "--namespace="+operatorName, s.operatorPod().Name)
		s.awaitOperator()
		s.provokeReconcile()
	})
	if writes := s.operatorWrites()[before:]; len(writes) > 0 {
		s.Fatalf("with nothing to change, the operator wrote:\n%s", strings.Join(writes, "\n"))
	}
}

func (s *scenario) upgradeOperator() {
	want := s.awaitSettled().Version + "-next"
	s.expectRestarts(s.allDriverPods(), func() { s.setOperatorTag("next") })
	s.expectImage("localhost/zonal-driver:next")
	s.expectField(zonalDriver, "{.status.version}", want)
	s.expectVersion(want)
}

func (s *scenario) pinTag() {
	s.expectRestarts(nil, func() {
		s.changeSpec(`{"images": {"driver": {"tag": "next"}}}`)
		s.awaitSettled()
		s.setOperatorTag("dev")
	})
	s.expectField(zonalDriver, "{.status.version}", "next")
}

// turnManagerOff first shows that the manager, which changeLogLevel turned on, carries out moves and reads
// VolumePolicies with the roles that it got.
func (s *scenario) turnManagerOff() {
	const manifest = `{apiVersion: zonal-csi.github.io/v1alpha1, kind: VolumeMove, metadata: {name: stay},
  spec: {source: {kind: PersistentVolumeClaim, name: data}, storageClassName: ` + shippedClass + `}}`
	in := "--namespace=" + s.namespace
	_, err := s.kubectl(manifest, "create", in, "--filename=-")
	testutil.NoError(s, err)
	s.mustKubectl("wait", in, "volumemove/stay", "--for=jsonpath={.status.phase}=Succeeded", "--timeout="+waitTimeout.String())

	const policy = "volumepolicy/databases"
	s.mustKubectl("create", "--filename="+repository+"/deploy/operator/sample-volumepolicy.yaml")
	s.awaitField(policy, "{.status.autoExpand.pvcs}", "0")

	s.notePermissions()
	for _, usersRole := range []string{"zonal-volume-moves-edit", "zonal-volume-policies-view"} {
		rules, err := s.rulesOf(s.ctx(), rbacv1.RoleBinding{RoleRef: rbacv1.RoleRef{Name: usersRole}})
		testutil.NoError(s, err)
		s.temporaryPermissions = append(s.temporaryPermissions, permissionsIn(rules, "", "", usersRole)...)
	}

	// The node plugins stop serving usage.
	s.expectRestarts(s.allDriverPods(), func() { s.changeSpec(`{"manager": null}`) })
	for role := range strings.FieldsSeq(s.mustKubectl("get", "clusterroles,roles", "--namespace="+s.driverNamespace, "--output=name")) {
		if strings.Contains(role, "/zonal-") && !strings.HasSuffix(role, "/"+operatorName) {
			s.Fatalf("%s is left", role)
		}
	}
	s.mustKubectl("delete", policy)
	// Nothing of an ended move needs the manager.
	s.mustKubectl("delete", in, "volumemove/stay", "--timeout="+waitTimeout.String())
}

func (s *scenario) uninstallUnderPod(before []string) {
	s.apply("ephemeral", "name: app", "name: scratch")
	scratch, scratchVolume := s.awaitRunning("scratch"), s.volumeID("scratch-data")
	// This stands for a PVC that is slow to go, so that the last volume is detached well before it is released.
	setFinalizers := func(list string) {
		s.mustKubectl("patch", "--namespace="+s.namespace, "pvc/scratch-data", "--type=merge", `--patch={"metadata": {"finalizers": `+list+`}}`)
	}
	setFinalizers(`["kubernetes.io/pvc-protection", "example.com/slow"]`)
	app, pv, pods := s.awaitRunning("app"), s.persistentVolume("data"), s.allDriverPods()
	const secretState = "{.metadata.uid} {.metadata.resourceVersion}"
	usersSecret := s.field(secret, secretState)
	testutil.NoError(s, s.captureLogs(s.ctx()))

	s.mustKubectl("delete", zonalDriver, "--wait=false")
	s.awaitCondition("Progressing", pv.Name, app.Spec.NodeName)
	s.awaitOperatorEvent(pv.Name)
	s.expectUnbrokenWrites()
	s.expectSurvivors(pods)

	s.stop(app)
	s.stop(scratch)
	s.awaitCondition("Progressing", "VolumesPending", "scratch-data is being deleted")
	s.expectSurvivors(pods)
	setFinalizers("null")
	s.mustKubectl("wait", "--for=delete", zonalDriver, "--timeout="+waitTimeout.String())
	want := []string{"persistentvolumes /" + pv.Name, "secrets kube-system/aws-secret"}
	s.await("all but the Secret and the data to go", func() error {
		left := slices.DeleteFunc(s.inventory(), func(object string) bool { return slices.Contains(before, object) })
		if !slices.Equal(left, want) {
			return fmt.Errorf("left are %q", left)
		}
		return nil
	})
	s.expectField(secret, secretState, usersSecret)
	s.awaitAvailable(pv.Spec.CSI.VolumeHandle)
	s.await("the ephemeral volume to leave EC2", func() error {
		volumes, err := s.volumesOf(s.ctx(), s.namespace)
		if left := describeVolumes(volumes...); err == nil && strings.Contains(left, scratchVolume) {
			err = fmt.Errorf("it shows %s", left)
		}
		return err
	})
}

func (s *scenario) adoptForeignInstallation() {
	s.patch(secret, `{"data": {"topology": null}}`) // Backends need a region, and what follows sets none.
	s.mustKubectl("delete", "--filename="+operatorCRD, "--filename="+operatorDeployment)
	s.mustKubectl("apply", "--kustomize="+s.write(kustomization{Resources: []string{s.overlay}, Patches: []kustomizePatch{{
		Target: map[string]string{"kind": "CSIDriver"},
		Patch:  `[{"op": "add", "path": "/spec/volumeLifecycleModes", "value": ["Persistent", "Ephemeral"]}]`, // It is immutable.
	}}}))
	s.installOperator(s.operator)
	const identity = "{.metadata.uid}"
	controllerID, pluginID := s.field(controllerOwner, identity), s.field(pluginOwner, identity)

	before := len(s.operatorWrites())
	s.mustKubectl("apply", "--filename="+sampleResource)
	s.awaitCondition("Degraded", "ForeignInstallation", "adopt")
	for _, write := range s.operatorWrites()[before:] {
		if !strings.Contains(write, "/zonaldrivers/") && !strings.Contains(write, "/events") {
			s.Fatalf("beside an installation that is not its own, the operator wrote: %s", write)
		}
	}

	_, err := s.kubectl(additionalDaemonSet, "create", "--filename=-")
	testutil.NoError(s, err)
	s.changeSpec(`{"adopt": true}`)
	s.awaitCondition("Degraded", "ForeignInstallation", "delete DaemonSet kube-system/ebs-csi-node-big")
	s.expectField(pluginOwner, "{.metadata.ownerReferences}", "")
	s.mustKubectl("delete", "--namespace=kube-system", "daemonset/ebs-csi-node-big")
	s.provokeReconcile()
	s.awaitSettled()
	s.expectField(csiDriver, "{.spec.volumeLifecycleModes[*]}", "Persistent")
	owner := s.field(zonalDriver, identity)
	for object, id := range map[string]string{controllerOwner: controllerID, pluginOwner: pluginID} {
		s.expectField(object, identity+" {.metadata.ownerReferences[*].uid}", id+" "+owner)
	}
	s.expectField(secret, "{.metadata.ownerReferences}", "")
}

// orphanDriver takes the way out that needs no pod to stop. The driver that stays deletes the test's volume.
func (s *scenario) orphanDriver() {
	pods := s.allDriverPods()
	s.mustKubectl("delete", zonalDriver, "--cascade=orphan", "--timeout="+waitTimeout.String())
	s.provokeReconcile()
	for _, object := range []string{controllerOwner, pluginOwner, csiDriver} {
		s.expectField(object, "{.metadata.ownerReferences}{.metadata.deletionTimestamp}", "")
	}
	s.expectSurvivors(pods)
}
