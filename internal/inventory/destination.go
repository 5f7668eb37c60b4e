package inventory

// DestinationRequest asks which backend CreateVolume would choose for a volume's successor.
type DestinationRequest struct {
	// Volume is the handle of the volume that moves. Its backend is not read.
	Volume string `json:"volume"`
	Zone   string `json:"zone"`
	// Backend is the StorageClass's parameter, and Topology has the keys other than the zone.
	Backend  string            `json:"backend,omitempty"`
	Topology map[string]string `json:"topology,omitempty"`
}

// Destination is the answer.
type Destination struct {
	Location
	// Backend is its name in the backends file, if it has one.
	Backend string `json:"backend,omitempty"`
	// OtherAccount is its account's number, if that is not the volume's.
	OtherAccount string `json:"otherAccount,omitempty"`
	// Error is set if there is no answer, and Refused if asking again would bring none.
	Error   string `json:"error,omitempty"`
	Refused bool   `json:"refused,omitempty"`
}

// Location is a backend. Account is as in its handles: empty under the controller's own credentials.
type Location struct {
	Region  string `json:"region"`
	Account string `json:"account,omitempty"`
}

// CopiesRequest asks for the copies that one backend has of a volume's snapshots. No other backend is read.
type CopiesRequest struct {
	In     Location `json:"in"`
	Volume string   `json:"volume"`
}
