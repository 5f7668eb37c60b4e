//go:build move

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/zonal-csi/zonal/internal/testutil"
)

// A database is the StatefulSet of testdata/postgresql under load, with replica N in the cluster's zone N.
type database struct {
	*scenario
	manifests string
	clients   []*client

	mu sync.Mutex
	// starts has what each start of a replica found on its volumes. None goes on until it is recorded here.
	starts map[string][]volumesFound
}

type volumesFound struct{ data, wal string }

type databaseOptions struct {
	orderedReady, tightQuota bool
	// attributesClass is that of the PVCs. The StatefulSet's templates have none.
	attributesClass string
}

func pvcsOf(replica string) []string { return []string{"data-" + replica, "wal-" + replica} }

func (s *scenario) startDatabase(options databaseOptions) *database {
	s.Helper()
	d := &database{scenario: s, starts: map[string][]volumesFound{}}
	server := s.serverForPods(func(_ http.ResponseWriter, r *http.Request) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.starts[r.FormValue("pod")] = append(d.starts[r.FormValue("pod")], volumesFound{r.FormValue("data"), r.FormValue("wal")})
	})
	server.Start()

	read := func(name string, changes ...string) string {
		return strings.NewReplacer(changes...).Replace(testutil.ReadFile(s, "testdata/postgresql/"+name+".yaml")) + "---\n"
	}
	replicas, policy := []string{"pg-0", "pg-1", "pg-2"}, "Parallel"
	if options.orderedReady {
		policy = "OrderedReady"
	}
	for _, replica := range replicas {
		for _, pvc := range pvcsOf(replica) {
			d.manifests += read("pvc", "${NAME}", pvc, "${ATTRIBUTES_CLASS}", options.attributesClass)
		}
	}
	testutil.NoError(s, d.applyManifests())
	// The scheduler would spread the replicas too, but in any order.
	zones, nodes := s.zones(len(replicas)), s.nodesByZone()
	for i, replica := range replicas {
		s.provisionOn(nodes[zones[i]][0], pvcsOf(replica)...)
	}
	for _, replica := range replicas {
		for _, pvc := range pvcsOf(replica) {
			s.persistentVolume(pvc)
		}
	}

	d.manifests += read("statefulset", "${POLICY}", policy, "${STARTS}", server.URL)
	if options.tightQuota {
		d.manifests += read("quota")
	}
	testutil.NoError(s, d.applyManifests())
	for _, replica := range replicas {
		d.clients = append(d.clients, s.startClient(replica))
	}
	return d
}

func (d *database) applyManifests() error {
	_, err := d.kubectl(d.manifests, "apply", "--namespace="+d.namespace, "--validate=false", "--filename=-")
	return err
}

// expectStarts checks how often a replica has started, and that only its first start was on empty volumes.
func (d *database) expectStarts(replica string, restarts int) {
	d.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
	want := append([]volumesFound{{"empty", "empty"}}, slices.Repeat([]volumesFound{{"used", "used"}}, restarts)...)
	if got := d.starts[replica]; !slices.Equal(got, want) {
		d.Errorf("the starts of %s found the volumes %+v, want %+v", replica, got, want)
	}
}

// incarnation changes if a replica's pod, container or postmaster is replaced.
func (c *client) incarnation() string {
	c.Helper()
	pod := c.awaitRunning(c.replica)
	return fmt.Sprintf("pod %s with %d restarts, and a postmaster since %s",
		pod.UID, pod.Status.ContainerStatuses[0].RestartCount, c.query("SELECT pg_postmaster_start_time()"))
}

// restartOnAnotherNode evicts a replica as a drain of its node would.
func (s *scenario) restartOnAnotherNode(replica string) {
	s.Helper()
	old := s.awaitRunning(replica)
	s.mustKubectl("cordon", old.Spec.NodeName)
	defer s.mustKubectl("uncordon", old.Spec.NodeName)
	s.mustKubectl("drain", old.Spec.NodeName, "--pod-selector=statefulset.kubernetes.io/pod-name="+replica)
	s.awaitPod(replica, "running on another node", func(pod *corev1.Pod) bool { return running(pod) && pod.Spec.NodeName != old.Spec.NodeName })
}
