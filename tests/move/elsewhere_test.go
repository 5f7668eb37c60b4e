//go:build move

package move

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/apiserver"
	"github.com/zonal-csi/zonal/internal/topology"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// These are of the backends in testdata/backends.yaml.
const (
	zoneEast, zoneEurope = "us-east-1a", "eu-west-1a"
	partnerAccount       = "444455556666"

	westKey = "arn:aws:kms:us-west-2:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab"
	eastKey = "arn:aws:kms:us-east-1:111122223333:key/5678abcd-12ab-34cd-56ef-1234567890ab"
)

func (w *world) addNodeIn(zone string) {
	w.t.Helper()
	testutil.NoError(w.t, w.addNode(w.ctx, w.nodeIn(zone), zone, map[string]string{poolLabel: w.namespace}))
}

// startDeploymentWith first gives the namespace's class some parameters.
func (w *world) startDeploymentWith(parameters string) {
	w.t.Helper()
	testutil.NoError(w.t, w.Delete(w.ctx, get[storagev1.StorageClass](w, w.namespace)))
	w.addClass(w.namespace, "parameters: "+parameters)
	w.startDeployment()
}

// copies returns those of the namespace's snapshots, oldest first.
func (w *world) copies() []sim.Snapshot {
	copies := slices.DeleteFunc(w.ec2.Snapshots(), func(s sim.Snapshot) bool { return s.CopyOf == "" || !w.owns(s.ID) })
	slices.SortFunc(copies, func(a, b sim.Snapshot) int { return a.Started.Compare(b.Started) })
	return copies
}

func TestEncryptedVolumeMovesToAnotherRegionOnlyWithAKeyThere(t *testing.T) {
	w := newWorld(t)
	w.startDeploymentWith("{kmsKeyId: '" + westKey + "'}")
	w.addNodeIn(zoneEast)
	w.addClass(w.namespace+"-default", "parameters: {encrypted: 'true'}")
	w.addClass(w.namespace+"-east", "parameters: {kmsKeyId: '"+eastKey+"'}")
	w.startMove(deployment + "zone: " + zoneEast)
	w.expectRefusal("web", westKey, "is not in us-east-1")
	w.editMove(func(spec *v1alpha1.VolumeMoveSpec) { spec.StorageClassName = w.namespace + "-default" })
	w.expectRefusal("web", "needs a key in us-east-1")

	reached, release := w.holdAt(w.managerAPI, move.Snapshotted)
	w.editMove(func(spec *v1alpha1.VolumeMoveSpec) { spec.StorageClassName = w.namespace + "-east" })
	reached()
	if copies := w.copies(); len(copies) != 2 || !copies[1].Incremental || copies[0].KMSKeyID != eastKey || copies[1].KMSKeyID != eastKey {
		t.Errorf("the copies are %+v", copies)
	}
	release()
	w.awaitPhase(v1alpha1.MoveSucceeded)
	w.expectRuns("web", zoneA, zoneEast)
	if volume := w.volumeOf("data"); volume.KMSKeyID != eastKey {
		t.Errorf("the volume is %+v", volume)
	}
	w.expectOnly(1)
}

func TestCopyThatIsDeniedIsFoundWhileThePodRuns(t *testing.T) {
	w := newWorld(t)
	w.startDeployment()
	w.addNodeIn(zoneEast)
	w.inject(failing("CopySnapshot", sim.Fault{Kind: sim.Refuse, Code: "UnauthorizedOperation"}))
	w.startMove(deployment + "zone: " + zoneEast)
	w.awaitMessage("ec2:CopySnapshot")
	w.cancelMove()
	w.awaitPhase(v1alpha1.MoveCancelled)
	w.expectUndisturbed("web")
}

func TestReplicaIsRolledBackIfItsLastCopyKeepsFailing(t *testing.T) {
	w := newWorld(t)
	w.startDeployment()
	w.addNodeIn(zoneEast)
	reached, release := w.holdAt(w.managerAPI, move.Fenced)
	w.startMove(deployment + "zone: " + zoneEast)
	reached()
	w.inject(failing("CopySnapshot", sim.Fault{Kind: sim.Fail}))
	release()
	w.awaitMessage("has failed")
	w.editMove(func(spec *v1alpha1.VolumeMoveSpec) { spec.ProgressDeadlineSeconds = 1 })
	w.expectContains(w.awaitPhase(v1alpha1.MoveFailed).Message, "rolled back", "copy")
	w.expectRuns("web", zoneA, zoneA)
	w.expectOnly(0)
}

// The snapshotter deletes no snapshot while one of its calls is unanswered, and needs the class to repeat the call.
func TestSnapshotIsDeletedIfTheMoveEndsDuringOneOfTheSnapshottersCalls(t *testing.T) {
	w := newSerialWorld(t)
	w.startDeployment()
	w.addNodeIn(zoneEast)
	w.inject(failing("CopySnapshot", sim.Fault{Kind: sim.Stall}))
	w.startMove(deployment + "zone: " + zoneEast)
	w.awaitMessage("EC2 to copy the snapshot")

	restart := w.killSnapshotter()
	defer restart()
	snapshots := metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: snapshotAPI, Kind: "VolumeSnapshotList"}}
	testutil.NoError(t, w.List(w.ctx, &snapshots, client.MatchingLabels{move.Key: w.recordOf(w.pvOf("data")).ID}))
	testutil.NoError(t, apiserver.Kubectl(w.ctx, "annotate", "--overwrite", "volumesnapshotcontent/snapcontent-"+string(snapshots.Items[0].UID),
		"snapshot.storage.kubernetes.io/volumesnapshot-being-created=yes"))

	w.cancelMove()
	w.awaitPhase(v1alpha1.MoveCancelled)
	restart()
	w.expectUndisturbed("web")
}

func TestMoveSaysThatItWaitsForACopyAndStartsAgainForAnotherRegion(t *testing.T) {
	w := newWorld(t)
	w.startDeployment()
	w.addNodeIn(zoneEast)
	w.inject(failing("CopySnapshot", sim.Fault{Kind: sim.Stall}))
	w.startMove(deployment + "zone: " + zoneEast)
	w.awaitMessage("EC2 to copy the snapshot of PVC data to us-east-1")
	w.editMove(func(spec *v1alpha1.VolumeMoveSpec) { spec.Zone = zoneB })
	w.awaitPhase(v1alpha1.MoveSucceeded)
	w.expectRuns("web", zoneA, zoneB)
	w.expectOnly(1)
}

func TestVolumeMovesToAnotherAccountOnlyIntoAClassThatAllowsIt(t *testing.T) {
	w := newWorld(t)
	w.startDeployment()
	class := w.namespace + "-partner"
	w.addClass(class, "parameters: {backend: partner}")
	w.startMove(deployment + "storageClassName: " + class)
	const annotation = "zonal-csi.github.io/allow-moves-from-other-accounts"
	w.expectRefusal("web", partnerAccount, annotation)

	testutil.NoError(t, w.addNode(w.ctx, class, zoneA, map[string]string{poolLabel: w.namespace, topology.Account: partnerAccount}))
	edit(w, class, func(c *storagev1.StorageClass) { c.Annotations = map[string]string{annotation: "true"} })
	w.plugin("move", "volumemove/"+moveName, "--resume")
	w.expectRuns("web", zoneA, zoneA)
	if handle := w.pvOf("data").Spec.CSI.VolumeHandle; !strings.HasPrefix(handle, partnerAccount+"/us-west-2/") {
		t.Errorf("the volume is %s", handle)
	}
	w.expectOnly(1)
}

// No pod shows the outage here. The region still lists its zones, or every other test's plugin would wait for it.
func TestVolumeOfARegionThatIsDownMovesFromItsLatestCopy(t *testing.T) {
	w := newWorld(t)
	w.addNodeIn(zoneEurope)
	edit(w, w.nodeIn(zoneA), func(n *corev1.Node) { n.Spec.Unschedulable = true })
	w.startDeployment()
	w.scaleDeployment(0)
	w.apply(`{apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshotClass, metadata: {name: $NS}, driver: ebs.csi.aws.com,
  deletionPolicy: Retain, parameters: {copySnapshotToRegion: us-west-2, tagSpecification_1: backup=yes}}`)
	w.apply(`{apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, metadata: {name: backup},
  spec: {volumeSnapshotClassName: $NS, source: {persistentVolumeClaimName: data}}}`)
	w.awaitTrue("the copy", func() bool {
		return slices.ContainsFunc(w.copies(), func(s sim.Snapshot) bool { return s.State == "completed" })
	})
	for _, action := range []string{"DescribeVolumes", "DescribeSnapshots", "CreateSnapshot"} {
		testutil.NoError(t, w.ec2.Inject(sim.Fault{Action: action, Region: "eu-west-1", Kind: sim.Refuse, Code: "Unavailable"}))
	}
	w.startMove(deployment + toZoneB + "fromLatestSnapshot: true")
	if status := w.awaitPhase(v1alpha1.MoveSucceeded); status.Replicas[0].RecoveryPoint == nil || len(w.copies()) != 1 {
		t.Errorf("the status is %+v, and the copies are %+v", status, w.copies())
	}
	w.scaleDeployment(1)
	w.expectRuns("web", zoneEurope, zoneB)
	w.expectOnly(1)
}
