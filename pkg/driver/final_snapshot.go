package driver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/recovery"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// minFinalRetention leaves the provisioner's retries the time to find the snapshot complete before it expires.
const minFinalRetention = time.Hour

func parseFinalRetention(value string) (*time.Duration, error) {
	retention, err := recovery.ParseRetention(value)
	if err == nil && retention > 0 && retention < minFinalRetention {
		err = errors.New("the shortest is 1h; m means minutes")
	}
	if err != nil {
		return nil, fmt.Errorf("%.32q: %w", value, err)
	}
	return &retention, nil
}

// finalSnapshotTags keep the parameter with the volume, since DeleteVolume does not get the class.
func (c *controller) finalSnapshotTags(class volumeClass) ([]cloud.Tag, error) {
	switch {
	case class.finalRetention == nil:
		return nil, nil
	case c.recovery == nil:
		return nil, errNoRecovery
	}
	return []cloud.Tag{{Key: recovery.FinalSnapshotTag, Value: recovery.FormatRetention(*class.finalRetention)}}, nil
}

// noteAttach outdates a final snapshot that an abandoned deletion left.
func (c *controller) noteAttach(volume cloud.Volume) {
	if tagSet(volume.Tags).get(recovery.FinalSnapshotTag) != "" {
		c.attached.Store(volume.Handle.ID, time.Now())
	}
}

// takeFinalSnapshot returns nil once the volume may be deleted, or cloud.ErrNotFound if there is none to delete.
func (c *controller) takeFinalSnapshot(ctx context.Context, handle cloud.Handle) error {
	if c.recovery == nil {
		return nil
	}
	client, err := c.recovery.Recovery(ctx, handle.Location())
	if err != nil {
		return err
	}
	id := handle.ID
	volume, err := client.GetBeforeDelete(ctx, id)
	text := tagSet(volume.Tags).get(recovery.FinalSnapshotTag)
	if err != nil || text == "" {
		return err
	}
	switch retention, err := parseFinalRetention(text); {
	case err != nil:
		return cause.Errorf(cloud.ErrPrecondition, "volume %s is kept, since it may need a "+cause.FinalSnapshot+": correct or remove its tag %s, which is %v",
			id, recovery.FinalSnapshotTag, err)
	case *retention == 0:
		return nil
	case len(volume.Attachments) > 0:
		c.noteAttach(volume) // Another replica may have attached it.
		return cause.AttachedElsewhere.Errorf(cloud.ErrPrecondition, "volume %s is still attached to %s, so its "+cause.FinalSnapshot+" could miss writes: "+
			"stop the workload and let the volume detach first", id, volume.Attachments[0].Instance)
	default:
		err = c.awaitFinalSnapshot(ctx, client, volume, *retention)
		if c.handover.noteFinalSnapshot(); err != nil {
			return fmt.Errorf("volume %s is kept until its "+cause.FinalSnapshot+" is complete (to delete it with none, set its tag %s to 0): %w", id, recovery.FinalSnapshotTag, err)
		}
		return nil
	}
}

func (c *controller) awaitFinalSnapshot(ctx context.Context, client recovery.Client, volume cloud.Volume, retention time.Duration) error {
	id := volume.Handle.ID
	pvc, err := c.pvcOf(ctx, id, volume.Tags, true)
	if err != nil {
		return cause.Errorf(cloud.ErrUnavailable, "cannot read its PV: %v", err)
	}
	if pvc.Discarded {
		return nil
	}
	// A deletion can be abandoned, and the volume used again. A new PVC shows that even after a restart.
	name := recovery.FinalName(id)
	if pvc.UID != "" {
		name += "-" + pvc.UID
	}
	attached, _ := c.attached.Load(id)
	lastAttached, _ := attached.(time.Time)
	tags, err := c.snapshotTags(name, snapshotTagging{})
	if err != nil {
		return err
	}
	record := func(_ context.Context, room int) ([]cloud.Tag, error) { return ifThereIsRoom(pvc.Tags(""), room), nil }
	return client.TakeFinal(ctx, cloud.SnapshotSpec{Name: name, Source: id, Tags: tags, MoreTags: record}, retention, lastAttached)
}
