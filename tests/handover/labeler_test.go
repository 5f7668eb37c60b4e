package handover

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/apiserver"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

const labeledObjects = `
apiVersion: v1
kind: Node
metadata:
  name: node
  labels: {node.kubernetes.io/instance-type: m5.large, topology.kubernetes.io/region: us-west-2, topology.kubernetes.io/zone: us-west-2a}
spec: {providerID: "aws:///us-west-2a/` + nodeA + `"}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: csi}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], csi: {driver: ebs.csi.aws.com, volumeHandle: CSI_VOLUME}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: in-tree}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], awsElasticBlockStore: {volumeID: IN_TREE_VOLUME}}
`

func TestEachNodeReadsEitherLabelersLabels(t *testing.T) {
	h := newHarness(t, "--disks=none")
	testutil.NoError(t, apiserver.Start(h.ctx, t.TempDir(), apiserver.Program("etcd")))
	kubeconfig := "--kubeconfig=" + apiserver.Kubeconfig(apiserver.Admin)
	get := func(args ...string) string {
		output, _ := exec.CommandContext(h.ctx, apiserver.Program("kubectl"), append([]string{"get", kubeconfig, "--cache-dir=" + apiserver.StateDir + "/cache"}, args...)...).Output()
		return string(output)
	}

	// Of four attached volumes, two have a PV.
	controller := h.start(zonal, zoneA, "controller")
	var ids []string
	for _, name := range []string{"csi", "in-tree", "other", "another"} {
		pvc := h.pvc(name, zoneA)
		testutil.NoError(t, controller.Create(h.ctx, pvc))
		testutil.NoError(t, controller.Attach(h.ctx, pvc, nodeA))
		ids = append(ids, pvc.ID)
	}
	objects := filepath.Join(h.Dir, "objects.yaml")
	testutil.NoError(t, os.WriteFile(objects, []byte(strings.NewReplacer("CSI_VOLUME", ids[0], "IN_TREE_VOLUME", ids[1]).Replace(labeledObjects)), 0o600))
	testutil.NoError(t, apiserver.Kubectl(h.ctx, "apply", "--filename="+objects))

	env := []string{"CSI_NODE_NAME=node", "AWS_EC2_METADATA_DISABLED=true"}
	for _, writer := range []driver{zonal, incumbent} {
		binary := map[driver]string{zonal: testbed.Binary("zonal-driver"), incumbent: os.Getenv(incumbentVariable)}[writer]
		labeler, err := testbed.StartProcess(h.Dir, "labeler-"+string(writer), testbed.Binary("zonal-sim"), "exec", "--state-dir", h.StateDir(), "--on", zoneA, "--",
			"env", "AWS_REGION=us-west-2", "KUBERNETES_SERVICE_HOST=", "POD_NAMESPACE=default", env[0], env[1], binary, "metadataLabeler", "--metadata-sources=kubernetes", kubeconfig)
		testutil.NoError(t, err)
		t.Cleanup(func() {
			if labeler.Kill(); t.Failed() {
				t.Log(labeler.Log())
			}
		})
		var counts []string
		h.eventually("both labels", func() bool {
			counts = strings.Fields(get("node/node", `--output=jsonpath={.metadata.labels.ebs\.csi\.aws\.com/enis-count} {.metadata.labels.ebs\.csi\.aws\.com/non-csi-ebs-volumes-count}`))
			return len(counts) == 2
		})
		if counts[0] != "1" || counts[1] != "2" {
			t.Errorf("%s counts %s interfaces and %s volumes, want 1 and 2", writer, counts[0], counts[1])
		}
		if got := get("leases", "--namespace=default", "--output=jsonpath={.items[*].metadata.name}"); got != "metadata-labeler-ebs-csi-aws-com" {
			t.Errorf("with %s's labeler the Leases are %q", writer, got)
		}
		for _, reader := range []driver{zonal, incumbent} {
			node, err := h.launch(reader, zoneA, env, []string{"node", "--metadata-sources=metadata-labeler", kubeconfig})
			testutil.NoError(t, err)
			info, err := node.NodeGetInfo(h.ctx, &csi.NodeGetInfoRequest{})
			// An m5.large has 27 slots, and one is the root volume's.
			if err != nil || info.GetNodeId() != nodeA || info.GetMaxVolumesPerNode() != 24 {
				t.Errorf("with %s's labels, %s reports %v (%v), want a limit of 24", writer, reader, info, err)
			}
			node.Kill()
		}
		if writer == zonal {
			testutil.NoError(t, labeler.Stop())
			testutil.NoError(t, apiserver.Kubectl(h.ctx, "label", "node/node", "ebs.csi.aws.com/enis-count-", "ebs.csi.aws.com/non-csi-ebs-volumes-count-"))
		}
	}
}
