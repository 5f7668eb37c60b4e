package collect

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/zonal-csi/zonal/internal/loopdev"
	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
	"github.com/zonal-csi/zonal/internal/usage"
	"github.com/zonal-csi/zonal/pkg/mounter"
)

const ours, volumeID = "ebs.csi.aws.com", "vol-0123456789abcdef0"

func TestMain(m *testing.M) {
	_ = sandbox.Enter() // Tests that need it say so through sandbox.Need.
	os.Exit(m.Run())
}

// kubelet lays out a directory as kubelet does. It is on a block device, as a node's root filesystem is.
type kubelet struct {
	t   *testing.T
	dir string
}

func newKubelet(t *testing.T) kubelet {
	t.Helper()
	sandbox.Need(t, "mkfs.ext4", "mkfs.xfs", "df")
	k := kubelet{t: t}
	k.dir = filepath.Join(k.stage("ext4", 16<<20), "any name")
	return k
}

func (k kubelet) run(name string, args ...string) string {
	k.t.Helper()
	output, err := exec.CommandContext(k.t.Context(), name, args...).CombinedOutput()
	if err != nil {
		k.t.Fatalf("%s %v: %v\n%s", name, args, err, output)
	}
	return string(output)
}

// stage mounts a new filesystem, and returns where.
func (k kubelet) stage(filesystem string, size int64) string {
	k.t.Helper()
	image, staging := filepath.Join(k.t.TempDir(), "disk.img"), k.t.TempDir()
	testutil.NoError(k.t, errors.Join(os.WriteFile(image, nil, 0o600), os.Truncate(image, size)))
	k.run("mkfs."+filesystem, "-q", image)
	loop, err := loopdev.Attach(image, loopdev.Options{Label: "zonal-test", AutoClear: true})
	testutil.NoError(k.t, err)
	defer loop.Close()
	k.mount(loop.Path(), staging, filesystem, 0)
	return staging
}

func (k kubelet) mount(source, target, filesystem string, flags uintptr) {
	k.t.Helper()
	testutil.NoError(k.t, unix.Mount(source, target, filesystem, flags, ""))
	k.t.Cleanup(func() { _ = unix.Unmount(target, unix.MNT_DETACH) })
}

func (k kubelet) publish(staging, pod, pv, driver, handle string) (target string) {
	k.t.Helper()
	target = filepath.Join(k.dir, "pods", pod, "volumes/kubernetes.io~csi", pv, "mount")
	data := fmt.Sprintf(`{"driverName":%q,"nodeName":"node","specVolID":%q,"volumeHandle":%q,"volumeLifecycleMode":"Persistent"}`, driver, pv, handle)
	testutil.NoError(k.t, errors.Join(os.MkdirAll(target, 0o750), os.WriteFile(dataFile(target), []byte(data), 0o600)))
	k.mount(staging, target, "", unix.MS_BIND)
	return target
}

func dataFile(target string) string { return filepath.Join(filepath.Dir(target), "vol_data.json") }

func (k kubelet) df(pv, path string) usage.Filesystem {
	k.t.Helper()
	_, row, _ := strings.Cut(k.run("df", "-B1", "--output=used,avail,iused,iavail", path), "\n")
	f := usage.Filesystem{PersistentVolume: pv}
	testutil.Must(fmt.Sscan(row, &f.Bytes.Used, &f.Bytes.Available, &f.Inodes.Used, &f.Inodes.Available))
	return f
}

func (k kubelet) expect(c *Collector, want ...Volume) {
	k.t.Helper()
	if got, err := c.Volumes(k.t.Context()); err != nil || !slices.Equal(got, want) {
		k.t.Fatalf("got %+v, %v, want %+v", got, err, want)
	}
}

func newCollector(driver string) *Collector { return New(driver, mounter.New(mounter.Options{})) }

func TestEachPVIsReportedOnceAsDfSeesIt(t *testing.T) {
	k := newKubelet(t)
	ext, xfs := k.stage("ext4", 32<<20), k.stage("xfs", 320<<20)
	testutil.NoError(t, os.WriteFile(filepath.Join(ext, "file"), make([]byte, 5<<20), 0o600))
	k.publish(xfs, "pod-1", "pv-b", ours, "local-ebs://dev/xvdbz")
	k.publish(ext, "pod-1", "pv-a", ours, "111122223333/eu-west-1/"+volumeID)
	k.publish(ext, "pod-2", "pv-a", ours, "111122223333/eu-west-1/"+volumeID)
	k.expect(newCollector(ours), Volume{k.df("pv-a", ext), volumeID}, Volume{k.df("pv-b", xfs), "local-ebs://dev/xvdbz"})
}

func TestOnlyTheDriversFilesystemsAreReported(t *testing.T) {
	k := newKubelet(t)
	staging := k.stage("ext4", 32<<20)
	k.publish(staging, "pod", "efs", "efs.csi.aws.com", "fs-0123456789abcdef0")
	testutil.NoError(t, os.Remove(dataFile(k.publish(staging, "pod", "no-data", ours, volumeID))))
	testutil.NoError(t, os.Truncate(dataFile(k.publish(staging, "pod", "torn-data", ours, volumeID)), 20))
	k.mount("tmpfs", k.publish(staging, "pod", "covered", ours, volumeID), "tmpfs", 0)
	renamed := k.publish(staging, "pod", "renamed", "ebs.example.com", volumeID)
	kubelet{t, renamed}.publish(k.stage("ext4", 16<<20), "pod", "inside-a-volume", ours, volumeID)

	device := filepath.Join(k.dir, "pods/pod/volumeDevices/kubernetes.io~csi/block")
	testutil.NoError(t, errors.Join(os.MkdirAll(filepath.Dir(device), 0o750), os.WriteFile(device, nil, 0o600)))
	k.mount(strings.Fields(k.run("df", "--output=source", staging))[1], device, "", unix.MS_BIND)

	want := Volume{k.df("renamed", staging), volumeID}
	k.expect(newCollector("ebs.example.com"), want)
	k.expect(newCollector(""), want)
	report, err := newCollector(ours).Report(t.Context())
	if text := string(testutil.Must(json.Marshal(report))); err != nil || text != `{"filesystems":[]}` {
		t.Fatalf("got %s, %v", text, err)
	}
}

func TestOtherMountsOfAVolumeAddNothing(t *testing.T) {
	k, c := newKubelet(t), newCollector(ours)
	staging := k.stage("ext4", 32<<20)
	bind := func(source, target string) {
		target = filepath.Join(k.dir, target)
		testutil.NoError(t, errors.Join(os.MkdirAll(source, 0o750), os.MkdirAll(target, 0o750)))
		k.mount(source, target, "", unix.MS_BIND)
	}
	bind(staging, "client/csi/node/ebs/per-alloc/alloc/data/rw-file-system-single-node-writer") // Nomad's
	k.expect(c)
	bind(filepath.Join(k.publish(staging, "pod", "pv", ours, volumeID), "data"), "pods/pod/volume-subpaths/pv/container/0")
	k.expect(c, Volume{k.df("pv", staging), volumeID})
}

func TestFullFilesystemIsAtAHundredPercent(t *testing.T) {
	k := newKubelet(t)
	for name, size := range map[string]int64{"ext4": 32 << 20, "xfs": 320 << 20} {
		file := testutil.Must(os.Create(filepath.Join(k.publish(k.stage(name, size), "pod", name, ours, volumeID), "file")))
		for written := int64(0); unix.Fallocate(int(file.Fd()), 0, written, 256<<10) == nil; {
			written += 256 << 10
		}
		testutil.NoError(t, file.Close())
	}
	got, err := newCollector(ours).Volumes(t.Context())
	if err != nil || len(got) != 2 || got[0].Bytes.Percent() != 100 || got[1].Bytes.Percent() != 100 {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestReadOnlyMeansThatNoPodCanWrite(t *testing.T) {
	k, c := newKubelet(t), newCollector(ours)
	staging := k.stage("ext4", 32<<20)
	writable := Volume{k.df("pv", staging), volumeID}
	readOnly := writable
	readOnly.ReadOnly = true

	testutil.NoError(t, unix.Mount("", k.publish(staging, "reader", "pv", ours, volumeID), "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	k.expect(c, readOnly)
	k.publish(staging, "writer", "pv", ours, volumeID)
	k.expect(c, writable)
	testutil.NoError(t, unix.Mount("", staging, "", unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	k.expect(c, readOnly)
}

func TestUnmountAfterTheTableIsRead(t *testing.T) {
	k, c := newKubelet(t), newCollector(ours)
	staging, stats := k.stage("ext4", 32<<20), c.stats
	k.publish(staging, "pod-1", "pv", ours, volumeID)
	k.publish(staging, "pod-2", "pv", ours, volumeID)
	for _, want := range [][]Volume{{{k.df("pv", staging), volumeID}}, nil} {
		var first sync.Once
		c.stats = func(id, path string) (mounter.Stats, error) {
			first.Do(func() { _ = unix.Unmount(path, 0) })
			return stats(id, path)
		}
		k.expect(c, want...)
	}
}

func TestReadsAndUnpublishingDoNotDisturbEachOther(t *testing.T) {
	k, m := newKubelet(t), mounter.New(mounter.Options{})
	c, staging := New(ours, m), k.stage("ext4", 32<<20)
	want := Volume{k.df("pv", staging), volumeID}
	var done atomic.Bool
	var reader sync.WaitGroup
	defer reader.Wait()
	defer done.Store(true)
	reader.Go(func() {
		for !done.Load() {
			if got, err := c.Volumes(t.Context()); err != nil || (len(got) > 0 && got[0] != want) {
				t.Errorf("got %+v, %v, want %+v or nothing", got, err, want)
				return
			}
		}
	})
	for range 200 {
		testutil.NoError(t, m.Unpublish(volumeID, k.publish(staging, "pod", "pv", ours, volumeID)))
	}
}

func TestReportNamesAStalledVolumeButNotOneThatFails(t *testing.T) {
	k, c := newKubelet(t), newCollector(ours)
	staging := k.stage("ext4", 32<<20)
	k.publish(staging, "pod", "stalled", ours, volumeID)
	c.reading.Store("stalled", true)
	k.mount("tmpfs", k.publish(staging, "pod", "covered", ours, volumeID), "tmpfs", 0)
	report, err := c.Report(t.Context())
	if text := string(testutil.Must(json.Marshal(report))); err != nil || text != `{"filesystems":[],"unresponsive":["stalled"]}` {
		t.Fatalf("got %s, %v", text, err)
	}
}

func TestStalledDeviceDelaysOneReportAndHoldsOneRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, recovered := newCollector(ours), make(chan struct{})
		var stalledReads atomic.Int32
		c.stats = func(id, _ string) (mounter.Stats, error) {
			if id == "vol-1" {
				stalledReads.Add(1)
				<-recovered
			}
			return mounter.Stats{}, nil
		}
		found := map[string]published{"stalled": {"stalled", "vol-1", []string{"a", "b"}, true}, "well": {"well", "vol-2", []string{"c"}, true}}
		began := time.Now()
		for range 100 {
			if got, unresponsive := c.readAll(found); len(got) != 1 || got[0].ID != "vol-2" || !slices.Equal(unresponsive, []string{"stalled"}) {
				t.Errorf("got %+v, and %q unresponsive", got, unresponsive)
			}
		}
		if waited := time.Since(began); waited != readTimeout || stalledReads.Load() != 1 {
			t.Errorf("waited %s, with %d reads of the stalled device", waited, stalledReads.Load())
		}
		close(recovered)
		synctest.Wait()
		if got, unresponsive := c.readAll(found); len(got) != 2 || len(unresponsive) > 0 {
			t.Errorf("after the recovery got %+v, and %q unresponsive", got, unresponsive)
		}
	})
}
