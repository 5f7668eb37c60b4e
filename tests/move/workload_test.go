//go:build move

package move

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zonal-csi/zonal/internal/testutil"
)

// addClass creates a StorageClass with some more lines of YAML.
func (w *world) addClass(name, fields string) {
	w.t.Helper()
	w.apply(`
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: ` + name + `}
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
` + fields)
}

// addAttributesClass creates the VolumeAttributesClass $NS-NAME, and returns its name.
func (w *world) addAttributesClass(name, parameters string) string {
	w.t.Helper()
	w.apply(`{apiVersion: storage.k8s.io/v1, kind: VolumeAttributesClass, metadata: {name: $NS-` + name + `}, driverName: ebs.csi.aws.com, parameters: ` + parameters + `}`)
	return w.namespace + "-" + name
}

// claimSpec is that of a PVC, with some more fields in flow style.
func claimSpec(size, fields string) string {
	return `{storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: ` + size + `}}, ` + fields + `}`
}

func pvcManifest(name, spec string) string {
	return `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: ` + name + `, labels: {team: shop}}, spec: ` + spec + `}`
}

// podSpec mounts the volume data and any others in mounts.
func podSpec(mounts, fields string) string {
	return `{
  containers: [{name: main, image: none, volumeMounts: [{name: data, mountPath: /data}, ` + mounts + `]}],
  nodeSelector: {example.com/pool: $NS}, ` + fields + `}`
}

// statefulSetManifest is the StatefulSet db, whose replicas have the PVCs data-db-N and wal-db-N.
func statefulSetManifest(replicas int, claim string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {
  replicas: %d, podManagementPolicy: OrderedReady, selector: {matchLabels: {app: db}},
  template: {metadata: {labels: {app: db}}, spec: %s},
  volumeClaimTemplates: [{metadata: {name: data}, spec: %s}, {metadata: {name: wal}, spec: %[3]s}]}}`,
		replicas, podSpec("{name: wal, mountPath: /wal}", ""), claim)
}

// deploymentManifest is the Deployment web, whose pod uses the PVC data.
func deploymentManifest() string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {
  replicas: 1, strategy: {type: Recreate}, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: %s}}}`,
		podSpec("", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"))
}

func pinnedToZoneA(workload string) string {
	return strings.Replace(workload, "nodeSelector: {", "nodeSelector: {topology.kubernetes.io/zone: "+zoneA+", ", 1)
}

// startInZoneA applies manifests while the other zones are cordoned, until the pods are Ready.
func (w *world) startInZoneA(manifests string, pods ...string) {
	w.t.Helper()
	cordon := func(on bool) {
		for _, zone := range []string{zoneB, zoneC} {
			edit(w, w.nodeIn(zone), func(n *corev1.Node) { n.Spec.Unschedulable = on })
		}
	}
	cordon(true)
	w.apply(manifests)
	for _, pod := range pods {
		w.awaitReady(pod)
	}
	cordon(false)
}

func (w *world) startStatefulSet(replicas int) {
	w.t.Helper()
	w.startInZoneA(statefulSetManifest(replicas, claimSpec("1Gi", "")), fmt.Sprint("db-", replicas-1))
}

func (w *world) startDeployment() {
	w.t.Helper()
	w.startInZoneA(pvcManifest("data", claimSpec("1Gi", ""))+"\n---\n"+deploymentManifest(), "web")
}

// scaleDeployment returns once that has taken effect.
func (w *world) scaleDeployment(replicas int32) {
	w.t.Helper()
	edit(w, "web", func(d *appsv1.Deployment) { d.Spec.Replicas = &replicas })
	w.awaitTrue("the Deployment to scale", func() bool {
		var pods corev1.PodList
		testutil.NoError(w.t, w.List(w.ctx, &pods, client.InNamespace(w.namespace)))
		return len(pods.Items) == int(replicas) && (replicas == 0 || isReady(&pods.Items[0]))
	})
}
