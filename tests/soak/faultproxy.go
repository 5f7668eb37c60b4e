package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/zonal-csi/zonal/internal/sim"
)

// A faultProxy sits between the controllers and a simulator, and fails or delays requests while faults are on.
type faultProxy struct {
	*aws
	backend *backend
	rng     *rng
}

func (f *faultProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.ParseForm() != nil {
		panic(http.ErrAbortHandler)
	}
	gate := f.gates.of(r)
	gate.RLock()
	defer gate.RUnlock()
	if gate.shut {
		panic(http.ErrAbortHandler)
	}
	cloud := f.backend.cloud()
	action := r.Form.Get("Action")
	if watch, watched := f.onDelete.Load(r.Form.Get("VolumeId")); watched && action == "DeleteVolume" {
		watch.(func())()
	}
	if !f.faultsOn.Load() {
		cloud.handler.ServeHTTP(w, r)
		return
	}
	isRead, isEC2 := strings.HasPrefix(action, "Describe"), action != "AssumeRole" && action != "GetCallerIdentity"
	switch {
	case f.backend.down.Load():
		f.counters.add(faults, "backend down")
		panic(http.ErrAbortHandler)
	case !isEC2:
	case f.backend.expired.Load():
		f.fail(w, "expired credentials", http.StatusBadRequest, "RequestExpired")
		return
	case f.backend.throttling.Load() && f.rng.oneIn(4):
		f.fail(w, "throttle", http.StatusServiceUnavailable, "RequestLimitExceeded")
		return
	case f.rng.oneIn(50):
		f.fail(w, "5xx", http.StatusServiceUnavailable, "Unavailable")
		return
	case f.rng.oneIn(25):
		cloud.handler.ServeHTTP(httptest.NewRecorder(), r)
		if f.rng.oneIn(2) {
			f.fail(w, "lost reply", http.StatusInternalServerError, "InternalError")
			return
		}
		f.counters.add(faults, "lost reply")
		panic(http.ErrAbortHandler)
	case !isRead && f.rng.oneIn(30):
		f.counters.add(faults, "slow request")
		time.Sleep(f.rng.upTo(consistencyWindow))
	case f.rng.oneIn(30) || (isRare(r.Form) && f.rng.oneIn(8)):
		f.injectFault(cloud, r.Form)
	}
	cloud.handler.ServeHTTP(w, r)
}

// isRare picks the requests of which a short campaign makes too few to meet the usual rate of faults.
func isRare(form url.Values) bool {
	return form.Get("Action") == "CopySnapshot" || asksForFinalSnapshot(form)
}

func asksForFinalSnapshot(form url.Values) bool {
	return form.Get("Action") == "CreateSnapshot" && strings.Contains(form.Encode(), url.QueryEscape(retentionTag))
}

func (f *faultProxy) fail(w http.ResponseWriter, fault string, status int, code string) {
	f.counters.add(faults, fault)
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Response><Errors><Error><Code>%s</Code><Message>The soak made this fail.</Message></Error></Errors></Response>", code)
}

// injectFault makes the simulator fail the next such request, in a way that is specific to the action.
func (f *faultProxy) injectFault(cloud *simulator, form url.Values) {
	action, volumeID := form.Get("Action"), form.Get("VolumeId")
	fault, name := sim.Fault{Action: action, Volume: volumeID, Kind: sim.Fail, Times: 1}, "accepted and then failed"
	switch v, _ := cloud.Volume(volumeID); {
	case strings.HasPrefix(action, "Describe"):
		fault.Kind, name = sim.EmptyPage, "empty page"
	case action == "CreateVolume" && f.rng.oneIn(2):
		fault.Kind, fault.Code, name = sim.Refuse, "InsufficientVolumeCapacity", "zone out of capacity"
	case asksForFinalSnapshot(form):
		fault.Kind, name = sim.Break, "final snapshot failed"
	case action == "CopySnapshot":
		name = "copy failed"
	case action == "ModifyVolume" && len(v.Modified) > 0:
		return // Each failure counts towards EC2's limit of four modifications a day.
	}
	if cloud.Inject(fault) == nil { // The simulator rejects a fault that does not apply to the action.
		f.counters.add(faults, name)
	}
}

// A gate admits one controller's requests. Closing it waits for those in flight, so that a dead
// controller's request does not take effect long after its successor has taken over.
type gate struct {
	sync.RWMutex
	shut bool
}

type gates struct {
	mu     sync.Mutex
	byName map[string]*gate
}

var controllerName = regexp.MustCompile(`controller-\d+-\d+`)

func (g *gates) of(r *http.Request) *gate { return g.named(controllerName.FindString(r.UserAgent())) }

func (g *gates) named(name string) *gate {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.byName == nil {
		g.byName = map[string]*gate{}
	}
	if g.byName[name] == nil {
		g.byName[name] = &gate{}
	}
	return g.byName[name]
}

func (g *gate) close() {
	g.Lock()
	defer g.Unlock()
	g.shut = true
}
