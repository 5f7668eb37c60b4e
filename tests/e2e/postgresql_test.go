//go:build move || recovery

package e2e

import (
	"cmp"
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
	options              databaseOptions
	startsURL, manifests string
	clients              []*client

	mu sync.Mutex
	// starts has what each start of a replica found on its volumes. None goes on until it is recorded here.
	starts map[string][]volumesFound
}

type volumesFound struct{ data, wal string }

type databaseOptions struct {
	orderedReady, tightQuota bool
	// attributesClass is that of the PVCs. The StatefulSet's templates have none.
	attributesClass string
	// replicas is 3 by default, and class is the shipped StorageClass.
	replicas int
	class    string
}

func pvcsOf(replica string) []string { return []string{"data-" + replica, "wal-" + replica} }

// newDatabase creates nothing in the cluster.
func (s *scenario) newDatabase(options databaseOptions) *database {
	s.Helper()
	options.replicas, options.class = cmp.Or(options.replicas, 3), cmp.Or(options.class, shippedClass)
	d := &database{scenario: s, options: options, starts: map[string][]volumesFound{}}
	server := s.serverForPods(func(_ http.ResponseWriter, r *http.Request) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.starts[r.FormValue("pod")] = append(d.starts[r.FormValue("pod")], volumesFound{r.FormValue("data"), r.FormValue("wal")})
	})
	server.Start()
	d.startsURL = server.URL
	return d
}

// addManifest fills in a file of testdata/postgresql. pvc is the name of the PVC that it describes, if any.
func (d *database) addManifest(file, pvc string) {
	d.Helper()
	policy := "Parallel"
	if d.options.orderedReady {
		policy = "OrderedReady"
	}
	d.manifests += strings.NewReplacer(
		"${NAME}", pvc, "${CLASS}", d.options.class, "${ATTRIBUTES_CLASS}", d.options.attributesClass,
		"${REPLICAS}", fmt.Sprint(d.options.replicas), "${POLICY}", policy, "${STARTS}", d.startsURL,
	).Replace(testutil.ReadFile(d, "testdata/postgresql/"+file+".yaml")) + "---\n"
}

func (s *scenario) startDatabase(options databaseOptions) *database {
	s.Helper()
	d := s.newDatabase(options)
	replicas := []string{"pg-0", "pg-1", "pg-2"}[:d.options.replicas]
	for _, replica := range replicas {
		for _, pvc := range pvcsOf(replica) {
			d.addManifest("pvc", pvc)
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

	d.addManifest("statefulset", "")
	if options.tightQuota {
		d.addManifest("quota", "")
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
	d.expectFound(replica, append([]volumesFound{{"empty", "empty"}}, slices.Repeat([]volumesFound{{"used", "used"}}, restarts)...)...)
}

func (d *database) expectFound(replica string, want ...volumesFound) {
	d.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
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

// provisionOn picks the node of PVCs in the scheduler's place.
func (s *scenario) provisionOn(node string, pvcs ...string) {
	s.Helper()
	s.mustKubectl(slices.Concat([]string{"annotate", "--namespace=" + s.namespace, "pvc"}, pvcs, []string{"volume.kubernetes.io/selected-node=" + node})...)
}
