//go:build move

package move

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/streaming/pkg/httpstream/wsstream"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/apiserver"
)

// proxy passes a program's requests to the API server, and lets tests step in between them.
type proxy struct {
	upstream *httputil.ReverseProxy

	mu sync.Mutex
	// hooks are by namespace.
	hooks   map[string]hook
	denials map[string]bool
	// moves holds the namespace of each move whose record has been written, by its id.
	moves map[string]string
}

// write is a request that changes something other than a Lease or an event.
type write struct {
	method, path string
	// body is JSON or protobuf. Strings can be searched for in both.
	body string
}

func (w write) String() string { return w.method + " " + w.path }

func (w write) isDryEviction() bool {
	return strings.HasSuffix(w.path, "/eviction") && strings.Contains(w.body, metav1.DryRunAll)
}

// A hook is given every write. It may call send, which reports whether the API server accepted it. The program gets
// the answer only if the hook returns true.
type hook func(request write, send func() bool) bool

// startProxy writes the kubeconfig name, whose requests are those of user.
func startProxy(name, user string) (*proxy, error) {
	config, err := clientcmd.BuildConfigFromFlags("", apiserver.Kubeconfig(user))
	if err != nil {
		return nil, err
	}
	p := &proxy{upstream: httputil.NewSingleHostReverseProxy(testutil.Must(url.Parse(apiserver.URL))), hooks: map[string]hook{}, denials: map[string]bool{}, moves: map[string]string{}}
	p.upstream.ModifyResponse, p.upstream.ErrorLog = p.noteDenial, log.New(io.Discard, "", 0)
	if p.upstream.Transport, err = rest.TransportFor(config); err != nil {
		return nil, err
	}
	return p, apiserver.WriteKubeconfig(name, clientcmdapi.Cluster{Server: httptest.NewServer(p).URL}, "")
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/exec"):
		serveExec(w, r)
		return
	case r.Method == http.MethodGet || r.URL.Query().Has("dryRun") || strings.Contains(path, "/leases") || strings.Contains(path, "/events"):
		p.upstream.ServeHTTP(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body) // The API server refuses what is cut short.
	r.Body = io.NopCloser(bytes.NewReader(body))
	request, answer := write{r.Method, r.URL.Path, string(body)}, httptest.NewRecorder()
	p.noteMove(request)
	send := func() bool {
		p.upstream.ServeHTTP(answer, r)
		return answer.Code < http.StatusMultipleChoices
	}
	if hook := p.hookFor(request); hook == nil || request.isDryEviction() {
		send()
	} else if !hook(request, send) {
		http.Error(w, "the test dropped this request or its answer", http.StatusBadGateway)
		return
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Bytes())
}

// hookFor returns that of the namespace that the write mentions. The hook of "" gets every write.
func (p *proxy) hookFor(request write) hook {
	p.mu.Lock()
	defer p.mu.Unlock()
	for namespace, hook := range p.hooks {
		if hook != nil && (strings.Contains(request.path, namespace) || strings.Contains(request.body, namespace)) {
			return hook
		}
	}
	return nil
}

func (p *proxy) setHook(namespace string, h hook) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hooks[namespace] = h
}

var recordText = regexp.MustCompile(`\{"id":"(\w+)","from".*?"namespace":"(test-\d+)"`)

func (p *proxy) noteMove(request write) {
	if found := recordText.FindStringSubmatch(request.body); found != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.moves[found[1]] = found[2]
	}
}

func (p *proxy) movesOf(namespace string) (ids []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, of := range p.moves {
		if of == namespace {
			ids = append(ids, id)
		}
	}
	return ids
}

func (p *proxy) noteDenial(answer *http.Response) error {
	if answer.StatusCode != http.StatusForbidden {
		return nil
	}
	body, err := io.ReadAll(answer.Body)
	answer.Body = io.NopCloser(bytes.NewReader(body))
	if bytes.Contains(body, []byte("is forbidden: User ")) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.denials[answer.Request.Method+" "+answer.Request.URL.Path] = true
	}
	return err
}

// denied is an error if RBAC has refused any request, even one whose failure the program ignored.
func (p *proxy) denied() error {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.denials) == 0 {
		return nil
	}
	return errors.New("the shipped roles do not allow " + strings.Join(slices.Sorted(maps.Keys(p.denials)), ", "))
}

// serveExec stands in for an exec in the controller's pod, which is how the plugin reads EC2.
func serveExec(w http.ResponseWriter, r *http.Request) {
	connection := wsstream.NewConn(map[string]wsstream.ChannelProtocolConfig{remotecommand.StreamProtocolV5Name: {
		Binary: true, Channels: []wsstream.ChannelType{wsstream.ReadChannel, wsstream.WriteChannel, wsstream.WriteChannel, wsstream.WriteChannel},
	}})
	_, streams, err := connection.Open(w, r)
	if err != nil {
		return
	}
	defer connection.Close()
	line := shared.driverCommand("inventory")
	command := exec.CommandContext(r.Context(), line[0], line[1:]...)
	command.Stdin, command.Stdout, command.Stderr = streams[remotecommand.StreamStdIn], streams[remotecommand.StreamStdOut], streams[remotecommand.StreamStdErr]
	status := `{"status":"Success"}`
	if err := command.Run(); err != nil {
		status = fmt.Sprintf(`{"status":"Failure","message":%q}`, err)
	}
	_, _ = io.WriteString(streams[remotecommand.StreamErr], status)
}
