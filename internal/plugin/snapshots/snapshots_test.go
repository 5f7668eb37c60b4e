package snapshots

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/plugin"
	"github.com/zonal-csi/zonal/internal/recovery"
	"github.com/zonal-csi/zonal/internal/topology"
)

func at(hour int) time.Time { return time.Date(2027, 1, 7, hour, 0, 0, 0, time.UTC) }

// setUp gives a cluster with a node in us-east-1, which its controller reads only when it is asked to.
func setUp(eastError string, listed ...inventory.RecoverySnapshot) (*plugin.Env, *plugin.Cluster, plugin.AskCloud, *bytes.Buffer) {
	out := &bytes.Buffer{}
	cluster := &plugin.Cluster{
		Namespace: "shop",
		Kube:      fake.NewSimpleClientset(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", Labels: map[string]string{topology.Zone: "us-east-1a"}}}),
		Dynamic: dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{
			{Group: "snapshot.storage.k8s.io", Version: "v1", Resource: "volumesnapshotcontents"}: "VolumeSnapshotContentList",
		}),
	}
	ask := func(_ context.Context, request inventory.Request) (inventory.Report, error) {
		asked := request.Recovery
		report := inventory.Report{ClusterID: "prod", Backends: []inventory.Backend{{Name: "us-west-2", Region: "us-west-2"}}, Recovery: &inventory.Recovery{}}
		east := slices.Contains(asked.Regions, "us-east-1")
		if east {
			report.Backends = append(report.Backends, inventory.Backend{Name: "us-east-1", Region: "us-east-1", Error: eastError})
		}
		listed = slices.DeleteFunc(listed, func(s inventory.RecoverySnapshot) bool {
			if (s.Backend == "us-east-1" && (!east || eastError != "")) || (asked.Namespace != "" && (s.PVC == nil || s.PVC.Namespace != asked.Namespace)) {
				return false
			}
			report.Recovery.Snapshots = append(report.Recovery.Snapshots, s)
			return asked.Prune != nil && !asked.Prune.DryRun && s.PruneError == ""
		})
		return report, nil
	}
	return &plugin.Env{IOStreams: genericiooptions.IOStreams{Out: out, ErrOut: &bytes.Buffer{}}}, cluster, ask, out
}

func examples() []inventory.RecoverySnapshot {
	data, wal := &recovery.PVC{Namespace: "shop", Name: "data"}, &recovery.PVC{Namespace: "shop", Name: "wal"}
	return []inventory.RecoverySnapshot{
		{Handle: "us-east-1/snap-c", Backend: "us-east-1", Original: "snap-1", IsCopy: true, Cluster: "prod", PVC: data, Time: at(9), SizeGiB: 2, Percent: 40},
		{Handle: "us-east-1/snap-d", Backend: "us-east-1", Original: "snap-0", IsCopy: true, Cluster: "old", PVC: wal, Time: at(8), SizeGiB: 1, Ready: true},
		{Handle: "snap-1", Backend: "us-west-2", Original: "snap-1", Cluster: "prod", PVC: data, Time: at(9), SizeGiB: 2, Ready: true},
		{Handle: "snap-2", Backend: "us-west-2", Original: "snap-2", Cluster: "prod", PVC: data, Time: at(10), SizeGiB: 2, Ready: true, Final: true, Expires: at(11)},
		{Handle: "snap-3", Backend: "us-west-2", Original: "snap-3", Cluster: "prod", Time: at(7), SizeGiB: 2, Archived: true},
	}
}

func words(text string) string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return strings.Join(lines, "\n")
}

func TestList(t *testing.T) {
	for name, c := range map[string]struct {
		listing
		eastError, want, wantError string
	}{
		"a namespace": {want: `PVC SNAPSHOT TIME AGE SIZE STATE BACKENDS EXPIRES CLUSTER
data snap-2 2027-01-07T10:00:00Z 120m 2Gi Ready,Final us-west-2 2027-01-07T11:00:00Z prod
data snap-1 2027-01-07T09:00:00Z 3h 2Gi Ready us-west-2,us-east-1(Pending:40%) <none> prod
wal us-east-1/snap-d 2027-01-07T08:00:00Z 4h 1Gi Ready us-east-1 <none> old`},
		"a cluster": {listing: listing{scope: plugin.Scope{Cluster: new("old")}, names: []string{"wal", "data"}}, wantError: "no snapshot of a PVC named data",
			want: "PVC SNAPSHOT TIME AGE SIZE STATE BACKENDS CLUSTER\nwal us-east-1/snap-d 2027-01-07T08:00:00Z 4h 1Gi Ready us-east-1 old"},
		"all, with a backend down": {listing: listing{allNamespaces: true}, eastError: "no route", wantError: "backend us-east-1 could not be read", want: `NAMESPACE PVC SNAPSHOT TIME AGE SIZE STATE BACKENDS EXPIRES
<none> <none> snap-3 2027-01-07T07:00:00Z 5h 2Gi Archived us-west-2(Archived) <none>
shop data snap-2 2027-01-07T10:00:00Z 120m 2Gi Ready,Final us-west-2 2027-01-07T11:00:00Z
shop data snap-1 2027-01-07T09:00:00Z 3h 2Gi Ready us-west-2 <none>`},
	} {
		l, out := c.listing, (*bytes.Buffer)(nil)
		l.env, l.cluster, l.cloud, out = setUp(c.eastError, examples()...)
		l.now = at(12)
		if err := l.run(t.Context()); (err != nil) != (c.wantError != "") || (err != nil && !strings.Contains(err.Error(), c.wantError)) || words(out.String()) != c.want {
			t.Errorf("%s: got the error %v and\n%s", name, err, out)
		}
	}
}

func TestJSON(t *testing.T) {
	env, cluster, ask, out := setUp("", examples()...)
	if err := (listing{env: env, cluster: cluster, cloud: ask, output: plugin.JSON, names: []string{"data"}}).run(t.Context()); err != nil {
		t.Fatal(err)
	}
	var got struct {
		Items []struct {
			ID        string
			Locations []struct{ Handle string }
		}
		Backends []struct{ Name string }
	}
	if err := json.Unmarshal(out.Bytes(), &got); err != nil || len(got.Items) != 2 || got.Items[1].ID != "snap-1" || len(got.Items[1].Locations) != 2 ||
		got.Items[1].Locations[1].Handle != "us-east-1/snap-c" || len(got.Backends) != 2 {
		t.Errorf("got %v and %s", err, out)
	}
}

func TestAnOlderControllerIsNotTakenToHaveNoSnapshots(t *testing.T) {
	env, cluster, _, _ := setUp("")
	older := func(context.Context, inventory.Request) (inventory.Report, error) { return inventory.Report{}, nil }
	for _, err := range []error{listing{env: env, cluster: cluster, cloud: older}.run(t.Context()), pruning{env: env, cluster: cluster, cloud: older}.run(t.Context())} {
		if err == nil || !strings.Contains(err.Error(), "upgrade") {
			t.Errorf("got %v", err)
		}
	}
}

func TestPrune(t *testing.T) {
	env, cluster, ask, out := setUp("",
		inventory.RecoverySnapshot{Handle: "snap-1", Expires: at(1)},
		inventory.RecoverySnapshot{Handle: "snap-2", Expires: at(2), PruneError: "it is locked", Locked: true},
		inventory.RecoverySnapshot{Handle: "us-east-1/snap-3", Backend: "us-east-1", Expires: at(3), PruneError: "denied"},
	)
	for _, c := range []struct {
		dryRun bool
		want   string
	}{{true, "would be deleted,locked,failed"}, {false, "deleted,locked,failed"}, {false, "locked,failed"}} {
		out.Reset()
		err := pruning{env: env, cluster: cluster, cloud: ask, dryRun: c.dryRun}.run(t.Context())
		var results []string
		for _, line := range strings.Split(words(out.String()), "\n")[1:] {
			results = append(results, strings.Join(strings.Fields(line)[5:], " "))
		}
		if strings.Join(results, ",") != c.want || err == nil || err.Error() != "cannot delete snapshot us-east-1/snap-3: denied" {
			t.Errorf("want %s, got the error %v and\n%s", c.want, err, out)
		}
	}
	if err := (pruning{env: env, cluster: cluster, cloud: ask, scope: plugin.Scope{Cluster: new("")}}).run(t.Context()); err == nil || !strings.Contains(err.Error(), "needs an id") {
		t.Errorf("an empty --cluster-id gives %v", err)
	}
}

func TestPruneTakesAllNamespacesUnlessOneIsNamed(t *testing.T) {
	cmd := Command(&plugin.Env{Flags: &genericclioptions.ConfigFlags{Namespace: new("shop")}})
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetArgs([]string{"prune", "-A"})
	if err := cmd.Execute(); err == nil || !strings.Contains(err.Error(), "give only one of") {
		t.Errorf("got %v", err)
	}
}
