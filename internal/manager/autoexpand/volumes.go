package autoexpand

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

const (
	// volumesPerPass bounds a pass, and the reads of EC2, when many PVCs get a policy at once.
	volumesPerPass = 200
	// volumeMaxAge is for a volume that is not about to be expanded.
	volumeMaxAge = 5 * time.Minute
)

// readVolumes gives the tasks that need it their volume. It returns those that can be decided.
func (c *controller) readVolumes(ctx context.Context, tasks []*task) []*task {
	var unread []*task
	for _, t := range tasks {
		switch s := &t.situation; {
		case !s.needsVolume():
			t.volume = nil
		case t.volume == nil || s.now.Sub(t.volumeRead) > volumeMaxAge || t.mayExpandNow():
			unread = append(unread, t)
		default:
			s.volume = t.volume
		}
	}
	// The most urgent come first, but those that keep waiting for EC2 must leave room for the others.
	slices.SortStableFunc(unread, func(a, b *task) int { return a.volumeRead.Compare(b.volumeRead) })
	c.describe(ctx, unread[:min(len(unread), volumesPerPass)])
	return slices.DeleteFunc(tasks, func(t *task) bool { return t.situation.volume == nil && t.situation.needsVolume() })
}

// mayExpandNow is true if only a fresh read of EC2 could stand in the way.
func (t *task) mayExpandNow() bool {
	s := &t.situation
	return s.isDue() && !s.policy.RecommendOnly && s.modifications.limitEnds(s.now) == 0 && s.size < typeLimit(cloud.VolumeType(t.volume.Type)).size
}

func (c *controller) describe(ctx context.Context, tasks []*task) {
	var asked []*task
	request := inventory.Request{Modifications: true}
	settle := func(t *task, volume inventory.Volume) {
		volume.Tags, volume.Attachments = nil, nil
		t.volume, t.volumeRead, t.situation.volume = &volume, c.now(), &volume
	}
	for _, t := range tasks {
		if err := c.findHandle(ctx, t.watchedPVC); err != nil {
			settle(t, inventory.Volume{Problem: err.Error()})
			continue
		}
		asked, request.Handles = append(asked, t), append(request.Handles, t.handle)
	}
	if len(asked) == 0 {
		return
	}
	report, err := c.Inventory(ctx, request)
	if err == nil && len(report.Volumes) < len(asked) {
		err = errors.New("the driver's answer is incomplete")
	}
	for i, t := range asked {
		if err != nil {
			settle(t, inventory.Volume{Problem: err.Error()})
		} else {
			settle(t, report.Volumes[i])
		}
	}
}

func (c *controller) findHandle(ctx context.Context, w *watchedPVC) error {
	if w.handle != "" {
		return nil
	}
	pv, err := c.Kube.CoreV1().PersistentVolumes().Get(ctx, w.status.Volume, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if w.handle = move.HandleOf(pv, c.Driver); w.handle == "" {
		return fmt.Errorf("PersistentVolume %s is not this driver's", pv.Name)
	}
	return nil
}
