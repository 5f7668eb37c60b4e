package handover

import (
	"strings"
	"testing"
)

func TestZonalStartsWithWhatTheIncumbentStartsWith(t *testing.T) {
	h := newHarness(t, "--disks=none")
	start := func(which driver, line string) error {
		var args, env []string
		for word := range strings.SplitSeq(line, " ") {
			if strings.HasPrefix(word, "AWS_") {
				env = append(env, word)
			} else {
				args = append(args, word)
			}
		}
		plugin, err := h.launch(which, zoneA, env, args)
		if err == nil {
			plugin.Kill()
		}
		return err
	}
	for _, line := range []string{
		"controller --extra-tags=a=1,b=2,", "controller --extra-tags=a=1 --extra-tags=b=x=y", "controller --extra-tags=",
		"controller --extra-tags=a={{.Nothing}}", "controller --extra-volume-tags=a=1", "controller --batching true", "controller  --batching",
		"controller --k8s-tag-cluster-id=arn:aws:eks:us-west-2:111122223333:cluster/prod", "controller --k8s-tag-cluster-id=" + strings.Repeat("c", 106),
		"controller --modify-volume-request-handler-timeout=-1s", "controller --user-agent-extra=helm(eks)/1", "controller --aws-sdk-debug-log=true",
		"controller --deprecated-metrics", "controller --kubeconfig=", "controller --http-endpoint=127.0.0.1:0", "controller --http-endpoint=",
		"controller --logging-format=json --v=7", "controller --vmodule=driver=4", "controller --logtostderr", "controller --log-flush-frequency=0s",
		"controller --metadata-sources=IMDS", "controller --metadata-sources=", "controller AWS_REGION=", "controller --logging-format=",
		"node --volume-attach-limit=0", "node --volume-attach-limit=-2", "node --reserved-volume-attachments=-2", "node --reserved-volume-attachments=0",
		"node --volume-attach-limit=-1 --reserved-volume-attachments=1", "node --legacy-xfs=true", "node --csi-mount-point-prefix=var/lib/kubelet",
		"node --csi-mount-point-prefix=", "node AWS_REGION=US-WEST-2",
	} {
		for _, which := range []driver{incumbent, zonal} {
			if err := start(which, line); err != nil {
				t.Errorf("%s %s: %v", which, line, err)
			}
		}
	}
	for _, line := range []string{
		"node --legacy-xfs false", "controller --extra-tags=a=1, b=2", "controller --extra-tags=a={{", "controller --extra-tags=aws:a=1",
		"controller AWS_REGION=snow", "controller AWS_ENDPOINT_URL_EBS=localhost:4566",
	} {
		if theirs, ours := start(incumbent, line), start(zonal, line); theirs != nil || ours == nil || !badOption.rejection.MatchString(ours.Error()) {
			t.Errorf("%s: the incumbent gives %v, and Zonal %v", line, theirs, ours)
		}
	}
}
