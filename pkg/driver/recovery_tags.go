package driver

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/internal/recovery"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// tagsForCopies are the snapshot's tag for its destinations, and the one more that a copy has than its source.
const tagsForCopies = 2

// recordTimeout is the most that the record of a PVC delays a snapshot, for which an application may be frozen.
const recordTimeout = 5 * time.Second

// recoveryTags returns a cloud.SnapshotSpec's MoreTags. They cost reads that the caller's polls do not need.
func (c *controller) recoveryTags(at cloud.Location, volumes []cloud.VolumeID, isGroup bool, copies copyClass) func(context.Context, int) ([]cloud.Tag, error) {
	if c.recovery == nil {
		return nil
	}
	return func(ctx context.Context, room int) (tags []cloud.Tag, _ error) {
		if copies.isWanted() {
			if room -= tagsForCopies; room < 0 {
				return nil, invalid("a copy would have %d tags, the driver's own included, and EC2 takes %d: remove some", ec2tag.MaxPerResource-room, ec2tag.MaxPerResource)
			}
			destinations, err := c.destinations(ctx, at, copies)
			if err != nil {
				return nil, err
			}
			tags = append(tags, recovery.CopyTo(destinations))
		}
		ctx, cancel := context.WithTimeout(ctx, recordTimeout)
		defer cancel()
		records := make([][]cloud.Tag, len(volumes))
		var reads sync.WaitGroup
		for i, id := range volumes {
			reads.Go(func() {
				// A snapshot with no record is better than none. If the volume is missing, the request says so.
				_, volume, _ := c.lookUp(ctx, cloud.Handle{Account: at.Account, Region: at.Region, ID: id}.String())
				pvc, err := c.pvcOf(ctx, id, volume.Tags, false)
				if err != nil {
					klog.InfoS("A snapshot records only what its volume's tags say of its PVC", "volume", id, "reason", err.Error())
				}
				if records[i] = pvc.Tags(""); isGroup {
					records[i] = pvc.Tags(id)
				}
			})
		}
		reads.Wait()
		return append(tags, ifThereIsRoom(slices.Concat(records...), room)...), nil
	}
}

func ifThereIsRoom(record []cloud.Tag, room int) []cloud.Tag {
	if len(record) > room {
		klog.InfoS("A snapshot has no room for the tags that record its PVC", "needed", len(record), "room", room)
		return nil
	}
	return record
}

// pvcOf falls back on the volume's tags, also with an error. The result is empty if they name no PVC either.
func (c *controller) pvcOf(ctx context.Context, id cloud.VolumeID, tags tagSet, deleting bool) (_ recovery.PVC, err error) {
	if c.FindPVC != nil {
		var pvc *recovery.PVC
		if pvc, err = c.FindPVC(ctx, recovery.PVQuery{Volume: id, LikelyName: cmp.Or(tags.get(ec2tag.PVName), tags.get(ec2tag.VolumeName)), Deleting: deleting}); pvc != nil {
			return *pvc, nil
		}
	}
	return recovery.PVC{Namespace: tags.get(ec2tag.PVCNamespace), Name: tags.get(ec2tag.PVCName)}, err
}
