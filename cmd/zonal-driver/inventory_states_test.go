package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

func TestInventoryGivesTheLatestModification(t *testing.T) {
	a := newAccount(t, "controller")
	expanded, untouched := a.create("expanded", "us-east-1b", "c1"), a.create("untouched", "us-west-2a", "c1")
	handle, err := cloud.ParseHandle(expanded)
	testutil.NoError(t, err)
	client, err := a.registry.Volumes(t.Context(), handle.Location())
	testutil.NoError(t, err)
	_, err = client.ModifyVolume(t.Context(), handle.ID, func(cloud.Volume) (cloud.Shape, error) { return cloud.Shape{Size: 7}, nil })
	testutil.NoError(t, err)

	ask, handles := a.serve(), []string{expanded, untouched, "vol-0123456789abcdef0"}
	if unasked := ask(inventory.Request{Handles: handles}).Volumes[0]; unasked.Modification != nil {
		t.Errorf("got a modification unasked: %+v", unasked.Modification)
	}
	request := inventory.Request{Handles: handles, Modifications: true}
	got := ask(request).Volumes
	if m := got[0].Modification; m == nil || m.SizeGiB != 7 || m.Started.IsZero() || m.InProgress || m.Percent != 100 {
		t.Errorf("the expanded volume has %+v", m)
	}
	if got[1].Modification != nil || got[1].ModificationError != "" || got[2].ModificationError == "" {
		t.Errorf("the untouched and the missing volume are %+v", got[1:])
	}

	testutil.NoError(t, a.aws.Inject(sim.Fault{Kind: sim.Refuse, Action: "DescribeVolumesModifications", Code: "UnauthorizedOperation"}))
	request.Handles = handles[:1]
	if v := ask(request).Volumes[0]; v.Health != inventory.Healthy || v.Modification != nil || !strings.Contains(v.ModificationError, "UnauthorizedOperation") {
		t.Errorf("after a denial: %+v", v)
	}
}

func TestInventoryGivesTheStatesOfInstances(t *testing.T) {
	a := newAccount(t, "controller", "--read-lag-bound=7s", "--backend-read-lag-bound=partner=9s")
	tests := []struct{ account, zone, state, want string }{
		{"", "us-west-2a", "running", "running false 7s"},
		{"", "us-west-2a", "stopping", "stopping false 7s"},
		{"", "us-west-2a", "stopped", "stopped false 7s"},
		{"", "us-west-2a", "hibernated", "stopped true 7s"},
		{"", "us-west-2b", "shutting-down", "shutting-down false 7s"},
		{"012345678901", "us-east-1a", "stopped", "stopped false 9s"},
		{"012345678901", "us-west-2a", "stopped", "EC2 lists no instance"},
		{"444455556666", "eu-west-1a", "stopped", "InvalidClientTokenId"},
	}
	var request inventory.Request
	for i, test := range tests {
		id := fmt.Sprintf("i-%017x", i+1)
		testutil.NoError(t, a.aws.PutInstance(sim.Instance{ID: id, Zone: test.zone, Account: test.account}))
		testutil.NoError(t, a.aws.SetInstanceState(id, test.state))
		request.Instances = append(request.Instances, inventory.InstanceRef{ID: id, Zone: test.zone})
	}
	ask := a.serve()
	report := ask(request)
	for i, test := range tests {
		got := report.Instances[i]
		if text := fmt.Sprint(got.State, " ", got.Hibernated, " ", got.ConsistencyWindow, " ", got.Error); !strings.Contains(text, test.want) || (got.State == "") == (got.Error == "") {
			t.Errorf("%+v: got %q", test, text)
		}
	}
	if len(report.Backends) > 0 {
		t.Errorf("it probed the backends %+v", report.Backends)
	}

	id := request.Instances[0].ID
	got := ask(inventory.Request{Instances: []inventory.InstanceRef{{ID: id}, {ID: id, Zone: "rack 1"}, {ID: "node-1"}}}).Instances
	if got[0].ConsistencyWindow != 7*time.Second || !strings.Contains(got[1].Error, "not a zone's name") || !strings.Contains(got[2].Error, "not an EC2 instance id") {
		t.Errorf("with no zone, a bad zone and a bad id: %+v", got)
	}
}
