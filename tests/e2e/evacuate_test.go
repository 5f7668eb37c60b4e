//go:build move

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/zonal-csi/zonal/internal/testutil"
)

func TestVolumeMoveEmptiesAZoneUnderLoad(t *testing.T) {
	begin(t).startDatabase(databaseOptions{}).evacuateFirstZone()
}

func TestVolumeMoveEmptiesAZoneDespiteQuotaGitOpsAndKills(t *testing.T) {
	s := begin(t)
	const throughput = 150
	class := s.createAttributesClass(map[string]string{"throughput": fmt.Sprint(throughput)})
	killer := s.killManagerAfterEachStep(s.awaitRecreation)
	d := s.startDatabase(databaseOptions{orderedReady: true, tightQuota: true, attributesClass: class})
	s.awaitFullQuota("pg")

	// An apply may fail while a PVC is being replaced. GitOps would try again.
	applied, failed := 0, 0
	stop := s.repeat(time.Second, func() {
		if applied++; d.applyManifests() != nil {
			failed++
		}
	})
	d.evacuateFirstZone()
	stop()
	if s.Logf("the manifests were applied %d times, and %d of those failed", applied, failed); applied == failed {
		s.Error("no apply succeeded")
	}
	_, err := s.kubectl(d.manifests, "diff", "--namespace="+s.namespace, "--filename=-")
	testutil.NoError(s, err)
	killer.expectKills(pvcsOf("pg-0")...)

	for _, pvc := range pvcsOf("pg-0") {
		if got := aws.ToInt32(s.cloudVolume(pvc).Throughput); got != throughput {
			s.Errorf("the new volume of %s has %d MiB/s, want its VolumeAttributesClass's %d", pvc, got, throughput)
		}
		if got := aws.ToString(s.persistentVolume(pvc).Spec.VolumeAttributesClassName); got != class {
			s.Errorf("the new PV of %s has the VolumeAttributesClass %q, want %s", pvc, got, class)
		}
	}
}

// evacuateFirstZone moves replica 0 with one command, and checks what that cost the database's clients.
func (d *database) evacuateFirstZone() {
	d.Helper()
	moving, others := d.clients[0], d.clients[1:]
	pvcs, zone := pvcsOf(moving.replica), d.zoneOf(d.awaitRunning(moving.replica))
	var before, old []string
	for _, c := range others {
		before = append(before, c.incarnation())
	}
	for _, pvc := range pvcs {
		old = append(old, d.volumeID(pvc))
	}
	cloud := d.watchCloud()
	restart := cloud.explain(moving.downtimeDuring(func() { d.restartOnAnotherNode(moving.replica) }), old...)

	down := moving.downtimeDuring(func() { d.Log("\n" + d.mustPlugin("evacuate", zone, "--namespace=")) })
	to, waitedFor := d.zoneOf(d.awaitRunning(moving.replica)), slices.Clone(old)
	if to == zone {
		d.Fatalf("%s is still in %s", moving.replica, zone)
	}
	for _, pvc := range pvcs {
		d.expectZone(pvc, to)
		v := d.cloudVolume(pvc)
		waitedFor = append(waitedFor, aws.ToString(v.VolumeId), aws.ToString(v.SnapshotId))
	}
	d.expectOverhead(restart, cloud.explain(down, waitedFor...))

	for _, c := range d.clients {
		c.expectEveryCommit()
	}
	d.expectStarts(moving.replica, 2)
	for i, c := range others {
		d.expectStarts(c.replica, 0)
		if now := c.incarnation(); now != before[i] || len(c.errors) > 0 {
			d.Errorf("%s was %s, and is %s. Its client's errors are %v", c.replica, before[i], now, c.errors)
		}
	}
	if got := d.mustKubectl("get", "--namespace="+d.namespace, "statefulset/pg", "--output=jsonpath={.metadata.generation}"); got != "1" {
		d.Errorf("the StatefulSet's spec was edited: its generation is %s", got)
	}

	for i, pvc := range pvcs {
		d.awaitAvailable(old[i])
		d.mustPlugin("move", pvc, "--drop-old")
	}
	d.awaitOnlyVolumesOf(slices.Concat(pvcs, pvcsOf(others[0].replica), pvcsOf(others[1].replica))...)
}

// awaitRecreation makes the manager lose the race to create a PVC again. The apply may win it for the data. For the
// WAL, an edit of the pod wakes the StatefulSet controller, whose PVC lacks the VolumeAttributesClass.
func (s *scenario) awaitRecreation(name string) {
	if err := testutil.Poll(s.ctx(), "somebody else to create PVC "+name, 100*time.Millisecond, waitTimeout, func() error {
		if pod, isWAL := strings.CutPrefix(name, "wal-"); isWAL {
			edit := fmt.Appendf(nil, `{"metadata": {"annotations": {"edited": %q}}}`, time.Now())
			if _, err := s.kube.CoreV1().Pods(s.namespace).Patch(s.ctx(), pod, types.MergePatchType, edit, metav1.PatchOptions{}); err != nil {
				return err
			}
		}
		pvc, err := s.kube.CoreV1().PersistentVolumeClaims(s.namespace).Get(s.ctx(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if pvc.DeletionTimestamp != nil {
			return errors.New("it is still being deleted")
		}
		s.Logf("PVC %s was created again, with the VolumeAttributesClass %q", name, aws.ToString(pvc.Spec.VolumeAttributesClassName))
		return nil
	}); err != nil {
		s.Error(err)
	}
}

func (s *scenario) createAttributesClass(parameters map[string]string) (name string) {
	s.Helper()
	classes := s.kube.StorageV1().VolumeAttributesClasses()
	class, err := classes.Create(s.ctx(), &storagev1.VolumeAttributesClass{
		ObjectMeta: metav1.ObjectMeta{Name: s.sharedName("fast")}, DriverName: driverName, Parameters: parameters,
	}, metav1.CreateOptions{})
	testutil.NoError(s, err)
	s.afterwards(func() { testutil.NoError(s, classes.Delete(s.ctx(), class.Name, metav1.DeleteOptions{})) })
	return class.Name
}

func (s *scenario) awaitFullQuota(name string) {
	s.Helper()
	s.await("the ResourceQuota to be used up", func() error {
		quota, err := s.kube.CoreV1().ResourceQuotas(s.namespace).Get(s.ctx(), name, metav1.GetOptions{})
		if err == nil && !equality.Semantic.DeepEqual(quota.Status.Used, quota.Spec.Hard) {
			err = fmt.Errorf("it shows the use of %v", quota.Status.Used)
		}
		return err
	})
}
