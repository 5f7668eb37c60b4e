//go:build move

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// killedStatus is how a shell reports an end by SIGKILL.
const killedStatus = "137"

// A killer is a proxy between the manager and the API server. When the server has accepted a write
// that ends a step, it has the manager killed, which never sees the response.
type killer struct {
	*scenario
	server http.RoundTripper
	// afterDelete runs when the manager has deleted a PVC of the workload, before it can write again.
	afterDelete func(pvc string)

	mu sync.Mutex
	// pods are by address, since the manager to kill is the one that wrote.
	pods map[string]*killablePod

	writing sync.Mutex
	steps   []string
}

type killablePod struct {
	orders chan struct{}
	ends   chan string
}

func (s *scenario) killManagerAfterEachStep(afterDelete func(pvc string)) *killer {
	s.Helper()
	// The manager sends its own token, so its roles apply.
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(s.config))
	testutil.NoError(s, err)
	k := &killer{scenario: s, server: transport, afterDelete: afterDelete, pods: map[string]*killablePod{}}
	server, err := url.Parse(s.config.Host)
	testutil.NoError(s, err)
	proxy := s.serverForPods((&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(server) }, Transport: k,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		ErrorLog:     log.New(io.Discard, "", 0), // Each kill breaks the watches.
	}).ServeHTTP)
	proxy.StartTLS()
	orders := s.serverForPods(k.serveOrder)
	orders.Start()

	containers := strings.Fields(s.field("deployment/"+string(controller), "{.spec.template.spec.containers[*].name}"))
	script, err := json.Marshal(testutil.ReadFile(s, "testdata/killed-manager.sh"))
	testutil.NoError(s, err)
	s.reconfigure(kustomization{Patches: []kustomizePatch{{
		Target: map[string]string{"kind": "Deployment", "name": string(controller)},
		Patch: strings.NewReplacer(
			"${MANAGER}", fmt.Sprint("/spec/template/spec/containers/", slices.Index(containers, "manager")),
			"${SCRIPT}", string(script), "${PROXY}", proxy.URL, "${ORDERS}", orders.URL,
		).Replace(testutil.ReadFile(s, "testdata/killed-manager.yaml")),
	}}})
	return k
}

func (k *killer) podOf(r *http.Request) *killablePod {
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.pods[address] == nil {
		k.pods[address] = &killablePod{make(chan struct{}, 1), make(chan string, 1)}
	}
	return k.pods[address]
}

func (k *killer) serveOrder(_ http.ResponseWriter, r *http.Request) {
	pod := k.podOf(r)
	if status := r.FormValue("status"); status != "" {
		select {
		case pod.ends <- status:
		default:
		}
	}
	select {
	case <-pod.orders:
	case <-r.Context().Done():
	}
}

// RoundTrip takes the writes in turn, so that none is accepted unseen while the manager is being killed.
func (k *killer) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method == http.MethodGet || r.URL.Query().Has("dryRun") {
		return k.server.RoundTrip(r)
	}
	k.writing.Lock()
	defer k.writing.Unlock()
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	response, err := k.server.RoundTrip(r.WithContext(context.WithoutCancel(r.Context())))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	if step := k.stepEndedBy(r, body); response.StatusCode < http.StatusMultipleChoices && step != "" && !slices.Contains(k.steps, step) {
		k.steps = append(k.steps, step)
		k.Logf("%s killing the manager after: %s", time.Now().Format(tenths), step)
		if err := k.podOf(r).kill(); err != nil {
			k.Errorf("after %q: %v", step, err)
		}
		if r.Method == http.MethodDelete {
			k.afterDelete(path.Base(r.URL.Path))
		}
		return nil, errors.New("killed")
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

func (p *killablePod) kill() error {
	p.orders <- struct{}{}
	select {
	case status := <-p.ends:
		if status != killedStatus {
			return fmt.Errorf("the manager ended with status %s, want %s", status, killedStatus)
		}
		return nil
	case <-time.After(waitTimeout):
		return errors.New("the manager was not killed")
	}
}

// stepEndedBy names the progress that a write made, if it is an eviction, the deletion or creation of a
// workload's PVC, or holds a PVC's stage or a VolumeMove's step.
func (k *killer) stepEndedBy(r *http.Request, response []byte) string {
	object, _, _ := scheme.Codecs.UniversalDeserializer().Decode(response, nil, nil)
	switch object := object.(type) {
	case *corev1.PersistentVolume:
		var record struct {
			Reached string
			Claim   corev1.PersistentVolumeClaim
		}
		if json.Unmarshal([]byte(object.Annotations["zonal-csi.github.io/move"]), &record) == nil {
			return record.Claim.Name + " " + record.Reached
		}
	case *corev1.PersistentVolumeClaim:
		if object.Namespace == k.namespace && r.Method != http.MethodPut {
			return r.Method + " " + object.Name
		}
	}
	var move v1alpha1.VolumeMove
	if json.Unmarshal(response, &move) == nil && len(move.Status.Replicas) > 0 {
		return fmt.Sprintf("%s (%s)", move.Status.Replicas[0].Phase, move.Status.Replicas[0].Step)
	}
	if path.Base(r.URL.Path) == "eviction" {
		return "eviction"
	}
	return ""
}

// expectKills fails if a stage went by unseen, as it would if the record's format changed.
func (k *killer) expectKills(pvcs ...string) {
	k.Helper()
	k.writing.Lock()
	defer k.writing.Unlock()
	k.Logf("the manager was killed %d times", len(k.steps))
	want := []string{"eviction", "Moved ()"}
	for _, pvc := range pvcs {
		want = append(want, "DELETE "+pvc)
		for _, stage := range []string{"protected", "fenced", "snapshotted", "restored", "reserved", "bound", "finished"} {
			want = append(want, pvc+" "+stage)
		}
	}
	for _, step := range want {
		if !slices.Contains(k.steps, step) {
			k.Errorf("the manager was not killed after %q", step)
		}
	}
}
