//go:build recovery

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zonal-csi/zonal/internal/testutil"
)

const (
	primaryRegion  = "us-west-2"
	standbyRegion  = "us-east-1"
	standbyNode    = "node-12"
	standbyOverlay = "testdata/recovery/standby"
)

func TestRecoveryOfPostgreSQLFromALostRegion(t *testing.T) {
	t.Parallel() // As the only such test it runs last, which it must: it replaces the cluster.
	s := begin(t)
	s.afterwards(s.applyRecoveryExample("snapshot-classes.yaml"))
	s.afterwards(s.applyRecoveryExample("class.yaml"))
	load := s.startDatabase(databaseOptions{replicas: 1, class: "databases"}).clients[0]
	load.awaitCommit()
	keep := func(count int) func() {
		return s.applyRecoveryExample("policy.yaml", exampleSchedule, `"@every 10s"`, exampleKeep, fmt.Sprintf("{last: %d}", count))
	}
	s.afterwards(keep(1))
	first := s.awaitCopiedGroupAfter(time.Time{})

	production := load.incarnation()
	var drilled []simRecord
	var drillNamespace string
	t.Run("a drill beside production", func(t *testing.T) {
		drill := begin(t)
		drillNamespace = drill.namespace
		drill.show("restore", "--all", "--from-namespace="+s.namespace, "--storage-class="+shippedClass)
		// The PVCs are pending until they have a pod, and retention must spare their snapshots meanwhile.
		later := s.awaitCopiedGroupAfter(time.Now())
		drill.await("retention to delete a later group", func() error {
			if groups := s.copiedGroups(); len(groups[later]) > 0 {
				return fmt.Errorf("the copies are %v", groups)
			}
			return nil
		})
		keep(50)
		drill.expectDatabaseAsOf(first, shippedClass, load)
		drilled = drill.awaitSimRecords("volumes", 2)
	})
	s.await("a prune to remove the drill's imports", func() error {
		s.show("snapshots", "prune", "--namespace="+drillNamespace)
		if left := s.mustKubectl("get", "volumesnapshotcontents", "--selector=zonal-csi.github.io/restore", "--output=name"); strings.TrimSpace(left) != "" {
			return errors.New(left)
		}
		return nil
	})
	if now := load.incarnation(); now != production {
		t.Errorf("before the drill production was %s, and now it is %s", production, now)
	}
	for _, volume := range drilled {
		if !slices.ContainsFunc(s.simSnapshots(), func(snapshot simSnapshot) bool { return snapshot.ID == volume.SnapshotID }) {
			t.Errorf("the end of the drill deleted production's snapshot %s", volume.SnapshotID)
		}
	}

	s.show("snapshots")
	half := s.stallHalfOfAGroup()
	load.awaitCommit()
	if load.stop(); len(load.errors) > 0 {
		t.Errorf("pgbench got errors from production: %v", load.errors)
	}
	instance, outage := s.instanceOf(s.awaitRunning(load.replica).Spec.NodeName), time.Now()
	s.loseRegionAndCluster()
	newest := s.newestCopiedGroup()
	if !newest.Before(half) {
		s.Fatalf("the group of %s was to be half copied, but that of %s is complete", half, newest)
	}

	s.applyRecoveryExample("class.yaml")
	s.show("snapshots")
	s.show("restore", "--all", "--dry-run")
	started := time.Now()
	s.show("restore", "--all")
	restored := s.expectDatabaseAsOf(newest, "databases", load)
	t.Logf("the database had passed its checks %s after the restore began, and its snapshot was %s older than the outage",
		time.Since(started).Round(time.Second), outage.Sub(newest).Round(time.Second))
	var sources []string
	for _, volume := range s.simRecords("volumes") {
		if strings.HasPrefix(volume.Zone, standbyRegion) {
			sources = append(sources, volume.SnapshotID)
		}
	}
	if want := s.copiedGroups()[newest]; !slices.Equal(slices.Sorted(slices.Values(sources)), want) {
		t.Errorf("the volumes in %s were restored from %v, want %v", standbyRegion, sources, want)
	}

	t.Log("the region returns, and what the lost cluster owned is deleted as the guide says")
	s.setRegionState(primaryRegion, "up")
	s.clearFaults()
	s.control(http.MethodDelete, "instances/"+instance, "")
	s.await("the lost cluster's volumes and snapshots to be deleted", func() error {
		return errors.Join(s.deleteOwnedBy("production", primaryRegion), s.deleteOwnedBy("production", standbyRegion), s.onlySnapshots(nil))
	})
	s.awaitSimRecords("volumes", 2)
	restored.query("CREATE TABLE after_the_recovery AS SELECT * FROM pgbench_history")
}

// copiedGroups returns the sorted ids of the complete copies, by when their group snapshot was taken.
func (s *scenario) copiedGroups() map[time.Time][]string {
	s.Helper()
	snapshots, groups := s.simSnapshots(), map[time.Time][]string{}
	for _, source := range snapshots {
		for _, c := range snapshots {
			if taken := source.Started.UTC(); c.CopyOf == source.ID && c.State == "completed" {
				groups[taken] = append(groups[taken], c.ID)
				slices.Sort(groups[taken])
			}
		}
	}
	return groups
}

// newestCopiedGroup returns when the newest group with a copy of both members was taken, or the zero time.
func (s *scenario) newestCopiedGroup() (newest time.Time) {
	s.Helper()
	for taken, copies := range s.copiedGroups() {
		if len(copies) == 2 && taken.After(newest) {
			newest = taken
		}
	}
	return newest
}

func (s *scenario) awaitCopiedGroupAfter(earlier time.Time) (taken time.Time) {
	s.Helper()
	s.await("a group snapshot to be taken and copied", func() error {
		if taken = s.newestCopiedGroup(); !taken.After(earlier) {
			return fmt.Errorf("the cloud has %v", s.simSnapshots())
		}
		return nil
	})
	return taken
}

// stallHalfOfAGroup returns when the group was taken. Its one complete copy is newer than any that a restore may use.
func (s *scenario) stallHalfOfAGroup() (taken time.Time) {
	s.Helper()
	const fault = `{"action": "CopySnapshot", "kind": "stall", "skip": 1}`
	s.inject(fault)
	s.await("one copy of a group to be complete and the other to stall", func() error {
		stalled := slices.DeleteFunc(s.simSnapshots(), func(c simSnapshot) bool { return c.Next.Fault == "" })
		groups := s.copiedGroups()
		if taken = slices.MaxFunc(slices.Collect(maps.Keys(groups)), time.Time.Compare); len(groups[taken]) == 1 && len(stalled) > 0 {
			return nil
		}
		if len(stalled) > 1 && !slices.ContainsFunc(s.simSnapshots(), func(c simSnapshot) bool { return c.State == "pending" && c.Next.Fault == "" }) {
			s.clearFaults() // The fault came between the two copies of the group before.
			s.inject(fault)
		}
		return fmt.Errorf("the complete copies are %v, and the stalled ones %v", groups, stalled)
	})
	return taken
}

func (s *scenario) setRegionState(region, state string) {
	s.Helper()
	s.control(http.MethodPut, "regions/"+region+"/state/"+state, "")
}

// loseRegionAndCluster leaves a new cluster in the standby region, which has only Zonal and an empty namespace.
func (s *scenario) loseRegionAndCluster() {
	s.Helper()
	testutil.NoError(s, s.captureLogs(s.ctx()))
	s.afterwards(func() { s.setRegionState(primaryRegion, "up") })
	s.setRegionState(primaryRegion, "down")
	_, err := s.run("", strings.Fields(s.nodeCommand)[0], "reset")
	testutil.NoError(s, err)
	s.operate(standbyNode, powerOn)
	if left := s.mustKubectl("get", "persistentvolumes,volumesnapshotcontents,storageclasses", "--output=name"); left != "" {
		s.Fatalf("the new cluster has %s", left)
	}
	s.await("the new node", func() error {
		_, err := s.kubectl("", "wait", "--for=condition=Ready", "node/"+standbyNode)
		return err
	})
	s.install(standbyOverlay)
	s.mustKubectl("create", "namespace", s.namespace)
}

// expectDatabaseAsOf starts PostgreSQL on restored PVCs. It must be sound, with all that the load had committed by the given time.
func (s *scenario) expectDatabaseAsOf(taken time.Time, class string, load *client) *client {
	s.Helper()
	d, c := s.newDatabase(databaseOptions{replicas: 1, class: class}), s.newClient(load.replica)
	d.addManifest("statefulset", "")
	testutil.NoError(s, d.applyManifests())
	address := s.awaitRunning(c.replica).Status.PodIP
	d.expectFound(c.replica, volumesFound{"used", "used"})
	_, err := c.call(address, "pg_amcheck", "--install-missing", "--heapallindexed", "--parent-check")
	testutil.NoError(s, err)
	before := slices.DeleteFunc(load.acknowledged(), func(made commit) bool { return made.at.After(taken) })
	if len(before) == 0 {
		s.Fatalf("nothing was committed before %s", taken)
	}
	c.expectCommits(before)
	return c
}

// deleteOwnedBy deletes the volumes and snapshots that have a cluster's id.
func (s *scenario) deleteOwnedBy(cluster, region string) error {
	api := ec2.New(s.ec2.Options(), func(o *ec2.Options) { o.Region = region })
	owned := []types.Filter{{Name: new("tag:" + driverName + "/cluster-name"), Values: []string{cluster}}}
	volumes, err := api.DescribeVolumes(s.ctx(), &ec2.DescribeVolumesInput{Filters: owned})
	if err != nil {
		return err
	}
	snapshots, err := api.DescribeSnapshots(s.ctx(), &ec2.DescribeSnapshotsInput{OwnerIds: []string{"self"}, Filters: owned})
	if err != nil {
		return err
	}
	var failures []error
	for _, volume := range volumes.Volumes {
		_, err := api.DeleteVolume(s.ctx(), &ec2.DeleteVolumeInput{VolumeId: volume.VolumeId})
		failures = append(failures, err)
	}
	for _, snapshot := range snapshots.Snapshots {
		_, err := api.DeleteSnapshot(s.ctx(), &ec2.DeleteSnapshotInput{SnapshotId: snapshot.SnapshotId})
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}
