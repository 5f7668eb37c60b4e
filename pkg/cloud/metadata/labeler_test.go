package metadata

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zonal-csi/zonal/internal/kube"
	"github.com/zonal-csi/zonal/internal/labeler"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

func TestLabelerSourceWaitsForBothLabels(t *testing.T) {
	for name, test := range map[string]struct {
		volumes string
		after   time.Duration
		err     string
	}{
		"at once":     {volumes: "2"},
		"late":        {volumes: "2", after: 4 * time.Second},
		"too late":    {volumes: "2", after: 6 * time.Second, err: labeler.VolumesLabel + " is missing"},
		"not a count": {volumes: "-1", err: `"-1", which is not a count`},
	} {
		synctest.Test(t, func(t *testing.T) {
			started := time.Now()
			got, err := awaitLabels(t.Context(), func(context.Context) (kube.Node, error) {
				node := kube.Node{ProviderID: "aws:///us-west-2a/" + instanceID, Labels: map[string]string{labeler.InterfacesLabel: "3"}}
				if time.Since(started) >= test.after {
					node.Labels[labeler.VolumesLabel] = test.volumes
				}
				return node, nil
			})
			if test.err == "" && (err != nil || got.ID != instanceID || got.Interfaces != 3 || got.BootVolumes != 3) ||
				test.err != "" && (!errors.Is(err, cloud.ErrUnavailable) || !strings.Contains(err.Error(), test.err)) {
				t.Errorf("%s: got %+v, %v", name, got, err)
			}
		})
	}
}
