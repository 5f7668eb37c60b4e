package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/zonal-csi/zonal/internal/testutil"
)

// A replica is one pod of the StatefulSet in examples/backends.
type replica struct {
	pod, pvc, volumeID string
	place              place
	written            proof
}

func TestOneClassSpansRegionsAndAccounts(t *testing.T) {
	need(t, suite.overlay != "" && suite.simulator != "" && suite.nodeCommand != "", "-overlay, -simulator and -node-command, on the local cluster")
	s := begin(t)
	oldKey, newKey := s.namespace+"-old", s.namespace+"-new"
	count := len(s.nodesByZone()["us-west-2a"]) + len(partnerNodes())
	s.stretch(oldKey)

	s.afterwards(s.deleteStretched)
	s.apply("backends/class.yaml")
	s.apply("backends/statefulset.yaml", "replicas: 4", fmt.Sprint("replicas: ", count))
	replicas := s.awaitReplicas(count)
	s.expectKeptToTheirAccounts(replicas)

	t.Log("restarting the controller, which must then find each backend from a handle")
	s.kill(s.driverPods(controller)...)
	restarted := s.controllerRuns()
	for _, r := range replicas {
		s.askForTwoGiB(r.pvc)
	}
	for _, r := range replicas {
		s.awaitExpanded(r.pod, r.pvc)
		s.checkProof(r.pod, r.written)
	}
	for _, v := range s.awaitSimRecords("volumes", count) {
		if v.SizeGiB != 2 {
			t.Errorf("%s has %d GiB, want 2", v.ID, v.SizeGiB)
		}
	}

	t.Log("rotating the keys of partner-west")
	s.putBackends(newKey)
	s.awaitBackendsReloaded()
	s.control(http.MethodDelete, "keys/"+oldKey, "")

	s.snapshotEach(replicas)
	s.deleteStretched()
	if now := s.controllerRuns(); !slices.Equal(now, restarted) {
		t.Errorf("the controller restarted: it was %v and is %v", restarted, now)
	}
}

// stretch adds the partner account's nodes and backends for the rest of the test.
func (s *scenario) stretch(keyID string) {
	s.Helper()
	ownNodes := slices.Concat(slices.Collect(maps.Values(s.nodesByZone()))...)
	s.afterwards(func() {
		s.awaitAccountKey(false, ownNodes)
		s.mustKubectl("label", "nodes", "--all", accountKey+"-")
	})
	s.putBackends(keyID)
	removeBackends := func() { s.patchSecret(nil) }
	s.afterwards(removeBackends) // In case the rollout fails.
	s.reconfigure(kustomization{
		Components: []string{componentFolder("account-topology")},
		Patches: []kustomizePatch{{
			Target: map[string]string{"kind": "Deployment", "name": string(controller)},
			Patch:  `[{"op": "add", "path": "/spec/template/spec/containers/0/env/-", "value": {"name": "AWS_REGION", "value": "us-west-2"}}]`,
		}, controllerFlag("--extra-tags=" + ownerLabel + "=" + s.namespace)}, // Snapshots name no namespace otherwise.
	})
	s.afterwards(removeBackends) // Before the overlay is back, whose controller has no AWS_REGION.
	s.afterwards(func() { s.removeNodes(partnerNodes()...) })
	for _, node := range partnerNodes() {
		s.operate(node, powerOn)
	}
	s.awaitAccountKey(true, slices.Concat(ownNodes, partnerNodes()))
}

// putBackends creates an access key in the partner account, and installs the example's backends file with it.
func (s *scenario) putBackends(keyID string) {
	s.Helper()
	s.control(http.MethodPut, "keys/"+keyID, fmt.Sprintf(`{"account": %q}`, partnerAccount))
	file, _, err := unstructured.NestedString(s.decode(s.readExample("backends/secret.yaml"))[0].Object, "stringData", "topology")
	testutil.NoError(s, err)
	s.patchSecret([]byte(strings.ReplaceAll(file, "example-key-id", keyID)))
}

// patchSecret sets the backends file, or removes it if it is nil.
func (s *scenario) patchSecret(file []byte) {
	s.Helper()
	patch, err := json.Marshal(map[string]map[string][]byte{"data": {"topology": file}})
	testutil.NoError(s, err)
	_, err = s.kube.CoreV1().Secrets(s.driverNamespace).Patch(s.ctx(), "aws-secret", types.MergePatchType, patch, metav1.PatchOptions{})
	testutil.NoError(s, err)
}

func (s *scenario) awaitBackendsReloaded() {
	s.Helper()
	for _, pod := range s.driverPods(controller) {
		s.await(pod.Name+" to load the backends file again", func() error {
			log, err := s.kube.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: driverContainer}).DoRaw(s.ctx())
			if loads := strings.Count(string(log), "Loaded the backends file"); err == nil && loads < 2 {
				err = fmt.Errorf("it has loaded it %d times", loads)
			}
			return err
		})
	}
}

// controllerRuns names the controller's running drivers. A restart of any kind changes the names.
func (s *scenario) controllerRuns() (containers []string) {
	s.Helper()
	for _, pod := range s.driverPods(controller) {
		for _, status := range pod.Status.ContainerStatuses {
			if status.Name == driverContainer {
				containers = append(containers, status.ContainerID)
			}
		}
	}
	slices.Sort(containers)
	return containers
}

// awaitReplicas checks each volume's handle, affinity and actual location, and that every location has a volume.
func (s *scenario) awaitReplicas(count int) (replicas []replica) {
	s.Helper()
	prefixes := map[place]string{
		{defaultAccount, "us-west-2a"}: "",
		{partnerAccount, "us-west-2a"}: partnerAccount + "/us-west-2/",
		{partnerAccount, "us-east-1a"}: partnerAccount + "/us-east-1/",
	}
	unused := maps.Clone(prefixes)
	for i := range count {
		r := replica{pod: fmt.Sprint("app-", i), pvc: fmt.Sprint("data-app-", i)}
		labels := s.node(s.awaitRunning(r.pod).Spec.NodeName).Labels
		pv := s.persistentVolume(r.pvc)
		handle := pv.Spec.CSI.VolumeHandle
		r.place, r.volumeID, r.written = place{labels[accountKey], labels[corev1.LabelTopologyZone]}, path.Base(handle), s.writeProof(r.pod)
		s.Logf("%s in %v has %s", r.pod, r.place, handle)
		if handle != prefixes[r.place]+r.volumeID {
			s.Errorf("the handle %s should start with %q", handle, prefixes[r.place]+"vol-")
		}
		if got := affinityOf(pv); !slices.EqualFunc(got, []map[string]string{r.place.labels()}, maps.Equal) {
			s.Errorf("%s has the affinity %v, want %v", handle, got, r.place.labels())
		}
		if volumes := s.simRecords("volumes"); !slices.ContainsFunc(volumes, func(v simRecord) bool {
			return v.ID == r.volumeID && place{cmp.Or(v.Account, defaultAccount), v.Zone} == r.place
		}) {
			s.Errorf("%s is not in %v: the simulator has %+v", handle, r.place, volumes)
		}
		delete(unused, r.place)
		replicas = append(replicas, r)
	}
	if len(unused) > 0 {
		s.Fatalf("no replica is in %v", unused)
	}
	return replicas
}

// affinityOf returns the labels that each term of a PV's affinity asks for.
func affinityOf(pv *corev1.PersistentVolume) (terms []map[string]string) {
	for _, term := range pv.Spec.NodeAffinity.Required.NodeSelectorTerms {
		labels := map[string]string{}
		for _, expression := range term.MatchExpressions {
			labels[expression.Key] = strings.Join(expression.Values, ",")
		}
		terms = append(terms, labels)
	}
	return terms
}

// expectKeptToTheirAccounts offers each volume of the shared zone name to the other account's nodes there.
func (s *scenario) expectKeptToTheirAccounts(replicas []replica) {
	s.Helper()
	other := map[string]string{defaultAccount: partnerAccount, partnerAccount: defaultAccount}
	for _, r := range replicas {
		if r.place.zone == "us-west-2a" {
			name := "stray-" + r.pod
			s.start(newPod(name, r.pvc, place{other[r.place.account], r.place.zone}.labels()))
			s.awaitUnschedulable(name, "volume node affinity conflict|PersistentVolume's node affinity")
		}
	}
}

func (s *scenario) snapshotEach(replicas []replica) {
	s.Helper()
	for _, r := range replicas {
		s.apply("snapshot/snapshot.yaml", "name: backup", "name: "+r.pod, "ClaimName: data", "ClaimName: "+r.pvc)
	}
	s.mustKubectl("wait", "--namespace="+s.namespace, "volumesnapshot", "--all", "--for=jsonpath={.status.readyToUse}=true", "--timeout="+waitTimeout.String())
	snapshots := s.awaitSimRecords("snapshots", len(replicas))
	for _, r := range replicas {
		if !slices.ContainsFunc(snapshots, func(snapshot simRecord) bool { return snapshot.VolumeID == r.volumeID }) {
			s.Errorf("%s has no snapshot among %+v", r.volumeID, snapshots)
		}
	}
}

// deleteStretched cannot be left to tearDown, which runs once the backends are gone and sees one account.
func (s *scenario) deleteStretched() {
	s.Helper()
	s.mustKubectl("delete", "--namespace="+s.namespace, "volumesnapshots,statefulsets,pods,persistentvolumeclaims", "--all", "--wait=false")
	s.awaitSimRecords("snapshots", 0)
	s.awaitNoPersistentVolumes()
	s.awaitSimRecords("volumes", 0)
}
