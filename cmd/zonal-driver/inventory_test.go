package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/inventory/inventorygrpc"
	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/backend"
	"github.com/zonal-csi/zonal/pkg/driver"
)

// account is a simulated EC2 with a controller's options for it. One of its three backends has a revoked key.
type account struct {
	t        *testing.T
	aws      *sim.Cloud
	opts     *options
	registry *backend.Registry
	// archived makes EC2 show every snapshot as archived.
	archived atomic.Bool
}

func newAccount(t *testing.T, args ...string) *account {
	t.Helper()
	aws, err := sim.New(sim.Config{Keys: map[string]string{"partner-key": "012345678901", "revoked-key": "444455556666"}})
	testutil.NoError(t, err)
	t.Cleanup(func() { _ = aws.Close() })
	aws.RevokeKey("revoked-key")
	a := &account{t: t, aws: aws}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !a.archived.Load() {
			aws.Handler().ServeHTTP(w, r)
			return
		}
		answer := httptest.NewRecorder()
		aws.Handler().ServeHTTP(answer, r)
		_, _ = w.Write(bytes.ReplaceAll(answer.Body.Bytes(), []byte("<storageTier>standard<"), []byte("<storageTier>archive<")))
	}))
	t.Cleanup(server.Close)
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	for _, entry := range append(sandbox.AWSEnvironment(nil), "AWS_ENDPOINT_URL="+server.URL, "AWS_REGION=us-west-2", "CLUSTER=c1") {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	file := filepath.Join(t.TempDir(), "topology")
	testutil.NoError(t, os.WriteFile(file, []byte(`
partner: {region: us-east-1, credentials: {accessKeyId: partner-key, secretAccessKey: dummy}}
broken: {region: eu-west-1, credentials: {accessKeyId: revoked-key, secretAccessKey: dummy}}`), 0o600))
	a.opts, err = parseOptions(append(args, "--backends-file="+file))
	testutil.NoError(t, err)
	a.registry, err = newBackends(t.Context(), a.opts)
	testutil.NoError(t, err)
	return a
}

func (a *account) create(name, zoneName, cluster string) string {
	t, registry := a.t, a.registry
	zone, err := registry.Zone(t.Context(), cloud.ZoneRef{Name: zoneName})
	testutil.NoError(t, err)
	client, err := registry.ForZone(t.Context(), zone)
	testutil.NoError(t, err)
	made, err := client.CreateVolume(t.Context(), cloud.VolumeSpec{Name: name, Type: cloud.GP3, Size: 1, Tags: []cloud.Tag{
		{Key: "ebs.csi.aws.com/cluster", Value: "true"}, {Key: "kubernetes.io/cluster/" + cluster, Value: "owned"},
	}})
	testutil.NoError(t, err)
	return made.Handle.String()
}

func (a *account) snapshot(name, volume string) string {
	handle, err := cloud.ParseHandle(volume)
	testutil.NoError(a.t, err)
	client, err := a.registry.Snapshots(a.t.Context(), handle.Location())
	testutil.NoError(a.t, err)
	taken, err := client.CreateSnapshot(a.t.Context(), cloud.SnapshotSpec{Name: name, Source: handle.ID})
	testutil.NoError(a.t, err)
	return taken.Handle.String()
}

// serve starts the controller, and returns a function that asks it.
func (a *account) serve() func(inventory.Request) inventory.Report {
	t := a.t
	a.opts.endpoint = filepath.Join(t.TempDir(), "s")
	client, err := inventorygrpc.Dial(a.opts.endpoint) // The manager too can start first.
	testutil.NoError(t, err)
	config, err := assemble(t.Context(), a.opts)
	testutil.NoError(t, err)
	listener, err := driver.Listen(t.Context(), a.opts.endpoint)
	testutil.NoError(t, err)
	served := make(chan error)
	go func() { served <- driver.Serve(t.Context(), listener, config) }()
	t.Cleanup(func() { testutil.NoError(t, errors.Join(client.Close(), <-served)) })
	if name, err := client.DriverName(t.Context()); err != nil || name != driver.DefaultName {
		t.Fatalf("the driver's name is %q, %v", name, err)
	}
	return func(request inventory.Request) inventory.Report {
		report, err := client.Inventory(t.Context(), request)
		testutil.NoError(t, err)
		return report
	}
}

func (a *account) print(request inventory.Request) (report inventory.Report) {
	encoded, err := json.Marshal(request)
	testutil.NoError(a.t, err)
	var out bytes.Buffer
	testutil.NoError(a.t, printInventory(a.t.Context(), a.opts, bytes.NewReader(encoded), &out))
	testutil.NoError(a.t, json.Unmarshal(out.Bytes(), &report))
	return report
}

func TestInventoryCoversEveryBackendEvenIfOneFails(t *testing.T) {
	a := newAccount(t, "inventory", "--k8s-tag-cluster-id=$(CLUSTER)")
	bound, orphan := a.create("bound", "us-west-2a", "c1"), a.create("orphan", "us-east-1b", "c1")
	a.create("another-clusters", "us-west-2a", "c2")

	const gone = "vol-0123456789abcdef0"
	report := a.print(inventory.Request{Handles: []string{bound, gone, "444455556666/eu-west-1/" + gone}, Tagged: true})
	var got []string
	for _, b := range report.Backends {
		got = append(got, fmt.Sprint(b.Name, " ", len(b.Zones), " ", strings.Contains(b.Error, "InvalidClientTokenId")))
	}
	for _, v := range report.Volumes {
		got = append(got, fmt.Sprint(v.Health, " ", v.Backend, " ", v.Tags["CSIVolumeName"]))
	}
	want := "broken 0 true,partner 3 false,us-west-2 3 false,Healthy us-west-2 bound,Missing us-west-2 ,Unknown  ,Healthy partner orphan"
	if strings.Join(got, ",") != want || report.Volumes[3].Handle != orphan {
		t.Fatalf("got %q", got)
	}
	for _, text := range []string{report.Backends[0].Error, report.Volumes[2].Problem} {
		if cause.ReasonIn(text) != cause.BadCredentials {
			t.Errorf("the revoked key gives %q", text)
		}
	}

	if report = a.print(inventory.Request{Handles: []string{bound}}); len(report.Backends) != 3 {
		t.Errorf("a request for one volume got the backends %+v", report.Backends)
	}

	// To a controller with no id, no volume that names a cluster can be an orphan.
	a.opts.controller.ClusterID = ""
	if report = a.print(inventory.Request{Tagged: true}); len(report.Volumes) > 0 {
		t.Fatalf("got %+v", report.Volumes)
	}
}

func TestSocketGivesTheCommandsReport(t *testing.T) {
	a := newAccount(t, "controller", "--k8s-tag-cluster-id=c1")
	volume := a.create("data", "us-east-1b", "c1")
	a.snapshot("first", volume)
	// That is more than a string in a CSI request may hold.
	request := inventory.Request{Handles: slices.Repeat([]string{volume}, 1000), Tagged: true, SnapshotsOf: []string{volume}}
	served, printed := a.serve()(request), a.print(request)
	served.Backends[0].Error, printed.Backends[0].Error = "", "" // It holds a request id.
	if !reflect.DeepEqual(served, printed) || len(served.Volumes) != 1000 || len(served.Snapshots) != 1 {
		t.Errorf("the socket gives %.2000s, and the command %.2000s", fmt.Sprint(served), fmt.Sprint(printed))
	}
}

func TestPollingTheSocketReadsOnlyWhatIsAskedFor(t *testing.T) {
	a := newAccount(t, "controller")
	volume := a.create("data", "us-west-2a", "c1")
	ask, request := a.serve(), inventory.Request{Handles: []string{volume}}
	// The first request reads the zones, and so do the probes that follow the loading of the backends file.
	testutil.NoError(t, testutil.Poll(t.Context(), "polls that read only volumes", 50*time.Millisecond, 10*time.Second, func() error {
		before := a.aws.Calls()
		for range 3 {
			if report := ask(request); len(report.Backends) != 1 || len(report.Backends[0].Zones) != 3 || report.Volumes[0].Health != inventory.Healthy {
				t.Fatalf("got %+v", report)
			}
		}
		for action, calls := range a.aws.Calls() {
			if !strings.HasPrefix(action, "DescribeVolume") && !reflect.DeepEqual(calls, before[action]) {
				return fmt.Errorf("polling called %s", action)
			}
		}
		return nil
	}))
}

func TestInventoryReportsSnapshotsInEveryState(t *testing.T) {
	a := newAccount(t, "controller")
	ask := a.serve()
	describe := func(request inventory.Request) string {
		report := ask(request)
		var lines []string
		for _, s := range report.Snapshots {
			lines = append(lines, fmt.Sprint(s.Source, " ", s.Ready, " ", s.Failure != "", " ", s.Percent, " ", s.SizeGiB, " ", s.Started.IsZero()))
		}
		return strings.Join(lines, ",") + report.SnapshotsError
	}
	expect := func(request inventory.Request, want string) {
		t.Helper()
		if got := describe(request); got != want {
			t.Errorf("%+v gives %q, not %q", request, got, want)
		}
	}

	volume := a.create("data", "us-west-2a", "c1")
	testutil.NoError(t, a.aws.Inject(sim.Fault{Action: "CreateSnapshot", Kind: sim.Stall}))
	one := inventory.Request{Snapshots: []string{a.snapshot("first", volume), "snap-0123456789abcdef0"}}
	expect(one, volume+" false false 99 1 false")
	a.aws.ClearFaults()
	testutil.Eventually(t, "the snapshot completes", func() bool { return a.aws.Snapshots()[0].State == "completed" })
	expect(one, volume+" true false 100 1 false")
	both := inventory.Request{Snapshots: one.Snapshots, SnapshotsOf: []string{"us-west-2/" + volume, "vol-0123456789abcdef0"}}
	expect(both, "us-west-2/"+volume+" true false 100 1 false")

	a.archived.Store(true)
	expect(both, "")
	a.archived.Store(false)

	unlucky := a.create("unlucky", "us-east-1a", "c1")
	testutil.NoError(t, a.aws.Inject(sim.Fault{Action: "CreateSnapshot", Kind: sim.Break}))
	handle, err := cloud.ParseHandle(unlucky)
	testutil.NoError(t, err)
	client, err := a.registry.Snapshots(t.Context(), handle.Location())
	testutil.NoError(t, err)
	_, _ = client.CreateSnapshot(t.Context(), cloud.SnapshotSpec{Name: "second", Source: handle.ID}) // It may see the error state already.
	testutil.Eventually(t, "the snapshot fails", func() bool {
		return strings.HasPrefix(describe(inventory.Request{SnapshotsOf: []string{unlucky}}), unlucky+" false true ")
	})

	report := ask(inventory.Request{Snapshots: []string{"444455556666/eu-west-1/snap-0123456789abcdef0", one.Snapshots[0]}})
	if len(report.Snapshots) != 1 || cause.ReasonIn(report.SnapshotsError) != cause.BadCredentials {
		t.Errorf("with one backend down, got %+v", report)
	}
}
