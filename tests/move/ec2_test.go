//go:build move

package move

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/zonal-csi/zonal/internal/sim"
)

const namespaceTag = "kubernetes.io/created-for/pvc/namespace"

var createdID = regexp.MustCompile(`<(?:volumeId|snapshotId)>((?:vol|snap)-\w+)<`)

// ec2 is the simulator, with a number in place of the bytes of each volume and snapshot, and with faults that
// affect only one test.
type ec2 struct {
	*sim.Cloud
	url string

	mu sync.Mutex
	// data holds, for each volume and snapshot, the number of the last write that it has. An empty one has 0.
	data   map[string]int
	writes int
	// namespaces are by volume or snapshot.
	namespaces map[string]string
	// faults are by namespace. Each returns the fault for a request about one of its volumes, or the zero value.
	faults map[string]func(request url.Values) sim.Fault
}

func startEC2() (*ec2, error) {
	// Each state lasts long enough to be seen, as in EC2.
	brief := sim.Span{Median: 100 * time.Millisecond}
	cloud, err := sim.New(sim.Config{
		QuotaScale: 100, Timing: sim.Timing{Create: brief, Attach: brief, Detach: brief, Snapshot: brief}, Keys: map[string]string{"partner-key": partnerAccount},
	})
	if err != nil {
		return nil, err
	}
	e := &ec2{Cloud: cloud, data: map[string]int{}, namespaces: map[string]string{}, faults: map[string]func(url.Values) sim.Fault{}}
	e.url = httptest.NewServer(e).URL
	return e, nil
}

func (e *ec2) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // The simulator refuses what is malformed.
	request, _ := url.ParseQuery(string(body))
	r.Body = io.NopCloser(bytes.NewReader(body))
	action := request.Get("Action")
	if strings.HasPrefix(action, "Describe") {
		e.Handler().ServeHTTP(w, r)
		return
	}
	// Changes take turns, so that a fault meets the request that it is for.
	e.mu.Lock()
	defer e.mu.Unlock()
	namespace := e.namespaceOf(request)
	if faultFor := e.faults[namespace]; faultFor != nil {
		if fault := faultFor(request); fault.Kind != "" {
			fault.Action, fault.Times = action, 1
			if err := e.Inject(fault); err != nil {
				panic(err)
			}
		}
	}
	answer := httptest.NewRecorder()
	e.Handler().ServeHTTP(answer, r)
	if source, copies := map[string]string{"CreateSnapshot": "VolumeId", "CopySnapshot": "SourceSnapshotId", "CreateVolume": "SnapshotId"}[action]; copies {
		for _, id := range createdID.FindAllStringSubmatch(answer.Body.String(), -1) {
			if _, known := e.data[id[1]]; !known {
				e.data[id[1]], e.namespaces[id[1]] = e.data[request.Get(source)], namespace
			}
		}
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Bytes())
}

func (e *ec2) namespaceOf(request url.Values) string {
	if id := cmp.Or(request.Get("VolumeId"), request.Get("SourceSnapshotId")); id != "" {
		return e.namespaces[id]
	}
	for key := range request {
		if request.Get(key) == namespaceTag {
			return request.Get(strings.TrimSuffix(key, "Key") + "Value")
		}
	}
	return ""
}

// owns reports whether a volume or snapshot was created for a PVC of the namespace.
func (w *world) owns(id string) bool {
	w.ec2.mu.Lock()
	defer w.ec2.mu.Unlock()
	return w.ec2.namespaces[id] == w.namespace
}

func (e *ec2) read(volume string) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.data[volume]
}

func (e *ec2) write(volume string) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.writes++
	e.data[volume] = e.writes
	return e.writes
}

// inject replaces the namespace's faults. nil removes them.
func (w *world) inject(faultFor func(request url.Values) sim.Fault) {
	w.ec2.mu.Lock()
	defer w.ec2.mu.Unlock()
	w.ec2.faults[w.namespace] = faultFor
}

// failing gives a fault to every request for an action that has the given parameters, as NAME, VALUE.
func failing(action string, fault sim.Fault, parameters ...string) func(url.Values) sim.Fault {
	return func(request url.Values) sim.Fault {
		for i := 0; i < len(parameters); i += 2 {
			if request.Get(parameters[i]) != parameters[i+1] {
				return sim.Fault{}
			}
		}
		if request.Get("Action") != action {
			return sim.Fault{}
		}
		return fault
	}
}

func noCapacity() sim.Fault { return sim.Fault{Kind: sim.Refuse, Code: "InsufficientVolumeCapacity"} }
