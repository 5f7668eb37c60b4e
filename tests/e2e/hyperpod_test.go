package e2e

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zonal-csi/zonal/internal/testutil"
)

// The local cluster's HyperPod node, which is off until started. The other parts of TestNodeLifecycle leave its zone alone.
const (
	hyperPodInstance = "i-0000000000000000d"
	hyperPodNode     = "hyperpod-" + hyperPodInstance
	hyperPodCluster  = "abcdef123456"
	hyperPodZone     = "us-west-2b"
)

func (s *scenario) moveFromHyperPodTo(ordinary string) {
	s.afterwards(func() { s.removeNodes(hyperPodNode) })
	s.operate(hyperPodNode, powerOn)
	if got, want := s.instanceOf(hyperPodNode), "hyperpod-"+hyperPodCluster+"-"+hyperPodInstance; got != want {
		s.Fatalf("the node's id is %s, want %s", got, want)
	}
	// Of an m5.large's 27 slots, its labels leave all but those of two more interfaces, the root and one more volume.
	s.awaitAttachLimit(hyperPodNode, 23)

	before := s.simCalls()
	writer, written := s.startWithData("writer", hyperPodNode)
	// An attachment by EC2's AttachVolume would name an instance instead.
	s.awaitVolume("an attachment by SageMaker", func(v types.Volume) bool {
		return len(v.Attachments) == 1 && aws.ToString(v.Attachments[0].InstanceId) == "" &&
			strings.HasSuffix(aws.ToString(v.Attachments[0].AssociatedResource), ":cluster/"+hyperPodCluster+"-"+hyperPodInstance)
	})

	s.stop(writer)
	s.start(newPod("reader", "data", s.onNode(ordinary)))
	s.awaitRunning("reader")
	s.awaitAttachment(ordinary, types.VolumeAttachmentStateAttached)
	s.checkProof("reader", written)
	after := s.simCalls()
	for _, action := range []string{"AttachClusterNodeVolume", "DetachClusterNodeVolume"} {
		if after[action] == before[action] {
			s.Errorf("the controller did not call %s", action)
		}
	}
}

// simCalls counts the simulator's requests, by action.
func (s *scenario) simCalls() (calls map[string]struct{ Total int }) {
	s.Helper()
	testutil.NoError(s, json.Unmarshal(s.control(http.MethodGet, "calls", ""), &calls))
	return calls
}
