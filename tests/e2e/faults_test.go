package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/zonal-csi/zonal/internal/testutil"
)

// stall makes the simulator accept an EC2 action and leave it unfinished, until clearFaults.
func (s *scenario) stall(action string) {
	s.Helper()
	s.inject(fmt.Sprintf(`{"action": %q, "kind": "stall"}`, action))
}

func (s *scenario) stallVolume(action, id string) {
	s.Helper()
	s.inject(fmt.Sprintf(`{"action": %q, "kind": "stall", "volume": %q}`, action, id))
}

// inject adds a fault, given in the simulator's JSON, until clearFaults.
func (s *scenario) inject(fault string) {
	s.Helper()
	s.afterwards(s.clearFaults)
	s.control(http.MethodPost, "faults", fault)
}

func (s *scenario) clearFaults() {
	s.Helper()
	s.control(http.MethodDelete, "faults", "")
}

// control sends a request to a path below the simulator's /sim/, and returns the answer.
func (s *scenario) control(method, path, body string) []byte {
	s.Helper()
	request, err := http.NewRequestWithContext(s.ctx(), method, strings.TrimSuffix(s.simulator, "/")+"/sim/"+path, strings.NewReader(body))
	testutil.NoError(s, err)
	response, err := (&http.Client{Timeout: waitTimeout}).Do(request)
	testutil.NoError(s, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	testutil.NoError(s, err)
	if response.StatusCode != http.StatusOK {
		s.Fatalf("the simulator answered %s: %s", response.Status, answer)
	}
	return answer
}
