package sim

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
)

func TestMain(m *testing.M) {
	_ = sandbox.Enter() // Without it, the tests that need devices skip.
	os.Exit(m.Run())
}

// disk attaches a volume and opens its block device.
func (u user) disk(id, instance, name string) *os.File {
	u.t.Helper()
	u.expect("", u.attach(id, instance, "/dev/"+name))
	file, err := os.OpenFile(filepath.Join(DevDir(u.cloud.store.dir, instance), name), os.O_RDWR|os.O_SYNC, 0)
	u.expect("", err)
	u.t.Cleanup(func() { _ = file.Close() })
	return file
}

func TestBytesFollowSnapshotsCopiesAndSharedAttachments(t *testing.T) {
	sandbox.Need(t)
	const offset = 7 << 30
	u := newUser(t, Config{Dir: t.TempDir(), LoopDevices: true})
	source := u.made(sharedInput("source")).ID
	disk := u.disk(source, nodeA, "xvdf")
	write := func(text string) {
		_, err := disk.WriteAt([]byte(text), offset)
		u.expect("", err)
	}
	write("first")
	snapshot := u.snapshot(source)
	write("later")
	copied := u.copyOf(source, "copy", "")
	write("final")
	larger := restoreInput("restored", snapshot)
	larger.Size = new(int32(20))
	restored := u.disk(u.made(larger).ID, nodeB, "xvdf")
	fromCopy := u.disk(u.made(restoreInput("from a copy", u.copySnapshot(snapshot, "").ID)).ID, nodeB, "xvdg")

	for file, want := range map[*os.File]string{restored: "first", fromCopy: "first", u.disk(copied, nodeA, "xvdg"): "later", u.disk(source, otherNodeA, "xvdf"): "final"} {
		got := make([]byte, len(want))
		if _, err := file.ReadAt(got, offset); err != nil || string(got) != want {
			t.Errorf("read %q and %v, want %q", got, err, want)
		}
	}
	_, err := restored.ReadAt(make([]byte, 1), 20<<30-1)
	u.expect("", err)

	var image syscall.Stat_t
	path := ImagePath(u.cloud.store.dir, snapshot)
	if u.expect("", syscall.Stat(path, &image)); image.Size != 10<<30 || image.Blocks*512 > 16<<20 {
		t.Errorf("the snapshot's %d bytes take %d blocks", image.Size, image.Blocks)
	}
	u.expect("", u.removeSnapshot(snapshot))
	if _, err := os.Stat(path); !os.IsNotExist(err) {
		t.Errorf("the deleted snapshot's bytes are still there: %v", err)
	}
}

func TestUnsyncedWritesSurviveADetach(t *testing.T) {
	sandbox.Need(t)
	const text = "written, closed and never synced"
	u := newUser(t, Config{Dir: t.TempDir(), LoopDevices: true})
	id := u.made(sharedInput("raw")).ID
	u.expect("", u.attach(id, nodeA, "/dev/xvdf"))
	u.expect("", os.WriteFile(filepath.Join(DevDir(u.cloud.store.dir, nodeA), "xvdf"), []byte(text), 0o600))
	u.expect("", u.detach(id, nodeA))

	got := make([]byte, len(text))
	if _, err := u.disk(id, otherNodeA, "xvdf").ReadAt(got, 0); err != nil || string(got) != text {
		t.Errorf("read %q and %v", got, err)
	}
}
