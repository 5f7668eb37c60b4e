package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zonal-csi/zonal/internal/testutil"
)

func TestPluginListsPVCsAndOrphansAndDeletesNothing(t *testing.T) {
	t.Parallel()
	s := begin(t)
	zone := s.zones(1)[0]
	s.apply("clone/source.yaml", "us-west-2a", zone)
	s.awaitRunning("app")
	id, orphan := s.volumeID("data"), s.createVolume(zone)
	node := s.mustKubectl("get", "--namespace="+s.namespace, "pod/app", "--output=jsonpath={.spec.nodeName}")

	// Awaited, since a controller may be restarting for another test.
	s.await("the PVC's row", func() error {
		table, err := s.plugin("volumes")
		lines := strings.Split(strings.TrimSpace(table), "\n")
		got := strings.Fields(lines[len(lines)-1])
		if err == nil && (len(got) != 10 || !strings.HasSuffix(got[9], "%") ||
			!slices.Equal(slices.Delete(got[:9], 4, 5), []string{"data", "Bound", id, zone, "gp3", "1Gi", node, "Healthy"})) {
			err = fmt.Errorf("it printed\n%s", table)
		}
		s.Log("\n" + table)
		return err
	})

	s.mustKubectl("create", "rolebinding", "admin", "--namespace="+s.namespace, "--clusterrole=admin", "--user=namespace-admin")
	s.await("the PVC's row for the namespace's admin", func() error {
		table, err := s.plugin("volumes", "data", "--as=namespace-admin")
		if got := strings.Join(strings.Fields(table), " "); err == nil && (!strings.Contains(got, "data Bound") || !strings.Contains(got, "1Gi "+node)) {
			err = fmt.Errorf("it printed\n%s", table)
		}
		s.Log("\n" + table)
		return err
	})

	var orphans struct {
		Items []struct {
			Namespace string
			Volume    struct{ Handle string }
		}
	}
	testutil.NoError(s, json.Unmarshal([]byte(s.mustPlugin("volumes", "--orphans", "-o", "json")), &orphans))
	var ours []string
	for _, item := range orphans.Items {
		if item.Namespace == s.namespace {
			ours = append(ours, item.Volume.Handle)
		}
	}
	if !slices.Equal(ours, []string{orphan}) {
		s.Errorf("the orphans are %v, want only %s", ours, orphan)
	}
	s.Log("\n" + s.mustPlugin("volumes", "--orphans"))
	testutil.NoError(s, s.deleteVolume(orphan))
}

// The pod has no running container, so kubelet's statistics would not show its volume.
func TestPluginFindsTheFullDiskOfACrashingPod(t *testing.T) {
	t.Parallel()
	s := begin(t)
	s.createPVC("data", shippedClass)
	pod := newPod("app", "data", nil)
	pod.Spec.Containers[0].Command = []string{"sh", "-c", "fallocate -l $((`stat -f -c '%a*%S' /data` - 1048576)) /data/filler; exit 1"}
	s.start(pod)

	s.awaitFinding("pod/app", "fault", "VolumeFull", "the crashes of pod app")
	s.await("the PVC's row to say that it is full", func() error {
		table, err := s.plugin("volumes")
		if s.Log("\n" + table); err == nil && !strings.Contains(table, "100% (Full)") {
			err = fmt.Errorf("it printed\n%s", table)
		}
		return err
	})
}

func TestPVCsLabelBecomesATagOfItsVolume(t *testing.T) {
	t.Parallel()
	s := begin(t)
	need(t, s.controllerHas("--claim-tag-labels=team"), "a controller with --claim-tag-labels=team")
	s.apply("clone/source.yaml", "us-west-2a", s.zones(1)[0], "  name: data\n", "  name: data\n  labels: {team: db, other: x}\n")
	if tags := tagsOf(s.cloudVolume("data")); tags["team"] != "db" || tags["other"] != "" {
		s.Errorf("the volume has the tags %v", tags)
	}
}
