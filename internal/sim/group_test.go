package sim

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
)

// snapshotAll returns the new snapshots by their volumes.
func (u user) snapshotAll(withRoot bool, excluded ...string) (map[string]string, error) {
	out, err := u.CreateSnapshots(u.t.Context(), &ec2.CreateSnapshotsInput{InstanceSpecification: &types.InstanceSpecification{
		InstanceId: new(nodeA), ExcludeBootVolume: new(!withRoot), ExcludeDataVolumeIds: excluded,
	}})
	if err != nil {
		return nil, err
	}
	made := map[string]string{}
	for _, info := range out.Snapshots {
		made[*info.VolumeId] = *info.SnapshotId
		if info.State != types.SnapshotStatePending || !info.StartTime.Equal(*out.Snapshots[0].StartTime) {
			u.t.Errorf("snapshot %s is %q since %v", *info.SnapshotId, info.State, info.StartTime)
		}
	}
	return made, nil
}

func TestCreateSnapshotsTakesWhatIsNotExcluded(t *testing.T) {
	asUser(t, Config{}, func(u user) {
		first, second, loose := u.create("first"), u.create("second"), u.create("loose")
		u.expect("", u.attach(first, nodeA, "/dev/xvdf"))
		u.expect("", u.attach(second, nodeA, "/dev/xvdg"))
		root := Instance{ID: nodeA}.bootVolumeID(0)

		for _, excluded := range [][]string{{root}, {loose}, {first, second}, slices.Repeat([]string{first}, maxExclusions+1)} {
			_, err := u.snapshotAll(false, excluded...)
			u.expect("InvalidParameterValue", err)
		}
		if made, err := u.snapshotAll(false, second); err != nil || len(made) != 1 || made[first] == "" {
			u.t.Errorf("without the root and %s, got %v (%v)", second, made, err)
		}
		if made, err := u.snapshotAll(true); err != nil || len(made) != 3 || made[root] == "" {
			u.t.Errorf("with no exclusion, got %v (%v)", made, err)
		}
	})
}

func countIn(t *testing.T, path string) uint64 {
	t.Helper()
	image, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer image.Close()
	var count uint64
	if err := binary.Read(image, binary.BigEndian, &count); err != nil {
		t.Fatal(err)
	}
	return count
}

func TestCreateSnapshotsShowsOneInstantOfDisksThatAreBeingWritten(t *testing.T) {
	sandbox.Need(t)
	dir := t.TempDir()
	probe := filepath.Join(t.TempDir(), "probe")
	if err := os.WriteFile(probe, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	held, err := holdWrites(probe)
	if err != nil {
		sandbox.Lacks(t, "userfaultfd, to hold back writes: "+err.Error())
	}
	held.release()

	u := newUser(t, Config{Dir: dir, LoopDevices: true})
	journal, data := u.create("journal"), u.create("data")
	disks := []*os.File{u.disk(journal, nodeA, "xvdf"), u.disk(data, nodeA, "xvdg")}
	for _, disk := range disks {
		_, err := disk.Write(make([]byte, 8<<20)) // Copying this gives the writer time to get ahead.
		u.expect("", err)
	}
	var writer sync.WaitGroup
	rounds, stop := make(chan uint64), make(chan struct{})
	defer writer.Wait()
	defer close(stop)
	writer.Go(func() {
		defer close(rounds)
		for n := uint64(1); ; n++ {
			for _, disk := range disks {
				if _, err := disk.WriteAt(binary.BigEndian.AppendUint64(nil, n), 0); err != nil {
					t.Error(err)
					return
				}
			}
			select {
			case <-stop:
				return
			case rounds <- n:
			default:
			}
		}
	})
	for range 5 {
		written := <-rounds
		made, err := u.snapshotAll(false)
		u.expect("", err)
		first, second := countIn(t, ImagePath(dir, made[journal])), countIn(t, ImagePath(dir, made[data]))
		if second < written || (first != second && first != second+1) {
			t.Errorf("after round %d, the journal's snapshot has %d and the data's %d", written, first, second)
		}
		live, err := os.Stat(ImagePath(dir, data))
		if u.expect("", err); live.Size()%(1<<30) != 0 {
			t.Errorf("the hold left the volume with %d bytes", live.Size())
		}
	}
}

func TestQuietDisksAreCopiedWithoutAHold(t *testing.T) {
	sandbox.Need(t)
	u := newUser(t, Config{Dir: t.TempDir(), LoopDevices: true})
	id := u.create("data")
	disk, disks := u.disk(id, nodeA, "xvdf"), u.cloud.disks.(*loopDisks)
	copies := map[string]string{id: fmt.Sprintf("snap-%017x", 1)}
	before, _, err := disks.writesTo(copies)
	u.expect("", err)
	u.expect("", binary.Write(disk, binary.BigEndian, uint64(7)))
	if after, _, err := disks.writesTo(copies); err != nil || after <= before {
		t.Errorf("a write took the count from %d to %d (%v)", before, after, err)
	}
	for quiet := false; !quiet; { // The kernel may be reading the new disk's partition table.
		u.expect("", disks.removeCopies(copies))
		quiet, err = disks.copyIfQuiet(copies)
		u.expect("", err)
	}
	if got := countIn(t, ImagePath(disks.dir, copies[id])); got != 7 {
		t.Errorf("the copy has %d, want 7", got)
	}
}
