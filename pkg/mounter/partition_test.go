package mounter

import (
	"context"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
)

// tellKernel adds, resizes or removes a partition of the rig's own loop device.
func (r *rig) tellKernel(operation int32, number int, start, length int64) error {
	partition := unix.BlkpgPartition{Start: start, Length: length, Pno: int32(number)}
	request := unix.BlkpgIoctlArg{Op: operation, Datalen: int32(unsafe.Sizeof(partition)), Data: (*byte)(unsafe.Pointer(&partition))}
	return ioctl(r.loop.Path(), unix.BLKPG, unsafe.Pointer(&request))
}

// addPartition enters a partition in the disk's DOS table, and returns its node.
func (r *rig) addPartition(number int, start, length int64) string {
	r.t.Helper()
	entry := binary.LittleEndian.AppendUint32([]byte{0, 0, 0, 0, 0x83, 0, 0, 0}, uint32(start/512))
	r.overwrite(int64(446+16*(number-1)), binary.LittleEndian.AppendUint32(entry, uint32(length/512)))
	r.overwrite(510, []byte{0x55, 0xAA})
	testutil.NoError(r.t, r.tellKernel(unix.BLKPG_ADD_PARTITION, number, start, length))
	r.t.Cleanup(func() {
		_ = unix.Unmount(r.dir, unix.MNT_DETACH)
		// A read-only loop device releases the partition a moment after it is detached.
		err := detachUnusedLoop(volumeID)
		if !New(Options{}).pollDevice(context.WithoutCancel(r.t.Context()), func() bool { return r.tellKernel(unix.BLKPG_DEL_PARTITION, number, 0, 0) == nil }) || err != nil {
			r.t.Errorf("partition %d was left behind: %v", number, err)
		}
	})
	node := r.loop.Path() + "p" + strconv.Itoa(number)
	if _, err := os.Stat(node); err != nil {
		sandbox.Lacks(r.t, "a /dev that gets nodes for partitions")
	}
	return node
}

func TestPartitionIsFormattedAndTheRestOfItsDiskIsNot(t *testing.T) {
	forEachFilesystem(t, func(t *testing.T, filesystem Filesystem) {
		r := newRig(t, gib, Options{})
		first := r.addPartition(1, mib, 8*mib)
		second := r.addPartition(2, 9*mib, 400*mib+512)
		testutil.NoError(r.t, writeDevice(first, 0, []byte(userData)))
		r.volume.AllowFormatOverData = true
		_ = r.expectRejected(Access{Filesystem: filesystem}, ErrPrecondition, "partition table", "attribute partition")

		r.volume.AllowFormatOverData, r.volume.Partition = false, 1
		_ = r.expectRejected(Access{Filesystem: filesystem}, ErrPrecondition, "refusing to format")
		r.volume.Partition = 3
		_ = r.expectRejected(Access{Filesystem: filesystem}, ErrNotFound, "partition 3")

		r.volume.Partition = 2
		r.fill(filesystem)
		testutil.NoError(r.t, r.stage(Access{Filesystem: filesystem}))
		testutil.NoError(r.t, r.publish(r.target, Access{}))
		r.expectFile(r.target)
		if got := r.mountAt(r.target).Source; got != second {
			t.Fatalf("got %s", got)
		}
		if content, err := os.ReadFile(first); err != nil || string(content[:len(userData)]) != userData {
			t.Fatalf("the first partition changed (%v)", err)
		}
		r.volume.Partition = 1
		r.expect(r.publish(r.target, Access{}), ErrPrecondition, "not staged")
	})
}

func TestPartitionOfABlankDiskIsNotMade(t *testing.T) {
	r := newRig(t, 64*mib, Options{})
	r.volume.Partition = 1
	_ = r.expectRejected(Access{}, ErrNotFound, "no such partition")
}

func TestFilesystemExpandsAsFarAsItsPartition(t *testing.T) {
	r := newRig(t, gib, Options{})
	r.addPartition(1, mib, gib-mib)
	r.volume.Partition = 1
	testutil.NoError(r.t, r.stage(Access{Filesystem: XFS}))
	_, err := r.Expand(t.Context(), volumeID, r.staging, 2*gib)
	r.expect(err, ErrUnavailable, "not yet")

	r.resizeDevice(2 * gib)
	for _, length := range []int64{gib - mib, 2*gib - mib} {
		testutil.NoError(r.t, r.tellKernel(unix.BLKPG_RESIZE_PARTITION, 1, mib, length))
		capacity, err := r.Expand(t.Context(), volumeID, r.staging, 2*gib)
		stats, statsErr := r.Stats(volumeID, r.staging)
		if testutil.NoError(r.t, errors.Join(err, statsErr)); capacity != length || stats.Bytes.Total < length-100*mib {
			t.Fatalf("in a partition of %d bytes: capacity %d, %+v", length, capacity, stats)
		}
	}
}

func TestRawPartitionIsPublishedAndExpands(t *testing.T) {
	r := newRig(t, 64*mib, Options{})
	r.addPartition(1, mib, 8*mib)
	r.addPartition(2, 9*mib, 55*mib)
	r.volume.Partition = 2
	reader := filepath.Join(r.dir, "reader")
	testutil.NoError(r.t, r.publish(r.target, Access{Block: true}))
	testutil.NoError(r.t, writeDevice(r.target, 0, []byte(userData)))
	testutil.NoError(r.t, r.publish(reader, Access{Block: true, ReadOnly: true}))
	if content, err := os.ReadFile(reader); err != nil || len(content) != 55*mib || string(content[:len(userData)]) != userData {
		t.Fatalf("read %d bytes (%v)", len(content), err)
	}
	if writeDevice(reader, 0, []byte{1}) == nil {
		t.Fatal("the read-only publish took a write")
	}
	r.volume.Partition = 1
	r.expect(r.publish(filepath.Join(r.dir, "other"), Access{Block: true, ReadOnly: true}), ErrConflict, "another disk or partition")

	r.resizeDevice(128 * mib)
	testutil.NoError(r.t, r.tellKernel(unix.BLKPG_RESIZE_PARTITION, 2, 9*mib, 119*mib))
	for _, target := range []string{r.target, reader} {
		if capacity, err := r.Expand(t.Context(), volumeID, target, 128*mib); capacity != 119*mib || err != nil {
			t.Fatalf("got %d, %v", capacity, err)
		}
		testutil.NoError(r.t, r.Unpublish(volumeID, target))
	}
}
