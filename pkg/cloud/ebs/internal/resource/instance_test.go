package resource

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

func TestAStoppedInstanceThatMayHaveItsMemoryIsHibernated(t *testing.T) {
	for _, test := range []struct {
		state, reason    string
		configured, want bool
	}{
		{"stopped", "Client.UserInitiatedHibernate", true, true},
		{"stopped", "Server.SpotInstanceShutdown", true, true},
		{"stopped", "", true, true},
		{"stopped", "Client.UserInitiatedShutdown", true, false},
		{"stopped", "Client.InstanceInitiatedShutdown", true, false},
		{"stopped", "Server.SpotInstanceShutdown", false, false},
		{"terminated", "Client.UserInitiatedHibernate", true, false},
	} {
		got := InstanceStatusOf(&types.Instance{
			State:       &types.InstanceState{Name: types.InstanceStateName(test.state)},
			StateReason: &types.StateReason{Code: &test.reason}, HibernationOptions: &types.HibernationOptions{Configured: &test.configured},
		})
		if got != (cloud.InstanceStatus{State: test.state, Hibernated: test.want}) {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
}

func TestAModificationIsInProgressUntilItEnds(t *testing.T) {
	for state, want := range map[types.VolumeModificationState]bool{"modifying": true, "optimizing": true, "completed": false, "failed": false} {
		if got := ModificationOf(&types.VolumeModification{ModificationState: state}).Export(); got.InProgress != want {
			t.Errorf("%s: got %+v", state, got)
		}
	}
}
