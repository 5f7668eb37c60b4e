package sim

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
)

// instanceState is an instance's state as DescribeInstances gives it.
type instanceState struct {
	Name   string  `xml:"instanceState>name"`
	Code   int     `xml:"instanceState>code"`
	Reason *string `xml:"stateReason>code"`
}

var (
	instanceTerminated = instanceState{Name: "terminated", Code: 48}
	// settableStates are by the names that SetInstanceState takes.
	settableStates = map[string]instanceState{
		"pending":       {Name: "pending", Code: 0},
		"running":       {Name: "running", Code: 16},
		"shutting-down": {Name: "shutting-down", Code: 32, Reason: new("Client.UserInitiatedShutdown")},
		"stopping":      {Name: "stopping", Code: 64, Reason: new("Client.UserInitiatedShutdown")},
		"stopped":       {Name: "stopped", Code: 80, Reason: new("Client.UserInitiatedShutdown")},
		"hibernated":    {Name: "stopped", Code: 80, Reason: new("Client.UserInitiatedHibernate")},
	}
)

// SetInstanceState changes what DescribeInstances says of an instance, with the usual read lag, until the simulator
// restarts. The instance keeps its volumes.
func (c *Cloud) SetInstanceState(id, name string) error {
	state, known := settableStates[name]
	if !known {
		return fmt.Errorf("%.32q is not one of the states %v", name, slices.Sorted(maps.Keys(settableStates)))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, exists := c.instances[id]; !exists {
		return fmt.Errorf("there is no instance %.32q", id)
	}
	c.stateHistory.add(id, &state, c.config.ReadLag)
	return nil
}

func (c *Cloud) serveSetInstanceState(w http.ResponseWriter, r *http.Request) {
	if err := c.SetInstanceState(r.PathValue("id"), r.PathValue("state")); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
}

func (c *Cloud) visibleState(id string) instanceState {
	if _, exists := c.instances[id]; !exists {
		return instanceTerminated
	}
	if versions := c.stateHistory[id]; len(versions) > 0 {
		if state := stateAt(versions, c.readMoment()); state != nil {
			return *state
		}
	}
	return settableStates["running"]
}
