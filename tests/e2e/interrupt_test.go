package e2e

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/zonal-csi/zonal/internal/testutil"
)

// pluginUntilWrite runs kubectl-zonal, and kills it after the API server has accepted one of its writes and
// before the response arrives. It returns that write, or nothing if the command succeeded without one.
func (s *scenario) pluginUntilWrite(args ...string) (write, output string) {
	s.Helper()
	config := rest.CopyConfig(s.config)
	config.NextProtos = []string{"http/1.1"} // An exec is an upgrade.
	transport, err := rest.TransportFor(config)
	testutil.NoError(s, err)
	server, err := url.Parse(config.Host)
	testutil.NoError(s, err)

	limited, cancel := context.WithTimeout(s.ctx(), waitTimeout)
	defer cancel()
	ctx, kill := context.WithCancelCause(limited)
	defer kill(nil)
	ended := make(chan struct{})
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(server) },
		Transport:    transport,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		ModifyResponse: func(r *http.Response) error {
			if r.Request.Method != http.MethodGet && !r.Request.URL.Query().Has("dryRun") && r.StatusCode < http.StatusMultipleChoices {
				kill(takenWrite(r.Request.Method + " " + r.Request.URL.Path))
				<-ended
			}
			return nil
		},
	})
	defer proxy.Close()
	defer close(ended)

	command := s.pluginCommand(append(args, "--server="+proxy.URL)...)
	printed, err := exec.CommandContext(ctx, command[0], command[1:]...).CombinedOutput()
	if taken, ok := errors.AsType[takenWrite](context.Cause(ctx)); ok {
		return string(taken), string(printed)
	}
	if err != nil {
		s.Fatalf("%s: %v\n%s", strings.Join(args, " "), err, printed)
	}
	return "", string(printed)
}

type takenWrite string

func (w takenWrite) Error() string { return string(w) }

// pluginForSteps lets an interactive command take the given number of steps, and kills it at its next question.
func (s *scenario) pluginForSteps(steps int, args ...string) {
	s.Helper()
	ctx, kill := context.WithTimeout(s.ctx(), waitTimeout)
	defer kill()
	command := s.pluginCommand(append(args, "--interactive")...)
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	questions := &questionCounter{last: steps + 1, then: kill}
	cmd.Stdout, cmd.Stderr = questions, questions
	answers, err := cmd.StdinPipe()
	testutil.NoError(s, err)
	testutil.NoError(s, cmd.Start())
	_, err = answers.Write(bytes.Repeat([]byte("y\n"), steps))
	if err := errors.Join(err, cmd.Wait()); !errors.Is(ctx.Err(), context.Canceled) {
		s.Fatalf("it did not come to step %d: %v\n%s", steps+1, err, questions.printed.String())
	}
}

type questionCounter struct {
	printed strings.Builder
	last    int
	then    func()
}

func (q *questionCounter) Write(text []byte) (int, error) {
	q.printed.Write(text)
	if strings.Count(q.printed.String(), "[y/N]") == q.last {
		q.then()
	}
	return len(text), nil
}
