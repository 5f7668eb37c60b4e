//go:build move

package move

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// startOnStaticPV runs the Deployment on the PV $NS-static, whose volume is in zone a. In fields, $VOLUME is its id.
func (w *world) startOnStaticPV(metadata, fields string) {
	w.t.Helper()
	volume := w.ec2.AddVolume(zoneA, nil, sim.Attachment{})
	w.ec2.mu.Lock()
	w.ec2.namespaces[volume] = w.namespace
	w.ec2.mu.Unlock()
	created, _ := w.ec2.Volume(volume)
	size := fmt.Sprint(created.SizeGiB, "Gi")
	w.apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS-static, ` + metadata + `}, spec: {
  storageClassName: $NS, accessModes: [ReadWriteOnce], capacity: {storage: ` + size + `},
  claimRef: {namespace: $NS, name: data}, ` + strings.ReplaceAll(fields, "$VOLUME", volume) + `}}`)
	w.startInZoneA(pvcManifest("data", claimSpec(size, "volumeName: $NS-static"))+"\n---\n"+deploymentManifest(), "web")
}

const csiSource = "csi: {driver: ebs.csi.aws.com, volumeHandle: $VOLUME, fsType: xfs}, "

func affinityTo(key, value string) string {
	return `nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: ` + key + `, operator: In, values: [` + value + `]}]}]}}`
}

func TestInTreePVMoves(t *testing.T) {
	w := newWorld(t)
	w.startOnStaticPV(
		"labels: {topology.kubernetes.io/zone: us-west-2a, topology.kubernetes.io/region: us-west-2}, annotations: {pv.kubernetes.io/provisioned-by: kubernetes.io/aws-ebs}",
		"persistentVolumeReclaimPolicy: Delete, awsElasticBlockStore: {volumeID: 'aws://us-west-2a/$VOLUME', fsType: xfs}, "+affinityTo(corev1.LabelTopologyZone, zoneA))
	w.startMove(deployment + toZoneB + "keepOldVolumesFor: 1s")
	w.awaitPhase(v1alpha1.MoveSucceeded)
	w.expectRuns("web", zoneA, zoneB)
	if source := w.pvOf("data").Spec.CSI; source == nil || source.FSType != "xfs" {
		t.Errorf("the new PV has the source %+v", source)
	}
	w.expectOnly(0)
}

func TestNewPVLacksTheMarksByWhichGitOpsWouldPruneIt(t *testing.T) {
	w := newWorld(t)
	w.startOnStaticPV(
		"labels: {app.kubernetes.io/instance: shop, argocd.argoproj.io/instance: shop, kustomize.toolkit.fluxcd.io/name: shop, backup: daily},"+
			"annotations: {argocd.argoproj.io/tracking-id: 'shop:/PersistentVolume:static'}",
		csiSource+affinityTo(corev1.LabelTopologyZone, zoneA))
	w.startMove(deployment + toZoneB)
	w.awaitPhase(v1alpha1.MoveSucceeded)
	w.expectRuns("web", zoneA, zoneB)
	pv := w.pvOf("data")
	if marks := fmt.Sprint(pv.Labels, pv.Annotations); strings.Contains(marks, "shop") {
		t.Errorf("the new PV has %s", marks)
	}
}

func TestPVWithAnAffinityKeyThatTheDriverDoesNotReportMoves(t *testing.T) {
	w := newWorld(t)
	w.startOnStaticPV("", csiSource+affinityTo(poolLabel, "$NS"))
	w.startMove(deployment + toZoneB)
	w.awaitPhase(v1alpha1.MoveSucceeded)
	w.expectRuns("web", zoneA, zoneB)
}

func TestStaticPVWhoseManifestWouldDeleteTheOldVolumeIsRefused(t *testing.T) {
	w := newWorld(t)
	w.startOnStaticPV("", "persistentVolumeReclaimPolicy: Delete, "+csiSource+affinityTo(corev1.LabelTopologyZone, zoneA))
	w.startMove(deployment + toZoneB)
	w.expectRefusal("web", "reclaim policy Retain")
}
