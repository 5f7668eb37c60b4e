package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

const snapshotNameTag = "CSIVolumeSnapshotName"

var errNotReady = errors.New("not ready to use")

// A snapshot is the lifecycle of one CSI snapshot of a lifecycle's volume.
type snapshot struct {
	*lifecycle
	name  string
	class copyClass
	// leader is asked for it, since CreateSnapshot has no client token and two controllers at once
	// would make duplicates. csi-snapshotter elects a leader.
	leader []*replica
}

// withRestore takes a snapshot, gives a volume that is restored from it to use, and deletes it.
func (l *lifecycle) withRestore(ctx context.Context, use func(restored *lifecycle) error) error {
	s := &snapshot{lifecycle: l, name: l.pvc.Name + "-snapshot", class: l.chooseCopyClass(), leader: []*replica{pick(l.rng, l.cluster.controllers...)}}
	defer func(original testbed.PVC) { l.pvc = original }(l.pvc)
	if s.isCopied() && l.faultsOn.Load() && l.rng.oneIn(4) {
		return s.abandon(ctx)
	}
	if err := s.take(ctx); err != nil {
		return err
	}
	into, handle := l.backend, s.handle()
	if s.isCopied() {
		into, handle = s.chooseRestore()
	}
	if err := l.restore(into, handle, use); err != nil {
		return err
	}
	if len(s.named()) == 0 {
		return ownResource.broken("snapshot %s was deleted, and not by its cluster", s.name)
	}
	return s.delete(ctx)
}

// restore gives use the lifecycle of a volume that is made from a snapshot of l's.
func (l *lifecycle) restore(into *backend, handle string, use func(restored *lifecycle) error) error {
	restored := l.newLifecycle(l.pvc.Name + "-restored")
	restored.cluster, restored.backend, restored.pvc.Source = l.cluster, into, snapshotSource(handle)
	restored.pvc.Bytes, restored.pvc.Capability, restored.pvc.Dir = l.pvc.Bytes, l.pvc.Capability, l.pvc.Dir
	restored.original = l.backend.cloudID(l.pvc.ID)
	err := use(restored)
	if err != nil {
		l.note("%s:\n%s", restored.pvc.Name, restored.history())
	}
	return err
}

func snapshotSource(handle string) *csi.VolumeContentSource {
	return &csi.VolumeContentSource{Type: &csi.VolumeContentSource_Snapshot{Snapshot: &csi.VolumeContentSource_SnapshotSource{SnapshotId: handle}}}
}

func (s *snapshot) handle() string { return s.pvc.Source.GetSnapshot().GetSnapshotId() }

// snapshots leaves out those whose deletion EC2 has accepted, but puts off while they are pending.
func (b *backend) snapshots(matches func(sim.Snapshot) bool) []sim.Snapshot {
	return slices.DeleteFunc(b.cloud().Snapshots(), func(s sim.Snapshot) bool { return s.Doomed || s.Region != b.region || !matches(s) })
}

func (s *snapshot) named() []sim.Snapshot {
	return s.backend.snapshots(func(found sim.Snapshot) bool {
		return found.Tag(snapshotNameTag) == s.name && found.Tag(clusterTag) == s.cluster.id
	})
}

// request returns the operation that calls CreateSnapshot until isEnough accepts the answer.
func (s *snapshot) request(name string, isEnough func(*csi.Snapshot) bool, verify func(handle string) error) operation {
	op := s.controllerOperation(name, func(client testbed.Client, ctx context.Context, pvc *testbed.PVC) error {
		reply, err := client.CreateSnapshot(ctx, &csi.CreateSnapshotRequest{Name: s.name, SourceVolumeId: pvc.ID, Parameters: s.class.parameters})
		if err == nil && !isEnough(reply.GetSnapshot()) {
			return errNotReady
		}
		pvc.Source = snapshotSource(reply.GetSnapshot().GetSnapshotId())
		return err
	}, func(pvc *testbed.PVC) error { return verify(pvc.Source.GetSnapshot().GetSnapshotId()) })
	op.replicas = s.leader
	return op
}

func (s *snapshot) take(ctx context.Context) error {
	name := "snapshot"
	if s.isCopied() {
		name = "copied snapshot"
	}
	return s.perform(ctx, s.request(name, (*csi.Snapshot).GetReadyToUse, s.checkReady))
}

func (s *snapshot) checkReady(handle string) error {
	all := s.named()
	ready := len(all) == 1 && s.backend.handlePrefix+all[0].ID == handle && all[0].State == "completed"
	ofOtherCluster := s.backend.snapshots(func(found sim.Snapshot) bool {
		return s.backend.handlePrefix+found.ID == handle && found.Tag(clusterTag) != s.cluster.id
	})
	if err := cmp.Or(
		ownResource.unless(len(ofOtherCluster) == 0, "%s was given %s", s.cluster.id, handle),
		oneVolume.unless(len(all) <= 1, "it has %+v", all),
		trueSuccess.unless(ready, "%s is ready, and EC2 has %+v", handle, all),
	); err != nil {
		return err
	}
	return s.checkCopies(all[0])
}

// abandon deletes the snapshot whether or not it is ready, as when its VolumeSnapshot is deleted early.
func (s *snapshot) abandon(ctx context.Context) error {
	at := time.Now().Add(s.rng.upTo(4 * consistencyWindow))
	op := s.request("abandoned snapshot", func(*csi.Snapshot) bool { return time.Now().After(at) }, func(string) error { return nil })
	if err := s.perform(ctx, op); err != nil {
		return err
	}
	return s.delete(ctx)
}

func (s *snapshot) delete(ctx context.Context) error {
	handle := s.handle()
	op := s.controllerOperation("delete snapshot", func(client testbed.Client, ctx context.Context, _ *testbed.PVC) error {
		_, err := client.DeleteSnapshot(ctx, &csi.DeleteSnapshotRequest{SnapshotId: handle})
		return err
	}, func(*testbed.PVC) error {
		all := s.named()
		return cmp.Or(trueSuccess.unless(len(all) == 0, "the snapshot is deleted, and EC2 has %+v", all), s.checkCopiesDeleted(s.backend.cloudID(handle)))
	})
	if s.isCopied() {
		op.replicas = s.leader // Another controller's read could miss a copy that is newer than the consistency window.
	}
	return s.perform(ctx, op)
}
