package main

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

func TestLabelersReadsAreBatchedInEveryBackend(t *testing.T) {
	a := newAccount(t, "metadataLabeler")
	instances := make([]sim.Instance, 200)
	for i := range instances {
		instances[i] = sim.Instance{ID: fmt.Sprintf("i-%017x", i+1), Zone: "us-west-2a", Interfaces: 1 + i%3, LaunchVolumes: i % 5}
		if i%2 == 0 {
			instances[i].Zone, instances[i].Account = "us-east-1a", "012345678901"
		}
		testutil.NoError(t, a.aws.PutInstance(instances[i]))
	}
	var reads sync.WaitGroup
	for _, want := range instances {
		reads.Go(func() {
			got, err := a.registry.InstanceAttachments(t.Context(), cloud.RegionOf(want.Zone), cloud.InstanceID(want.ID))
			if err != nil || got.Interfaces != want.Interfaces || len(got.Volumes) != want.LaunchVolumes {
				t.Errorf("%+v: got %+v, %v", want, got, err)
			}
		})
	}
	reads.Wait()
	if calls := a.aws.Calls()["DescribeInstances"].Total; calls == 0 || calls > len(instances)/2 {
		t.Errorf("%d instances took %d calls", len(instances), calls)
	}
	if _, err := a.registry.InstanceAttachments(t.Context(), "us-west-2", cloud.InstanceID(instances[0].ID)); !errors.Is(err, cloud.ErrNotFound) {
		t.Errorf("in another region: got %v", err)
	}
}
