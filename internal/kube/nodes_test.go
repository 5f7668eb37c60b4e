package kube

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

type nodeLog []string

func (l *nodeLog) Replace(nodes []Node) { *l = append(*l, fmt.Sprint("replace ", len(nodes))) }
func (l *nodeLog) Update(node Node)     { *l = append(*l, "update "+node.Name+" "+node.ProviderID) }
func (l *nodeLog) Delete(name string)   { *l = append(*l, "delete "+name) }

func TestWatchOfNodesResumesAndListsAgainOnlyAfterAnError(t *testing.T) {
	event := func(kind, version string) string {
		return fmt.Sprintf(`{"type": %q, "object": {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a", "resourceVersion": %q}, "spec": {"providerID": "p"}}}`, kind, version)
	}
	watch := func(version string) string { return "resourceVersion=" + version + "&timeoutSeconds=50&watch=true" }
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		var got nodeLog
		clientOf(t, &script{t, []step{
			{"/nodes?continue=&limit=500", 200, `{"metadata": {"continue": "c"}, "items": [{}]}`, false},
			{"/nodes?continue=c&limit=500", 200, `{"metadata": {"resourceVersion": "1"}, "items": [{}]}`, false},
			{watch("1"), 200, event("ADDED", "2") + event("DELETED", "3") + event("BOOKMARK", "4"), false},
			{watch("4"), 200, `{"type": "ERROR", "object": {"apiVersion": "v1", "kind": "Status", "code": 410, "reason": "Expired"}}`, true},
			{"/nodes?continue=&limit=500", 200, `{"metadata": {"resourceVersion": "9"}}`, false},
			{watch("9"), 200, "", true},
		}}).WatchNodes(ctx, &got)
		if want := (nodeLog{"replace 2", "update a p", "delete a", "replace 0"}); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestPVVolumesAreTheDriversAndInTreeOnes(t *testing.T) {
	got, err := clientOf(t, &script{t, []step{{"/persistentvolumes?continue=&limit=500", 200, `{"items": [
		{"spec": {"csi": {"driver": "ours", "volumeHandle": "vol-1"}}},
		{"spec": {"csi": {"driver": "ours", "volumeHandle": "444455556666/us-east-1/VOL-2 "}}},
		{"spec": {"awsElasticBlockStore": {"volumeID": "aws://us-west-2a/vol-3"}}},
		{"spec": {"csi": {"driver": "theirs", "volumeHandle": "vol-4"}}},
		{"spec": {"hostPath": {}}}]}`, false}}}).PVVolumes(t.Context(), "ours")
	if err != nil || !got.Equal(sets.New[cloud.VolumeID]("vol-1", "vol-2", "vol-3")) {
		t.Fatalf("got %v, %v", got, err)
	}
}
