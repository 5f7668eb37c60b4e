package move

import (
	"testing"
	"time"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/inventory"
)

func TestOnlyACopyThatFailsOrIsRefusedEndsAMoveBeforeItsDeadline(t *testing.T) {
	denied := "rpc error: code = Aborted desc = denied" + cause.PermissionDenied.Suffix()
	v := &mover{record: &Record{Elsewhere: new(Destination)}}
	for name, test := range map[string]struct {
		copied  inventory.Snapshot
		message string
		failing bool
	}{
		"waiting its turn":       {},
		"throttled":              {message: "rpc error: code = Unavailable desc = RequestLimitExceeded"},
		"denied":                 {message: denied, failing: true},
		"pending since a denial": {copied: inventory.Snapshot{Handle: "snap-1"}, message: denied},
		"failed":                 {copied: inventory.Snapshot{Handle: "snap-1", Failure: "bad key"}, failing: true},
	} {
		if waiting := v.waitForCopy(test.copied, test.message, time.Now()); waiting.FailingSince.IsZero() == test.failing {
			t.Errorf("%s: got %+v", name, waiting)
		}
	}
}
