package handover

import (
	"fmt"
	"testing"

	"github.com/zonal-csi/zonal/internal/testutil"
)

// The incumbent calls SageMaker through AWS's SDK, so this also checks the simulator's side of those calls.
func TestVolumeOnAHyperPodNodeIsDetachedByTheOther(t *testing.T) {
	needIncumbent(t)
	t.Parallel()
	const cluster = "abcdef123456"
	const node = "hyperpod-" + cluster + "-" + nodeB
	for from, to := range map[driver]driver{incumbent: zonal, zonal: incumbent} {
		t.Run(fmt.Sprintf("%s to %s", from, to), func(t *testing.T) {
			t.Parallel()
			h := newHarness(t, "--instance="+nodeA+"="+zoneA, "--instance="+nodeB+"="+zoneA, "--hyperpod-cluster="+nodeB+"="+cluster)
			first, second, pvc := h.start(from, zoneA, "controller"), h.start(to, zoneA, "controller"), h.pvc("data", zoneA)
			testutil.NoError(t, first.Create(h.ctx, pvc))
			testutil.NoError(t, first.Attach(h.ctx, pvc, node))
			if a := h.volumes()[0].Attachment; a == nil || a.State != "attached" || a.Instance != nodeB || a.Device != pvc.PublishContext["devicePath"] {
				t.Fatalf("the attachment is %+v, and was published as %v", a, pvc.PublishContext)
			}
			for range 2 { // The second is answered with an error of EC2's.
				testutil.NoError(t, second.Detach(h.ctx, pvc, node))
				if a := h.volumes()[0].Attachment; a != nil {
					t.Fatalf("still attached: %+v", a)
				}
			}
			testutil.NoError(t, second.Delete(h.ctx, pvc))
		})
	}
}
