package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/testutil"
)

// The local cluster's accounts.
const (
	defaultAccount = "111122223333"
	partnerAccount = "444455556666"
	accountKey     = "topology.ebs.csi.aws.com/account"
)

// partnerNodes are the local cluster's nodes in the partner's account. They are off until started.
func partnerNodes() []string { return []string{"node-10", "node-11"} }

// awaitAccountKey waits until the driver is registered on each node with, or without, the account.
func (s *scenario) awaitAccountKey(reported bool, nodes []string) {
	s.Helper()
	for _, node := range nodes {
		s.await("the topology keys of "+node, func() error {
			registered, err := s.kube.StorageV1().CSINodes().Get(s.ctx(), node, metav1.GetOptions{})
			if err != nil {
				return err
			}
			for _, driver := range registered.Spec.Drivers {
				if driver.Name == driverName && slices.Contains(driver.TopologyKeys, accountKey) == reported && takesPods(s.node(node)) {
					return nil
				}
			}
			return fmt.Errorf("it has %v", registered.Spec.Drivers)
		})
	}
}

// A place is where a volume can attach. Two accounts may use one zone name.
type place struct{ account, zone string }

func (p place) labels() map[string]string {
	return map[string]string{accountKey: p.account, corev1.LabelTopologyZone: p.zone}
}

// simRecord is a volume or snapshot in the simulator, which shows every account and region at once.
type simRecord struct {
	ID, Account, Zone, VolumeID, SnapshotID string
	SizeGiB                                 int
	Tags                                    []struct{ Key, Value string }
}

// simRecords returns the "volumes" or "snapshots" that have the scenario's namespace in a tag.
func (s *scenario) simRecords(kind string) (records []simRecord) {
	s.Helper()
	testutil.NoError(s, json.Unmarshal(s.control(http.MethodGet, kind, ""), &records))
	return slices.DeleteFunc(records, func(r simRecord) bool {
		return !slices.ContainsFunc(r.Tags, func(tag struct{ Key, Value string }) bool { return tag.Value == s.namespace })
	})
}

func (s *scenario) awaitSimRecords(kind string, count int) (records []simRecord) {
	s.Helper()
	s.await(fmt.Sprintf("the simulator to have %d %s", count, kind), func() error {
		if records = s.simRecords(kind); len(records) != count {
			return fmt.Errorf("it has %+v", records)
		}
		return nil
	})
	return records
}
