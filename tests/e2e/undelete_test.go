//go:build recovery

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/zonal-csi/zonal/internal/testutil"
)

// The other tests would pass without the policies too.
func TestRecoveryRunsUnderTheShippedIAMPolicies(t *testing.T) {
	s := begin(t)
	_, err := s.ec2.CreateVolume(s.ctx(), &ec2.CreateVolumeInput{AvailabilityZone: &s.zones(1)[0], Size: new(int32(1))})
	if err == nil || !strings.Contains(err.Error(), "UnauthorizedOperation") {
		t.Errorf("creating a volume without the driver's tag gives %v, want UnauthorizedOperation", err)
	}
}

func TestRecoveryOfADeletedPVC(t *testing.T) {
	s := begin(t)
	s.afterwards(func() { s.setClockSkew(0) })
	s.afterwards(s.applyRecoveryExample("class.yaml"))
	s.afterwards(s.applyRecoveryExample("class.yaml", "name: databases", "name: brief", "Retention: 7d", "Retention: 1h"))
	s.createPVC("data", "databases")
	s.createPVC("scratch", "brief")
	s.start(newPod("app", "data", nil))
	s.provisionOn(s.nodesByZone()[s.zones(1)[0]][0], "scratch")
	s.awaitRunning("app")
	written, deleted := s.writeProof("app"), s.volumeID("data")
	s.persistentVolume("scratch")

	s.deleteEveryPVC()
	snapshots := s.simSnapshots()
	i := slices.IndexFunc(snapshots, func(snapshot simSnapshot) bool { return snapshot.VolumeID == deleted })
	if len(snapshots) != 2 || i < 0 {
		s.Fatalf("the volumes are gone and left the snapshots %v, want one of each", snapshots)
	}
	week, hour := snapshots[i].ID, snapshots[1-i].ID
	s.show("snapshots")
	s.show("snapshots", "prune")
	testutil.NoError(s, s.onlySnapshots([]string{week, hour}))

	t.Log("two hours pass, and the manager prunes")
	s.setClockSkew(2 * time.Hour)
	s.awaitOnlySnapshots(week)

	started := time.Now()
	s.show("restore", "pvc/data")
	s.start(newPod("app", "data", nil))
	s.awaitRunning("app")
	t.Logf("the pod ran %s after the restore began", time.Since(started).Round(time.Second))
	s.checkProof("app", written)

	restored := s.volumeID("data")
	if s.show("restore", "pvc/data"); s.volumeID("data") != restored {
		t.Error("a second restore replaced the PVC")
	}

	t.Log("the restored PVC has its class, and so gets a final snapshot too")
	s.deleteEveryPVC()
	if snapshots := s.simSnapshots(); len(snapshots) != 2 {
		t.Errorf("the snapshots are %v, want %s and one of %s", snapshots, week, restored)
	}
	s.setClockSkew(8 * 24 * time.Hour)
	s.awaitOnlySnapshots()
}

// deleteEveryPVC deletes the pods too, and waits for the volumes to go.
func (s *scenario) deleteEveryPVC() {
	s.Helper()
	s.mustKubectl("delete", "--namespace="+s.namespace, "--all", "--wait=false", "statefulsets,pods,persistentvolumeclaims")
	s.awaitNoPersistentVolumes()
	s.awaitSimRecords("volumes", 0)
}
