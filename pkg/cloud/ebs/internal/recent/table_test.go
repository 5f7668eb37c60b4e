package recent

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/resource"
)

const testWindow = 10 * time.Second

func TestRecordsOutlastASlowReadAndAreThenForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(testWindow)
		// Reads of ten minutes overlap for hours, with a change every minute.
		const minutes = 10
		for i := range 300 {
			id := cloud.VolumeID(fmt.Sprint("vol-", i))
			c.VolumeDeleted(id)
			end := c.BeginRead()
			time.AfterFunc(minutes*time.Minute, func() {
				end()
				time.Sleep(overlayDelay - time.Second)
				if !c.IsVolumeDeleted(id) {
					t.Errorf("the record of %s expired under its read", id)
				}
			})
			time.Sleep(time.Minute)
		}
		if held := len(c.volumes.entries); held > 2*minutes {
			t.Errorf("%d records are held", held)
		}

		time.Sleep(2 * minutes * time.Minute)
		if c.VolumeDeleted("vol-last"); len(c.volumes.entries) != 1 || len(c.reads) != 0 {
			t.Errorf("%d records and %d reads are held when idle", len(c.volumes.entries), len(c.reads))
		}
	})
}

func TestEachRecordIsKeptOnlyAsLongAsItIsNeeded(t *testing.T) {
	attach := func(c *Changes) { c.AttachAccepted("i-1", request, "read-only", time.Now()) }
	for name, row := range map[string]struct {
		events func(*Changes)
		kept   time.Duration
	}{
		"a deleted volume": {func(c *Changes) { c.VolumeDeleted("vol-1") }, forReads},
		"a volume that another controller detached, and this one deleted": {func(c *Changes) { attach(c); c.VolumeDeleted("vol-1") }, forReads},
		"a denied delete":       {func(c *Changes) { c.VolumeDeleteWaits("vol-1") }, forRetries},
		"an attachment":         {attach, forAttachMode},
		"a finished detach":     {func(c *Changes) { attach(c); c.Detaching("vol-1", shown("busy")); c.DetachDone("vol-1", "i-1") }, forReads},
		"a detach from all":     {func(c *Changes) { attach(c); c.DetachDone("vol-1", "") }, forReads},
		"an unfinished detach":  {func(c *Changes) { c.Detaching("vol-1", shown("busy")) }, forRetries},
		"a volume's creation":   {func(c *Changes) { c.SetVolumeCreation("data", "a", VolumeCreation{Zone: "a"}, ClientToken{}) }, forRetries},
		"a used client token":   {func(c *Changes) { c.SetVolumeCreation("data", "a", VolumeCreation{}, ClientToken{Used: 1}) }, forRetries},
		"a snapshot's creation": {func(c *Changes) { c.SetSnapshotCreation("data", SnapshotCreation{ID: "snap-1"}) }, forRetries},
		"a new snapshot":        {func(c *Changes) { c.SnapshotCreated(&resource.Snapshot{}) }, forReads},
		"a deleted snapshot":    {func(c *Changes) { c.SnapshotDeleted("snap-1") }, forPendingSnapshot},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := New(testWindow)
			held := func() int {
				return count(c, &c.volumes) + count(c, &c.volumeNames) + count(c, &c.snapshots) + count(c, &c.snapshotNames)
			}
			row.events(c)
			time.Sleep(row.kept + testWindow - time.Second)
			before := held()
			if time.Sleep(2 * time.Second); before != 1 || held() != 0 {
				t.Errorf("%s: %d records just before %s, and %d after", name, before, row.kept, held())
			}
		})
	}
}

func count[K comparable, R record](c *Changes, t *table[K, R]) (n int) {
	for range t.all(c) {
		n++
	}
	return n
}
