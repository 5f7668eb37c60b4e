package sim

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
)

// Handler serves EC2 and STS at /, the EBS direct APIs under /snapshots/, and the simulator's own controls under /sim/.
func (c *Cloud) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/{$}", c.serveQuery)
	mux.HandleFunc("GET /snapshots/{id}/blocks", c.serveDirect(listSnapshotBlocks))
	mux.HandleFunc("GET /snapshots/{id}/changedblocks", c.serveDirect(listChangedBlocks))
	mux.HandleFunc("GET /sim/volumes", serveJSON(c.Volumes))
	mux.HandleFunc("GET /sim/snapshots", serveJSON(c.Snapshots))
	mux.HandleFunc("GET /sim/instances", serveJSON(c.Instances))
	mux.HandleFunc("GET /sim/calls", serveJSON(c.Calls))
	mux.HandleFunc("PUT /sim/volumes/{id}/status/{status}", c.serveSetStatus)
	mux.HandleFunc("PUT /sim/instances/{id}/state/{state}", c.serveSetInstanceState)
	mux.HandleFunc("PUT /sim/regions/{name}/state/{state}", c.serveSetRegionState)
	mux.HandleFunc("PUT /sim/clock-skew/{duration}", c.serveSetClockSkew)
	mux.HandleFunc("POST /sim/faults", c.serveInject)
	mux.HandleFunc("DELETE /sim/faults", func(http.ResponseWriter, *http.Request) { c.ClearFaults() })
	mux.HandleFunc("PUT /sim/keys/{id}", c.servePutKey)
	mux.HandleFunc("DELETE /sim/keys/{id}", func(_ http.ResponseWriter, r *http.Request) { c.RevokeKey(r.PathValue("id")) })
	mux.HandleFunc("DELETE /sim/instances/{id}", func(w http.ResponseWriter, r *http.Request) {
		switch existed, err := c.Terminate(r.PathValue("id")); {
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		case !existed:
			http.Error(w, "no such instance", http.StatusNotFound)
		}
	})
	return c.dated(mux)
}

func serveJSON[T any](read func() T) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		_ = encoder.Encode(read()) // It fails only if the caller has disconnected.
	}
}

func (c *Cloud) servePutKey(w http.ResponseWriter, r *http.Request) {
	var key struct {
		Account string `json:"account"`
	}
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&key)
	if err == nil {
		err = c.PutKey(r.PathValue("id"), key.Account)
	}
	if err != nil {
		http.Error(w, "bad key: "+err.Error(), http.StatusBadRequest)
	}
}

func (c *Cloud) serveInject(w http.ResponseWriter, r *http.Request) {
	var fault Fault
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\uFEFF"))))
		decoder.DisallowUnknownFields()
		if err = decoder.Decode(&fault); err == nil && decoder.More() {
			http.Error(w, "bad fault: send one JSON object per request", http.StatusBadRequest)
			return
		}
	}
	if err == nil {
		err = c.Inject(fault)
	}
	if err != nil {
		http.Error(w, "bad fault: "+err.Error(), http.StatusBadRequest)
	}
}
