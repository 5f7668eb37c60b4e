package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
)

// stall makes the simulator accept an EC2 action and leave it unfinished, until clearFaults.
func (s *scenario) stall(action string) {
	s.Helper()
	s.afterwards(s.clearFaults)
	s.sendFaults(http.MethodPost, fmt.Sprintf(`{"action": %q, "kind": "stall"}`, action))
}

func (s *scenario) stallVolume(action, id string) {
	s.Helper()
	s.afterwards(s.clearFaults)
	s.sendFaults(http.MethodPost, fmt.Sprintf(`{"action": %q, "kind": "stall", "volume": %q}`, action, id))
}

func (s *scenario) clearFaults() {
	s.Helper()
	s.sendFaults(http.MethodDelete, "")
}

func (s *scenario) sendFaults(method, body string) {
	s.Helper()
	request, err := http.NewRequestWithContext(s.ctx(), method, strings.TrimSuffix(s.simulator, "/")+"/sim/faults", strings.NewReader(body))
	s.must(err)
	response, err := (&http.Client{Timeout: patience}).Do(request)
	s.must(err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(response.Body)
		s.Fatalf("the simulator answered %s: %s", response.Status, reason)
	}
}
