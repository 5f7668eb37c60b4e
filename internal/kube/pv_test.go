package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/zonal-csi/zonal/internal/recovery"
	"github.com/zonal-csi/zonal/internal/testutil"
)

func TestPVCOf(t *testing.T) {
	pv := func(source, pvc, phase string) string {
		return fmt.Sprintf(`{"spec": {%s, "claimRef": {"namespace": "db", "name": %q, "uid": "1"}, "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"],
			"volumeMode": "Filesystem", "storageClassName": "gp3"}, "status": {"phase": %q, "lastPhaseTransitionTime": "2027-01-01T00:00:00Z"}}`, source, pvc, phase)
	}
	released := pv(`"csi": {"volumeHandle": "us-east-1/vol-1", "fsType": "xfs"}`, "old", "Released")
	answers := map[string]string{
		"persistentvolumes/pv-1": released,
		"persistentvolumes":      `{"metadata": {"continue": "next"}, "items": [` + released + `, {"spec": {"nfs": {}}}]}`,
		"persistentvolumesnext":  `{"items": [` + pv(`"awsElasticBlockStore": {"volumeID": "aws://us-east-1a/vol-1", "fsType": "xfs"}`, "data", "Bound") + `]}`,

		"namespaces/db/persistentvolumeclaims/data": `{"metadata": {"annotations": {"zonal-csi.github.io/volume-policy": ""}}}`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, exists := answers[strings.TrimPrefix(r.URL.Path, "/api/v1/")+r.URL.Query().Get("continue")]
		switch {
		case strings.HasSuffix(r.URL.Path, "forbidden"):
			w.WriteHeader(http.StatusForbidden)
		case !exists:
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, answer)
	}))
	defer server.Close()
	client, err := newClient(&rest.Config{Host: server.URL}, "node")
	testutil.NoError(t, err)

	bound := recovery.PVC{
		Namespace: "db", Name: "data", UID: "1", StorageClass: "gp3", Size: "1Gi", VolumeMode: "Filesystem", AccessModes: []string{"ReadWriteOnce"}, Filesystem: "xfs", Policy: "none",
	}
	deleted := bound
	deleted.Name, deleted.Policy, deleted.Released = "old", "", time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for query, want := range map[recovery.PVQuery]*recovery.PVC{
		{Volume: "vol-1", LikelyName: "pv-1", Deleting: true}: &deleted,
		{Volume: "vol-1", LikelyName: "pv-1"}:                 &bound,
		{Volume: "vol-1", LikelyName: "gone"}:                 &bound,
		{Volume: "vol-1", LikelyName: "a/b"}:                  &bound,
		{Volume: "vol-2", LikelyName: "pv-1", Deleting: true}: nil,
		{Volume: "vol-1", LikelyName: "forbidden"}:            nil,
	} {
		if got, err := client.PVCOf(t.Context(), query); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%+v: got %+v, %v", query, got, err)
		}
	}
}
