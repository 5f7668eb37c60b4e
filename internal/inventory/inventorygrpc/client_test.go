package inventorygrpc

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/testutil"
)

func TestDialTakesTheDriversSpellingsAndCallsNameTheSocket(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	for _, address := range []string{socket, " unix://" + socket, "UNIX:" + socket, "unix:/" + socket} {
		client, err := Dial(address)
		testutil.NoError(t, err)
		if _, err := client.Inventory(t.Context(), inventory.Request{}); err == nil || !strings.Contains(err.Error(), " at "+socket+" ") {
			t.Errorf("%q gives %v", address, err)
		}
		testutil.NoError(t, client.Close())
	}
	for _, address := range []string{"", "unix://", "tcp://127.0.0.1:1"} {
		if _, err := Dial(address); err == nil {
			t.Errorf("%q was accepted", address)
		}
	}
}
