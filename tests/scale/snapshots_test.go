//go:build manager

package scale

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"net/http"
	"path"
	"regexp"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

var snapshots = flag.Int("snapshots", pvcs, "how many scheduled snapshots the PVCs have between them")

const snapshotJSON = `{"apiVersion": "snapshot.storage.k8s.io/v1", "kind": "VolumeSnapshot",
"metadata": {"namespace": %q, "name": %q, "uid": %[3]q, "creationTimestamp": %[4]q, "generation": 1,
  "labels": {"zonal-csi.github.io/volume-policy": "databases"}, "annotations": {"zonal-csi.github.io/scheduled-snapshot": %[5]q},
  "finalizers": ["snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection", "snapshot.storage.kubernetes.io/volumesnapshot-bound-protection"]},
"spec": {"source": {"persistentVolumeClaimName": %[6]q}, "volumeSnapshotClassName": "zonal"},
"status": {"boundVolumeSnapshotContentName": "snapcontent-%[3]s", "creationTime": %[4]q, "readyToUse": true, "restoreSize": "100Gi"}}`

// future dates the snapshots after their PVCs, so that the age of a PVC whose snapshot the manager knows is 0.
const future = 24 * time.Hour

// storeSnapshots names them as the manager does, or it would not cache them.
func storeSnapshots(t *testing.T, kube client.Client) {
	t.Helper()
	hash := func(text string) string { return fmt.Sprintf("%.5x", sha256.Sum256([]byte(text))) }
	var list corev1.PersistentVolumeClaimList
	testutil.NoError(t, kube.List(t.Context(), &list))
	values := map[string][]byte{}
	for i := range *snapshots {
		pvc, uid, run := &list.Items[i%pvcs], uuid.NewUUID(), time.Now().UTC().Add(future+time.Duration(i/pvcs)*time.Hour)
		name := fmt.Sprintf("%s-%s-%s", pvc.Name, run.Format("20060102-150405"), hash(pvc.Namespace+" databases "+hash(pvc.Name+" "+string(pvc.UID)+" ")+" 0"))
		record := fmt.Sprintf(`{"policy":"databases","pvcs":[{"name":%q,"uid":%q}],"run":%q,"uid":%q}`, pvc.Name, pvc.UID, run.Format(time.RFC3339), uid)
		values[path.Join("snapshot.storage.k8s.io/volumesnapshots", pvc.Namespace, name)] = fmt.Appendf(nil, snapshotJSON, pvc.Namespace, name, uid, run.Format(time.RFC3339), record, pvc.Name)
	}
	putInEtcd(t, values)
}

var ageSample = regexp.MustCompile(`(?m)^zonal_snapshot_age_seconds\{.*\} (\d+)$`)

// awaitSnapshotAges returns once the manager knows every PVC and a snapshot of each. The scrape counts towards its memory.
func awaitSnapshotAges(t *testing.T, kube client.Client) {
	t.Helper()
	await(t, "the age of each PVC's snapshot", func() error {
		var policy v1alpha1.VolumePolicy
		testutil.NoError(t, kube.Get(t.Context(), client.ObjectKey{Name: "databases"}, &policy))
		if status := policy.Status.Snapshots; status == nil || status.PVCs != pvcs {
			return fmt.Errorf("the policy has the status %v", status)
		}
		response, err := http.DefaultClient.Do(testutil.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://127.0.0.1:3309/metrics", nil)))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		samples, known := ageSample.FindAllSubmatch(testutil.Must(io.ReadAll(response.Body)), -1), 0
		for _, sample := range samples {
			if testutil.Must(strconv.Atoi(string(sample[1]))) == 0 {
				known++
			}
		}
		if len(samples) != pvcs || known != min(*snapshots, pvcs) {
			return fmt.Errorf("%d PVCs have an age, and %d a snapshot", len(samples), known)
		}
		return nil
	})
}
