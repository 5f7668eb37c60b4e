package integration

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testbed"
)

// The clock is simulated, so these budgets count calls and say nothing of this machine's speed.
func TestThousandVolumesStayWithinACallBudget(t *testing.T) {
	t.Parallel()
	const volumes, workers, nodes = 1000, 100, 100
	config := sim.Config{Buckets: sim.PerAction}
	for i := range nodes {
		config.Instances = append(config.Instances, sim.Instance{ID: fmt.Sprintf("i-%017x", i), Zone: zoneA})
	}
	inWorld(t, config, func(w *world) {
		started, ctx := time.Now(), w.within(time.Hour)
		claims := make([]*testbed.Claim, volumes)
		w.must(errors.Join(inParallel(workers, func(worker int) (err error) {
			for i := worker; i < volumes && err == nil; i += workers {
				claims[i] = testbed.NewClaim(fmt.Sprint("pvc-", i), zoneA)
				if err = w.Create(ctx, claims[i]); err == nil {
					err = w.Attach(ctx, claims[i], config.Instances[i%nodes].ID)
				}
			}
			return err
		})...))
		for i, claim := range claims {
			w.expectAttached(claim, config.Instances[i%nodes].ID)
		}

		seconds := int(time.Since(started).Seconds())
		w.t.Logf("%d simulated seconds: %v", seconds, w.cloud.Calls())
		for action, budget := range map[string]int{
			"CreateVolume": volumes * 110 / 100, "AttachVolume": volumes * 110 / 100,
			"DescribeVolumes": 2 * (5*seconds + 25), "DescribeInstances": 5*seconds + 25, "DescribeAvailabilityZones": 2,
		} {
			if w.calls(action) > budget {
				w.t.Errorf("%d %s calls in %d s, over the budget of %d", w.calls(action), action, seconds, budget)
			}
		}

		reads := w.calls("DescribeVolumes")
		time.Sleep(time.Hour)
		w.expectCalls("DescribeVolumes", reads)
	})
}
