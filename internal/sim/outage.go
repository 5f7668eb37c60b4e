package sim

import (
	"fmt"
	"net/http"

	"github.com/zonal-csi/zonal/internal/suggest"
)

// SetRegionDown starts or ends an outage of a region, for every account. While it lasts, requests that are
// signed for the region get Unavailable, and so does a CopySnapshot from it.
func (c *Cloud) SetRegionDown(name string, down bool) error {
	if err := c.checkRegion(name); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.downRegions[name] = down
	return nil
}

func (c *Cloud) checkRegion(name string) error {
	if len(c.zonesIn(region{DefaultAccount, name})) == 0 {
		return fmt.Errorf("%q is not among the simulated regions", name)
	}
	return nil
}

func regionUnavailable(name string) *apiError {
	return apiErrorf("Unavailable", "The region %s is unavailable.", name)
}

func (c *Cloud) serveSetRegionState(w http.ResponseWriter, r *http.Request) {
	state, err := suggest.OneOf("state", r.PathValue("state"), []string{"down", "up"})
	if err == nil {
		err = c.SetRegionDown(r.PathValue("name"), state == "down")
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
}
