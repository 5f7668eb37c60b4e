package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/zonal-csi/zonal/internal/recovery"
	"github.com/zonal-csi/zonal/internal/testutil"
)

func TestPVCOfAVolumeThatAMoveHasTouched(t *testing.T) {
	pv := func(metadata, class, pvc, uid, phase string) string {
		return fmt.Sprintf(`{"metadata": {%s}, "spec": {"csi": {"volumeHandle": "vol-1"}, "storageClassName": %q, "claimRef": {"namespace": "work", "name": %q, "uid": %q}},
			"status": {"phase": %q, "lastPhaseTransitionTime": "2027-01-01T02:00:00Z"}}`, metadata, class, pvc, uid, phase)
	}
	record := func(fields string) string {
		return fmt.Sprintf(`"annotations": {%q: %q}`, moveAnnotation, `{"id": "abc", "claim": {"metadata": {"namespace": "db", "name": "data"}}, `+fields+`}`)
	}
	fenced := record(`"reached": "finished", "fencedAt": "2027-01-01T01:00:00Z"`)
	source := pv(`"labels": {"`+moveTemporaryLabel+`": "abc"}`, "", "zonal-move-abc-source", "1", "Bound")
	for name, test := range map[string]struct{ pv, want string }{
		"fenced":                  {pv(fenced, "gp3", "zonal-move-abc-fence", "1", "Bound"), "db/data 01:00:00"},
		"kept":                    {pv(fenced, "gp3", "zonal-move-abc-source", "abc", "Released"), "db/data 01:00:00"},
		"kept with no time":       {pv(record(`"reached": "finished"`), "gp3", "zonal-move-abc-source", "abc", "Released"), "db/data 02:00:00"},
		"kept, and then rebound":  {pv(fenced, "gp3", "other", "1", "Bound"), "work/other 00:00:00"},
		"abandoned":               {pv(record(`"reached": "abandoned"`), "gp3", "zonal-move-abc-source", "abc", "Released"), "discarded"},
		"a trial":                 {pv("", "zonal-move-abc-trial", "zonal-move-abc-trial", "1", "Released"), "discarded"},
		"withdrawn":               {pv("", "gp3", "zonal-move-abc-source", "abc", "Released"), "discarded"},
		"a user's, named like it": {pv("", "gp3", "zonal-move-abc-source", "1", "Released"), "work/zonal-move-abc-source 02:00:00"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasSuffix(r.URL.Path, "/persistentvolumes") {
				w.WriteHeader(http.StatusNotFound)
			}
			fmt.Fprintf(w, `{"items": [%s, %s]}`, test.pv, source)
		}))
		t.Cleanup(server.Close)
		pvc, err := testutil.Must(newClient(&rest.Config{Host: server.URL}, "node")).PVCOf(t.Context(), recovery.PVQuery{Volume: "vol-1"})
		testutil.NoError(t, err)
		got := pvc.Namespace + "/" + pvc.Name + " " + pvc.Released.Format(time.TimeOnly)
		if pvc.Discarded {
			got = "discarded"
		}
		if got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
