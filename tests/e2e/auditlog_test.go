package e2e

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/zonal-csi/zonal/internal/testutil"
)

// An auditEvent is one stage of a request, as the API server recorded it.
type auditEvent struct {
	Stage, Verb, RequestURI, UserAgent string
	User                               struct{ Username account }
	ObjectRef                          struct{ APIGroup, Resource, Subresource, Namespace, Name string }
	ResponseStatus                     struct {
		Code    int
		Message string
	}
}

func (c *cluster) auditEvents(of ...account) (events []auditEvent, err error) {
	log, err := os.ReadFile(c.auditLog)
	if err != nil {
		return nil, err
	}
	// The last line may be half written.
	for line := range bytes.Lines(log[:bytes.LastIndexByte(log, '\n')+1]) {
		var event auditEvent
		if err := json.Unmarshal(line, &event); err != nil {
			return nil, err
		}
		if slices.Contains(of, event.User.Username) {
			events = append(events, event)
		}
	}
	return events, nil
}

func (s *scenario) operatorEvents() []auditEvent {
	s.Helper()
	events, err := s.auditEvents(operatorAccount)
	testutil.NoError(s, err)
	return events
}

// operatorWrites lists every attempt to write, also those that changed nothing. It leaves out dry runs,
// and the operator's own namespace, where it holds its election.
func (s *scenario) operatorWrites() (writes []string) {
	s.Helper()
	for _, e := range s.operatorEvents() {
		reads := slices.Contains([]string{"get", "list", "watch"}, e.Verb) || strings.Contains(e.RequestURI, "dryRun=All")
		// This stage is on record before the operator has its answer.
		if e.Stage == "RequestReceived" && !reads && e.ObjectRef.Namespace != operatorName {
			writes = append(writes, e.Verb+" "+e.RequestURI)
		}
	}
	return writes
}

func (s *scenario) expectNoDenials() {
	s.Helper()
	for _, e := range s.operatorEvents() {
		if e.ResponseStatus.Code == http.StatusForbidden {
			s.Errorf("the operator may not %s %s: %s", e.Verb, e.RequestURI, e.ResponseStatus.Message)
		}
	}
}
