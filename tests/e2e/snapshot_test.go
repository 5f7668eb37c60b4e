package e2e

import (
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

func TestSnapshotRestoresIntoAnotherZoneAndALargerVolume(t *testing.T) {
	t.Parallel()
	s := begin(t)
	_, err := s.kubectl("", "get", "volumesnapshotclass", shippedClass)
	need(t, err == nil, "the component snapshots")
	zones := s.zones(2)
	volumeZone, elsewhere := zones[0], zones[len(zones)-1]
	s.apply("snapshot/source.yaml", "us-west-2a", volumeZone)
	s.awaitRunning("app")
	written := s.writeProof("app")

	s.apply("snapshot/snapshot.yaml")
	s.awaitSnapshotReady("backup")
	snapshot := s.awaitSnapshots("data", 1)[0]
	later := s.writeProof("app")

	s.apply("snapshot/restore.yaml", "us-west-2c", elsewhere)
	s.awaitRunning("restored")
	s.expectZone("restored", elsewhere)
	if got, want := aws.ToString(s.cloudVolume("restored").SnapshotId), aws.ToString(snapshot.SnapshotId); got != want {
		t.Errorf("the volume was made from %q, want %s", got, want)
	}
	s.awaitTwoGiB("restored", "restored")
	s.checkProof("restored", written)
	s.checkNoProof("restored", later)

	s.mustKubectl("delete", "--namespace="+s.namespace, "volumesnapshot/backup")
	s.awaitSnapshots("data", 0)
}

func TestCloneHasItsSourcesDataAndGoesItsOwnWay(t *testing.T) {
	t.Parallel()
	s := begin(t)
	zones := s.zones(1)
	zone := zones[len(zones)-1]
	s.apply("clone/source.yaml", "us-west-2a", zone)
	s.awaitRunning("app")
	written := s.writeProof("app")

	s.apply("clone/clone.yaml", "us-west-2a", zone)
	s.awaitRunning("clone")
	s.expectZone("clone", zone)
	s.checkProof("clone", written)
	s.checkNoProof("app", s.writeProof("clone"))
	s.checkNoProof("clone", s.writeProof("app"))
}

func (s *scenario) awaitSnapshotReady(name string) {
	s.Helper()
	s.await("the snapshot to be ready", func() error { // The wait of kubectl 1.25 fails at once while there is no status.
		_, err := s.kubectl("", "wait", "--namespace="+s.namespace, "volumesnapshot/"+name, "--for=jsonpath={.status.readyToUse}=true")
		return err
	})
}

// awaitSnapshots waits until EC2 shows the given number of snapshots of a PVC's volume.
func (s *scenario) awaitSnapshots(pvc string, count int) (snapshots []types.Snapshot) {
	s.Helper()
	id := s.volumeID(pvc)
	s.await(fmt.Sprintf("EC2 to show %d snapshots of %s", count, id), func() error {
		found, err := s.ec2.DescribeSnapshots(s.ctx(), &ec2.DescribeSnapshotsInput{
			Filters: []types.Filter{{Name: aws.String("volume-id"), Values: []string{id}}},
		})
		if err != nil {
			return err
		}
		if snapshots = found.Snapshots; len(snapshots) != count {
			return fmt.Errorf("it shows %d", len(snapshots))
		}
		return nil
	})
	return snapshots
}
