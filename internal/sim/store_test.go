package sim

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestRestartKeepsVolumesTokensAndPendingSteps(t *testing.T) {
	config := Config{Dir: t.TempDir(), Timing: Timing{Attach: Span{Median: time.Minute}}}
	synctest.Test(t, func(t *testing.T) {
		u := newUser(t, config)
		id := u.create("kept")
		u.expect("", u.attach(id, nodeA, "/dev/xvdf"))
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), "another simulator") {
			t.Fatalf("a second simulator got %v", err)
		}
		u.expect("", u.cloud.Close())

		u = newUser(t, config)
		if again := u.create("kept"); again != id {
			t.Fatalf("got %s, then %s", id, again)
		}
		u.expectShown(id, "in-use attaching")
		time.Sleep(2 * time.Minute)
		u.expectShown(id, "in-use attached")
	})
}

func stateFolder(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/format-1")); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestFormat1OpensWhole(t *testing.T) {
	cloud, err := New(Config{Dir: stateFolder(t)})
	if err != nil {
		t.Fatal(err)
	}
	defer cloud.Close()
	day := func(n int) time.Time { return time.Date(2026, 12, n, 0, 0, 0, 0, time.UTC) }
	want := Volume{
		ID: "vol-0123456789abcdef0", Zone: "us-west-2a", State: "in-use", Shape: Shape{"gp3", 2, 3000, 125},
		Encrypted: true, KMSKeyID: "arn:aws:kms:us-west-2:111122223333:key/example", Tags: []Tag{{"CSIVolumeName", "pvc-1"}},
		Created: day(1), Token: "token", Request: "digest",
		Attachment:   &Attachment{Instance: "i-0000000a", Device: "/dev/xvdaa", State: "attached", Since: day(2), Plugged: true},
		Modification: &Modification{State: "completed", Original: Shape{"gp3", 1, 3000, 125}, Target: Shape{"gp3", 2, 3000, 125}, Started: day(3)},
		Modified:     []time.Time{day(3)},
	}
	if got := cloud.Volumes(); !reflect.DeepEqual(got, []Volume{want}) {
		t.Errorf("got %+v", got)
	}
	snapshot := Snapshot{
		ID: "snap-0123456789abcdef0", Region: "us-west-2", VolumeID: want.ID, State: "completed", SizeGiB: 2, Encrypted: true, KMSKeyID: want.KMSKeyID,
		Tags: []Tag{{"CSIVolumeSnapshotName", "snapshot-1"}}, Started: day(4), FastRestoreZones: []string{"us-west-2a"},
	}
	if got := cloud.Snapshots(); !reflect.DeepEqual(got, []Snapshot{snapshot}) {
		t.Errorf("got %+v", got)
	}
	instance := Instance{ID: "i-0000000a", Zone: "us-west-2a", Type: "m7i.large", Interfaces: 2, LaunchVolumes: 1, HiddenDevices: []string{"/dev/sdc"}}
	if got := cloud.Instances(); !reflect.DeepEqual(got, []Instance{instance}) {
		t.Errorf("got %+v", got)
	}
}

func TestStateThatCannotBeReadIsRefusedAndKept(t *testing.T) {
	for _, test := range []struct{ file, content, words string }{
		{"cloud.json", `{"version": 2}`, "format 2"},
		{"volumes/vol-0123456789abcdef0.json", `{"id": "vol-01`, "damaged"},
		{"volumes/vol-0123456789abcdef0.json", `{"id": "vol-0123456789abcdef0", "zone": "ap-south-1a"}`, "ap-south-1a"},
	} {
		dir := stateFolder(t)
		path := filepath.Join(dir, test.file)
		if err := os.WriteFile(path, []byte(test.content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := New(Config{Dir: dir}); err == nil || !strings.Contains(err.Error(), test.words) {
			t.Errorf("got %v, want %q", err, test.words)
		}
		if content, _ := os.ReadFile(path); string(content) != test.content {
			t.Errorf("%s was rewritten", test.file)
		}
	}
}
