package move

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/zonal-csi/zonal/internal/inventory"
)

func TestLatestSnapshotsAreOfOnePointInTimeWherePossible(t *testing.T) {
	snapshot := func(source string, hour int, group string) inventory.Snapshot {
		return inventory.Snapshot{Handle: fmt.Sprint(source, hour), Source: source, Group: group, Ready: true, Started: time.Unix(int64(hour)*3600, 0)}
	}
	pending := snapshot("wal", 9, "")
	pending.Ready = false
	for want, snapshots := range map[string][]inventory.Snapshot{
		"data2 wal2 true":                      {snapshot("data", 1, ""), snapshot("wal", 1, ""), snapshot("data", 2, ""), snapshot("wal", 2, ""), snapshot("data", 9, ""), pending},
		"data3 wal4 true":                      {snapshot("data", 3, "g"), snapshot("wal", 4, "g"), snapshot("wal", 5, "")},
		"data3 wal5 false":                     {snapshot("data", 1, ""), snapshot("data", 3, ""), snapshot("wal", 5, "")},
		"volume wal has no completed snapshot": {snapshot("data", 1, ""), pending},
	} {
		m := &Move{movers: []*mover{{record: new(Record), handle: "data"}, {record: new(Record), handle: "wal"}}, engine: &Engine{
			Inventory: func(context.Context, inventory.Request) (inventory.Report, error) {
				return inventory.Report{Snapshots: snapshots}, nil
			},
		}}
		chosen, together, err := m.latestSnapshots(t.Context())
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(chosen[0].Handle, " ", chosen[1].Handle, " ", together)
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
